//! The kinds of memory, and allocating them.

use std::sync::atomic::Ordering::Relaxed;

use ash::vk::{self, MemoryPropertyFlags as Flags};
use gpu_allocator::vulkan::{Allocation, AllocationCreateDesc, AllocationScheme};
use gpu_allocator::{AllocationError, MemoryLocation};

use super::{Gpu, failed};
use crate::{Error, Result};

/// Where a buffer lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Memory {
    /// The device's own, out of the host's reach.
    Device,
    /// The host's, cached, which the device reaches over its bus.
    Pinned,
    /// The device's own, which the host reaches over the bus. The host's, if there is none such.
    Mapped,
}

impl Memory {
    pub(super) fn exhausted(self, bytes: u64) -> Error {
        Error::OutOfMemory { memory: self.name(), bytes }
    }

    /// For a call that needs `bytes` of it.
    pub(super) fn failed(self, call: &'static str, bytes: u64) -> impl Fn(vk::Result) -> Error {
        move |code| match code {
            vk::Result::ERROR_OUT_OF_DEVICE_MEMORY | vk::Result::ERROR_OUT_OF_HOST_MEMORY => {
                self.exhausted(bytes)
            }
            _ => failed(call)(code),
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Device => "device",
            Self::Pinned => "pinned host",
            Self::Mapped => "mapped device",
        }
    }
}

/// gpu-allocator's own choices can put read-backs in uncached memory and staging in the device's.
pub(super) struct MemoryTypes {
    /// Each type's flags and the size of its heap.
    types: Vec<(Flags, u64)>,
    may_map_device_memory: bool,
    pub device_heap_bytes: u64,
}

const MAPPABLE: Flags =
    Flags::from_raw(Flags::HOST_VISIBLE.as_raw() | Flags::HOST_COHERENT.as_raw());

impl MemoryTypes {
    pub fn new(
        properties: &vk::PhysicalDeviceMemoryProperties,
        may_map_device_memory: bool,
    ) -> Self {
        let heap_bytes = |ty: &vk::MemoryType| properties.memory_heaps[ty.heap_index as usize].size;
        let types: Vec<_> = properties
            .memory_types_as_slice()
            .iter()
            .map(|ty| (ty.property_flags, heap_bytes(ty)))
            .collect();
        let device_heaps = types.iter().filter(|(flags, _)| flags.contains(Flags::DEVICE_LOCAL));
        let device_heap_bytes = device_heaps.map(|&(_, bytes)| bytes).max().unwrap_or(0);
        Self { types, may_map_device_memory, device_heap_bytes }
    }

    pub fn has_mappable_device_memory(&self) -> bool {
        self.may_map_device_memory
            && self.types.iter().any(|(flags, _)| flags.contains(MAPPABLE | Flags::DEVICE_LOCAL))
    }

    /// The best type among the `allowed` bits. Vulkan lists the faster of two like types first.
    fn choose(&self, memory: Memory, allowed: u32) -> Option<usize> {
        let (required, wanted, unwanted) = match memory {
            Memory::Device => (Flags::empty(), Flags::DEVICE_LOCAL, Flags::HOST_VISIBLE),
            Memory::Mapped if self.has_mappable_device_memory() => {
                (MAPPABLE, Flags::DEVICE_LOCAL, Flags::empty())
            }
            Memory::Pinned | Memory::Mapped => (MAPPABLE, Flags::HOST_CACHED, Flags::DEVICE_LOCAL),
        };
        let ordinary = MAPPABLE | Flags::DEVICE_LOCAL | Flags::HOST_CACHED;
        (self.types.iter().enumerate())
            .filter(|&(index, &(flags, _))| {
                allowed >> index & 1 == 1 && flags.contains(required) && ordinary.contains(flags)
            })
            .min_by_key(|(_, (flags, _))| (!flags.contains(wanted), flags.intersects(unwanted)))
            .map(|(index, _)| index)
    }
}

impl Gpu {
    /// The requirements with just one type of memory, for an object of `bytes`.
    pub(super) fn narrow(
        &self,
        requirements: vk::MemoryRequirements,
        memory: Memory,
        bytes: u64,
    ) -> Result<vk::MemoryRequirements> {
        let types = &self.adapter.memory_types;
        // Vulkan forbids even asking for more than a heap holds.
        let index = types
            .choose(memory, requirements.memory_type_bits)
            .filter(|&index| requirements.size <= types.types[index].1);
        Ok(requirements.memory_type_bits(1 << index.ok_or(memory.exhausted(bytes))?))
    }

    /// `is_linear` tells a buffer from an image.
    pub(super) fn allocate(
        &self,
        requirements: vk::MemoryRequirements,
        is_linear: bool,
        exhausted: Error,
    ) -> Result<Allocation> {
        self.note_allocation(requirements.size);
        let allocation = self.allocator.lock().allocate(&AllocationCreateDesc {
            name: "",
            requirements,
            location: MemoryLocation::Unknown,
            linear: is_linear,
            allocation_scheme: AllocationScheme::GpuAllocatorManaged,
        });
        allocation.map_err(|error| match error {
            AllocationError::OutOfMemory | AllocationError::FailedToMap(_) => exhausted,
            other => Error::Driver { call: "vkAllocateMemory", reason: other.to_string() },
        })
    }

    pub(super) fn note_allocation(&self, bytes: u64) {
        self.allocations.fetch_add(1, Relaxed);
        tracing::debug!(bytes, "allocating");
    }

    pub fn allocations(&self) -> u64 {
        self.allocations.load(Relaxed)
    }

    pub(super) fn free(&self, allocation: Allocation) {
        // This fails only for an allocation that the allocator did not make.
        let _ = self.allocator.lock().free(allocation);
    }
}
