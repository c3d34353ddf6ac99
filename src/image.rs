//! 2D images, and moving their texels.

use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;

use crate::buffer::{Lease, Purpose};
use crate::engine::{Block, Command, Region, RegionRef};
use crate::schedule::Mode;
use crate::stream::Tape;
use crate::vulkan::{RawImage, Resource};
use crate::{
    Arg, Buffer, Device, Error, Format, FormatSupport, Result, Sampler, Stream, View, ViewMut,
};

/// A 2D image that kernels can read, write and sample.
///
/// It is lent and ordered as a [`Buffer`] is, but always whole. Outside the device, its texels lie row by
/// row from the top, with no padding. A read past its edge gives zeros, perhaps with an alpha of one, and a write there
/// does nothing.
///
/// ```
/// # #[cfg(feature = "glsl")] {
/// # use gridsync::{Device, Format, Grid, Sampler, Source};
/// # let stream = Device::new()?.stream()?;
/// let halve = stream.device().kernel(Source::glsl(
///     "#version 450
///      layout(binding = 0) uniform sampler2D large;
///      layout(binding = 1, r32f) writeonly uniform image2D small;
///      void main() {
///          ivec2 at = ivec2(gl_GlobalInvocationID.xy);
///          imageStore(small, at, texture(large, (at + 0.5) / imageSize(small)));
///      }",
/// ))?;
/// let large = stream.upload_image(&[0u8, 255, 255, 0], [2, 2], Format::R8Unorm)?;
/// let mut small = stream.image([1, 1], Format::R32Float)?;
/// stream.launch(&halve, Grid::threads(small.size()), (large.sampled(Sampler::LINEAR), &mut small))?;
/// assert!((stream.download_image::<f32>(&small)?[0] - 0.5).abs() < 0.01);
/// # }
/// # Ok::<(), gridsync::Error>(())
/// ```
pub struct Image {
    device: Device,
    region: Region,
}

impl Image {
    fn raw(&self) -> &RawImage {
        self.region.block.raw.image().expect("an image's block is an image")
    }

    /// Its width and height.
    pub fn size(&self) -> [usize; 2] {
        self.raw().size.map(|side| side as usize)
    }

    /// How its texels are stored.
    pub fn format(&self) -> Format {
        self.raw().format
    }

    /// The device that it belongs to.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The argument for a `sampler2D`.
    pub fn sampled(&self, sampler: Sampler) -> Arg<'_> {
        Arg::image(self.region.lend(), Mode::Read, Some(sampler))
    }

    /// How many `T` its texels make. A `T` is a texel or a part of one.
    fn len_in<T>(&self) -> Result<usize> {
        match (self.format().bytes() as usize).is_multiple_of(size_of::<T>()) {
            true => Ok(self.region.bytes as usize / size_of::<T>()),
            false => {
                Err(Error::Texels { format: self.format(), element: std::any::type_name::<T>() })
            }
        }
    }
}

impl<'a> From<&'a Image> for Arg<'a> {
    fn from(image: &'a Image) -> Self {
        Self::image(image.region.lend(), Mode::Read, None)
    }
}

impl<'a> From<&'a mut Image> for Arg<'a> {
    fn from(image: &'a mut Image) -> Self {
        Self::image(image.region.lend(), Mode::Update, None)
    }
}

impl Device {
    /// What it can do with images of a format.
    pub fn format_support(&self, format: Format) -> FormatSupport {
        self.gpu().format_support(format)
    }
}

impl Stream {
    /// A new image of zeros, of this width and height.
    pub fn image(&self, size: [usize; 2], format: Format) -> Result<Image> {
        self.engine().check_device()?;
        let device = self.device();
        for (side, what) in size.into_iter().zip(["an image's width", "an image's height"]) {
            Error::check_limit(side as u64, device.info().limits.image_side, || what.into())?;
            if side == 0 {
                return Err(Error::Zero { what });
            }
        }
        let make = || RawImage::new(device.gpu(), size.map(|side| side as u32), format);
        let raw = match make() {
            Err(Error::OutOfMemory { .. }) => {
                device.trim();
                make()
            }
            other => other,
        }?;
        let bytes = raw.bytes();
        let region =
            Region { block: Arc::new(Block::new(Resource::Image(raw), false)), offset: 0, bytes };
        // SAFETY: the image is of this device.
        let clear = || unsafe { self.enqueue(Command::Clear(region.clone())) };
        if Tape::is_for_graph() {
            // It can be read before any replay, and starts each one at zero.
            Tape::paused(clear)?;
        }
        clear().map(|()| Image { device: device.clone(), region })
    }

    /// A new image that holds a copy of `texels`. Each `T` is a texel, or a part of one such as a channel.
    pub fn upload_image<T: Pod>(
        &self,
        texels: &[T],
        size: [usize; 2],
        format: Format,
    ) -> Result<Image> {
        let mut image = Tape::ahead(|| self.image(size, format))?;
        if Tape::is_for_graph() {
            Tape::paused(|| self.upload_into_image(texels, &mut image))?;
        }
        self.upload_into_image(texels, &mut image).map(|()| image)
    }

    /// Queues replacing all of an image's texels. They are taken before this returns.
    pub fn upload_into_image<T: Pod>(&self, texels: &[T], target: &mut Image) -> Result<()> {
        Error::check_length("an upload to an image", texels.len(), target.len_in::<T>()?)?;
        self.copy_to_image(&Tape::ahead(|| self.upload(texels))?, target)
    }

    /// Waits for the stream and returns an image's texels. Each `T` is a texel, or a part of one.
    pub fn download_image<T: Pod>(&self, source: &Image) -> Result<Vec<T>> {
        self.download(&self.rows_of(source)?)
    }

    /// The same, into a slice of that length.
    pub fn download_image_into<T: Pod>(&self, source: &Image, texels: &mut [T]) -> Result<()> {
        self.download_into(&self.rows_of(source)?, texels)
    }

    fn rows_of<T: Pod>(&self, source: &Image) -> Result<Buffer<T>> {
        Tape::refuse("a download")?;
        // SAFETY: the copy writes all of it.
        let mut rows = unsafe { self.uninitialised(source.len_in::<T>()?) }?;
        self.copy_from_image(source, &mut rows).map(|()| rows)
    }

    /// Queues replacing all of an image's texels with those in a buffer or view.
    pub fn copy_to_image<'s, T: Pod>(
        &self,
        source: impl Into<View<'s, T>>,
        target: &mut Image,
    ) -> Result<()> {
        let source = source.into();
        Error::check_length("a copy to an image", source.len(), target.len_in::<T>()?)?;
        let (source, image) =
            (self.own(source.region, "the source")?, self.own(target.region.lend(), "the image")?);
        match self.stand_in(source, target, source.block.raw.can_copy_to(&image.block.raw))? {
            Some(rows) => self
                .copy_region(source, rows.region())
                .and_then(|()| self.copy_texels(rows.region(), image)),
            None => self.copy_texels(source, image),
        }
    }

    /// Queues copying all of an image's texels to a buffer or view.
    pub fn copy_from_image<'t, T: Pod>(
        &self,
        source: &Image,
        target: impl Into<ViewMut<'t, T>>,
    ) -> Result<()> {
        let target = target.into();
        Error::check_length("a copy from an image", source.len_in::<T>()?, target.len())?;
        let (image, target) = (
            self.own(source.region.lend(), "the image")?,
            self.own(target.region(), "the target")?,
        );
        match self.stand_in(target, source, image.block.raw.can_copy_to(&target.block.raw))? {
            Some(rows) => self
                .copy_texels(image, rows.region())
                .and_then(|()| self.copy_region(rows.region(), target)),
            None => self.copy_texels(image, target),
        }
    }

    /// Queues a copy between two images of the same size and format.
    pub fn copy_image(&self, source: &Image, target: &mut Image) -> Result<()> {
        if (source.size(), source.format()) != (target.size(), target.format()) {
            return Err(Error::UnlikeImages {
                from: source.raw().to_string(),
                to: target.raw().to_string(),
            });
        }
        self.copy_texels(
            self.own(source.region.lend(), "the source")?,
            self.own(target.region.lend(), "the target")?,
        )
    }

    /// A buffer to go through, if the driver cannot copy between the image and these rows where they lie.
    fn stand_in(
        &self,
        rows: RegionRef<'_>,
        image: &Image,
        is_allowed: bool,
    ) -> Result<Option<Lease>> {
        let is_direct =
            is_allowed && rows.offset.is_multiple_of(image.format().bytes().max(4).into());
        (!is_direct)
            .then(|| Lease::new(self.device(), Purpose::Device, rows.bytes, self.first_user()))
            .transpose()
    }

    fn copy_texels(&self, source: RegionRef<'_>, target: RegionRef<'_>) -> Result<()> {
        self.assert_copyable(source, target);
        // SAFETY: that checked the regions, and `stand_in` has aligned the buffer's.
        unsafe { self.enqueue(Command::Copy { source: source.share(), target: target.share() }) }
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Image({})", self.raw())
    }
}
