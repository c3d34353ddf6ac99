//! The VALUE of `--arg NAME=VALUE`.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use gridsync::{Arg, Buffer, Layout, Number, Parameter, ParameterKind, Scalar, Stream, f16};

use crate::array::{Array, Shape};
use crate::npy;

/// An argument, ready to launch with.
pub enum Operand {
    Buffer(Shape, Buffer<u8>),
    Constant(Vec<u8>),
}

pub fn parse_number(text: &str) -> Option<Number> {
    let text = text.trim();
    let hexadecimal = || i128::from_str_radix(text.strip_prefix("0x")?, 16).ok();
    // As an integer, -0 would lose its sign on the way to a float.
    let integer =
        text.parse().ok().or_else(hexadecimal).filter(|_| text != "-0").map(Number::Integer);
    integer.or(text.parse().ok().map(Number::Bool)).or(text.parse().ok().map(Number::Float))
}

impl Operand {
    pub fn new(stream: &Stream, parameter: &Parameter, value: &str) -> Result<Self> {
        let layout = &parameter.layout;
        use ParameterKind::{SampledImage, Sampler, StorageImage, Texture};
        ensure!(
            !matches!(
                parameter.kind,
                StorageImage { .. } | Texture { .. } | Sampler { .. } | SampledImage { .. }
            ),
            "the command line binds no images or samplers"
        );
        let is_constant = matches!(parameter.kind, ParameterKind::Value { .. });
        if let Some(count) = value.strip_prefix("zeros:") {
            ensure!(!is_constant, "a push constant takes numbers or a .npy file");
            let shape = Shape::of_block(
                layout,
                count.parse().with_context(|| format!("`{count}` is not a count"))?,
            )?;
            // A list's header and items differ in type, even where they are made of the same scalar.
            let is_list = matches!(parameter.kind, ParameterKind::List { .. });
            let shape = if is_list { Shape::rows(shape.bytes()? as u64, 1, None) } else { shape };
            return Ok(Self::Buffer(shape.clone(), stream.zeros(shape.bytes()?)?));
        }
        ensure!(
            !matches!(parameter.kind, ParameterKind::List { .. }),
            "an append list takes zeros:CAPACITY"
        );

        let info = stream.device().info();
        let (shape, bytes) = match Path::new(value).extension() {
            Some(extension) if extension.eq_ignore_ascii_case("npy") => {
                let is_pointer = matches!(parameter.kind, ParameterKind::Pointer { .. });
                let limit = if is_pointer {
                    info.memory_bytes
                } else {
                    info.limits.storage_binding_bytes.into()
                };
                npy::read(Path::new(value), limit)
                    .with_context(|| format!("cannot read {value}"))?
            }
            _ => numbers(layout, value)?,
        };
        shape.check(layout)?;
        if !is_constant {
            return Ok(Self::Buffer(shape, stream.upload(&bytes)?));
        }
        Ok(Self::Constant(bytes))
    }

    /// A buffer is passed as the scalar that its parameter is made of, or else as bytes.
    pub fn argument(&mut self, parameter: &Parameter) -> gridsync::Result<Arg<'_>> {
        let bytes = match self {
            Self::Buffer(_, bytes) => bytes.view_mut(),
            Self::Constant(bytes) => return Ok(Arg::from_bytes(bytes)),
        };
        Ok(
            match parameter
                .layout
                .scalar
                .filter(|_| !matches!(parameter.kind, ParameterKind::List { .. }))
            {
                None | Some(Scalar::U8) => bytes.into(),
                Some(Scalar::I8) => bytes.cast::<i8>()?.into(),
                Some(Scalar::U16) => bytes.cast::<u16>()?.into(),
                Some(Scalar::I16) => bytes.cast::<i16>()?.into(),
                Some(Scalar::F16) => bytes.cast::<f16>()?.into(),
                Some(Scalar::U32 | Scalar::Bool) => bytes.cast::<u32>()?.into(),
                Some(Scalar::I32) => bytes.cast::<i32>()?.into(),
                Some(Scalar::F32) => bytes.cast::<f32>()?.into(),
                Some(Scalar::U64) => bytes.cast::<u64>()?.into(),
                Some(Scalar::I64) => bytes.cast::<i64>()?.into(),
                Some(Scalar::F64) => bytes.cast::<f64>()?.into(),
            },
        )
    }
}

/// Numbers separated by commas: one for each scalar of a fixed layout, or any number for an array.
fn numbers(layout: &Layout, list: &str) -> Result<Array> {
    let (ty, count) = (&layout.description, list.split(',').count());
    let places: Vec<(u64, Scalar)> = match (layout.fields.len(), layout.scalar) {
        (0, Some(scalar)) => {
            (0..count as u64).map(|index| (index * u64::from(scalar.bytes()), scalar)).collect()
        }
        (0, None) => bail!("{ty} has members of several types, so it takes a structured .npy file"),
        (wanted, _) if wanted != count => bail!("{ty} takes {wanted} number(s), not {count}"),
        _ => layout.fields.iter().map(|field| (field.offset, field.scalar)).collect(),
    };
    let end =
        places.iter().map(|(offset, scalar)| offset + u64::from(scalar.bytes())).max().unwrap_or(0);
    let mut bytes =
        vec![0; if layout.fields.is_empty() { end } else { end.max(layout.fixed_bytes) } as usize];
    for (text, (offset, scalar)) in list.split(',').zip(places) {
        let number = parse_number(text)
            .with_context(|| format!("`{text}` is not a number, FILE.npy or zeros:COUNT"))?;
        let bits = scalar.encode(number).with_context(|| format!("{text} is not a {scalar}"))?;
        let width = scalar.bytes() as usize;
        bytes[offset as usize..][..width].copy_from_slice(&bits.to_le_bytes()[..width]);
    }
    let unit = layout.scalar.map_or(1, |scalar| u64::from(scalar.bytes()));
    Ok((Shape::rows(bytes.len() as u64 / unit, unit, layout.scalar), bytes))
}
