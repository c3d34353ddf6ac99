#version 450
// Ends a pass that sort_count.comp began: each workgroup moves one tile. The grid is a group's tiles by the groups.
#define GS_OUTPUTS ARRAYS
#include "sort_keys.glsl"
#include "sort_rank.glsl"
#define COUNTS_ARE readonly
#include "sort_counts.glsl"

// For each digit, from a place in the stage to one in the output.
shared uint shifts[DIGITS];

uint digit_of_item(uint item, uint bit) { return digit_of(units[item]); }

// Padding counts as the highest digit. It is in the last tile, so that moves no element.
void load_keys(uint tile) {
    load_units(0u, KEY_CUT, tile, 0u);
    if (gs_len_of(tile) < GS_TILE) GS_EACH_ITEM(item) units[item] = item < gs_striped_count(tile) ? units[item] : unit_of(~uvec2(gs_job.flip));
}

void write_runs(uint tile, uint filled) {
    uint destinations[GS_ITEMS];
    stage_units(KEY_IS_WIDE);
#if ARRAYS > 1
    load_values(tile, 0u);
#endif
    GS_EACH_ITEM(item) {
        uint place = item * GS_THREADS + gs_rank();
        uvec2 key = staged(place, KEY_IS_WIDE);
        destinations[item] = shifts[digit_of(key)] + place;
        gs_write_output_if(item < filled, 0u, KEY_CUT, destinations[item], 0u, key);
        gs_pace(item);
    }
#if ARRAYS > 1
    for (uint unit = 0u; unit < VALUE_UNITS; unit++) {
        if (unit > 0u) load_values(tile, unit);
        stage_units(VALUE_CUT.is_wide);
        GS_EACH_ITEM(item) {
            uint place = item * GS_THREADS + gs_rank();
            gs_write_output_if(item < filled, 1u, VALUE_CUT, destinations[item], unit, staged(place, VALUE_CUT.is_wide));
            gs_pace(item);
        }
    }
#endif
}

// Whole tiles have code of their own, which tests nothing.
void write_tile(uint tile) {
    if (gs_len_of(tile) == GS_TILE) write_runs(tile, GS_ITEMS);
    else write_runs(tile, (max(gs_len_of(tile), gs_rank()) - gs_rank() + GS_THREADS - 1u) / GS_THREADS);
}

// Reads a word from each 32 bytes of the tile's values, so that they reach the cache while its keys are ranked.
uint touch_values(uint tile) {
    uint touched = 0u;
#if ARRAYS > 1
    [[unroll]] for (uint item = 0u; item < GS_ITEMS; item += 8u) {
        touched ^= gs_read_input(1u, VALUE_CUT, tile * GS_TILE + min(item * GS_THREADS + gs_rank() * 8u, gs_len_of(tile) - 1u), 0u).x;
    }
#endif
    return touched;
}

// A digit's count in the groups before one, and in all.
uvec2 add_up_bands(uint group, uint digit) {
    uint band = group / GS_BAND;
    uvec2 sums = uvec2(0u);
    [[unroll]] for (uint k = 0u; k < GS_BAND; k++) {
        uint of_band = of_bands[k * DIGITS + digit], of_group = of_groups[group_at(min(band * GS_BAND + k, group), digit)];
        sums += uvec2(of_band * uint(k < band) + of_group * uint(k < group % GS_BAND), of_band);
    }
    return sums;
}

void main() {
    read_len();
    uint group = gl_WorkGroupID.y, tile = group * gs_job.group_len + gl_WorkGroupID.x, firsts[OWNED], totals[OWNED];
    if (tile >= tile_count()) return;
    EACH_OWNED(k) {
        uint digit = min(owned(k), DIGITS - 1u);
        uvec2 sums = HAS_BANDS != 0u ? add_up_bands(group, digit) : uvec2(of_groups[group_at(group, digit)], 0u);
        firsts[k] = sums.x + in_group[tile * DIGITS + digit];
        totals[k] = sums.y;
    }
    uint touched = touch_values(tile);
    load_keys(tile);
    rank_digits(gs_job.first_bit);
    if (HAS_BANDS != 0u) scan_digits(totals);
    EACH_OWNED(k) firsts[k] += totals[k];
    // No bit is that high, but the compiler cannot know it, and so keeps the loads.
    firsts[0] += touched & gs_job.end_bit >> 8;
    if (owns_digits()) EACH_OWNED(k) shifts[owned(k)] = firsts[k] - starts[k];
    write_tile(tile);
}
