// Declares what all tiles exchange at the end of a phase. List any of these in GS_EXCHANGES:
//
//   GS_SUM(float, name, phase)    also GS_MIN and GS_MAX, of uint, int, float or double
//   GS_ONCE(name)                 after one of those: each tile has just one value for it, which is quicker
//   GS_BARRIER(phase)             later phases see all that any tile has written to buffers
//
// In that phase, any invocation calls gs_contribute(name, value) any number of times. From the next
// phase on, name() is the total over all tiles. Under GS_ONCE, every invocation instead passes the
// tile's value to gs_contribute_once(name, value).
//
// A phase that does not read the totals of the one before can run while they travel: #define GS_OVERLAPPED_PHASE 1
#ifndef GS_LOOP_EXCHANGES_GLSL
#define GS_LOOP_EXCHANGES_GLSL

#include <gridsync/loop/mail.glsl>

#ifndef GS_EXCHANGES
#define GS_EXCHANGES
#endif

#ifndef GS_OVERLAPPED_PHASE
#define GS_OVERLAPPED_PHASE 0
#endif
const uint gs_overlapped_phase = uint(GS_OVERLAPPED_PHASE);

#define GS_SUM(T, name, phase) GS_TOTAL(GS_OPERATOR_SUM, T, name, phase)
#define GS_MIN(T, name, phase) GS_TOTAL(GS_OPERATOR_MIN, T, name, phase)
#define GS_MAX(T, name, phase) GS_TOTAL(GS_OPERATOR_MAX, T, name, phase)
#define gs_contribute(name, value) gs_contribute_bits(gs_index_of_##name, gs_bits_for_##name(value))
#define gs_contribute_once(name, value) gs_contribute_tiles_bits(gs_index_of_##name, gs_bits_for_##name(value))

// The list is expanded several times, with these standing for something else each time.
#define GS_ONCE(name)
#define GS_TOTAL(OPERATOR, T, name, phase) | 1u << (phase)
#define GS_BARRIER(phase)
const uint gs_phases_with_totals = gs_zero + (0u GS_EXCHANGES);
#undef GS_TOTAL
#undef GS_BARRIER

#define GS_TOTAL(OPERATOR, T, name, phase)
#define GS_BARRIER(phase) | 1u << (phase)
const uint gs_phases_with_barriers = gs_zero + (0u GS_EXCHANGES);
#undef GS_TOTAL
#undef GS_BARRIER

// The sets above cannot hold a phase that is too large.
#define GS_TOTAL(OPERATOR, T, name, phase) | uint(phase) / GS_MAX_PHASES * GS_MAX_PHASES
#define GS_BARRIER(phase) GS_TOTAL(0, 0, 0, phase)
const uint gs_phases_too_large = gs_zero + (0u GS_EXCHANGES);
#undef GS_TOTAL
#undef GS_BARRIER

#define GS_TOTAL(OPERATOR, T, name, phase) + 1u
#define GS_BARRIER(phase) + 1u
const uint GS_EXCHANGE_COUNT = 0u GS_EXCHANGES;
const uint gs_exchanges = gs_zero + GS_EXCHANGE_COUNT;
#undef GS_TOTAL
#undef GS_BARRIER

// Code that mentions doubles would keep the kernel from a device without them.
#define GS_IS_DOUBLE_uint 0
#define GS_IS_DOUBLE_int 0
#define GS_IS_DOUBLE_float 0
#define GS_IS_DOUBLE_double 1
#define GS_TOTAL(OPERATOR, T, name, phase) || GS_IS_DOUBLE_##T
#define GS_BARRIER(phase)
#if 0 GS_EXCHANGES
#define GS_HAS_DOUBLES 1
#else
#define GS_HAS_DOUBLES 0
#endif
#undef GS_TOTAL
#undef GS_BARRIER

#include <gridsync/loop/operators.glsl>

// Every index into these is a constant once loops are unrolled, so they cost registers or nothing.
const uint GS_EXCHANGE_ROOM = max(GS_EXCHANGE_COUNT, 1u);
GsKind gs_kinds[GS_EXCHANGE_ROOM];
uint gs_phase_of[GS_EXCHANGE_ROOM];
uvec2 gs_contributions[GS_EXCHANGE_ROOM], gs_totals[GS_EXCHANGE_ROOM];
// Which exchanges take a tile's value whole, and which still lack it in this phase.
bool gs_is_whole[GS_EXCHANGE_ROOM], gs_is_owed[GS_EXCHANGE_ROOM];
uint gs_declared = 0u;

#define GS_FOR_EACH_EXCHANGE(i) [[unroll]] for (uint i = 0u; i < GS_EXCHANGE_COUNT; i++)
#define GS_FOR_EACH_EXCHANGE_OF_PHASE(i) GS_FOR_EACH_EXCHANGE(i) if (gs_phase_of[i] == gs_own_phase)

uint gs_declare(uint operator, uint type, uint phase) {
    gs_kinds[gs_declared] = GsKind(operator, type);
    gs_phase_of[gs_declared] = phase;
    gs_contributions[gs_declared] = uvec2(0u);
    gs_is_whole[gs_declared] = gs_is_owed[gs_declared] = false;
    return gs_declared++;
}

bool gs_declare_whole(uint i) { return gs_is_whole[i] = true; }

void gs_contribute_bits(uint i, uvec2 bits) {
    if (gs_phase_of[i] != gs_own_phase) gs_misuse = GS_MISUSE_WRONG_PHASE;
    else if (gs_is_whole[i]) gs_misuse = GS_MISUSE_NOT_ONCE;
    else gs_contributions[i] = gs_combine(gs_kinds[i], gs_contributions[i], gs_encode(gs_kinds[i], bits));
}

void gs_contribute_tiles_bits(uint i, uvec2 bits) {
    if (gs_phase_of[i] != gs_own_phase) gs_misuse = GS_MISUSE_WRONG_PHASE;
    else if (!gs_is_owed[i]) gs_misuse = GS_MISUSE_NOT_ONCE;
    gs_contributions[i] = gs_encode(gs_kinds[i], bits);
    gs_is_owed[i] = false;
}

uvec2 gs_total_bits(uint i) {
    if (gs_own_phase == gs_overlapped_phase && gs_phase_of[i] + 1u == gs_overlapped_phase) gs_misuse = GS_MISUSE_TOTAL_TOO_EARLY;
    return gs_decode(gs_kinds[i], gs_totals[i]);
}

#define GS_TOTAL(OPERATOR, T, name, phase)                                \
    uint gs_index_of_##name = gs_declare(OPERATOR, GS_TYPE_##T, phase);   \
    uvec2 gs_bits_for_##name(T gs_value) { return gs_bits_of(gs_value); } \
    T name() { return gs_as_##T(gs_total_bits(gs_index_of_##name)); }
// A barrier is a sum of nothing, with fences around it.
#define GS_BARRIER(phase) bool gs_barrier_after_##phase = gs_declare_whole(gs_declare(GS_OPERATOR_SUM, GS_TYPE_uint, phase));
#undef GS_ONCE
#define GS_ONCE(name) bool gs_once_##name = gs_declare_whole(gs_index_of_##name);
GS_EXCHANGES

// Call it as a phase starts.
void gs_open_exchanges() {
    GS_FOR_EACH_EXCHANGE(i) {
        gs_contributions[i] = uvec2(0u);
        gs_is_owed[i] = false;
    }
#undef GS_TOTAL
#undef GS_BARRIER
#undef GS_ONCE
#define GS_TOTAL(OPERATOR, T, name, phase)
#define GS_BARRIER(phase)
#define GS_ONCE(name) gs_is_owed[gs_index_of_##name] = true;
    GS_EXCHANGES
}

bool gs_phase_is_among(uint phases) { return (phases >> gs_own_phase & 1u) != 0u; }

// The mail starts with two words for each exchange from each tile, and from one more that stands for
// them all. Odd and even steps have their own, since a tile may be one step ahead of another.
uint gs_contributions_of(uint tile, uint step) {
    return (step % 2u * (gs_tiles() + 1u) + tile) * gs_whole_lines(2u * GS_EXCHANGE_COUNT);
}
uint gs_contribution_words() { return 2u * gs_contributions_of(0u, 1u); }

// In a resident slice, one tile may save the totals while others run.
uint gs_load_total_word(uint at) {
    return gs_is_resident ? atomicLoad(gs_control[GS_CONTROL_TOTALS + at], GS_RELAXED) : gs_control[GS_CONTROL_TOTALS + at];
}

void gs_load_totals() {
    GS_FOR_EACH_EXCHANGE(i) {
        gs_totals[i] = uvec2(gs_load_total_word(2u * i), gs_is_wide(gs_kinds[i]) ? gs_load_total_word(2u * i + 1u) : 0u);
    }
}

void gs_save_total(uint i) {
    atomicStore(gs_control[GS_CONTROL_TOTALS + 2u * i], gs_totals[i].x, GS_RELAXED);
    atomicStore(gs_control[GS_CONTROL_TOTALS + 2u * i + 1u], gs_totals[i].y, GS_RELAXED);
}

#endif
