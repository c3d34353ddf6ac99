//! Keeps the memory of dropped buffers for the next ones, so that allocating in a loop is cheap.
//!
//! A block comes back at once, even if work still uses it. It keeps its history, so the scheduler
//! orders its next user after that work. No such order could protect a graph, which may be replayed at
//! any time, so a block that one holds is not reused.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::engine::{Block, CaptureId, Engine};
use crate::schedule::StreamId;
use crate::vulkan::{Gpu, Memory, RawBuffer, Resource};
use crate::{Error, Feature, Result};

/// Device buffers up to this size are mapped where that can be, which spares staging them.
const SMALL_BYTES: u64 = 64 << 10;
/// The pool keeps at most this fraction of the device's memory.
const BUDGET_DIVISOR: u64 = 4;
/// Busy blocks of one size may pile up to this many bytes, so that uses can overlap. Past it, a
/// stream reuses its own and so runs them in turn.
const BUSY_BYTES: u64 = 128 << 20;
/// And to this number, if it is only the device that has to wait for them.
const BUSY_BLOCKS: u64 = 64;
/// No one stream or capture makes a shelf of busy blocks this long.
const LONG_SHELF: u64 = 4 * BUSY_BLOCKS;
/// Past this many, a shelf is no longer kept in order for the sake of frames in flight.
const MOST_LODGED: usize = 1 << 16;
/// How far along a shelf to look for an idle block. The oldest are the likeliest.
const IDLE_SEARCH: usize = 8;

/// What a block is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Purpose {
    Device,
    Pinned,
    Mapped,
}

/// Who touches a block first, and so who waits if it is still busy.
#[derive(Clone, Copy)]
pub enum FirstUser {
    /// The host, with no stream to wait on: only an idle block will do.
    Host,
    /// The host, in order to feed or drain this stream.
    HostFor(StreamId),
    Stream(StreamId),
    /// A graph, on each of its replays. The block is scratch, which later calls in the capture may reuse.
    Capture(CaptureId),
}

/// Blocks of one kind, with the time that each came back.
type Shelf = VecDeque<(u64, Arc<Block>)>;

#[derive(Default)]
struct Shelves {
    /// By purpose and size.
    by_kind: FxHashMap<(Purpose, u64), Shelf>,
    bytes: u64,
    clock: u64,
}

pub struct Pool {
    gpu: Arc<Gpu>,
    shelves: Mutex<Shelves>,
}

/// No command holds it.
pub fn is_idle(block: &Arc<Block>) -> bool {
    let idle = Arc::strong_count(block) == 1;
    // Pairs with the release in the last command's drop, which came after the device had finished.
    std::sync::atomic::fence(Ordering::Acquire);
    idle
}

/// Rounds up to one of eight sizes between powers of two, which wastes an eighth at most.
fn size_class(bytes: u64) -> Option<u64> {
    let step = (bytes.checked_next_power_of_two()? / 16).max(RawBuffer::ALIGNMENT);
    Some(bytes.max(1).next_multiple_of(step))
}

impl Pool {
    pub fn new(gpu: &Arc<Gpu>) -> Self {
        Self { gpu: gpu.clone(), shelves: Mutex::default() }
    }

    /// A block of at least `bytes`, with unspecified contents.
    pub fn take(
        &self,
        engine: &Engine,
        purpose: Purpose,
        bytes: u64,
        user: FirstUser,
    ) -> Result<Arc<Block>> {
        engine.check_device()?;
        let rounded = size_class(bytes).unwrap_or(bytes);
        let reused = self.reuse(purpose, rounded, user).or_else(|| {
            engine.retire();
            self.reuse(purpose, rounded, user)
        });
        let block =
            reused.map_or_else(|| self.allocate_somehow(engine, purpose, bytes, rounded), Ok)?;
        block.change_owner(if let FirstUser::Capture(capture) = user {
            Some(capture)
        } else {
            None
        });
        Ok(block)
    }

    fn allocate_somehow(
        &self,
        engine: &Engine,
        purpose: Purpose,
        bytes: u64,
        rounded: u64,
    ) -> Result<Arc<Block>> {
        match self.allocate(purpose, rounded) {
            // Rounding up may be all that put it over a limit.
            Err(Error::OutOfMemory { .. } | Error::Limit { .. }) => {
                self.trim();
                let exact =
                    bytes.max(1).checked_next_multiple_of(RawBuffer::ALIGNMENT).unwrap_or(bytes);
                self.allocate(purpose, exact).or_else(|_| {
                    engine.wait_for_queues()?;
                    self.allocate(purpose, exact)
                })
            }
            other => other,
        }
        .map_err(|error| engine.take_note_of(error))
    }

    pub fn give_back(&self, purpose: Purpose, block: Arc<Block>) {
        if block.holds_data_of_graph() {
            return;
        }
        let mut guard = self.shelves.lock();
        let shelves = &mut *guard;
        shelves.clock += 1;
        shelves.bytes += block.raw.bytes();
        shelves
            .by_kind
            .entry((purpose, block.raw.bytes()))
            .or_default()
            .push_back((shelves.clock, block));

        let mut evicted = Vec::new();
        while shelves.bytes > self.gpu.info().memory_bytes / BUDGET_DIVISOR {
            let stocked = shelves.by_kind.values_mut().filter(|shelf| !shelf.is_empty());
            let Some((_, oldest)) =
                stocked.min_by_key(|shelf| shelf[0].0).and_then(VecDeque::pop_front)
            else {
                break;
            };
            shelves.bytes -= oldest.raw.bytes();
            evicted.push(oldest);
        }
        // Freeing is slow, so it happens outside the lock.
        drop(guard);
    }

    /// Lets go of every block. A busy one is freed when its work ends.
    pub fn trim(&self) {
        let all = std::mem::take(&mut *self.shelves.lock());
        drop(all);
    }

    pub fn cached_bytes(&self) -> u64 {
        self.shelves.lock().bytes
    }

    fn reuse(&self, purpose: Purpose, bytes: u64, user: FirstUser) -> Option<Arc<Block>> {
        let shelves = &mut *self.shelves.lock();
        let shelf = shelves.by_kind.get_mut(&(purpose, bytes))?;
        let own_busy = |is_own: &dyn Fn(&Block) -> bool, most: u64| {
            (shelf.len() as u64 >= (BUSY_BYTES / bytes).min(most))
                .then(|| shelf.iter().position(|(_, block)| is_own(block)))?
        };
        let index =
            shelf.iter().take(IDLE_SEARCH).position(|(_, block)| is_idle(block)).or_else(|| {
                match user {
                    FirstUser::Host => None,
                    FirstUser::HostFor(stream) => {
                        own_busy(&|block| block.is_reusable_by(stream), u64::MAX)
                    }
                    FirstUser::Stream(stream) => {
                        own_busy(&|block| block.is_reusable_by(stream), BUSY_BLOCKS)
                    }
                    FirstUser::Capture(capture) => {
                        own_busy(&|block| block.is_scratch_of(capture), BUSY_BLOCKS)
                    }
                }
            });
        let Some(index) = index else {
            // Frames retire in the order that they were recorded, so the oldest block is still the likeliest.
            if shelf.front().is_some_and(|(_, oldest)| oldest.is_lodged())
                && shelf.len() < MOST_LODGED
            {
                return None;
            }
            if shelf.len() as u64 > LONG_SHELF {
                // The scratch of graphs that are kept would otherwise pile up here, and slow every search.
                let is_own = |block: &Block| matches!(user, FirstUser::Capture(capture) if block.is_scratch_of(capture));
                let before = shelf.len();
                shelf.retain(|(_, block)| !block.is_captured() || is_own(block) || is_idle(block));
                shelves.bytes -= (before - shelf.len()) as u64 * bytes;
            }
            // Otherwise a few long-lived busy blocks would hide the idle ones behind them.
            shelf.rotate_left(IDLE_SEARCH.min(shelf.len()));
            return None;
        };
        let (_, block) = shelf.remove(index)?;
        shelves.bytes -= bytes;
        Some(block)
    }

    fn allocate(&self, purpose: Purpose, bytes: u64) -> Result<Arc<Block>> {
        let in_memory = |memory| RawBuffer::new(&self.gpu, memory, bytes);
        let raw = match purpose {
            Purpose::Device
                if bytes <= SMALL_BYTES && self.gpu.info().has(Feature::MappableMemory) =>
            {
                in_memory(Memory::Mapped).or_else(|_| in_memory(Memory::Device))
            }
            Purpose::Device => in_memory(Memory::Device),
            Purpose::Pinned => in_memory(Memory::Pinned),
            Purpose::Mapped => in_memory(Memory::Mapped),
        }?;
        Ok(Arc::new(Block::new(Resource::Buffer(raw), purpose != Purpose::Device)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn size_classes_are_aligned_and_waste_an_eighth_at_most() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let bytes = random.u64(..) >> random.u32(2..64);
            let class = size_class(bytes).unwrap();
            assert!(
                class >= bytes
                    && class.is_multiple_of(256)
                    && class - bytes <= (bytes / 8).max(256),
                "{bytes}"
            );
            assert_eq!(size_class(class), Some(class));
        }
        assert_eq!(size_class(u64::MAX), None);
    }
}
