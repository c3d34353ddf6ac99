//! Reflects the images and samplers that a kernel binds.

use rspirv::spirv::{Decoration, Dim, ImageFormat, ImageOperands, Op};

use super::module::{Id, Instruction};
use super::reflect::{Binding, Owner, Reflector};
use super::{Access, Descriptor, Format, Layout, Parameter, ParameterKind, Problem, Scalar};

/// What `OpTypeImage` states of an image that is not sampled.
const STORAGE: u32 = 2;

/// An image and a sampler that the code may use together, by their places among the parameters.
pub type Sampling = (usize, usize);

impl Reflector<'_> {
    fn definition(&self, id: Id) -> Result<&Instruction, Problem> {
        let found = self.module.globals.iter().find(|global| global.id == id);
        found.ok_or_else(|| Problem::invalid(format!("%{id} is not a declared type")))
    }

    pub fn opaque_binding(
        &self,
        (set, binding): (u32, u32),
        variables: Vec<Id>,
    ) -> Result<(Parameter, Binding), Problem> {
        let &[variable] = &variables[..] else {
            return Err(Problem::unsupported(format!(
                "an image or sampler shares binding {binding}"
            )));
        };
        let annotations = &self.types.annotations;
        let name = annotations
            .name(variable)
            .map_or_else(|| format!("binding{set}_{binding}"), str::to_owned);
        let refuse =
            |what: &str| Problem::unsupported(format!("binding {binding} (`{name}`) is {what}"));
        let stated = self.definition(self.types.pointee(variable)?.1)?;
        let (kind, descriptor, scalar) = match stated.op {
            Op::TypeSampler => (ParameterKind::Sampler { set, binding }, Descriptor::Sampler, None),
            Op::TypeImage | Op::TypeSampledImage => {
                let has_sampler = stated.op == Op::TypeSampledImage;
                let image = if has_sampler { self.definition(stated.operands[0])? } else { stated };
                let (Op::TypeImage, &[texel, dim, depth, arrayed, multisampled, class, format, ..]) =
                    (image.op, &image.operands[..])
                else {
                    return Err(Problem::invalid("a sampled image has no image type"));
                };
                let scalar = self.types.get(texel)?.scalar.filter(|scalar| scalar.bytes() == 4);
                if dim != Dim::Dim2D as u32
                    || depth == 1
                    || arrayed != 0
                    || multisampled != 0
                    || scalar.is_none()
                {
                    return Err(refuse(
                        "not a plain 2D image; depth, layers, cubes, samples and other dimensions cannot be bound",
                    ));
                }
                let format = match ImageFormat::from_u32(format) {
                    Some(ImageFormat::Unknown) | None => None,
                    Some(declared) => Some(Format::declared_as(declared).ok_or_else(|| {
                        refuse(&format!(
                            "an image of {declared:?}, which is not one of gridsync's formats"
                        ))
                    })?),
                };
                match class {
                    _ if has_sampler => (
                        ParameterKind::SampledImage { set, binding },
                        Descriptor::SampledImage,
                        scalar,
                    ),
                    STORAGE => (
                        ParameterKind::StorageImage { set, binding, format },
                        Descriptor::StorageImage,
                        scalar,
                    ),
                    _ => (ParameterKind::Texture { set, binding }, Descriptor::Texture, scalar),
                }
            }
            Op::TypeArray | Op::TypeRuntimeArray => {
                return Err(refuse("an array of images or samplers; give each its own binding"));
            }
            _ => return Err(refuse("neither a block, an image nor a sampler")),
        };
        let may_write = descriptor == Descriptor::StorageImage
            && !annotations.has(variable, Decoration::NonWritable);
        let access = self.usage.access(variable).filter(|_| may_write).unwrap_or(Access::Read);
        let description = scalar.map_or("sampler".into(), |scalar| format!("image of {scalar}"));
        let layout =
            Layout { description, fixed_bytes: 0, scalar, elements: None, fields: Vec::new() };
        Ok((
            Parameter { name, kind, access, layout, aliases: Vec::new() },
            Binding { variables, descriptor, count: 1, access, owner: Owner::Kernel },
        ))
    }

    /// Refuses what no image that can be bound is fit for.
    pub fn check_image_operations(&self) -> Result<(), Problem> {
        for instruction in self.module.code() {
            let reason = match instruction.op {
                Op::ImageSampleDrefExplicitLod
                | Op::ImageSampleProjDrefExplicitLod
                | Op::ImageDrefGather => "it compares depths",
                Op::ImageTexelPointer
                    if self.types.get(self.types.pointee(instruction.id)?.1)?.scalar
                        == Some(Scalar::F32) =>
                {
                    "it has an atomic on an image of floats"
                }
                _ if self.has_far_offset(instruction) => "it has a texel offset outside -8 to 7",
                _ => continue,
            };
            return Err(Problem::unsupported(reason));
        }
        Ok(())
    }

    /// No device need allow more.
    fn has_far_offset(&self, instruction: &Instruction) -> bool {
        let operands = match instruction.op {
            Op::ImageSampleExplicitLod | Op::ImageSampleProjExplicitLod | Op::ImageFetch => {
                instruction.operands.get(2..)
            }
            Op::ImageGather => instruction.operands.get(3..),
            _ => None,
        };
        let Some((&mask, ids)) = operands.and_then(<[_]>::split_first) else { return false };
        let has = |operand| ImageOperands::from_bits_retain(mask).contains(operand);
        let place = usize::from(has(ImageOperands::BIAS))
            + usize::from(has(ImageOperands::LOD))
            + 2 * usize::from(has(ImageOperands::GRAD));
        let offset = ids
            .get(place)
            .filter(|_| has(ImageOperands::CONST_OFFSET))
            .and_then(|&id| self.types.constants.lanes(id));
        offset.is_some_and(|axes| axes.iter().any(|&along| !(-8..=7).contains(&(along as i32))))
    }

    /// An image or sampler that came through a function's parameter is taken to be any.
    pub fn samplings(&self, bindings: &[Binding]) -> Vec<Sampling> {
        let places = || {
            bindings
                .iter()
                .flat_map(|binding| std::iter::repeat_n(binding, binding.count as usize))
                .enumerate()
        };
        let those = |descriptor, value| {
            let root = self.usage.root(value);
            places()
                .filter(move |(_, binding)| {
                    binding.descriptor == descriptor
                        && root.is_none_or(|root| binding.variables.contains(&root))
                })
                .map(|(place, _)| place)
        };
        let combined =
            places().filter(|(_, binding)| binding.descriptor == Descriptor::SampledImage);
        let mut samplings: Vec<Sampling> = combined.map(|(place, _)| (place, place)).collect();
        for joining in self.module.code().filter(|instruction| instruction.op == Op::SampledImage) {
            for image in those(Descriptor::Texture, joining.operands[0]) {
                samplings.extend(
                    those(Descriptor::Sampler, joining.operands[1]).map(|sampler| (image, sampler)),
                );
            }
            samplings.sort_unstable();
            samplings.dedup();
        }
        samplings
    }
}
