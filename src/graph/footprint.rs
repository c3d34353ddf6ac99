//! Which steps of a section touch which bytes. It says what a replay is ordered by, and whether a step
//! can take other buffers without a new schedule.

use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use crate::engine::{Block, Region, Use};
use crate::schedule::Mode;

struct Touch {
    step: usize,
    range: Range<u64>,
    writes: bool,
}

struct Touches {
    block: Arc<Block>,
    by_steps: SmallVec<Touch, 1>,
    /// The ranges that are read, then those that are written, each as few as will do. Empty when outdated.
    merged: SmallVec<(bool, Range<u64>), 1>,
}

pub struct Footprint {
    /// In the order of their first uses, which is also the quickest order to visit them in.
    blocks: IndexMap<usize, Touches, FxBuildHasher>,
    /// The uses that updates have looked at since the last replay.
    pub searched: usize,
}

fn key(region: &Region) -> usize {
    Arc::as_ptr(&region.block).addr()
}

impl Footprint {
    pub fn with_room_for(blocks: usize) -> Self {
        Self { blocks: IndexMap::with_capacity_and_hasher(blocks, FxBuildHasher), searched: 0 }
    }

    pub fn shrink_to_fit(&mut self) {
        self.blocks.shrink_to(2 * self.blocks.len());
    }

    pub fn add(&mut self, step: usize, region: &Region, mode: Mode) {
        let new = || Touches {
            block: region.block.clone(),
            by_steps: SmallVec::new(),
            merged: SmallVec::new(),
        };
        let touches = self.blocks.entry(key(region)).or_insert_with(new);
        touches.by_steps.push(Touch { step, range: region.range(), writes: mode.writes() });
        touches.merged.clear();
    }

    /// Takes back one [`Self::add`].
    pub fn remove(&mut self, step: usize, region: &Region, mode: Mode) {
        let Some(touches) = self.blocks.get_mut(&key(region)) else { return };
        let is_it = |touch: &Touch| {
            (touch.step, &touch.range, touch.writes) == (step, &region.range(), mode.writes())
        };
        if let Some(index) = touches.by_steps.iter().position(is_it) {
            touches.by_steps.swap_remove(index);
            touches.merged.clear();
        }
        if touches.by_steps.is_empty() {
            self.blocks.swap_remove(&key(region));
        }
    }

    /// How many uses there are of the region's block, each of which a search looks at.
    pub fn crowd(&self, region: &Region) -> usize {
        self.blocks.get(&key(region)).map_or(0, |touches| touches.by_steps.len())
    }

    /// The steps that such a use would conflict with.
    pub fn conflicts(&self, region: &Region, mode: Mode) -> impl Iterator<Item = usize> {
        let range = region.range();
        let touches =
            self.blocks.get(&key(region)).into_iter().flat_map(|touches| &touches.by_steps);
        touches
            .filter(move |touch| {
                (touch.writes || mode.writes())
                    && touch.range.start < range.end
                    && range.start < touch.range.end
            })
            .map(|touch| touch.step)
    }

    /// What all the steps do, taken as one command.
    pub fn add_uses(&mut self, uses: &mut Vec<Use>) {
        self.searched = 0;
        uses.reserve(self.blocks.len());
        for touches in self.blocks.values_mut() {
            touches.merge();
            for &(writes, Range { start, end }) in &touches.merged {
                let region =
                    Region { block: touches.block.clone(), offset: start, bytes: end - start };
                uses.push((region, if writes { Mode::Update } else { Mode::Read }));
            }
        }
    }
}

impl Touches {
    fn merge(&mut self) {
        let Self { by_steps, merged, .. } = self;
        if !merged.is_empty() {
            return;
        }
        by_steps.iter().for_each(|touch| merged.push((touch.writes, touch.range.clone())));
        merged.sort_unstable_by_key(|(writes, range)| (*writes, range.start));
        merged.dedup_by(|(writes, range), (earlier_writes, earlier)| {
            let is_joined = writes == earlier_writes && range.start <= earlier.end;
            earlier.end = if is_joined { earlier.end.max(range.end) } else { earlier.end };
            is_joined
        });
        merged.shrink_to_fit();
    }
}
