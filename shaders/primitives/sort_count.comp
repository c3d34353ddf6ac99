#version 450
// Starts a pass of a sort in which nothing waits: a workgroup counts the digits of a group of tiles.
#define ARRAYS 1
#define GS_OUTPUTS 0
#include "sort_keys.glsl"
#define COUNTS_ARE
#include "sort_counts.glsl"

shared uint counts[DIGITS];

#define EACH_DIGIT(digit) for (uint digit = gs_rank(); digit < DIGITS; digit += GS_THREADS)

void main() {
    read_len();
    EACH_DIGIT(digit) counts[digit] = 0u;
    uint group = gl_WorkGroupID.x, first = group * gs_job.group_len;
    for (uint tile = first; tile < min(first + gs_job.group_len, tile_count()); tile++) {
        GS_LOAD_STRIPED(tile, false, units[item] = gs_read_input(0u, KEY_CUT, index, skip))
        barrier();
        EACH_DIGIT(digit) in_group[tile * DIGITS + digit] = counts[digit];
        barrier();
        GS_EACH_ITEM(item) {
            uint digit = digit_of(units[item]);
            if (item < gs_striped_count(tile)) atomicAdd(counts[digit], 1u, gl_ScopeWorkgroup, 0, 0);
        }
    }
    barrier();
    EACH_DIGIT(digit) {
        of_groups[group_at(group, digit)] = counts[digit];
        if (HAS_BANDS != 0u) atomicAdd(of_bands[group / GS_BAND * DIGITS + digit], counts[digit], gl_ScopeDevice, 0, 0);
    }
}
