// Twins of the conjugate gradient rows: a Poisson problem, solved until the device finds it converged.
#pragma once

#include "cg_kernels.cuh"
#include "lattice.cuh"
#include "tuning.cuh"

template <class Real> struct PoissonProblem : Lattice {
    static constexpr unsigned LARGEST_BATCH = 2048;
    size_t rows, padded_rows;
    std::vector<Real> values, b;

    explicit PoissonProblem(size_t side) : Lattice(side, true), rows(side * side), padded_rows(ceil_div(rows, LARGEST_BATCH) * LARGEST_BATCH) {
        for (size_t row = 0; row < rows; row++) {
            for (unsigned i = row_starts[row]; i < row_starts[row + 1]; i++) values.push_back(columns[i] == row ? 4 : -1);
            b.push_back(fraction_at(row) - 0.5f);
        }
        row_starts.resize(padded_rows + 1, columns.size());
        b.resize(padded_rows);
    }

    // |b - A x| / |b|
    double relative_residual(const std::vector<Real>& x) const {
        double rr = 0, bb = 0;
        for (size_t row = 0; row < rows; row++) {
            double r = b[row];
            bb += r * r;
            for (unsigned i = row_starts[row]; i < row_starts[row + 1]; i++) r -= double(values[i]) * x[columns[i]];
            rr += r * r;
        }
        return std::sqrt(rr / bb);
    }
};

template <class Real> class Solver {
    // A while node costs microseconds each time round, so its body holds many iterations.
    static constexpr size_t UNROLLED = 32;

    const Job job;
    const Real tolerance;
    const PoissonProblem<Real> problem{job.size};
    const Stream stream;
    const Owned<unsigned> row_starts = upload(problem.row_starts), columns = upload(problem.columns);
    const Owned<Real> values = upload(problem.values), b = upload(problem.b);
    const Owned<Real> x = zeros(), r = zeros(), p = zeros(), q = zeros(), rr_slots = zeros(), pq_slots = zeros();
    const Owned<Progress<Real>> progress = device_zeros<Progress<Real>>(2);

public:
    Solver(const Job& job, Real tolerance) : job(job), tolerance(tolerance) {}

    template <class... Batches> void time_in_memory() const {
        std::vector<Variant> graphs;
        for (Mode mode : chain_modes()) (graphs.push_back(in_graph<Batches>(mode)), ...);
        time("cuda-graph", graphs);
        time("cuda-cooperative", {in_one_kernel<Batches>(solve_cooperatively<Batches>, false)...});
    }

    template <class... Batches> void time_on_chip() const {
        time("cuda-on-chip", {in_one_kernel<Batches>(solve_on_chip<Batches>, true)...});
    }

private:
    Owned<Real> zeros() const { return device_zeros<Real>(problem.padded_rows); }

    System<Real> system(size_t most_iterations) const {
        return {unsigned(problem.rows), unsigned(most_iterations), tolerance, row_starts.get(), columns.get(), values.get(), b.get(),
            x.get(), r.get(), p.get(), q.get(), rr_slots.get(), pq_slots.get(), &progress[0], &progress[1]};
    }

    template <class Batch> unsigned batches() const {
        static_assert(PoissonProblem<Real>::LARGEST_BATCH % Batch::LEN == 0);
        return ceil_div(problem.rows, Batch::LEN);
    }

    void time(const char* peer, const std::vector<Variant>& variants) const {
        // One short of whole loop bodies, since it takes one more turn to find that the solve is over.
        size_t trial_iterations = UNROLLED * std::clamp<size_t>((1 << 20) / problem.rows, 1, 4) - 1;
        Run run = fastest(stream, variants, trial_iterations, job.count);
        if (!run) return;
        stream.clear(x.get(), problem.rows);
        double solve = stream.median({1, job.size, job.samples}, run);
        report(peer, solve / download(&progress[1], 1)[0].iterations);
        // Rounding parts the true residual from the one that is carried, the more so on a larger grid.
        EXPECT(problem.relative_residual(download(x.get(), problem.rows)) < tolerance * std::max<size_t>(job.size / 2, 20));
    }

    template <class Batch> Variant in_graph(Mode mode) const {
        return [this, mode](size_t most_iterations) {
            System<Real> unsolved = system(most_iterations);
            unsigned blocks = std::min(batches<Batch>(), resident_blocks(turn_kernel<Batch>, Batch::THREADS));
            Launch first{stream, blocks, Batch::THREADS}, chained{stream, blocks, Batch::THREADS, mode};
            return while_graph(stream, [=] { first(begin_kernel<Batch>, unsolved); }, [&](cudaGraphConditionalHandle goes_on) {
                for (size_t i = 1; i <= UNROLLED; i++) {
                    chained(turn_kernel<Batch>, unsolved, mode);
                    chained(i == UNROLLED ? descend_kernel<Batch, true> : descend_kernel<Batch, false>, unsolved, mode, goes_on);
                }
            });
        };
    }

    template <class Batch> Variant in_one_kernel(void (*kernel)(System<Real>), bool is_on_chip) const {
        return [=](size_t most_iterations) -> Run {
            unsigned blocks = std::min(batches<Batch>(), resident_blocks(kernel, Batch::THREADS));
            if (is_on_chip && blocks < batches<Batch>()) return {};
            return [=] { Launch{stream, blocks, Batch::THREADS, Mode::Cooperative}(kernel, system(most_iterations)); };
        };
    }
};

template <class Real, class... MoreBatches> void conjugate_gradient(const Job& job, Real tolerance) {
    Solver<Real> solver(job, tolerance);
    solver.template time_in_memory<Batch<Real, 256, 1>, Batch<Real, 512, 1>, Batch<Real, 1024, 1>, Batch<Real, 512, 2>,
        Batch<Real, 512, 4>, MoreBatches...>();
    solver.template time_on_chip<Batch<Real, 256, 1>, Batch<Real, 512, 1>, Batch<Real, 256, 2>, Batch<Real, 512, 2>,
        Batch<Real, 256, 8>, Batch<Real, 512, 4>, MoreBatches...>();
}

// Only in single precision do two rows fit the registers that each of 1024 threads can have.
inline void cg_f32(const Job& job) { conjugate_gradient<float, Batch<float, 1024, 2>>(job, 1e-5f); }

inline void cg_f64(const Job& job) { conjugate_gradient<double>(job, 1e-12); }
