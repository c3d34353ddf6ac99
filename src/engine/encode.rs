//! Turns scheduled commands into Vulkan commands. It neither submits nor waits, so it serves any
//! command buffer, not only a stream's.

use super::{Command, Dispatch};
use crate::Result;
use crate::schedule::Step;
use crate::vulkan::{Recorder, Span};

/// # Safety
///
/// The commands must meet the terms of [`super::Engine::enqueue`] for the recorder's device, and be
/// kept until the command buffer has run.
pub unsafe fn encode(recorder: &mut Recorder<'_>, steps: &[Step<Command>]) -> Result<()> {
    for Step { barrier, work, .. } in steps {
        if let Some(barrier) = barrier {
            recorder.barrier(*barrier);
        }
        // SAFETY: the caller vouches for the commands, and each owns a share of what it names.
        unsafe {
            match work {
                Command::Dispatch(dispatch) => {
                    let Dispatch { program, constants, groups, .. } = dispatch;
                    recorder.dispatch(&program.pipeline, bindings(dispatch), constants, *groups)?;
                }
                Command::Copy { source, target } => recorder.copy(source.span(), target.span()),
                Command::Timestamp(slot) => recorder.timestamp(slot.page(), slot.index()),
                Command::HostRead(_) => {}
            }
        }
    }
    if steps.iter().any(|step| step.work.is_read_by_host()) {
        recorder.expose_to_host();
    }
    Ok(())
}

fn bindings(dispatch: &Dispatch) -> impl Iterator<Item = Span<'_>> {
    let own = dispatch.uses[..dispatch.descriptors].iter().map(|(region, _)| region.span());
    own.chain(dispatch.state.iter().flat_map(|slot| slot.spans()))
}
