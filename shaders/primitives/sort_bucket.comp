#version 450
// Ends a sort that sort_resident.comp left in buckets: a workgroup sorts one on chip. If it left none, all are empty.
#define GS_OUTPUTS ARRAYS
#include "sort_keys.glsl"
#include "sort_tile.glsl"
#include "sort_bins.glsl"

layout(binding = 4, std430) readonly buffer Starts { uint bucket_starts[]; };

void reorder_units(bool is_wide) {
    stage_units(is_wide);
    GS_EACH_ITEM(item) units[item] = staged(gs_striped(item), is_wide);
}

void write_bucket(uint array, GsCut cut, uint unit) {
    GS_EACH_ITEM(item) gs_write_output_if(item < gs_striped_count(0u), array, cut, origin + gs_striped(item), unit, units[item]);
}

// Orders the keys by their bits below `end`, and leaves in `places` where the values go.
void sort_by_digits(uint end) {
    // Where each of the items that were loaded is now.
    uint routes[GS_ITEMS];
    for (uint bit = gs_job.first_bit;; bit = digit_end(bit)) {
        rank_keys(bit);
#if ARRAYS > 1
        if (bit == gs_job.first_bit) {
            GS_EACH_ITEM(item) routes[item] = places[item];
        } else {
            barrier();
            GS_EACH_ITEM(item) stage[gs_striped(item)] = places[item];
            barrier();
            GS_EACH_ITEM(item) routes[item] = stage[routes[item]];
        }
#endif
        reorder_units(KEY_IS_WIDE);
        if (digit_end(bit) >= end) break;
    }
#if ARRAYS > 1
    GS_EACH_ITEM(item) places[item] = routes[item];
#endif
}

void main() {
    // The bucket stands for the sequence. If the launch before failed, its bounds may be anything.
    origin = min(bucket_starts[gl_WorkGroupID.x], gs_job.len);
    gs_len = min(clamp(bucket_starts[gl_WorkGroupID.x + 1u], origin, gs_job.len) - origin, GS_TILE);
    if (gs_len == 0u) return;
    load_keys(0u);
    if (rank_by_bins(bucket_bit())) reorder_units(KEY_IS_WIDE);
    else sort_by_digits(bucket_bit());
    write_bucket(0u, KEY_CUT, 0u);
#if ARRAYS > 1
    for (uint unit = 0u; unit < VALUE_UNITS; unit++) {
        load_values(0u, unit);
        reorder_units(VALUE_CUT.is_wide);
        write_bucket(1u, VALUE_CUT, unit);
    }
#endif
}
