//! The sizes that primitives run in, chosen by measurement on an H100 (docs/performance.md).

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
