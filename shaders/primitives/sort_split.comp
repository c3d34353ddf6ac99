#version 450
// The second launch of a sample sort: each workgroup orders its own tile by bucket, and says where each bucket's run is.
#define GS_OUTPUTS ARRAYS
#include "sort_keys.glsl"
#include "sort_rank.glsl"
#define LEVELS GS_DIGIT_BITS
#include "sort_tree.glsl"
#define PLAN_IS
#include "sort_plan.glsl"

shared uint least_bucket;

// The tree is on the stage until ranking starts.
uvec2 tree_key(uint node) { return uvec2(stage[node], KEY_IS_WIDE ? stage[DIGITS + node] : 0u); }

// A tile's keys go after an equal splitter from an earlier tile, so that stands in the tree as the next key down.
// A zero cannot, and sets the least bucket instead.
void plant_tree(uint first_index) {
    if (gs_rank() == 0u) least_bucket = 0u;
    barrier();
    if (owns_digits()) EACH_OWNED(k) {
        uint bucket = max(owned(k), 1u), node = owned(k) == 0u ? 0u : node_of(bucket, LEVELS);
        uvec2 key = splitter(bucket);
        bool is_earlier = splitter_indices[bucket] < first_index, is_zero = key == uvec2(0u);
        if (is_earlier && is_zero) atomicMax(least_bucket, bucket, gl_ScopeWorkgroup, 0, 0);
        key = is_earlier && !is_zero ? minus(key, as_key(1u)) : key;
        stage[node] = key.x;
        if (KEY_IS_WIDE) stage[DIGITS + node] = key.y;
    }
    barrier();
}

uint digit_of_item(uint item, uint bit) { return places[item]; }

void main() {
    read_len();
    uint tile = gl_WorkGroupID.x, first = tile * GS_TILE;
    if (tile >= tile_count()) return;
    load_units(0u, KEY_CUT, tile, 0u);
    plant_tree(first);
    // Padding goes in the last bucket, and so stays at the end.
    GS_EACH_ITEM(item) {
        places[item] = max(count_below(masked_key(units[item])), item < gs_striped_count(tile) ? least_bucket : DIGITS - 1u);
        gs_pace(item);
    }
    rank_digits(0u);
    if (owns_digits()) EACH_OWNED(k) run_starts[tile * DIGITS + owned(k)] = starts[k];
    stage_units(KEY_IS_WIDE);
#if ARRAYS > 1
    load_values(tile, 0u);
#endif
    write_stage(0u, KEY_CUT, 0u, first, gs_len_of(tile));
#if ARRAYS > 1
    for (uint unit = 0u; unit < VALUE_UNITS; unit++) {
        if (unit > 0u) load_values(tile, unit);
        stage_units(VALUE_CUT.is_wide);
        write_stage(1u, VALUE_CUT, unit, first, gs_len_of(tile));
    }
#endif
}
