//! Stable sorts of numbers, with or without values.

mod job;
mod tuning;
mod ways;

use std::ops::Range;

use bytemuck::Pod;

use super::array::Array;
use super::{Numeric, Sequence, SequenceMut};
use crate::{Error, Result, Stream, View, ViewMut};
use job::{Job, Values};

/// The order that a sort puts keys in. Keys that are equal in it keep their order.
///
/// Floats take IEEE 754's total order, as in [`f32::total_cmp`]: negative NaNs come first, -0.0 is below 0.0,
/// and positive NaNs come last. Every key keeps its bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sort {
    is_descending: bool,
    bits: Option<[u32; 2]>,
}

impl Sort {
    /// Lowest first.
    pub const ASCENDING: Self = Self { is_descending: false, bits: None };
    /// Highest first.
    pub const DESCENDING: Self = Self { is_descending: true, bits: None };

    /// Compares only these bits, counting from the lowest. A large sort takes a pass for every eight.
    ///
    /// They are bits of the unsigned number that has the key's place in its type: a signed integer with its top
    /// bit flipped, and a float likewise, or with all flipped if it is negative.
    pub fn bits(self, bits: Range<u32>) -> Self {
        Self { bits: Some([bits.start, bits.end]), ..self }
    }

    fn bits_of<K>(self) -> Result<Range<u32>> {
        let all = 8 * size_of::<K>() as u32;
        let [start, end] = self.bits.unwrap_or([0, all]);
        Error::check_limit(end, all, || "the end of the bits to sort by".into())?;
        if start < end {
            Ok(start..end)
        } else {
            Err(Error::Zero { what: "the number of bits to sort by" })
        }
    }
}

impl Stream {
    /// Queues copying `keys` to the start of `sorted`, in order. There must be fewer than 2^32.
    ///
    /// It borrows as much memory again from the device's pool, or twice that for up to about a million keys.
    /// Keys or values too long for one storage binding need
    /// [`Pointers`](crate::Feature::Pointers) and [`Int64`](crate::Feature::Int64).
    pub fn sort<'a, K: Numeric>(
        &self,
        order: Sort,
        keys: impl Into<Sequence<'a, K>>,
        sorted: impl Into<ViewMut<'a, K>>,
    ) -> Result<()> {
        self.sort_job(order, keys.into(), Some(sorted.into()))?.run()
    }

    /// A [`sort`](Self::sort) that replaces its keys.
    pub fn sort_in_place<'a, K: Numeric>(
        &self,
        order: Sort,
        keys: impl Into<SequenceMut<'a, K>>,
    ) -> Result<()> {
        self.sort_job(order, keys.into().0, None)?.run()
    }

    /// A [`sort`](Self::sort) that moves a value with each key. A value is any whole number of 4-byte words.
    pub fn sort_pairs<'a, K: Numeric, V: Pod>(
        &self,
        order: Sort,
        (keys, values): (impl Into<Sequence<'a, K>>, impl Into<View<'a, V>>),
        (sorted_keys, sorted_values): (impl Into<ViewMut<'a, K>>, impl Into<ViewMut<'a, V>>),
    ) -> Result<()> {
        let job = self.sort_job(order, keys.into(), Some(sorted_keys.into()))?;
        let source = self.at_least(values.into(), job.len(), "the source of values")?;
        let target = self.output(sorted_values.into(), job.len(), "the target for values")?;
        Job { values: Values::Moved([source, target]), ..job }.run()
    }

    /// A [`sort_pairs`](Self::sort_pairs) that replaces its keys and values.
    pub fn sort_pairs_in_place<'a, K: Numeric, V: Pod>(
        &self,
        order: Sort,
        keys: impl Into<SequenceMut<'a, K>>,
        values: impl Into<ViewMut<'a, V>>,
    ) -> Result<()> {
        let job = self.sort_job(order, keys.into().0, None)?;
        let values = self.output(values.into(), job.len(), "the source of values")?;
        Job { values: Values::Moved([values; 2]), ..job }.run()
    }

    /// Queues setting `indices` to the places of the keys that a [`sort`](Self::sort) would put first, second and so on.
    pub fn argsort<'a, K: Numeric>(
        &self,
        order: Sort,
        keys: impl Into<Sequence<'a, K>>,
        indices: impl Into<ViewMut<'a, u32>>,
    ) -> Result<()> {
        let job = self.sort_job(order, keys.into(), None)?;
        let ([keys, _], indices) =
            (job.keys, self.output(indices.into(), job.len(), "the target")?);
        let working = self.scratch(keys.len() * u64::from(keys.words))?;
        Job {
            keys: [keys, Array { region: working.region(), ..keys }],
            values: Values::Indices(indices),
            is_in_place: false,
            ..job
        }
        .run()
    }

    fn sort_job<'a, K: Numeric>(
        &'a self,
        order: Sort,
        keys: Sequence<'a, K>,
        sorted: Option<ViewMut<'a, K>>,
    ) -> Result<Job<'a>> {
        let ((keys, length), is_in_place) = (self.sequence(keys)?, sorted.is_none());
        Error::check_limit(keys.len(), u32::MAX, || "the number of keys to sort".into())?;
        let sorted =
            sorted.map_or(Ok(keys), |sorted| self.output(sorted, keys.len(), "the target"))?;
        let (bits, is_descending) = (order.bits_of::<K>()?, order.is_descending);
        Ok(Job {
            stream: self,
            key_type: K::TYPE,
            bits,
            is_descending,
            keys: [keys, sorted],
            values: Values::None,
            length,
            is_in_place,
        })
    }
}
