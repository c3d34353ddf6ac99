//! Turns scheduled commands into Vulkan commands. It neither submits nor waits, so it serves any
//! command buffer, not only a stream's.

use super::{Command, Dispatch, Order};
use crate::Result;
use crate::schedule::{Barrier, Stage, Stages, Step};
use crate::vulkan::Recorder;

/// # Safety
///
/// The commands must meet the terms of [`super::Engine::enqueue`] for the recorder's device, and be
/// kept until the command buffer has run.
pub unsafe fn encode(recorder: &mut Recorder<'_>, steps: &[Step<Command>]) -> Result<()> {
    for Step { barrier, is_gated, work, .. } in steps {
        if let Some(barrier) = barrier {
            recorder.barrier(*barrier);
        }
        // SAFETY: the caller vouches for the commands, and each owns a share of what it names.
        unsafe {
            match work {
                Command::Dispatch(dispatch) => {
                    if let (Order::Flagged { gates, .. }, true) = (&dispatch.order, is_gated) {
                        gates.iter().try_for_each(|gate| record(recorder, gate))?;
                        let mut after = Stages::default();
                        after.insert(Stage::Compute);
                        recorder.barrier(Barrier {
                            after,
                            flush: Stages::default(),
                            before: Stage::Compute,
                        });
                    }
                    record(recorder, dispatch)?;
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

/// # Safety
///
/// As for [`encode`].
unsafe fn record(recorder: &mut Recorder<'_>, dispatch: &Dispatch) -> Result<()> {
    let Dispatch { program, groups, arguments, state, .. } = dispatch;
    let own = arguments.uses[..arguments.descriptors].iter().map(|(region, _)| region.span());
    let bindings = own.chain(state.iter().flat_map(|slot| slot.spans()));
    // SAFETY: the caller vouches for the dispatch.
    unsafe { recorder.dispatch(&program.pipeline, bindings, &arguments.constants, *groups) }
}
