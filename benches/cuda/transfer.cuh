// Twins of the transfer rows.
#pragma once

#include "event.cuh"

inline void copy_words(unsigned* to, const unsigned* from, size_t len, cudaStream_t stream) {
    CUDA(cudaMemcpyAsync(to, from, len * sizeof(unsigned), cudaMemcpyDefault, stream));
}

inline Owned<unsigned> pinned_noise(size_t len) {
    auto memory = pinned<unsigned>(len);
    auto data = noise(len);
    std::copy(data.begin(), data.end(), memory.get());
    return memory;
}

inline void up_and_down(const Job& job, const unsigned* input, unsigned* output) {
    Stream stream;
    auto on_device = device_zeros<unsigned>(job.size);
    stream.time(job, "cuda-stream", [&] {
        copy_words(on_device.get(), input, job.size, stream);
        copy_words(output, on_device.get(), job.size, stream);
    });
    EXPECT(std::equal(input, input + job.size, output));
}

inline void pinned_transfer(const Job& job) {
    up_and_down(job, pinned_noise(job.size).get(), pinned<unsigned>(job.size).get());
}

inline void pageable_transfer(const Job& job) {
    up_and_down(job, noise(job.size).data(), std::vector<unsigned>(job.size).data());
}

inline void overlap(const Job& job) {
    constexpr size_t CHUNKS = 16, ROUNDS = 64;
    size_t len = job.size / CHUNKS;
    auto input = pinned_noise(job.size), output = pinned<unsigned>(job.size), on_device = device_zeros<unsigned>(job.size);
    Stream up, compute, down;
    Event uploaded, computed;
    down.time(job, "cuda-stream", [&] {
        for (size_t at = 0; at < job.size; at += len) {
            copy_words(&on_device[at], &input[at], len, up);
            uploaded.record(up);
            uploaded.hold(compute);
            stir<<<len / STIR_THREADS, STIR_THREADS, 0, compute>>>(&on_device[at], ROUNDS);
            computed.record(compute);
            computed.hold(down);
            copy_words(&output[at], &on_device[at], len, down);
        }
    });
    for (size_t i = 0; i < job.size; i += 1009) EXPECT(output[i] == stirred(input[i], ROUNDS));
}

inline void device_copy(const Job& job) {
    Stream stream;
    auto data = noise(job.size);
    auto source = upload(data), target = device_zeros<unsigned>(job.size);
    stream.time(job, "cuda-stream", [&] {
        for (size_t i = 0; i < job.count; i++) copy_words(target.get(), source.get(), job.size, stream);
    });
    EXPECT(download(target.get(), job.size) == data);
}

inline void device_fill(const Job& job) {
    Stream stream;
    auto target = device_zeros<unsigned>(job.size);
    stream.time(job, "cuda-stream", [&] {
        for (size_t i = 0; i < job.count; i++) CUDA(cudaMemsetAsync(target.get(), 0x5a, job.size * sizeof(unsigned), stream));
    });
    EXPECT(download(target.get(), job.size) == std::vector<unsigned>(job.size, 0x5a5a5a5a));
}
