//! Stream calls that go into the application's command buffer.

use std::fmt;
use std::sync::Arc;

use ash::vk;

use super::BufferUse;
use crate::engine::{Command, Lodgers};
use crate::graph::place;
use crate::schedule::{Barriers, Level, Levels};
use crate::stream::{Entry, Scope, Tape};
use crate::vulkan::Guest;
use crate::{Device, Result};

/// Owns all that [recorded](Device::record_into) commands use: buffers, scratch memory, descriptors and pattern state.
#[must_use = "it must be kept until the command buffer has run"]
pub struct Recorded {
    lodgers: Lodgers,
    _descriptors: Guest,
    _device: Device,
}

impl Recorded {
    /// Frees what the commands used, once they have run, and gives the first fault that any of their kernels reported.
    /// Dropping it does the same, and only logs a fault.
    pub fn retire(mut self) -> Result<()> {
        self.lodgers.retire()
    }
}

impl Device {
    /// Records all that this thread queues while `calls` runs, on any stream, into a command buffer of the application's.
    /// Nothing is submitted, and nothing waits.
    ///
    /// The commands are scheduled as a [graph](Self::capture)'s are. They follow earlier commands that use their buffers as
    /// `before` says, and lead later ones that use them as `after` says. They are always ordered against gridsync's own
    /// work, by their place in the queue. They leave the compute pipeline, its set 0 and the push constants changed.
    ///
    /// Whatever needs the host is refused: all that a graph refuses, while nodes, events from outside, and grid loops that
    /// can stop. Other grid loops run split.
    ///
    /// # Safety
    ///
    /// - The command buffer must be recording, outside any render pass, and be used by nothing else during the call.
    /// - It may be submitted once at most, to the adopted queue. After an error it must not be submitted.
    /// - The result must be kept until the command buffer has run, or never will.
    /// - Until then, the host must not read or write a [`HostBuffer`](crate::HostBuffer) that the calls use.
    /// - Until it is submitted, no stream may use a buffer, image or grid loop that the calls made or ran. Nor
    ///   may any recording that is submitted before it.
    /// - If it never is, drop any buffer or image that the calls made, and restart any grid loop that they ran.
    pub unsafe fn record_into(
        &self,
        commands: vk::CommandBuffer,
        before: BufferUse,
        after: BufferUse,
        calls: impl FnOnce() -> Result<()>,
    ) -> Result<Recorded> {
        self.check_adopted("recording into a command buffer")?;
        self.engine().check_device()?;
        let once = || Scope { is_once: true, ..Scope::default() };
        let tape = Tape::of(self, once(), calls)?;
        let mut schedule = Default::default();
        // The first tape's scratch may be live at any of its entries, so what lowering needs is that of another.
        Tape::of(self, once(), || self.schedule(&tape.entries).map(|made| schedule = made))?;
        let Schedule { steps, barriers } = schedule;

        let lodgers = Lodgers::new(
            self.engine(),
            steps.iter().map(|(_, command)| command.clone()),
            self.launch_states(),
        )?;
        let barriers = (0..steps.len()).map(|place| {
            let level = steps[place].0;
            let opens_level = place == 0 || steps[place - 1].0 != level;
            if opens_level { &barriers[level as usize - 1][..] } else { &[] }
        });
        // SAFETY: the commands were checked against this device as they were captured, and the caller vouches for the rest.
        let descriptors = unsafe {
            self.guests().record(self.gpu(), commands, [before, after], |recorder| {
                lodgers.encode(recorder, barriers)
            })
        }?;
        Ok(Recorded { lodgers, _descriptors: descriptors, _device: self.clone() })
    }

    fn schedule(&self, entries: &[Entry]) -> Result<Schedule> {
        let (stream, mut levels, mut steps) =
            (self.stream()?, Levels::with_room_for(entries.len()), Vec::new());
        for entry in entries {
            place(&stream, &mut levels, entry, None, |level, command| {
                steps.push((level, command))
            })?;
        }
        steps.sort_by_key(|&(level, _)| level);
        Ok(Schedule { steps, barriers: levels.into_barriers() })
    }
}

#[derive(Default)]
struct Schedule {
    steps: Vec<(Level, Arc<Command>)>,
    barriers: Vec<Barriers>,
}

impl fmt::Debug for Recorded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorded").finish_non_exhaustive()
    }
}
