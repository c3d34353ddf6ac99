//! Running totals.

use bytemuck::Pod;

use super::array::{Array, Length};
use super::ledger::{self, Launch, Tiling};
use super::operator::{Chosen, names};
use super::snippet::Form;
use super::{Combine, Sequence, SequenceMut, tuning};
use crate::shader::abi;
use crate::{Kernel, Progress, Result, Stream, ViewMut};

const SCAN: Form = Form { name: "scan", file: "scan.comp", defines: &[] };
const WAITING_SCAN: Form =
    Form { name: "scan in place", file: "scan.comp", defines: &[("GS_WAITS", 1)] };

impl Stream {
    /// Queues setting each element of `target` to the total of `source` up to and including that place.
    ///
    /// It is one launch, which reads the source once. The target may be longer, but cannot overlap it:
    ///
    /// ```compile_fail,E0502
    /// # fn example(stream: gridsync::Stream, mut buffer: gridsync::Buffer<u32>) {
    /// stream.inclusive_scan(gridsync::Reduce::Sum, &buffer, &mut buffer);
    /// # }
    /// ```
    pub fn inclusive_scan<'s, 't, T: Pod>(
        &self,
        operator: impl Combine<T>,
        source: impl Into<Sequence<'s, T>>,
        target: impl Into<ViewMut<'t, T>>,
    ) -> Result<()> {
        self.scan(operator.chosen(), abi::LEAVES_INCLUSIVE, source.into(), Some(target.into()))
    }

    /// The same, but each total is of the elements before its place, so the first is the identity.
    pub fn exclusive_scan<'s, 't, T: Pod>(
        &self,
        operator: impl Combine<T>,
        source: impl Into<Sequence<'s, T>>,
        target: impl Into<ViewMut<'t, T>>,
    ) -> Result<()> {
        self.scan(operator.chosen(), abi::LEAVES_EXCLUSIVE, source.into(), Some(target.into()))
    }

    /// An [`inclusive_scan`](Self::inclusive_scan) that replaces its source. On a device that makes no promise of
    /// [progress](crate::Progress), it is two launches.
    pub fn inclusive_scan_in_place<'a, T: Pod>(
        &self,
        operator: impl Combine<T>,
        data: impl Into<SequenceMut<'a, T>>,
    ) -> Result<()> {
        self.scan(operator.chosen(), abi::LEAVES_INCLUSIVE, data.into().0, None)
    }

    /// The same for an [`exclusive_scan`](Self::exclusive_scan).
    pub fn exclusive_scan_in_place<'a, T: Pod>(
        &self,
        operator: impl Combine<T>,
        data: impl Into<SequenceMut<'a, T>>,
    ) -> Result<()> {
        self.scan(operator.chosen(), abi::LEAVES_EXCLUSIVE, data.into().0, None)
    }

    /// With no target, the source was lent for writing.
    fn scan<T: Pod>(
        &self,
        operator: Chosen<'_>,
        leaves: u32,
        source: Sequence<'_, T>,
        target: Option<ViewMut<'_, T>>,
    ) -> Result<()> {
        let (source, length) = self.sequence(source)?;
        let target =
            target.map(|target| self.output(target, source.len(), "the target")).transpose()?;
        let tiling =
            Tiling::new(&[source], tuning::scan(self.device().info(), source), source.words);
        let tiling = if target.is_some() { tiling.leading(self.device().info()) } else { tiling };
        // A late tile cannot be folded by another once it may have been overwritten.
        let is_at_risk = target.is_none() && tiling.tiles(source.len()) > 1;
        let waits = is_at_risk && self.device().info().progress == Progress::Fair;
        let kernel = |leaves| self.scan_kernel(operator, tiling, leaves, waits);
        let (publish, scan) = (
            (is_at_risk && !waits).then(|| kernel(abi::LEAVES_LEDGER)).transpose()?,
            kernel(leaves)?,
        );
        if source.len() == 0 {
            return Ok(());
        }
        self.with_ledger(tiling, target.unwrap_or(source), |ledger| {
            tiling.parts().try_for_each(|part| {
                let [source, target] = [source, target.unwrap_or(source)]
                    .map(|array| array.range(part.first, part.len));
                if let Some(publish) = &publish {
                    self.launch_scan(
                        publish,
                        ledger.launch_keeping(part, length, true),
                        source,
                        target,
                    )?;
                }
                self.launch_scan(&scan, ledger.launch(part, length), source, target)
            })
        })
    }

    pub(super) fn scan_kernel(
        &self,
        operator: Chosen<'_>,
        tiling: Tiling,
        leaves: u32,
        waits: bool,
    ) -> Result<Kernel> {
        let (names, form) =
            if waits { (names!("waiting_scan"), &WAITING_SCAN) } else { (names!("scan"), &SCAN) };
        operator.kernel(
            self.device(),
            names,
            form,
            &ledger::constants(self, tiling, waits, &[leaves]),
        )
    }

    /// Runs a kernel of `scan.comp` that leaves only a total, over every part.
    pub(super) fn fold(
        &self,
        kernel: &Kernel,
        tiling: Tiling,
        source: Array<'_>,
        length: Length<'_>,
        result: Array<'_>,
    ) -> Result<()> {
        self.with_ledger(tiling, result, |ledger| {
            tiling.parts().try_for_each(|part| {
                self.launch_scan(
                    kernel,
                    ledger.launch(part, length),
                    source.range(part.first, part.len),
                    result,
                )
            })
        })
    }

    fn launch_scan<'a>(
        &self,
        kernel: &Kernel,
        Launch { grid, buffers: [ledger, lengths], part }: Launch<'a>,
        source: Array<'a>,
        target: Array<'a>,
    ) -> Result<()> {
        let ((source, source_at), (target_arg, target_at)) = (source.read(), target.written());
        let (source_at, target_at, words) =
            (source_at.into(), target_at.into(), target.words.into());
        let args = [ledger, lengths, source, target_arg, part, source_at, target_at, words];
        self.launch_with(kernel, grid, &args)
    }
}
