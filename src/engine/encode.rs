//! Turns scheduled commands into Vulkan commands. It neither submits nor waits, so it serves any
//! command buffer: a stream's, a graph's bundles, and the application's.

use super::trace::Tracer;
use super::{Command, Dispatch, Groups, Order};
use crate::Result;
use crate::schedule::{Barrier, Stage, Stages, Step};
use crate::vulkan::{Recorder, Span, Workgroups};

/// # Safety
///
/// The commands must meet the terms of [`super::Engine::enqueue`] for the recorder's device, and be
/// kept until the command buffer has run.
pub unsafe fn encode(
    recorder: &mut Recorder<'_>,
    steps: &[Step<Command>],
    tracer: Option<&Tracer>,
) -> Result<()> {
    for Step { barrier, is_gated, work, point } in steps {
        let stamps = tracer.and_then(|tracer| tracer.stamps_of(*point));
        if let Some(barrier) = barrier {
            recorder.barrier(*barrier);
        }
        // SAFETY: the caller vouches for the commands, and each owns a share of what it names. The tracer
        // keeps its stamps, which are fresh, until they retire.
        unsafe {
            if let (Command::Dispatch(Dispatch { order: Order::Flagged { gates, .. }, .. }), true) =
                (work, is_gated)
            {
                gates.iter().try_for_each(|gate| encode_dispatch(recorder, gate, None))?;
                recorder.barrier(between_dispatches(Stages::default()));
            }
            stamps.inspect(|[start, _]| recorder.timestamp(start.page(), start.index()));
            encode_command(recorder, work, None)?;
            stamps.inspect(|[_, end]| recorder.timestamp(end.page(), end.index()));
        }
    }
    if steps.iter().any(|step| step.work.is_read_by_host()) {
        recorder.expose_to_host();
    }
    Ok(())
}

fn between_dispatches(flush: Stages) -> Barrier {
    Barrier { after: Stages::COMPUTE, flush, before: Stage::Compute }
}

/// `state` is the pattern state and alarm for a dispatch that needs them and has no slot of its own.
///
/// # Safety
///
/// As for [`encode`].
pub(super) unsafe fn encode_command(
    recorder: &mut Recorder<'_>,
    command: &Command,
    state: Option<[Span<'_>; 2]>,
) -> Result<()> {
    // SAFETY: the caller vouches for the command. A replay's chunks keep what their bundles name.
    unsafe {
        match command {
            Command::Dispatch(dispatch) => encode_dispatch(recorder, dispatch, state)?,
            Command::Copy { source, target } => recorder.copy(source.span(), target.span()),
            Command::Clear(image) => recorder.clear(image.span()),
            Command::Exchange(exchange) => recorder.hand_over(
                exchange.1.iter().map(|(region, _)| region.span()),
                exchange.0.is_signal,
            ),
            Command::Timestamp(slot) => recorder.timestamp(slot.page(), slot.index()),
            Command::HostRead(_) => {}
            Command::Replay(replay) => {
                recorder.run(replay.recording.bundles());
                if let Some(collect) = &replay.collect {
                    recorder.barrier(between_dispatches(Stages::COMPUTE));
                    encode_dispatch(recorder, collect, None)?;
                }
            }
        }
    }
    Ok(())
}

/// # Safety
///
/// As for [`encode`].
unsafe fn encode_dispatch(
    recorder: &mut Recorder<'_>,
    Dispatch { program, groups, arguments, state: slot, .. }: &Dispatch,
    state: Option<[Span<'_>; 2]>,
) -> Result<()> {
    let own = arguments.uses[..arguments.descriptors].iter().map(|(region, _)| region.span());
    let bindings =
        own.chain(slot.as_ref().map(|slot| slot.spans()).or(state).into_iter().flatten());
    let groups = match groups {
        Groups::Direct(groups) => Workgroups::Given(*groups),
        Groups::Indirect => Workgroups::In(arguments.uses[arguments.uses.len() - 1].0.span()),
        Groups::Deciding(_) => Workgroups::Given([1; 3]),
    };
    // SAFETY: the caller vouches for the dispatch.
    unsafe {
        recorder.dispatch(
            &program.pipeline,
            bindings,
            &arguments.samplers,
            &arguments.constants,
            groups,
        )
    }
}
