// Stencil kernels that read the field from global memory and write it back at every step.
#pragma once

#include <cooperative_groups.h>

#include "dispatch.cuh"
#include "patch.cuh"

template <class Tile, class Equation> __device__ typename Tile::Halo load_halo(const Domain& domain, int corner_x, const float* corner) {
    typename Tile::Halo halo{};
    int lane = Tile::thread().x;
    bool looks_aside = lane == 0 ? corner_x > 0 : lane == Tile::LANES - 1 && corner_x + 4 < domain.side;
    Tile::each_quad([&](int y, int z) {
        const float* quad = corner + domain.index({0, y, z});
        if (y == 0) halo.north[z] = load_quad(quad - domain.pitch);
        if (y == Tile::ROWS - 1) halo.south[z] = load_quad(quad + domain.pitch);
        if (Equation::IS_SOLID && z == 0) halo.below[y] = load_quad(quad - domain.plane);
        if (Equation::IS_SOLID && z == Tile::PLANES - 1) halo.above[y] = load_quad(quad + domain.plane);
        if (looks_aside) halo.beside.at[z][y] = quad[lane == 0 ? -1 : 4];
    });
    return halo;
}

// All loads come before any store. That keeps them in flight together without __restrict__, whose
// read-only loads would be wrong for data that changes while the kernel is running.
template <class Tile, class Equation>
__device__ __forceinline__ void step_tile(const Equation& equation, uint3 tile, const float* now, float* other, unsigned step) {
    const Domain& domain = equation.domain;
    int3 corner = Tile::corner(tile);
    int at = domain.index(corner);
    float pulse = pulse_at(equation, step);
    typename Tile::Patch patch{}, next{};
    typename Tile::Halo halo{};
    if (domain.contains(corner)) {
        patch = load_patch<Tile>(domain, now + at);
        halo = load_halo<Tile, Equation>(domain, corner.x, now + at);
        if (Equation::NEEDS_PREVIOUS) next = load_patch<Tile>(domain, other + at);
    }
    advance_patch<Tile>(equation, corner, step, pulse, patch, halo, next);
    if (domain.contains(corner)) store_patch<Tile>(domain, other + at, next);
}

template <class Tile, class Equation>
__global__ void __launch_bounds__(Tile::THREADS) step_once(Equation equation, const float* now, float* other, unsigned step, Mode mode) {
    wait_for_previous_kernel(mode);
    step_tile<Tile>(equation, blockIdx, now, other, step);
}

__device__ inline uint3 nth_tile(unsigned n, dim3 tiles) { return {n % tiles.x, n / tiles.x % tiles.y, n / tiles.x / tiles.y}; }

// Adds with carries, which spares each tile the divisions of nth_tile.
__device__ inline uint3 later_tile(uint3 tile, uint3 stride, dim3 tiles) {
    tile = {tile.x + stride.x, tile.y + stride.y, tile.z + stride.z};
    if (tile.x >= tiles.x) tile.x -= tiles.x, tile.y++;
    if (tile.y >= tiles.y) tile.y -= tiles.y, tile.z++;
    return tile;
}

template <class Tile, class Equation>
__global__ void __launch_bounds__(Tile::THREADS) step_cooperatively(Equation equation, float* even, float* odd, dim3 tiles, unsigned steps) {
    uint3 first = nth_tile(blockIdx.x, tiles), stride = nth_tile(gridDim.x, tiles);
    for (unsigned step = 0; step < steps; step++) {
        for (uint3 tile = first; tile.z < tiles.z; tile = later_tile(tile, stride, tiles)) {
            step_tile<Tile>(equation, tile, step % 2 ? odd : even, step % 2 ? even : odd, step);
        }
        cooperative_groups::this_grid().sync();
    }
}
