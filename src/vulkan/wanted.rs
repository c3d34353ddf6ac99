//! The Vulkan features that gridsync turns on where they are offered. Some others cost time merely by being on.

use std::mem::offset_of;

use ash::vk::{self, TaggedStructure};

use super::features::Features;

/// Where a feature is in a chain of structs.
#[derive(Clone, Copy)]
pub struct Place {
    pub structure: vk::StructureType,
    pub offset: usize,
}

/// A feature that is on.
pub struct Switch {
    /// As ash spells it.
    pub name: &'static str,
    /// In the struct for a whole version of Vulkan, or for an extension.
    pub place: Place,
    /// In the struct of the extension that it came from, which a chain may have in place of the version's.
    pub older_place: Place,
}

/// Each entry is a field of `Features` with its type, and then its wanted features, by the struct that they came from.
macro_rules! wanted {
    (core { $($core:ident)* } $($field:ident: $ty:ident { $($older:ident { $($feature:ident)* })* })*) => {
        impl Features {
            pub(super) fn without_the_unwanted(self) -> Self {
                #[allow(clippy::needless_update, reason = "every struct has a type and a link besides")]
                Self {
                    core: vk::PhysicalDeviceFeatures { $($core: self.core.$core,)* ..Default::default() },
                    $($field: vk::$ty { $($($feature: self.$field.$feature,)*)* ..Default::default() },)*
                    ..self
                }
            }

            pub(super) fn switches(&self) -> Vec<Switch> {
                let mut switches = Vec::new();
                $(if self.core.$core == vk::TRUE {
                    let offset = offset_of!(vk::PhysicalDeviceFeatures2<'_>, features.$core);
                    let place = Place { structure: vk::PhysicalDeviceFeatures2::STRUCTURE_TYPE, offset };
                    switches.push(Switch { name: stringify!($core), place, older_place: place });
                })*
                $($($(if self.$field.$feature == vk::TRUE {
                    switches.push(Switch {
                        name: stringify!($feature),
                        place: Place { structure: vk::$ty::STRUCTURE_TYPE, offset: offset_of!(vk::$ty<'_>, $feature) },
                        older_place: Place { structure: vk::$older::STRUCTURE_TYPE, offset: offset_of!(vk::$older<'_>, $feature) },
                    });
                })*)*)*
                switches
            }
        }
    };
}

wanted! {
    core {
        robust_buffer_access sparse_binding shader_int16 shader_int64 shader_float64 shader_image_gather_extended
        shader_storage_buffer_array_dynamic_indexing shader_uniform_buffer_array_dynamic_indexing
        shader_storage_image_extended_formats shader_storage_image_read_without_format shader_storage_image_write_without_format
    }
    v11: PhysicalDeviceVulkan11Features {
        PhysicalDevice16BitStorageFeatures { storage_buffer16_bit_access uniform_and_storage_buffer16_bit_access storage_push_constant16 }
        PhysicalDeviceVariablePointersFeatures { variable_pointers_storage_buffer variable_pointers }
    }
    v12: PhysicalDeviceVulkan12Features {
        PhysicalDevice8BitStorageFeatures { storage_buffer8_bit_access uniform_and_storage_buffer8_bit_access storage_push_constant8 }
        PhysicalDeviceShaderAtomicInt64Features { shader_buffer_int64_atomics shader_shared_int64_atomics }
        PhysicalDeviceShaderFloat16Int8Features { shader_float16 shader_int8 }
        PhysicalDeviceDescriptorIndexingFeatures { shader_storage_buffer_array_non_uniform_indexing shader_uniform_buffer_array_non_uniform_indexing }
        PhysicalDeviceScalarBlockLayoutFeatures { scalar_block_layout }
        PhysicalDeviceUniformBufferStandardLayoutFeatures { uniform_buffer_standard_layout }
        PhysicalDeviceShaderSubgroupExtendedTypesFeatures { shader_subgroup_extended_types }
        PhysicalDeviceHostQueryResetFeatures { host_query_reset }
        PhysicalDeviceTimelineSemaphoreFeatures { timeline_semaphore }
        PhysicalDeviceBufferDeviceAddressFeatures { buffer_device_address }
        PhysicalDeviceVulkanMemoryModelFeatures { vulkan_memory_model vulkan_memory_model_device_scope vulkan_memory_model_availability_visibility_chains }
    }
    v13: PhysicalDeviceVulkan13Features {
        PhysicalDeviceSynchronization2Features { synchronization2 }
        PhysicalDeviceMaintenance4Features { maintenance4 }
        PhysicalDeviceShaderIntegerDotProductFeatures { shader_integer_dot_product }
        PhysicalDeviceZeroInitializeWorkgroupMemoryFeatures { shader_zero_initialize_workgroup_memory }
        PhysicalDeviceSubgroupSizeControlFeatures { compute_full_subgroups }
        PhysicalDeviceImageRobustnessFeatures { robust_image_access }
    }
    robustness: PhysicalDeviceRobustness2FeaturesEXT {
        PhysicalDeviceRobustness2FeaturesEXT { robust_buffer_access2 null_descriptor }
    }
    reconvergence: PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR {
        PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR { shader_maximal_reconvergence }
    }
    uniform_flow: PhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR {
        PhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR { shader_subgroup_uniform_control_flow }
    }
    float_atomics: PhysicalDeviceShaderAtomicFloatFeaturesEXT {
        PhysicalDeviceShaderAtomicFloatFeaturesEXT {
            shader_buffer_float32_atomics shader_buffer_float32_atomic_add shader_buffer_float64_atomics shader_buffer_float64_atomic_add
            shader_shared_float32_atomics shader_shared_float32_atomic_add shader_shared_float64_atomics shader_shared_float64_atomic_add
        }
    }
    clock: PhysicalDeviceShaderClockFeaturesKHR {
        PhysicalDeviceShaderClockFeaturesKHR { shader_subgroup_clock shader_device_clock }
    }
    matrices: PhysicalDeviceCooperativeMatrixFeaturesKHR {
        PhysicalDeviceCooperativeMatrixFeaturesKHR { cooperative_matrix }
    }
}
