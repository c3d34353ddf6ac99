// Twins of the three ways to finish a sum: a second kernel, a flag, and the last block to arrive.
#pragma once

#include <numeric>

#include "collective.cuh"
#include "dispatch.cuh"
#include "flag.cuh"

constexpr unsigned SUM_BLOCKS = 256, SUM_THREADS = 128;

// Each kernel leaves the counters at zero for the next.
struct SumScratch {
    Flag finished;
    unsigned partials[SUM_BLOCKS];
    unsigned tickets;
};

__device__ inline void write_partial(const uint4* __restrict__ values, unsigned quads, unsigned* partials) {
    // Signed, so that the compiler can count the turns and issue several loads at once.
    constexpr int STRIDE = SUM_BLOCKS * SUM_THREADS;
    unsigned sum = 0;
#pragma unroll 8
    for (int i = blockIdx.x * SUM_THREADS + threadIdx.x; i < int(quads); i += STRIDE) sum += sum_of_words(values[i]);
    fill_slot(partials, sum);
}

__device__ inline void write_total(const unsigned* partials, unsigned* total) {
    unsigned sum = 0;
#pragma unroll
    for (unsigned k = 0; k < SUM_BLOCKS / SUM_THREADS; k++) sum += __ldcg(&partials[k * SUM_THREADS + threadIdx.x]);
    sum = block_sum(sum);
    if (threadIdx.x == 0) *total = sum;
}

__device__ inline bool draws_last_ticket(SumScratch* scratch) { return atomicInc(&scratch->tickets, SUM_BLOCKS - 1) == SUM_BLOCKS - 1; }

__global__ void __launch_bounds__(SUM_THREADS, 1) sum_to_partials(const uint4* values, unsigned quads, SumScratch* scratch) {
    write_partial(values, quads, scratch->partials);
}

__global__ void sum_partials(const SumScratch* scratch, unsigned* total) { write_total(scratch->partials, total); }

// The block that starts last may wait for the others, since they are all running by then.
__global__ void __launch_bounds__(SUM_THREADS, 1) sum_by_flag(const uint4* values, unsigned quads, SumScratch* scratch, unsigned* total) {
    bool is_last = threadIdx.x == 0 && draws_last_ticket(scratch);
    write_partial(values, quads, scratch->partials);
    if (threadIdx.x == 0) scratch->finished.count.fetch_add(1, cuda::memory_order_release);
    if (!__syncthreads_or(is_last)) return;
    scratch->finished.wait_for(SUM_BLOCKS);
    write_total(scratch->partials, total);
    if (threadIdx.x == 0) scratch->finished.count.store(0, cuda::memory_order_relaxed);
}

__global__ void __launch_bounds__(SUM_THREADS, 1) sum_by_last_block(const uint4* values, unsigned quads, SumScratch* scratch, unsigned* total) {
    write_partial(values, quads, scratch->partials);
    bool is_last = false;
    if (threadIdx.x == 0) {
        __threadfence();
        is_last = draws_last_ticket(scratch);
        if (is_last) cuda::atomic_thread_fence(cuda::memory_order_acquire, cuda::thread_scope_device);
    }
    if (__syncthreads_or(is_last)) write_total(scratch->partials, total);
}

// Times `sum(launch, values, quads, scratch, total)`, where `launch` starts the full grid.
template <class Sum> void time_sums(const Job& job, Sum sum) {
    Stream stream;
    auto data = noise(job.size);
    std::vector<unsigned> expected(job.count, std::accumulate(data.begin(), data.end(), 0u));
    unsigned quads = ceil_div(job.size, 4);
    data.resize(4 * size_t(quads));
    auto values = upload(data), totals = device_zeros<unsigned>(job.count);
    auto scratch = device_zeros<SumScratch>(1);
    Run work = [&] {
        for (size_t i = 0; i < job.count; i++) {
            sum(Launch{stream, SUM_BLOCKS, SUM_THREADS}, reinterpret_cast<const uint4*>(values.get()), quads, scratch.get(), &totals[i]);
        }
    };
    for (const auto& [peer, run] : {std::pair{"cuda-stream", work}, std::pair{"cuda-graph", stream.capture(work)}}) {
        stream.clear(totals.get(), job.count);
        stream.time(job, peer, run);
        EXPECT(all_waits_were_answered());
        EXPECT(download(totals.get(), job.count) == expected);
    }
}

inline void sum_split(const Job& job) {
    time_sums(job, [](Launch launch, const uint4* values, unsigned quads, SumScratch* scratch, unsigned* total) {
        launch(sum_to_partials, values, quads, scratch);
        Launch{launch.stream, 1, SUM_THREADS}(sum_partials, scratch, total);
    });
}

inline void sum_flag(const Job& job) {
    time_sums(job, [](Launch launch, auto... args) { launch(sum_by_flag, args...); });
}

inline void sum_last(const Job& job) {
    time_sums(job, [](Launch launch, auto... args) { launch(sum_by_last_block, args...); });
}
