//! Recording into a command buffer that is the application's.

use std::sync::Arc;

use ash::vk::{self, AccessFlags2 as Access, PipelineStageFlags2 as Stages};
use parking_lot::Mutex;

use super::descriptors::DescriptorArena;
use super::{Gpu, Recorder};
use crate::Result;

/// What the application's own commands do to buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BufferUse {
    /// Where in the pipeline they do it. The queue must support these.
    pub stages: Stages,
    /// How they read or write.
    pub access: Access,
}

impl BufferUse {
    /// Nothing at all.
    pub const NONE: Self = Self { stages: Stages::NONE, access: Access::NONE };
    /// Anything. This is always right, and lets nothing overlap.
    pub const ANY: Self =
        Self::new(&[Stages::ALL_COMMANDS], &[Access::MEMORY_READ, Access::MEMORY_WRITE]);
    /// Draws read them: as arguments, indices, vertices, or from a shader.
    pub const DRAW: Self = Self::new(&[Stages::ALL_GRAPHICS], &[Access::MEMORY_READ]);

    const OURS: Self = Self::new(
        &[Stages::DRAW_INDIRECT, Stages::COMPUTE_SHADER, Stages::ALL_TRANSFER],
        &[Access::MEMORY_READ, Access::MEMORY_WRITE],
    );

    const fn new(mut stages: &[Stages], mut accesses: &[Access]) -> Self {
        let (mut stage_bits, mut access_bits) = (0, 0);
        while let [first, rest @ ..] = stages {
            (stage_bits, stages) = (stage_bits | first.as_raw(), rest);
        }
        while let [first, rest @ ..] = accesses {
            (access_bits, accesses) = (access_bits | first.as_raw(), rest);
        }
        Self { stages: Stages::from_raw(stage_bits), access: Access::from_raw(access_bits) }
    }

    fn and_ours(self) -> Self {
        Self { stages: self.stages | Self::OURS.stages, access: self.access | Self::OURS.access }
    }

    fn barrier_before(self, later: Self) -> vk::MemoryBarrier2<'static> {
        vk::MemoryBarrier2::default()
            .src_stage_mask(self.stages)
            .src_access_mask(self.access)
            .dst_stage_mask(later.stages)
            .dst_access_mask(later.access)
    }
}

/// Keeps the descriptors of one device's retired recordings for the next.
#[derive(Default)]
pub struct Guests(Arc<Mutex<Vec<DescriptorArena>>>);

/// The descriptors of commands in the application's buffer.
pub struct Guest {
    /// `None` only while it is being dropped.
    descriptors: Option<DescriptorArena>,
    home: Arc<Mutex<Vec<DescriptorArena>>>,
}

impl Guests {
    /// The commands follow those before them that are gridsync's or as `before`, and lead later ones likewise.
    ///
    /// # Safety
    ///
    /// `raw` must be recording for a compute queue of `gpu`, which is the same in every call, and be used by nothing else
    /// meanwhile. The result must be kept until it has run.
    pub unsafe fn record(
        &self,
        gpu: &Arc<Gpu>,
        raw: vk::CommandBuffer,
        [before, after]: [BufferUse; 2],
        record: impl FnOnce(&mut Recorder<'_>) -> Result<()>,
    ) -> Result<Guest> {
        let spare = self.0.lock().pop();
        let mut guest = Guest { descriptors: None, home: self.0.clone() };
        let descriptors =
            guest.descriptors.insert(spare.unwrap_or_else(|| DescriptorArena::new(gpu)));
        // SAFETY: spare descriptors are of a guest that was dropped, so had run. The caller vouches for the rest.
        let mut recorder = unsafe {
            descriptors.reset()?;
            Recorder::new(gpu, raw, descriptors, true)
        };
        recorder.memory_barrier(before.and_ours().barrier_before(BufferUse::OURS));
        record(&mut recorder)?;
        recorder.memory_barrier(BufferUse::OURS.barrier_before(after.and_ours()));
        drop(recorder);
        Ok(guest)
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        self.home.lock().extend(self.descriptors.take());
    }
}
