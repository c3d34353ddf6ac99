//! Events: points in a stream that others can wait for and time.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::tape::fresh_number;
use super::{Action, Pending, Stream, Tape};
use crate::engine::{CaptureId, Command, Slot};
use crate::schedule::Point;
use crate::vulkan::Timestamps;
use crate::{Device, Error, Result, Waited};

/// Stands for all the work that a stream had queued when the event was recorded. Clones share it.
///
/// It can be awaited, on any executor.
#[derive(Clone)]
pub struct Event {
    device: Device,
    place: Place,
    /// Tells the scheduler that someone may still wait here.
    _token: Arc<()>,
    timestamp: Option<Arc<Slot<Timestamps>>>,
}

#[derive(Clone, Copy, Debug)]
enum Place {
    Queued(Point),
    Captured(CaptureId, u64),
}

impl Stream {
    /// An event that completes when all work queued so far has.
    pub fn record(&self) -> Result<Event> {
        let token = Arc::new(());
        let place = match Tape::with(|tape| tape.id) {
            Some(capture) => {
                let mark = fresh_number();
                self.put_on_tape(None, Action::Mark(mark))?;
                Place::Captured(capture, mark)
            }
            None => Place::Queued(self.engine().mark(self.id, Arc::downgrade(&token))?),
        };
        Ok(Event { device: self.device.clone(), place, _token: token, timestamp: None })
    }

    /// An event that also notes the device's time. The stream's work on either side of it does not overlap.
    pub fn record_timed(&self) -> Result<Event> {
        Tape::refuse("a timed event")?;
        let slot = Arc::new(self.device.timestamps().take_fresh(self.device.gpu())?);
        self.stop_overlap()?;
        // SAFETY: the slot is of this device, and no other command has it.
        unsafe { self.engine().enqueue(self.id, Command::Timestamp(slot.clone())) }?;
        let event = Event { timestamp: Some(slot), ..self.record()? };
        self.wait(&event)?;
        Ok(event)
    }

    /// Makes work queued from now on wait for the event. The host does not wait.
    ///
    /// Order that buffers show needs no event, but an event does say exactly how far to wait:
    /// without one, a stream may also wait for commands that were submitted with the one it needs.
    pub fn wait(&self, event: &Event) -> Result<()> {
        self.device.check_owns(event.device.gpu(), || "the event".into())?;
        match (event.place, Tape::with(|tape| tape.id)) {
            (Place::Captured(own, mark), Some(capture)) if own == capture => {
                self.put_on_tape(None, Action::Join(mark))
            }
            (_, None) => self.engine().join(self.id, event.point()?),
            (_, Some(_)) => {
                event.point()?;
                Tape::refuse_if_once("waiting for an event from outside")?;
                Tape::with(|tape| tape.awaited.push(event.clone()));
                Ok(())
            }
        }
    }
}

impl Event {
    /// Waits for the event. Fails if the work before it did.
    pub fn synchronize(&self) -> Result<()> {
        self.wait(None).map(drop)
    }

    /// Waits for the event, or until the time is up.
    pub fn synchronize_timeout(&self, timeout: Duration) -> Result<Waited> {
        self.wait(Some(timeout))
    }

    /// Whether the event has completed, without waiting.
    pub fn is_complete(&self) -> Result<bool> {
        Ok(self.synchronize_timeout(Duration::ZERO)? == Waited::Finished)
    }

    /// Waits for both events, and returns the device's time from `start` to this one, or zero if this
    /// one came first. Both must be from [`Stream::record_timed`].
    pub fn elapsed_since(&self, start: &Self) -> Result<Duration> {
        self.device.check_owns(start.device.gpu(), || "the start event".into())?;
        let ((_, start), (clock, end)) = (start.ticks()?, self.ticks()?);
        Ok(clock.between(start, end))
    }

    /// A future that gives what `finish` does, once the event has completed.
    pub(super) fn then<T>(
        self,
        finish: impl FnOnce() -> Result<T> + Send + Sync + 'static,
    ) -> Pending<T> {
        Pending::new(self.device.clone(), self.point(), move || {
            drop(self);
            finish()
        })
    }

    fn point(&self) -> Result<Point> {
        match self.place {
            Place::Queued(point) => Ok(point),
            Place::Captured(..) => Err(Error::Captured { what: "the event" }),
        }
    }

    fn wait(&self, timeout: Option<Duration>) -> Result<Waited> {
        Tape::refuse("waiting for an event")?;
        self.device.engine().wait(self.point()?, timeout)
    }

    fn ticks(&self) -> Result<(&Timestamps, u64)> {
        let slot = self
            .timestamp
            .as_ref()
            .ok_or(Error::Untimed { reason: "it was not made by `record_timed`" })?;
        self.synchronize()?;
        // SAFETY: the timestamp's command is part of the work just waited for.
        let ticks = unsafe { slot.page().ticks(slot.index()) };
        Ok((slot.page(), ticks.map_err(|error| self.device.engine().take_note_of(error))?))
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Event").field(&self.place).finish()
    }
}
