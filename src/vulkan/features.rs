//! Which optional features a device is opened with, and the SPIR-V capabilities that they allow.

use std::ffi::CStr;

use ash::{ext, khr, nv, vk};
use rspirv::spirv::Capability;

/// Something that gridsync uses where a device has it, and can do without.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Feature {
    /// 64-bit integers in shaders.
    Int64,
    /// Doubles in shaders.
    Float64,
    /// Atomics on 64-bit integers.
    Int64Atomics,
    /// `buffer_reference` in shaders, and buffer addresses.
    Pointers,
    /// Bindings recorded in the command buffer. Without it, descriptor sets are allocated.
    PushDescriptors,
    /// The driver checks accesses against a binding's length. Without it, the shader does.
    RobustBindings,
    /// Invocations are sure to rejoin after a branch.
    MaximalReconvergence,
    /// The host can reach device memory, so small transfers need no staging.
    MappableMemory,
    /// Queues that only copy, so that copies overlap with compute.
    TransferQueues,
    /// More than one compute queue.
    SeveralQueues,
    /// Buffers that CUDA or another process can import by file descriptor.
    SharedBuffers,
    /// Timeline semaphores likewise.
    SharedSemaphores,
}

impl Feature {
    /// Every feature, with its name in `GRIDSYNC_HIDE`.
    pub const ALL: &[(Self, &str)] = &[
        (Self::Int64, "int64"),
        (Self::Float64, "float64"),
        (Self::Int64Atomics, "int64-atomics"),
        (Self::Pointers, "pointers"),
        (Self::PushDescriptors, "push-descriptors"),
        (Self::RobustBindings, "robust-bindings"),
        (Self::MaximalReconvergence, "maximal-reconvergence"),
        (Self::MappableMemory, "mappable-memory"),
        (Self::TransferQueues, "transfer-queues"),
        (Self::SeveralQueues, "several-queues"),
        (Self::SharedBuffers, "shared-buffers"),
        (Self::SharedSemaphores, "shared-semaphores"),
    ];
}

/// The extensions that are enabled where offered.
const EXTENSIONS: [&CStr; 10] = [
    khr::push_descriptor::NAME,
    ext::robustness2::NAME,
    khr::shader_maximal_reconvergence::NAME,
    khr::shader_subgroup_uniform_control_flow::NAME,
    ext::shader_atomic_float::NAME,
    khr::shader_clock::NAME,
    khr::cooperative_matrix::NAME,
    khr::portability_subset::NAME,
    khr::external_memory_fd::NAME,
    khr::external_semaphore_fd::NAME,
];

/// The features to enable. Outside [`Self::with_chain`], no struct here points at another.
#[derive(Clone, Default)]
pub struct Features {
    pub extensions: Vec<&'static CStr>,
    pub subgroup_operations: vk::SubgroupFeatureFlags,
    /// The driver can say how many multiprocessors it has.
    pub counts_units: bool,
    pub(super) core: vk::PhysicalDeviceFeatures,
    pub(super) v11: vk::PhysicalDeviceVulkan11Features<'static>,
    pub(super) v12: vk::PhysicalDeviceVulkan12Features<'static>,
    pub(super) v13: vk::PhysicalDeviceVulkan13Features<'static>,
    pub(super) robustness: vk::PhysicalDeviceRobustness2FeaturesEXT<'static>,
    pub(super) reconvergence: vk::PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR<'static>,
    pub(super) uniform_flow: vk::PhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR<'static>,
    pub(super) float_atomics: vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT<'static>,
    pub(super) clock: vk::PhysicalDeviceShaderClockFeaturesKHR<'static>,
    pub(super) matrices: vk::PhysicalDeviceCooperativeMatrixFeaturesKHR<'static>,
}

impl Features {
    /// What the device offers of what gridsync can use, less `hidden`. The device must be Vulkan 1.3.
    pub fn choose(
        instance: &super::Instance,
        device: vk::PhysicalDevice,
        hidden: &[Feature],
    ) -> ash::prelude::VkResult<Self> {
        // SAFETY: the physical device came from this instance.
        let offered = unsafe { instance.raw.enumerate_device_extension_properties(device) }?;
        let layer_is_old = instance.has_old_layer();
        let unwanted = [
            (khr::push_descriptor::NAME, hidden.contains(&Feature::PushDescriptors)),
            (ext::robustness2::NAME, hidden.contains(&Feature::RobustBindings)),
            (
                khr::shader_maximal_reconvergence::NAME,
                layer_is_old || hidden.contains(&Feature::MaximalReconvergence),
            ),
            (khr::cooperative_matrix::NAME, layer_is_old),
        ];
        let is_offered =
            |name| offered.iter().any(|offer| offer.extension_name_as_c_str() == Ok(name));
        let extensions = (EXTENSIONS.into_iter())
            .filter(|&name| is_offered(name))
            .filter(|&name| !unwanted.contains(&(name, true)))
            .collect();

        let counts_units = is_offered(nv::shader_sm_builtins::NAME);
        let mut all = Self { extensions, counts_units, ..Self::default() };
        all.core = all.with_chain(|chain| {
            // SAFETY: as above, and the chain holds only structs that the device knows.
            unsafe { instance.raw.get_physical_device_features2(device, chain) };
            chain.features
        });
        let mut chosen = all.without_the_unwanted();
        // On its own this is too weak to rely on, and only costs time.
        chosen.core.robust_buffer_access &= chosen.robustness.robust_buffer_access2;
        chosen.hide(hidden);
        // Binding it would hold the application's queue.
        chosen.core.sparse_binding &= vk::Bool32::from(!instance.is_adopted());
        let [buffers, semaphores] =
            super::export::support(instance, device, chosen.v12.buffer_device_address == vk::TRUE);
        let useless = [
            (khr::external_memory_fd::NAME, !buffers || hidden.contains(&Feature::SharedBuffers)),
            (
                khr::external_semaphore_fd::NAME,
                !semaphores || hidden.contains(&Feature::SharedSemaphores),
            ),
        ];
        chosen.extensions.retain(|&name| !useless.contains(&(name, true)));
        Ok(chosen)
    }

    fn hide(&mut self, hidden: &[Feature]) {
        if hidden.contains(&Feature::Int64) {
            self.core.shader_int64 = vk::FALSE;
        }
        if hidden.contains(&Feature::Int64) || hidden.contains(&Feature::Int64Atomics) {
            (self.v12.shader_buffer_int64_atomics, self.v12.shader_shared_int64_atomics) =
                (vk::FALSE, vk::FALSE);
        }
        if hidden.contains(&Feature::Float64) {
            self.core.shader_float64 = vk::FALSE;
        }
        if hidden.contains(&Feature::Pointers) {
            self.v12.buffer_device_address = vk::FALSE;
        }
    }

    /// Lends the features as the chain of structs that Vulkan fills.
    fn with_chain<R>(
        &mut self,
        use_chain: impl FnOnce(&mut vk::PhysicalDeviceFeatures2<'_>) -> R,
    ) -> R {
        let mut chain = vk::PhysicalDeviceFeatures2::default().features(self.core);
        macro_rules! link {
            ($($field:ident $(if $extension:expr)?),*) => {{
                $(if true $(&& self.extensions.contains(&$extension))? {
                    chain = chain.push_next(&mut self.$field);
                })*
                let result = use_chain(&mut chain);
                $(self.$field.p_next = std::ptr::null_mut();)*
                result
            }};
        }
        link!(
            v11, v12, v13,
            robustness if ext::robustness2::NAME,
            reconvergence if khr::shader_maximal_reconvergence::NAME,
            uniform_flow if khr::shader_subgroup_uniform_control_flow::NAME,
            float_atomics if ext::shader_atomic_float::NAME,
            clock if khr::shader_clock::NAME,
            matrices if khr::cooperative_matrix::NAME
        )
    }

    /// The first feature that gridsync cannot do without and the device lacks.
    pub fn missing_essential(&self) -> Option<&'static str> {
        let essentials = [
            (self.v12.timeline_semaphore, "timelineSemaphore"),
            (self.v12.host_query_reset, "hostQueryReset"),
            (self.v12.vulkan_memory_model, "vulkanMemoryModel"),
            (self.v12.vulkan_memory_model_device_scope, "vulkanMemoryModelDeviceScope"),
            (self.v13.synchronization2, "synchronization2"),
            (self.v13.compute_full_subgroups, "computeFullSubgroups"),
            (self.v13.robust_image_access, "robustImageAccess"),
            (
                self.v13.shader_zero_initialize_workgroup_memory,
                "shaderZeroInitializeWorkgroupMemory",
            ),
        ];
        essentials.into_iter().find(|&(offered, _)| offered == vk::FALSE).map(|(_, name)| name)
    }

    pub fn has_sparse_binding(&self) -> bool {
        self.core.sparse_binding == vk::TRUE
    }

    /// The optional features that are on, of those that are not about queues or memory.
    pub fn enabled(&self) -> impl Iterator<Item = Feature> {
        let robust = self.robustness.robust_buffer_access2 & self.robustness.null_descriptor;
        let has = |extension| vk::Bool32::from(self.extensions.contains(&extension));
        let features = [
            (Feature::Int64, self.core.shader_int64),
            (Feature::Float64, self.core.shader_float64),
            (Feature::Int64Atomics, self.v12.shader_buffer_int64_atomics),
            (Feature::Pointers, self.v12.buffer_device_address),
            (Feature::PushDescriptors, has(khr::push_descriptor::NAME)),
            (Feature::SharedBuffers, has(khr::external_memory_fd::NAME)),
            (Feature::SharedSemaphores, has(khr::external_semaphore_fd::NAME)),
            (Feature::RobustBindings, robust),
            (Feature::MaximalReconvergence, self.reconvergence.shader_maximal_reconvergence),
        ];
        features.into_iter().filter(|&(_, on)| on == vk::TRUE).map(|(feature, _)| feature)
    }

    /// Whether a module may declare the extension. One that is not listed here, it may not.
    pub fn allows_extension(&self, name: &str) -> bool {
        match name {
            "SPV_KHR_maximal_reconvergence" => {
                self.reconvergence.shader_maximal_reconvergence == vk::TRUE
            }
            "SPV_KHR_subgroup_uniform_control_flow" => {
                self.uniform_flow.shader_subgroup_uniform_control_flow == vk::TRUE
            }
            // Each of these is part of Vulkan 1.3, or comes with a capability that is checked instead.
            "SPV_EXT_descriptor_indexing"
            | "SPV_EXT_physical_storage_buffer"
            | "SPV_EXT_shader_atomic_float_add"
            | "SPV_KHR_16bit_storage"
            | "SPV_KHR_8bit_storage"
            | "SPV_KHR_cooperative_matrix"
            | "SPV_KHR_device_group"
            | "SPV_KHR_float_controls"
            | "SPV_KHR_integer_dot_product"
            | "SPV_KHR_no_integer_wrap_decoration"
            | "SPV_KHR_non_semantic_info"
            | "SPV_KHR_physical_storage_buffer"
            | "SPV_KHR_shader_clock"
            | "SPV_KHR_storage_buffer_storage_class"
            | "SPV_KHR_variable_pointers"
            | "SPV_KHR_vulkan_memory_model" => true,
            _ => false,
        }
    }

    /// Whether a module may declare the capability. One that is not listed here, it may not.
    pub fn allows(&self, capability: Capability) -> bool {
        use Capability::*;
        use vk::SubgroupFeatureFlags as Subgroup;
        let subgroup = |operation| self.subgroup_operations.contains(operation).into();
        let (core, v11, v12, atomics) = (&self.core, &self.v11, &self.v12, &self.float_atomics);
        vk::TRUE
            == match capability {
                Shader
                | Matrix
                | DeviceGroup
                | ImageQuery
                | StorageImageExtendedFormats
                | StorageImageReadWithoutFormat
                | StorageImageWriteWithoutFormat
                | VulkanMemoryModel
                | VulkanMemoryModelDeviceScope => vk::TRUE,
                ImageGatherExtended => core.shader_image_gather_extended,
                Int8 => v12.shader_int8,
                Int16 => core.shader_int16,
                Int64 => core.shader_int64,
                Float16 => v12.shader_float16,
                Float64 => core.shader_float64,
                Int64Atomics => v12.shader_buffer_int64_atomics,
                AtomicFloat32AddEXT => atomics.shader_buffer_float32_atomic_add,
                AtomicFloat64AddEXT => atomics.shader_buffer_float64_atomic_add,
                StorageBuffer8BitAccess => v12.storage_buffer8_bit_access,
                UniformAndStorageBuffer8BitAccess => v12.uniform_and_storage_buffer8_bit_access,
                StoragePushConstant8 => v12.storage_push_constant8,
                StorageBuffer16BitAccess => v11.storage_buffer16_bit_access,
                UniformAndStorageBuffer16BitAccess => v11.uniform_and_storage_buffer16_bit_access,
                StoragePushConstant16 => v11.storage_push_constant16,
                StorageBufferArrayDynamicIndexing => {
                    core.shader_storage_buffer_array_dynamic_indexing
                }
                UniformBufferArrayDynamicIndexing => {
                    core.shader_uniform_buffer_array_dynamic_indexing
                }
                ShaderNonUniform | StorageBufferArrayNonUniformIndexing => {
                    v12.shader_storage_buffer_array_non_uniform_indexing
                }
                UniformBufferArrayNonUniformIndexing => {
                    v12.shader_uniform_buffer_array_non_uniform_indexing
                }
                PhysicalStorageBufferAddresses => v12.buffer_device_address,
                VariablePointers => v11.variable_pointers,
                VariablePointersStorageBuffer => v11.variable_pointers_storage_buffer,
                DotProduct
                | DotProductInputAll
                | DotProductInput4x8Bit
                | DotProductInput4x8BitPacked => self.v13.shader_integer_dot_product,
                ShaderClockKHR => self.clock.shader_subgroup_clock & self.clock.shader_device_clock,
                CooperativeMatrixKHR => self.matrices.cooperative_matrix,
                GroupNonUniform => subgroup(Subgroup::BASIC),
                GroupNonUniformVote => subgroup(Subgroup::VOTE),
                GroupNonUniformArithmetic => subgroup(Subgroup::ARITHMETIC),
                GroupNonUniformBallot => subgroup(Subgroup::BALLOT),
                GroupNonUniformShuffle => subgroup(Subgroup::SHUFFLE),
                GroupNonUniformShuffleRelative => subgroup(Subgroup::SHUFFLE_RELATIVE),
                GroupNonUniformClustered => subgroup(Subgroup::CLUSTERED),
                GroupNonUniformQuad => subgroup(Subgroup::QUAD),
                _ => vk::FALSE,
            }
    }
}
