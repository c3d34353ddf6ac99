// gridsync's mail, written by hand in CUDA: a word travels with the number of its turn, so it needs no fence.
#pragma once

#include <cuda/atomic>

#include "common.cuh"

using Letter = unsigned long long;

// No wait goes on for ever. One that gives up leaves a wrong result, which the row's check finds.
constexpr unsigned MOST_POLLS = 1 << 20;

template <class T> __device__ auto relaxed(T& word) { return cuda::atomic_ref<T, cuda::thread_scope_device>(word); }

// Turns count from one, since memory starts at zero.
__device__ inline void post(Letter& box, unsigned word, unsigned turn) {
    relaxed(box).store(Letter(turn) << 32 | word, cuda::memory_order_relaxed);
}

// Waits for N words, `apart` from each other. `polls` is what the thread has spent so far on waits that failed.
template <int N> __device__ void receive(Letter* first, unsigned apart, unsigned turn, unsigned (&words)[N], unsigned& polls) {
    for (unsigned tries = polls; polls < MOST_POLLS; tries++) {
        bool is_late = false;
#pragma unroll
        for (int i = 0; i < N; i++) {
            Letter letter = relaxed(first[i * apart]).load(cuda::memory_order_relaxed);
            words[i] = unsigned(letter);
            is_late |= unsigned(letter >> 32) != turn;
        }
        if (!is_late) return;
        if (tries >= MOST_POLLS) polls = tries;
    }
}
