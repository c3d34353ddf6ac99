//! Where a thread's stream calls go while it is capturing: onto a tape, in place of the device.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxHashMap;

use crate::engine::{CaptureId, Command, Region, Use};
use crate::schedule::StreamId;
use crate::{Device, Error, Event, Result, Stream};

/// With their recordings, this many take about a gigabyte.
const MAX_ENTRIES: u32 = 1 << 20;

thread_local! {
    /// It is `None` whenever a thread ends. Having no destructor, it can be read from those of others.
    static TAPE: RefCell<ManuallyDrop<Option<Tape>>> = const { RefCell::new(ManuallyDrop::new(None)) };
}

#[derive(Clone)]
pub struct Entry {
    pub stream: StreamId,
    /// It is skipped if this word is zero. Within a while node, the node's own gates come on top.
    pub gate: Option<Region>,
    /// So it is likely to be replaced.
    pub is_in_node: bool,
    pub action: Action,
}

#[derive(Clone)]
pub enum Action {
    /// A dispatch with no slot, a copy or a clear.
    Command(Arc<Command>),
    Mark(u64),
    Join(u64),
    Task(Arc<Task>),
    /// The entries up to the matching end are the body.
    While(Arc<While>),
    EndWhile,
}

impl Entry {
    /// Whether both do the same, behind the same gate, since one was copied from the other.
    pub fn is(&self, other: &Self) -> bool {
        let gate =
            |entry: &Self| entry.gate.as_ref().map(|gate| (Arc::as_ptr(&gate.block), gate.offset));
        self.action.is(&other.action) && gate(self) == gate(other)
    }
}

impl Action {
    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Command(own), Self::Command(other)) => Arc::ptr_eq(own, other),
            (Self::Task(own), Self::Task(other)) => Arc::ptr_eq(own, other),
            (Self::While(own), Self::While(other)) => Arc::ptr_eq(own, other),
            (Self::Mark(own), Self::Mark(other)) | (Self::Join(own), Self::Join(other)) => {
                own == other
            }
            (own, other) => matches!((own, other), (Self::EndWhile, Self::EndWhile)),
        }
    }

    pub fn command(&self) -> Option<&Command> {
        if let Self::Command(command) = self { Some(command) } else { None }
    }

    /// How many while nodes it opens.
    pub fn change_of_depth(&self) -> i32 {
        match self {
            Self::While(_) => 1,
            Self::EndWhile => -1,
            _ => 0,
        }
    }
}

/// Work that a thread of the device's feeds to it.
pub struct Task {
    pub name: String,
    pub uses: Vec<Use>,
    pub run: Box<dyn Fn() -> Result<()> + Send + Sync>,
}

pub struct While {
    /// The whole of a buffer.
    pub condition: Region,
    pub iterations: Region,
    pub limit: u32,
}

/// Where the next entry would stand.
#[derive(Clone, Default)]
pub struct Scope {
    pub gate: Option<Region>,
    /// In an if or while node, where only a dispatch can be skipped.
    pub is_conditional: bool,
    pub is_in_node: bool,
    /// The entries go into the application's command buffer, and not into a graph.
    pub is_once: bool,
    /// Tells one body from any other.
    pub serial: u64,
}

impl Scope {
    /// For the body of an if node, or with no gate, of a while node.
    pub fn enter(&mut self, gate: Option<Region>) {
        (self.gate, self.is_conditional, self.serial) = (gate, true, fresh_number());
    }
}

/// Never zero, and never the same twice, so that one tape's marks can be copied onto another.
pub fn fresh_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// Entries that have a name, and can be replaced.
pub struct Node {
    pub entries: Range<usize>,
    pub scope: Scope,
}

pub struct Tape {
    pub id: CaptureId,
    pub device: Device,
    pub scope: Scope,
    pub entries: Vec<Entry>,
    /// In order, and apart from each other.
    pub nodes: Vec<Node>,
    pub node_names: FxHashMap<String, usize>,
    /// Events of work that was not captured, which the first replay must follow.
    pub awaited: Vec<Event>,
}

/// Puts back the tape that the thread had before, even after a panic.
struct Swap(Option<Tape>);

impl Swap {
    fn exchange(tape: Option<Tape>) -> Option<Tape> {
        TAPE.with_borrow_mut(|current| std::mem::replace(&mut **current, tape))
    }
}

impl Drop for Swap {
    fn drop(&mut self) {
        Self::exchange(self.0.take());
    }
}

impl Tape {
    /// What this thread queues while `calls` runs.
    pub fn of(device: &Device, scope: Scope, calls: impl FnOnce() -> Result<()>) -> Result<Self> {
        let (entries, nodes, node_names, awaited) = Default::default();
        let (id, device) = (CaptureId::fresh(scope.is_once), device.clone());
        let tape = Self { id, device, scope, entries, nodes, node_names, awaited };
        let _outer = Swap(Swap::exchange(Some(tape)));
        calls().map(|()| Swap::exchange(None).expect("a capture ends with its own tape"))
    }

    /// Makes calls that take effect now, whether or not the thread is capturing.
    pub fn paused<R>(calls: impl FnOnce() -> R) -> R {
        let _paused = Swap(Swap::exchange(None));
        calls()
    }

    /// Makes calls that prepare for captured ones. For a graph they take effect now, and so not on each replay.
    pub fn ahead<R>(calls: impl FnOnce() -> R) -> R {
        if Self::is_for_graph() { Self::paused(calls) } else { calls() }
    }

    /// Makes calls that no if node skips.
    pub fn ungated(calls: impl FnOnce() -> Result<()>) -> Result<()> {
        Self::within(|scope| (scope.gate, scope.is_conditional) = (None, false), calls)
    }

    /// Whether an if or while node may skip what is queued now.
    pub fn is_conditional() -> bool {
        Self::with(|tape| tape.scope.is_conditional) == Some(true)
    }

    pub fn check_len(entries: usize) -> Result<()> {
        Error::check_limit(entries as u64, MAX_ENTRIES, || {
            "the number of commands in a graph".into()
        })
    }

    pub fn is_for_graph() -> bool {
        Self::with(|tape| tape.scope.is_once) == Some(false)
    }

    pub fn is_once() -> bool {
        Self::with(|tape| tape.scope.is_once) == Some(true)
    }

    pub fn refuse_if_once(what: &'static str) -> Result<()> {
        if Self::is_once() { Err(Error::NotRecordable { what }) } else { Ok(()) }
    }

    #[inline]
    pub fn is_running() -> bool {
        TAPE.with_borrow(|tape| tape.is_some())
    }

    /// `None` unless the thread is capturing. `visit` must not call a stream.
    pub fn with<R>(visit: impl FnOnce(&mut Self) -> R) -> Option<R> {
        TAPE.with_borrow_mut(|tape| tape.as_mut().map(visit))
    }

    /// Fails if the thread is capturing.
    #[inline]
    pub fn refuse(what: &'static str) -> Result<()> {
        if Self::is_running() { Err(Error::NotCapturable { what }) } else { Ok(()) }
    }

    /// Makes calls in another scope. If they fail, they leave nothing on the tape.
    pub fn within(
        change: impl FnOnce(&mut Scope),
        calls: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let Some((outer, entries, nodes)) = Self::with(|tape| {
            let outer = tape.scope.clone();
            change(&mut tape.scope);
            (outer, tape.entries.len(), tape.nodes.len())
        }) else {
            return calls();
        };
        let outcome = calls();
        Self::with(|tape| {
            tape.scope = outer;
            if outcome.is_err() {
                tape.entries.truncate(entries);
                tape.nodes.truncate(nodes);
                tape.node_names.retain(|_, node| *node < nodes);
            }
        });
        outcome
    }

    /// Adds an entry, behind the scope's gate unless it has its own.
    pub fn push(&mut self, stream: &Stream, gate: Option<Region>, action: Action) -> Result<()> {
        self.device.check_owns(stream.device().gpu(), || "a stream in the capture".into())?;
        Self::check_len(self.entries.len() + 1)?;
        let keep = |region: &Region| match self.scope.is_once {
            true => region.block.note_lodging_by(self.id),
            false => region.block.note_capture_by(self.id),
        };
        match &action {
            Action::Command(command) => match &**command {
                Command::Copy { .. } | Command::Clear(_) if self.scope.is_conditional => {
                    let what = match command.regions().any(|(region, _)| region.is_image()) {
                        true => "in an if or while node, making or copying an image",
                        false => {
                            "in an if or while node, a copy, fill or view that is not whole 4-byte words"
                        }
                    };
                    return Err(Error::NotCapturable { what });
                }
                Command::Dispatch(_) | Command::Copy { .. } | Command::Clear(_) => {
                    command.regions().for_each(|(region, _)| keep(region))
                }
                _ => {
                    return Err(Error::NotCapturable {
                        what: "a command that reports to the host",
                    });
                }
            },
            Action::Task(_) | Action::While(_) if self.scope.is_once => {
                return Err(Error::NotRecordable {
                    what: "a while node, or a graph with a grid loop,",
                });
            }
            Action::Task(task) => task.uses.iter().for_each(|(region, _)| keep(region)),
            Action::While(looping) => {
                [&looping.condition, &looping.iterations].into_iter().for_each(keep)
            }
            Action::Mark(_) | Action::Join(_) | Action::EndWhile => {}
        }
        let gate = gate.or_else(|| self.scope.gate.clone());
        gate.iter().for_each(keep);
        self.entries.push(Entry {
            stream: stream.id(),
            gate,
            is_in_node: self.scope.is_in_node,
            action,
        });
        Ok(())
    }
}
