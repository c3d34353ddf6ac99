//! The host's side of `ledger.glsl`: its memory, the shape of its tree, and the parts of a long sequence.

use bytemuck::{Pod, Zeroable};

use super::array::{Array, Length};
use super::tuning::{self, Shape};
use crate::device::Constants;
use crate::shader::abi;
use crate::{Arg, Buffer, DeviceInfo, Grid, Result, Stream, Value};

/// Four levels hold this many with the smallest workgroup.
const MOST_TILES: u64 = 1 << 20;
/// Leaves room for an index in a part to wrap, and be told from one that has not.
const LONGEST_PART: u64 = 1 << 30;

/// Elements that one launch takes.
#[derive(Clone, Copy)]
pub struct Part {
    pub number: u32,
    pub first: u64,
    pub len: u64,
}

/// `GsPart`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Pushed {
    len: u32,
    length_at: u32,
    first: [u32; 2],
    number: u32,
    side_words: u32,
    words_log: u32,
    fan_log: u32,
    levels: u32,
    keeps_side: u32,
    lead: u32,
}

/// How a sequence is cut into parts and tiles.
#[derive(Clone, Copy)]
pub struct Tiling {
    pub shape: Shape,
    len: u64,
    /// A power of two.
    pub part_len: u64,
    /// The kernel's `GS_TOTAL_WORDS`.
    total_words: u32,
    /// A launch has at least this many, even if its part needs fewer.
    least_tiles: u64,
    /// How many tiles ahead of the one that it finishes a workgroup publishes.
    lead: u32,
}

impl Tiling {
    /// For arrays of one length, each of which is bound a part at a time.
    pub fn new(arrays: &[Array<'_>], shape: Shape, total_words: u32) -> Self {
        let info = arrays[0].region.block.raw.gpu().info();
        let most_tiles = MOST_TILES.min(info.limits.workgroup_count[0].into())
            - u64::from(tuning::lead(info, u64::MAX));
        let longest = arrays
            .iter()
            .map(|array| array.most_bindable())
            .fold(LONGEST_PART.min(most_tiles * shape.tile()), u64::min);
        Self {
            shape,
            len: arrays[0].len(),
            part_len: longest.max(1).isolate_highest_one(),
            total_words,
            least_tiles: 1,
            lead: 0,
        }
    }

    /// For a kernel that leaves its input as it was, so that it can be read twice.
    pub fn leading(self, info: &DeviceInfo) -> Self {
        Self { lead: tuning::lead(info, self.tiles(self.len.min(self.part_len))), ..self }
    }

    /// Launches enough workgroups to share out this many other things too.
    pub fn with_room_for(self, others: u64) -> Self {
        Self { least_tiles: others.min(self.part_len).div_ceil(self.shape.tile()).max(1), ..self }
    }

    /// There is always one.
    pub fn parts(self) -> impl Iterator<Item = Part> {
        (0..self.len.div_ceil(self.part_len).max(1)).map(move |number| {
            let first = number * self.part_len;
            Part { number: number as u32, first, len: self.part_len.min(self.len - first) }
        })
    }

    pub fn tiles(self, len: u64) -> u64 {
        len.div_ceil(self.shape.tile()).max(self.least_tiles) + u64::from(self.lead)
    }

    /// Upper levels are at most a thirty-second of the lowest each.
    fn words_log(self, tiles: u64) -> u32 {
        ((tiles + tiles / 8) * u64::from(self.total_words + 1)).next_power_of_two().ilog2()
    }

    /// The logarithm of a node's children, and the levels. An invocation reads one node for a tile's total.
    fn tree(self, tiles: u64) -> (u32, u32) {
        let mut trees = (1..).map(|levels| ((self.shape.threads / levels).ilog2(), levels));
        trees
            .find(|(fan_log, levels)| tiles <= 1 << (fan_log * levels))
            .expect("four levels hold any part")
    }
}

pub struct Ledger {
    tiling: Tiling,
    buffer: Buffer<u32>,
}

/// What a launch that uses a ledger is given.
pub struct Launch<'a> {
    pub grid: Grid,
    /// Its first two.
    pub buffers: [Arg<'a>; 2],
    /// Its first push constant.
    pub part: Arg<'static>,
}

impl Stream {
    /// Lends a ledger to `launches`, which must leave it clean if it succeeds.
    pub(super) fn with_ledger(
        &self,
        tiling: Tiling,
        output: Array<'_>,
        launches: impl FnOnce(&Ledger) -> Result<()>,
    ) -> Result<()> {
        let side_words = 1 << tiling.words_log(tiling.tiles(tiling.len.min(tiling.part_len)));
        let ledger = Ledger {
            tiling,
            buffer: self.take_workspace(
                abi::LEDGER_HEADER_WORDS as usize + 2 * side_words,
                output.region,
            )?,
        };
        launches(&ledger).map(|()| self.keep_workspace(ledger.buffer, output.region))
    }
}

impl Ledger {
    pub fn launch<'a>(&'a self, part: Part, length: Length<'a>) -> Launch<'a> {
        self.launch_keeping(part, length, false)
    }

    /// With `keeps_side`, the next launch finds what this one published.
    pub fn launch_keeping<'a>(
        &'a self,
        Part { number, first, len }: Part,
        length: Length<'a>,
        keeps_side: bool,
    ) -> Launch<'a> {
        let (words, tiles) =
            (Array { region: self.buffer.view().region, words: 1 }, self.tiling.tiles(len));
        let ((lengths, length_at), (fan_log, levels)) =
            (length.bind(words), self.tiling.tree(tiles));
        let pushed = Pushed {
            len: len as u32,
            length_at,
            first: [first as u32, (first >> 32) as u32],
            number,
            side_words: (words.len() as u32 - abi::LEDGER_HEADER_WORDS) / 2,
            words_log: self.tiling.words_log(tiles),
            fan_log,
            levels,
            keeps_side: keeps_side.into(),
            lead: self.tiling.lead,
        };
        let buffers = [words.written().0, lengths];
        Launch { grid: Grid::groups(tiles as usize), buffers, part: Value(pushed).into() }
    }
}

/// The constants of `shape.glsl` and `ledger.glsl`, and then the kernel's own.
pub fn constants(stream: &Stream, tiling: Tiling, waits: bool, own: &[u32]) -> Constants {
    let gpu = stream.device().gpu();
    let numbering = if tiling.tiles(tiling.len) == 1 && tiling.len <= tiling.part_len {
        abi::TILE_IS_ALONE
    } else if gpu.starts_in_order() && !waits {
        abi::TILES_GO_BY_ID
    } else {
        abi::TILES_ARE_DRAWN
    };
    let shared = [tiling.shape.threads, tiling.shape.items, numbering, tuning::polls(gpu.info())];
    let is_flat = tiling.lead == 0 && tiling.tiles(tiling.len) <= tiling.shape.threads.into();
    let mut constants = Constants::new();
    for values in [&shared, own] {
        constants.extend((constants.len() as u32..).zip(values.iter().copied()));
    }
    constants.push((12, is_flat.into()));
    constants
}
