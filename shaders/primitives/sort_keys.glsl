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
    uint first_bit, end_bit;
    // For an argsort, whose values start as each key's index.
    uint numbers_values;
    // For passes that count first: the tiles that one workgroup counts, and the number of such groups.
    // For those that compare, the first is the length of a run.
    // For buckets: the longest that one may be, and their number.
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

// No digit crosses from one word into the next.
uint digit_end(uint bit) { return min(min(bit + GS_DIGIT_BITS, gs_job.end_bit), (bit | 31u) + 1u); }

// The lowest bit of the digit that puts keys in `groups` buckets.
uint bucket_bit() { return max(gs_job.end_bit - uint(findMSB(gs_job.groups)), gs_job.end_bit - 1u & ~31u); }

// Elements are held as they are in memory, since a key beside each would take as many registers again.
uint digit_of(uvec2 unit, uint bit) {
    uvec2 key = key_of(unit);
    return ((KEY_IS_WIDE && bit < 32u ? key.y : key.x) >> bit % 32u ^ gs_job.flip) & (1u << digit_end(bit) - bit) - 1u;
}

uint bits_below(uint end, uint word) { return bitfieldExtract(~0u, 0, clamp(int(end) - 32 * int(word), 0, 32)); }
uint wanted_bits(uint word) { return bits_below(gs_job.end_bit, word) & ~bits_below(gs_job.first_bit, word); }

// For comparing keys whole.
uvec2 masked_key(uvec2 unit) { return (key_of(unit) ^ gs_job.flip) & (KEY_IS_WIDE ? uvec2(wanted_bits(1u), wanted_bits(0u)) : uvec2(wanted_bits(0u), 0u)); }

void read_len() { gs_len = gs_shortened(gs_job.len, 0u, gs_job.length_at); }
uint tile_count() { return gs_len / GS_TILE + min(gs_len % GS_TILE, 1u); }

uvec2 units[GS_ITEMS];

#define LOAD_UNITS(read, array, cut, tile, unit) GS_LOAD_STRIPED(tile, GS_MAY_OVERRUN, units[item] = read(array, cut, index, skip * cut.units + unit))

#if GS_OUTPUTS > 0
// Moves a key and its value from the inputs. Invocations that share the work each give their number among `shares`.
void move_element(uint index, uvec2 key_unit, uint place, uint share, uint shares) {
    if (share == 0u) gs_write_output(0u, KEY_CUT, place, 0u, key_unit);
#if ARRAYS > 1
    for (uint unit = share; unit < VALUE_UNITS; unit += shares) {
        uvec2 value = uvec2(index, 0u);
        if (gs_job.numbers_values == 0u) value = gs_read_input(1u, VALUE_CUT, index, unit);
        gs_write_output(1u, VALUE_CUT, place, unit, value);
    }
#endif
}
#endif
