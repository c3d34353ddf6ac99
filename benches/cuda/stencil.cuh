// Times a stencil in each way that CUDA has of separating its steps, and checks it against the plainest kernel.
#pragma once

#include "by_mail.cuh"
#include "in_memory.cuh"
#include "on_chip.cuh"
#include "tuning.cuh"

__device__ inline int3 own_cell() { return {int(blockIdx.x * blockDim.x + threadIdx.x), int(blockIdx.y), int(blockIdx.z)}; }

template <class Equation> __global__ void write_start(Equation equation, float* field) {
    int3 cell = own_cell();
    if (equation.domain.contains(cell)) field[equation.domain.index(cell)] = equation.start(cell);
}

// A cell a thread. It adds in the same order as advance_patch, so results must match to the bit.
template <class Equation> __global__ void step_plainly(Equation equation, const float* now, float* other, unsigned step) {
    const Domain& domain = equation.domain;
    int3 cell = own_cell();
    if (!domain.contains(cell)) return;
    auto at = [&](int x, int y, int z) { return domain.contains(moved(cell, x, y, z)) ? now[domain.index(moved(cell, x, y, z))] : 0.f; };
    float around = (at(0, -1, 0) + at(0, 1, 0)) + (at(-1, 0, 0) + at(1, 0, 0));
    if constexpr (Equation::IS_SOLID) around += at(0, 0, -1) + at(0, 0, 1);
    float value = equation.next(at(0, 0, 0), other[domain.index(cell)], around);
    if constexpr (Equation::IS_DRIVEN) equation.drive(value, cell, step, pulse_at(equation, step));
    other[domain.index(cell)] = value;
}

__global__ void note_difference(const float* values, const float* expected, size_t len, unsigned* differs) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < len && values[i] != expected[i]) *differs = 1;
}

template <class Equation> class Simulation {
    static constexpr unsigned PLAIN_THREADS = 128;
    // Even, so that a replay starts from the same one of the two fields.
    static constexpr size_t GRAPH_LAUNCHES = 1000;

    const Job job;
    const Equation equation;
    const Domain domain = equation.domain;
    const size_t field_len = size_t(domain.plane) * (Equation::IS_SOLID ? domain.depth + Domain::MARGIN : 1);
    const Stream stream;
    const Owned<float> fields = device_zeros<float>(2 * field_len), expected_field = device_zeros<float>(field_len);
    float* const traces;
    const size_t traces_len;
    std::vector<float> expected_traces;

public:
    // `traces` is where a driven equation records what its receivers see.
    Simulation(const Job& job, const Equation& equation, float* traces = nullptr, size_t traces_len = 0)
        : job(job), equation(equation), traces(traces), traces_len(traces_len) {
        if (job.count % 2) fail("stencil", "the number of steps must be even");
        restart();
        for (size_t step = 0; step < job.count; step++) cell_by_cell()(step_plainly<Equation>, equation, field(step), field(step + 1), step);
        CUDA(cudaMemcpyAsync(expected_field.get(), fields.get(), field_len * sizeof(float), cudaMemcpyDefault, stream));
        if (traces) expected_traces = download(traces, traces_len);
    }

    template <class... Tiles> void time_in_memory() const {
        std::vector<Variant> programmatic, cooperative;
        for (Mode mode : programmatic_modes()) (programmatic.push_back(in_graph<Tiles>(mode)), ...);
        for (bool one_block_each : {true, false}) (cooperative.push_back(in_one_kernel<Tiles>(one_block_each)), ...);
        time("cuda-stream", {on_stream<Tiles>()...});
        time("cuda-graph", {in_graph<Tiles>(Mode::Plain)...});
        time("cuda-pdl", programmatic);
        time("cuda-cooperative", cooperative);
    }

    template <class... Tiles> void time_on_chip() const { time("cuda-on-chip", {on_chip<Tiles>()...}); }

    // Several steps a launch, or an exchange of mail. These are gridsync's methods rather than ones that CUDA offers, so
    // their name has no prefix.
    template <class... Tiles, class... Resident> void time_ported(Resident...) const {
        std::vector<Variant> variants{by_mail<Resident, 8>()...};
        for (Mode mode : chain_modes()) (variants.insert(variants.end(), {blocked<Tiles, 4>(mode), blocked<Tiles, 8>(mode)}), ...);
        time("ported", variants, 8);
    }

private:
    // The first cell of the field that launch number `turn` reads.
    float* field(size_t turn) const { return &fields[turn % 2 * field_len + domain.index({0, 1, Equation::IS_SOLID})]; }

    Launch cell_by_cell() const { return {stream, dim3(ceil_div(domain.side, PLAIN_THREADS), domain.side, domain.depth), PLAIN_THREADS}; }

    void restart() const {
        stream.clear(fields.get(), 2 * field_len);
        if (traces) stream.clear(traces, traces_len);
        cell_by_cell()(write_start<Equation>, equation, field(0));
    }

    bool matches_plain_kernel(const float* result) const {
        auto differs = device_zeros<unsigned>(1);
        Launch launch{stream, dim3(ceil_div(field_len, PLAIN_THREADS)), PLAIN_THREADS};
        launch(note_difference, result, expected_field.get(), field_len, differs.get());
        CUDA(cudaGetLastError());
        return !download(differs.get(), 1)[0] && (!traces || download(traces, traces_len) == expected_traces);
    }

    // Trials take about a millisecond, and a whole number of `step_unit`s.
    void time(const char* peer, const std::vector<Variant>& variants, size_t step_unit = 2) const {
        size_t trial_steps = ceil_div(std::clamp<size_t>((1 << 28) / domain.cells(), 1, 192), step_unit) * step_unit;
        Run run = fastest(stream, variants, std::min(trial_steps, job.count), job.count);
        if (!run) return;
        restart();
        run();
        // A launch of several steps can leave the result in either field.
        EXPECT(matches_plain_kernel(&fields[0]) || (step_unit > 2 && matches_plain_kernel(&fields[field_len])));
        stream.time(job, peer, run);
    }

    template <class Tile> void launch_step(size_t step, Mode mode) const {
        Launch{stream, Tile::covering(domain), Tile::THREADS, mode}(step_once<Tile, Equation>, equation, field(step), field(step + 1), step, mode);
    }

    // A driven step is told its number, so only the graphs of an undriven equation can be used again.
    template <class LaunchTurn> Run as_graphs(size_t turns, LaunchTurn launch_turn) const {
        std::vector<Run> graphs;
        for (size_t first = 0; first < turns; first += GRAPH_LAUNCHES) {
            size_t len = std::min(GRAPH_LAUNCHES, turns - first);
            bool is_repeat = !Equation::IS_DRIVEN && first > 0 && len == GRAPH_LAUNCHES;
            graphs.push_back(is_repeat ? graphs[0] : stream.capture([&] {
                for (size_t turn = first; turn < first + len; turn++) launch_turn(turn);
            }));
        }
        return [graphs] {
            for (const Run& graph : graphs) graph();
        };
    }

    template <class Tile> Variant on_stream() const {
        return [this](size_t steps) -> Run {
            return [this, steps] {
                for (size_t step = 0; step < steps; step++) launch_step<Tile>(step, Mode::Plain);
            };
        };
    }

    template <class Tile> Variant in_graph(Mode mode) const {
        return [this, mode](size_t steps) { return as_graphs(steps, [&](size_t step) { launch_step<Tile>(step, mode); }); };
    }

    // Fewer blocks meet sooner, and more of them hide more latency.
    template <class Tile> Variant in_one_kernel(bool one_block_each) const {
        return [this, one_block_each](size_t steps) -> Run {
            auto kernel = step_cooperatively<Tile, Equation>;
            dim3 tiles = Tile::covering(domain);
            unsigned blocks = std::min(tiles.x * tiles.y * tiles.z, one_block_each ? multiprocessors() : resident_blocks(kernel, Tile::THREADS));
            Launch launch{stream, blocks, Tile::THREADS, Mode::Cooperative};
            return [=] { launch(kernel, equation, field(0), field(1), tiles, steps); };
        };
    }

    template <class Tile> Variant on_chip() const {
        return [this](size_t steps) -> Run {
            using BlockEdges = Edges<Tile, Equation>;
            auto kernel = step_on_chip<Tile, Equation>;
            dim3 tiles = Tile::covering(domain);
            unsigned blocks = tiles.x * tiles.y * tiles.z;
            if (blocks > resident_blocks(kernel, Tile::THREADS, sizeof(BlockEdges))) return {};
            std::shared_ptr<BlockEdges[]> edges = device_zeros<BlockEdges>(blocks);
            Launch launch{stream, tiles, Tile::THREADS, Mode::Cooperative, sizeof(BlockEdges)};
            return [=] { launch(kernel, equation, field(0), field(1), edges.get(), steps); };
        };
    }

    template <class Tile, int STEPS> Variant by_mail() const {
        return [this](size_t steps) -> Run {
            using Plan = MailPlan<Tile, STEPS>;
            auto kernel = step_by_mail<Tile, STEPS, Equation>;
            dim3 tiles(ceil_div(domain.side, 4 * Plan::OWN_WIDTH), ceil_div(domain.side, Plan::OWN_HEIGHT));
            if (job.count % STEPS || domain.side % 4 || tiles.x * tiles.y > resident_blocks(kernel, Tile::THREADS)) return {};
            size_t letters = 2 * tiles.x * tiles.y * Plan::LETTERS;
            std::shared_ptr<Letter[]> boxes = device_zeros<Letter>(letters);
            Launch launch{stream, tiles, Tile::THREADS, Mode::Cooperative};
            return [=] {
                stream.clear(boxes.get(), letters);
                launch(kernel, equation, field(0), field(1), boxes.get(), steps);
            };
        };
    }

    template <class Tile, int STEPS> Variant blocked(Mode mode) const {
        return [this, mode](size_t steps) -> Run {
            if (job.count % STEPS) return {};
            dim3 tiles(ceil_div(domain.side, Tile::WIDTH - 2 * STEPS), ceil_div(domain.side, Tile::HEIGHT - 2 * STEPS));
            Launch launch{stream, tiles, Tile::THREADS, mode, sizeof(Edges<Tile, Equation>)};
            return as_graphs(steps / STEPS, [&](size_t turn) { launch(step_blocked<Tile, STEPS, Equation>, equation, field(turn), field(turn + 1), mode); });
        };
    }
};
