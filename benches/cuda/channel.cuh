// Twin of the channel row: a producer and a consumer fused into one kernel around a ring, in the same blocks or in their own.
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

template <unsigned THREADS> struct Item {
    static constexpr unsigned EACH = Ring::ITEM_QUADS / THREADS;
    uint4 quads[EACH];

    __device__ explicit Item(unsigned item) {
#pragma unroll
        for (unsigned k = 0; k < EACH; k++) {
            unsigned word = item * Ring::ITEM_WORDS + 4 * (k * THREADS + threadIdx.x);
            quads[k] = {noise_at(word), noise_at(word + 1), noise_at(word + 2), noise_at(word + 3)};
        }
    }

    __device__ void fill(uint4* slot) const {
#pragma unroll
        for (unsigned k = 0; k < EACH; k++) slot[k * THREADS + threadIdx.x] = quads[k];
        __syncthreads();
    }

    // Another block's writes are not in this one's first cache.
    template <bool IS_OWN> __device__ static unsigned sum_of(const uint4* slot) {
        unsigned sum = 0;
#pragma unroll
        for (unsigned k = 0; k < EACH; k++) {
            const uint4* quad = &slot[k * THREADS + threadIdx.x];
            sum += sum_of_words(IS_OWN ? *quad : __ldcg(quad));
        }
        return block_sum(sum);
    }
};

template <unsigned THREADS> __device__ void produce_item(Ring& ring, unsigned number, unsigned index) {
    unsigned slot = number % Ring::SLOTS;
    Item<THREADS> item(index);
    if (number >= Ring::SLOTS) ring.drained[slot].wait_for(number - Ring::SLOTS + 1);
    item.fill(ring.items[slot]);
    ring.filled[slot].raise_to(number + 1);
}

template <unsigned THREADS> __device__ void consume_item(Ring& ring, unsigned number, unsigned& item_sum) {
    unsigned slot = number % Ring::SLOTS;
    ring.filled[slot].wait_for(number + 1);
    unsigned sum = Item<THREADS>::template sum_of<false>(ring.items[slot]);
    ring.drained[slot].raise_to(number + 1);
    if (threadIdx.x == 0) item_sum = sum;
}

// Each block fills and empties a slot of its own, as gridsync does.
template <unsigned THREADS> __global__ void __launch_bounds__(THREADS) take_turns(Ring* ring, unsigned items, unsigned* sums) {
    for (unsigned item = blockIdx.x; item < items; item += gridDim.x) {
        Item<THREADS>{item}.fill(ring->items[blockIdx.x]);
        unsigned sum = Item<THREADS>::template sum_of<true>(ring->items[blockIdx.x]);
        if (threadIdx.x == 0) sums[item] = sum;
        __syncthreads();
    }
}

// The first half of the grid produces and the second consumes, so all of it must be resident.
template <unsigned THREADS>
__global__ void __launch_bounds__(THREADS) pass_items(Ring* ring, unsigned first_number, unsigned items, unsigned* sums) {
    unsigned pairs = gridDim.x / 2;
    for (unsigned item = blockIdx.x % pairs; item < items; item += pairs) {
        if (blockIdx.x < pairs) produce_item<THREADS>(*ring, first_number + item, item);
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
    auto add_runs = [&](auto kernel, auto in_turns, unsigned threads) {
        runs.push_back([&, in_turns, launch = Launch{stream, Ring::SLOTS, threads, Mode::Plain}] {
            for (size_t i = 0; i < job.count; i++) launch(in_turns, ring.get(), items, sums.get());
        });
        for (unsigned wanted : {Ring::SLOTS / 4, Ring::SLOTS / 2, multiprocessors(), Ring::SLOTS}) {
            unsigned pairs = std::min(wanted, resident_blocks(kernel, threads) / 2);
            runs.push_back([&, kernel, launch = Launch{stream, 2 * pairs, threads, Mode::Cooperative}] {
                for (size_t i = 0; i < job.count; i++, passed += items) launch(kernel, ring.get(), passed, items, sums.get());
            });
        }
    };
    add_runs(pass_items<128>, take_turns<128>, 128);
    add_runs(pass_items<256>, take_turns<256>, 256);
    add_runs(pass_items<512>, take_turns<512>, 512);
    Run run = fastest(stream, runs);
    stream.clear(sums.get(), items);
    stream.time(job, "cuda-fused", run);

    std::vector<unsigned> expected(items);
    for (size_t word = 0; word < job.size; word++) expected[word / Ring::ITEM_WORDS] += noise_at(word);
    EXPECT(all_waits_were_answered());
    EXPECT(download(sums.get(), items) == expected);
}
