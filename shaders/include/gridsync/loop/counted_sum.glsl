// The quicker all-reduce of a resident phase that has only integer sums and barriers.
//
// Each byte of a sum has a word, in which the count of tiles travels below the byte's running total.
// Words only grow, and odd and even steps have their own, so none is ever cleared within a slice.
#ifndef GS_LOOP_COUNTED_SUM_GLSL
#define GS_LOOP_COUNTED_SUM_GLSL

#include <gridsync/loop/all_reduce.glsl>

#define GS_COUNT_BITS 12u
const uint GS_COUNTED_WORDS = 4u * GS_EXCHANGE_COUNT;

// Each word as it stood when it was last complete, and what its total had then grown by.
shared uint gs_counted_before[2][4u * GS_EXCHANGE_ROOM];
shared uvec4 gs_byte_sums[2][GS_EXCHANGE_ROOM];

bool gs_has_only_integer_sums() {
    bool has_others = false;
    GS_FOR_EACH_EXCHANGE_OF_PHASE(i) {
        has_others = has_others || gs_kinds[i].operator != GS_OPERATOR_SUM || gs_is_float(gs_kinds[i]);
    }
    return !has_others;
}

void gs_start_counting() {
    for (uint word = gl_LocalInvocationIndex; word < GS_COUNTED_WORDS; word += gs_threads) {
        gs_counted_before[0][word] = gs_counted_before[1][word] = 0u;
    }
}

void gs_count_up_word(uint word, uint parity) {
    uint at = GS_CONTROL_COUNTED + parity * 4u * GS_MAX_EXCHANGES + word, value = 0u;
    GS_FOR_EACH_EXCHANGE_OF_PHASE(i) {
        uint of_exchange = gs_is_whole[i] ? gs_contributions[i].x : gs_fold_shares(i, gs_kinds[i]).x;
        value = word / 4u == i ? of_exchange : value;
    }
    if (gs_is_fenced()) gs_release();
    atomicAdd(gs_control[at], (value >> word % 4u * 8u & 0xffu) << GS_COUNT_BITS | 1u, GS_RELAXED);
    uint before = gs_counted_before[parity][word], now, polls = 0u;
    do {
        now = atomicLoad(gs_control[at], GS_RELAXED);
        if (gs_is_fenced()) gs_acquire_early(polls);
    } while (gs_must_poll((now ^ before + gs_tiles()) % (1u << GS_COUNT_BITS) != 0u) && gs_tile_may_wait(polls, 1u, GS_WAIT_TILES));
    if (gs_is_fenced()) gs_acquire_late(polls);
    gs_byte_sums[parity][word / 4u][word % 4u] = now - before >> GS_COUNT_BITS;
    gs_counted_before[parity][word] = now;
}

// Sets the totals. Every invocation calls it.
void gs_count_up() {
    uint of_phase = 0u, parity = gs_steps_taken % 2u;
    GS_FOR_EACH_EXCHANGE_OF_PHASE(i) of_phase |= 1u << i;
    [[unroll]] for (uint first = 0u; first < GS_COUNTED_WORDS; first += gs_threads) {
        uint word = first + gl_LocalInvocationIndex;
        if (word < GS_COUNTED_WORDS && (of_phase >> word / 4u & 1u) != 0u) gs_count_up_word(word, parity);
    }
    gs_sync_tile();
    GS_FOR_EACH_EXCHANGE_OF_PHASE(i) {
        uvec4 bytes = gs_byte_sums[parity][i];
        gs_totals[i].x = (bytes.x + (bytes.y << 8)) + ((bytes.z + (bytes.w << 8)) << 16);
    }
}

#endif
