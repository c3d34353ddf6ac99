// Conjugate gradient on any CSR matrix, in two phases an iteration.
//
// `turn` finds the new direction p, and `descend` moves along it. Carrying q = A p as A r + beta q
// means that blocks need only each other's r, which spares a third synchronisation.
#pragma once

#include "collective.cuh"
#include "dispatch.cuh"

// Every thread works out the same one.
template <class Real> struct Progress {
    Real rr = 1, small_enough = 0;
    unsigned iterations = 0;
    bool is_done = false;
};

// The vectors and row starts are padded with empty rows to a whole number of batches.
template <class Real> struct System {
    unsigned rows, most_iterations;
    Real tolerance;
    const unsigned *row_starts, *columns;
    const Real *values, *b;
    Real *x, *r, *p, *q, *rr_slots, *pq_slots;
    // Two, so that no kernel of a graph writes the one that its other blocks still read.
    Progress<Real> *before_turn, *after_turn;

    // Begins an iteration unless the solve is over, and returns beta. A NaN ends it too.
    __device__ Real advance(Progress<Real>& progress, Real rr) const {
        Real beta = rr / progress.rr;
        if (progress.iterations == 0) progress.small_enough = tolerance * tolerance * rr;
        progress.is_done = !(rr > progress.small_enough) || progress.iterations >= most_iterations;
        progress.iterations += !progress.is_done;
        progress.rr = rr;
        return beta;
    }
};

// The rows that a block works on at once, ROWS to a thread.
template <class Real_, unsigned THREADS_, unsigned ROWS> struct Batch {
    using Real = Real_;
    static constexpr unsigned THREADS = THREADS_, LEN = THREADS * ROWS;

    unsigned index;

    __device__ bool exists(const System<Real>& system) const { return index * LEN < system.rows; }
    __device__ bool is_blocks_first() const { return index == blockIdx.x; }
    __device__ unsigned row(unsigned k) const { return index * LEN + k * THREADS + threadIdx.x; }

    template <class Visit> __device__ __forceinline__ static void each_row(Visit visit) {
#pragma unroll
        for (unsigned k = 0; k < ROWS; k++) visit(k);
    }

    // One thread's part of a vector.
    struct Part {
        Real at[ROWS];

        __device__ Part plus(Real scale, const Part& other) const {
            Part sum;
            each_row([&](unsigned k) { sum.at[k] = at[k] + scale * other.at[k]; });
            return sum;
        }

        __device__ Real dot(const Part& other) const {
            Real sum = 0;
            each_row([&](unsigned k) { sum += at[k] * other.at[k]; });
            return sum;
        }
    };

    __device__ Part load(const Real* vector) const {
        Part part;
        each_row([&](unsigned k) { part.at[k] = vector[row(k)]; });
        return part;
    }

    __device__ void store(Real* vector, const Part& part) const {
        each_row([&](unsigned k) { vector[row(k)] = part.at[k]; });
    }

    // The first entries of a thread's rows, in registers so that their loads overlap. Shorter rows
    // are filled with zeros, and the rest of a longer row is read from memory each time.
    struct Entries {
        static constexpr unsigned HELD = 5;
        unsigned columns[ROWS][HELD];
        Real values[ROWS][HELD];
        bool has_longer_row = false;
    };

    __device__ __forceinline__ Entries load_entries(const System<Real>& system) const {
        Entries entries;
        each_row([&](unsigned k) {
            unsigned first = __ldg(&system.row_starts[row(k)]), len = __ldg(&system.row_starts[row(k) + 1]) - first;
            entries.has_longer_row |= len > Entries::HELD;
#pragma unroll
            for (unsigned i = 0; i < Entries::HELD; i++) {
                entries.columns[k][i] = i < len ? __ldg(system.columns + first + i) : row(k);
                entries.values[k][i] = i < len ? __ldg(system.values + first + i) : Real(0);
            }
        });
        return entries;
    }

    __device__ __forceinline__ Part times_residual(const System<Real>& system, const Entries& entries) const {
        Part product{};
        each_row([&](unsigned k) {
#pragma unroll
            for (unsigned i = 0; i < Entries::HELD; i++) product.at[k] += entries.values[k][i] * system.r[unhoisted(entries.columns[k][i])];
        });
        if (!entries.has_longer_row) return product;
        each_row([&](unsigned k) {
            const unsigned* starts = &system.row_starts[unhoisted(row(k))];
#pragma unroll 1
            for (unsigned i = starts[0] + Entries::HELD; i < starts[1]; i++) {
                product.at[k] += system.values[i] * system.r[system.columns[i]];
            }
        });
        return product;
    }
};

// The phases on vectors in global memory. Each block needs at least one batch, and starts that batch's
// loads before it adds up the slots, so that the two waits overlap.

template <class Batch, class Real> __device__ void begin(const System<Real>& system) {
    Real rr = 0;
    for (Batch batch{blockIdx.x}; batch.exists(system); batch.index += gridDim.x) {
        auto b = batch.load(system.b);
        batch.store(system.r, b);
        batch.store(system.x, {});
        batch.store(system.p, {});
        batch.store(system.q, {});
        rr += b.dot(b);
    }
    fill_slot(system.rr_slots, rr);
}

// `wait()` returns the progress once the phase before is over. The matrix can be read before that.
template <class Batch, class Real, class Wait> __device__ __forceinline__ Progress<Real> turn(const System<Real>& system, Wait wait) {
    Progress<Real> progress;
    Real rr_share = 0, beta = 0, pq = 0;
    for (Batch batch{blockIdx.x}; batch.exists(system); batch.index += gridDim.x) {
        auto entries = batch.load_entries(system);
        if (batch.is_blocks_first()) {
            progress = wait();
            rr_share = share_of_slots(system.rr_slots);
        }
        auto r = batch.load(system.r), p = batch.load(system.p), q = batch.load(system.q);
        auto product = batch.times_residual(system, entries);
        if (batch.is_blocks_first()) beta = system.advance(progress, sum_of_slots(rr_share));
        if (progress.is_done) return progress;
        p = r.plus(beta, p);
        q = product.plus(beta, q);
        batch.store(system.p, p);
        batch.store(system.q, q);
        pq += p.dot(q);
    }
    fill_slot(system.pq_slots, pq);
    return progress;
}

template <class Batch, class Real> __device__ __forceinline__ void descend(const System<Real>& system, const Progress<Real>& progress) {
    Real pq_share = share_of_slots(system.pq_slots), alpha = 0, rr = 0;
    for (Batch batch{blockIdx.x}; batch.exists(system); batch.index += gridDim.x) {
        auto x = batch.load(system.x), r = batch.load(system.r), p = batch.load(system.p), q = batch.load(system.q);
        if (batch.is_blocks_first()) alpha = progress.rr / sum_of_slots(pq_share);
        if (progress.is_done) return;
        r = r.plus(-alpha, q);
        batch.store(system.x, x.plus(alpha, p));
        batch.store(system.r, r);
        rr += r.dot(r);
    }
    fill_slot(system.rr_slots, rr);
}

template <class Batch> using SystemOf = System<typename Batch::Real>;

template <class Batch> __global__ void __launch_bounds__(Batch::THREADS) begin_kernel(SystemOf<Batch> system) {
    begin<Batch>(system);
    if (is_first_in_grid()) *system.before_turn = {};
}

template <class Batch> __global__ void __launch_bounds__(Batch::THREADS) turn_kernel(SystemOf<Batch> system, Mode mode) {
    auto progress = turn<Batch>(system, [&] {
        wait_for_previous_kernel(mode);
        return *system.before_turn;
    });
    if (is_first_in_grid()) *system.after_turn = progress;
}

// Once the solve is over, the rest of an unrolled loop body changes nothing.
template <class Batch, bool ENDS_BODY>
__global__ void __launch_bounds__(Batch::THREADS, 1) descend_kernel(SystemOf<Batch> system, Mode mode, cudaGraphConditionalHandle goes_on) {
    wait_for_previous_kernel(mode);
    auto progress = *system.after_turn;
    descend<Batch>(system, progress);
    if (!is_first_in_grid()) return;
    *system.before_turn = progress;
    if (ENDS_BODY && progress.is_done) cudaGraphSetConditional(goes_on, 0);
}

template <class Batch> __global__ void __launch_bounds__(Batch::THREADS) solve_cooperatively(SystemOf<Batch> system) {
    auto grid = cooperative_groups::this_grid();
    Progress<typename Batch::Real> progress;
    begin<Batch>(system);
    while (true) {
        progress = turn<Batch>(system, [&] {
            grid.sync();
            return progress;
        });
        if (progress.is_done) break;
        grid.sync();
        descend<Batch>(system, progress);
    }
    if (is_first_in_grid()) *system.after_turn = progress;
}

// One batch a block, with its vectors and matrix entries in registers throughout.
template <class Batch> __global__ void __launch_bounds__(Batch::THREADS, 1) solve_on_chip(SystemOf<Batch> system) {
    auto grid = cooperative_groups::this_grid();
    Progress<typename Batch::Real> progress;
    Batch batch{blockIdx.x};
    auto entries = batch.load_entries(system);
    typename Batch::Part x{}, r = batch.load(system.b), p{}, q{};
    while (true) {
        batch.store(system.r, r);
        fill_slot(system.rr_slots, r.dot(r));
        grid.sync();

        auto rr_share = share_of_slots(system.rr_slots);
        auto product = batch.times_residual(system, entries);
        auto beta = system.advance(progress, sum_of_slots(rr_share));
        if (progress.is_done) break;
        p = r.plus(beta, p);
        q = product.plus(beta, q);
        fill_slot(system.pq_slots, p.dot(q));
        grid.sync();

        auto alpha = progress.rr / sum_of_slots(share_of_slots(system.pq_slots));
        x = x.plus(alpha, p);
        r = r.plus(-alpha, q);
    }
    batch.store(system.x, x);
    if (is_first_in_grid()) *system.after_turn = progress;
}
