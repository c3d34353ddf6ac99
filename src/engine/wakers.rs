//! The wakers of futures that wait for the device.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::{Poll, Waker};
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::{Engine, State, Waited};
use crate::schedule::{Point, StreamId};
use crate::{Error, Result};

/// By stream, then by place in it and the future's number. Only a stream's first can be the next to end.
#[derive(Default)]
pub(super) struct Wakers(FxHashMap<StreamId, BTreeMap<(u64, u64), Waker>>);

impl Wakers {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Each future's point, and its failure if the stream has since recovered from that.
#[derive(Default)]
pub(super) struct Futures(FxHashMap<u64, (Point, Option<Error>)>);

impl Engine {
    /// `future` is a number of its own.
    pub fn note_future(&self, point: Point, future: u64) {
        self.state.lock().futures.0.insert(future, (point, None));
    }

    /// `point` stands for all the work before it in its stream.
    pub fn poll(&self, point: Point, future: u64, waker: &Waker) -> Poll<Result<()>> {
        if self.wait(point, Some(Duration::ZERO))? == Waited::Finished {
            let recovered =
                self.state.lock().futures.0.get(&future).and_then(|(_, failure)| failure.clone());
            return Poll::Ready(recovered.map_or(Ok(()), Err));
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
    pub fn forget_future(&self, point: Point, future: u64) {
        let mut state = self.state.lock();
        state.futures.0.remove(&future);
        let forgotten = state
            .wakers
            .0
            .get_mut(&point.stream)
            .and_then(|waiting| waiting.remove(&(point.seq, future)));
        drop((state, forgotten));
    }
}

impl State {
    /// Call it before a stream's failure is taken away.
    pub(super) fn keep_failures_of_futures(&mut self, stream: StreamId) {
        for (point, failure) in
            self.futures.0.values_mut().filter(|(point, _)| point.stream == stream)
        {
            *failure = failure.take().or_else(|| self.scheduler.failure(*point).cloned());
        }
    }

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
