//! The recorder's commands that run no shader: copies, clears, and handing a buffer over.

use ash::vk::{self, AccessFlags2 as Access, ImageLayout as Layout, PipelineStageFlags2 as Stages};
use smallvec::SmallVec;

use super::image::WHOLE;
use super::{Recorder, Resource, Span};

/// Some drivers keep a copy's size in 32 bits.
const MAX_BYTES_IN_COPY: u64 = 1 << 30;

const LAYER: vk::ImageSubresourceLayers = vk::ImageSubresourceLayers {
    aspect_mask: vk::ImageAspectFlags::COLOR,
    mip_level: 0,
    base_array_layer: 0,
    layer_count: 1,
};

impl Recorder<'_> {
    /// # Safety
    ///
    /// As for the type. The spans must be equally long, not empty, not overlap, and allow the copy. Two images must be
    /// alike. A buffer's span must start at a multiple of 4 and of the size of any image's texels.
    pub unsafe fn copy(&mut self, source: Span<'_>, target: Span<'_>) {
        self.take_turn();
        let (device, raw) = (&self.gpu.raw, self.raw);
        let whole = |image: &super::RawImage, rows: Span<'_>| {
            [vk::BufferImageCopy::default()
                .buffer_offset(rows.offset)
                .image_subresource(LAYER)
                .image_extent(image.extent())]
        };
        // SAFETY: the caller vouches for the spans.
        unsafe {
            match (source.of, target.of) {
                (Resource::Buffer(from), Resource::Buffer(to)) => {
                    let piece = |at| vk::BufferCopy {
                        src_offset: source.offset + at,
                        dst_offset: target.offset + at,
                        size: MAX_BYTES_IN_COPY.min(source.bytes - at),
                    };
                    let pieces: SmallVec<_, 1> =
                        (0..source.bytes).step_by(MAX_BYTES_IN_COPY as usize).map(piece).collect();
                    device.cmd_copy_buffer(raw, from.raw, to.raw, &pieces)
                }
                (Resource::Buffer(from), Resource::Image(to)) => device.cmd_copy_buffer_to_image(
                    raw,
                    from.raw,
                    to.raw,
                    Layout::GENERAL,
                    &whole(to, source),
                ),
                (Resource::Image(from), Resource::Buffer(to)) => device.cmd_copy_image_to_buffer(
                    raw,
                    from.raw,
                    Layout::GENERAL,
                    to.raw,
                    &whole(from, target),
                ),
                (Resource::Image(from), Resource::Image(to)) => {
                    let whole = vk::ImageCopy::default()
                        .src_subresource(LAYER)
                        .dst_subresource(LAYER)
                        .extent(from.extent());
                    device.cmd_copy_image(
                        raw,
                        from.raw,
                        Layout::GENERAL,
                        to.raw,
                        Layout::GENERAL,
                        &[whole],
                    )
                }
            }
        }
    }

    /// Zeroes an image, whatever layout it was in, and leaves it in the general one.
    ///
    /// # Safety
    ///
    /// As for the type.
    pub unsafe fn clear(&mut self, target: Span<'_>) {
        let Some(image) = target.of.image() else { return };
        self.take_turn();
        let barriers = [vk::ImageMemoryBarrier2::default()
            .src_stage_mask(Stages::ALL_TRANSFER)
            .src_access_mask(Access::TRANSFER_WRITE)
            .dst_stage_mask(Stages::ALL_TRANSFER)
            .dst_access_mask(Access::TRANSFER_WRITE)
            .new_layout(Layout::GENERAL)
            .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
            .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
            .image(image.raw)
            .subresource_range(WHOLE)];
        // SAFETY: the caller vouches for the image.
        unsafe {
            self.gpu.raw.cmd_pipeline_barrier2(
                self.raw,
                &vk::DependencyInfo::default().image_memory_barriers(&barriers),
            );
            self.gpu.raw.cmd_clear_color_image(
                self.raw,
                image.raw,
                Layout::GENERAL,
                &Default::default(),
                &[WHOLE],
            );
        }
    }

    /// Gives those of the spans that are exported to whoever imported them, or takes them back.
    ///
    /// # Safety
    ///
    /// As for the type. The queue must compute.
    pub unsafe fn hand_over<'s>(&mut self, spans: impl Iterator<Item = Span<'s>>, gives: bool) {
        let is_exclusive = self.gpu.families().count() == 1;
        let own =
            if is_exclusive { self.gpu.adapter.compute.index } else { vk::QUEUE_FAMILY_IGNORED };
        let is_exported = |span: &Span<'_>| {
            span.bytes > 0 && span.of.buffer().is_some_and(|buffer| buffer.exported().is_some())
        };
        let barriers = spans.filter(is_exported).map(|span| {
            let barrier = vk::BufferMemoryBarrier2::default()
                .buffer(span.raw_buffer())
                .offset(span.offset)
                .size(span.bytes);
            let barrier =
                barrier.src_stage_mask(Stages::ALL_COMMANDS).dst_stage_mask(Stages::ALL_COMMANDS);
            match gives {
                true => barrier
                    .src_access_mask(Access::MEMORY_WRITE)
                    .src_queue_family_index(own)
                    .dst_queue_family_index(vk::QUEUE_FAMILY_EXTERNAL),
                false => barrier
                    .dst_access_mask(Access::MEMORY_READ | Access::MEMORY_WRITE)
                    .src_queue_family_index(vk::QUEUE_FAMILY_EXTERNAL)
                    .dst_queue_family_index(own),
            }
        });
        let barriers: SmallVec<_, 2> = barriers.collect();
        if !barriers.is_empty() {
            // SAFETY: the caller vouches for the spans.
            unsafe {
                self.gpu.raw.cmd_pipeline_barrier2(
                    self.raw,
                    &vk::DependencyInfo::default().buffer_memory_barriers(&barriers),
                )
            };
        }
    }
}
