// Twin of the flag row: a kernel hands words to a running kernel on another stream.
#pragma once

#include "collective.cuh"
#include "dispatch.cuh"
#include "flag.cuh"

__global__ void give_words(uint4* payload, unsigned quads, Flag* given, unsigned round) {
    for (unsigned i = threadIdx.x; i < quads; i += blockDim.x) {
        unsigned word = round + 4 * i;
        payload[i] = {word, word + 1, word + 2, word + 3};
    }
    __syncthreads();
    given->raise_to(round + 1);
}

__global__ void take_words(const uint4* payload, unsigned quads, const Flag* given, unsigned round, unsigned* total) {
    given->wait_for(round + 1);
    unsigned sum = 0;
    for (unsigned i = threadIdx.x; i < quads; i += blockDim.x) sum += sum_of_words(payload[i]);
    sum = warp_sum(sum);
    if (threadIdx.x % WARP == 0) atomicAdd(total, sum);
}

inline void hand_off(const Job& job) {
    constexpr unsigned THREADS = 256;
    if (job.size % 4) fail("flag", "the size must be a multiple of 4");
    Stream producer, consumer;
    Event taken;
    unsigned quads = job.size / 4, round = 0;
    auto payload = device_zeros<uint4>(quads);
    auto given = device_zeros<Flag>(1);
    auto total = device_zeros<unsigned>(1);
    consumer.time(job, "cuda-stream", [&] {
        for (size_t i = 0; i < job.count; i++, round++) {
            // The producer goes first: loading it lazily behind a spinning consumer would deadlock.
            Launch{producer, 1, THREADS}(give_words, payload.get(), quads, given.get(), round);
            Launch{consumer, 1, THREADS}(take_words, payload.get(), quads, given.get(), round, total.get());
            taken.record(consumer);
            taken.hold(producer);
        }
    });
    auto sum_below = [](size_t end) { return end * (end - 1) / 2; };
    EXPECT(all_waits_were_answered());
    EXPECT(download(total.get(), 1)[0] == unsigned(job.size * sum_below(round) + round * sum_below(job.size)));
}
