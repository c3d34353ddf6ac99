// Twins of the wave rows: the seven-point wave equation in a cube, with a source and a line of receivers.
#pragma once

#include "stencil.cuh"

struct Wave {
    static constexpr bool IS_SOLID = true, NEEDS_PREVIOUS = true, IS_DRIVEN = true;
    Domain domain;
    float courant_squared;
    const float* wavelet;
    float* traces;
    int middle = domain.side / 2, receivers_z = domain.side / 4;

    __device__ float start(int3) const { return 0; }

    // Fused by hand, so that every kernel rounds alike.
    __device__ float next(float now, float previous, float around) const {
        return fmaf(courant_squared, fmaf(-6.f, now, around), fmaf(2.f, now, -previous));
    }

    __device__ bool drives_row(int y) const { return y == middle; }
    __device__ bool drives_plane(int z) const { return z == middle || z == receivers_z; }

    __device__ void drive(float& value, int3 cell, unsigned step, float pulse) const {
        if (cell.y == middle && cell.z == middle && cell.x == middle) value += pulse;
        if (cell.y == middle && cell.z == receivers_z && cell.x < domain.side) traces[step * domain.side + cell.x] = value;
    }
};

inline std::vector<float> ricker_wavelet(size_t steps) {
    constexpr float PEAK_STEP = 60, WIDTH_IN_STEPS = 15;
    std::vector<float> wavelet(steps);
    for (size_t step = 0; step < steps; step++) {
        float time = (step - PEAK_STEP) / WIDTH_IN_STEPS;
        wavelet[step] = (1 - 2 * time * time) * std::exp(-time * time);
    }
    return wavelet;
}

inline void wave(const Job& job) {
    size_t traces_len = job.count * job.size;
    auto wavelet = upload(ricker_wavelet(job.count)), traces = device_zeros<float>(traces_len);
    Simulation simulation(job, Wave{Domain(job.size, Wave::IS_SOLID), 0.25f, wavelet.get(), traces.get()}, traces.get(), traces_len);
    simulation.time_in_memory<Tile<32, 4, 1, 2, 1>, Tile<32, 8, 1, 4, 1>, Tile<32, 8, 1, 1, 2>, Tile<32, 8, 1, 2, 2>,
        Tile<32, 4, 1, 1, 4>, Tile<32, 8, 1, 1, 4>, Tile<32, 4, 2, 2, 2>, Tile<32, 4, 2, 4, 2>>();
    // Narrow tiles are closer to cubes, so they have fewer edge cells to exchange.
    // The last two spill a few words, but their extra warps may hide more latency than that costs.
    simulation.time_on_chip<Tile<32, 4, 2, 2, 2>, Tile<32, 4, 2, 2, 4>, Tile<32, 4, 3, 3, 3>, Tile<32, 4, 4, 2, 4>, Tile<16, 4, 4, 4, 4>,
        Tile<8, 8, 4, 4, 4>, Tile<32, 8, 2, 2, 4>, Tile<8, 16, 2, 4, 4>>();
}
