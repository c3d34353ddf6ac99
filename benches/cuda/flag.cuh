// A counter that one block raises and another waits for, with release and acquire at device scope.
#pragma once

#include <cuda/atomic>

#include "common.cuh"

// Set by a wait that lasts for seconds. It ends every other wait too, so that nothing hangs the GPU.
__device__ unsigned a_wait_gave_up;

inline bool all_waits_were_answered() {
    unsigned gave_up;
    CUDA(cudaDeviceSynchronize());
    CUDA(cudaMemcpyFromSymbol(&gave_up, a_wait_gave_up, sizeof gave_up));
    return !gave_up;
}

// A cache line each, so that polling one does not slow another.
struct alignas(128) Flag {
    cuda::atomic<unsigned, cuda::thread_scope_device> count;

    // After a block barrier, this publishes what the whole block did. It falls to the last thread,
    // which leaves the first free to begin the next wait.
    __device__ void raise_to(unsigned value) {
        if (threadIdx.x == blockDim.x - 1) count.store(value, cuda::memory_order_release);
    }

    // Every thread of the block calls it.
    __device__ void wait_for(unsigned least) const {
        constexpr unsigned POLLS_BETWEEN_CHECKS = 256, MOST_POLLS = 1 << 23;
        if (threadIdx.x == 0) {
            for (unsigned polls = 1; count.load(cuda::memory_order_acquire) < least; polls++) {
                if (polls % POLLS_BETWEEN_CHECKS == 0 && atomicOr(&a_wait_gave_up, unsigned(polls >= MOST_POLLS))) break;
            }
        }
        __syncthreads();
    }
};
