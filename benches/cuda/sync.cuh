// Twins of the rows in which all blocks meet: the barrier and the all-reduce.
#pragma once

#include <type_traits>

#include "collective.cuh"
#include "dispatch.cuh"
#include "tuning.cuh"

constexpr unsigned MEETING_THREADS = 256;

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
    Launch launch{stream, dim3(job.size), MEETING_THREADS, Mode::Cooperative};
    stream.time(job, "cuda-cooperative", [&] { launch(relay, cells.get(), right.get(), job.count); });
    EXPECT(download(right.get(), 1)[0] == job.size * job.count * job.batches());
}

// The ways to sum one value from each block. Every thread calls `sum`, and every thread gets the answer.

// Three totals take turns, so that one can be cleared while nobody reads it or adds to it.
struct ByAtomics {
    static constexpr unsigned TOTALS = 3, APART = 32;

    __device__ static unsigned sum(unsigned value, unsigned* totals, unsigned round) {
        unsigned* total = &totals[round % TOTALS * APART];
        if (threadIdx.x == 0) atomicAdd(total, value);
        if (is_first_in_grid()) totals[(round + 1) % TOTALS * APART] = 0;
        cooperative_groups::this_grid().sync();
        return *total;
    }
};

template <bool EACH_WARP_ADDS> struct BySlots {
    template <class T> __device__ static T sum(T value, T* both_sets, unsigned round) {
        T* slots = &both_sets[round % 2 * ceil_div(gridDim.x, WARP) * WARP];
        if (threadIdx.x == 0) slots[blockIdx.x] = value;
        cooperative_groups::this_grid().sync();
        return EACH_WARP_ADDS ? warp_sum_of_slots(slots) : sum_of_slots(share_of_slots(slots));
    }
};

template <class Way, class T> __global__ void all_reduce_rounds(T* scratch, unsigned* always_right, unsigned rounds) {
    unsigned sum_of_indices = gridDim.x * (gridDim.x - 1) / 2, right = 0;
    for (unsigned round = 0; round < rounds; round++) {
        // Floats stay small enough to add exactly.
        unsigned base = std::is_integral_v<T> ? round : round % 1024;
        right += Way::sum(T(base + blockIdx.x), scratch, round) == T(base * gridDim.x + sum_of_indices);
    }
    if (right == rounds) atomicAdd(always_right, 1);
}

template <class T, class... Ways> void all_reduce(const Job& job) {
    constexpr size_t TRIAL_ROUNDS = 2000;
    Stream stream;
    size_t scratch_len = 2 * job.size + ByAtomics::TOTALS * ByAtomics::APART;
    auto scratch = device_zeros<T>(scratch_len);
    auto always_right = device_zeros<unsigned>(1);
    auto variant = [&](auto kernel) -> Variant {
        return [&, kernel](size_t rounds) -> Run {
            if (job.size > resident_blocks(kernel, MEETING_THREADS)) return {};
            return [&, kernel, rounds] {
                stream.clear(scratch.get(), scratch_len);
                Launch{stream, dim3(job.size), MEETING_THREADS, Mode::Cooperative}(kernel, scratch.get(), always_right.get(), rounds);
            };
        };
    };
    Run run = fastest(stream, {variant(all_reduce_rounds<Ways, T>)...}, TRIAL_ROUNDS, job.count);
    if (!run) return;
    stream.clear(always_right.get(), 1);
    stream.time(job, "cuda-cooperative", run);
    EXPECT(download(always_right.get(), 1)[0] == job.size * MEETING_THREADS * job.batches());
}

inline void all_reduce_u32(const Job& job) { all_reduce<unsigned, ByAtomics, BySlots<true>, BySlots<false>>(job); }

// Without atomics, which would add in a different order each time.
inline void all_reduce_f32(const Job& job) { all_reduce<float, BySlots<true>, BySlots<false>>(job); }
