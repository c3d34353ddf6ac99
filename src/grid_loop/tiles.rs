//! The dispatches that move a loop's tiles on, and what the device says of them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use super::layout::Layout;
use crate::engine::{
    Arguments, Command, Dispatch, Engine, Groups, LaunchState, LoopProgram, Order, Program, Pushed,
    Region, Slots, TaskStream,
};
use crate::kernel::Plan;
use crate::shader::abi;
use crate::{Result, Stream, Waited};

/// All that is fixed when a loop is made. It holds no `Device`, so dropping the last still waits for the run.
pub struct Tiles {
    pub engine: Arc<Engine>,
    pub states: Slots<LaunchState>,
    pub stages: Arc<Program>,
    pub forms: LoopProgram,
    pub plan: Plan,
    pub layout: Layout,
    pub control: Region,
    /// A pinned copy of the control buffer's first words.
    pub report: Region,
}

impl Tiles {
    pub fn name(&self) -> String {
        self.stages.interface.name.clone()
    }

    pub fn count(&self) -> u32 {
        self.plan.workgroups()
    }
}

/// The number of a step, in its loop and in its run.
#[derive(Clone, Copy)]
pub struct Step {
    pub in_loop: u64,
    pub in_run: u64,
}

impl Step {
    pub fn plus(self, steps: i64) -> Self {
        Self {
            in_loop: self.in_loop.wrapping_add_signed(steps),
            in_run: self.in_run.wrapping_add_signed(steps),
        }
    }
}

/// How a slice ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Whole,
    /// Not all tiles started, so it did nothing.
    Aborted {
        started: u32,
    },
    Left {
        after_steps: u32,
        tiles_stopped: u32,
    },
}

/// Queues a run's dispatches.
pub struct Feed<'a> {
    tiles: &'a Tiles,
    arguments: &'a Arguments,
    sink: Sink<'a>,
}

pub enum Sink<'a> {
    /// A stream of the run's own. Its commands are ordered by the control buffer alone.
    Task(TaskStream<'a>),
    /// One that is recording into the application's command buffer. No slice is waited for.
    Recording(&'a Stream),
}

impl<'a> Feed<'a> {
    /// # Safety
    ///
    /// The arguments must suit the loop's kernel and end in its three buffers, and no other work may
    /// conflict with them while this lives.
    pub unsafe fn open(tiles: &'a Tiles, arguments: &'a Arguments, sink: Sink<'a>) -> Self {
        Self { tiles, arguments, sink }
    }

    pub fn is_recording(&self) -> bool {
        matches!(self.sink, Sink::Recording(_))
    }

    pub fn begin(&self, first: Step) -> Result<()> {
        self.stage(abi::STAGE_NEW_LOOP, first.plus(-1), 0)?;
        self.stage(abi::STAGE_BEGIN, first.plus(-1), 0)?;
        self.combine(self.tiles.forms.shape.phases - 1, first.plus(-1), 0)
    }

    pub fn age_mail(&self, next: Step) -> Result<()> {
        self.stage(abi::STAGE_AGE_MAIL, next, 0)
    }

    pub fn new_slice(&self, first: Step) -> Result<()> {
        self.stage(abi::STAGE_NEW_SLICE, first, 0)
    }

    /// After a slice of so many steps. It does nothing unless the tiles stopped in it, or it is whole and the last.
    pub fn end(&self, next: Step, steps: u32, is_last: bool) -> Result<()> {
        let stage = if is_last { abi::STAGE_END } else { abi::STAGE_END_IF_STOPPED };
        let pushed = self.pushed(next).with(abi::PUSHED_STAGE, stage);
        let pushed = pushed.with(abi::PUSHED_SLICE_STEPS, steps);
        self.dispatch(&self.tiles.stages, self.tiles.plan.groups, pushed)
    }

    pub fn split_steps(&self, first: Step, steps: u32) -> Result<()> {
        for in_slice in 0..steps {
            let step = first.plus(in_slice.into());
            for (phase, program) in (0..).zip(&self.tiles.forms.phases) {
                let pushed = self.pushed(step).with(abi::PUSHED_STEP_IN_SLICE, in_slice);
                self.dispatch(program, self.tiles.plan.groups, pushed)?;
                self.combine(phase, step, in_slice)?;
            }
        }
        Ok(())
    }

    /// `lull` is how many polls the tiles wait for another to start.
    pub fn resident_steps(
        &self,
        program: &Arc<Program>,
        first: Step,
        steps: u32,
        epoch: u32,
        lull: u32,
    ) -> Result<()> {
        let pushed =
            self.pushed(first).with(abi::PUSHED_SLICE_STEPS, steps).with(abi::PUSHED_LULL, lull);
        let epoch = epoch.clamp(1, self.tiles.layout.longest_epoch);
        self.dispatch(program, self.tiles.plan.groups, pushed.with(abi::PUSHED_EPOCH_STEPS, epoch))
    }

    /// Waits for all that is queued. Each time that `overdue` passes, it asks a resident slice to end.
    pub fn finish(&self, overdue: Duration) -> Result<Outcome> {
        let Sink::Task(stream) = &self.sink else { return Ok(Outcome::Whole) };
        let Tiles { engine, control, report, .. } = self.tiles;
        let copy = Command::Copy {
            source: Region { bytes: report.bytes, ..control.clone() },
            target: report.clone(),
        };
        // SAFETY: the regions are of this device, equally long and apart.
        unsafe { engine.enqueue(stream.id, copy) }?;
        while engine.wait_for_stream(stream.id, Some(overdue))? == Waited::TimedOut {
            self.ask_to_yield();
        }
        // SAFETY: the copy has ended and been exposed, and only this run uses the pinned region.
        let report: &[u32] = unsafe { report.host_elements().as_ref() };
        let word = |index: u32| report[index as usize];
        Ok(match (word(abi::CONTROL_STARTED), word(abi::CONTROL_LEFT_BEFORE).checked_sub(1)) {
            (_, None) => Outcome::Whole,
            (0, Some(after_steps)) => {
                Outcome::Left { after_steps, tiles_stopped: word(abi::CONTROL_STOPPED) }
            }
            (started, _) => Outcome::Aborted { started },
        })
    }

    /// Vulkan does not promise that a running kernel sees this. If it does not, the slice runs its length.
    fn ask_to_yield(&self) {
        if self.tiles.control.block.raw.mapping().is_some() {
            // SAFETY: the region is mapped and aligned, and the host reaches it through atomics alone.
            let control: &[AtomicU32] = unsafe { self.tiles.control.host_elements().as_ref() };
            control[abi::CONTROL_YIELD as usize].store(1, Ordering::SeqCst);
        }
    }

    fn combine(&self, phase: u32, step: Step, in_slice: u32) -> Result<()> {
        match self.tiles.forms.shape.with_totals.contains(phase) {
            true => self.stage(abi::STAGE_COMBINE + phase, step, in_slice),
            false => Ok(()),
        }
    }

    fn stage(&self, stage: u32, step: Step, in_slice: u32) -> Result<()> {
        let is_alone = stage < abi::STAGE_BEGIN || stage == abi::STAGE_NEW_SLICE;
        let pushed = self
            .pushed(step)
            .with(abi::PUSHED_STAGE, stage)
            .with(abi::PUSHED_STEP_IN_SLICE, in_slice);
        self.dispatch(
            &self.tiles.stages,
            if is_alone { [1; 3] } else { self.tiles.plan.groups },
            pushed,
        )
    }

    fn pushed(&self, step: Step) -> Pushed {
        (self.tiles.plan.pushed)
            .with(abi::PUSHED_STEP, step.in_loop as u32)
            .with(abi::PUSHED_STEP_IN_RUN, step.in_run as u32)
    }

    fn dispatch(&self, program: &Arc<Program>, groups: [u32; 3], pushed: Pushed) -> Result<()> {
        let order = if self.is_recording() {
            Order::ByUses
        } else {
            Order::InTask(Box::new(self.tiles.control.clone()))
        };
        let dispatch = Dispatch::new(
            program,
            Groups::Direct(groups),
            self.arguments.clone(),
            &pushed,
            &self.tiles.states,
            order,
        )?;
        // SAFETY: all forms of the kernel take the arguments that `open`'s caller vouched for, and the
        // grid was checked against the kernel.
        unsafe {
            match &self.sink {
                Sink::Task(stream) => {
                    stream.engine.enqueue(stream.id, Command::Dispatch(dispatch)).map(drop)
                }
                Sink::Recording(stream) => stream.enqueue(Command::Dispatch(dispatch)),
            }
        }
    }
}
