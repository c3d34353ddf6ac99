//! Physical devices, and what each would offer if it were opened.

use std::fmt;
use std::sync::Arc;

use ash::vk;

use super::features::Features;
use super::memory::MemoryTypes;
use super::quirks::Quirks;
use super::{Feature, Instance, Progress, failed};
use crate::{Error, Result};

/// Each queue adds to the time it takes to open a device, and more than this overlap no better.
const MAX_COMPUTE_QUEUES: u32 = 8;
/// One for each direction.
const MAX_TRANSFER_QUEUES: u32 = 2;

/// What a device with just one queue lacks.
pub const ONE_QUEUE: [Feature; 2] = [Feature::SeveralQueues, Feature::TransferQueues];

/// What kind of device it is, most preferred first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DeviceKind {
    /// A GPU with memory of its own.
    Discrete,
    /// A GPU that shares the processor's memory.
    Integrated,
    /// A GPU seen through a hypervisor, or one that does not say what it is.
    Virtual,
    /// A driver that runs shaders on the processor.
    Software,
}

/// A device and what gridsync uses of it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// Its number in `GRIDSYNC_DEVICE`, which is its place in Vulkan's own list.
    pub index: usize,
    /// Its name, as the driver gives it.
    pub name: String,
    /// The driver's name and version.
    pub driver: String,
    /// Its maker's PCI id, such as 0x10de for NVIDIA.
    pub vendor: u32,
    /// The same in every API and process, such as CUDA.
    pub uuid: [u8; 16],
    /// Whether it is a GPU, and which kind.
    pub kind: DeviceKind,
    /// The size of its largest heap of device memory.
    pub memory_bytes: u64,
    /// Whether workgroups may wait for each other.
    pub progress: Progress,
    /// Its multiprocessors, if the driver says, as NVIDIA's does. A grid loop is quickest with a tile on each.
    pub compute_units: Option<u32>,
    /// The queues that streams share for kernels.
    pub compute_queues: u32,
    /// The queues that long copies use.
    pub transfer_queues: u32,
    /// The optional features that are on.
    pub features: Vec<Feature>,
    /// What gridsync knows of its driver and works around, a sentence each.
    pub quirks: Vec<&'static str>,
    /// The sizes it allows.
    pub limits: Limits,
}

/// The sizes that a device allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Workgroups in a dispatch, along each axis. A larger launch is folded to fit.
    pub workgroup_count: [u32; 3],
    /// Invocations in a workgroup, along each axis.
    pub workgroup_size: [u32; 3],
    /// Invocations in a workgroup, in all.
    pub workgroup_invocations: u32,
    /// Invocations in a subgroup.
    pub subgroup_size: u32,
    /// Shared memory in a workgroup.
    pub shared_bytes: u32,
    /// Push constants in a kernel.
    pub push_constant_bytes: u32,
    /// Storage blocks in a kernel.
    pub storage_bindings: u32,
    /// Uniform blocks in a kernel.
    pub uniform_bindings: u32,
    /// Storage images in a kernel.
    pub storage_images: u32,
    /// Sampled images in a kernel.
    pub sampled_images: u32,
    /// Samplers in a kernel.
    pub samplers: u32,
    /// The width or height of an image.
    pub image_side: u32,
    /// One buffer. A pinned or mapped one must also fit a single allocation, often 4 GiB.
    pub buffer_bytes: u64,
    /// The view bound to a storage block. A pointer argument has no such limit.
    pub storage_binding_bytes: u32,
    /// The view bound to a uniform block.
    pub uniform_binding_bytes: u32,
    /// A view that starts at a multiple of this many bytes is bound to a storage block in place.
    pub storage_alignment: u32,
    /// The same for a uniform block.
    pub uniform_alignment: u32,
}

impl DeviceInfo {
    /// Whether an optional feature is on.
    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} [{}]", self.name, self.driver)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Family {
    pub index: u32,
    pub first_queue: u32,
    pub queues: u32,
    pub timestamp_bits: u32,
}

/// A physical device that gridsync can open.
pub struct Adapter {
    pub info: DeviceInfo,
    pub(super) instance: Arc<Instance>,
    pub(super) raw: vk::PhysicalDevice,
    pub(super) properties: vk::PhysicalDeviceProperties,
    pub(super) features: Features,
    pub(super) quirks: Quirks,
    pub(super) compute: Family,
    pub(super) transfer: Option<Family>,
    pub(super) memory_types: MemoryTypes,
    pub(super) max_push_descriptors: u32,
    pub(super) max_allocation_bytes: u64,
    pub(super) narrowest_subgroup: u32,
    /// The most that one of its `compute_units` runs at once.
    pub(super) subgroups_in_unit: u32,
}

impl Adapter {
    /// Every physical device in Vulkan's order, or for one that will not do, its name and why.
    pub fn all(instance: &Arc<Instance>, hidden: &[Feature]) -> Result<Vec<Result<Self, String>>> {
        // SAFETY: the instance is alive.
        let devices = match unsafe { instance.raw.enumerate_physical_devices() } {
            // This is how the loader says that none of its drivers found hardware.
            Err(vk::Result::ERROR_INITIALIZATION_FAILED) => Vec::new(),
            other => other.map_err(failed("vkEnumeratePhysicalDevices"))?,
        };
        Ok(devices
            .into_iter()
            .enumerate()
            .map(|(index, raw)| Self::describe(instance, index, raw, hidden))
            .collect())
    }

    /// One of the application's, of which gridsync will have one queue.
    pub fn adopted(
        instance: &Arc<Instance>,
        raw: vk::PhysicalDevice,
        hidden: &[Feature],
    ) -> Result<Self> {
        // SAFETY: the instance is alive.
        let all = unsafe { instance.raw.enumerate_physical_devices() }
            .map_err(failed("vkEnumeratePhysicalDevices"))?;
        let index = all
            .iter()
            .position(|&listed| listed == raw)
            .ok_or_else(|| "the physical device is not one of the instance's".into());
        let hidden = [hidden, &ONE_QUEUE].concat();
        index
            .and_then(|index| Self::describe(instance, index, raw, &hidden))
            .map_err(|reason| Error::NoDevice { reason })
    }

    /// For one that is adopted.
    pub fn choose_queue(&mut self, family: u32, queue: u32) -> Result<()> {
        // SAFETY: the physical device came from this instance.
        let families =
            unsafe { self.instance.raw.get_physical_device_queue_family_properties(self.raw) };
        let chosen = families.get(family as usize).filter(|chosen| {
            chosen.queue_flags.contains(vk::QueueFlags::COMPUTE) && queue < chosen.queue_count
        });
        let chosen = chosen.ok_or_else(|| Error::NoDevice {
            reason: format!("{} has no compute queue {queue} in family {family}", self.info.name),
        })?;
        self.compute = Family {
            index: family,
            first_queue: queue,
            queues: 1,
            timestamp_bits: chosen.timestamp_valid_bits,
        };
        Ok(())
    }

    fn describe(
        instance: &Arc<Instance>,
        index: usize,
        raw: vk::PhysicalDevice,
        hidden: &[Feature],
    ) -> Result<Self, String> {
        // SAFETY: the physical device came from this instance.
        let (properties, families, memory) = unsafe {
            (
                instance.raw.get_physical_device_properties(raw),
                instance.raw.get_physical_device_queue_family_properties(raw),
                instance.raw.get_physical_device_memory_properties(raw),
            )
        };
        let text = |text: Result<&std::ffi::CStr, _>| {
            text.unwrap_or_default().to_string_lossy().into_owned()
        };
        let name = text(properties.device_name_as_c_str());
        if properties.api_version < vk::API_VERSION_1_3 {
            return Err(format!(
                "{name} offers Vulkan 1.{}, not 1.3",
                vk::api_version_minor(properties.api_version)
            ));
        }
        let mut features =
            Features::choose(instance, raw, hidden).map_err(|code| format!("{name}: {code}"))?;
        if let Some(missing) = features.missing_essential() {
            return Err(format!("{name} lacks {missing}"));
        }
        let (compute, transfer) =
            choose_families(&families, if instance.has_old_layer() { &ONE_QUEUE } else { hidden })
                .ok_or_else(|| format!("{name} has no compute queue"))?;

        let mut enabled: Vec<Feature> = features.enabled().collect();
        let mut v11 = vk::PhysicalDeviceVulkan11Properties::default();
        let mut v12 = vk::PhysicalDeviceVulkan12Properties::default();
        let mut v13 = vk::PhysicalDeviceVulkan13Properties::default();
        let mut push = vk::PhysicalDevicePushDescriptorPropertiesKHR::default();
        let mut units = vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV::default();
        let mut chain = vk::PhysicalDeviceProperties2::default()
            .push_next(&mut v11)
            .push_next(&mut v12)
            .push_next(&mut v13);
        if enabled.contains(&Feature::PushDescriptors) {
            chain = chain.push_next(&mut push);
        }
        if features.counts_units {
            chain = chain.push_next(&mut units);
        }
        // SAFETY: as above, and the device knows every struct in the chain.
        unsafe { instance.raw.get_physical_device_properties2(raw, &mut chain) };
        features.subgroup_operations = v11.subgroup_supported_operations;

        let memory_types = MemoryTypes::new(&memory, !hidden.contains(&Feature::MappableMemory));
        enabled
            .extend(memory_types.has_mappable_device_memory().then_some(Feature::MappableMemory));
        enabled.extend(transfer.map(|_| Feature::TransferQueues));
        enabled.extend((compute.queues > 1).then_some(Feature::SeveralQueues));
        let driver_info = text(v12.driver_info_as_c_str());
        let quirks = Quirks::of(v12.driver_id, &driver_info);
        let max_allocation_bytes = v11.max_memory_allocation_size.min(v13.max_buffer_size);
        let joins_allocations = features.has_sparse_binding()
            && families[compute.index as usize]
                .queue_flags
                .contains(vk::QueueFlags::SPARSE_BINDING);
        let max_joined_bytes =
            if joins_allocations { properties.limits.sparse_address_space_size } else { 0 };
        let buffer_bytes = v13.max_buffer_size.min(max_joined_bytes).max(max_allocation_bytes);
        let info = DeviceInfo {
            index,
            name,
            driver: format!("{} {driver_info}", text(v12.driver_name_as_c_str())),
            vendor: properties.vendor_id,
            uuid: v11.device_uuid,
            quirks: quirks.describe(),
            kind: kind_of(properties.device_type),
            memory_bytes: memory_types.device_heap_bytes,
            progress: quirks.progress,
            compute_units: features.counts_units.then_some(units.shader_sm_count),
            compute_queues: compute.queues,
            transfer_queues: transfer.map_or(0, |family| family.queues),
            features: enabled,
            limits: limits_of(&properties.limits, v11.subgroup_size, buffer_bytes),
        };
        let (instance, max_push_descriptors) = (instance.clone(), push.max_push_descriptors);
        Ok(Self {
            info,
            instance,
            raw,
            properties,
            features,
            quirks,
            compute,
            transfer,
            memory_types,
            max_push_descriptors,
            max_allocation_bytes,
            subgroups_in_unit: units.shader_warps_per_sm,
            narrowest_subgroup: v13.min_subgroup_size.min(v11.subgroup_size).max(1),
        })
    }
}

fn choose_families(
    families: &[vk::QueueFamilyProperties],
    hidden: &[Feature],
) -> Option<(Family, Option<Family>)> {
    use vk::QueueFlags as Flags;
    let family = |(index, properties): (u32, &vk::QueueFamilyProperties), most: u32| Family {
        index,
        first_queue: 0,
        queues: properties.queue_count.min(most),
        timestamp_bits: properties.timestamp_valid_bits,
    };
    // On an H100 a hop between graphics queues takes 175 µs, and between compute-only ones 9.
    let compute = ((0..).zip(families))
        .filter(|(_, family)| family.queue_flags.contains(Flags::COMPUTE))
        .min_by_key(|(_, family)| family.queue_flags.contains(Flags::GRAPHICS))?;
    let transfer = ((0..).zip(families))
        .find(|(_, family)| {
            family.queue_flags & !(Flags::SPARSE_BINDING | Flags::PROTECTED) == Flags::TRANSFER
        })
        .filter(|_| !hidden.contains(&Feature::TransferQueues));
    let most = if hidden.contains(&Feature::SeveralQueues) { 1 } else { MAX_COMPUTE_QUEUES };
    Some((family(compute, most), transfer.map(|transfer| family(transfer, MAX_TRANSFER_QUEUES))))
}

fn kind_of(device_type: vk::PhysicalDeviceType) -> DeviceKind {
    match device_type {
        vk::PhysicalDeviceType::DISCRETE_GPU => DeviceKind::Discrete,
        vk::PhysicalDeviceType::INTEGRATED_GPU => DeviceKind::Integrated,
        vk::PhysicalDeviceType::CPU => DeviceKind::Software,
        _ => DeviceKind::Virtual,
    }
}

fn limits_of(limits: &vk::PhysicalDeviceLimits, subgroup_size: u32, buffer_bytes: u64) -> Limits {
    Limits {
        workgroup_count: limits.max_compute_work_group_count,
        workgroup_size: limits.max_compute_work_group_size,
        workgroup_invocations: limits.max_compute_work_group_invocations,
        subgroup_size,
        shared_bytes: limits.max_compute_shared_memory_size,
        push_constant_bytes: limits.max_push_constants_size,
        storage_bindings: limits.max_per_stage_descriptor_storage_buffers,
        uniform_bindings: limits.max_per_stage_descriptor_uniform_buffers,
        storage_images: limits.max_per_stage_descriptor_storage_images,
        sampled_images: limits.max_per_stage_descriptor_sampled_images,
        samplers: limits.max_per_stage_descriptor_samplers,
        image_side: limits.max_image_dimension2_d,
        buffer_bytes,
        storage_binding_bytes: limits.max_storage_buffer_range,
        uniform_binding_bytes: limits.max_uniform_buffer_range,
        storage_alignment: limits.min_storage_buffer_offset_alignment as u32,
        uniform_alignment: limits.min_uniform_buffer_offset_alignment as u32,
    }
}
