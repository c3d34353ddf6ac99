//! The thread that submits what a program left pending, frees what finished work was using, and wakes futures.

use std::sync::Arc;
use std::thread::{self, JoinHandle, Thread};
use std::time::Duration;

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
/// While a future waits, its ticks lengthen by one for each this many that are quiet, up to the longest.
const TICKS_TO_LENGTHEN: u32 = 8;
const LONGEST_WAIT: Duration = Duration::from_millis(1);

#[derive(Default)]
pub(super) struct Activity {
    operations: u64,
    pub flushes: u64,
    /// The service thread, if it is asleep.
    sleeper: Option<Thread>,
    closing: bool,
}

impl Activity {
    pub fn note(&mut self) {
        self.operations += 1;
        if let Some(sleeper) = self.sleeper.take() {
            sleeper.unpark();
        }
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
        let mut pause = TICK;
        loop {
            thread::park_timeout(std::mem::replace(&mut pause, TICK));
            // Whoever holds the lock is submitting or queueing, and should not have to wake this thread.
            let Some(mut state) = self.state.try_lock() else { continue };
            let is_quiet =
                std::mem::replace(&mut operations, state.activity.operations) == operations;
            let was_flushed = std::mem::replace(&mut flushes, state.activity.flushes) != flushes;
            quiet_ticks = if is_quiet { quiet_ticks.saturating_add(1) } else { 0 };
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
                pause = (TICK * quiet_ticks.min(u16::MAX.into()) / TICKS_TO_LENGTHEN)
                    .clamp(TICK, LONGEST_WAIT);
                state.activity.sleeper = (pause > TICK).then(thread::current);
                drop(state);
                wakers::wake(due);
            } else if quiet_ticks >= QUIET_TICKS || state.activity.closing {
                state.retire(&self.timelines);
                let is_done = state.scheduler.is_idle() || state.fatal.get().is_some();
                if is_done && state.activity.closing {
                    drop(state);
                    return self.stop_callbacks();
                } else if quiet_ticks >= QUIET_TICKS {
                    state.activity.sleeper = Some(thread::current());
                    pause = if is_done { Duration::MAX } else { DOZE };
                }
            }
        }
    }
}
