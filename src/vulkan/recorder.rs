//! Writes commands into a command buffer, whoever owns it.

use std::sync::atomic::Ordering::Relaxed;

use ash::vk::{
    self, AccessFlags2 as Access, DescriptorType as Type, PipelineStageFlags2 as StageFlags,
};
use smallvec::SmallVec;

use super::descriptors::DescriptorArena;
use super::{Bundle, Gpu, Pipeline, Sampler, Span, Timestamps};
use crate::Result;
use crate::schedule::{Barrier, Stage};

/// The size of a dispatch.
#[derive(Clone, Copy)]
pub enum Workgroups<'a> {
    Given([u32; 3]),
    In(Span<'a>),
}

/// Records into a command buffer that is open, and that nothing else touches meanwhile.
///
/// Every unsafe method needs its objects to be of this device, its spans to lie within their
/// buffers, and all of them to stay alive until the command buffer has run.
pub struct Recorder<'a> {
    pub(super) gpu: &'a Gpu,
    pub(super) raw: vk::CommandBuffer,
    descriptors: &'a mut DescriptorArena,
    /// Whether the queue can run shaders. If not, a barrier may not even name their stage.
    computes: bool,
    /// What is bound.
    pipeline: vk::Pipeline,
    buffers: Buffers,
    constants: SmallVec<u8, 128>,
}

type Buffers = SmallVec<vk::DescriptorBufferInfo, 8>;

fn stage_flags(stage: Stage) -> StageFlags {
    match stage {
        Stage::Compute => StageFlags::COMPUTE_SHADER,
        Stage::Transfer => StageFlags::ALL_TRANSFER,
        Stage::Indirect => StageFlags::DRAW_INDIRECT | StageFlags::COMPUTE_SHADER,
    }
}

fn writes(stage: Stage) -> Access {
    match stage {
        Stage::Compute | Stage::Indirect => Access::SHADER_STORAGE_WRITE,
        Stage::Transfer => Access::TRANSFER_WRITE,
    }
}

fn reads(stage: Stage) -> Access {
    match stage {
        Stage::Compute => Access::SHADER_STORAGE_READ | Access::UNIFORM_READ,
        Stage::Transfer => Access::TRANSFER_READ,
        Stage::Indirect => Access::INDIRECT_COMMAND_READ | reads(Stage::Compute),
    }
}

impl<'a> Recorder<'a> {
    /// # Safety
    ///
    /// `raw` must be recording, be of this device, and be used by nothing else while this lives.
    /// `descriptors` must not be reset or dropped until it has run.
    pub(super) unsafe fn new(
        gpu: &'a Gpu,
        raw: vk::CommandBuffer,
        descriptors: &'a mut DescriptorArena,
        computes: bool,
    ) -> Self {
        Self {
            gpu,
            raw,
            descriptors,
            computes,
            pipeline: vk::Pipeline::null(),
            buffers: Buffers::new(),
            constants: SmallVec::new(),
        }
    }

    pub fn barrier(&mut self, Barrier { after, flush, before }: Barrier) {
        let mut barrier = vk::MemoryBarrier2::default().dst_stage_mask(stage_flags(before));
        after.iter().for_each(|stage| barrier.src_stage_mask |= stage_flags(stage));
        for stage in flush.iter() {
            barrier.src_access_mask |= writes(stage);
            barrier.dst_access_mask = reads(before) | writes(before);
        }
        // The validation layer may not see what orders two copies to one image: a kernel that reads it between them,
        // or a chain of semaphores. It is content if the first is flushed for the second.
        if before == Stage::Transfer {
            barrier.dst_access_mask |= Access::TRANSFER_WRITE;
        } else if !flush.is_empty() && self.gpu.has_images.load(Relaxed) {
            barrier.dst_access_mask |= Access::SHADER_SAMPLED_READ;
            if flush.iter().any(|stage| stage == Stage::Transfer) {
                barrier.dst_stage_mask |= stage_flags(Stage::Transfer);
                barrier.dst_access_mask |= Access::TRANSFER_WRITE;
            }
        }
        self.memory_barrier(barrier);
    }

    /// Lets the host read all that was written so far, once it has seen the submission end.
    pub fn expose_to_host(&mut self) {
        let mut barrier = vk::MemoryBarrier2::default()
            .dst_stage_mask(StageFlags::HOST)
            .dst_access_mask(Access::HOST_READ);
        for stage in
            Stage::ENDS.into_iter().filter(|&stage| self.computes || stage == Stage::Transfer)
        {
            barrier.src_stage_mask |= stage_flags(stage);
            barrier.src_access_mask |= writes(stage);
        }
        self.memory_barrier(barrier);
    }

    /// On a serial device, makes the next command wait for all before it.
    pub(super) fn take_turn(&mut self) {
        if self.gpu.debugging.is_serial {
            let (all, access) =
                (StageFlags::ALL_COMMANDS, Access::MEMORY_READ | Access::MEMORY_WRITE);
            let barrier = vk::MemoryBarrier2::default().src_stage_mask(all).dst_stage_mask(all);
            self.memory_barrier(barrier.src_access_mask(access).dst_access_mask(access));
        }
    }

    pub(super) fn memory_barrier(&mut self, barrier: vk::MemoryBarrier2<'_>) {
        let barriers = [barrier];
        // SAFETY: the command buffer is recording, and each access is one that its stage can make.
        unsafe {
            self.gpu.raw.cmd_pipeline_barrier2(
                self.raw,
                &vk::DependencyInfo::default().memory_barriers(&barriers),
            )
        };
    }

    /// # Safety
    ///
    /// As for the type. There must be a span or sampler or both for each of the pipeline's descriptors, as it takes. Spans must be aligned and
    /// within the limits, and empty only if the device has robust bindings. `constants` must fill the
    /// push constants, and `groups`, wherever they are, be within the limits.
    pub unsafe fn dispatch<'s>(
        &mut self,
        pipeline: &Pipeline,
        spans: impl Iterator<Item = Span<'s>>,
        samplers: &[Sampler],
        constants: &[u8],
        groups: Workgroups<'_>,
    ) -> Result<()> {
        self.take_turn();
        let (mut buffers, mut views) = (Buffers::new(), SmallVec::<_, 4>::new());
        spans.for_each(|span| match (span.of.image(), span.bytes) {
            (Some(image), _) => views.push(image.view),
            (_, 0) => buffers.push(vk::DescriptorBufferInfo::default().range(vk::WHOLE_SIZE)),
            (_, range) => buffers.push(vk::DescriptorBufferInfo {
                buffer: span.raw_buffer(),
                offset: span.offset,
                range,
            }),
        });
        let key = |info: &vk::DescriptorBufferInfo| (info.buffer, info.offset, info.range);
        let is_new_pipeline = std::mem::replace(&mut self.pipeline, pipeline.raw) != pipeline.raw;
        let device = &self.gpu.raw;
        // SAFETY: the caller vouches for the arguments.
        unsafe {
            if is_new_pipeline {
                device.cmd_bind_pipeline(self.raw, vk::PipelineBindPoint::COMPUTE, pipeline.raw);
            }
            // Binding is a third of what a launch costs the host, and loops often repeat their buffers.
            if is_new_pipeline
                || !pipeline.binds_only_buffers
                || !buffers.iter().map(key).eq(self.buffers.iter().map(key))
            {
                self.buffers = buffers;
                self.bind(pipeline, &views, samplers)?;
            }
            if !constants.is_empty() && (is_new_pipeline || constants != &self.constants[..]) {
                self.constants.clear();
                self.constants.extend_from_slice_copy(constants);
                device.cmd_push_constants(
                    self.raw,
                    pipeline.layout,
                    vk::ShaderStageFlags::COMPUTE,
                    0,
                    constants,
                );
            }
            match groups {
                Workgroups::Given([x, y, z]) => device.cmd_dispatch(self.raw, x, y, z),
                Workgroups::In(span) => {
                    device.cmd_dispatch_indirect(self.raw, span.raw_buffer(), span.offset)
                }
            }
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for the type, which goes for all that the bundles name too. This must not be a bundle's
    /// own recorder, and its queue must compute.
    pub unsafe fn run<'b>(&mut self, bundles: impl Iterator<Item = &'b Bundle>) {
        let bundles: SmallVec<_, 16> = bundles.map(|bundle| bundle.raw).collect();
        if !bundles.is_empty() {
            // SAFETY: the caller vouches for the bundles, which may be in several command buffers at once.
            unsafe { self.gpu.raw.cmd_execute_commands(self.raw, &bundles) };
            // They leave nothing bound.
            self.pipeline = vk::Pipeline::null();
        }
    }

    /// # Safety
    ///
    /// These and `self.buffers` must suit the pipeline, as for [`Self::dispatch`].
    unsafe fn bind(
        &mut self,
        pipeline: &Pipeline,
        views: &[vk::ImageView],
        samplers: &[Sampler],
    ) -> Result<()> {
        const COMPUTE: vk::PipelineBindPoint = vk::PipelineBindPoint::COMPUTE;
        if pipeline.bindings.is_empty() {
            return Ok(());
        }
        let pushed = self.gpu.push_descriptors.as_ref().filter(|_| pipeline.pushes_descriptors);
        let set = if pushed.is_some() {
            vk::DescriptorSet::null()
        } else {
            self.descriptors.allocate(pipeline)?
        };
        // An array is written whole, since old lavapipe ignores where in it a pushed write starts.
        let images = if pipeline.binds_only_buffers {
            Vec::new()
        } else {
            self.describe_images(pipeline, views, samplers)?
        };
        let (mut buffers, mut images) = (&self.buffers[..], &images[..]);
        let mut writes = SmallVec::<_, 8>::new();
        for (binding, &(ty, count)) in (0..).zip(&pipeline.bindings) {
            let write = vk::WriteDescriptorSet::default()
                .dst_set(set)
                .dst_binding(binding)
                .descriptor_type(ty);
            writes.push(match ty {
                Type::STORAGE_BUFFER | Type::UNIFORM_BUFFER => {
                    write.buffer_info(buffers.split_off(..count).unwrap_or_default())
                }
                _ => write.image_info(images.split_off(..count).unwrap_or_default()),
            });
        }

        let (device, layout) = (&self.gpu.raw, pipeline.layout);
        // SAFETY: the caller vouches for the buffers, and the writes follow the pipeline's own layout.
        unsafe {
            if let Some(push) = pushed {
                push.cmd_push_descriptor_set(self.raw, COMPUTE, layout, 0, &writes);
            } else {
                device.update_descriptor_sets(&writes, &[]);
                device.cmd_bind_descriptor_sets(self.raw, COMPUTE, layout, 0, &[set], &[]);
            }
        }
        Ok(())
    }

    fn describe_images(
        &self,
        pipeline: &Pipeline,
        mut views: &[vk::ImageView],
        mut samplers: &[Sampler],
    ) -> Result<Vec<vk::DescriptorImageInfo>> {
        let describe = |&(ty, _): &(Type, usize)| {
            let view = (ty != Type::SAMPLER).then(|| views.split_off_first().copied()).flatten();
            let sampler = matches!(ty, Type::SAMPLER | Type::COMBINED_IMAGE_SAMPLER)
                .then(|| samplers.split_off_first())
                .flatten();
            let sampler =
                sampler.map(|sampler| sampler.raw(self.gpu)).transpose()?.unwrap_or_default();
            Ok(vk::DescriptorImageInfo {
                sampler,
                image_view: view.unwrap_or_default(),
                image_layout: vk::ImageLayout::GENERAL,
            })
        };
        let is_opaque =
            |(ty, _): &&(Type, usize)| !matches!(*ty, Type::STORAGE_BUFFER | Type::UNIFORM_BUFFER);
        pipeline.bindings.iter().filter(is_opaque).map(describe).collect()
    }

    /// Notes the time at which all earlier commands have ended.
    ///
    /// # Safety
    ///
    /// As for the type. This one of the timestamps must have been reset, and not used since.
    pub unsafe fn timestamp(&mut self, timestamps: &Timestamps, index: u32) {
        // SAFETY: the caller vouches for the query.
        unsafe {
            self.gpu.raw.cmd_write_timestamp2(
                self.raw,
                StageFlags::ALL_COMMANDS,
                timestamps.raw,
                index,
            )
        };
    }
}
