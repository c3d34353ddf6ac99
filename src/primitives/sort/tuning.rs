//! Which way a sort runs, and in what sizes. These were chosen by measurement on an H100 (docs/performance.md).

use crate::primitives::tuning::{Shape, rows, units};
use crate::shader::abi;
use crate::vulkan::Gpu;
use crate::{DeviceInfo, built_in};

pub const DIGITS: u32 = 1 << abi::DIGIT_BITS;

#[derive(Clone, Copy)]
pub enum Way {
    Rows(Rows),
    Sample(Sampling),
    Digits { shape: Shape, most_groups: u64 },
}

/// For `sort_row.glsl`. A workgroup places 2^`levels` keys.
#[derive(Clone, Copy)]
pub struct Rows {
    pub shape: Shape,
    pub levels: u32,
}

#[derive(Clone, Copy)]
pub struct Sampling {
    /// A power of two.
    pub samples_in_bucket: u32,
    pub sample: Rows,
    pub split: Shape,
    pub bucket: Shape,
}

/// What is to be sorted.
#[derive(Clone, Copy)]
pub struct Load {
    pub len: u64,
    pub digits: usize,
    pub has_values: bool,
    /// Whether keys or values are moved two words at a time.
    pub is_wide: bool,
    /// Only a sort by digits can.
    pub by_pointer: bool,
}

/// The most keys that are sorted by rows, for the square root of the multiprocessors.
const KEYS_BY_ROWS: u64 = 1536;
/// The fewest and the most.
const ROW_LEVELS: [u32; 2] = [5, 8];
const ROW_SHAPE: Shape = Shape { threads: 1024, items: 4 };
/// The samples for a bucket and a bucket's tile. The first that is unlikely to overflow is taken.
const BUCKETS: [(u32, Shape); 5] = [
    (4, Shape { threads: 256, items: 6 }),
    (8, Shape { threads: 512, items: 7 }),
    (16, Shape { threads: 512, items: 11 }),
    (16, Shape { threads: 512, items: 18 }),
    (16, Shape { threads: 512, items: 20 }),
];
/// The first that has no more than two tiles for each multiprocessor.
const SPLIT_SHAPES: [Shape; 5] = [
    Shape { threads: 256, items: 2 },
    Shape { threads: 256, items: 5 },
    Shape { threads: 256, items: 10 },
    Shape { threads: 256, items: 16 },
    Shape { threads: 256, items: 20 },
];
/// Up to so many keys for each multiprocessor: the tile, and the most groups. Large tiles write long runs, few
/// groups save a launch, and many keep the memory busy while they are counted.
type DigitTable = [(u64, Shape, u64)];
const KEYS_BY_DIGITS: &DigitTable = &[
    (12 << 10, Shape { threads: 256, items: 16 }, 256),
    (u64::MAX, Shape { threads: 256, items: 32 }, 1056),
];
const PAIRS_BY_DIGITS: &DigitTable = &[
    (16 << 10, Shape { threads: 256, items: 16 }, 256),
    (64 << 10, Shape { threads: 256, items: 43 }, 256),
    (256 << 10, Shape { threads: 384, items: 28 }, 1056),
    (u64::MAX, Shape { threads: 256, items: 43 }, 1056),
];
/// Each has a counter for every digit, in shared memory.
const MOST_SUBGROUPS: u32 = 16;

pub fn way(gpu: &Gpu, load: Load) -> Way {
    let info = gpu.info();
    let units = u64::from(units(info));
    if load.len <= KEYS_BY_ROWS * units.isqrt() && !load.by_pointer {
        return Way::Rows(by_rows(info, load.len));
    }
    // A bucket that overflows by far is a long loop.
    let may_sample = load.digits > 1 && !load.by_pointer && !gpu.cuts_long_loops();
    if let Some(sampling) = may_sample.then(|| sampling(info, load)).flatten() {
        return Way::Sample(sampling);
    }
    let table = if load.has_values { PAIRS_BY_DIGITS } else { KEYS_BY_DIGITS };
    let row = rows(info, table).iter().find(|row| load.len / units <= row.0);
    let &(_, shape, most_groups) = row.expect("the last row takes any size");
    Way::Digits { shape: for_ranking(info, shape, load.is_wide, DIGITS), most_groups }
}

/// A row for each multiprocessor, or as near as can be.
fn by_rows(info: &DeviceInfo, len: u64) -> Rows {
    let threads = built_in::threads(&info.limits, ROW_SHAPE.threads).isolate_highest_one();
    let wanted = len.div_ceil(units(info).into()).next_power_of_two().ilog2();
    let levels = wanted.clamp(ROW_LEVELS[0], ROW_LEVELS[1]).min(threads.ilog2());
    let threads = threads.min(1 << (2 * levels));
    let items = ROW_SHAPE.items.min((len as u32).div_ceil(threads).next_power_of_two());
    Rows { shape: Shape { threads, items }, levels }
}

fn sampling(info: &DeviceInfo, load: Load) -> Option<Sampling> {
    let (samples_in_bucket, bucket) =
        rows(info, &BUCKETS).iter().find_map(|&(samples, shape)| {
            // `sort_runs.glsl` has a word for each run, and two for each 32 keys.
            let shape =
                for_ranking(info, shape, load.is_wide, DIGITS + info.limits.shared_bytes / 64);
            (longest_likely(load.len, samples) <= shape.tile()).then_some((samples, shape))
        })?;
    let splits = rows(info, &SPLIT_SHAPES).iter();
    let splits = splits.map(|&shape| for_ranking(info, shape, load.is_wide, 0));
    let split = splits
        .filter(|shape| load.len <= u64::from(DIGITS) * shape.tile())
        .min_by_key(|shape| load.len.div_ceil(shape.tile() * u64::from(2 * units(info))))?;
    Some(Sampling {
        samples_in_bucket,
        sample: by_rows(info, (samples_in_bucket * DIGITS).into()),
        split,
        bucket,
    })
}

/// About one sort in seven has a longer bucket. A bucket's length is a sum of `samples` exponential gaps.
fn longest_likely(len: u64, samples: u32) -> u64 {
    let gaps = f64::from(samples) + 3.0 * f64::from(samples).sqrt() + 4.0;
    (len as f64 * gaps / f64::from(samples * DIGITS)) as u64
}

/// For `sort_rank.glsl`, in a kernel that has `other_words` of shared memory.
fn for_ranking(
    info: &DeviceInfo,
    Shape { threads, items }: Shape,
    is_wide: bool,
    other_words: u32,
) -> Shape {
    let room = info.limits.shared_bytes / 4 - other_words - 256;
    let subgroups = (room * 7 / 8 / DIGITS).min(MOST_SUBGROUPS).isolate_highest_one();
    let threads =
        built_in::threads(&info.limits, threads).min(subgroups * info.limits.subgroup_size);
    // That leaves some for the collectives.
    let room = room - threads / 4;
    Shape { threads, items: items.min((room / threads) >> u32::from(is_wide)) }
}
