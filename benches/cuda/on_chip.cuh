// Stencil kernels that keep the field in registers from step to step, and exchange only edges.
#pragma once

#include <cooperative_groups.h>

#include "dispatch.cuh"
#include "patch.cuh"

// The edges of one block's patches. There are two sets, so that one step's can be written while
// a slower neighbour still reads those of the step before.
template <class Tile, class Equation> struct Edges {
    struct Set {
        Quad faces[2 * Tile::PLANES + (Equation::IS_SOLID ? 2 * Tile::ROWS : 0)][Tile::THREADS];
        typename Tile::Column columns[2][Tile::THREADS / Tile::LANES];
    } sets[2];
};

// Passes edges through shared memory within a block, and through global memory between blocks.
// A barrier over all of `blocks` must come between `send` and `receive`.
template <class Tile, class Equation> class Exchange {
    using BlockEdges = Edges<Tile, Equation>;
    using Column = typename Tile::Column;

    // Where a thread and its neighbour on one side leave their edges for each other, in the first set.
    template <class T> struct Link {
        T *out, *in;
        bool has_neighbour;

        __device__ static T& of_set(T* first, int set) {
            return *reinterpret_cast<T*>(reinterpret_cast<char*>(first) + set * sizeof(typename BlockEdges::Set));
        }
        __device__ void send(int set, int face, const T& value) const {
            if (has_neighbour) of_set(out + face * Tile::THREADS, set) = value;
        }
        __device__ T receive(int set, int face) const { return of_set(in + face * Tile::THREADS, set); }
    };

    struct Position {
        int index, count, stride;

        __device__ bool has_neighbour(int way) const { return unsigned(index + way) < unsigned(count); }
    };

    Link<Quad> north, south, below, above;
    Link<Column> beside;

    // With no neighbour, a thread reads a place in shared memory that is never written and stays zero.
    __device__ static Link<Quad> link(BlockEdges* shared, BlockEdges* global, Position thread, Position block, int way, int out_face, int in_face) {
        bool within = thread.has_neighbour(way), across = !within && block.has_neighbour(way);
        int neighbour = int(threadIdx.x) + way * thread.stride * (within ? 1 : 1 - thread.count);
        BlockEdges *own = across ? global : shared, *theirs = across ? global + way * block.stride : shared;
        return {&own->sets[0].faces[out_face][threadIdx.x], &theirs->sets[0].faces[in_face][neighbour], within || across};
    }

public:
    __device__ Exchange(BlockEdges* all_blocks, uint3 block, dim3 blocks) {
        extern __shared__ Quad shared_quads[];
        auto* shared = reinterpret_cast<BlockEdges*>(shared_quads);
        for (auto& set : shared->sets) {
            for (auto& face : set.faces) face[threadIdx.x] = {};
        }

        int3 thread = Tile::thread();
        Position block_x{int(block.x), int(blocks.x), 1};
        Position block_y{int(block.y), int(blocks.y), int(blocks.x)}, thread_y{thread.y, Tile::THREADS_Y, Tile::LANES};
        Position block_z{int(block.z), int(blocks.z), int(blocks.x * blocks.y)}, thread_z{thread.z, Tile::THREADS_Z, Tile::LANES * Tile::THREADS_Y};
        BlockEdges* global = all_blocks + block_z.index * block_z.stride + block_y.index * block_y.stride + block_x.index;

        constexpr int NORTH = 0, SOUTH = Tile::PLANES, BELOW = 2 * Tile::PLANES, ABOVE = BELOW + Tile::ROWS;
        north = link(shared, global, thread_y, block_y, -1, NORTH, SOUTH);
        south = link(shared, global, thread_y, block_y, 1, SOUTH, NORTH);
        if constexpr (Equation::IS_SOLID) {
            below = link(shared, global, thread_z, block_z, -1, BELOW, ABOVE);
            above = link(shared, global, thread_z, block_z, 1, ABOVE, BELOW);
        }

        int way = thread.x == 0 ? -1 : 1, line = threadIdx.x / Tile::LANES;
        beside = {};
        if ((thread.x == 0 || thread.x == Tile::LANES - 1) && block_x.has_neighbour(way)) {
            beside = {&global->sets[0].columns[way > 0][line], &global[way].sets[0].columns[way < 0][line], true};
        }
    }

    __device__ __forceinline__ void send(int set, const typename Tile::Patch& patch) const {
        Column column;
        Tile::each_quad([&](int y, int z) {
            Quad quad = patch.at[z][y];
            if (y == 0) north.send(set, z, quad);
            if (y == Tile::ROWS - 1) south.send(set, z, quad);
            if (Equation::IS_SOLID && z == 0) below.send(set, y, quad);
            if (Equation::IS_SOLID && z == Tile::PLANES - 1) above.send(set, y, quad);
            column.at[z][y] = Tile::thread().x == 0 ? quad.at[0] : quad.at[3];
        });
        beside.send(set, 0, column);
    }

    __device__ __forceinline__ typename Tile::Halo receive(int set) const {
        typename Tile::Halo halo{};
        if (beside.has_neighbour) halo.beside = beside.receive(set, 0);
        Tile::each_quad([&](int y, int z) {
            if (y == 0) halo.north[z] = north.receive(set, z);
            if (y == Tile::ROWS - 1) halo.south[z] = south.receive(set, z);
            if (Equation::IS_SOLID && z == 0) halo.below[y] = below.receive(set, y);
            if (Equation::IS_SOLID && z == Tile::PLANES - 1) halo.above[y] = above.receive(set, y);
        });
        return halo;
    }
};

// Steps go in pairs, so that the two patches swap roles without being copied.
template <class Tile, class Equation, class Group>
__device__ __forceinline__ void step_in_registers(const Equation& equation, const Exchange<Tile, Equation>& exchange, const Group& group,
        int3 corner, unsigned steps, typename Tile::Patch (&patches)[2]) {
    for (unsigned pair = 0; pair < steps; pair += 2) {
#pragma unroll
        for (int set = 0; set < 2; set++) {
            float pulse = pulse_at(equation, pair + set);
            exchange.send(set, patches[set]);
            group.sync();
            corner = {unhoisted(corner.x), unhoisted(corner.y), Equation::IS_SOLID ? unhoisted(corner.z) : 0};
            advance_patch<Tile>(equation, corner, pair + set, pulse, patches[set], exchange.receive(set), patches[1 - set]);
        }
    }
}

template <class Tile, class Equation>
__global__ void __launch_bounds__(Tile::THREADS, 1) step_on_chip(Equation equation, float* even, float* odd, Edges<Tile, Equation>* edges, unsigned steps) {
    const Domain& domain = equation.domain;
    int3 corner = Tile::corner(blockIdx);
    int at = domain.index(corner);
    typename Tile::Patch patches[2]{};
    if (domain.contains(corner)) {
        patches[0] = load_patch<Tile>(domain, even + at);
        if (Equation::NEEDS_PREVIOUS) patches[1] = load_patch<Tile>(domain, odd + at);
    }
    Exchange<Tile, Equation> exchange(edges, blockIdx, gridDim);
    step_in_registers(equation, exchange, cooperative_groups::this_grid(), corner, steps, patches);
    if (domain.contains(corner)) {
        store_patch<Tile>(domain, even + at, patches[0]);
        if (Equation::NEEDS_PREVIOUS) store_patch<Tile>(domain, odd + at, patches[1]);
    }
}

// Several steps a launch on overlapping tiles. Each step spoils one more cell of a tile's rim, which is not stored.
template <class Tile, int STEPS, class Equation>
__global__ void __launch_bounds__(Tile::THREADS) step_blocked(Equation equation, const float* now, float* later, Mode mode) {
    static_assert(!Equation::IS_SOLID && !Equation::NEEDS_PREVIOUS && !Equation::IS_DRIVEN);
    static_assert(STEPS % 4 == 0 && STEPS % Tile::ROWS == 0, "the rim must be whole patches");
    const Domain& domain = equation.domain;
    int3 in_tile = Tile::corner({0, 0, 0});
    int3 corner = moved(in_tile, int(blockIdx.x) * (Tile::WIDTH - 2 * STEPS) - STEPS, int(blockIdx.y) * (Tile::HEIGHT - 2 * STEPS) - STEPS, 0);
    bool in_rim = in_tile.x < STEPS || in_tile.x >= Tile::WIDTH - STEPS || in_tile.y < STEPS || in_tile.y >= Tile::HEIGHT - STEPS;
    Exchange<Tile, Equation> exchange(nullptr, {0, 0, 0}, dim3(1));
    typename Tile::Patch patches[2]{};
    wait_for_previous_kernel(mode);
    if (domain.contains(corner)) patches[0] = load_patch<Tile>(domain, now + domain.index(corner));
    step_in_registers(equation, exchange, cooperative_groups::this_thread_block(), corner, STEPS, patches);
    if (domain.contains(corner) && !in_rim) store_patch<Tile>(domain, later + domain.index(corner), patches[0]);
}
