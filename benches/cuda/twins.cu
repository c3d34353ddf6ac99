// The benchmark's CUDA side. Usage: twins DEVICE_NAME
//
// It reads a job a line, "KIND COUNT SIZE SAMPLES", and answers with a line "PEER MICROSECONDS" for
// each way CUDA has of doing it, then "ready". After a line "error ..." it exits.

#include <iostream>
#include <map>
#include <string>

#include "bfs.cuh"
#include "cg.cuh"
#include "channel.cuh"
#include "frame.cuh"
#include "graph.cuh"
#include "hand_off.cuh"
#include "heat.cuh"
#include "indirect.cuh"
#include "ported_sync.cuh"
#include "reduce.cuh"
#include "scan.cuh"
#include "segmented.cuh"
#include "select.cuh"
#include "sort.cuh"
#include "sums.cuh"
#include "transfer.cuh"
#include "wave.cuh"

static const std::map<std::string, void (*)(const Job&)> TWINS = {
    {"chain", chain},
    {"long-chain", long_chain},
    {"independent", independent},
    {"threads", threads},
    {"round-trip", round_trip},
    {"read-back", read_back},
    {"allocating", allocating},
    {"graph-wide", graph_wide},
    {"graph-build", graph_build},
    {"graph-update", graph_update},
    {"graph-while", graph_while},
    {"graph-if", graph_if},
    {"indirect", indirect},
    {"hop", hop},
    {"x-pattern", x_pattern},
    {"x-pattern-timed", x_pattern_timed},
    {"barrier", grid_barrier},
    {"mailbox", with_port<grid_barrier, relay_by_mail>},
    {"all-reduce-u32", with_port<all_reduce_u32, sum_by_counting>},
    {"all-reduce-f32", with_port<all_reduce_f32, sum_by_mail>},
    {"flag", hand_off},
    {"channel", channel},
    {"sum-split", sum_split},
    {"sum-flag", sum_flag},
    {"sum-last", sum_last},
    {"pinned", pinned_transfer},
    {"pageable", pageable_transfer},
    {"overlap", overlap},
    {"copy", device_copy},
    {"fill", device_fill},
    {"sum-u32", sum_u32},
    {"sum-f64", sum_f64},
    {"max-f32", max_f32},
    {"scan-u32", scan_integers<unsigned>},
    {"scan-u64", scan_integers<uint64_t>},
    {"scan-f32", scan_f32},
    {"select-u32", select_u32},
    {"select-u64", select_u64},
    {"sort-keys-u32", sort_keys_u32},
    {"sort-keys-skewed", sort_keys_skewed},
    {"sort-keys-f32", sort_keys_f32},
    {"sort-keys-u64", sort_keys_u64},
    {"sort-pairs-u32", sort_pairs<Noise>},
    {"sort-pairs-skewed", sort_pairs<Skewed>},
    {"segmented-sum-f32", segmented_sum_f32},
    {"frame-sort", frame_sort},
    {"heat", heat},
    {"wave", wave},
    {"cg-f32", cg_f32},
    {"cg-f64", cg_f64},
    {"bfs", bfs},
};

static void select_device(const std::string& name) {
    int devices;
    CUDA(cudaGetDeviceCount(&devices));
    for (int device = 0; device < devices; device++) {
        cudaDeviceProp properties;
        CUDA(cudaGetDeviceProperties(&properties, device));
        if (name != properties.name) continue;
        CUDA(cudaSetDevice(device));
        return;
    }
    fail(name.c_str(), "CUDA does not see this device");
}

int main(int argc, char** argv) {
    if (argc != 2) fail("usage", "twins DEVICE_NAME");
    select_device(argv[1]);
    std::string kind;
    Job job;
    while (std::cout << "ready" << std::endl && std::cin >> kind >> job.count >> job.size >> job.samples) {
        auto twin = TWINS.find(kind);
        if (twin == TWINS.end()) fail(kind.c_str(), "there is no such twin");
        twin->second(job);
    }
}
