//! Whether an image suits a parameter, and its sampler.

use super::args::{Arg, Payload};
use crate::engine::Program;
use crate::shader::{Access, Parameter, ParameterKind};
use crate::vulkan::RawImage;
use crate::{Error, Result};

pub fn fits(image: &RawImage, has_sampler: bool, parameter: &Parameter) -> bool {
    let support = image.support;
    parameter.layout.scalar == Some(image.format.scalar())
        && match parameter.kind {
            ParameterKind::SampledImage { .. } => has_sampler,
            ParameterKind::Texture { .. } => !has_sampler,
            ParameterKind::StorageImage { format, .. } if !has_sampler => match format {
                Some(format) => format == image.format && support.storage,
                None if parameter.access == Access::Write => support.unformatted_writes,
                None => support.unformatted_reads,
            },
            _ => false,
        }
}

/// Refuses a sampler that would blend texels which the device cannot. `args` has one for each parameter that is bound.
pub fn check_samplings<'a>(
    program: &Program,
    args: impl Iterator<Item = &'a Arg<'a>> + Clone,
) -> Result<()> {
    for &(image_at, sampler_at) in &program.lowered.samplings {
        let [image, sampler] =
            [image_at, sampler_at].map(|at| args.clone().nth(at).map(|arg| &arg.payload));
        if let (
            Some(Payload::Image(loan, _)),
            Some(Payload::Image(_, Some(sampler)) | Payload::Sampler(sampler)),
        ) = (image, sampler)
            && let Some(image) = loan
                .region
                .block
                .raw
                .image()
                .filter(|image| sampler.is_linear && !image.support.blending)
        {
            let (kernel, parameter) =
                (&program.interface.name, &program.interface.parameters[image_at].name);
            return Err(Error::Unavailable {
                what: format!(
                    "linear sampling of {}, which {kernel} would do with `{parameter}`,",
                    image.format
                ),
                device: program.pipeline.gpu().info().name.clone(),
            });
        }
    }
    Ok(())
}
