#version 450
// Keeps a small number in each scalar of many variables, which are numbered as they are visited.
// With NUMBER defined they are of that type, and hold multiples of UNIT so as to use all its bits.
#extension GL_EXT_shader_explicit_arithmetic_types : require
#include <gridsync/grid_loop.glsl>

layout(local_size_x_id = 0, local_size_y_id = 1, local_size_z_id = 2) in;
layout(binding = 0) buffer Numbers { uint numbers[]; };
layout(push_constant) uniform P { uint scalars, threads; };

const uint BEGIN = 0, STEP = 1, END = 2;
uint lane = gl_LocalInvocationIndex;
uint scratch_scalar;

uint first_number(uint owner) { return (31 * gs_tile() + 7 * owner + scratch_scalar) % 101; }
uint next_number(uint number) { return (5 * number + gs_step()) % 101; }
void put(uint number) { numbers[(gs_tile() * threads + lane) * scalars + scratch_scalar] = number; }

#define READ(T, unit, x) (x == T(uint(x / T(unit) + T(0.5))) * T(unit) ? uint(x / T(unit) + T(0.5)) : 1000)
#define VISIT(T, unit, x, owner, is_mine) {                                     \
    if (when == END) put(READ(T, unit, x));                                     \
    else if (is_mine && when == BEGIN) x = T(first_number(owner)) * T(unit);    \
    else if (is_mine) x = T(next_number(READ(T, unit, x))) * T(unit);           \
    scratch_scalar++;                                                           \
}
#define PRIVATE(T, unit, x) VISIT(T, unit, x, lane, true)
// A different invocation has it in each step.
#define SHARED(T, unit, x) VISIT(T, unit, x, 0, (scratch_scalar + gs_step() % 64) % threads == lane)
#define FOR(i, count) for (uint i = 0; i < count; i++)

#ifdef NUMBER
NUMBER one, few[3];
shared NUMBER common_one, common_few[37];

void visit(uint when) {
    PRIVATE(NUMBER, UNIT, one)
    FOR(i, 3) PRIVATE(NUMBER, UNIT, few[i])
    SHARED(NUMBER, UNIT, common_one)
    FOR(i, 37) SHARED(NUMBER, UNIT, common_few[i])
}
#else
struct Inner { ivec2 pair; bool bits[7]; };
struct Outer { float weight; Inner inners[2]; };

int single;
vec3 vector;
mat2x3 matrix;
Outer outers[2];
uint nested[2][3], lengthy[300];
shared uint common_single, common_nested[5][13];
shared mat3x2 common_matrix;
shared Outer common_outer;

// Seven bools hold a number between them.
#define VISIT_BITS(bits, owner, is_mine) {                  \
    uint number = 0;                                        \
    if (when == END || (is_mine && when == STEP)) {         \
        FOR(bit, 7) number |= uint(bits[bit]) << bit;       \
    }                                                       \
    VISIT(uint, 1, number, owner, is_mine)                  \
    scratch_scalar--;                                       \
    if (is_mine && when != END) {                           \
        FOR(bit, 7) bits[bit] = (number >> bit & 1) != 0;   \
    }                                                       \
    scratch_scalar++;                                       \
}

void visit(uint when) {
    PRIVATE(int, -1, single)
    FOR(i, 3) PRIVATE(float, 1, vector[i])
    FOR(i, 6) PRIVATE(float, -1, matrix[i / 3][i % 3])
    FOR(i, 2) PRIVATE(float, 1, outers[i].weight)
    FOR(i, 8) PRIVATE(int, 1, outers[i / 4].inners[i / 2 % 2].pair[i % 2])
    FOR(i, 4) VISIT_BITS(outers[i / 2].inners[i % 2].bits, lane, true)
    FOR(i, 6) PRIVATE(uint, 0x1010101, nested[i / 3][i % 3])
    FOR(i, 300) PRIVATE(uint, 1, lengthy[i])
    SHARED(uint, 1, common_single)
    FOR(i, 65) SHARED(uint, 1, common_nested[i / 13][i % 13])
    FOR(i, 6) SHARED(float, 1, common_matrix[i / 2][i % 2])
    SHARED(float, 1, common_outer.weight)
    FOR(i, 4) SHARED(int, -1, common_outer.inners[i / 2].pair[i % 2])
    FOR(i, 2) VISIT_BITS(common_outer.inners[i].bits, 0, lane == 0)
}
#endif

void gs_begin() { scratch_scalar = 0; visit(BEGIN); }
void gs_phase(uint phase) { scratch_scalar = 0; visit(STEP); }
void gs_end() { scratch_scalar = 0; visit(END); }
