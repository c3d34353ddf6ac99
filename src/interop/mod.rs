//! Working beside other code: in an application's Vulkan device, or with CUDA.
//!
//! - [`DeviceOptions::requirements`](crate::DeviceOptions::requirements) says what a device must have, and
//!   [`Requirements::adopt`] makes a [`Device`](crate::Device) of the application's.
//! - [`Device::wrap_buffer`](crate::Device::wrap_buffer) makes a [`Buffer`](crate::Buffer) of one of its buffers.
//! - [`Device::record_into`](crate::Device::record_into) puts stream calls in one of its command buffers.
//! - A [`Semaphore`] orders streams against its submissions, or against CUDA's.
//! - [`Stream::shared_zeros`](crate::Stream::shared_zeros) makes a buffer that CUDA can import.

mod adopt;
mod buffers;
mod record;
mod semaphore;

pub use ash;

pub use crate::vulkan::BufferUse;
#[cfg(unix)]
pub use crate::vulkan::SharedMemory;
pub use adopt::Requirements;
pub use record::Recorded;
pub use semaphore::Semaphore;
