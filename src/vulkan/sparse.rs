//! Buffers larger than one allocation may be. NVIDIA's limit, for one, is just under 4 GiB.

use ash::vk;
use gpu_allocator::vulkan::Allocation;

use super::{Gpu, failed};
use crate::Result;

/// Binds the pieces to a sparse buffer, end to end, and waits until that is done.
///
/// # Safety
///
/// The buffer must be sparse and unused. The pieces must meet its requirements and add up to its size.
pub(super) unsafe fn bind(gpu: &Gpu, buffer: vk::Buffer, pieces: &[Allocation]) -> Result<()> {
    let mut end = 0;
    let binds: Vec<_> = (pieces.iter())
        .map(|piece| {
            end += piece.size();
            // SAFETY: the memory is only bound, and stays the allocator's to free.
            let memory = unsafe { piece.memory() };
            vk::SparseMemoryBind::default()
                .resource_offset(end - piece.size())
                .size(piece.size())
                .memory(memory)
                .memory_offset(piece.offset())
        })
        .collect();
    let buffers = [vk::SparseBufferMemoryBindInfo::default().buffer(buffer).binds(&binds)];
    let info = [vk::BindSparseInfo::default().buffer_binds(&buffers)];

    // SAFETY: the caller vouches for the binds. The queue supports them and is locked for the call,
    // and the fence is destroyed only once nothing can signal it.
    unsafe {
        let done = gpu
            .raw
            .create_fence(&vk::FenceCreateInfo::default(), None)
            .map_err(failed("vkCreateFence"))?;
        let queue = gpu.raw.get_device_queue(gpu.adapter.compute.index, 0);
        let guard = gpu.queue_guard.lock();
        let bound = gpu.raw.queue_bind_sparse(queue, &info, done);
        drop(guard);
        let bound = bound.and_then(|()| gpu.raw.wait_for_fences(&[done], true, u64::MAX));
        gpu.raw.destroy_fence(done, None);
        bound.map_err(failed("vkQueueBindSparse"))
    }
}
