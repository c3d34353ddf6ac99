#version 450
// Moves the elements that are kept to the start of an output, in order. A second array may go with the first,
// or take the elements that are not kept. Input 0 is flags, or with GS_CUSTOM, the first array itself.
//
// An output may be too long to bind, and where a part's elements go is known only here. So outputs are cut
// into windows as long as a part, and a part is launched for each window that it could reach.

#ifdef GS_CUSTOM
#define GS_FIRST_INPUT 0
#else
#define GS_FIRST_INPUT 1
#endif
#if GS_OUTPUTS + GS_FIRST_INPUT == 1
#define GS_INPUTS 1
#elif GS_OUTPUTS + GS_FIRST_INPUT == 2
#define GS_INPUTS 2
#else
#define GS_INPUTS 3
#endif
#define GS_ARRAYS_BINDING 3
#define GS_TOTAL_WORDS 1
#include "shape.glsl"
#include "part.glsl"
#include "total.glsl"

struct GsPlaces { uint count_at, count_words, window, window_log; };
layout(push_constant) uniform GsJob {
    GsPart part;
    uvec2 inputs_at[GS_INPUTS], outputs_at[GS_OUTPUTS];
    GsPlaces places;
} gs_job;
layout(binding = 2, std430) writeonly buffer GsCount { uint gs_count[]; };
layout(constant_id = 4) const uint GS_FIRST_UNITS = 1u;
layout(constant_id = 5) const uint GS_FIRST_IS_WIDE = 0u;
layout(constant_id = 6) const uint GS_SECOND_UNITS = 1u;
layout(constant_id = 7) const uint GS_SECOND_IS_WIDE = 0u;
layout(constant_id = 8) const uint GS_SECOND_IS_REST = 0u;
#define GS_FIRST_CUT GsCut(GS_FIRST_UNITS, GS_FIRST_IS_WIDE != 0u)

#include "arrays.glsl"
#include "ledger.glsl"

GsTotal gs_no_total() { return GsTotal(uint[1](0u)); }
GsTotal gs_join(GsTotal earlier, GsTotal later) { return GsTotal(uint[1](earlier.at[0] + later.at[0])); }

// A bit for each of the invocation's items.
uint gs_present, gs_kept;
uint gs_kept_before_subgroup;
uvec2 gs_units[GS_ITEMS];

#ifdef GS_CUSTOM
struct GsWords { uint at[GS_WORDS]; };
bool gs_keeps(GsWords element);
GsWords gs_held[GS_ITEMS];

GsWords gs_element(uint index, uint skip) {
    GsWords element;
    [[unroll]] for (uint unit = 0u; unit < GS_FIRST_UNITS; unit++) {
        uvec2 words = gs_read_input(0u, GS_FIRST_CUT, index, skip * GS_FIRST_UNITS + unit);
        if (GS_FIRST_CUT.is_wide) element.at[(2u * unit + 1u) % GS_WORDS] = words.y;
        element.at[unit << GS_FIRST_IS_WIDE] = words.x;
    }
    return element;
}

void gs_test_items(uint tile) {
    // A predicate is shown no element that is not there.
    GS_LOAD_STRIPED(tile, false, gs_held[item] = gs_element(index, skip))
    GS_EACH_ITEM(item) gs_kept |= uint(gs_keeps(gs_held[item])) << item;
}
#else
void gs_test_items(uint tile) {
    GS_LOAD_STRIPED(tile, GS_MAY_OVERRUN, gs_units[item] = gs_read_input(0u, GsCut(1u, false), index, skip))
    GS_EACH_ITEM(item) gs_kept |= uint(gs_units[item].x != 0u) << item;
}
#endif

// What earlier parts kept, low word first. The ledger carries one word of it, which is too few.
uvec2 gs_kept_earlier() {
    uint at = gs_carry_at(gs_job.part.number);
    return GS_IS_ALONE || gs_job.part.number == 0u ? uvec2(0u) : uvec2(gs_ledger[at], gs_ledger[at + 1u]);
}

// Where the part's first element would go in this window of an output, which may be before its start.
// False if none can fall in it.
bool gs_start_in_window(uint array, out uint start) {
    uvec2 earlier = gs_kept_earlier();
    if (array == 1u && GS_SECOND_IS_REST != 0u) {
        uint borrow, low = usubBorrow(gs_job.part.first, earlier.x, borrow);
        earlier = uvec2(low, gs_job.part.first_high - earlier.y - borrow);
    }
    start = earlier.x - (gs_job.places.window << gs_job.places.window_log);
    return gs_job.places.window - (earlier.y << 32u - gs_job.places.window_log | earlier.x >> gs_job.places.window_log) < 2u;
}

bool gs_has_work() {
    gs_len = gs_shortened(gs_job.part.len, gs_job.part.first, gs_job.part.length_at);
    uint start;
    return gs_start_in_window(0u, start) || gs_start_in_window(1u, start);
}

GsTotal gs_fold_tile(uint tile) {
    gs_present = bitfieldExtract(~0u, 0, int(gs_striped_count(tile)));
    gs_kept = 0u;
    if (gs_len > 0u) gs_test_items(tile);
    gs_kept &= gs_present;
    GsTotal total, before = gs_totals_workgroup_exclusive(GsTotal(uint[1](uint(bitCount(gs_kept)))), total);
    gs_kept_before_subgroup = subgroupShuffle(before.at[0], 0u);
    return total;
}

bool gs_needs_earlier(GsTotal own) { return true; }

// Writes the chosen ones of gs_units, the first of the subgroup's at `at`.
void gs_write_units(uint array, GsCut cut, uint unit, uint chosen, uint at) {
    GS_EACH_ITEM(item) {
        bool is_chosen = (chosen & 1u << item) != 0u;
        uvec4 lanes = subgroupBallot(is_chosen);
        uint own = at + subgroupBallotExclusiveBitCount(lanes);
        gs_write_output_if(is_chosen && own < 1u << gs_job.places.window_log, array, cut, own, unit, gs_units[item]);
        at += subgroupBallotBitCount(lanes);
    }
}

void gs_move(uint tile, uint array, GsCut cut, uint chosen, uint at) {
    for (uint unit = 0u; unit < cut.units; unit++) {
        GS_LOAD_STRIPED(tile, GS_MAY_OVERRUN, gs_units[item] = gs_read_input(GS_FIRST_INPUT + array, cut, index, skip * cut.units + unit))
        gs_write_units(array, cut, unit, chosen, at);
    }
}

void gs_finish_tile(uint tile, GsTotal before) {
    uint start, kept_before = before.at[0] + gs_kept_before_subgroup;
    if (gs_len > 0u && gs_start_in_window(0u, start)) {
#ifdef GS_CUSTOM
        [[unroll]] for (uint unit = 0u; unit < GS_FIRST_UNITS; unit++) {
            GS_EACH_ITEM(item) gs_units[item] = uvec2(gs_held[item].at[unit << GS_FIRST_IS_WIDE], gs_held[item].at[(2u * unit + 1u) % GS_WORDS]);
            gs_write_units(0u, GS_FIRST_CUT, unit, gs_kept, start + kept_before);
        }
#else
        gs_move(tile, 0u, GS_FIRST_CUT, gs_kept, start + kept_before);
#endif
    }
#if GS_OUTPUTS > 1
    if (gs_len > 0u && gs_start_in_window(1u, start)) {
        uint rest_before = tile * GS_TILE + gl_SubgroupID * GS_ITEMS * gl_SubgroupSize - kept_before;
        bool is_rest = GS_SECOND_IS_REST != 0u;
        gs_move(tile, 1u, GsCut(GS_SECOND_UNITS, GS_SECOND_IS_WIDE != 0u), is_rest ? gs_present & ~gs_kept : gs_kept, start + (is_rest ? rest_before : kept_before));
    }
#endif
}

GsTotal gs_report(GsTotal carried, GsTotal of_part) {
    uvec2 earlier = gs_kept_earlier();
    uint carry, low = uaddCarry(earlier.x, of_part.at[0], carry), high = earlier.y + carry;
    gs_count[gs_job.places.count_at] = low;
    if (gs_job.places.count_words > 1u) gs_count[gs_job.places.count_at + 1u] = high;
    if (!GS_IS_ALONE) gs_ledger[gs_carry_at(gs_job.part.number + 1u) + 1u] = high;
    return GsTotal(uint[1](low));
}

#ifdef GS_CUSTOM
#include "custom.glsl"
#endif
