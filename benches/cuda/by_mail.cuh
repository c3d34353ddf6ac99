// A flat stencil by gridsync's method: tiles stay on chip, and pass a ring DEPTH cells deep by mail every DEPTH steps.
#pragma once

#include "mail.cuh"
#include "patch.cuh"

// A frame of quads, numbered row by row: its top, its bottom, and then its sides.
template <unsigned WIDTH, unsigned HEIGHT, unsigned DEPTH> struct Frame {
    static constexpr unsigned SIDE = DEPTH / 4, INNER_WIDTH = WIDTH - 2 * SIDE, INNER_HEIGHT = HEIGHT - 2 * DEPTH;
    static constexpr unsigned QUADS = WIDTH * HEIGHT - INNER_WIDTH * INNER_HEIGHT;

    __device__ static bool is_inner_row(unsigned y) { return y >= DEPTH && y < HEIGHT - DEPTH; }

    __device__ static bool surrounds(unsigned x, unsigned y) { return x - SIDE < INNER_WIDTH && is_inner_row(y); }

    __device__ static unsigned number(unsigned x, unsigned y) {
        if (!is_inner_row(y)) return (y < DEPTH ? y : y - INNER_HEIGHT) * WIDTH + x;
        return 2 * DEPTH * WIDTH + (y - DEPTH) * 2 * SIDE + (x < SIDE ? x : x - INNER_WIDTH);
    }

    __device__ static uint2 place(unsigned number) {
        unsigned at_side = number - 2 * DEPTH * WIDTH, x = at_side % (2 * SIDE), y = number / WIDTH;
        if (y < 2 * DEPTH) return {number % WIDTH, y < DEPTH ? y : y + INNER_HEIGHT};
        return {x < SIDE ? x : x + INNER_WIDTH, at_side / (2 * SIDE) + DEPTH};
    }
};

template <class Tile, unsigned DEPTH> struct MailPlan {
    using Ring = Frame<Tile::LANES, Tile::HEIGHT, DEPTH>;
    static constexpr unsigned OWN_WIDTH = Ring::INNER_WIDTH, OWN_HEIGHT = Ring::INNER_HEIGHT;
    using Rim = Frame<OWN_WIDTH, OWN_HEIGHT, DEPTH>;
    static constexpr unsigned ROUNDS = ceil_div(Ring::QUADS, Tile::THREADS), LETTERS = 4 * Rim::QUADS;
};

// Neighbours are mutual, so two turns of mailboxes are enough.
template <class Tile, unsigned DEPTH, class Equation>
__global__ __launch_bounds__(Tile::THREADS) void step_by_mail(Equation equation, const float* start, float* end, Letter* boxes, unsigned steps) {
    using Plan = MailPlan<Tile, DEPTH>;
    using Ring = typename Plan::Ring;
    using Rim = typename Plan::Rim;
    constexpr unsigned THREADS = Tile::THREADS, LANES = Tile::LANES;
    constexpr int ROWS = Tile::ROWS;
    __shared__ Quad tops[2][THREADS], bottoms[2][THREADS], parcels[Ring::QUADS];
    const Domain& domain = equation.domain;
    unsigned own = threadIdx.x, tiles = gridDim.x * gridDim.y, polls = 0, slots[ROWS], wanted[Plan::ROUNDS];
    uint2 origin{blockIdx.x * Plan::OWN_WIDTH - Ring::SIDE, blockIdx.y * Plan::OWN_HEIGHT - DEPTH};
    int3 corner{int(4 * (origin.x + own % LANES)), int(origin.y + own / LANES * ROWS), 0};

    typename Tile::Patch now, next;
    Tile::each_quad([&](int row, int) {
        unsigned x = own % LANES, y = own / LANES * ROWS + row;
        slots[row] = !Ring::surrounds(x, y) ? Ring::number(x, y)
            : Ring::QUADS + (Rim::surrounds(x - Ring::SIDE, y - DEPTH) ? Rim::QUADS : Rim::number(x - Ring::SIDE, y - DEPTH));
        now.at[0][row] = domain.contains(moved(corner, 0, row, 0)) ? load_quad(start + domain.index(moved(corner, 0, row, 0))) : Quad{};
    });
    clear_outside<Tile>(domain, corner, now);
#pragma unroll
    for (unsigned round = 0; round < Plan::ROUNDS; round++) {
        uint2 place = Ring::place(round * THREADS + own);
        unsigned x = origin.x + place.x, y = origin.y + place.y, column = x / Plan::OWN_WIDTH, row = y / Plan::OWN_HEIGHT;
        bool is_there = round * THREADS + own < Ring::QUADS && column < gridDim.x && row < gridDim.y;
        wanted[round] = is_there ? (row * gridDim.x + column) * Plan::LETTERS + Rim::number(x % Plan::OWN_WIDTH, y % Plan::OWN_HEIGHT) : ~0u;
    }

    for (unsigned turn = 1;; turn++) {
#pragma unroll
        for (unsigned step = 0; step < DEPTH; step++) {
            tops[step % 2][own] = now.at[0][0];
            bottoms[step % 2][own] = now.at[0][ROWS - 1];
            __syncthreads();
            Quad above = bottoms[step % 2][(own + THREADS - LANES) % THREADS], beneath = tops[step % 2][(own + LANES) % THREADS];
            Tile::each_quad([&](int y, int) {
                Quad centre = now.at[0][y], north = y > 0 ? now.at[0][y - 1] : above, south = y + 1 < ROWS ? now.at[0][y + 1] : beneath;
                float row[] = {__shfl_up_sync(~0u, centre.at[3], 1), centre.at[0], centre.at[1], centre.at[2], centre.at[3], __shfl_down_sync(~0u, centre.at[0], 1)};
                bool is_inside = unsigned(corner.y + y) < unsigned(domain.side) && unsigned(corner.x) < unsigned(domain.side);
#pragma unroll
                for (int x = 0; x < 4; x++) {
                    next.at[0][y].at[x] = is_inside ? equation.next(row[x + 1], 0, (north.at[x] + south.at[x]) + (row[x] + row[x + 2])) : row[x + 1];
                }
            });
            now = next;
        }
        if (turn * DEPTH >= steps) break;

        Letter* of_turn = &boxes[turn % 2 * tiles * Plan::LETTERS];
        Tile::each_quad([&](int row, int) {
            if (slots[row] - Ring::QUADS < Rim::QUADS) parcels[slots[row] - Ring::QUADS] = now.at[0][row];
        });
        __syncthreads();
        for (unsigned parcel = own; parcel < Rim::QUADS; parcel += THREADS) {
            Quad quad = parcels[parcel];
#pragma unroll
            for (int x = 0; x < 4; x++) post(of_turn[(blockIdx.y * gridDim.x + blockIdx.x) * Plan::LETTERS + x * Rim::QUADS + parcel], __float_as_uint(quad.at[x]), turn);
        }
#pragma unroll
        for (unsigned round = 0; round < Plan::ROUNDS; round++) {
            unsigned words[4] = {};
            if (wanted[round] != ~0u) receive(&of_turn[wanted[round]], Rim::QUADS, turn, words, polls);
            if (round * THREADS + own < Ring::QUADS) {
                parcels[round * THREADS + own] = {__uint_as_float(words[0]), __uint_as_float(words[1]), __uint_as_float(words[2]), __uint_as_float(words[3])};
            }
        }
        __syncthreads();
        Tile::each_quad([&](int row, int) {
            if (slots[row] < Ring::QUADS) now.at[0][row] = parcels[slots[row]];
        });
    }
    Tile::each_quad([&](int row, int) {
        int3 cell = moved(corner, 0, row, 0);
        if (slots[row] >= Ring::QUADS && domain.contains(cell)) *reinterpret_cast<Quad*>(end + domain.index(cell)) = now.at[0][row];
    });
}
