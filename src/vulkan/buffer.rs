//! Buffers.

use std::ptr::NonNull;
use std::sync::Arc;

use ash::vk::{self, BufferUsageFlags as Usage};
use gpu_allocator::vulkan::Allocation;

use super::export::Exported;
use super::{Feature, Gpu, Memory, Owner, failed};
use crate::{Error, Result};

/// Every device can allocate this much at once.
const SPARSE_PIECE_BYTES: u64 = 1 << 30;

/// A Vulkan buffer with its memory. Whoever submits work that uses it keeps it alive until that ends.
pub struct RawBuffer {
    pub(super) gpu: Arc<Gpu>,
    pub raw: vk::Buffer,
    pub(super) backing: Backing,
    pub(super) memory: Memory,
    pub(super) bytes: u64,
    pub(super) usage: Usage,
    pub(super) address: Option<u64>,
}

pub(super) enum Backing {
    /// One, unless the buffer is sparse.
    Pieces(Vec<Allocation>),
    Exported(Exported),
    /// The buffer is the application's.
    Borrowed {
        _owner: Owner,
    },
}

impl RawBuffer {
    /// No device asks for more alignment than this of a binding.
    pub const ALIGNMENT: u64 = 256;

    /// A buffer of `bytes`, which is not zero, with unspecified contents.
    pub fn new(gpu: &Arc<Gpu>, memory: Memory, bytes: u64) -> Result<Self> {
        let most_in_allocation = gpu.adapter.max_allocation_bytes;
        let limit = if memory == Memory::Device {
            gpu.info().limits.buffer_bytes
        } else {
            most_in_allocation
        };
        let is_sparse = bytes > most_in_allocation;
        let flags = if is_sparse {
            vk::BufferCreateFlags::SPARSE_BINDING
        } else {
            vk::BufferCreateFlags::empty()
        };
        let (mut buffer, requirements) =
            Self::unbound(gpu, memory, bytes, limit, vk::BufferCreateInfo::default().flags(flags))?;

        let Backing::Pieces(pieces) = &mut buffer.backing else {
            unreachable!("it has no memory yet")
        };
        let piece_bytes = if is_sparse { SPARSE_PIECE_BYTES } else { requirements.size };
        for start in (0..requirements.size).step_by(piece_bytes as usize) {
            let piece = requirements.size(piece_bytes.min(requirements.size - start));
            pieces.push(gpu.allocate(piece, true, memory.exhausted(bytes))?);
        }
        // SAFETY: the allocations meet the buffer's requirements, and are freed only with the buffer.
        unsafe {
            match &pieces[..] {
                [whole] if !is_sparse => gpu
                    .raw
                    .bind_buffer_memory(buffer.raw, whole.memory(), whole.offset())
                    .map_err(failed("vkBindBufferMemory")),
                pieces => super::sparse::bind(gpu, buffer.raw, pieces),
            }?;
            Ok(buffer.with_address())
        }
    }

    /// All that gridsync's own buffers may be used for.
    pub(super) fn full_usage(has_address: bool) -> Usage {
        let address = if has_address { Usage::SHADER_DEVICE_ADDRESS } else { Usage::empty() };
        Usage::STORAGE_BUFFER
            | Usage::UNIFORM_BUFFER
            | Usage::INDIRECT_BUFFER
            | Usage::VERTEX_BUFFER
            | Usage::INDEX_BUFFER
            | Usage::TRANSFER_SRC
            | Usage::TRANSFER_DST
            | address
    }

    /// One with no memory yet, and what that must be. `info` has any flags and extensions.
    pub(super) fn unbound(
        gpu: &Arc<Gpu>,
        memory: Memory,
        bytes: u64,
        limit: u64,
        info: vk::BufferCreateInfo<'_>,
    ) -> Result<(Self, vk::MemoryRequirements)> {
        let _fits = gpu.narrow(
            vk::MemoryRequirements::default().size(bytes).memory_type_bits(u32::MAX),
            memory,
            bytes,
        )?;
        Error::check_limit(bytes, limit, || {
            format!("the size in bytes of a buffer in {} memory", memory.name())
        })?;
        let usage = Self::full_usage(gpu.info().has(Feature::Pointers));
        let families: Vec<u32> = gpu.families().map(|family| family.index).collect();
        let sharing = if families.len() > 1 {
            vk::SharingMode::CONCURRENT
        } else {
            vk::SharingMode::EXCLUSIVE
        };
        let info =
            info.size(bytes).usage(usage).sharing_mode(sharing).queue_family_indices(&families);
        // SAFETY: the size is within the limit, and the usage needs only enabled features.
        let raw = unsafe { gpu.raw.create_buffer(&info, None) }
            .map_err(memory.failed("vkCreateBuffer", bytes))?;
        let buffer = Self {
            gpu: gpu.clone(),
            raw,
            backing: Backing::Pieces(Vec::new()),
            memory,
            bytes,
            usage,
            address: None,
        };
        gpu.name(raw, format_args!("gridsync {} buffer of {bytes} bytes", memory.name()));
        // SAFETY: the buffer belongs to this device.
        let requirements = unsafe { gpu.raw.get_buffer_memory_requirements(raw) };
        Ok((
            buffer,
            gpu.narrow(
                requirements.alignment(requirements.alignment.max(Self::ALIGNMENT)),
                memory,
                bytes,
            )?,
        ))
    }

    /// # Safety
    ///
    /// `raw` must be a bound buffer of this device with this usage and at least this size, for as long as `owner` lives.
    pub unsafe fn borrowed(
        gpu: &Arc<Gpu>,
        raw: vk::Buffer,
        bytes: u64,
        usage: Usage,
        owner: Owner,
    ) -> Self {
        let backing = Backing::Borrowed { _owner: owner };
        let buffer = Self {
            gpu: gpu.clone(),
            raw,
            backing,
            memory: Memory::Device,
            bytes,
            usage,
            address: None,
        };
        // SAFETY: the caller vouches that it is bound.
        unsafe { buffer.with_address() }
    }

    /// # Safety
    ///
    /// The buffer must be bound.
    pub(super) unsafe fn with_address(mut self) -> Self {
        if self.gpu.info().has(Feature::Pointers)
            && self.usage.contains(Usage::SHADER_DEVICE_ADDRESS)
        {
            let info = vk::BufferDeviceAddressInfo::default().buffer(self.raw);
            // SAFETY: the feature is on, and the buffer is bound and has the usage.
            self.address = Some(unsafe { self.gpu.raw.get_buffer_device_address(&info) });
        }
        self
    }

    pub(super) fn mapping(&self) -> Option<NonNull<u8>> {
        let Backing::Pieces(pieces) = &self.backing else { return None };
        Some(pieces.first().filter(|_| self.memory != Memory::Device)?.mapped_ptr()?.cast())
    }
}

impl Drop for RawBuffer {
    fn drop(&mut self) {
        if !matches!(self.backing, Backing::Borrowed { .. }) {
            // SAFETY: work that uses the buffer keeps it alive, so there is none.
            unsafe { self.gpu.raw.destroy_buffer(self.raw, None) };
        }
        if let Backing::Pieces(pieces) = &mut self.backing {
            pieces.drain(..).for_each(|piece| self.gpu.free(piece));
        }
    }
}
