//! Reducing a sequence to one value, or to the index of one.

use bytemuck::Pod;

use super::array::{Array, WORD};
use super::ledger::{self, Tiling};
use super::operator::{Chosen, names, number_kernel};
use super::tuning::{self, REDUCE};
use super::{Combine, Count, Numeric, Reduce, Sequence};
use crate::shader::abi;
use crate::stream::Tape;
use crate::{Error, Feature, Grid, Result, Stream, ViewMut, built_in};

const LOAD_BYTES: u64 = 16;

impl Stream {
    /// Queues reducing `source` into `result`, which has one element.
    ///
    /// It takes one launch, with no clearing. A source too long for one storage binding takes a launch
    /// for each part.
    pub fn reduce<'s, 'r, T: Pod>(
        &self,
        operator: impl Combine<T>,
        source: impl Into<Sequence<'s, T>>,
        result: impl Into<ViewMut<'r, T>>,
    ) -> Result<()> {
        let ((source, length), result) =
            (self.sequence(source.into())?, self.result(result.into(), "reduce")?);
        match operator.chosen() {
            Chosen::Number { operator, ty }
                if length.is_known() && source.len() <= source.most_bindable() =>
            {
                self.reduce_in_any_order(operator, ty, source, result)
            }
            operator => {
                let tiling = Tiling::new(
                    &[source],
                    tuning::scan(self.device().info(), source),
                    source.words,
                );
                self.fold(
                    &self.scan_kernel(operator, tiling, abi::LEAVES_TOTAL, false)?,
                    tiling,
                    source,
                    length,
                    result,
                )
            }
        }
    }

    /// Reduces `source`, waits for the stream, and returns the result.
    pub fn reduce_to_host<'s, T: Pod>(
        &self,
        operator: impl Combine<T>,
        source: impl Into<Sequence<'s, T>>,
    ) -> Result<T> {
        Tape::refuse("a download")?;
        // SAFETY: the reduction writes it before it is downloaded.
        let mut result = unsafe { self.uninitialised(1) }?;
        self.reduce(operator, source, &mut result)?;
        Ok(self.download(&result)?[0])
    }

    /// Queues setting `index`, which has one element, to the first place that holds the source's
    /// [minimum](Reduce::Min). That is its first NaN, if it has any. An empty source gives the type's highest value.
    pub fn arg_min<'s, 'i, T: Numeric, I: Count>(
        &self,
        source: impl Into<Sequence<'s, T>>,
        index: impl Into<ViewMut<'i, I>>,
    ) -> Result<()> {
        self.find(Reduce::Min, source.into(), index.into())
    }

    /// The same for its [maximum](Reduce::Max).
    pub fn arg_max<'s, 'i, T: Numeric, I: Count>(
        &self,
        source: impl Into<Sequence<'s, T>>,
        index: impl Into<ViewMut<'i, I>>,
    ) -> Result<()> {
        self.find(Reduce::Max, source.into(), index.into())
    }

    fn find<T: Numeric, I: Count>(
        &self,
        extreme: Reduce,
        source: Sequence<'_, T>,
        index: ViewMut<'_, I>,
    ) -> Result<()> {
        let ((source, length), index) =
            (self.sequence(source)?, self.result(index, "finding an index")?);
        check_countable(source, index)?;
        let tiling =
            Tiling::new(&[source], tuning::scan(self.device().info(), source), source.words + 2);
        let kernel = number_kernel(
            self.device(),
            names!("find"),
            extreme,
            T::TYPE,
            &ledger::constants(self, tiling, false, &[abi::LEAVES_TOTAL]),
        )?;
        self.fold(&kernel, tiling, source, length, index)
    }

    fn reduce_in_any_order(
        &self,
        operator: Reduce,
        ty: u32,
        source: Array<'_>,
        result: Array<'_>,
    ) -> Result<()> {
        let info = self.device().info();
        let threads = built_in::threads(&info.limits, REDUCE.threads);
        let rounds = source.region.bytes.div_ceil(u64::from(threads * REDUCE.loads) * LOAD_BYTES);
        // The sum of a 32-bit integer can ride in the word that counts arrivals.
        let can_pack = operator == Reduce::Sum
            && matches!(ty, abi::TYPE_UINT | abi::TYPE_INT)
            && info.has(Feature::Int64Atomics);
        let is_alone =
            rounds <= if can_pack { REDUCE.rounds_alone_packed } else { REDUCE.rounds_alone };
        let has_addresses =
            [source, result].iter().all(|array| array.region.block.raw.address().is_some());
        let (names, groups) = match is_alone {
            true => {
                (if has_addresses { names!("reduce_direct") } else { names!("reduce_alone") }, 1)
            }
            false => (
                if can_pack { names!("reduce_packed") } else { names!("reduce_fenced") },
                rounds.min(REDUCE.max_groups),
            ),
        };
        let kernel =
            number_kernel(self.device(), names, operator, ty, &[(0, threads), (1, REDUCE.loads)])?;

        let ((words, first_word), (results, result_at)) = (source.read(), result.written());
        let (grid, begin) = (Grid::groups(groups as usize), first_word / source.words);
        let end = begin + source.len() as u32;
        if is_alone || can_pack {
            return self.launch(&kernel, grid, (words, results, begin, end, result_at));
        }
        let partials = self.scratch(groups * u64::from(source.words))?;
        self.launch(
            &kernel,
            grid,
            (words, results, ViewMut::<u32>::new(partials.region()), begin, end, result_at),
        )
    }
}

/// Refuses a source whose length does not fit the type of `count`.
pub(super) fn check_countable(source: Array<'_>, count: Array<'_>) -> Result<()> {
    let most = if count.element_bytes() == WORD { u32::MAX.into() } else { u64::MAX };
    Error::check_limit(source.len(), most, || {
        "the length of a source that is counted in u32, and not u64,".into()
    })
}
