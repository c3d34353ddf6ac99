//! If, else and while nodes, which the device decides.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::buffer::{Lease, Purpose};
use crate::engine::{CaptureId, Command, Decision, Groups, Region, RegionRef};
use crate::schedule::Mode;
use crate::shader::abi;
use crate::stream::{Action, Entry, Scope, Tape, While};
use crate::{Arg, Buffer, Error, Result, Stream, View, ViewMut};

/// From one gate to the next.
pub const GATE_STRIDE: u64 = 4 * abi::GATE_STRIDE as u64;

/// The gate with this number, in a buffer of them.
pub fn gate(gates: RegionRef<'_>, number: u32) -> RegionRef<'_> {
    gates.part(GATE_STRIDE * u64::from(number), size_of::<u32>() as u64)
}

impl Stream {
    /// Queues the calls that `body` makes, on any stream, so that they run only if `condition`, which is one
    /// element, is not zero when they are reached. `body` itself is called once, now, as by a
    /// [capture](crate::Device::capture).
    pub fn run_if<'c>(
        &self,
        condition: impl Into<View<'c, u32>>,
        body: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        self.branch(condition).and_then(|branch| branch.then(body))
    }

    /// Decides by `condition`, which is one element, as it stands at this point in the stream. The
    /// branch's two sides may then be queued, and may change the condition.
    pub fn branch<'c>(&self, condition: impl Into<View<'c, u32>>) -> Result<Branch<'_>> {
        let condition = condition.into();
        Error::check_length("a condition", 1, condition.len())?;
        let gates = Lease::new(self.device(), Purpose::Device, 2 * GATE_STRIDE, self.first_user())?;
        let ((no_gate, _), (condition, index)) =
            (Arg::in_place(condition), Arg::in_place(condition));
        let args = (
            no_gate,
            condition,
            Arg::overwritten(ViewMut::<u32>::new(gates.region())),
            false,
            index,
        );
        let decide = self.library_dispatch("branch", Groups::Deciding(Decision::Branch), args)?;
        // SAFETY: the kernel is of this device, its arguments were checked, and it keeps within them.
        unsafe { self.enqueue(Command::Dispatch(decide)) }?;
        Ok(Branch { stream: self, gates, scope: current_scope(), node: current_node() })
    }

    /// Queues the calls that `body` makes, on any stream, to run again and again: once, and then for as long
    /// as they leave `again`, which is one element, not zero. It is zeroed before each iteration. `body`
    /// itself is called once, now, as by a [capture](crate::Device::capture).
    ///
    /// Returns a buffer that gets the number of iterations. They stop at `limit`, and `again` is then
    /// left as the last of them set it.
    pub fn do_while(
        &self,
        again: &mut Buffer<u32>,
        limit: u32,
        body: impl FnOnce(&mut Buffer<u32>) -> Result<()>,
    ) -> Result<Buffer<u32>> {
        Error::check_length("a condition", 1, again.len())?;
        let condition = self.own(again.view().region, "the condition")?.share();
        let iterations = Tape::ahead(|| self.zeros(1))?;
        let looping = While {
            condition: condition.clone(),
            iterations: iterations.view().region.share(),
            limit,
        };
        let in_body = |scope: &mut Scope| scope.enter(None);
        self.captured(|| {
            self.put_on_tape(None, Action::While(Arc::new(looping)))?;
            let start = Tape::with(|tape| tape.entries.len()).unwrap_or(0);
            Tape::within(in_body, || body(again))?;
            Tape::with(|tape| check_body(&tape.entries[start..], &condition)).transpose()?;
            self.put_on_tape(None, Action::EndWhile)
        })?;
        Ok(iterations)
    }

    /// Adds calls to the thread's capture, or if it has none, makes a graph of them and replays that.
    fn captured(&self, calls: impl FnOnce() -> Result<()>) -> Result<()> {
        match Tape::is_running() {
            true => Tape::within(|_| {}, calls),
            false => self.replay(&self.device().capture(calls)?),
        }
    }
}

/// Refuses a body that would run once, and seem to have converged.
fn check_body<'a>(body: impl IntoIterator<Item = &'a Entry>, condition: &Region) -> Result<()> {
    let is_write = |(region, mode): (&Region, Mode)| {
        mode.writes() && Arc::ptr_eq(&region.block, &condition.block)
    };
    let writes = body.into_iter().any(|entry| match &entry.action {
        Action::Command(command) => command.regions().any(is_write),
        Action::Task(task) => task.uses.iter().any(|(region, mode)| is_write((region, *mode))),
        _ => false,
    });
    let what = "a while node whose body never writes its condition";
    if writes { Ok(()) } else { Err(Error::NotCapturable { what }) }
}

/// Checks the bodies that hold the entries `old`, as they would be with `new` in their place.
pub fn check_loops_around(tape: &[Entry], old: Range<usize>, new: &[Entry]) -> Result<()> {
    (0..old.start).try_for_each(|start| {
        let Action::While(looping) = &tape[start].action else { return Ok(()) };
        let Some(after) = tape.get(old.end..end_of_while(tape, start)) else { return Ok(()) };
        check_body(tape[start..old.start].iter().chain(new).chain(after), &looping.condition)
    })
}

pub fn end_of_while(tape: &[Entry], start: usize) -> usize {
    let mut depth = 0;
    let end = (start..tape.len()).find(|&at| {
        depth += tape[at].action.change_of_depth();
        depth == 0
    });
    end.expect("every while node is ended")
}

/// A decision that the device makes at one point in a stream. See [`Stream::branch`].
pub struct Branch<'s> {
    stream: &'s Stream,
    gates: Lease,
    /// Where it was made. Its gates are shut when that is skipped, so they serve nowhere else.
    scope: Option<(CaptureId, u64)>,
    /// An update of its node would leave sides elsewhere behind gates that nothing sets.
    node: Option<usize>,
}

fn current_scope() -> Option<(CaptureId, u64)> {
    Tape::with(|tape| (tape.id, tape.scope.serial))
}

fn current_node() -> Option<usize> {
    Tape::with(|tape| tape.scope.is_in_node.then_some(tape.nodes.len())).flatten()
}

impl Branch<'_> {
    /// Queues the calls that `body` makes, to run if the condition was not zero.
    pub fn then(&self, body: impl FnOnce() -> Result<()>) -> Result<()> {
        self.side(0, body)
    }

    /// Queues the calls that `body` makes, to run if the condition was zero.
    pub fn otherwise(&self, body: impl FnOnce() -> Result<()>) -> Result<()> {
        self.side(1, body)
    }

    fn side(&self, number: u32, body: impl FnOnce() -> Result<()>) -> Result<()> {
        if current_scope() != self.scope || self.node.is_some() && current_node() != self.node {
            let what = "a side of a branch that was made in another capture or node, or in or around another body,";
            return Err(Error::NotCapturable { what });
        }
        let gate = gate(self.gates.region(), number).share();
        self.stream.captured(|| Tape::within(|scope| scope.enter(Some(gate)), body))
    }
}

impl fmt::Debug for Branch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Branch").field(self.stream).finish()
    }
}
