//! Runs the scheduler against real queues: submitting, retiring, waiting, and the host's threads.

mod block;
mod callbacks;
mod command;
mod encode;
mod faults;
mod launch_state;
mod lodger;
mod log;
mod news;
mod pushed;
mod replay;
mod service;
mod slots;
mod submit;
mod task_stream;
mod trace;
mod wait;
mod wakers;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;

pub use block::{Block, CaptureId, Region, RegionRef, Use};
pub use callbacks::is_in_callback;
pub use command::{
    Arguments, Command, Decision, Dispatch, Groups, LONG_COPY_BYTES, LoopProgram, Order, Program,
    Variant, WORD,
};
pub use faults::STOPPED_APART;
pub use launch_state::LaunchState;
pub use lodger::Lodgers;
pub use log::Printer;
pub use pushed::Pushed;
pub use replay::{Chunk, Recording, Replay, STATE_BYTES};
pub use service::Service;
pub use slots::{Slot, Slots};
pub use task_stream::TaskStream;
pub use wait::Waited;

use crate::schedule::{Point, Route, Scheduler, Step, StreamId, Topology, Work};
use crate::vulkan::{Gpu, Queue, Timelines};
use crate::{Error, Result};

/// Unfinished operations in one stream, beyond which the host waits. This keeps memory flat.
const MAX_BACKLOG: usize = 1 << 14;

/// Commands gathered before a submission, which costs as much as a few launches. A burst starts with
/// a small batch, so that the device starts soon. Each is half as large again as the last, which the
/// host can record in the time the device takes over that one.
const FIRST_BATCH: usize = 16;
const LARGEST_BATCH: usize = 512;

/// Where a device's kernels print, and where its trace goes.
#[derive(Clone)]
pub struct Outputs {
    pub printer: Printer,
    pub trace: Option<PathBuf>,
}

pub struct Engine {
    state: Mutex<State>,
    timelines: Arc<Timelines>,
    /// The state's, to be read with no lock.
    fatal: Arc<OnceLock<Error>>,
    /// Polling would take a core from a driver that computes on the processor.
    polls: bool,
    /// Told when a callback is queued or ends, or the engine stops.
    callback_news: news::News,
}

struct State {
    gpu: Arc<Gpu>,
    scheduler: Scheduler<Command>,
    queues: Vec<Queue<Vec<Step<Command>>>>,
    /// The last timeline value submitted to each lane.
    submitted: Vec<u64>,
    batch_size: usize,
    /// Commands that are submitted and not retired.
    in_flight: usize,
    /// Once submitting or polling has failed, timelines may never move again.
    fatal: Arc<OnceLock<Error>>,
    callbacks: callbacks::Callbacks,
    activity: service::Activity,
    wakers: wakers::Wakers,
    futures: wakers::Futures,
    printer: Printer,
    /// Made for the first kernel that prints.
    log: Option<log::Log>,
    /// After the queues, which must be idle before its stamps are freed.
    tracer: Option<trace::Tracer>,
}

impl Engine {
    /// # Safety
    ///
    /// A device may have only one engine, since it takes all the queues.
    unsafe fn new(gpu: &Arc<Gpu>, Outputs { printer, trace }: Outputs) -> Result<Arc<Self>> {
        // SAFETY: the caller makes the same promise.
        let (queues, timelines) = unsafe { Queue::all(gpu) }?;
        let info = gpu.info();
        let topology = Topology {
            compute: info.compute_queues as usize,
            transfer: info.transfer_queues as usize,
        };
        let state = State {
            scheduler: Scheduler::new(topology),
            submitted: vec![0; queues.len()],
            queues,
            batch_size: FIRST_BATCH,
            in_flight: 0,
            fatal: Arc::default(),
            callbacks: Default::default(),
            activity: Default::default(),
            wakers: Default::default(),
            futures: Default::default(),
            gpu: gpu.clone(),
            printer,
            log: None,
            tracer: trace.map(|path| trace::Tracer::new(gpu, &path)).transpose()?,
        };
        let polls = info.kind != crate::DeviceKind::Software;
        Ok(Arc::new(Self {
            fatal: state.fatal.clone(),
            state: Mutex::new(state),
            timelines,
            polls,
            callback_news: news::News::new(polls),
        }))
    }

    pub fn open_stream(&self) -> Result<StreamId> {
        self.open_stream_for(None)
    }

    fn open_stream_for(&self, task: Option<Point>) -> Result<StreamId> {
        let mut state = self.state.lock();
        let stream = state.check_device().map(|()| state.scheduler.open_stream())?;
        state.tracer.iter_mut().for_each(|tracer| tracer.note_stream(stream, task));
        Ok(stream)
    }

    /// Fails if the device is of no further use.
    pub fn check_device(&self) -> Result<()> {
        self.fatal.get().cloned().map_or(Ok(()), Err)
    }

    /// For the error of a call that the engine did not make, which may be the first to see the device lost.
    pub fn take_note_of(&self, error: Error) -> Error {
        let Error::DeviceLost { .. } = error else { return error };
        self.state.lock().give_up(error.clone());
        self.fatal.get().cloned().unwrap_or(error)
    }

    /// The buffer that a kernel which prints is given.
    pub fn log(&self) -> Result<Region> {
        let State { log, gpu, printer, .. } = &mut *self.state.lock();
        match log {
            Some(log) => Ok(log.region.clone()),
            None => Ok(log.insert(log::Log::new(gpu, printer.clone())?).region.clone()),
        }
    }

    pub fn close_stream(&self, stream: StreamId) {
        let mut state = self.state.lock();
        state.scheduler.close_stream(stream);
        state.activity.note();
    }

    /// Queues a command, unless its stream is known to have failed.
    ///
    /// # Safety
    ///
    /// All that the command names must be of this device, and it must meet the terms of the
    /// [`Recorder`](crate::vulkan::Recorder) method that records it.
    pub unsafe fn enqueue(&self, stream: StreamId, command: Command) -> Result<Point> {
        let (is_long, lent) = match &command {
            Command::Replay(replay) => {
                (replay.recording.commands >= LARGEST_BATCH, &replay.uses[..])
            }
            _ => {
                command.regions().for_each(|(region, _)| region.block.note_use_by(stream));
                (matches!(command.route(), Route::Upload | Route::Download), &[][..])
            }
        };
        // A task submits its own replays, a few at a time.
        let is_worth_starting = !lent.is_empty() && !is_in_callback();
        // Its consumer is best placed in the same batch.
        let can_end_batch = !command.is_producer();
        let mut state = self.lock_with_room(stream)?;
        state.check(state.scheduler.next_point(stream))?;
        state.check_host_loans(lent)?;
        let point = match &command {
            // Noting a thousand buffers takes as long as two round trips, which the device need not wait for.
            Command::Replay(replay) if state.scheduler.is_clear() => {
                let (uses, route) = (replay.uses.clone(), command.route());
                let point = state.scheduler.push_first(stream, command);
                state.flush();
                let accesses = uses.iter().map(|(region, mode)| region.access(*mode));
                state.scheduler.note_accesses(point, route, accesses);
                point
            }
            _ => state.scheduler.push_command(stream, command),
        };
        state.activity.note();
        // Work that is held behind a callback may wait for this thread, and a task paces its own.
        if state.gpu.debugging.is_serial
            && !is_in_callback()
            && state.scheduler.frontier_of(point).is_some()
        {
            return self.wait_and_check(state, point, None).map(|_| point);
        } else if is_long || is_worth_starting && state.in_flight == 0 {
            state.flush();
        } else if can_end_batch && state.scheduler.pending() >= state.batch_size {
            let next = (state.batch_size * 3 / 2).min(LARGEST_BATCH);
            state.flush();
            state.retire(&self.timelines);
            state.batch_size = state.batch_size.max(next);
        }
        state.check_device().map(|()| point)
    }

    /// A point that stands for all of the stream's work so far. See [`Scheduler::push_marker`].
    pub fn mark(&self, stream: StreamId, token: Weak<()>) -> Result<Point> {
        let mut state = self.lock_with_room(stream)?;
        state.activity.note();
        Ok(state.scheduler.push_marker(stream, token))
    }

    /// Orders the stream's later work after a marker.
    pub fn join(&self, stream: StreamId, marker: Point) -> Result<()> {
        let mut state = self.lock_with_room(stream)?;
        state.activity.note();
        let join = state.scheduler.push_join(stream, marker);
        state.tracer.iter_mut().for_each(|tracer| tracer.note_join(join, marker));
        Ok(())
    }

    pub fn flush(&self) -> Result<()> {
        let mut state = self.state.lock();
        state.flush();
        state.check_device()
    }

    /// Takes note of finished work, which frees what it was using.
    pub fn retire(&self) {
        self.state.lock().retire(&self.timelines);
    }
}

impl State {
    fn end_of(&mut self, stream: StreamId) -> Point {
        self.activity.note();
        self.scheduler.end_of(stream)
    }

    fn check_device(&self) -> Result<()> {
        self.fatal.get().cloned().map_or(Ok(()), Err)
    }

    fn check(&self, point: Point) -> Result<()> {
        self.check_device()?;
        self.scheduler.failure(point).cloned().map_or(Ok(()), Err)
    }

    /// A graph's buffers are not borrowed for its replay, so the host may hold a slice of one. It takes
    /// this lock after it counts a slice and before it waits, so either it waits or this fails.
    fn check_host_loans(&self, uses: &[Use]) -> Result<()> {
        match uses.iter().any(|(region, mode)| region.block.is_lent_against(*mode)) {
            true => Err(Error::HeldByHost),
            false => Ok(()),
        }
    }
}
