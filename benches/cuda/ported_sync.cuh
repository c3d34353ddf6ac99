// The rows in which blocks meet, by gridsync's protocols. CUDA does not offer these, so they are not among its peers.
#pragma once

#include "mail.cuh"
#include "sync.cuh"

// The blocks form a ring, so none gets further ahead than their number.
constexpr unsigned MAIL_TURNS = 512, LETTERS_IN_LINE = 16;

__global__ void relay_by_mail(Letter* boxes, unsigned* always_right, unsigned rounds) {
    auto box = [&](unsigned block, unsigned turn) { return &boxes[(turn % MAIL_TURNS * gridDim.x + block) * LETTERS_IN_LINE]; };
    unsigned neighbour = (blockIdx.x + 1) % gridDim.x, right = 0, polls = 0, word[1];
    for (unsigned turn = 1; turn <= rounds; turn++) {
        if (threadIdx.x == 0) {
            post(*box(blockIdx.x, turn), 3 * turn, turn);
            receive(box(neighbour, turn), 0, turn, word, polls);
            right += word[0] == 3 * turn;
        }
        __syncthreads();
    }
    if (right == rounds) atomicAdd(always_right, 1);
}

// The count of blocks travels in the low half of the word whose high half is the sum. Words only grow.
__global__ void sum_by_counting(Letter* words, unsigned* always_right, unsigned rounds) {
    __shared__ unsigned totals[2];
    unsigned right = 0, polls = 0, before[2] = {};
    for (unsigned pair = 0; pair < rounds / 2; pair++) {
#pragma unroll
        for (unsigned side = 0; side < 2; side++) {
            if (threadIdx.x == 0) {
                auto word = relaxed(words[side * LETTERS_IN_LINE]);
                Letter now;
                word.fetch_add(Letter(pair + blockIdx.x) << 32 | 1, cuda::memory_order_relaxed);
                do now = word.load(cuda::memory_order_relaxed);
                while (unsigned(now) != (pair + 1) * gridDim.x && ++polls < 4 * MOST_POLLS);
                totals[side] = unsigned(now >> 32) - before[side];
                before[side] = now >> 32;
            }
            __syncthreads();
            right += totals[side] == pair * gridDim.x + gridDim.x * (gridDim.x - 1) / 2;
        }
    }
    if (threadIdx.x == 0 && right == rounds) atomicAdd(always_right, 1);
}

// Each block posts its value, and adds up everyone's in one order.
__global__ void sum_by_mail(Letter* boxes, unsigned* always_right, unsigned rounds) {
    __shared__ float shares[2][MEETING_THREADS / WARP];
    unsigned right = 0, polls = 0, word[1];
    for (unsigned turn = 1; turn <= rounds; turn++) {
        Letter* of_turn = &boxes[turn % 2 * gridDim.x * LETTERS_IN_LINE];
        if (threadIdx.x == 0) post(of_turn[blockIdx.x * LETTERS_IN_LINE], __float_as_uint(float(turn % 1024 + blockIdx.x)), turn);
        float sum = 0;
        for (unsigned block = threadIdx.x; block < gridDim.x; block += MEETING_THREADS) {
            receive(&of_turn[block * LETTERS_IN_LINE], 0, turn, word, polls);
            sum += __uint_as_float(word[0]);
        }
        for (unsigned apart = 1; apart < WARP; apart *= 2) sum += __shfl_xor_sync(~0u, sum, apart);
        if (threadIdx.x % WARP == 0) shares[turn % 2][threadIdx.x / WARP] = sum;
        __syncthreads();
        sum = 0;
        for (float share : shares[turn % 2]) sum += share;
        right += sum == float(turn % 1024 * gridDim.x + gridDim.x * (gridDim.x - 1) / 2);
    }
    if (threadIdx.x == 0 && right == rounds) atomicAdd(always_right, 1);
}

// Times CUDA's own way, and then the ported one.
template <void (*OWN)(const Job&), void (*PORTED)(Letter*, unsigned*, unsigned)> void with_port(const Job& job) {
    OWN(job);
    if (job.size >= MAIL_TURNS || job.size > resident_blocks(PORTED, MEETING_THREADS)) return;
    Stream stream;
    size_t letters = MAIL_TURNS * job.size * LETTERS_IN_LINE;
    auto boxes = device_zeros<Letter>(letters);
    auto always_right = device_zeros<unsigned>(1);
    stream.time(job, "ported", [&] {
        stream.clear(boxes.get(), letters);
        Launch{stream, dim3(job.size), MEETING_THREADS, Mode::Cooperative}(PORTED, boxes.get(), always_right.get(), job.count);
    });
    EXPECT(download(always_right.get(), 1)[0] == job.size * job.batches());
}
