//! Images and samplers.
//!
//! An image stays in the general layout and on the compute queues, so that the barriers which order buffers serve it too.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ash::vk::{self, FormatFeatureFlags2 as Can};
use gpu_allocator::vulkan::Allocation;

use super::{Gpu, Memory, failed};
use crate::shader::Format;
use crate::{Error, Result};

/// How a kernel reads between an image's texels, and past its edges. Coordinates run from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sampler {
    pub(crate) is_linear: bool,
    edge: Edge,
}

/// What lies past the edge of a sampled image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Edge {
    /// The nearest texel.
    Clamp,
    /// The image again.
    Repeat,
    /// Its reflection.
    Mirror,
}

impl Sampler {
    /// The nearest texel, clamped to the edge.
    pub const NEAREST: Self = Self { is_linear: false, edge: Edge::Clamp };
    /// A blend of the nearest four, clamped to the edge.
    pub const LINEAR: Self = Self { is_linear: true, edge: Edge::Clamp };

    /// The same with another edge.
    pub const fn edge(self, edge: Edge) -> Self {
        Self { edge, ..self }
    }

    pub(super) fn raw(self, gpu: &Gpu) -> Result<vk::Sampler> {
        let mut made = gpu.samplers.lock();
        if let Some(&raw) = made.get(&self) {
            return Ok(raw);
        }
        let filter = if self.is_linear { vk::Filter::LINEAR } else { vk::Filter::NEAREST };
        let mode = match self.edge {
            Edge::Clamp => vk::SamplerAddressMode::CLAMP_TO_EDGE,
            Edge::Repeat => vk::SamplerAddressMode::REPEAT,
            Edge::Mirror => vk::SamplerAddressMode::MIRRORED_REPEAT,
        };
        let info = vk::SamplerCreateInfo::default()
            .mag_filter(filter)
            .min_filter(filter)
            .address_mode_u(mode)
            .address_mode_v(mode);
        // SAFETY: none of that needs a feature.
        let raw =
            unsafe { gpu.raw.create_sampler(&info, None) }.map_err(failed("vkCreateSampler"))?;
        made.insert(self, raw);
        Ok(raw)
    }
}

/// What a device can do with images of one format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FormatSupport {
    /// They can be made, copied and sampled.
    pub sampling: bool,
    /// They can be sampled with [`Sampler::LINEAR`].
    pub blending: bool,
    /// They can be storage images that state the format.
    pub storage: bool,
    /// They can be read as storage images that state none.
    pub unformatted_reads: bool,
    /// They can be written so.
    pub unformatted_writes: bool,
}

fn raw_format(format: Format) -> vk::Format {
    use vk::Format as Raw;
    match format {
        Format::R8Unorm => Raw::R8_UNORM,
        Format::R8Uint => Raw::R8_UINT,
        Format::Rg8Unorm => Raw::R8G8_UNORM,
        Format::Rgba8Unorm => Raw::R8G8B8A8_UNORM,
        Format::Rgba8UnormSrgb => Raw::R8G8B8A8_SRGB,
        Format::Rgba8Snorm => Raw::R8G8B8A8_SNORM,
        Format::Rgba8Uint => Raw::R8G8B8A8_UINT,
        Format::Rgba8Sint => Raw::R8G8B8A8_SINT,
        Format::Bgra8Unorm => Raw::B8G8R8A8_UNORM,
        Format::Bgra8UnormSrgb => Raw::B8G8R8A8_SRGB,
        Format::Rgb10a2Unorm => Raw::A2B10G10R10_UNORM_PACK32,
        Format::Rg11b10Ufloat => Raw::B10G11R11_UFLOAT_PACK32,
        Format::R16Unorm => Raw::R16_UNORM,
        Format::R16Uint => Raw::R16_UINT,
        Format::R16Float => Raw::R16_SFLOAT,
        Format::Rg16Float => Raw::R16G16_SFLOAT,
        Format::Rgba16Unorm => Raw::R16G16B16A16_UNORM,
        Format::Rgba16Uint => Raw::R16G16B16A16_UINT,
        Format::Rgba16Sint => Raw::R16G16B16A16_SINT,
        Format::Rgba16Float => Raw::R16G16B16A16_SFLOAT,
        Format::R32Uint => Raw::R32_UINT,
        Format::R32Sint => Raw::R32_SINT,
        Format::R32Float => Raw::R32_SFLOAT,
        Format::Rg32Uint => Raw::R32G32_UINT,
        Format::Rg32Sint => Raw::R32G32_SINT,
        Format::Rg32Float => Raw::R32G32_SFLOAT,
        Format::Rgba32Uint => Raw::R32G32B32A32_UINT,
        Format::Rgba32Sint => Raw::R32G32B32A32_SINT,
        Format::Rgba32Float => Raw::R32G32B32A32_SFLOAT,
    }
}

impl Gpu {
    pub fn format_support(&self, format: Format) -> FormatSupport {
        let mut features = vk::FormatProperties3::default();
        let mut chain = vk::FormatProperties2::default().push_next(&mut features);
        // SAFETY: the physical device is of this instance, and of Vulkan 1.3.
        unsafe {
            self.adapter.instance.raw.get_physical_device_format_properties2(
                self.adapter.raw,
                raw_format(format),
                &mut chain,
            )
        };
        let can = |more| {
            features
                .optimal_tiling_features
                .contains(Can::SAMPLED_IMAGE | Can::TRANSFER_SRC | Can::TRANSFER_DST | more)
        };
        FormatSupport {
            sampling: can(Can::empty()),
            blending: can(Can::SAMPLED_IMAGE_FILTER_LINEAR),
            storage: can(Can::STORAGE_IMAGE),
            unformatted_reads: can(Can::STORAGE_IMAGE | Can::STORAGE_READ_WITHOUT_FORMAT),
            unformatted_writes: can(Can::STORAGE_IMAGE | Can::STORAGE_WRITE_WITHOUT_FORMAT),
        }
    }
}

pub(super) const WHOLE: vk::ImageSubresourceRange = vk::ImageSubresourceRange {
    aspect_mask: vk::ImageAspectFlags::COLOR,
    base_mip_level: 0,
    level_count: 1,
    base_array_layer: 0,
    layer_count: 1,
};

/// A 2D image with its memory. It must be [cleared](super::Recorder::clear) before any other use.
pub struct RawImage {
    pub(super) gpu: Arc<Gpu>,
    pub(super) raw: vk::Image,
    pub(super) view: vk::ImageView,
    allocation: Option<Allocation>,
    pub size: [u32; 2],
    pub format: Format,
    pub support: FormatSupport,
}

impl RawImage {
    /// The sides are not zero, and are within the device's limit.
    pub fn new(gpu: &Arc<Gpu>, size: [u32; 2], format: Format) -> Result<Self> {
        use vk::ImageUsageFlags as Usage;
        let support = gpu.format_support(format);
        if !support.sampling {
            return Err(Error::Unavailable {
                what: format!("an image of {format}"),
                device: gpu.info().name.clone(),
            });
        }
        let (raw, view) = Default::default();
        let mut image =
            Self { gpu: gpu.clone(), raw, view, allocation: None, size, format, support };
        Error::check_limit(image.bytes(), gpu.adapter.max_allocation_bytes, || {
            "the size in bytes of an image".into()
        })?;
        let storage = if support.storage { Usage::STORAGE } else { Usage::empty() };
        let info = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(raw_format(format))
            .extent(image.extent())
            .mip_levels(1)
            .array_layers(1)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(Usage::SAMPLED | Usage::TRANSFER_SRC | Usage::TRANSFER_DST | storage);
        // SAFETY: the device offers this format for these uses. The allocation meets the image's requirements, and is
        // freed only with it.
        unsafe {
            image.raw = gpu.raw.create_image(&info, None).map_err(failed("vkCreateImage"))?;
            gpu.name(image.raw, format_args!("gridsync image, {image}"));
            let requirements = gpu.raw.get_image_memory_requirements(image.raw);
            let requirements = gpu.narrow(requirements, Memory::Device, image.bytes())?;
            let allocation =
                gpu.allocate(requirements, false, Memory::Device.exhausted(image.bytes()))?;
            let allocation = image.allocation.insert(allocation);
            gpu.raw
                .bind_image_memory(image.raw, allocation.memory(), allocation.offset())
                .map_err(failed("vkBindImageMemory"))?;
            let info = vk::ImageViewCreateInfo::default()
                .image(image.raw)
                .view_type(vk::ImageViewType::TYPE_2D)
                .format(info.format)
                .subresource_range(WHOLE);
            image.view =
                gpu.raw.create_image_view(&info, None).map_err(failed("vkCreateImageView"))?;
        }
        gpu.has_images.store(true, Relaxed);
        Ok(image)
    }

    pub fn bytes(&self) -> u64 {
        u64::from(self.size[0]) * u64::from(self.size[1]) * u64::from(self.format.bytes())
    }

    pub(super) fn extent(&self) -> vk::Extent3D {
        vk::Extent3D { width: self.size[0], height: self.size[1], depth: 1 }
    }
}

impl Drop for RawImage {
    fn drop(&mut self) {
        // SAFETY: work that uses the image keeps it alive, so there is none. Destroying a null handle does nothing.
        unsafe {
            self.gpu.raw.destroy_image_view(self.view, None);
            self.gpu.raw.destroy_image(self.raw, None);
        }
        self.allocation.take().into_iter().for_each(|allocation| self.gpu.free(allocation));
    }
}

impl fmt::Display for RawImage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} x {} of {}", self.size[0], self.size[1], self.format)
    }
}
