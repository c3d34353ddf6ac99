// Sums over a warp, a block and a grid, each in a fixed order.
//
// Blocks are one-dimensional and made of whole warps. A sum that uses shared memory needs a block or
// grid barrier before it is called again.
#pragma once

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

constexpr unsigned WARP = 32, MOST_WARPS = 32;

__device__ inline bool is_first_in_grid() { return blockIdx.x == 0 && threadIdx.x == 0; }

// Every lane gets the answer.
template <class T> __device__ T warp_sum(T value) {
    namespace groups = cooperative_groups;
    return groups::reduce(groups::tiled_partition<WARP>(groups::this_thread_block()), value, groups::plus<T>());
}

// Every thread calls it, and the first warp gets the answer.
template <class T> __device__ T block_sum(T value) {
    __shared__ T warp_sums[MOST_WARPS];
    value = warp_sum(value);
    if (threadIdx.x % WARP == 0) warp_sums[threadIdx.x / WARP] = value;
    __syncthreads();
    return threadIdx.x < WARP ? warp_sum(threadIdx.x < blockDim.x / WARP ? warp_sums[threadIdx.x] : T(0)) : T(0);
}

// A sum over the grid goes through one slot a block: fill them, synchronise the grid, and add them up.
template <class T> __device__ void fill_slot(T* slots, T value) {
    value = block_sum(value);
    if (threadIdx.x == 0) slots[blockIdx.x] = value;
}

// Apart from sum_of_slots, so that a kernel can start other loads while this one is under way.
template <class T> __device__ T share_of_slots(const T* slots) {
    T share = threadIdx.x < gridDim.x ? slots[threadIdx.x] : T(0);
    for (unsigned i = threadIdx.x + blockDim.x; i < gridDim.x; i += blockDim.x) share += slots[i];
    return share;
}

// Every thread calls it, and every thread gets the answer.
template <class T> __device__ T sum_of_slots(T share) {
    __shared__ T warp_sums[MOST_WARPS];
    unsigned holders = min(gridDim.x, blockDim.x), warp = threadIdx.x / WARP;
    if (warp * WARP < holders) {
        share = warp_sum(share);
        if (threadIdx.x % WARP == 0) warp_sums[warp] = share;
    }
    __syncthreads();
    T sum = 0;
    for (unsigned i = 0; i * WARP < holders; i++) sum += warp_sums[i];
    return sum;
}

// The same with no block barrier, at the price of every warp reading every slot.
template <class T> __device__ T warp_sum_of_slots(const T* slots) {
    constexpr unsigned LOADS_IN_FLIGHT = 9;
    T share = 0;
    for (unsigned first = threadIdx.x % WARP; first < gridDim.x; first += LOADS_IN_FLIGHT * WARP) {
        T loaded[LOADS_IN_FLIGHT];
#pragma unroll
        for (unsigned k = 0; k < LOADS_IN_FLIGHT; k++) loaded[k] = first + k * WARP < gridDim.x ? slots[first + k * WARP] : T(0);
#pragma unroll
        for (T value : loaded) share += value;
    }
    return warp_sum(share);
}

__device__ inline unsigned sum_of_words(uint4 words) { return words.x + words.y + words.z + words.w; }
