// The ways to start kernels: plainly, programmatically, cooperatively, and from a graph's while node.
#pragma once

#include "launch.cuh"

// The three Trigger modes are programmatic launches. They differ in when a kernel lets the next one start.
enum class Mode { Plain, Cooperative, TriggerAtStart, TriggerAfterWait, TriggerAtExit };

inline std::vector<Mode> programmatic_modes() {
    if (!has_programmatic_launch()) return {};
    return {Mode::TriggerAtStart, Mode::TriggerAfterWait, Mode::TriggerAtExit};
}

inline std::vector<Mode> chain_modes() {
    auto modes = programmatic_modes();
    modes.push_back(Mode::Plain);
    return modes;
}

// Every thread of a kernel in a chain calls this before it touches what the kernel before it uses.
__device__ inline void wait_for_previous_kernel(Mode mode) {
#if __CUDA_ARCH__ >= 900
    if (mode == Mode::TriggerAtStart) cudaTriggerProgrammaticLaunchCompletion();
    if (mode != Mode::Plain) cudaGridDependencySynchronize();
    if (mode == Mode::TriggerAfterWait) cudaTriggerProgrammaticLaunchCompletion();
#endif
}

struct Launch {
    cudaStream_t stream;
    dim3 blocks;
    unsigned threads;
    Mode mode = Mode::Plain;
    size_t shared_bytes = 0;

    // As with <<<>>>, a failure is left for cudaGetLastError.
    template <class... Params, class... Args> void operator()(void (*kernel)(Params...), Args... args) const {
        cudaLaunchAttribute attribute{};
        if (mode == Mode::Cooperative) {
            attribute.id = cudaLaunchAttributeCooperative;
            attribute.val.cooperative = 1;
        } else {
            attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
            attribute.val.programmaticStreamSerializationAllowed = 1;
        }
        cudaLaunchConfig_t config{blocks, dim3(threads), shared_bytes, stream, &attribute, mode != Mode::Plain};
        cudaLaunchKernelEx(&config, kernel, args...);
    }
};

inline unsigned device_attribute(cudaDeviceAttr attribute) {
    int device, value;
    CUDA(cudaGetDevice(&device));
    CUDA(cudaDeviceGetAttribute(&value, attribute, device));
    return value;
}

inline unsigned multiprocessors() { return device_attribute(cudaDevAttrMultiProcessorCount); }

// How many blocks can run at once. It also grants the kernel that much dynamic shared memory.
template <class Kernel> unsigned resident_blocks(Kernel kernel, unsigned threads, size_t shared_bytes = 0) {
    if (shared_bytes > device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin)) return 0;
    if (shared_bytes) CUDA(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes));
    int each;
    CUDA(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, threads, shared_bytes));
    return each * multiprocessors();
}

// Runs `prologue`, then repeats what `body(condition)` launches until a kernel clears the condition.
// A driver may refuse some launches in such a body. The run is then empty, and the refusal goes to stderr.
template <class Body> Run while_graph(const Stream& stream, Run prologue, Body body) {
    cudaGraph_t graph, captured;
    cudaGraphNode_t node;
    cudaGraphNodeParams loop{cudaGraphNodeTypeConditional};
    loop.conditional.type = cudaGraphCondTypeWhile;
    loop.conditional.size = 1;
    CUDA(cudaGetLastError());
    CUDA(cudaGraphCreate(&graph, 0));
    CUDA(cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph, 1, cudaGraphCondAssignDefault));
    CUDA(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop));
    CUDA(cudaStreamBeginCaptureToGraph(stream, loop.conditional.phGraph_out[0], nullptr, nullptr, 0, cudaStreamCaptureModeGlobal));
    body(loop.conditional.handle);
    Run repeat = cudaStreamEndCapture(stream, &captured) ? Run{} : stream.replay(graph);
    if (cudaError_t refusal = cudaGetLastError()) {
        std::fprintf(stderr, "twins: leaving out a while graph: %s\n", cudaGetErrorString(refusal));
        return {};
    }
    return [prologue, repeat] { prologue(); repeat(); };
}
