//! The VALUE of `--arg NAME=VALUE`.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use gridsync::{Arg, Buffer, Number, Parameter, ParameterKind, Stream};

use crate::array::Shape;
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
            _ => numbers(parameter, value)?,
        };
        if !is_constant {
            return Ok(Self::Buffer(shape, stream.upload(&bytes)?));
        }
        ensure!(shape.suits_constant(layout), "its dtype is not that of {}", layout.description);
        Ok(Self::Constant(bytes))
    }

    pub fn argument(&mut self) -> gridsync::Result<Arg<'_>> {
        match self {
            Self::Buffer(shape, bytes) => shape.argument(bytes.view_mut()),
            Self::Constant(bytes) => Ok(Arg::from_bytes(bytes)),
        }
    }
}

/// Numbers separated by commas, each as the one scalar that the parameter is made of.
fn numbers(parameter: &Parameter, list: &str) -> Result<(Shape, Vec<u8>)> {
    let Some(scalar) = parameter.layout.scalar else {
        bail!(
            "{} has members of several types, so it takes a structured .npy file",
            parameter.layout.description
        );
    };
    let mut bytes = Vec::new();
    for text in list.split(',') {
        let number = parse_number(text)
            .with_context(|| format!("`{text}` is not a number, FILE.npy or zeros:COUNT"))?;
        let bits = scalar.encode(number).with_context(|| format!("{text} is not a {scalar}"))?;
        bytes.extend(&bits.to_le_bytes()[..scalar.bytes() as usize]);
    }
    Ok((Shape::rows(list.split(',').count() as u64, scalar.bytes().into(), Some(scalar)), bytes))
}
