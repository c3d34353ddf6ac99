//! Compute pipelines.

use std::ffi::CString;
use std::sync::Arc;

use ash::vk;

use super::{Gpu, PipelineCache, failed};
use crate::shader::{Descriptor, Lowered};
use crate::{Error, Result};

pub struct Pipeline {
    gpu: Arc<Gpu>,
    pub(super) raw: vk::Pipeline,
    pub(super) layout: vk::PipelineLayout,
    pub(super) set_layout: vk::DescriptorSetLayout,
    /// The type and number of descriptors at each binding.
    pub(super) bindings: Vec<(vk::DescriptorType, usize)>,
    pub(super) pushes_descriptors: bool,
    pub(super) binds_only_buffers: bool,
}

impl Pipeline {
    /// # Safety
    ///
    /// The shader must be valid, and within the device's capabilities and limits.
    pub unsafe fn new(
        gpu: &Arc<Gpu>,
        name: &str,
        shader: &Lowered,
        cache: &PipelineCache,
    ) -> Result<Self> {
        let bindings: Vec<_> = ((0..).zip(&shader.bindings))
            .map(|(number, binding)| {
                vk::DescriptorSetLayoutBinding::default()
                    .binding(number)
                    .descriptor_type(super::descriptors::TYPES[binding.descriptor as usize])
                    .descriptor_count(binding.count)
                    .stage_flags(vk::ShaderStageFlags::COMPUTE)
            })
            .collect();
        let descriptors: u32 = shader.bindings.iter().map(|binding| binding.count).sum();
        let pushes_descriptors =
            gpu.push_descriptors.is_some() && descriptors <= gpu.adapter.max_push_descriptors;
        // Destroying a null handle does nothing, so `Drop` cleans up after a failure at any step.
        let (raw, layout, set_layout) = Default::default();
        let counts = bindings
            .iter()
            .map(|binding| (binding.descriptor_type, binding.descriptor_count as usize))
            .collect();
        let mut pipeline = Self {
            gpu: gpu.clone(),
            raw,
            layout,
            set_layout,
            bindings: counts,
            pushes_descriptors,
            binds_only_buffers: shader.bindings.iter().all(|binding| {
                matches!(binding.descriptor, Descriptor::Storage | Descriptor::Uniform)
            }),
        };

        let mut info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        if pushes_descriptors {
            info = info.flags(vk::DescriptorSetLayoutCreateFlags::PUSH_DESCRIPTOR_KHR);
        }
        // SAFETY: the bindings are distinct, and the caller checked their number.
        pipeline.set_layout = unsafe { gpu.raw.create_descriptor_set_layout(&info, None) }
            .map_err(failed("vkCreateDescriptorSetLayout"))?;

        let size = (shader.push_constant_bytes as u32).next_multiple_of(4);
        let range = (size > 0).then_some(vk::PushConstantRange {
            stage_flags: vk::ShaderStageFlags::COMPUTE,
            offset: 0,
            size,
        });
        let sets = [pipeline.set_layout];
        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&sets)
            .push_constant_ranges(range.as_slice());
        // SAFETY: the set layout was just made, and the caller checked the push constants' size.
        pipeline.layout = unsafe { gpu.raw.create_pipeline_layout(&info, None) }
            .map_err(failed("vkCreatePipelineLayout"))?;

        let entry_point = CString::new(&*shader.entry_point).map_err(|error| Error::Driver {
            call: "naming the entry point",
            reason: error.to_string(),
        })?;
        let mut info = vk::ShaderModuleCreateInfo::default().code(&shader.words);
        let checks = [vk::ValidationFeatureEnableEXT::GPU_ASSISTED];
        let checks = vk::ValidationFeaturesEXT::default().enabled_validation_features(&checks);
        if gpu.adapter.instance.checks_kernels() && !shader.is_built_in {
            // This picks the shader out for the layer. ash does not know that it may go here.
            info.p_next = std::ptr::from_ref(&checks).cast();
        }
        // SAFETY: the caller vouches for the module.
        let module = unsafe { gpu.raw.create_shader_module(&info, None) }
            .map_err(failed("vkCreateShaderModule"))?;
        gpu.name(module, format_args!("{name}"));
        // Otherwise a driver may leave lanes idle, which a scan across a subgroup cannot allow for.
        let mut flags = vk::PipelineShaderStageCreateFlags::empty();
        if shader.uses_subgroups
            && shader.workgroup_width.is_multiple_of(gpu.info().limits.subgroup_size)
        {
            flags |= vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS;
        }
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .flags(flags)
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(module)
            .name(&entry_point);
        let info = [vk::ComputePipelineCreateInfo::default().stage(stage).layout(pipeline.layout)];
        let created = cache.with_entry(gpu, shader, |cache| {
            // SAFETY: the layout was built from the module's own bindings.
            let created = unsafe { gpu.raw.create_compute_pipelines(cache, &info, None) };
            created.map_err(|(_, code)| failed("vkCreateComputePipelines")(code))
        });
        // SAFETY: a pipeline does not need its module once it is made.
        unsafe { gpu.raw.destroy_shader_module(module, None) };
        pipeline.raw = created?[0];
        gpu.name(pipeline.raw, format_args!("{name}"));
        Ok(pipeline)
    }

    pub fn gpu(&self) -> &Arc<Gpu> {
        &self.gpu
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        // SAFETY: work that uses the pipeline keeps it alive, so there is none.
        unsafe {
            self.gpu.raw.destroy_pipeline(self.raw, None);
            self.gpu.raw.destroy_pipeline_layout(self.layout, None);
            self.gpu.raw.destroy_descriptor_set_layout(self.set_layout, None);
        }
    }
}
