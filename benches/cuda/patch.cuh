// One step of a stencil on the cells that a thread holds in registers.
//
// An equation gives its `domain`, whether it IS_SOLID (three-dimensional), whether it NEEDS_PREVIOUS
// values, each cell's `start` and `next` value, and whether it IS_DRIVEN by sources and receivers.
#pragma once

#include "common.cuh"

// Four cells along x, moved by one vector load or store.
struct alignas(16) Quad {
    float at[4];
};

__device__ inline int3 moved(int3 cell, int x, int y, int z) { return {cell.x + x, cell.y + y, cell.z + z}; }

// A square or a cube of cells. In memory it has a margin of zeros, so a patch that starts inside
// can be loaded with its halo and no further tests.
struct Domain {
    static constexpr int LARGEST_PATCH = 16, MARGIN = LARGEST_PATCH + 1;
    int side, depth, pitch, plane;

    Domain(size_t side, bool is_solid)
        : side(side), depth(is_solid ? side : 1), pitch(ceil_div(side, 32) * 32), plane(pitch * (side + MARGIN)) {}

    size_t cells() const { return size_t(side) * side * depth; }

    __host__ __device__ int index(int3 cell) const { return cell.z * plane + cell.y * pitch + cell.x; }

    __device__ bool contains(int3 cell) const {
        return unsigned(cell.x) < unsigned(side) && unsigned(cell.y) < unsigned(side) && unsigned(cell.z) < unsigned(depth);
    }
};

// How a block divides its cells: LANES x THREADS_Y x THREADS_Z threads, each with a patch of 4 x ROWS x PLANES.
template <int LANES_, int THREADS_Y_, int ROWS_, int THREADS_Z_ = 1, int PLANES_ = 1> struct Tile {
    static constexpr int LANES = LANES_, THREADS_Y = THREADS_Y_, THREADS_Z = THREADS_Z_, ROWS = ROWS_, PLANES = PLANES_;
    static constexpr int THREADS = LANES * THREADS_Y * THREADS_Z, QUADS = ROWS * PLANES;
    static constexpr int WIDTH = 4 * LANES, HEIGHT = ROWS * THREADS_Y, DEPTH = PLANES * THREADS_Z;
    static_assert(ROWS <= Domain::LARGEST_PATCH && PLANES <= Domain::LARGEST_PATCH);

    struct Patch {
        Quad at[PLANES][ROWS];
    };

    // One cell for each quad of a patch.
    struct alignas(QUADS % 4 == 0 ? 16 : QUADS % 2 == 0 ? 8 : 4) Column {
        float at[PLANES][ROWS];
    };

    // Lanes get their neighbours along x from each other, so only the first and the last use `beside`.
    struct Halo {
        Quad north[PLANES], south[PLANES], below[ROWS], above[ROWS];
        Column beside;
    };

    static dim3 covering(const Domain& domain) {
        return dim3(ceil_div(domain.side, WIDTH), ceil_div(domain.side, HEIGHT), ceil_div(domain.depth, DEPTH));
    }

    __device__ static int3 thread() {
        unsigned line = threadIdx.x / LANES;
        return {int(threadIdx.x % LANES), int(line % THREADS_Y), THREADS_Z == 1 ? 0 : int(line / THREADS_Y)};
    }

    // The first cell of this thread's patch.
    __device__ static int3 corner(uint3 tile) {
        return moved(int3{4 * thread().x, ROWS * thread().y, PLANES * thread().z}, tile.x * WIDTH, tile.y * HEIGHT, tile.z * DEPTH);
    }

    // Calls `visit(y, z)` for each quad, unrolled so that patches stay in registers.
    template <class Visit> __device__ __forceinline__ static void each_quad(Visit visit) {
#pragma unroll
        for (int z = 0; z < PLANES; z++) {
#pragma unroll
            for (int y = 0; y < ROWS; y++) visit(y, z);
        }
    }
};

__device__ inline Quad load_quad(const float* cells) { return *reinterpret_cast<const Quad*>(cells); }

template <class Tile> __device__ typename Tile::Patch load_patch(const Domain& domain, const float* corner) {
    typename Tile::Patch patch;
    Tile::each_quad([&](int y, int z) { patch.at[z][y] = load_quad(corner + domain.index({0, y, z})); });
    return patch;
}

template <class Tile> __device__ void store_patch(const Domain& domain, float* corner, const typename Tile::Patch& patch) {
    Tile::each_quad([&](int y, int z) { *reinterpret_cast<Quad*>(corner + domain.index({0, y, z})) = patch.at[z][y]; });
}

template <class Tile> __device__ void clear_outside(const Domain& domain, int3 corner, typename Tile::Patch& patch) {
    if (domain.contains(corner) && domain.contains(moved(corner, 3, Tile::ROWS - 1, Tile::PLANES - 1))) return;
    Tile::each_quad([&](int y, int z) {
#pragma unroll
        for (int x = 0; x < 4; x++) {
            if (!domain.contains(moved(corner, x, y, z))) patch.at[z][y].at[x] = 0;
        }
    });
}

template <class Tile, class Equation>
__device__ void drive_patch(const Equation& equation, int3 corner, unsigned step, float pulse, typename Tile::Patch& patch) {
#pragma unroll
    for (int y = 0; y < Tile::ROWS; y++) {
        if (!equation.drives_row(corner.y + y)) continue;
#pragma unroll
        for (int z = 0; z < Tile::PLANES; z++) {
            if (!equation.drives_plane(corner.z + z)) continue;
#pragma unroll
            for (int x = 0; x < 4; x++) equation.drive(patch.at[z][y].at[x], moved(corner, x, y, z), step, pulse);
        }
    }
}

// Apart from advance_patch, so that a kernel can load it before it waits for anything.
template <class Equation> __device__ float pulse_at(const Equation& equation, unsigned step) {
    if constexpr (Equation::IS_DRIVEN) return equation.wavelet[step];
    else return 0;
}

// Turns `other` from the patch before `now` into the one after it. Every lane of a warp calls it.
template <class Tile, class Equation>
__device__ __forceinline__ void advance_patch(const Equation& equation, int3 corner, unsigned step, float pulse,
        const typename Tile::Patch& now, const typename Tile::Halo& halo, typename Tile::Patch& other) {
    int lane = Tile::thread().x;
    Tile::each_quad([&](int y, int z) {
        Quad centre = now.at[z][y];
        Quad north = y > 0 ? now.at[z][y - 1] : halo.north[z], south = y + 1 < Tile::ROWS ? now.at[z][y + 1] : halo.south[z];
        Quad below = z > 0 ? now.at[z - 1][y] : halo.below[y], above = z + 1 < Tile::PLANES ? now.at[z + 1][y] : halo.above[y];
        float west = __shfl_up_sync(~0u, centre.at[3], 1), east = __shfl_down_sync(~0u, centre.at[0], 1);
        if (lane == 0) west = halo.beside.at[z][y];
        if (lane == Tile::LANES - 1) east = halo.beside.at[z][y];
        float row[] = {west, centre.at[0], centre.at[1], centre.at[2], centre.at[3], east};
#pragma unroll
        for (int x = 0; x < 4; x++) {
            float around = (north.at[x] + south.at[x]) + (row[x] + row[x + 2]);
            if constexpr (Equation::IS_SOLID) around += below.at[x] + above.at[x];
            float& cell = other.at[z][y].at[x];
            cell = equation.next(centre.at[x], cell, around);
        }
    });
    clear_outside<Tile>(equation.domain, corner, other);
    if constexpr (Equation::IS_DRIVEN) drive_patch<Tile>(equation, corner, step, pulse, other);
}
