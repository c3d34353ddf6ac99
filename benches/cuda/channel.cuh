// Twin of the channel row: producer and consumer blocks fused into one kernel around a ring.
#pragma once

#include "collective.cuh"
#include "dispatch.cuh"
#include "flag.cuh"
#include "tuning.cuh"

// Items are numbered on from one launch to the next, so the flags never need clearing.
struct Ring {
    static constexpr unsigned SLOTS = 256, ITEM_WORDS = 4096, ITEM_QUADS = ITEM_WORDS / 4;

    uint4 items[SLOTS][ITEM_QUADS];
    // One more than the number of the last item that went into each slot, and that came out of it.
    Flag filled[SLOTS], drained[SLOTS];
};

template <unsigned THREADS> __device__ void produce_item(Ring& ring, unsigned number, unsigned first_word) {
    constexpr unsigned EACH = Ring::ITEM_QUADS / THREADS;
    unsigned slot = number % Ring::SLOTS;
    uint4 quads[EACH];
#pragma unroll
    for (unsigned k = 0; k < EACH; k++) {
        unsigned word = first_word + 4 * (k * THREADS + threadIdx.x);
        quads[k] = {noise_at(word), noise_at(word + 1), noise_at(word + 2), noise_at(word + 3)};
    }
    if (number >= Ring::SLOTS) ring.drained[slot].wait_for(number - Ring::SLOTS + 1);
#pragma unroll
    for (unsigned k = 0; k < EACH; k++) ring.items[slot][k * THREADS + threadIdx.x] = quads[k];
    __syncthreads();
    ring.filled[slot].raise_to(number + 1);
}

template <unsigned THREADS> __device__ void consume_item(Ring& ring, unsigned number, unsigned& item_sum) {
    unsigned slot = number % Ring::SLOTS, sum = 0;
    ring.filled[slot].wait_for(number + 1);
#pragma unroll
    for (unsigned k = 0; k < Ring::ITEM_QUADS / THREADS; k++) sum += sum_of_words(__ldcg(&ring.items[slot][k * THREADS + threadIdx.x]));
    sum = block_sum(sum);
    ring.drained[slot].raise_to(number + 1);
    if (threadIdx.x == 0) item_sum = sum;
}

// The first half of the grid produces and the second consumes, so all of it must be resident.
template <unsigned THREADS>
__global__ void __launch_bounds__(THREADS) pass_items(Ring* ring, unsigned first_number, unsigned items, unsigned* sums) {
    unsigned pairs = gridDim.x / 2;
    for (unsigned item = blockIdx.x % pairs; item < items; item += pairs) {
        if (blockIdx.x < pairs) produce_item<THREADS>(*ring, first_number + item, item * Ring::ITEM_WORDS);
        else consume_item<THREADS>(*ring, first_number + item, sums[item]);
    }
}

inline void channel(const Job& job) {
    if (job.size % Ring::ITEM_WORDS) fail("channel", "the size must be a whole number of items");
    Stream stream;
    unsigned items = job.size / Ring::ITEM_WORDS, passed = 0;
    auto ring = device_zeros<Ring>(1);
    auto sums = device_zeros<unsigned>(items);

    std::vector<Run> runs;
    auto add_runs = [&](auto kernel, unsigned threads) {
        for (unsigned wanted : {Ring::SLOTS / 4, Ring::SLOTS / 2, multiprocessors(), Ring::SLOTS}) {
            unsigned pairs = std::min(wanted, resident_blocks(kernel, threads) / 2);
            runs.push_back([&, kernel, launch = Launch{stream, 2 * pairs, threads, Mode::Cooperative}] {
                for (size_t i = 0; i < job.count; i++, passed += items) launch(kernel, ring.get(), passed, items, sums.get());
            });
        }
    };
    add_runs(pass_items<128>, 128);
    add_runs(pass_items<256>, 256);
    add_runs(pass_items<512>, 512);
    Run run = fastest(stream, runs);
    stream.clear(sums.get(), items);
    stream.time(job, "cuda-fused", run);

    std::vector<unsigned> expected(items);
    for (size_t word = 0; word < job.size; word++) expected[word / Ring::ITEM_WORDS] += noise_at(word);
    EXPECT(all_waits_were_answered());
    EXPECT(download(sums.get(), items) == expected);
}
