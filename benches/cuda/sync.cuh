// Twins of the sync rows.
#pragma once

#include <cooperative_groups.h>

#include "common.cuh"

__global__ void relay(unsigned* cells, unsigned* right, unsigned rounds) {
    auto grid = cooperative_groups::this_grid();
    unsigned size = gridDim.x, neighbour = (blockIdx.x + 1) % size, seen = 0;
    for (unsigned round = 1; round <= rounds; round++) {
        if (threadIdx.x == 0) cells[round % 2 * size + blockIdx.x] = round;
        grid.sync();
        if (threadIdx.x == 32) seen += cells[round % 2 * size + neighbour] == round;
    }
    if (threadIdx.x == 32) atomicAdd(right, seen);
}

inline void grid_barrier(const Job& job) {
    Stream stream;
    auto cells = device_zeros<unsigned>(2 * job.size), right = device_zeros<unsigned>(1);
    unsigned *cells_at = cells.get(), *right_at = right.get(), rounds = job.count;
    void* args[] = {&cells_at, &right_at, &rounds};
    stream.time(job, "cuda-cooperative", [&] {
        CUDA(cudaLaunchCooperativeKernel((void*)relay, job.size, 256, args, 0, stream));
    });
    EXPECT(download(right_at, 1)[0] == job.size * job.count * job.batches());
}
