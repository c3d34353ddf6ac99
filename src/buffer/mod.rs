//! Typed buffers.

mod host;
mod pool;
mod view;

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;
use std::sync::Arc;

use bytemuck::Pod;

pub use host::{HostBuffer, HostSlice, HostSliceMut, HostVisible};
pub(crate) use pool::{FirstUser, Pool, Purpose};
pub use view::{View, ViewMut};

use crate::engine::{Block, Region, RegionRef};
use crate::vulkan::{RawBuffer, Resource};
use crate::{Device, Error, Result};

/// Marks a [`Buffer`] that only the device reaches.
#[derive(Debug)]
pub enum DeviceOnly {}

/// An array of `T` that kernels can use.
///
/// `&buffer` lends it to a command for reading and `&mut buffer` for writing. The loan ends with the
/// call: the scheduler orders later uses, on any stream. It may be dropped while work still uses it.
pub struct Buffer<T, M = DeviceOnly> {
    lease: Lease,
    len: usize,
    marker: PhantomData<fn() -> (T, M)>,
}

/// Bytes taken from a device's pool, which go back when this is dropped.
pub(crate) struct Lease {
    device: Device,
    /// `None` if the block is not the pool's.
    purpose: Option<Purpose>,
    block: Arc<Block>,
    bytes: u64,
}

impl Lease {
    /// The contents are unspecified.
    pub fn new(device: &Device, purpose: Purpose, bytes: u64, user: FirstUser) -> Result<Self> {
        let block = device.pool().take(device.engine(), purpose, bytes, user)?;
        Ok(Self { device: device.clone(), purpose: Some(purpose), block, bytes })
    }

    pub fn region(&self) -> RegionRef<'_> {
        RegionRef { block: &self.block, offset: 0, bytes: self.bytes }
    }

    /// The bytes themselves, if the host can reach them and no command is using them.
    pub fn idle_mapping(&mut self) -> Option<&mut [u8]> {
        let mapping = self.block.raw.mapping().filter(|_| pool::is_idle(&self.block))?;
        // SAFETY: the mapping covers the lease. Only the lease holds the block and it is borrowed, so
        // nothing else can use the memory. A driver's memory holds some value, never `undef`.
        Some(unsafe { std::slice::from_raw_parts_mut(mapping.as_ptr(), self.bytes as usize) })
    }
}

impl Region {
    /// Idle memory with unspecified contents, which never goes back to the pool.
    pub(crate) fn kept(device: &Device, purpose: Purpose, bytes: u64) -> Result<Self> {
        let block = device.pool().take(device.engine(), purpose, bytes, FirstUser::Host)?;
        Ok(Self { block, offset: 0, bytes })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(purpose) = self.purpose {
            self.device.pool().give_back(purpose, self.block.clone());
        }
    }
}

impl<T: Pod, M> Buffer<T, M> {
    /// The contents are unspecified, so the caller must set them before safe code sees the buffer.
    pub(crate) fn allocate(
        device: &Device,
        purpose: Purpose,
        len: usize,
        user: FirstUser,
    ) -> Result<Self> {
        let lease = Lease::new(device, purpose, Self::bytes_of(len)?, user)?;
        Ok(Self { lease, len, marker: PhantomData })
    }

    /// One that other code reaches too, so its memory can never be another's. `make` is given its size.
    pub(crate) fn unpooled(
        device: &Device,
        len: usize,
        make: impl FnOnce(u64) -> Result<RawBuffer>,
    ) -> Result<Self> {
        device.engine().check_device()?;
        let bytes = Self::bytes_of(len)?;
        let block = Arc::new(Block::new(Resource::Buffer(make(bytes)?), false));
        Ok(Self {
            lease: Lease { device: device.clone(), purpose: None, block, bytes },
            len,
            marker: PhantomData,
        })
    }

    fn bytes_of(len: usize) -> Result<u64> {
        const {
            assert!(size_of::<T>() > 0, "a buffer's elements must have a size");
            assert!(
                align_of::<T>() as u64 <= RawBuffer::ALIGNMENT,
                "a buffer is aligned to 256 bytes at most"
            );
        }
        let most = isize::MAX as usize / size_of::<T>();
        Error::check_limit(len as u64, most as u64, || "a buffer's length".into())?;
        Ok((len * size_of::<T>()) as u64)
    }

    pub(crate) fn into_lease(self) -> Lease {
        self.lease
    }

    pub(crate) fn lease_mut(&mut self) -> &mut Lease {
        &mut self.lease
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The device that it belongs to.
    pub fn device(&self) -> &Device {
        &self.lease.device
    }

    /// All of it, for reading.
    pub fn view(&self) -> View<'_, T> {
        View::new(self.lease.region())
    }

    /// All of it, for writing.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut::new(self.lease.region())
    }

    /// A range of its elements, for reading.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<View<'_, T>> {
        self.view().slice(range)
    }

    /// A range of its elements, for writing.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<ViewMut<'_, T>> {
        self.view_mut().slice(range)
    }
}

impl<T, M> fmt::Debug for Buffer<T, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Buffer<{}>({} elements, {:?})",
            std::any::type_name::<T>(),
            self.len,
            self.lease.purpose.unwrap_or(Purpose::Device)
        )
    }
}
