// What the kernels of a sort share: its arrays, and its keys as unsigned numbers.
//
// There are ARRAYS inputs: keys, then any values. Outputs come in sets of as many.

#ifdef GS_POINTERS
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#endif
#include <gridsync/numbers.glsl>
#include "shape.glsl"
#include "part.glsl"

#define GS_INPUTS ARRAYS
#define GS_ARRAYS_BINDING 2
layout(push_constant) uniform Job {
    uvec2 inputs_at[GS_INPUTS];
#if GS_OUTPUTS > 0
    uvec2 outputs_at[GS_OUTPUTS];
#endif
    uint len, length_at;
    // All ones, for descending order.
    uint flip;
    // The bits to sort by, and the same as a mask on a key.
    uint first_bit, end_bit, high_mask, low_mask;
    // For an argsort, whose values start as each key's index.
    uint numbers_values;
    // For passes that count first: the tiles that one workgroup counts, and the number of such groups.
    // The kernels of a sample sort each say what they take them for.
    uint group_len, groups;
} gs_job;
#include "arrays.glsl"

layout(constant_id = 2) const uint KEY_TYPE = 0u;
layout(constant_id = 3) const uint VALUE_UNITS = 1u;
layout(constant_id = 4) const uint VALUE_IS_WIDE = 0u;
const bool KEY_IS_WIDE = KEY_TYPE >= GS_TYPE_double;
const uint KEY_BITS = KEY_IS_WIDE ? 64u : 32u, DIGITS = 1u << GS_DIGIT_BITS;
#define KEY_KIND GsKind(0u, KEY_TYPE)
#define KEY_CUT GsCut(1u, KEY_IS_WIDE)
#define VALUE_CUT GsCut(VALUE_UNITS, VALUE_IS_WIDE != 0u)
// A key has its high word first, and memory its low word.
uvec2 key_of(uvec2 unit) { return gs_to_key(KEY_KIND, KEY_IS_WIDE ? unit.yx : unit); }

uvec2 unit_of(uvec2 key) {
    uvec2 bits = gs_from_key(KEY_KIND, key);
    return KEY_IS_WIDE ? bits.yx : bits;
}

// Arithmetic on keys.
uvec2 as_key(uint small) { return KEY_IS_WIDE ? uvec2(0u, small) : uvec2(small, 0u); }
bool is_above(uvec2 a, uvec2 b) { return KEY_IS_WIDE ? gs_is_above(a, b) : a.x > b.x; }
uvec2 plus(uvec2 a, uvec2 b) { return KEY_IS_WIDE ? a + b + uvec2(a.y + b.y < a.y, 0u) : uvec2(a.x + b.x, 0u); }
uvec2 minus(uvec2 a, uvec2 b) { return KEY_IS_WIDE ? a - b - uvec2(a.y < b.y, 0u) : uvec2(a.x - b.x, 0u); }

uvec2 shifted_up(uvec2 key, uint bits) {
    if (!KEY_IS_WIDE) return uvec2(key.x << bits, 0u);
    return bits < 32u ? uvec2(key.x << bits | key.y >> 1 >> 31u - bits, key.y << bits) : uvec2(key.y << bits % 32u, 0u);
}

// Only the lowest word of it.
uint shifted_down(uvec2 key, uint bits) {
    return KEY_IS_WIDE && bits < 32u ? key.y >> bits | key.x << 1 << 31u - bits : key.x >> bits % 32u;
}

uint half_of(uint word, uint number) { return word >> number % 2u * 16u & 0xffffu; }

// For a pass whose bits are one digit, which is within one word. Elements are held as they are in memory, since a key
// beside each would take as many registers again.
uint digit_of(uvec2 unit) {
    uvec2 key = key_of(unit);
    uint bit = gs_job.first_bit;
    return ((KEY_IS_WIDE && bit < 32u ? key.y : key.x) >> bit % 32u ^ gs_job.flip) & (1u << gs_job.end_bit - bit) - 1u;
}

// For comparing keys whole.
uvec2 masked_key(uvec2 unit) { return (key_of(unit) ^ gs_job.flip) & (KEY_IS_WIDE ? uvec2(gs_job.high_mask, gs_job.low_mask) : uvec2(gs_job.low_mask, 0u)); }

void read_len() { gs_len = gs_shortened(gs_job.len, 0u, gs_job.length_at); }
uint tile_count() { return gs_len / GS_TILE + min(gs_len % GS_TILE, 1u); }

uvec2 units[GS_ITEMS];

void load_units(uint array, GsCut cut, uint tile, uint unit) {
    GS_LOAD_STRIPED(tile, GS_MAY_OVERRUN, units[item] = gs_read_input(array, cut, index, skip * cut.units + unit))
}

#if ARRAYS > 1
uvec2 read_value(uint index, uint unit) {
    return gs_job.numbers_values != 0u ? uvec2(index, 0u) : gs_read_input(1u, VALUE_CUT, index, unit);
}

void load_values(uint tile, uint unit) {
    if (gs_job.numbers_values != 0u) {
        GS_EACH_ITEM(item) units[item] = uvec2(tile * GS_TILE + gs_striped(item), 0u);
    } else {
        load_units(1u, VALUE_CUT, tile, unit);
    }
}
#endif
