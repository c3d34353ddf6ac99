//! The sizes that primitives run in, chosen by measurement on an H100 (docs/performance.md). Sorts have their own.

use super::array::{Array, WORD};
use crate::{DeviceInfo, DeviceKind, built_in};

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
const SCAN: &Table = &[(4608, 512, 9), (100_000, 256, 3), (1 << 18, 256, 7), (u64::MAX, 256, 31)];
const SEGMENTS: &Table = &[(1 << 18, 256, 7), (1 << 22, 256, 23), (u64::MAX, 256, 31)];
const SELECT: &Table = &[(4096, 512, 8), (100_000, 256, 4), (1 << 18, 256, 8), (u64::MAX, 256, 32)];

/// A software driver is slow to compile and has nothing to keep busy, so it takes a table's last row for all sizes.
pub fn rows<'a, T>(info: &DeviceInfo, table: &'a [T]) -> &'a [T] {
    &table[if info.kind == DeviceKind::Software { table.len() - 1 } else { 0 }..]
}

fn from_table(table: &Table, info: &DeviceInfo, source: Array<'_>) -> Shape {
    let row = rows(info, table).iter().find(|row| source.region.bytes / WORD <= row.0);
    let &(_, threads, words) = row.expect("the last row takes any size");
    Shape {
        threads: built_in::threads(&info.limits, threads).isolate_highest_one(),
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
pub fn units(info: &DeviceInfo) -> u32 {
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
