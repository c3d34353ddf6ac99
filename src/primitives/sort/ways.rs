//! The three ways to run a sort: by comparing a few keys, with all tiles on chip, and a digit at a time.

use super::job::{Launch, Passes};
use crate::primitives::array::WORD;
use crate::primitives::tuning::{Buckets, Merging, Shape, SortWay};
use crate::shader::abi;
use crate::{Grid, Reduce, Result, View, ViewMut};

const DIGITS: u64 = 1 << abi::DIGIT_BITS;
const BAND: u64 = abi::BAND as u64;
/// The keys that a workgroup of `sort_few.comp` places.
const FEW_ROW: u64 = 32;

impl Passes<'_> {
    pub fn run(&self, way: SortWay) -> Result<()> {
        match way {
            SortWay::Merging(merging) => self.merge(merging),
            SortWay::Resident { shape, buckets } => self.stay_resident(shape, buckets),
            SortWay::ByDigits { shape, most_groups } => self.go_by_digits(shape, most_groups),
        }
    }

    /// The constant of `sort_tile.glsl`.
    fn width(&self) -> (u32, u32) {
        (5, self.job.stream.device().info().limits.subgroup_size)
    }

    fn merge(&self, Merging { run, compare, merge, .. }: Merging) -> Result<()> {
        let (few, len) =
            (self.kernel(["sort_few_keys", "sort_few_pairs"], compare, &[])?, self.job.len());
        self.launch(
            &few,
            Grid::groups(len.div_ceil(FEW_ROW) as usize),
            &Launch { group_len: run, ..self.pass(0) },
        )?;
        (1..self.count).try_for_each(|pass| {
            let kernel = self.kernel(["sort_merge_keys", "sort_merge_pairs"], merge, &[])?;
            let group_len = run * merge.items.pow(pass as u32 - 1);
            self.launch(
                &kernel,
                Grid::threads(len as usize),
                &Launch { group_len, ..self.pass(pass) },
            )
        })
    }

    fn stay_resident(&self, shape: Shape, buckets: Buckets) -> Result<()> {
        let constants = [self.width(), (6, self.is_copied.into())];
        let kernel =
            self.kernel(["sort_resident_keys", "sort_resident_pairs"], shape, &constants)?;
        let tiles = self.job.len().div_ceil(shape.tile());
        // As `sort_posts.glsl` says. A pass into buckets may come to nothing, and so be one more.
        let posts =
            self.job.stream.scratch((2 + tiles + BAND * (self.count as u64 + 1)) * DIGITS)?;
        let spreading = Launch {
            outputs: &[self.targets, self.spares].concat(),
            others: &[posts.region()],
            group_len: buckets.shape.tile() as u32,
            groups: buckets.count,
            ..self.pass(0)
        };
        // Compiled before anything is queued, so that a failure leaves no keys in buckets.
        let (names, constants) =
            (["sort_bucket_keys", "sort_bucket_pairs"], [self.width(), (7, buckets.bin_bits)]);
        let finish =
            (self.count > 1).then(|| self.kernel(names, buckets.shape, &constants)).transpose()?;
        self.launch(&kernel, Grid::resident(tiles as usize), &spreading)?;
        let Some(finish) = finish else { return Ok(()) };
        let finishing =
            Launch { inputs: self.spares, outputs: self.targets, is_first: false, ..spreading };
        self.launch(&finish, Grid::groups(buckets.count as usize), &finishing)
    }

    /// Each pass counts digits and then moves the keys, as `sort_counts.glsl` says. Nothing waits for anything.
    fn go_by_digits(&self, shape: Shape, most_groups: u64) -> Result<()> {
        let (stream, tiles) = (self.job.stream, self.job.len().div_ceil(shape.tile()));
        let group_len = tiles.div_ceil(most_groups);
        let groups = tiles.div_ceil(group_len);
        let has_bands = groups <= BAND * BAND;
        let (count, scatter) = match self.by_pointer {
            true => ("sort_count_far", ["sort_scatter_far_keys", "sort_scatter_far_pairs"]),
            false => ("sort_count", ["sort_scatter_keys", "sort_scatter_pairs"]),
        };
        let count = self.kernel([count; 2], shape, &[(6, has_bands.into())])?;
        let scatter = self.kernel(scatter, shape, &[self.width(), (6, has_bands.into())])?;

        // The last holds each pass's bands, or the scan of the groups.
        let summary_rows = if has_bands { BAND * self.count as u64 } else { groups };
        let [in_group, of_groups, summary] =
            [tiles, groups, summary_rows].map(|rows| stream.scratch(rows * DIGITS));
        let leases = [in_group?, of_groups?, summary?];
        let [in_group, of_groups, summary] = leases.each_ref().map(|lease| lease.region());
        if has_bands {
            stream.fill(ViewMut::<u32>::new(summary), 0)?;
        }
        self.job.digits().enumerate().try_for_each(|(pass, bits)| {
            let bytes = BAND * DIGITS * WORD;
            let bands = if has_bands { summary.part(pass as u64 * bytes, bytes) } else { summary };
            let moving = Launch {
                others: &[in_group, if has_bands { of_groups } else { summary }, bands],
                bits: bits.clone(),
                group_len: group_len as u32,
                groups: groups as u32,
                ..self.pass(pass)
            };
            let counting = Launch {
                inputs: &moving.inputs[..1],
                outputs: &[],
                others: &[in_group, of_groups, bands],
                bits,
                ..moving
            };
            self.launch(&count, Grid::groups(groups as usize), &counting)?;
            if !has_bands {
                stream.exclusive_scan(
                    Reduce::Sum,
                    View::<u32>::new(of_groups),
                    ViewMut::new(summary),
                )?;
            }
            self.launch(&scatter, Grid::groups([group_len as usize, groups as usize]), &moving)
        })
    }
}
