// What every twin uses: checked calls, owning handles, and the same timing as the Rust side.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <vector>

[[noreturn]] inline void fail(const char* what, const char* why) {
    std::printf("error %s: %s\n", what, why);
    std::exit(1);
}

#define CUDA(call) \
    do { if (cudaError_t code = (call)) fail(#call, cudaGetErrorString(code)); } while (0)
#define EXPECT(condition) \
    do { if (!(condition)) fail(#condition, "a result is wrong"); } while (0)

struct Job {
    size_t count, size, samples;

    size_t batches() const { return samples + 1; }

    template <class Batch> void time(const char* peer, Batch batch) const {
        std::printf("%s %.4f\n", peer, median(batch));
    }

    // The median time an operation, by the host's clock, after one batch to warm up.
    template <class Batch> double median(Batch batch) const {
        std::vector<double> times;
        for (size_t i = 0; i < batches(); i++) {
            auto start = std::chrono::steady_clock::now();
            batch();
            times.push_back(std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
        }
        CUDA(cudaGetLastError());
        std::sort(times.begin() + 1, times.end());
        return times[1 + samples / 2] / count;
    }
};

struct Stream {
    cudaStream_t raw;
    Stream() { CUDA(cudaStreamCreateWithFlags(&raw, cudaStreamNonBlocking)); }
    Stream(const Stream&) = delete;
    ~Stream() { cudaStreamDestroy(raw); }
    operator cudaStream_t() const { return raw; }
    void synchronize() const { CUDA(cudaStreamSynchronize(raw)); }

    template <class Work> void time(const Job& job, const char* peer, Work work) const {
        job.time(peer, [&] { work(); synchronize(); });
    }

    // Captures the work once, and times replays of it.
    template <class Work> void time_graph(const Job& job, const char* peer, Work work) const {
        cudaGraph_t graph;
        cudaGraphExec_t instance;
        CUDA(cudaStreamBeginCapture(raw, cudaStreamCaptureModeGlobal));
        work();
        CUDA(cudaStreamEndCapture(raw, &graph));
        CUDA(cudaGraphInstantiate(&instance, graph));
        time(job, peer, [&] { CUDA(cudaGraphLaunch(instance, raw)); });
        CUDA(cudaGraphExecDestroy(instance));
        CUDA(cudaGraphDestroy(graph));
    }
};

struct Event {
    cudaEvent_t raw;
    Event() { CUDA(cudaEventCreateWithFlags(&raw, cudaEventDisableTiming)); }
    Event(const Event&) = delete;
    ~Event() { cudaEventDestroy(raw); }
    void record(cudaStream_t stream) const { CUDA(cudaEventRecord(raw, stream)); }
    void hold(cudaStream_t stream) const { CUDA(cudaStreamWaitEvent(stream, raw)); }
};

template <class T> using Owned = std::unique_ptr<T[], cudaError_t (*)(void*)>;

template <class T> Owned<T> device_zeros(size_t len) {
    T* memory;
    CUDA(cudaMalloc(&memory, len * sizeof(T)));
    CUDA(cudaMemset(memory, 0, len * sizeof(T)));
    CUDA(cudaDeviceSynchronize());
    return {memory, cudaFree};
}

template <class T> Owned<T> pinned(size_t len) {
    T* memory;
    CUDA(cudaMallocHost(&memory, len * sizeof(T)));
    return {memory, cudaFreeHost};
}

template <class T> Owned<T> upload(const std::vector<T>& data) {
    auto memory = device_zeros<T>(data.size());
    CUDA(cudaMemcpy(memory.get(), data.data(), data.size() * sizeof(T), cudaMemcpyDefault));
    CUDA(cudaDeviceSynchronize());
    return memory;
}

template <class T> std::vector<T> download(const T* memory, size_t len) {
    std::vector<T> data(len);
    CUDA(cudaDeviceSynchronize());
    CUDA(cudaMemcpy(data.data(), memory, len * sizeof(T), cudaMemcpyDefault));
    return data;
}

inline std::vector<unsigned> noise(size_t len) {
    std::vector<unsigned> data(len);
    for (size_t i = 0; i < len; i++) {
        unsigned x = unsigned(i) * 0x9e3779b1u;
        x = (x ^ x >> 15) * 0x85ebca6bu;
        data[i] = x ^ x >> 13;
    }
    return data;
}
