// Twins of the search rows: breadth-first search of any CSR graph, a level at a time.
#pragma once

#include "collective.cuh"
#include "dispatch.cuh"
#include "lattice.cuh"
#include "tuning.cuh"

struct Search {
    static constexpr unsigned UNSEEN = ~0u, LANES_A_VERTEX = 4;
    // Two queues and three counts take turns, so the roles repeat every PERIOD levels. The third
    // count is cleared while one is read and another added to.
    static constexpr unsigned QUEUES = 2, COUNTS = 3, PERIOD = QUEUES * COUNTS;

    struct alignas(128) Frontier {
        unsigned len, distance;
    };

    unsigned vertices, queue_capacity;
    const unsigned *row_starts, *columns;
    unsigned* distances;
    // A queue holds each vertex as its range of edges, which takes one load out of each level's critical path.
    uint2* queues;
    Frontier* frontiers;

    __device__ uint2 edges_of(unsigned vertex) const { return {row_starts[vertex], row_starts[vertex + 1]}; }

    // Visits the neighbours of one frontier, and says if it had any vertices.
    __device__ bool expand(unsigned level) const {
        const uint2* queue = &queues[level % QUEUES * queue_capacity];
        uint2* next_queue = &queues[(level + 1) % QUEUES * queue_capacity];
        Frontier& next = frontiers[(level + 1) % COUNTS];
        // Consecutive warps are in different blocks, to spread a short frontier over the whole GPU.
        unsigned thread = (threadIdx.x / WARP * gridDim.x + blockIdx.x) * WARP + threadIdx.x % WARP;
        unsigned place = thread / LANES_A_VERTEX;

        // The entry is loaded before it is known to be in use, so that the two loads overlap.
        uint2 edges = queue[place];
        auto [len, distance] = frontiers[level % COUNTS];
        if (thread == 0) {
            next.distance = distance + 1;
            frontiers[(level + 2) % COUNTS].len = 0;
        }
        while (place < len) {
            for (unsigned edge = edges.x + thread % LANES_A_VERTEX; edge < edges.y; edge += LANES_A_VERTEX) {
                unsigned neighbour = columns[edge];
                uint2 its_edges = edges_of(neighbour);
                if (atomicCAS(&distances[neighbour], UNSEEN, distance + 1) == UNSEEN) next_queue[reserve_place(next)] = its_edges;
            }
            place += gridDim.x * blockDim.x / LANES_A_VERTEX;
            if (place < len) edges = queue[place];
        }
        return len > 0;
    }

    // One atomic for all the lanes that get here together.
    __device__ static unsigned reserve_place(Frontier& frontier) {
        auto lanes = cooperative_groups::coalesced_threads();
        unsigned first = lanes.thread_rank() == 0 ? atomicAdd(&frontier.len, unsigned(lanes.size())) : 0;
        return lanes.shfl(first, 0) + lanes.thread_rank();
    }
};

__global__ void begin_search(Search search) {
    unsigned vertex = blockIdx.x * blockDim.x + threadIdx.x;
    if (vertex < search.vertices) search.distances[vertex] = vertex == 0 ? 0 : Search::UNSEEN;
    if (vertex > 0) return;
    search.queues[0] = search.edges_of(0);
    search.frontiers[0] = {1, 0};
    search.frontiers[1].len = 0;
}

template <bool ENDS_BODY> __global__ void expand_level(Search search, unsigned level, Mode mode, cudaGraphConditionalHandle goes_on) {
    wait_for_previous_kernel(mode);
    bool had_vertices = search.expand(level);
    if (ENDS_BODY && !had_vertices && is_first_in_grid()) cudaGraphSetConditional(goes_on, 0);
}

__global__ void search_cooperatively(Search search) {
    for (unsigned level = 0; search.expand(level); level++) cooperative_groups::this_grid().sync();
}

inline void bfs(const Job& job) {
    // A level with no vertices does nothing, so a loop need not ask after each one whether to stop.
    constexpr unsigned LEVELS_AT_ONCE = 8 * Search::PERIOD, MOST_THREADS = 256;
    Stream stream;
    Lattice lattice(job.size, false);
    unsigned vertices = job.size * job.size, blocks = multiprocessors(), capacity = std::max(vertices, blocks * MOST_THREADS);
    auto row_starts = upload(lattice.row_starts), columns = upload(lattice.columns), distances = device_zeros<unsigned>(vertices);
    auto queues = device_zeros<uint2>(Search::QUEUES * size_t(capacity));
    auto frontiers = device_zeros<Search::Frontier>(Search::COUNTS);
    auto waiting = pinned<unsigned>(1);
    Search search{vertices, capacity, row_starts.get(), columns.get(), distances.get(), queues.get(), frontiers.get()};

    Run start = [&] { Launch{stream, dim3(ceil_div(vertices, MOST_THREADS)), MOST_THREADS}(begin_search, search); };
    std::vector<Run> host_loops, graphs, single_kernels;
    for (unsigned threads : {MOST_THREADS / 4, MOST_THREADS}) {
        for (Mode mode : chain_modes()) {
            auto expand_levels = [=, launch = Launch{stream, blocks, threads, mode}](auto last_kernel, cudaGraphConditionalHandle goes_on) {
                for (unsigned level = 0; level < LEVELS_AT_ONCE; level++) {
                    launch(level + 1 == LEVELS_AT_ONCE ? last_kernel : expand_level<false>, search, level, mode, goes_on);
                }
            };
            host_loops.push_back([&, expand_levels] {
                start();
                do {
                    expand_levels(expand_level<false>, 0);
                    CUDA(cudaGetLastError());
                    CUDA(cudaMemcpyAsync(waiting.get(), &frontiers[0].len, sizeof(unsigned), cudaMemcpyDeviceToHost, stream));
                    stream.synchronize();
                } while (waiting[0]);
            });
            graphs.push_back(while_graph(stream, start, [&](cudaGraphConditionalHandle goes_on) { expand_levels(expand_level<true>, goes_on); }));
        }
        single_kernels.push_back([&, threads] {
            start();
            Launch{stream, blocks, threads, Mode::Cooperative}(search_cooperatively, search);
        });
    }

    std::vector<unsigned> expected(vertices);
    for (unsigned vertex = 0; vertex < vertices; vertex++) expected[vertex] = vertex % job.size + vertex / job.size;
    auto time = [&](const char* peer, const std::vector<Run>& runs) {
        Run run = fastest(stream, runs);
        if (!run) return;
        stream.time(job, peer, [&] {
            for (size_t i = 0; i < job.count; i++) run();
        });
        EXPECT(download(distances.get(), vertices) == expected);
    };
    time("cuda-stream", host_loops);
    time("cuda-graph", graphs);
    time("cuda-cooperative", single_kernels);
}
