//! An open Vulkan device. Every object made from it holds it alive.

use std::ffi::CString;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};

use ash::{ext, khr, vk};
use gpu_allocator::AllocationSizes;
use gpu_allocator::vulkan::{Allocator, AllocatorCreateDesc};
use parking_lot::Mutex;
use rspirv::spirv::Capability;
use rustc_hash::FxHashMap;

use super::adapter::Family;
use super::instance::LIFECYCLE;
use super::{Adapter, DeviceInfo, DeviceKind, Feature, Owner, Patience, Progress, Sampler, failed};
use crate::shader::{LoopTarget, Lowered, Target};
use crate::{Error, Result};

/// Allocations start small, so that a small program starts quickly, and double up to the larger size.
const ALLOCATION_BYTES: [u64; 2] = [8 << 20, 128 << 20];

/// What a device gives up speed for.
#[derive(Clone, Copy, Default)]
pub struct Debugging {
    /// No two commands overlap.
    pub is_serial: bool,
    /// Kernels report their bad accesses.
    pub is_checked: bool,
}

pub struct Gpu {
    pub debugging: Debugging,
    debug_utils: Option<ext::debug_utils::Device>,
    pub(super) raw: ash::Device,
    pub(super) push_descriptors: Option<khr::push_descriptor::Device>,
    /// Frees its memory when dropped, which must be before the device goes.
    pub(super) allocator: ManuallyDrop<Mutex<Allocator>>,
    pub(super) allocations: AtomicU64,
    /// Held for each call on a queue, since the application and the binding of sparse memory borrow one from its owner.
    pub(super) queue_guard: Mutex<()>,
    /// Until it has, no barrier need flush the caches that sampling reads through.
    pub(super) has_images: AtomicBool,
    pub(super) samplers: Mutex<FxHashMap<Sampler, vk::Sampler>>,
    pub(super) adapter: Adapter,
    /// If the device is the application's. Last, since it may destroy the instance.
    owner: Option<Owner>,
}

impl Gpu {
    pub fn open(adapter: Adapter, debugging: Debugging) -> Result<Arc<Self>> {
        let instance = adapter.instance.raw.clone();
        let priorities: Vec<Vec<f32>> =
            families(&adapter).map(|family| vec![1.0; family.queues as usize]).collect();
        let queues: Vec<_> = (families(&adapter).zip(&priorities))
            .map(|(family, priorities)| {
                vk::DeviceQueueCreateInfo::default()
                    .queue_family_index(family.index)
                    .queue_priorities(priorities)
            })
            .collect();
        let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
        // SAFETY: the adapter offered these queues, and its own extensions and features.
        let raw = unsafe {
            adapter.complete(info, |info| {
                let _lifecycle = LIFECYCLE.lock();
                instance.create_device(adapter.raw, info, None)
            })
        };
        // SAFETY: it was made just now, as the adapter asked.
        unsafe { Self::around(adapter, raw.map_err(failed("vkCreateDevice"))?, debugging, None) }
    }

    /// With no `owner`, it takes the device over.
    ///
    /// # Safety
    ///
    /// The device must have the adapter's queues, extensions and features. It must live as long as any owner does.
    pub unsafe fn around(
        adapter: Adapter,
        raw: ash::Device,
        debugging: Debugging,
        owner: Option<Owner>,
    ) -> Result<Arc<Self>> {
        let instance = adapter.instance.raw.clone();
        let [first, largest] = ALLOCATION_BYTES;
        let allocator = Allocator::new(&AllocatorCreateDesc {
            instance: instance.clone(),
            device: raw.clone(),
            physical_device: adapter.raw,
            debug_settings: Default::default(),
            buffer_device_address: adapter.info.has(Feature::Pointers),
            allocation_sizes: AllocationSizes::new(first, first)
                .with_max_device_memblock_size(largest)
                .with_max_host_memblock_size(largest),
        });
        let allocator = allocator.map_err(|error| {
            if owner.is_none() {
                // SAFETY: nothing was made from the device, and it is not used again.
                unsafe { raw.destroy_device(None) };
            }
            Error::Driver { call: "creating the allocator", reason: error.to_string() }
        })?;
        let push_descriptors = adapter
            .info
            .has(Feature::PushDescriptors)
            .then(|| khr::push_descriptor::Device::new(&instance, &raw));
        Ok(Arc::new(Self {
            debugging,
            debug_utils: adapter
                .instance
                .debug_utils
                .as_ref()
                .map(|_| ext::debug_utils::Device::new(&instance, &raw)),
            raw,
            push_descriptors,
            allocator: ManuallyDrop::new(Mutex::new(allocator)),
            allocations: AtomicU64::new(0),
            queue_guard: Mutex::new(()),
            has_images: AtomicBool::new(false),
            samplers: Mutex::default(),
            adapter,
            owner,
        }))
    }

    pub fn info(&self) -> &DeviceInfo {
        &self.adapter.info
    }

    pub fn require(&self, feature: Feature, what: &str) -> Result<()> {
        match self.info().has(feature) {
            true => Ok(()),
            false => {
                Err(Error::Unavailable { what: what.to_owned(), device: self.info().name.clone() })
            }
        }
    }

    pub fn is_adopted(&self) -> bool {
        self.owner.is_some()
    }

    /// Keeps gridsync off the queues meanwhile.
    pub fn with_queues<R>(&self, borrow: impl FnOnce() -> R) -> R {
        let _guard = self.queue_guard.lock();
        borrow()
    }

    /// One thread at a time reads or signals a timeline, and none blocks on one. An old validation
    /// layer otherwise deadlocks with itself.
    pub(super) fn takes_turns(&self) -> bool {
        self.adapter.instance.has_old_layer()
    }

    /// Labels an object for debuggers and the validation layer. Nothing else may be using it meanwhile.
    pub(super) fn name(&self, object: impl vk::Handle, name: std::fmt::Arguments<'_>) {
        let Some((functions, name)) =
            self.debug_utils.as_ref().zip(CString::new(name.to_string()).ok())
        else {
            return;
        };
        let info =
            vk::DebugUtilsObjectNameInfoEXT::default().object_handle(object).object_name(&name);
        // SAFETY: the object is of this device, and was only just made. Without its name it works as well.
        let _ = unsafe { functions.set_debug_utils_object_name(&info) };
    }

    /// What the validation layer's checks in kernels have found since this was last called.
    pub fn take_finding(&self) -> Option<String> {
        self.adapter.instance.layer.as_ref()?.take_finding()
    }

    pub fn has_clock(&self, lane: usize) -> bool {
        let mut lanes = self
            .families()
            .flat_map(|family| std::iter::repeat_n(family.timestamp_bits, family.queues as usize));
        lanes.nth(lane).is_some_and(|bits| bits > 0)
    }

    /// Names a SPIR-V capability or extension that the shader declares and the device lacks.
    pub fn first_missing(&self, shader: &Lowered) -> Option<String> {
        let features = &self.adapter.features;
        let capability =
            shader.capabilities.iter().find_map(|&number| match Capability::from_u32(number) {
                Some(known) => (!features.allows(known)).then(|| format!("capability {known:?}")),
                None => Some(format!("capability {number}")),
            });
        let extension = shader.extensions.iter().find(|name| !features.allows_extension(name));
        capability.or(extension.map(|name| format!("extension {name}")))
    }

    pub fn patience(&self) -> Patience {
        match self.info().progress {
            Progress::Fair => self.adapter.quirks.patience,
            Progress::None => Patience { budget: 0, lull: 0 },
        }
    }

    /// Whether a flag's consumer may run beside its producer. The validation layer cannot see the
    /// flag, so it would report a hazard.
    pub fn overlaps_flags(&self) -> bool {
        self.info().progress == Progress::Fair
            && self.adapter.instance.layer.is_none()
            && !self.debugging.is_serial
    }

    pub fn cuts_long_loops(&self) -> bool {
        self.adapter.quirks.cuts_long_loops
    }

    /// As many workgroups of this size as it could run at once, for a kernel that loops over its work. `None` if
    /// that is not known, or a long loop would be cut.
    pub fn workgroups_to_fill(&self, invocations: u32) -> Option<u32> {
        const MOST_IN_UNIT: u32 = 32;
        const IN_SOFTWARE: u32 = 64;
        let DeviceInfo { kind, compute_units, limits, .. } = self.info();
        if *kind == DeviceKind::Software {
            return (!self.cuts_long_loops()).then_some(IN_SOFTWARE);
        }
        let in_unit = self.adapter.subgroups_in_unit / invocations.div_ceil(limits.subgroup_size);
        // A round number would be a whole number of an image's rows, and keep each workgroup in one column.
        compute_units.map(|units| (units * in_unit.clamp(1, MOST_IN_UNIT)).max(2) - 1)
    }

    pub fn starts_in_order(&self) -> bool {
        self.adapter.quirks.starts_in_order
    }

    pub fn loop_target(&self) -> LoopTarget {
        LoopTarget {
            narrowest_subgroup: self.adapter.narrowest_subgroup,
            miscounts_partial_subgroups: self.adapter.quirks.miscounts_partial_subgroups,
            is_slow_to_compile: self.adapter.quirks.is_slow_to_compile,
            loses_early_lanes: self.adapter.quirks.loses_early_lanes,
        }
    }

    pub fn shader_target(&self) -> Target {
        Target {
            is_checked: self.debugging.is_checked,
            keeps_source: self.adapter.instance.layer.is_some(),
            robust_bindings: self.info().has(Feature::RobustBindings),
            maximal_reconvergence: self.info().has(Feature::MaximalReconvergence),
            cuts_long_loops: self.adapter.quirks.cuts_long_loops,
            fences_are_barriers: self.adapter.quirks.fences_are_barriers,
            extrema_are_not_atomic: self.adapter.quirks.extrema_are_not_atomic,
            swaps_past_images: self.adapter.quirks.swaps_past_images,
            has_wide_mail: [Feature::Int64, Feature::Int64Atomics, Feature::Pointers]
                .into_iter()
                .all(|wide| self.info().has(wide))
                && !self.adapter.quirks.loads_with_no_lanes,
        }
    }

    /// The compute family, then any transfer family.
    pub(super) fn families(&self) -> impl Iterator<Item = Family> {
        families(&self.adapter)
    }
}

fn families(adapter: &Adapter) -> impl Iterator<Item = Family> + use<> {
    [adapter.compute].into_iter().chain(adapter.transfer)
}

impl Drop for Gpu {
    fn drop(&mut self) {
        let _lifecycle = LIFECYCLE.lock();
        // SAFETY: every object of the device holds an `Arc` to this, so none is left, and each queue
        // waited for its work when it was dropped. The allocator is not used again.
        unsafe {
            ManuallyDrop::drop(&mut self.allocator);
            self.samplers
                .get_mut()
                .drain()
                .for_each(|(_, raw)| self.raw.destroy_sampler(raw, None));
            if self.owner.is_none() {
                self.raw.destroy_device(None);
            }
        }
    }
}
