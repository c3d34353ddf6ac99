//! The sizes that primitives run in, chosen by measurement on an H100 (docs/performance.md).

use super::array::{Array, WORD};
use crate::shader::abi;
use crate::{DeviceInfo, DeviceKind, Progress, built_in};

pub struct ReduceTuning {
    /// Invocations in a workgroup.
    pub threads: u32,
    /// 16-byte loads that each has in flight.
    pub loads: u32,
    /// Up to this many rounds of those, one workgroup beats several, since it needs no fence.
    pub rounds_alone: u64,
    /// The same for the packed integer sum, where several need no fence either.
    pub rounds_alone_packed: u64,
    /// Enough to fill the device.
    pub max_groups: u64,
}

pub const REDUCE: ReduceTuning = ReduceTuning {
    threads: 512,
    loads: 4,
    rounds_alone: 6,
    rounds_alone_packed: 2,
    max_groups: 528,
};

/// A tile: the invocations of a workgroup, and the elements of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub threads: u32,
    pub items: u32,
}

impl Shape {
    pub fn tile(self) -> u64 {
        u64::from(self.threads * self.items)
    }
}

/// Up to so many words of input: so many invocations, with so many words each. The first row is one tile, which
/// needs no ledger. Small tiles then reach every multiprocessor, and large ones keep most loads in flight.
type Table = [(u64, u32, u32)];
const SCAN: &Table = &[(4608, 512, 9), (1 << 18, 256, 7), (u64::MAX, 256, 31)];
const SEGMENTS: &Table = &[(1 << 18, 256, 7), (1 << 22, 256, 23), (u64::MAX, 256, 31)];
const SELECT: &Table = &[(4096, 512, 8), (1 << 18, 256, 8), (u64::MAX, 256, 32)];

/// A software driver is slow to compile and has nothing to keep busy, so it takes a table's last row for all sizes.
fn rows<'a, T>(info: &DeviceInfo, table: &'a [T]) -> &'a [T] {
    &table[if info.kind == DeviceKind::Software { table.len() - 1 } else { 0 }..]
}

fn from_table(table: &Table, info: &DeviceInfo, source: Array<'_>) -> Shape {
    let row = rows(info, table).iter().find(|row| source.region.bytes / WORD <= row.0);
    let &(_, threads, words) = row.expect("the last row takes any size");
    Shape {
        threads: 1 << built_in::threads(&info.limits, threads).ilog2(),
        items: (words / source.words).max(1),
    }
}

/// For `tile.glsl`, whose items are odd and must fit in shared memory beside each subgroup's total.
fn in_shared_memory(table: &Table, info: &DeviceInfo, source: Array<'_>) -> Shape {
    let Shape { mut threads, items } = from_table(table, info, source);
    let mut items = (items - 1) | 1;
    while 4 * threads * (items * source.words + source.words.div_ceil(4) + 3)
        > info.limits.shared_bytes
    {
        if items > 1 { items -= 2 } else { threads /= 2 }
    }
    Shape { threads, items }
}

pub fn scan(info: &DeviceInfo, source: Array<'_>) -> Shape {
    in_shared_memory(SCAN, info, source)
}

pub fn segments(info: &DeviceInfo, source: Array<'_>) -> Shape {
    in_shared_memory(SEGMENTS, info, source)
}

pub fn select(info: &DeviceInfo, source: Array<'_>) -> Shape {
    from_table(SELECT, info, source)
}

/// A device that does not say how many multiprocessors it has is taken to be small.
fn units(info: &DeviceInfo) -> u32 {
    info.compute_units.unwrap_or(16)
}

/// How far a ledger's workgroups publish ahead. It pays once tiles must queue for the multiprocessors.
pub fn lead(info: &DeviceInfo, tiles: u64) -> u32 {
    let units = units(info);
    if tiles > u64::from(5 * units) { units * 3 / 4 } else { 0 }
}

/// How often a tile looks for another's total before it works that out itself. On a GPU this is about as long as
/// that takes. On a processor, the other's thread may be asleep.
pub fn polls(info: &DeviceInfo) -> u32 {
    if info.kind == DeviceKind::Software { 4 } else { 64 }
}

#[derive(Clone, Copy)]
pub enum SortWay {
    Merging(Merging),
    Resident { shape: Shape, buckets: Buckets },
    ByDigits { shape: Shape, most_groups: u64 },
}

/// Runs of `run` keys are sorted by comparing all pairs, and then merged `merge.items` at a time.
#[derive(Clone, Copy)]
pub struct Merging {
    pub run: u32,
    pub compare: Shape,
    pub merges: u32,
    pub merge: Shape,
}

/// A power of two of them, and enough that keys spread evenly over them fit a tile each.
#[derive(Clone, Copy)]
pub struct Buckets {
    pub count: u32,
    pub shape: Shape,
    /// For `sort_bins.glsl`.
    pub bin_bits: u32,
}

/// The most keys that are one run, for the square root of the multiprocessors.
const KEYS_IN_ONE_RUN: u64 = 420;
/// The most that are merged once, and twice, for each multiprocessor.
const KEYS_MERGED_ONCE: u64 = 128;
const KEYS_MERGED_TWICE: u64 = 560;
const SHORTEST_RUN: u32 = 128;
/// For one run, for several, and for a software driver.
const COMPARE_SHAPES: [Shape; 3] = [
    Shape { threads: 512, items: 8 },
    Shape { threads: 256, items: 8 },
    Shape { threads: SHORTEST_RUN / 2, items: 2 },
];
const MERGE_SHAPE: Shape = Shape { threads: 256, items: 16 };
/// The first whose tiles all run at once.
const RESIDENT_SHAPES: [Shape; 5] = [
    Shape { threads: 512, items: 3 },
    Shape { threads: 512, items: 6 },
    Shape { threads: 512, items: 8 },
    Shape { threads: 256, items: 12 },
    Shape { threads: 256, items: 16 },
];
/// With wide elements, the rest take too many registers for two tiles to share a multiprocessor.
const RESIDENT_SHAPES_IF_WIDE: usize = 3;
const RESIDENT_THREADS_IN_UNIT: u32 = 512;
/// The first that needs no more buckets than there are digits.
const BUCKET_SHAPES: [Shape; 3] = [
    Shape { threads: 256, items: 5 },
    Shape { threads: 256, items: 10 },
    Shape { threads: 256, items: 18 },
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

/// `is_wide` if keys or values are moved two words at a time. Only the last way can go `by_pointer`.
pub fn sort(
    info: &DeviceInfo,
    len: u64,
    has_values: bool,
    is_wide: bool,
    by_pointer: bool,
) -> SortWay {
    let units = u64::from(units(info));
    match resident(info, len, is_wide).filter(|_| !by_pointer) {
        _ if len <= KEYS_MERGED_TWICE * units && !by_pointer => {
            SortWay::Merging(merging(info, len, is_wide))
        }
        Some(resident) => resident,
        None => {
            let table = if has_values { PAIRS_BY_DIGITS } else { KEYS_BY_DIGITS };
            let &(_, shape, most_groups) = rows(info, table)
                .iter()
                .find(|row| len / units <= row.0)
                .expect("the last row takes any size");
            SortWay::ByDigits { shape: for_sorting(info, shape, is_wide, 0), most_groups }
        }
    }
}

fn resident(info: &DeviceInfo, len: u64, is_wide: bool) -> Option<SortWay> {
    let most_tiles = |shape: Shape| {
        (RESIDENT_THREADS_IN_UNIT / shape.threads * units(info)).min(abi::BAND * abi::BAND)
    };
    let shapes =
        if is_wide { &RESIDENT_SHAPES[..RESIDENT_SHAPES_IF_WIDE] } else { &RESIDENT_SHAPES };
    let shape = rows(info, shapes).iter().find_map(|&wanted| {
        let shape = for_sorting(info, wanted, is_wide, 0);
        (len <= u64::from(most_tiles(wanted)) * shape.tile()).then_some(shape)
    })?;
    let buckets = buckets(info, len, is_wide)?;
    (info.progress == Progress::Fair).then_some(SortWay::Resident { shape, buckets })
}

fn buckets(info: &DeviceInfo, len: u64, is_wide: bool) -> Option<Buckets> {
    // Bins take two bytes each, and a sixth of shared memory at most.
    let most_bin_bits = (info.limits.shared_bytes / 12).ilog2();
    rows(info, &BUCKET_SHAPES).iter().find_map(|&shape| {
        let shape = for_sorting(info, shape, is_wide, (1 << most_bin_bits) / 2);
        let count = (len + len / 8).div_ceil(shape.tile()).next_power_of_two().max(2);
        let bin_bits = (shape.tile().ilog2() + 1).min(most_bin_bits);
        (count <= 1 << abi::DIGIT_BITS).then_some(Buckets { count: count as u32, shape, bin_bits })
    })
}

fn merging(info: &DeviceInfo, len: u64, is_wide: bool) -> Merging {
    let merges = u32::from(len > KEYS_IN_ONE_RUN * u64::from(units(info).isqrt()))
        + u32::from(len > KEYS_MERGED_ONCE * u64::from(units(info)));
    let merge =
        Shape { threads: built_in::threads(&info.limits, MERGE_SHAPE.threads), ..MERGE_SHAPE };
    let run = (len as u32).div_ceil(merge.items.pow(merges)).next_power_of_two().max(SHORTEST_RUN);
    // A run is a whole number of tiles, whose keys fit in shared memory.
    let Shape { threads, items } = *rows(info, &COMPARE_SHAPES)
        .iter()
        .take(1 + usize::from(merges > 0))
        .next_back()
        .expect("there is a row");
    let threads = (1 << built_in::threads(&info.limits, threads).ilog2()).min(run);
    let room = 1 << ((info.limits.shared_bytes / 4 - 64) >> u32::from(is_wide)).ilog2();
    Merging {
        run,
        compare: Shape { threads, items: items.min(run.min(room) / threads) },
        merges,
        merge,
    }
}

/// For `sort_tile.glsl`, which has a few words of shared memory for each digit beside its stage.
fn for_sorting(
    info: &DeviceInfo,
    Shape { threads, items }: Shape,
    is_wide: bool,
    other_words: u32,
) -> Shape {
    let digits = 1 << abi::DIGIT_BITS;
    let room = info.limits.shared_bytes / 4 - 3 * digits - 16 - other_words;
    let subgroups = 1 << (room / digits).min(MOST_SUBGROUPS).ilog2();
    let threads =
        built_in::threads(&info.limits, threads).min(subgroups * info.limits.subgroup_size);
    Shape { threads, items: items.min((room / threads) >> u32::from(is_wide)) }
}
