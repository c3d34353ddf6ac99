// Twins of the sort rows.
#pragma once

#include <cub/device/device_radix_sort.cuh>

#include "primitive.cuh"

struct Noise {
    __device__ unsigned operator()(unsigned i) const { return noise_at(i); }
};

struct Skewed {
    __device__ unsigned operator()(unsigned i) const { return noise_at(i) >> noise_at(~i) % 32; }
};

template <class T> __device__ unsigned hash_of(T key) {
    uint64_t bits = 0;
    memcpy(&bits, &key, sizeof key);
    return noise_at(unsigned(bits) + noise_at(bits >> 32));
}

template <class T> void time_sort_keys(const Job& job, Owned<T> source) {
    auto result = device_zeros<T>(job.size);
    T *in = source.get(), *out = result.get();
    time_primitive(job, [&](void* scratch, size_t& bytes, cudaStream_t stream) {
        return cub::DeviceRadixSort::SortKeys(scratch, bytes, in, out, int(job.size), 0, 8 * sizeof(T), stream);
    });
    auto ascends = [=] __device__(unsigned i) { return i == 0 || out[i - 1] <= out[i]; };
    auto hash_change = [=] __device__(unsigned i) { return hash_of(out[i]) - hash_of(in[i]); };
    EXPECT(holds_for_all(job.size, ascends) && total_of(job.size, hash_change) == 0);
}

inline void sort_keys_u32(const Job& job) { time_sort_keys(job, device_noise<unsigned>(job.size)); }

inline void sort_keys_skewed(const Job& job) { time_sort_keys(job, generate<unsigned>(job.size, Skewed{})); }

inline void sort_keys_f32(const Job& job) {
    time_sort_keys(job, generate<float>(job.size, [] __device__(unsigned i) { return float(int(noise_at(i))); }));
}

inline void sort_keys_u64(const Job& job) {
    time_sort_keys(job, generate<uint64_t>(job.size, [] __device__(unsigned i) { return joined(noise_at(2 * i), noise_at(2 * i + 1)); }));
}

struct Pairs {
    Owned<unsigned> keys, values;
};

inline Pairs zero_pairs(size_t len) { return {device_zeros<unsigned>(len), device_zeros<unsigned>(len)}; }

// Each value is its key's index.
template <class KeyAt = Noise> Pairs noise_pairs(size_t len) {
    return {generate<unsigned>(len, KeyAt{}), generate<unsigned>(len, [] __device__(unsigned i) { return i; })};
}

inline auto pair_sort(const Pairs& in, const Pairs& out, size_t len) {
    return [&in, &out, len](void* scratch, size_t& bytes, cudaStream_t stream) {
        return cub::DeviceRadixSort::SortPairs(scratch, bytes, in.keys.get(), out.keys.get(), in.values.get(), out.values.get(),
                                               int(len), 0, 32, stream);
    };
}

// Whether these are `len` different pairs of noise_pairs(source_len), in the order that a stable sort gives.
template <class KeyAt = Noise> bool is_stably_sorted(const Pairs& pairs, size_t len, size_t source_len) {
    const unsigned *keys = pairs.keys.get(), *values = pairs.values.get();
    return holds_for_all(len, [=] __device__(unsigned i) {
        bool ascends = i == 0 || joined(keys[i - 1], values[i - 1]) < joined(keys[i], values[i]);
        return ascends && values[i] < source_len && keys[i] == KeyAt{}(values[i]);
    });
}

template <class KeyAt> void sort_pairs(const Job& job) {
    Pairs source = noise_pairs<KeyAt>(job.size), result = zero_pairs(job.size);
    time_primitive(job, pair_sort(source, result, job.size));
    EXPECT(is_stably_sorted<KeyAt>(result, job.size, job.size));
}
