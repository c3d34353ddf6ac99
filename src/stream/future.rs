//! Waiting for the device from asynchronous code.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytemuck::Pod;

use super::tape::fresh_number;
use super::{Event, Stream, Tape};
use crate::buffer::{Lease, Purpose};
use crate::schedule::Point;
use crate::{Device, Error, Result, View};

/// A download is staged in pieces of this size, which any device can pin.
const PIECE_BYTES: u64 = 64 << 20;

type Finish<T> = Box<dyn FnOnce() -> Result<T> + Send + Sync>;

/// Queued work as a future, for any executor. It is woken within about a millisecond of the work's end.
///
/// The work goes on whether or not this is polled or dropped. If the work fails, so does this, even after the stream has recovered.
#[must_use = "the work runs anyway, but its result is lost"]
pub struct Pending<T> {
    device: Device,
    point: Result<Point>,
    number: u64,
    /// `None` once it has given its result.
    finish: Option<Finish<T>>,
}

impl<T> Pending<T> {
    /// `finish` runs once the work up to `point` has ended well.
    pub(crate) fn new(
        device: Device,
        point: Result<Point>,
        finish: impl FnOnce() -> Result<T> + Send + Sync + 'static,
    ) -> Self {
        let number = fresh_number();
        point.iter().for_each(|&point| device.engine().note_future(point, number));
        Self { device, point, number, finish: Some(Box::new(finish)) }
    }
}

impl<T> Future for Pending<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        Tape::refuse("awaiting the device")?;
        let polled =
            self.device.engine().poll(self.point.clone()?, self.number, context.waker())?;
        polled.map(|()| self.finish.take().expect("a future is not polled after it is ready")())
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        if let Ok(point) = self.point {
            self.device.engine().forget_future(point, self.number);
        }
    }
}

impl<T> fmt::Debug for Pending<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pending").field(&self.point).finish()
    }
}

impl IntoFuture for Event {
    type Output = Result<()>;
    type IntoFuture = Pending<()>;

    fn into_future(self) -> Pending<()> {
        self.then(|| Ok(()))
    }
}

impl Stream {
    /// Queues a download, and returns at once. The future gives the elements as they stand at this point in the stream,
    /// so the buffer may be changed or dropped meanwhile. They wait in pinned memory until it is ready.
    ///
    /// ```
    /// # let stream = gridsync::Device::new()?.stream()?;
    /// # pollster::block_on(async {
    /// let numbers = stream.upload(&[1u32, 2, 3])?;
    /// assert_eq!(stream.download_async(&numbers)?.await?, [1, 2, 3]);
    /// stream.record()?.await?;
    /// # Ok::<(), gridsync::Error>(())
    /// # })?;
    /// # Ok::<(), gridsync::Error>(())
    /// ```
    pub fn download_async<'s, T: Pod>(
        &self,
        source: impl Into<View<'s, T>>,
    ) -> Result<Pending<Vec<T>>> {
        Tape::refuse("a download")?;
        let source = source.into();
        let (len, source) = (source.len(), self.own(source.region, "the source")?);
        let stage = |skip| {
            let part = source.part(skip, PIECE_BYTES.min(source.bytes - skip));
            let piece = Lease::new(&self.device, Purpose::Pinned, part.bytes, self.first_user())?;
            self.copy_region(part, piece.region()).map(|()| piece)
        };
        let pieces = (0..source.bytes)
            .step_by(PIECE_BYTES as usize)
            .map(stage)
            .collect::<Result<Vec<_>>>()?;
        let out_of_memory = Error::OutOfMemory { memory: "host", bytes: source.bytes };
        Ok(self.record()?.then(move || {
            let mut data: Vec<T> = bytemuck::try_zeroed_vec(len).map_err(|()| out_of_memory)?;
            for (part, piece) in
                bytemuck::cast_slice_mut(&mut data).chunks_mut(PIECE_BYTES as usize).zip(pieces)
            {
                // SAFETY: the copy has ended, its batch exposed the pinned memory, and nothing else has the lease.
                part.copy_from_slice(unsafe { piece.region().host_elements::<u8>().as_ref() });
            }
            Ok(data)
        }))
    }
}
