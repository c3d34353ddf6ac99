//! Reducing many runs of one buffer.

use bytemuck::Pod;

use super::array::ArgList;
use super::ledger::{self, Launch, Tiling};
use super::operator::names;
use super::snippet::Form;
use super::{Combine, Count, Sequence, tuning};
use crate::{Error, Result, Stream, View, ViewMut};

const SEGMENTS: Form = Form { name: "reduce_segments", file: "segments.comp", defines: &[] };

impl Stream {
    /// Queues setting `results[i]` to the total of `source[offsets[i]..offsets[i + 1]]`, or to the identity if
    /// that is empty. It is one launch, whose time does not depend on how the lengths are spread.
    ///
    /// Offsets that fall, or pass the source's end, fail the stream with [`Error::BadOffset`]. They and the
    /// results must each fit one storage binding.
    pub fn reduce_segments<'s, 'o, 'r, T: Pod, O: Count>(
        &self,
        operator: impl Combine<T>,
        source: impl Into<View<'s, T>>,
        offsets: impl Into<Sequence<'o, O>>,
        results: impl Into<ViewMut<'r, T>>,
    ) -> Result<()> {
        let (source, (offsets, length)) =
            (self.input(source.into(), "the source")?, self.sequence(offsets.into())?);
        let results = self.output(results.into(), offsets.len().saturating_sub(1), "the target")?;
        Error::check_limit(
            offsets.len(),
            offsets.most_bindable().min(results.most_bindable()),
            || "the number of offsets".into(),
        )?;
        let tiling = Tiling::new(
            &[source],
            tuning::segments(self.device().info(), source),
            source.words + 1,
        )
        .with_room_for(offsets.len());
        let kernel = operator.chosen().kernel(
            self.device(),
            names!("segments"),
            &SEGMENTS,
            &ledger::constants(self, tiling, false, &[offsets.words]),
        )?;
        if offsets.len() < 2 {
            return Ok(());
        }
        self.with_ledger(tiling, results, |ledger| {
            tiling.parts().try_for_each(|part| {
                let Launch { grid, buffers, part: pushed } = ledger.launch(part, length);
                let mut args = ArgList::from_iter(buffers);
                let arrays =
                    [source.range(part.first, part.len).read(), offsets.read(), results.written()];
                let starts = arrays.each_ref().map(|(_, start)| *start);
                let whole_len = [source.len() as u32, (source.len() >> 32) as u32];
                args.extend(
                    arrays.into_iter().map(|(arg, _)| arg).chain([pushed, whole_len.into()]),
                );
                args.extend(
                    [starts[0], starts[1], offsets.len() as u32, starts[2]].map(Into::into),
                );
                self.launch_with(&kernel, grid, &args)
            })
        })
    }
}
