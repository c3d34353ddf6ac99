//! Buffers that other code reaches too.

use ash::vk;
use bytemuck::Pod;

use crate::stream::Tape;
use crate::vulkan::RawBuffer;
use crate::{Buffer, Device, Error, Result, Stream, View};

impl Device {
    /// Makes a buffer of the first `len` elements of one of the application's, which has this `usage`. It needs
    /// `STORAGE_BUFFER` alone, but without the transfer usages it can be copied only in whole 4-byte words.
    ///
    /// gridsync never destroys it, and drops `owner` once no work uses it. That may be on any thread, and inside any call,
    /// so dropping it must not call gridsync.
    ///
    /// # Safety
    ///
    /// - The buffer must be of this device, be that long, be bound to initialised memory, and be usable on its queue.
    /// - It must live as long as `owner` does, and no other [`Buffer`] may wrap any of its memory meanwhile.
    pub unsafe fn wrap_buffer<T: Pod>(
        &self,
        raw: vk::Buffer,
        len: usize,
        usage: vk::BufferUsageFlags,
        owner: impl Send + Sync + 'static,
    ) -> Result<Buffer<T>> {
        self.check_adopted("wrapping a buffer")?;
        if !usage.contains(vk::BufferUsageFlags::STORAGE_BUFFER) {
            return Err(Error::MissingUsage { usage: "STORAGE_BUFFER", purpose: "any kernel" });
        }
        Buffer::unpooled(self, len, |bytes| {
            // SAFETY: the caller makes the same promise.
            Ok(unsafe { RawBuffer::borrowed(self.gpu(), raw, bytes, usage, Box::new(owner)) })
        })
    }

    pub(super) fn check_adopted(&self, what: &'static str) -> Result<()> {
        if self.gpu().is_adopted() { Ok(()) } else { Err(Error::NotAdopted { what }) }
    }
}

impl<T> View<'_, T> {
    /// The Vulkan buffer that it lies in, and its offset there in bytes. One that gridsync made can also hold a draw's
    /// arguments, vertices or indices.
    ///
    /// gridsync does not know of such uses, so keep the [`Buffer`] until they have ended.
    pub fn raw(&self) -> (vk::Buffer, u64) {
        (
            self.region.block.raw.buffer().map_or(vk::Buffer::null(), |buffer| buffer.raw),
            self.region.offset,
        )
    }
}

impl Stream {
    /// A new buffer of zeros that can be [exported](Buffer::export). It needs
    /// [`SharedBuffers`](crate::Feature::SharedBuffers), and must fit one allocation, often 4 GiB.
    ///
    /// Take turns with the importer through a [`Semaphore`](super::Semaphore), starting with a signal from this stream.
    pub fn shared_zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        Tape::refuse("making a shared buffer")?;
        let device = self.device();
        let mut buffer = Buffer::unpooled(device, len, |bytes| {
            RawBuffer::exportable(device.gpu(), bytes.max(1).next_multiple_of(RawBuffer::ALIGNMENT))
        })?;
        self.fill(buffer.view_mut().cast::<u8>()?, 0).map(|()| buffer)
    }
}

#[cfg(unix)]
impl<T: Pod> Buffer<T> {
    /// A new file descriptor for the memory of a buffer from [`Stream::shared_zeros`].
    pub fn export(&self) -> Result<super::SharedMemory> {
        let exported = self.view().region.block.raw.buffer().and_then(RawBuffer::export);
        exported.unwrap_or(Err(Error::NotShared { maker: "Stream::shared_zeros" }))
    }
}
