// The element type (U32, I32, F32, U64, I64 or F64) and operator (SUM, MIN or MAX) of a primitive.
//
//   Element, Pack    one element, and the PACK of them that make a 16-byte load
//   Total            what is accumulated: to_total(), combine(), subgroup_combine(), to_element()

#extension GL_KHR_shader_subgroup_arithmetic : require

#if defined(U64) || defined(I64) || defined(F64)
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_EXT_shader_subgroup_extended_types_int64 : require
#define PACK 2u
#define Signed int64_t
#define SIGNED_MAX 0x7fffffffffffffffl
#else
#define PACK 4u
#define Signed int
#define SIGNED_MAX 0x7fffffff
#endif

#if defined(U32)
#define Element uint
#define Pack uvec4
#elif defined(I32)
#define Element int
#define Pack ivec4
#elif defined(F32)
#define Element float
#define Pack vec4
#define FLOAT_TO_BITS floatBitsToInt
#define BITS_TO_FLOAT intBitsToFloat
#define INFINITY_BITS 0x7f800000
#elif defined(U64)
#define Element uint64_t
#define Pack u64vec2
#elif defined(I64)
#define Element int64_t
#define Pack i64vec2
#elif defined(F64)
#define Element double
#define Pack dvec2
#define FLOAT_TO_BITS doubleBitsToInt64
#define BITS_TO_FLOAT int64BitsToDouble
#define INFINITY_BITS 0x7ff0000000000000l
#endif

#if defined(U32) || defined(U64)
#define LOWEST Element(0)
#define HIGHEST (~Element(0))
#elif defined(I32) || defined(I64)
#define LOWEST (~SIGNED_MAX)
#define HIGHEST SIGNED_MAX
#else
#define LOWEST (~INFINITY_BITS)
#define HIGHEST INFINITY_BITS
#endif

#if defined(SUM)
#define IDENTITY Element(0)
#define combine(a, b) ((a) + (b))
#define subgroup_combine subgroupAdd
#elif defined(MIN)
#define IDENTITY HIGHEST
#define NAN_KEY (~SIGNED_MAX)
#define combine min
#define subgroup_combine subgroupMin
#elif defined(MAX)
#define IDENTITY LOWEST
#define NAN_KEY SIGNED_MAX
#define combine max
#define subgroup_combine subgroupMax
#endif

#if defined(FLOAT_TO_BITS) && !defined(SUM)
// Drivers disagree on min and max of NaN and of signed zeros, so floats are compared as integers
// in the same order. A NaN becomes the key that wins.
#define Total Signed
Signed flip_if_negative(Signed bits) { return bits < 0 ? bits ^ SIGNED_MAX : bits; }
Total to_total(Element x) {
    Signed bits = FLOAT_TO_BITS(x);
    return (bits & SIGNED_MAX) > INFINITY_BITS ? NAN_KEY : flip_if_negative(bits);
}
Element to_element(Total key) { return BITS_TO_FLOAT(flip_if_negative(key)); }
#else
#define Total Element
Total to_total(Element x) { return x; }
Element to_element(Total x) { return x; }
#endif
