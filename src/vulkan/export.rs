//! Memory and semaphores that another API or process can import by file descriptor.

#[cfg(unix)]
use std::os::fd::{FromRawFd, OwnedFd};
use std::sync::Arc;

use ash::vk;

use super::buffer::Backing;
use super::{Feature, Gpu, Instance, Memory, RawBuffer, failed};
use crate::Result;

const MEMORY: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD;
pub(super) const SEMAPHORE: vk::ExternalSemaphoreHandleTypeFlags =
    vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD;

/// An allocation that holds one buffer, from its start.
pub(super) struct Exported {
    gpu: Arc<Gpu>,
    raw: vk::DeviceMemory,
    #[cfg_attr(not(unix), expect(dead_code, reason = "there are no file descriptors"))]
    requirements: vk::MemoryRequirements,
}

/// The memory of a [shared buffer](crate::Stream::shared_zeros), which starts at its first byte.
///
/// It is an opaque file descriptor, of an allocation that is not a dedicated one.
#[cfg(unix)]
#[derive(Debug)]
#[non_exhaustive]
pub struct SharedMemory {
    /// Whoever imports it takes it over.
    pub fd: OwnedFd,
    /// The size to import, which may be more than the buffer's.
    pub bytes: u64,
    /// The index of its Vulkan memory type.
    pub memory_type: u32,
}

/// Whether the device can export gridsync's buffers, and timeline semaphores, if it has the extensions.
pub(super) fn support(
    instance: &Instance,
    device: vk::PhysicalDevice,
    has_address: bool,
) -> [bool; 2] {
    let buffer = vk::PhysicalDeviceExternalBufferInfo::default()
        .usage(RawBuffer::full_usage(has_address))
        .handle_type(MEMORY);
    let mut timeline =
        vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
    let semaphore = vk::PhysicalDeviceExternalSemaphoreInfo::default()
        .handle_type(SEMAPHORE)
        .push_next(&mut timeline);
    let (mut of_buffer, mut of_semaphore) = Default::default();
    // SAFETY: the physical device came from this instance.
    unsafe {
        instance.raw.get_physical_device_external_buffer_properties(
            device,
            &buffer,
            &mut of_buffer,
        );
        instance.raw.get_physical_device_external_semaphore_properties(
            device,
            &semaphore,
            &mut of_semaphore,
        );
    }
    use vk::ExternalMemoryFeatureFlags as Can;
    [
        of_buffer.external_memory_properties.external_memory_features
            & (Can::EXPORTABLE | Can::DEDICATED_ONLY)
            == Can::EXPORTABLE,
        of_semaphore
            .external_semaphore_features
            .contains(vk::ExternalSemaphoreFeatureFlags::EXPORTABLE),
    ]
}

impl RawBuffer {
    /// As [`Self::new`], in device memory that can be exported.
    pub fn exportable(gpu: &Arc<Gpu>, bytes: u64) -> Result<Self> {
        gpu.require(Feature::SharedBuffers, "sharing a buffer by file descriptor")?;
        let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(MEMORY);
        let info = vk::BufferCreateInfo::default().push_next(&mut external);
        let (mut buffer, requirements) =
            Self::unbound(gpu, Memory::Device, bytes, gpu.adapter.max_allocation_bytes, info)?;

        let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(MEMORY);
        let mut flags = vk::MemoryAllocateFlagsInfo::default();
        if gpu.info().has(Feature::Pointers) {
            flags.flags = vk::MemoryAllocateFlags::DEVICE_ADDRESS;
        }
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(requirements.size)
            .memory_type_index(requirements.memory_type_bits.trailing_zeros())
            .push_next(&mut export)
            .push_next(&mut flags);
        gpu.note_allocation(requirements.size);
        // SAFETY: the device can export such memory. It meets the buffer's requirements, and is freed after the buffer.
        unsafe {
            let raw = gpu
                .raw
                .allocate_memory(&info, None)
                .map_err(Memory::Device.failed("vkAllocateMemory", bytes))?;
            buffer.backing = Backing::Exported(Exported { gpu: gpu.clone(), raw, requirements });
            gpu.raw.bind_buffer_memory(buffer.raw, raw, 0).map_err(failed("vkBindBufferMemory"))?;
            Ok(buffer.with_address())
        }
    }

    pub(super) fn exported(&self) -> Option<&Exported> {
        if let Backing::Exported(exported) = &self.backing { Some(exported) } else { None }
    }

    /// `None` unless it was made [exportable](Self::exportable).
    #[cfg(unix)]
    pub fn export(&self) -> Option<Result<SharedMemory>> {
        let Exported { gpu, raw, requirements } = self.exported()?;
        let functions =
            ash::khr::external_memory_fd::Device::new(&gpu.adapter.instance.raw, &gpu.raw);
        let info = vk::MemoryGetFdInfoKHR::default().memory(*raw).handle_type(MEMORY);
        // SAFETY: the memory was made for this, and the descriptor is a new one.
        let fd = unsafe { functions.get_memory_fd(&info).map(|fd| OwnedFd::from_raw_fd(fd)) };
        let (bytes, memory_type) =
            (requirements.size, requirements.memory_type_bits.trailing_zeros());
        Some(
            fd.map(|fd| SharedMemory { fd, bytes, memory_type })
                .map_err(failed("vkGetMemoryFdKHR")),
        )
    }
}

#[cfg(unix)]
impl super::RawSemaphore {
    /// `None` unless it was made exportable.
    pub fn export(&self) -> Option<Result<OwnedFd>> {
        let gpu = self.is_exportable.then_some(&self.gpu)?;
        let functions =
            ash::khr::external_semaphore_fd::Device::new(&gpu.adapter.instance.raw, &gpu.raw);
        let info = vk::SemaphoreGetFdInfoKHR::default().semaphore(self.raw).handle_type(SEMAPHORE);
        // SAFETY: the semaphore was made for this, and the descriptor is a new one.
        let fd = unsafe { functions.get_semaphore_fd(&info).map(|fd| OwnedFd::from_raw_fd(fd)) };
        Some(fd.map_err(failed("vkGetSemaphoreFdKHR")))
    }
}

impl Drop for Exported {
    fn drop(&mut self) {
        // SAFETY: its buffer is gone. An importer has a reference of its own.
        unsafe { self.gpu.raw.free_memory(self.raw, None) };
    }
}
