// The operators of an all-reduce, on a form that is the same for every type: two words, zero at first.
//
// A sum is kept as its bits. A maximum is kept as an unsigned key in the same order, and a minimum as
// the key's complement, because drivers disagree on min and max of NaN. A NaN becomes the key that wins.
#ifndef GS_LOOP_OPERATORS_GLSL
#define GS_LOOP_OPERATORS_GLSL

#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_shuffle : require
#include <gridsync/loop/tile.glsl>

#define GS_OPERATOR_SUM 0u
#define GS_OPERATOR_MIN 1u
#define GS_OPERATOR_MAX 2u

#define GS_TYPE_uint 0
#define GS_TYPE_int 1
#define GS_TYPE_float 2
#define GS_TYPE_double 3

#define GS_SIGN 0x80000000u

struct GsKind { uint operator, type; };

bool gs_is_wide(GsKind kind) { return kind.type == GS_TYPE_double; }
bool gs_is_float(GsKind kind) { return kind.type >= GS_TYPE_float; }

// The high word comes first, so that a 32-bit type leaves the second alone.
uvec2 gs_bits_of(uint value) { return uvec2(value, 0u); }
uvec2 gs_bits_of(int value) { return uvec2(value, 0u); }
uvec2 gs_bits_of(float value) { return uvec2(floatBitsToUint(value), 0u); }
uvec2 gs_bits_of(double value) { return unpackDouble2x32(value).yx; }
uint gs_as_uint(uvec2 bits) { return bits.x; }
int gs_as_int(uvec2 bits) { return int(bits.x); }
float gs_as_float(uvec2 bits) { return uintBitsToFloat(bits.x); }
double gs_as_double(uvec2 bits) { return packDouble2x32(bits.yx); }

uvec2 gs_all_ones(GsKind kind) { return uvec2(~0u, gs_is_wide(kind) ? ~0u : 0u); }
uvec2 gs_infinity(GsKind kind) { return uvec2(gs_is_wide(kind) ? 0x7ff00000u : 0x7f800000u, 0u); }
bool gs_is_above(uvec2 a, uvec2 b) { return mix(a.x > b.x, a.y > b.y, a.x == b.x); }

uvec2 gs_encode(GsKind kind, uvec2 bits) {
    if (kind.operator == GS_OPERATOR_SUM) return bits;
    if (gs_is_float(kind) && gs_is_above(bits & uvec2(~GS_SIGN, ~0u), gs_infinity(kind))) return gs_all_ones(kind);
    if (gs_is_float(kind) && bits.x >= GS_SIGN) bits ^= gs_all_ones(kind);
    else if (kind.type != GS_TYPE_uint) bits.x ^= GS_SIGN;
    return kind.operator == GS_OPERATOR_MIN ? bits ^ gs_all_ones(kind) : bits;
}

uvec2 gs_decode(GsKind kind, uvec2 key) {
    if (kind.operator == GS_OPERATOR_SUM) return key;
    bool is_min = kind.operator == GS_OPERATOR_MIN;
    if (gs_is_float(kind) && key == uvec2(0u)) return gs_infinity(kind) | uvec2(is_min ? 0u : GS_SIGN, 0u);
    if (is_min) key ^= gs_all_ones(kind);
    if (gs_is_float(kind) && key.x < GS_SIGN) key ^= gs_all_ones(kind);
    else if (kind.type != GS_TYPE_uint) key.x ^= GS_SIGN;
    return key;
}

uvec2 gs_combine(GsKind kind, uvec2 a, uvec2 b) {
    if (kind.operator != GS_OPERATOR_SUM) return gs_is_above(a, b) ? a : b;
#if GS_HAS_DOUBLES
    if (gs_is_wide(kind)) {
        precise double sum = gs_as_double(a) + gs_as_double(b);
        return gs_bits_of(sum);
    }
#endif
    precise float sum = gs_as_float(a) + gs_as_float(b);
    return gs_is_float(kind) ? gs_bits_of(sum) : gs_bits_of(a.x + b.x);
}

uint gs_lanes = gl_NumSubgroups * gl_SubgroupSize == gs_threads ? gl_SubgroupSize : subgroupBallotBitCount(subgroupBallot(true));

// Every invocation of the subgroup calls it, and its first gets the answer. Its lanes must be the lowest ones.
//
// The built-in reductions will not do: NVIDIA's driver 580 gives wrong maxima after a divergent loop,
// and its float sum is a subroutine, so that several do not overlap.
uvec2 gs_combine_subgroup(GsKind kind, uvec2 own) {
    [[unroll]] for (uint bit = 0u; bit < 7u; bit++) {
        if (!gs_shuns_subgroups && 1u << bit < gl_SubgroupSize) {
            uvec2 other = uvec2(subgroupShuffleXor(own.x, 1u << bit), gs_is_wide(kind) ? subgroupShuffleXor(own.y, 1u << bit) : 0u);
            bool is_there = gs_lanes == gl_SubgroupSize || (gl_SubgroupInvocationID ^ 1u << bit) < gs_lanes;
            own = gs_combine(kind, own, mix(uvec2(0u), other, bvec2(is_there)));
        }
    }
    return own;
}

#endif
