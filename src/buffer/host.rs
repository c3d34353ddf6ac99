//! Buffers that the host reads and writes in place.

use std::ptr::NonNull;

use bytemuck::Pod;

use super::{Buffer, FirstUser, Purpose};
use crate::schedule::Mode;
use crate::{Device, Result};

/// Marks a [`Buffer`] that the host reaches too.
#[derive(Debug)]
pub enum HostVisible {}

/// A buffer from [`Device::pinned`] or [`Device::mapped`]. Streams and kernels take it like any other.
pub type HostBuffer<T> = Buffer<T, HostVisible>;

impl Device {
    /// A zeroed buffer in host memory that the device can reach. Copies to and from it run at the
    /// bus's full speed and do not hold up the caller.
    pub fn pinned<T: Pod>(&self, len: usize) -> Result<HostBuffer<T>> {
        HostBuffer::zeroed(self, Purpose::Pinned, len)
    }

    /// A zeroed buffer in device memory that the host can reach, for data that the host writes and
    /// kernels read often. Reading it from the host is slow. Without
    /// [`MappableMemory`](crate::Feature::MappableMemory) it is pinned instead.
    pub fn mapped<T: Pod>(&self, len: usize) -> Result<HostBuffer<T>> {
        HostBuffer::zeroed(self, Purpose::Mapped, len)
    }
}

impl<T: Pod> HostBuffer<T> {
    fn zeroed(device: &Device, purpose: Purpose, len: usize) -> Result<Self> {
        let mut buffer = Self::allocate(device, purpose, len, FirstUser::Host)?;
        bytemuck::fill_zeroes(buffer.write()?);
        Ok(buffer)
    }

    /// The elements, once every queued write to them has ended. Fails if one of those failed.
    pub fn read(&self) -> Result<&[T]> {
        let elements = self.wait_until_usable(Mode::Read)?;
        // SAFETY: no queued command writes them, and queueing one takes `&mut self`.
        Ok(unsafe { elements.as_ref() })
    }

    /// The elements, once every queued use of them has ended. Fails if a write to them failed.
    pub fn write(&mut self) -> Result<&mut [T]> {
        let mut elements = self.wait_until_usable(Mode::Update)?;
        // SAFETY: no queued command uses them, and queueing one takes a borrow of `self`.
        Ok(unsafe { elements.as_mut() })
    }

    /// The mapping is aligned for `T` and holds `len` of them, and any bits make a `Pod`.
    fn wait_until_usable(&self, mode: Mode) -> Result<NonNull<[T]>> {
        let region = self.lease.region();
        self.device().engine().wait_for_access(&region.access(mode))?;
        Ok(region.host_elements())
    }
}
