//! Turns a captured command into those that run it, or skip it when its gate is shut.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::engine::{Command, Dispatch, Groups, Order, Program, Region, Variant};
use crate::schedule::{Level, Levels, Mode};
use crate::stream::{Action, Entry, Size, Tape};
use crate::{ParameterKind, Result, Stream};

/// A guarded launch is skipped by starting every workgroup. On an H100, this many invocations take as
/// long over that as one launch does.
const INVOCATIONS_IN_LAUNCH: u64 = 1 << 20;
/// An indirect launch costs three, taken or skipped, so larger launches than this are indirect.
const MOST_GUARDED_IN_IF: u64 = 2 * INVOCATIONS_IN_LAUNCH;
/// A loop takes its launches far more often than it skips them.
const MOST_GUARDED_IN_WHILE: u64 = 32 * INVOCATIONS_IN_LAUNCH;
/// A workgroup takes as long to start as one of this size, however small it is.
const LEAST_WORKGROUP_COST: u32 = 256;

pub type Commands = SmallVec<Arc<Command>, 2>;

/// One of the iterations that a while node submits together.
#[derive(Clone)]
pub struct Iteration {
    pub gate: Region,
    /// What its commands would write to this, they write to the next iteration's gate.
    pub condition: Region,
    pub next_gate: Region,
}

/// Gives `levels` an entry, and `placed` each of its commands. Sorting those by level must be stable, to keep a flag's
/// producer ahead of its consumers.
pub fn place(
    stream: &Stream,
    levels: &mut Levels,
    entry: &Entry,
    iteration: Option<&Iteration>,
    mut placed: impl FnMut(Level, Arc<Command>),
) -> Result<()> {
    match &entry.action {
        Action::Command(command) => {
            for command in lower(stream, command, entry.gate.as_ref(), iteration)? {
                placed(levels.place(entry.stream, &*command), command);
            }
        }
        &Action::Mark(mark) => levels.mark(entry.stream, mark),
        &Action::Join(mark) => levels.join(entry.stream, mark),
        _ => unreachable!("what needs the host is never scheduled with commands"),
    }
    Ok(())
}

pub fn lower(
    stream: &Stream,
    command: &Arc<Command>,
    gate: Option<&Region>,
    iteration: Option<&Iteration>,
) -> Result<Commands> {
    let most_guarded = if gate.is_some() { MOST_GUARDED_IN_IF } else { MOST_GUARDED_IN_WHILE };
    let (Some(gate), Command::Dispatch(captured)) =
        (gate.or(iteration.map(|iteration| &iteration.gate)), &**command)
    else {
        return Ok(Commands::from([command.clone()]));
    };
    let mut dispatch = copy_of(captured);
    if let Some(iteration) = iteration {
        redirect(&mut dispatch, iteration);
    }
    if !matches!(dispatch.groups, Groups::Deciding(_)) {
        // It may not run, so what it would have overwritten still matters.
        let modes = dispatch.arguments.uses.iter_mut().map(|(_, mode)| mode);
        modes.filter(|mode| mode.writes()).for_each(|mode| *mode = Mode::Update);
    }
    let mut before = None;
    match dispatch.groups {
        // The dispatch that sizes it has the same gate.
        Groups::Indirect => {}
        Groups::Deciding(_) => dispatch.pass_gate(gate),
        Groups::Direct(groups) => match guarded(stream, &dispatch, groups, most_guarded)? {
            Some(program) => {
                dispatch.program = program;
                dispatch.arguments.bind(gate.clone(), Mode::Read);
            }
            None => {
                let (mut sizing, counts) = stream.sizing(&dispatch.program, Size::Known(groups))?;
                sizing.pass_gate(gate);
                dispatch.arguments.uses.push((counts.dispatched(), Mode::Read));
                dispatch.groups = Groups::Indirect;
                before = Some(copy_of(&sizing));
                if !Tape::is_running() {
                    counts.dispatched().block.note_capture();
                }
            }
        },
    }
    Ok(before
        .into_iter()
        .chain([dispatch])
        .map(|dispatch| Arc::new(Command::Dispatch(dispatch)))
        .collect())
}

/// It has no slot, and no gates for a producer on another queue.
fn copy_of(dispatch: &Dispatch) -> Dispatch {
    let Dispatch { program, groups, arguments, order, .. } = dispatch;
    let order = match *order {
        Order::Flagged { is_producer, .. } => Order::Flagged { is_producer, gates: Box::default() },
        _ => Order::ByUses,
    };
    Dispatch {
        program: program.clone(),
        groups: groups.clone(),
        arguments: arguments.clone(),
        state: None,
        order,
    }
}

/// A copy of a captured dispatch with some of its push constants replaced.
pub fn with_constant(dispatch: &Dispatch, offset: usize, bytes: &[u8]) -> Dispatch {
    let mut changed = copy_of(dispatch);
    changed.arguments.constants[offset..][..bytes.len()].copy_from_slice(bytes);
    changed
}

fn invocations_to_start(dispatch: &Dispatch, groups: [u32; 3]) -> u64 {
    let size: u32 = dispatch.program.interface.workgroup_size.iter().product();
    groups.iter().fold(size.max(LEAST_WORKGROUP_COST).into(), |all: u64, &count| {
        all.saturating_mul(count.into())
    })
}

/// For a lowered command, in launches of one workgroup.
pub fn cost_to_skip(command: &Command) -> u64 {
    match command {
        Command::Dispatch(dispatch @ Dispatch { groups: Groups::Direct(groups), .. }) => {
            1 + invocations_to_start(dispatch, *groups).saturating_add(INVOCATIONS_IN_LAUNCH / 2)
                / INVOCATIONS_IN_LAUNCH
        }
        Command::Dispatch(Dispatch { groups: Groups::Indirect, .. }) => 2,
        _ => 1,
    }
}

/// `None` if it is too large to guard, or has no binding to spare.
fn guarded(
    stream: &Stream,
    dispatch: &Dispatch,
    groups: [u32; 3],
    most: u64,
) -> Result<Option<Arc<Program>>> {
    if invocations_to_start(dispatch, groups) > most {
        return Ok(None);
    }
    stream.device().variant_if_room(&dispatch.program, Variant::Guarded)
}

/// Where the push constants hold the address of `region`.
fn pointers_to(dispatch: &Dispatch, region: &Region) -> SmallVec<usize, 1> {
    let address = region.lend().address().map(u64::to_le_bytes);
    let offsets =
        dispatch.program.interface.parameters.iter().filter_map(|parameter| match parameter.kind {
            ParameterKind::Pointer { offset, .. } => Some(offset as usize),
            _ => None,
        });
    offsets
        .filter(|&offset| {
            address
                .is_some_and(|address| dispatch.arguments.constants[offset..].starts_with(&address))
        })
        .collect()
}

/// False if the command reaches the condition by a pointer that is not among its arguments.
pub fn can_redirect(command: &Command, condition: &Region) -> bool {
    let Command::Dispatch(dispatch) = command else { return false };
    let unbound = &dispatch.arguments.uses[dispatch.arguments.descriptors..];
    let by_pointer =
        unbound.iter().filter(|(region, _)| Arc::ptr_eq(&region.block, &condition.block));
    by_pointer.count() == pointers_to(dispatch, condition).len()
}

fn redirect(dispatch: &mut Dispatch, Iteration { condition, next_gate, .. }: &Iteration) {
    for offset in pointers_to(dispatch, condition) {
        let address = next_gate.lend().address().unwrap_or(0).to_le_bytes();
        dispatch.arguments.constants[offset..][..address.len()].copy_from_slice(&address);
    }
    for (region, _) in &mut dispatch.arguments.uses {
        if Arc::ptr_eq(&region.block, &condition.block) {
            *region = Region { bytes: region.bytes, ..next_gate.clone() };
        }
    }
}
