//! Commands that stand in the application's command buffer, and what they need until that has run.

use std::sync::Arc;

use super::encode::encode_command;
use super::log::prints;
use super::{Command, Engine, LaunchState, Slot, Slots, faults};
use crate::Result;
use crate::schedule::Barrier;
use crate::vulkan::Recorder;

pub struct Lodgers {
    engine: Arc<Engine>,
    commands: Vec<(Arc<Command>, Option<Slot<LaunchState>>)>,
}

impl Lodgers {
    /// The commands are in the order that they will run.
    pub fn new(
        engine: &Arc<Engine>,
        commands: impl Iterator<Item = Arc<Command>>,
        states: &Slots<LaunchState>,
    ) -> Result<Self> {
        let with_state = |command: Arc<Command>| {
            let with_patterns =
                command.programs().next().filter(|program| program.lowered.uses_state);
            let slot = with_patterns
                .map(|program| states.take(|| LaunchState::new(program.pipeline.gpu())))
                .transpose()?;
            Ok((command, slot))
        };
        let lodgers = Self {
            engine: engine.clone(),
            commands: commands.map(with_state).collect::<Result<_>>()?,
        };
        if let Some(log) = &mut engine.state.lock().log {
            lodgers.commands.iter().for_each(|(command, _)| log.note_submitted(command));
        }
        Ok(lodgers)
    }

    /// `barriers` has those before each command.
    ///
    /// # Safety
    ///
    /// The commands must meet the terms of [`Engine::enqueue`] for the recorder's device, and this must be kept until they
    /// have run or never will.
    pub unsafe fn encode<'a>(
        &self,
        recorder: &mut Recorder<'_>,
        barriers: impl Iterator<Item = &'a [Barrier]>,
    ) -> Result<()> {
        for ((command, slot), barriers) in self.commands.iter().zip(barriers) {
            barriers.iter().for_each(|&barrier| recorder.barrier(barrier));
            // SAFETY: the caller vouches for the command, and this keeps it and its state.
            unsafe { encode_command(recorder, command, slot.as_ref().map(Slot::spans)) }?;
        }
        if self.commands.iter().any(|(command, slot)| slot.is_some() || command.is_read_by_host()) {
            recorder.expose_to_host();
        }
        Ok(())
    }

    /// Lets go of the commands, which have run or never will, and gives the first fault among them.
    pub fn retire(&mut self) -> Result<()> {
        let commands = std::mem::take(&mut self.commands);
        // The application may be holding the queue, which the lock's holder may be waiting for.
        if commands.iter().any(|(command, _)| prints(command))
            && let Some(log) = &mut self.engine.state.lock().log
        {
            commands.iter().for_each(|(command, _)| log.note_retired(command));
            log.drain();
        }
        let faults = commands.iter().filter_map(|(command, slot)| {
            let Command::Dispatch(dispatch) = &**command else { return None };
            // SAFETY: whoever encoded the commands has vouched that they are over.
            let (state, alarm) = unsafe { slot.as_ref()?.take_state() }?;
            faults::decode(dispatch, &state, &alarm)
        });
        // Every state must be cleaned, and not just those up to the first fault.
        faults.reduce(|first, _| first).map_or(Ok(()), Err)
    }
}

impl Drop for Lodgers {
    fn drop(&mut self) {
        if let Err(error) = self.retire() {
            tracing::warn!(%error, "a recording that was dropped had failed");
        }
    }
}
