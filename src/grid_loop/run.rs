//! Following a run of a grid loop from the host.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::LoopReport;
use crate::schedule::Point;
use crate::stream::Tape;
use crate::{Device, Error, Pending, Result, Waited};

/// What a run's thread and its handles share.
#[derive(Default)]
pub(super) struct Watch {
    pub steps: AtomicU64,
    pub is_cancelled: AtomicBool,
    pub outcome: OnceLock<Result<LoopReport>>,
}

/// A queued run of a [`GridLoop`](crate::GridLoop). Clones share it, and dropping it changes nothing. It can be awaited.
#[derive(Clone)]
pub struct LoopRun {
    pub(super) device: Device,
    /// `None` if it was captured.
    pub(super) point: Option<Point>,
    pub(super) watch: Arc<Watch>,
}

impl LoopRun {
    /// The steps that it had taken by the end of its latest slice.
    pub fn steps(&self) -> u64 {
        self.watch.steps.load(Ordering::Relaxed)
    }

    /// Ends it after the current slice. Its `gs_end` still runs, and the loop can go on in another run.
    pub fn cancel(&self) {
        self.watch.is_cancelled.store(true, Ordering::Relaxed);
    }

    /// Waits for it to end. Fails if it did, or the work before it.
    pub fn wait(&self) -> Result<LoopReport> {
        let _ = self.wait_for_end(None)?;
        self.outcome()
    }

    /// The same, but `None` if the time is up first.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<Option<LoopReport>> {
        let waited = self.wait_for_end(Some(timeout))?;
        (waited == Waited::Finished).then(|| self.outcome()).transpose()
    }

    fn wait_for_end(&self, timeout: Option<Duration>) -> Result<Waited> {
        Tape::refuse("waiting for a grid loop")?;
        self.device.engine().wait(self.point()?, timeout)
    }

    fn point(&self) -> Result<Point> {
        self.point.ok_or(Error::Captured { what: "the grid loop's run" })
    }

    /// It is still an error after the stream has recovered.
    fn outcome(&self) -> Result<LoopReport> {
        self.watch.outcome.get().expect("a run leaves its outcome before it ends").clone()
    }
}

impl IntoFuture for LoopRun {
    type Output = Result<LoopReport>;
    type IntoFuture = Pending<LoopReport>;

    fn into_future(self) -> Pending<LoopReport> {
        Pending::new(self.device.clone(), self.point(), move || self.outcome())
    }
}

impl fmt::Debug for LoopRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LoopRun").field(&self.point).finish()
    }
}
