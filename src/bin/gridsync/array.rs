//! Arrays whose element type is known only at run time.

use anyhow::{Context, Result};
use gridsync::{Arg, Layout, Scalar, ViewMut, f16};

/// What an array's bytes mean.
#[derive(Clone)]
pub enum Element {
    Scalar(Scalar),
    /// A NumPy structured type, which is passed on as it lies.
    Record(npyz::DType),
}

#[derive(Clone)]
pub struct Shape {
    pub element: Element,
    /// In row-major order.
    pub axes: Vec<u64>,
}

impl Shape {
    /// `count` rows of `row_bytes`. Rows of mixed members are given as bytes.
    pub fn rows(count: u64, row_bytes: u64, scalar: Option<Scalar>) -> Self {
        let scalar = scalar
            .filter(|scalar| row_bytes.is_multiple_of(scalar.bytes().into()))
            .unwrap_or(Scalar::U8);
        let columns = Some(row_bytes / u64::from(scalar.bytes())).filter(|&columns| columns != 1);
        Self {
            element: Element::Scalar(scalar),
            axes: [count].into_iter().chain(columns).collect(),
        }
    }

    /// A block with `count` elements in its runtime array. Without one, `count` of its scalars, or
    /// of the whole block if they are mixed.
    pub fn of_block(layout: &Layout, count: u64) -> Result<Self> {
        let scalar_bytes = layout.scalar.map(|scalar| u64::from(scalar.bytes()));
        Ok(match layout.elements {
            None => Self::rows(count, scalar_bytes.unwrap_or(layout.fixed_bytes), layout.scalar),
            Some(elements) if layout.fixed_bytes == 0 => {
                Self::rows(count, elements.stride, layout.scalar)
            }
            Some(elements) => {
                let bytes = count
                    .checked_mul(elements.stride)
                    .and_then(|bytes| bytes.checked_add(layout.fixed_bytes));
                let unit = scalar_bytes.unwrap_or(1);
                Self::rows(bytes.context("the count is too large")? / unit, unit, layout.scalar)
            }
        })
    }

    pub fn bytes(&self) -> Result<usize> {
        let element = match &self.element {
            Element::Scalar(scalar) => Some(scalar.bytes() as usize),
            Element::Record(record) => record.num_bytes(),
        };
        let bytes = element.and_then(|first| {
            self.axes
                .iter()
                .try_fold(first, |bytes, &axis| bytes.checked_mul(axis.try_into().ok()?))
        });
        bytes.context("the array is too large")
    }

    /// Whether this is of the type of a push constant. The launch checks its size.
    pub fn suits_constant(&self, layout: &Layout) -> bool {
        !matches!((&self.element, layout.scalar), (Element::Scalar(own), Some(wanted)) if *own != wanted)
    }

    /// The bytes as an argument of this element type, so that the launch can check it.
    pub fn argument<'a>(&self, bytes: ViewMut<'a, u8>) -> gridsync::Result<Arg<'a>> {
        Ok(match self.element {
            Element::Record(_) | Element::Scalar(Scalar::U8) => bytes.into(),
            Element::Scalar(Scalar::I8) => bytes.cast::<i8>()?.into(),
            Element::Scalar(Scalar::U16) => bytes.cast::<u16>()?.into(),
            Element::Scalar(Scalar::I16) => bytes.cast::<i16>()?.into(),
            Element::Scalar(Scalar::F16) => bytes.cast::<f16>()?.into(),
            Element::Scalar(Scalar::U32 | Scalar::Bool) => bytes.cast::<u32>()?.into(),
            Element::Scalar(Scalar::I32) => bytes.cast::<i32>()?.into(),
            Element::Scalar(Scalar::F32) => bytes.cast::<f32>()?.into(),
            Element::Scalar(Scalar::U64) => bytes.cast::<u64>()?.into(),
            Element::Scalar(Scalar::I64) => bytes.cast::<i64>()?.into(),
            Element::Scalar(Scalar::F64) => bytes.cast::<f64>()?.into(),
        })
    }
}
