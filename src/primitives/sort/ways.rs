//! The three ways to run a sort: a few keys by rows, more by buckets from a sample, and many a digit at a time.

use super::job::{Launch, Passes, Room};
use super::tuning::{self, Rows, Sampling, Way};
use crate::primitives::array::WORD;
use crate::primitives::tuning::Shape;
use crate::shader::abi;
use crate::{Grid, Kernel, Reduce, Result, View, ViewMut};

const DIGITS: u64 = tuning::DIGITS as u64;
const BAND: u64 = abi::BAND as u64;

impl Passes<'_> {
    pub fn run(&self, way: Way) -> Result<()> {
        match way {
            Way::Rows(rows) => self.go_by_rows(rows),
            Way::Sample(sampling) => self.go_by_sample(sampling),
            Way::Digits { shape, most_groups } => self.go_by_digits(shape, most_groups),
        }
    }

    /// The constant of `sort_rank.glsl`.
    fn width(&self) -> (u32, u32) {
        (5, self.job.stream.device().info().limits.subgroup_size)
    }

    /// A kernel that includes `sort_row.glsl`, and its grid for `len` keys.
    fn row_kernel(&self, names: [&'static str; 2], rows: Rows, len: u64) -> Result<(Kernel, Grid)> {
        let kernel = self.kernel(names, rows.shape, &[(5, rows.levels)])?;
        Ok((kernel, Grid::groups(len.div_ceil(1 << rows.levels) as usize)))
    }

    fn go_by_rows(&self, rows: Rows) -> Result<()> {
        let (kernel, grid) =
            self.row_kernel(["sort_few_keys", "sort_few_pairs"], rows, self.job.len())?;
        self.launch(&kernel, grid, &self.pass(0))
    }

    /// The launches meet in `sort_plan.glsl`. Only the last writes the targets, so a failure leaves them as they were.
    fn go_by_sample(&self, sampling: Sampling) -> Result<()> {
        let Sampling { samples_in_bucket, sample, split, bucket } = sampling;
        let (stream, tiles) = (self.job.stream, self.job.len().div_ceil(split.tile()));
        let plan = stream.scratch((3 + tiles) * DIGITS)?;
        let (others, overflow) = (&[plan.region()], Room::like(stream, self.targets)?);

        let samples = u64::from(samples_in_bucket) * DIGITS;
        let (kernel, grid) = self.row_kernel(["sort_sample"; 2], sample, samples)?;
        let splitting = Launch { others, ..self.pass(0) };
        let sampling = Launch {
            inputs: &splitting.inputs[..1],
            outputs: &[],
            others,
            group_len: samples_in_bucket,
            ..self.pass(0)
        };
        self.launch(&kernel, grid, &sampling)?;

        let kernel =
            self.kernel(["sort_split_keys", "sort_split_pairs"], split, &[self.width()])?;
        self.launch(&kernel, Grid::groups(tiles as usize), &splitting)?;

        let kernel =
            self.kernel(["sort_bucket_keys", "sort_bucket_pairs"], bucket, &[self.width()])?;
        let finishing = Launch {
            outputs: &[self.targets, &overflow.arrays()].concat(),
            others,
            group_len: split.tile() as u32,
            groups: tiles as u32,
            ..self.pass(1)
        };
        self.launch(&kernel, Grid::groups(DIGITS as usize), &finishing)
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
