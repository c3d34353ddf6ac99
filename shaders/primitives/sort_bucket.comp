#version 450
// Ends a sample sort: each workgroup gathers a bucket from all the tiles, and sorts it on chip.
//
// The first set of outputs takes the result. The second is for the rare bucket that must be sorted in pieces.
#if ARRAYS == 1
#define GS_OUTPUTS 2
#else
#define GS_OUTPUTS 4
#endif
#define GS_OUTPUTS_ARE workgroupcoherent
#include "sort_keys.glsl"

// Most buckets fill about half their tile. So items are in three tiers, each skipped by one branch if it is not needed.
uint tier_end(uint tier) { return max(GS_ITEMS * (5u + 2u * tier) / 9u, 1u); }
uint tier_of(uint item) { return uint(item >= tier_end(0u)) + uint(item >= tier_end(1u)); }
#define EACH_ROW(item) \
    [[unroll]] for (uint tier = 0u; tier < 3u; tier++) if (tier == 0u || rows >= tier_end(tier)) GS_EACH_ITEM(item) if (tier_of(item) == tier)
#include "sort_rank.glsl"
#define PLAN_IS readonly
#include "sort_plan.glsl"
#include "sort_runs.glsl"
#include "sort_piece.glsl"
#include "sort_bins.glsl"
#include "sort_merge.glsl"

#if ARRAYS > 1
void gather_values(uint unit) { EACH_ROW(item) units[item] = gs_read_input(1u, VALUE_CUT, sources[item], unit); }
#endif

void sort_piece(uint first, uint set) {
    load_piece(first);
    uint end = measure_keys(gl_WorkGroupID.x);
    if (rank_by_bins(end)) stage_units(KEY_IS_WIDE);
    else stage_by_digits(end);
#if ARRAYS > 1
    gather_values(0u);
#endif
    write_stage(first_of(set), KEY_CUT, 0u, bucket_start + first, piece_len);
#if ARRAYS > 1
    for (uint unit = 0u; unit < VALUE_UNITS; unit++) {
        if (unit > 0u) gather_values(unit);
        stage_units(VALUE_CUT.is_wide);
        write_stage(first_of(set) + 1u, VALUE_CUT, unit, bucket_start + first, piece_len);
    }
#endif
}

void main() {
    read_len();
    uint first = 0u, set = 0u;
    do {
        find_runs(gl_WorkGroupID.x, first);
        if (bucket_len == 0u) return;
        // Merges take the two sets in turn, and end in the first.
        set = (findMSB((bucket_len - 1u) / GS_TILE) + 1) % 2;
        sort_piece(first, set);
        first += GS_TILE;
    } while (first < bucket_len);
    for (uint sorted = GS_TILE; sorted < bucket_len; sorted *= 2u, set ^= 1u) merge_pieces(sorted, set);
}
