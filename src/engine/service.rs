//! The thread that submits what a program left pending, frees what finished work was using, and wakes futures.

use std::sync::Arc;
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant};

use super::wait::POLL_FOR;
use super::{Engine, Outputs, callbacks, wakers};
use crate::vulkan::Gpu;
use crate::{Error, Result};

/// The thread looks in this often while a program is launching, since waking it would cost each
/// launch more than the launch itself.
const TICK: Duration = Duration::from_micros(25);
/// Pending work waits no more ticks than this, even if more keeps trickling in.
const MAX_TICKS_PENDING: u32 = 4;
/// After this many ticks with nothing new, it sleeps until something is queued.
const QUIET_TICKS: u32 = 64;
/// While it sleeps, it retires work this often.
const DOZE: Duration = Duration::from_millis(10);
/// While a future waits, it polls as a waiting thread would. Then it sleeps for this part of the wait so far, up to the longest.
const PART_OF_WAIT: u32 = 8;
const LONGEST_PAUSE: Duration = Duration::from_millis(1);

#[derive(Default)]
pub(super) struct Activity {
    operations: u64,
    pub flushes: u64,
    thread: Option<Thread>,
    is_asleep: bool,
    closing: bool,
}

impl Activity {
    pub fn note(&mut self) {
        self.operations += 1;
        if std::mem::take(&mut self.is_asleep) {
            self.hurry();
        }
    }

    /// Makes the thread look in now, and not at its next tick.
    pub fn hurry(&self) {
        self.thread.iter().for_each(Thread::unpark);
    }
}

/// An engine and its thread. Dropping it finishes all queued work.
pub struct Service {
    pub engine: Arc<Engine>,
    thread: Option<JoinHandle<()>>,
}

impl Service {
    /// # Safety
    ///
    /// A device may have only one, since it takes all the queues.
    pub unsafe fn start(gpu: &Arc<Gpu>, outputs: Outputs) -> Result<Self> {
        // SAFETY: the caller makes the same promise.
        let engine = unsafe { Engine::new(gpu, outputs) }?;
        let served = engine.clone();
        Ok(Self { engine, thread: Some(spawn("gridsync-service", move || served.serve())?) })
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let mut state = self.engine.state.lock();
        state.activity.closing = true;
        state.activity.note();
        drop(state);
        // A callback can hold the last handle, and the thread waits for callbacks. So can a waker, which the thread drops.
        let can_wait = |served: &JoinHandle<()>| {
            !callbacks::is_in_callback() && served.thread().id() != thread::current().id()
        };
        if let Some(thread) = self.thread.take().filter(can_wait) {
            let _ = thread.join();
        }
    }
}

pub(super) fn spawn(name: &str, run: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    let spawned = thread::Builder::new().name(name.to_owned()).spawn(run);
    spawned.map_err(|error| Error::Thread { reason: error.to_string() })
}

impl Engine {
    fn serve(&self) {
        let (mut operations, mut flushes) = (0, 0);
        let (mut quiet_ticks, mut pending_ticks) = (QUIET_TICKS, 0);
        let (mut pause, mut last_operation) = (TICK, Instant::now());
        self.state.lock().activity.thread = Some(thread::current());
        loop {
            match std::mem::replace(&mut pause, TICK) {
                Duration::ZERO => thread::yield_now(),
                pause => thread::park_timeout(pause),
            }
            // Whoever holds the lock is submitting or queueing, and should not have to wake this thread.
            let Some(mut state) = self.state.try_lock() else { continue };
            let is_quiet =
                std::mem::replace(&mut operations, state.activity.operations) == operations;
            let was_flushed = std::mem::replace(&mut flushes, state.activity.flushes) != flushes;
            quiet_ticks = if is_quiet { quiet_ticks.saturating_add(1) } else { 0 };
            last_operation = if is_quiet { last_operation } else { Instant::now() };
            pending_ticks = if was_flushed { 0 } else { pending_ticks + 1 }.min(MAX_TICKS_PENDING);

            if state.scheduler.pending() == 0 {
                pending_ticks = 0;
            } else if is_quiet || pending_ticks == MAX_TICKS_PENDING {
                state.flush();
                state.retire(&self.timelines);
            }
            if !state.wakers.is_empty() {
                state.retire(&self.timelines);
                let due = state.take_due_wakers();
                let waited = last_operation.elapsed();
                pause = match state.scheduler.pending() {
                    1.. => TICK,
                    _ if self.polls && waited < POLL_FOR => Duration::ZERO,
                    _ => (waited / PART_OF_WAIT).clamp(TICK, LONGEST_PAUSE),
                };
                state.activity.is_asleep = pause > TICK;
                drop(state);
                wakers::wake(due);
            } else if quiet_ticks >= QUIET_TICKS || state.activity.closing {
                state.retire(&self.timelines);
                let is_done = state.scheduler.is_idle() || state.fatal.get().is_some();
                if is_done && state.activity.closing {
                    drop(state);
                    return self.stop_callbacks();
                } else if quiet_ticks >= QUIET_TICKS {
                    state.activity.is_asleep = true;
                    pause = if is_done { Duration::MAX } else { DOZE };
                }
            }
        }
    }
}
