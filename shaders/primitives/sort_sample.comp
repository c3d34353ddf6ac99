#version 450
// Starts a sample sort: it sorts `group_len` keys for each bucket, and takes the first of each lot for a splitter.
#define ARRAYS 1
#define GS_OUTPUTS 0
#include "sort_keys.glsl"
#include "sort_row.glsl"
#define PLAN_IS
#include "sort_plan.glsl"

uint sampled_len;

// Samples come in pairs, which cost one trip to memory. Each pair is from its own stretch of the keys, at a place that
// keeps time with no pattern in them.
uint sampled_index(uint number) {
    uint pair = number / 2u, stretch_bits = findMSB(gs_job.group_len * DIGITS / 2u), index, fraction;
    umulExtended(pair << 32u - stretch_bits | pair * pair * 0x9e3779b1u >> stretch_bits, sampled_len, index, fraction);
    return min(index / 2u * 2u + number % 2u, sampled_len - 1u);
}

uvec2 read_unit(uint index) { return gs_read_input(0u, KEY_CUT, sampled_index(index), 0u); }

void main() {
    read_len();
    if (gs_len == 0u) return;
    sampled_len = gs_len;
    gs_len = gs_job.group_len * DIGITS;
    uvec2 own_unit;
    uint place = place_row(own_unit), bucket = place >> findMSB(gs_job.group_len);
    if (own_share() != 0u || place != bucket * gs_job.group_len) return;
    splitter_highs[bucket] = masked_key(own_unit).x;
    if (KEY_IS_WIDE) splitter_lows[bucket] = masked_key(own_unit).y;
    splitter_indices[bucket] = sampled_index(own_index());
}
