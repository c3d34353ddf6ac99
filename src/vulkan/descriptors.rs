//! Descriptor sets for one command buffer, on devices that cannot push descriptors.

use std::sync::Arc;

use ash::vk;

use super::{Gpu, Pipeline, failed};
use crate::Result;

const DESCRIPTORS_IN_POOL: u32 = 1024;

/// In the order of [`Descriptor`](crate::shader::Descriptor).
pub(super) const TYPES: [vk::DescriptorType; 6] = [
    vk::DescriptorType::STORAGE_BUFFER,
    vk::DescriptorType::UNIFORM_BUFFER,
    vk::DescriptorType::STORAGE_IMAGE,
    vk::DescriptorType::SAMPLED_IMAGE,
    vk::DescriptorType::SAMPLER,
    vk::DescriptorType::COMBINED_IMAGE_SAMPLER,
];

/// Hands out sets that live until [`Self::reset`].
pub struct DescriptorArena {
    gpu: Arc<Gpu>,
    /// Each pool, and how many descriptors of each type it holds.
    pools: Vec<(vk::DescriptorPool, u32)>,
    current: usize,
    /// Descriptors taken from the current pool. Counting them keeps any allocation from failing.
    taken: u32,
}

impl DescriptorArena {
    pub fn new(gpu: &Arc<Gpu>) -> Self {
        Self { gpu: gpu.clone(), pools: Vec::new(), current: 0, taken: 0 }
    }

    /// A set for a pipeline that has bindings and does not push them.
    pub(super) fn allocate(&mut self, pipeline: &Pipeline) -> Result<vk::DescriptorSet> {
        let needed: u32 = pipeline.bindings.iter().map(|&(_, count)| count as u32).sum();
        while self
            .pools
            .get(self.current)
            .is_some_and(|&(_, capacity)| self.taken + needed > capacity)
        {
            (self.current, self.taken) = (self.current + 1, 0);
        }
        if self.current == self.pools.len() {
            let capacity = needed.max(DESCRIPTORS_IN_POOL);
            let sizes = TYPES.map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: capacity });
            let info =
                vk::DescriptorPoolCreateInfo::default().max_sets(capacity).pool_sizes(&sizes);
            // SAFETY: the sizes are not zero.
            let pool = unsafe { self.gpu.raw.create_descriptor_pool(&info, None) }
                .map_err(failed("vkCreateDescriptorPool"))?;
            self.pools.push((pool, capacity));
        }
        self.taken += needed;
        let layouts = [pipeline.set_layout];
        let info = vk::DescriptorSetAllocateInfo::default()
            .descriptor_pool(self.pools[self.current].0)
            .set_layouts(&layouts);
        // SAFETY: the pool has room, and `&mut self` makes this its only user.
        Ok(unsafe { self.gpu.raw.allocate_descriptor_sets(&info) }
            .map_err(failed("vkAllocateDescriptorSets"))?[0])
    }

    /// # Safety
    ///
    /// No unfinished work may use any of the sets.
    pub unsafe fn reset(&mut self) -> Result<()> {
        for &(pool, _) in self.pools.iter().take(self.current + 1) {
            // SAFETY: the caller vouches that the sets are unused.
            unsafe {
                self.gpu.raw.reset_descriptor_pool(pool, vk::DescriptorPoolResetFlags::empty())
            }
            .map_err(failed("vkResetDescriptorPool"))?;
        }
        (self.current, self.taken) = (0, 0);
        Ok(())
    }
}

impl Drop for DescriptorArena {
    fn drop(&mut self) {
        for &(pool, _) in &self.pools {
            // SAFETY: the owner of the command buffer keeps its arena until the work has ended.
            unsafe { self.gpu.raw.destroy_descriptor_pool(pool, None) };
        }
    }
}
