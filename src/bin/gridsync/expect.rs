//! `gridsync run --expect`: comparing a buffer with an array.

use anyhow::{Result, ensure};
use gridsync::{Number, Scalar};
use npyz::{DType, TypeChar};

use crate::array::{Array, Element, Shape};
use crate::guard::not_negative;
use crate::npy;

const MOST_NAMED: usize = 10;

#[derive(clap::Args)]
pub struct Tolerance {
    /// A float may differ from the one expected by this fraction of it, plus --atol
    #[arg(long, value_name = "R", default_value_t = 0.0, requires = "expected", value_parser = not_negative)]
    rtol: f64,
    /// A float may differ from the one expected by this much, plus --rtol
    #[arg(long, value_name = "A", default_value_t = 0.0, requires = "expected", value_parser = not_negative)]
    atol: f64,
}

/// One number of an element.
struct Member {
    path: String,
    offset: usize,
    scalar: Scalar,
}

impl Member {
    fn read(&self, element: &[u8]) -> Number {
        let bytes = &element[self.offset..][..self.scalar.bytes() as usize];
        self.scalar.decode(bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    /// With as few digits as tell it from its neighbours.
    fn show(&self, element: &[u8]) -> String {
        match self.read(element) {
            Number::Float(number) if self.scalar != Scalar::F64 => format!("{:?}", number as f32),
            number => number.to_string(),
        }
    }
}

/// Padding is left out. Returns the offset after it.
fn add_members(
    members: &mut Vec<Member>,
    dtype: &DType,
    path: &str,
    offset: usize,
) -> Result<usize> {
    match dtype {
        DType::Plain(ty) if ty.type_char() == TypeChar::RawData => {
            Ok(offset + ty.size_field() as usize)
        }
        DType::Plain(ty) => {
            members.push(Member { path: path.to_owned(), offset, scalar: npy::scalar_of(ty)? });
            Ok(offset + ty.size_field() as usize)
        }
        DType::Array(len, of) => (0..*len).try_fold(offset, |offset, index| {
            add_members(members, of, &format!("{path}[{index}]"), offset)
        }),
        DType::Record(fields) => fields.iter().try_fold(offset, |offset, field| {
            add_members(members, &field.dtype, &format!("{path}.{}", field.name), offset)
        }),
    }
}

impl Tolerance {
    /// As NumPy's `isclose`, with NaN equal to NaN. Integers must be equal.
    fn accepts(&self, got: Number, expected: Number) -> bool {
        let (Number::Float(got), Number::Float(expected)) = (got, expected) else {
            return got == expected;
        };
        let is_close = expected.is_finite()
            && (got - expected).abs() <= self.atol + self.rtol * expected.abs();
        got == expected || got.is_nan() && expected.is_nan() || is_close
    }

    /// What is wrong with a buffer's bytes, if anything. The array's shape says what they mean. A list gives the
    /// size of its items, which are in no order.
    pub fn compare(
        &self,
        name: &str,
        got: &[u8],
        (shape, expected): &Array,
        item_bytes: Option<usize>,
    ) -> Result<Option<String>> {
        if let Some(item_bytes) = item_bytes.filter(|_| got.len() != expected.len()) {
            return Ok(Some(format!(
                "`{name}` has {} item(s), but should have {}",
                got.len() / item_bytes,
                expected.len() / item_bytes
            )));
        }
        ensure!(
            got.len() == expected.len(),
            "it holds {} bytes, but `{name}` has {}",
            expected.len(),
            got.len()
        );
        if expected.is_empty() {
            return Ok(None);
        }
        let mut members = Vec::new();
        let stride = match &shape.element {
            &Element::Scalar(scalar) => {
                members.push(Member { path: String::new(), offset: 0, scalar });
                scalar.bytes() as usize
            }
            Element::Record(dtype) => add_members(&mut members, dtype, "", 0)?,
        };
        let sorted = item_bytes.map(|item_bytes| {
            [got, expected].map(|items| sorted(items, item_bytes, stride, &members))
        });
        let [got, expected] =
            sorted.as_ref().map_or([got, expected], |both| both.each_ref().map(Vec::as_slice));

        let pairs = got.chunks(stride).zip(expected.chunks(stride)).enumerate();
        let all = pairs.flat_map(|(index, (got, expected))| {
            members.iter().map(move |member| (index, member, got, expected))
        });
        let mut wrong = all.filter(|(_, member, got, expected)| {
            !self.accepts(member.read(got), member.read(expected))
        });
        let first: Vec<String> = (wrong.by_ref().take(MOST_NAMED))
            .map(|(index, member, got, expected)| {
                format!(
                    "\n  {name}{:?}{} is {}, but should be {}",
                    coordinates(shape, index),
                    member.path,
                    member.show(got),
                    member.show(expected)
                )
            })
            .collect();
        let (count, total) = (first.len() + wrong.count(), expected.len() / stride * members.len());
        let order = if item_bytes.is_some() { ", once both are sorted" } else { "" };
        Ok((count > 0).then(|| {
            format!("`{name}` is wrong in {count} of {total} numbers{order}:{}", first.concat())
        }))
    }
}

/// Items in order of their numbers.
fn sorted(items: &[u8], item_bytes: usize, stride: usize, members: &[Member]) -> Vec<u8> {
    let place = |number| match number {
        Number::Float(number) => {
            i128::from((number.abs().to_bits() as i64) * if number < 0.0 { -1 } else { 1 })
        }
        Number::Integer(number) => number,
        Number::Bool(is_true) => is_true.into(),
    };
    let mut items: Vec<&[u8]> = items.chunks(item_bytes.max(stride)).collect();
    items.sort_by_cached_key(|item| {
        Vec::from_iter(
            item.chunks(stride)
                .flat_map(|element| members.iter().map(|member| place(member.read(element)))),
        )
    });
    items.concat()
}

fn coordinates(shape: &Shape, mut index: usize) -> Vec<usize> {
    let mut coordinates = vec![0; shape.axes.len()];
    for (coordinate, &axis) in coordinates.iter_mut().zip(&shape.axes).rev() {
        (*coordinate, index) = (index % axis as usize, index / axis as usize);
    }
    coordinates
}
