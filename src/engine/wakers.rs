//! The wakers of futures that wait for the device.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::{Poll, Waker};
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::{Engine, State, Waited};
use crate::Result;
use crate::schedule::{Point, StreamId};

/// By stream, then by place in it and the future's number. Only a stream's first can be the next to end.
#[derive(Default)]
pub(super) struct Wakers(FxHashMap<StreamId, BTreeMap<(u64, u64), Waker>>);

impl Wakers {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Engine {
    /// `point` stands for all the work before it in its stream. `future` tells those that wait there apart.
    pub fn poll(&self, point: Point, future: u64, waker: &Waker) -> Poll<Result<()>> {
        if self.wait(point, Some(Duration::ZERO))? == Waited::Finished {
            return Poll::Ready(Ok(()));
        }
        // A waker's own code may call gridsync, so none of it runs under the lock.
        let waker = waker.clone();
        let mut state = self.state.lock();
        let replaced =
            state.wakers.0.entry(point.stream).or_default().insert((point.seq, future), waker);
        state.activity.note();
        state.activity.hurry();
        drop((state, replaced));
        Poll::Pending
    }

    /// For a future that is dropped.
    pub fn forget_waker(&self, point: Point, future: u64) {
        let mut state = self.state.lock();
        let forgotten = state
            .wakers
            .0
            .get_mut(&point.stream)
            .and_then(|waiting| waiting.remove(&(point.seq, future)));
        drop((state, forgotten));
    }
}

impl State {
    /// Those whose work has been retired, or never will be.
    pub(super) fn take_due_wakers(&mut self) -> Vec<Waker> {
        let (mut due, is_lost) = (Vec::new(), self.fatal.get().is_some());
        self.wakers.0.retain(|&stream, waiting| {
            while let Some(first) = waiting.first_entry()
                && (is_lost || self.scheduler.has_ended(Point { stream, seq: first.key().0 }))
            {
                due.push(first.remove());
            }
            !waiting.is_empty()
        });
        due
    }
}

pub(super) fn wake(wakers: Vec<Waker>) {
    // The panic hook has reported any panic, and the engine's thread must go on.
    wakers.into_iter().for_each(|waker| drop(catch_unwind(AssertUnwindSafe(|| waker.wake()))));
}
