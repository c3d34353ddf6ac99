#version 450
// A whole sort in one launch, in which every workgroup reads every key. For a few, that takes less time than a second launch.
#define GS_OUTPUTS ARRAYS
#include "sort_keys.glsl"
#include "sort_row.glsl"

uvec2 read_unit(uint index) { return gs_read_input(0u, KEY_CUT, index, 0u); }

void main() {
    read_len();
    if (row_start() >= gs_len) return;
    uvec2 own_unit;
#if ARRAYS > 1
    uvec2 value = read_value(min(own_index(), gs_len - 1u), min(own_share(), VALUE_UNITS - 1u));
#endif
    uint place = place_row(own_unit);
    if (own_index() >= gs_len) return;
    if (own_share() == 0u) gs_write_output(0u, KEY_CUT, place, 0u, own_unit);
#if ARRAYS > 1
    for (uint unit = own_share(); unit < VALUE_UNITS; unit += SHARES) {
        if (unit >= SHARES) value = read_value(own_index(), unit);
        gs_write_output(1u, VALUE_CUT, place, unit, value);
    }
#endif
}
