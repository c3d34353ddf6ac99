#version 450
// Producers make blocks of noise and consumers sum each. The stream as a whole is never in memory.
#extension GL_EXT_control_flow_attributes : require
#include <gridsync/channel.glsl>
#include "workgroup_sum.glsl"

GS_CHANNEL(0, uvec4, ring)
layout(binding = 1) writeonly buffer Sums { uint sums[]; };
layout(local_size_x_id = 0) in;
// The length of a slot, as a constant, so that all of an invocation's loads are in flight at once.
const uint ITEM_LEN = 1024;

uvec4 noise(uvec4 x) {
    x *= 0x9e3779b1u;
    x = (x ^ x >> 15) * 0x85ebca6bu;
    return x ^ x >> 13;
}

void gs_produce(uint item, uint at) {
    [[unroll]] for (uint first = 0; first < ITEM_LEN; first += gl_WorkGroupSize.x) {
        uint i = first + gl_LocalInvocationIndex;
        ring.items[at + i] = noise(4 * (item * ITEM_LEN + i) + uvec4(0, 1, 2, 3));
    }
}

void gs_consume(uint item, uint at) {
    uvec4 own = uvec4(0);
    [[unroll]] for (uint first = 0; first < ITEM_LEN; first += gl_WorkGroupSize.x) {
        own += ring.items[at + first + gl_LocalInvocationIndex];
    }
    uint sum = workgroup_sum(own.x + own.y + own.z + own.w);
    if (gl_LocalInvocationIndex == 0) sums[item] = sum;
}
