//! Ordering streams against work that is not gridsync's.

use std::fmt;
use std::sync::Arc;

use ash::vk;
use parking_lot::Mutex;

use crate::buffer::Purpose;
use crate::engine::{Command, Region, Use};
use crate::schedule::{Mode, Point};
use crate::stream::Tape;
use crate::vulkan::{Exchange, RawSemaphore};
use crate::{Args, Device, Error, Result, Stream};

/// Every device allows a value this far ahead of a semaphore's own.
const FURTHEST_AHEAD: u64 = i32::MAX as u64;

/// A Vulkan timeline semaphore: a number that only rises, which streams and other code can signal and wait for.
///
/// It is the event that gridsync shares with an application's submissions, or with CUDA.
pub struct Semaphore {
    device: Device,
    raw: Arc<RawSemaphore>,
    /// Each signal writes this, so they run in the order that they were queued.
    baton: Region,
    last_signal: Mutex<u64>,
}

impl Device {
    /// A new semaphore at zero.
    pub fn semaphore(&self) -> Result<Semaphore> {
        self.hold(RawSemaphore::new(self.gpu(), false, format_args!("gridsync semaphore"))?)
    }

    /// One that can be [exported](Semaphore::export). It needs [`SharedSemaphores`](crate::Feature::SharedSemaphores).
    pub fn shared_semaphore(&self) -> Result<Semaphore> {
        self.hold(RawSemaphore::new(self.gpu(), true, format_args!("gridsync shared semaphore"))?)
    }

    /// One of the application's. `owner` is dropped as by [`wrap_buffer`](Self::wrap_buffer).
    ///
    /// # Safety
    ///
    /// It must be a timeline semaphore of this device, and live as long as `owner` does. The values that anyone signals
    /// must rise in the order that the signals run.
    pub unsafe fn wrap_semaphore(
        &self,
        raw: vk::Semaphore,
        owner: impl Send + Sync + 'static,
    ) -> Result<Semaphore> {
        self.check_adopted("wrapping a semaphore")?;
        // SAFETY: the caller makes the same promise.
        self.hold(unsafe { RawSemaphore::borrowed(self.gpu(), raw, Box::new(owner)) })
    }

    fn hold(&self, raw: RawSemaphore) -> Result<Semaphore> {
        let baton = Region::kept(self, Purpose::Device, 1)?;
        Ok(Semaphore {
            device: self.clone(),
            raw: Arc::new(raw),
            baton,
            last_signal: Mutex::new(0),
        })
    }
}

impl Semaphore {
    /// The value that it has reached.
    pub fn value(&self) -> Result<u64> {
        self.raw.value().map_err(|error| self.device.engine().take_note_of(error))
    }

    /// For the application's submissions. Keep this until they have ended.
    pub fn raw(&self) -> vk::Semaphore {
        self.raw.raw
    }

    /// A new opaque file descriptor for one from [`Device::shared_semaphore`]. Whoever imports it takes it over.
    #[cfg(unix)]
    pub fn export(&self) -> Result<std::os::fd::OwnedFd> {
        self.raw.export().unwrap_or(Err(Error::NotShared { maker: "Device::shared_semaphore" }))
    }
}

impl Stream {
    /// Sets the semaphore to `value` once the stream's work so far has ended. Each value must exceed all before it.
    ///
    /// `buffers` are those that the other side will use, as `&` or `&mut`, in a tuple if there are several. Other streams'
    /// work on them ends first too, and any that are shared are handed over.
    ///
    /// The signal is submitted when this returns, so it waits for any callback, grid loop or while node that holds it back.
    pub fn signal_semaphore<'a>(
        &self,
        semaphore: &Semaphore,
        value: u64,
        buffers: impl Args<'a>,
    ) -> Result<()> {
        let mut uses = self.check_exchange(semaphore, value, buffers)?;
        uses.push((semaphore.baton.clone(), Mode::Overwrite));
        let mut last = semaphore.last_signal.lock();
        let reached = semaphore.value()?.max(*last);
        if value <= reached {
            return Err(Error::SemaphoreValue { value, reached });
        }
        self.stop_overlap()?;
        let point = self.exchange(
            Exchange { semaphore: semaphore.raw.clone(), value, is_signal: true },
            uses,
        )?;
        *last = value;
        drop(last);
        self.engine().submit_up_to(point)
    }

    /// Makes work queued from now on wait until the semaphore reaches `value`. The host does not wait.
    ///
    /// `buffers` are those that the other side used. Other streams' work on them waits too.
    ///
    /// The wait holds up one of the device's queues, which other streams share. So submit the signal first, along with all
    /// that it depends on. Nothing ends a wait whose signal never comes.
    pub fn wait_semaphore<'a>(
        &self,
        semaphore: &Semaphore,
        value: u64,
        buffers: impl Args<'a>,
    ) -> Result<()> {
        let uses = self.check_exchange(semaphore, value, buffers)?;
        self.exchange(
            Exchange { semaphore: semaphore.raw.clone(), value, is_signal: false },
            uses,
        )?;
        self.stop_overlap()
    }

    fn check_exchange<'a>(
        &self,
        semaphore: &Semaphore,
        value: u64,
        buffers: impl Args<'a>,
    ) -> Result<Vec<Use>> {
        Tape::refuse("a semaphore's signal or wait")?;
        self.device().check_owns(&semaphore.raw.gpu, || "the semaphore".into())?;
        Error::check_limit(value.saturating_sub(semaphore.value()?), FURTHEST_AHEAD, || {
            "the rise in a semaphore's value".into()
        })?;
        buffers.with_args(|buffers| {
            let lend = |buffer: &crate::Arg<'_>| {
                let (region, mode) = buffer.as_buffer()?;
                Ok((self.own(region, "a buffer that goes with the semaphore")?.share(), mode))
            };
            buffers.iter().map(lend).collect()
        })
    }

    fn exchange(&self, exchange: Exchange, uses: Vec<Use>) -> Result<Point> {
        // SAFETY: the semaphore and the buffers are of this device, and the value was checked.
        unsafe { self.engine().enqueue(self.id(), Command::Exchange(Box::new((exchange, uses)))) }
    }
}

impl fmt::Debug for Semaphore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Semaphore").field(&self.raw()).finish()
    }
}
