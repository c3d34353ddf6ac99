#version 450
// A whole radix sort in one launch, for as many keys as the device's workgroups hold at once. Passes take
// the two sets of outputs in turn, and end in the first.
//
// There is a pass for each digit, from the lowest. But if the keys are spread evenly enough, one pass by their
// highest digit leaves them in buckets instead, in the second set, and sort_bucket.comp does the rest.
#if ARRAYS == 1
#define GS_OUTPUTS 2
#else
#define GS_OUTPUTS 4
#endif
#include <gridsync/grid_sync.glsl>
#include "sort_keys.glsl"
#include "sort_tile.glsl"
#include "sort_posts.glsl"
#include "sort_spread.glsl"

// The host has copied the first set of outputs to the second, which are then the inputs too.
layout(constant_id = 6) const uint IS_COPIED = 0u;

// False if the launch has failed. A pass into buckets moves nothing unless they fit.
bool make_pass(uint pass, uint bit, uint target, inout bool makes_buckets) {
    // With fewer workgroups than tiles, each tile is ranked once to post its counts, and again to move it.
    bool holds_tile = tile_count() <= gs_grid_size();
    for (uint step = 0u; step < 2u; step++) {
        for (uint tile = gs_grid_rank(); tile < max(tile_count(), gs_grid_size()); tile += gs_grid_size()) {
            bool has_keys = tile < tile_count();
            if (has_keys && (step == 0u || !holds_tile)) rank_tile(tile, bit);
            if (step == 0u) {
                // For the posts to be clear.
                if (pass == 0u && tile == gs_grid_rank() && !gs_grid_sync()) return false;
                if (has_keys) post_counts(tile, pass);
            } else if (has_keys || makes_buckets) {
                uint earlier[OWNED], firsts[OWNED];
                if (!read_posts(min(tile, tile_count() - 1u), pass, earlier, firsts)) return false;
                if (makes_buckets && !note_buckets(firsts)) {
                    makes_buckets = false;
                    return true;
                }
                EACH_OWNED(k) firsts[k] += earlier[k];
                place_runs(firsts);
                if (has_keys) write_tile(tile, bit, target);
            }
        }
    }
    return true;
}

void main() {
    read_len();
    uvec2 sampled = sample_key();
    if (!gs_grid_join()) return;
    uint passes_left = 0u;
    for (uint bit = gs_job.first_bit; bit < gs_job.end_bit; bit = digit_end(bit)) passes_left++;
    clear_posts(passes_left + 1u);
    if (gs_len == 0u) return;
    bool makes_buckets = passes_left > 1u && looks_even(sampled);
    for (uint pass = 0u, bit = gs_job.first_bit;; pass++) {
        bool is_trial = makes_buckets;
        uint target = is_trial ? 1u : (passes_left - 1u) % 2u;
        if (is_trial && IS_COPIED != 0u) source = 0u;
        if (!make_pass(pass, is_trial ? bucket_bit() : bit, target, makes_buckets)) return;
        if (makes_buckets) break;
        if (!is_trial) {
            passes_left--;
            bit = digit_end(bit);
        }
        source = is_trial ? GS_NONE : target;
        if (passes_left == 0u || !gs_grid_sync()) return;
    }
    if (gs_grid_rank() == 0u) publish_buckets();
}
