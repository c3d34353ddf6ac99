//! Reducing a buffer to one value.

use bytemuck::Pod;

use super::tuning::REDUCE;
use crate::{Arg, Error, Feature, Grid, Result, Stream, View, ViewMut, built_in};

const LOAD_BYTES: u64 = 16;

/// How [`Stream::reduce`] combines elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduce {
    /// Integers wrap. Floats give the same bits each time for one view on one device. Zero if empty.
    Sum,
    /// NaN if any element is; -0.0 is below 0.0. The type's highest value, or infinity, if empty.
    Min,
    /// NaN if any element is; 0.0 is above -0.0. The type's lowest value, or minus infinity, if empty.
    Max,
}

/// The forms of `reduce.comp`.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Direct,
    Alone,
    Fenced,
    Packed,
}

mod sealed {
    pub trait Kernels {
        /// By [`super::Reduce`], then by [`super::Form`].
        const NAMES: [[&'static str; 3]; 3];
        /// A 32-bit integer, whose sum can ride in the word that counts arrivals.
        const IS_WORD: bool;
    }
}

/// `u32`, `i32` and `f32`; and `u64`, `i64` and `f64` on devices that have them.
pub trait Reducible: Pod + sealed::Kernels {}

macro_rules! names {
    ($operator:ident, $ty:ident) => {
        [
            concat!("reduce_", stringify!($operator), "_", stringify!($ty), "_direct"),
            concat!("reduce_", stringify!($operator), "_", stringify!($ty), "_alone"),
            concat!("reduce_", stringify!($operator), "_", stringify!($ty), "_fenced"),
        ]
    };
}

macro_rules! reducible {
    ($($ty:ident: $is_word:literal),*) => {$(
        impl Reducible for $ty {}
        impl sealed::Kernels for $ty {
            const NAMES: [[&'static str; 3]; 3] = [names!(sum, $ty), names!(min, $ty), names!(max, $ty)];
            const IS_WORD: bool = $is_word;
        }
    )*};
}
reducible!(u32: true, i32: true, f32: false, u64: false, i64: false, f64: false);

impl Stream {
    /// Queues reducing `source` into `result`, which has one element.
    ///
    /// It takes one launch, with no clearing. A source too long for one storage binding takes a
    /// launch for each part, and one more.
    pub fn reduce<'s, 'r, T: Reducible>(
        &self,
        operator: Reduce,
        source: impl Into<View<'s, T>>,
        result: impl Into<ViewMut<'r, T>>,
    ) -> Result<()> {
        let (source, result) = (source.into(), result.into());
        Error::check_length("reduce", 1, result.len())?;
        let part_len =
            built_in::bindable_bytes(&self.device().info().limits) as usize / size_of::<T>();
        if source.len() <= part_len {
            return self.reduce_in_one_launch(operator, source, result);
        }
        // SAFETY: the host never reads it.
        let mut totals = unsafe { self.uninitialised(source.len().div_ceil(part_len)) }?;
        for (index, start) in (0..source.len()).step_by(part_len).enumerate() {
            let part = source.slice(start..source.len().min(start + part_len))?;
            self.reduce_in_one_launch(operator, part, totals.slice_mut(index..=index)?)?;
        }
        self.reduce_in_one_launch(operator, totals.view(), result)
    }

    /// Reduces `source`, waits for the stream, and returns the result.
    pub fn reduce_to_host<'s, T: Reducible>(
        &self,
        operator: Reduce,
        source: impl Into<View<'s, T>>,
    ) -> Result<T> {
        // SAFETY: the reduction writes it before it is downloaded.
        let mut result = unsafe { self.uninitialised(1) }?;
        self.reduce(operator, source, &mut result)?;
        Ok(self.download(&result)?[0])
    }

    fn reduce_in_one_launch<T: Reducible>(
        &self,
        operator: Reduce,
        source: View<'_, T>,
        result: ViewMut<'_, T>,
    ) -> Result<()> {
        let info = self.device().info();
        let threads = built_in::threads(&info.limits, REDUCE.threads);
        let rounds = ((source.len() * size_of::<T>()) as u64)
            .div_ceil(u64::from(threads * REDUCE.loads) * LOAD_BYTES);
        let can_pack = operator == Reduce::Sum && T::IS_WORD && info.has(Feature::Int64Atomics);
        let is_alone =
            rounds <= if can_pack { REDUCE.rounds_alone_packed } else { REDUCE.rounds_alone };
        let (form, groups) = match is_alone {
            true => (if info.has(Feature::Pointers) { Form::Direct } else { Form::Alone }, 1),
            false => (
                if can_pack { Form::Packed } else { Form::Fenced },
                rounds.min(REDUCE.max_groups) as usize,
            ),
        };
        let is_packed = form == Form::Packed;
        let name = if is_packed {
            "reduce_sum_packed"
        } else {
            T::NAMES[operator as usize][form as usize]
        };
        let kernel = self
            .device()
            .built_in(name, |source| source.specialise(0, threads).specialise(1, REDUCE.loads))?;

        let (elements, results) = match is_packed {
            // Signed sums wrap to the same bits.
            true => (Arg::from(source.cast::<u32>()?), Arg::from(result.cast::<u32>()?)),
            false => (source.into(), result.into()),
        };
        let ((elements, begin), (results, result_index)) =
            (Arg::in_place(elements), Arg::in_place(results));
        let (grid, end) = (Grid::groups(groups), begin + source.len() as u32);
        if form != Form::Fenced {
            return self.launch(&kernel, grid, (elements, results, begin, end, result_index));
        }
        // SAFETY: the host never reads it.
        let mut partials = unsafe { self.uninitialised::<T>(groups) }?;
        self.launch(&kernel, grid, (elements, results, &mut partials, begin, end, result_index))
    }
}
