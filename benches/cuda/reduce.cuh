// Twins of the reduce rows: CUB, with its scratch allocated beforehand.
#pragma once

#include <cub/device/device_reduce.cuh>
#include <numeric>

#include "common.cuh"

template <class T, class Reduce> void time_reduce(const Job& job, const std::vector<T>& data, T expected, Reduce reduce) {
    Stream stream;
    auto source = upload(data), result = device_zeros<T>(1);
    size_t scratch_bytes = 0;
    CUDA(reduce(nullptr, scratch_bytes, source.get(), result.get(), int(data.size()), stream.raw));
    auto scratch = device_zeros<char>(scratch_bytes);
    auto work = [&] {
        for (size_t i = 0; i < job.count; i++) {
            CUDA(reduce(scratch.get(), scratch_bytes, source.get(), result.get(), int(data.size()), stream.raw));
        }
    };
    stream.time(job, "cuda-stream", work);
    stream.time_graph(job, "cuda-graph", work);
    EXPECT(download(result.get(), 1)[0] == expected);
}

template <class T> void time_sum(const Job& job, const std::vector<T>& data) {
    T expected = std::accumulate(data.begin(), data.end(), T(0));
    time_reduce(job, data, expected, [](auto&&... args) { return cub::DeviceReduce::Sum(args...); });
}

inline void sum_u32(const Job& job) { time_sum(job, noise(job.size)); }

inline void sum_f64(const Job& job) {
    std::vector<double> data;
    for (unsigned word : noise(job.size)) data.push_back(word >> 16);
    time_sum(job, data);
}

inline void max_f32(const Job& job) {
    std::vector<float> data;
    for (unsigned word : noise(job.size)) data.push_back(float(int(word)));
    float expected = *std::max_element(data.begin(), data.end());
    time_reduce(job, data, expected, [](auto&&... args) { return cub::DeviceReduce::Max(args...); });
}
