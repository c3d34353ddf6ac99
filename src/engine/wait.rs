//! The host waiting for the device.

use std::time::{Duration, Instant};

use parking_lot::MutexGuard;

use super::{Engine, MAX_BACKLOG, State, callbacks};
use crate::schedule::{Access, Frontier, Point, Position, Stage, StreamId};
use crate::{Error, Result};

/// A blocking wait ends about 30 µs late. Past this much polling, that hardly shows.
pub(super) const POLL_FOR: Duration = Duration::from_millis(2);
/// Past this much, polling lets other threads have the core.
const SPIN_FOR: Duration = Duration::from_micros(50);
/// How often a blocked thread checks whether the device has failed.
const BLOCK_FOR: Duration = Duration::from_millis(100);

/// How a wait with a time limit ended. A failure is an error instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Waited {
    /// The work is done.
    Finished,
    /// The work is still queued or running, and will go on.
    TimedOut,
}

type Guard<'a> = MutexGuard<'a, State>;

impl Engine {
    /// Waits for an operation, and fails if it did.
    pub fn wait(&self, point: Point, timeout: Option<Duration>) -> Result<Waited> {
        self.wait_and_check(self.lock(), point, timeout)
    }

    /// The same for all that a stream has queued.
    pub fn wait_for_stream(&self, stream: StreamId, timeout: Option<Duration>) -> Result<Waited> {
        let mut state = self.lock();
        let end = state.end_of(stream);
        self.wait_and_check(state, end, timeout)
    }

    pub(super) fn wait_and_check(
        &self,
        mut state: Guard<'_>,
        point: Point,
        timeout: Option<Duration>,
    ) -> Result<Waited> {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let waited = self.wait_for_point(&mut state, point, deadline)?;
        if waited == Waited::Finished {
            state.check(point)?;
        }
        Ok(waited)
    }

    /// Waits for a stream, and takes its failure away.
    pub fn recover(&self, stream: StreamId) -> Result<Option<Error>> {
        let mut state = self.state.lock();
        let end = state.end_of(stream);
        let _ = self.wait_for_point(&mut state, end, None)?;
        state.keep_failures_of_futures(stream);
        Ok(state.scheduler.take_failure(end))
    }

    /// Waits until the host may make an access of its own. Fails if it would see a failed command's output.
    pub fn wait_for_access(&self, access: &Access<'_>) -> Result<()> {
        let mut state = self.state.lock();
        for (point, uses_its_data) in state.scheduler.conflicts(access) {
            let _ = self.wait_for_point(&mut state, point, None)?;
            if uses_its_data {
                state.check(point)?;
            }
        }
        state.check_device()
    }

    /// Waits until no callback holds a command back, and submits it.
    pub fn submit_up_to(&self, point: Point) -> Result<()> {
        let mut state = self.lock();
        self.wait_for_release(&mut state, point, None)?;
        state.flush();
        state.check_device()
    }

    /// Waits for all work that no callback holds back.
    pub fn wait_for_queues(&self) -> Result<()> {
        let mut state = self.state.lock();
        state.flush();
        let mut frontier = Frontier::default();
        for (lane, &seq) in state.submitted.iter().enumerate() {
            frontier.insert(Position { lane, stage: Stage::Compute, seq });
        }
        self.wait_for_frontier(&mut state, &frontier, None).map(drop)
    }

    /// Polls for the lock first. Its holder is recording a batch at worst, and waking a thread that
    /// slept would leave the lock idle for nearly as long again.
    fn lock(&self) -> Guard<'_> {
        let mut start = None;
        loop {
            match self.state.try_lock() {
                Some(state) => return state,
                None if self.polls
                    && start.get_or_insert_with(Instant::now).elapsed() < POLL_FOR =>
                {
                    std::thread::yield_now()
                }
                None => return self.state.lock(),
            }
        }
    }

    /// Locks the engine once the stream's backlog has room.
    pub(super) fn lock_with_room(&self, stream: StreamId) -> Result<Guard<'_>> {
        let mut state = self.lock();
        // A callback may be what the backlog is waiting for.
        while let Some(oldest) =
            state.scheduler.overdue(stream, MAX_BACKLOG).filter(|_| !callbacks::is_in_callback())
        {
            let _ = self.wait_for_point(&mut state, oldest, None)?;
        }
        state.check_device()?;
        Ok(state)
    }

    fn wait_for_point(
        &self,
        state: &mut Guard<'_>,
        point: Point,
        deadline: Option<Instant>,
    ) -> Result<Waited> {
        match self.wait_for_release(state, point, deadline)? {
            Some(frontier) => self.wait_for_frontier(state, &frontier, deadline),
            None => Ok(Waited::TimedOut),
        }
    }

    /// Where on the queues a point is, once no callback holds it back. `None` if the time is up first.
    fn wait_for_release(
        &self,
        state: &mut Guard<'_>,
        point: Point,
        deadline: Option<Instant>,
    ) -> Result<Option<Frontier>> {
        loop {
            state.check_device()?;
            if let Some(frontier) = state.scheduler.frontier_of(point) {
                return Ok(Some(frontier));
            }
            match deadline {
                Some(deadline) if Instant::now() >= deadline => return Ok(None),
                None if callbacks::is_in_callback() => return Err(Error::WaitInCallback),
                _ => self.callback_news.wait(state, deadline),
            }
        }
    }

    /// Releases the lock meanwhile, and retires what has ended.
    pub(super) fn wait_for_frontier(
        &self,
        state: &mut Guard<'_>,
        frontier: &Frontier,
        deadline: Option<Instant>,
    ) -> Result<Waited> {
        if frontier.iter().any(|position| position.seq > state.submitted[position.lane]) {
            state.flush();
        }
        let mut reached = false;
        while !reached {
            state.check_device()?;
            match MutexGuard::unlocked(state, || self.watch(frontier, deadline)) {
                Ok(false) if deadline.is_some_and(|deadline| Instant::now() >= deadline) => {
                    return Ok(Waited::TimedOut);
                }
                Ok(done) => reached = done,
                Err(error) => state.give_up(error),
            }
        }
        state.retire(&self.timelines);
        state.check_device().map(|()| Waited::Finished)
    }

    /// Polls, then blocks for a while. True if the frontier is complete.
    fn watch(&self, frontier: &Frontier, deadline: Option<Instant>) -> Result<bool> {
        let is_complete = || {
            frontier
                .iter()
                .try_fold(true, |so_far, at| Ok(so_far && self.timelines.value(at.lane)? >= at.seq))
        };
        let start = Instant::now();
        let allowed = deadline
            .map_or(BLOCK_FOR, |deadline| deadline.saturating_duration_since(start).min(BLOCK_FOR));
        while !is_complete()? {
            let elapsed = start.elapsed();
            if elapsed >= allowed {
                return Ok(false);
            } else if !self.polls || elapsed >= POLL_FOR {
                self.timelines.block(frontier, allowed - elapsed)?;
            } else if elapsed >= SPIN_FOR {
                std::thread::yield_now();
            } else {
                std::hint::spin_loop();
            }
        }
        Ok(true)
    }
}
