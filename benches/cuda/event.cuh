// Twins of the event rows.
#pragma once

#include "launch.cuh"

constexpr unsigned STIR_THREADS = 256, X_BLOCKS = 32;

__host__ __device__ inline unsigned stirred(unsigned x, size_t rounds) {
    for (unsigned round = 0; round < unsigned(rounds); round += 16) {
        for (unsigned k = 0; k < 16; k++) x = (x ^ x >> 15) * 0x85ebca6bu + 1;
    }
    return x;
}

__global__ void stir(unsigned* values, unsigned rounds) {
    unsigned i = blockIdx.x * STIR_THREADS + threadIdx.x;
    values[i] = stirred(values[i], rounds);
}

inline void hop(const Job& job) {
    Counter counters[2];
    Event events[2];
    counters[0].stream.time(job, "cuda-stream", [&] {
        for (size_t turn = 0; turn < job.count; turn++) {
            counters[turn % 2].launch();
            events[turn % 2].record(counters[turn % 2].stream);
            events[turn % 2].hold(counters[1 - turn % 2].stream);
        }
    });
    for (const Counter& counter : counters) EXPECT(counter.value() == job.count / 2 * job.batches());
}

inline void x_pattern(const Job& job) {
    auto seeds = noise(X_BLOCKS * STIR_THREADS);
    auto on_a = upload(seeds), on_b = upload(seeds);
    Stream a, b;
    Event a1;
    b.time(job, "cuda-stream", [&] {
        stir<<<X_BLOCKS, STIR_THREADS, 0, a>>>(on_a.get(), job.size);
        stir<<<X_BLOCKS, STIR_THREADS, 0, b>>>(on_b.get(), job.size);
        a1.record(a);
        stir<<<X_BLOCKS, STIR_THREADS, 0, a>>>(on_a.get(), job.size);
        a1.hold(b);
        stir<<<X_BLOCKS, STIR_THREADS, 0, b>>>(on_b.get(), job.size);
        a.synchronize();
    });
    unsigned expected = stirred(seeds.back(), job.size * 2 * job.batches());
    EXPECT(download(on_a.get(), seeds.size()).back() == expected && download(on_b.get(), seeds.size()).back() == expected);
}

// With as many rounds as make each kernel take the job's size in microseconds.
inline void x_pattern_timed(const Job& job) {
    const Job trial{20, 26000, 3};
    Stream stream;
    auto values = device_zeros<unsigned>(X_BLOCKS * STIR_THREADS);
    double each = trial.median([&] {
        for (size_t i = 0; i < trial.count; i++) stir<<<X_BLOCKS, STIR_THREADS, 0, stream>>>(values.get(), trial.size);
        stream.synchronize();
    });
    x_pattern({job.count, (size_t(trial.size * job.size / each) + 15) / 16 * 16, job.samples});
}
