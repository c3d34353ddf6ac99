//! What commands read and write: a buffer or an image.

use std::ptr::NonNull;
use std::sync::Arc;

use ash::vk;

use super::{Gpu, Memory, RawBuffer, RawImage};

/// An image counts as its texels' bytes, row by row, and is always taken whole.
pub enum Resource {
    Buffer(RawBuffer),
    Image(RawImage),
}

/// A range within a resource.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    pub of: &'a Resource,
    pub offset: u64,
    pub bytes: u64,
}

impl Resource {
    pub fn buffer(&self) -> Option<&RawBuffer> {
        if let Self::Buffer(buffer) = self { Some(buffer) } else { None }
    }

    pub fn image(&self) -> Option<&RawImage> {
        if let Self::Image(image) = self { Some(image) } else { None }
    }

    pub fn gpu(&self) -> &Arc<Gpu> {
        match self {
            Self::Buffer(buffer) => &buffer.gpu,
            Self::Image(image) => &image.gpu,
        }
    }

    pub fn bytes(&self) -> u64 {
        match self {
            Self::Buffer(buffer) => buffer.bytes,
            Self::Image(image) => image.bytes(),
        }
    }

    pub fn memory(&self) -> Memory {
        self.buffer().map_or(Memory::Device, |buffer| buffer.memory)
    }

    pub fn address(&self) -> Option<u64> {
        self.buffer()?.address
    }

    /// The host's coherent view of it, unless it is in [`Memory::Device`].
    pub fn mapping(&self) -> Option<NonNull<u8>> {
        self.buffer()?.mapping()
    }

    /// Only an application's own buffer can lack this or the next.
    pub fn can_be_uniform(&self) -> bool {
        self.allows(vk::BufferUsageFlags::UNIFORM_BUFFER)
    }

    /// Whether the driver's copy can go from it to `target`.
    pub fn can_copy_to(&self, target: &Self) -> bool {
        self.allows(vk::BufferUsageFlags::TRANSFER_SRC)
            && target.allows(vk::BufferUsageFlags::TRANSFER_DST)
    }

    fn allows(&self, usage: vk::BufferUsageFlags) -> bool {
        self.buffer().is_none_or(|buffer| buffer.usage.contains(usage))
    }
}

impl Span<'_> {
    /// Null for an image.
    pub(super) fn raw_buffer(self) -> vk::Buffer {
        self.of.buffer().map_or(vk::Buffer::null(), |buffer| buffer.raw)
    }
}
