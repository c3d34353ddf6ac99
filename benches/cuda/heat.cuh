// Twins of the heat rows: the five-point heat equation on a square, with zeros outside it.
#pragma once

#include "stencil.cuh"

struct Heat {
    static constexpr bool IS_SOLID = false, NEEDS_PREVIOUS = false, IS_DRIVEN = false;
    Domain domain;
    float rate, keep;

    __device__ float start(int3 cell) const { return fraction_at(cell.y * domain.side + cell.x); }

    // Fused by hand, so that every kernel rounds alike.
    __device__ float next(float now, float, float around) const { return fmaf(keep, now, rate * around); }
};

// A warp holds ROWS rows of 128 cells.
template <int WARPS, int ROWS> using Strips = Tile<32, WARPS, ROWS>;

inline void heat(const Job& job) {
    constexpr float RATE = 0.2f;
    Simulation simulation(job, Heat{Domain(job.size, Heat::IS_SOLID), RATE, 1 - 4 * RATE});
    simulation.time_in_memory<Strips<4, 1>, Strips<8, 1>, Strips<16, 1>, Strips<4, 2>, Strips<8, 2>, Strips<32, 2>, Strips<4, 4>,
        Strips<8, 4>, Strips<16, 4>, Strips<8, 8>>();
    simulation.time_on_chip<Strips<4, 1>, Strips<8, 1>, Strips<4, 2>, Strips<8, 2>, Strips<16, 2>, Strips<32, 2>, Strips<8, 4>,
        Strips<16, 4>, Strips<8, 8>, Strips<16, 8>>();
    simulation.time_ported<Strips<16, 2>, Strips<16, 4>, Strips<22, 4>>(Strips<8, 4>(), Strips<16, 4>(), Strips<12, 8>());
}
