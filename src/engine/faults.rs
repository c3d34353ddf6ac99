//! Turns what a launch left in its state into an error.

use super::launch_state::{Alarm, State};
use super::{Command, Decision, Dispatch, Groups};
use crate::shader::{ParameterKind, abi};
use crate::{Error, Location};

pub const STOPPED_APART: &str =
    "its tiles disagreed on when to stop; GS_STOP_WHEN must depend only on totals and the step";
const UNKNOWN: &str = "it reported a fault that gridsync does not know";

pub(super) fn decode(dispatch: &Dispatch, state: &State, alarm: &Alarm) -> Option<Error> {
    let program = match &dispatch.groups {
        Groups::Deciding(Decision::Size(launched)) => launched,
        _ => &dispatch.program,
    };
    let kernel = program.interface.name.clone();
    let (fault, value) = (state[abi::STATE_FAULT as usize], state[abi::STATE_FAULT_VALUE as usize]);
    let (code, detail) =
        (fault & ((1 << abi::FAULT_DETAIL_SHIFT) - 1), fault >> abi::FAULT_DETAIL_SHIFT);
    let site = program.lowered.sites.get(detail as usize).cloned();
    let invocation = std::array::from_fn(|axis| state[abi::STATE_INVOCATION as usize + axis]);
    Some(match code {
        _ if alarm[abi::ALARM_LOOPS_CUT as usize] != 0 => Error::LoopsCutShort { kernel },
        0 if state[abi::STATE_ARRIVALS as usize] == 0 => return None,
        0 => Error::PatternMisuse {
            kernel,
            reason: "some workgroups called gs_last_workgroup() and others did not",
        },
        abi::FAULT_ASSERTION if site.is_some() => {
            Error::AssertionFailed { kernel, location: site?, invocation }
        }
        abi::FAULT_OUT_OF_BOUNDS if site.is_some() => Error::OutOfBounds {
            kernel,
            location: site?,
            invocation,
            index: value,
            len: state[abi::STATE_FAULT_BOUND as usize],
        },
        abi::FAULT_MISUSE => Error::PatternMisuse { kernel, reason: misuse(detail) },
        abi::FAULT_NOT_RESIDENT => Error::NotResident { kernel, demanded: detail, resident: value },
        abi::FAULT_TIMED_OUT => {
            Error::WaitTimedOut { kernel, workgroup: value, waiting_for: awaited(detail) }
        }
        abi::FAULT_GRID_TOO_LARGE => program.too_many_groups(
            (detail < 3).then_some(detail as usize),
            value.into(),
            program.exceeds_dispatch(),
        ),
        // The largest value wins, so the kernel gives the complement.
        abi::FAULT_BAD_OFFSET => Error::BadOffset { index: !value },
        abi::FAULT_LIST_OVERFLOW if list_at(dispatch, detail).is_some() => {
            let (list, capacity) = list_at(dispatch, detail)?;
            Error::ListOverflow { kernel, list: list.to_owned(), capacity, needed: value as usize }
        }
        _ => Error::PatternMisuse { kernel, reason: UNKNOWN },
    })
}

/// The error for what the validation layer found in one of a command's kernels.
pub(super) fn of_finding(command: &Command, report: String) -> Error {
    let place = report.split_once("error occurred at ").and_then(|(_, rest)| rest.lines().next());
    // It ends in a line and perhaps a column, which is never stated.
    let place = place.and_then(|place| place.trim_end().trim_end_matches(":0").rsplit_once(':'));
    let location = place.and_then(|(file, line)| {
        Some(Location { file: file.to_owned(), line: line.parse().ok()? })
    });
    let mut names = command
        .programs()
        .filter(|program| !program.lowered.is_built_in)
        .map(|program| &program.interface.name);
    let first = names.next();
    let kernel = names
        .find(|name| report.contains(&format!("({name})")))
        .or(first)
        .cloned()
        .unwrap_or_default();
    Error::CheckFailed {
        location: location.unwrap_or(Location { file: kernel.clone(), line: 0 }),
        kernel,
        report,
    }
}

fn misuse(detail: u32) -> &'static str {
    match detail {
        abi::MISUSE_ARRIVED_TWICE => "it called gs_last_workgroup() more than once",
        abi::MISUSE_NOT_JOINED => {
            "every workgroup must call gs_grid_join() once, and return if that is false"
        }
        abi::MISUSE_NO_SUCH_FLAG => "it used a flag number beyond those that its `Flag` has",
        abi::MISUSE_NO_SUCH_MAILBOX => {
            "it named a word beyond GS_MAILBOX_WORDS, or a tile that does not exist"
        }
        abi::MISUSE_MAIL_NOT_SENT => "it received a word that was not sent in the phase before",
        abi::MISUSE_PEEK_UNCHECKED => "it peeked at mail and did not ask gs_mail_is_late()",
        abi::MISUSE_WRONG_PHASE => {
            "it contributed to a total in a phase other than its own, or sent mail from gs_end()"
        }
        abi::MISUSE_NOT_ONCE => {
            "a GS_ONCE total takes gs_contribute_once(), once, from every invocation, and no other does"
        }
        abi::MISUSE_SCATTERED_LANES => {
            "on this device, a tile with totals must be a whole number of subgroups wide"
        }
        abi::MISUSE_TOO_MANY_WORKGROUPS => "its indirect launch has 2^32 workgroups or more in all",
        abi::MISUSE_TOTAL_TOO_EARLY => "its GS_OVERLAPPED_PHASE read a total of the phase before",
        abi::MISUSE_STOPPED_APART => STOPPED_APART,
        _ => UNKNOWN,
    }
}

fn awaited(detail: u32) -> &'static str {
    match detail {
        abi::WAIT_GRID_JOIN => "the grid to form",
        abi::WAIT_GRID_BARRIER => "the others at the grid barrier",
        abi::WAIT_FLAG => "a flag that was not set",
        abi::WAIT_MAIL => "a word that was not sent in the phase before",
        abi::WAIT_AUTHORS => "what its call of gs_try_again() was for",
        _ => "the other tiles",
    }
}

/// The name and capacity of the list at a binding.
fn list_at(dispatch: &Dispatch, binding: u32) -> Option<(&str, usize)> {
    let parameters = dispatch
        .program
        .interface
        .parameters
        .iter()
        .filter(|parameter| parameter.kind.binds_memory());
    let (parameter, (region, _)) = parameters
        .zip(&dispatch.arguments.uses)
        .find(|(parameter, _)| parameter.kind == ParameterKind::List { set: 0, binding })?;
    let capacity =
        (region.bytes - parameter.layout.fixed_bytes) / parameter.layout.elements?.stride;
    Some((&parameter.name, capacity as usize))
}
