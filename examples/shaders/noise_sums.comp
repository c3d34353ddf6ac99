#version 450
// Producers make blocks of noise and consumers sum each. The stream as a whole is never in memory.
#include <gridsync/channel.glsl>
#include "workgroup_sum.glsl"

GS_CHANNEL(0, uvec4, ring)
layout(binding = 1) writeonly buffer Sums { uint sums[]; };
layout(local_size_x_id = 0) in;

uvec4 noise(uvec4 x) {
    x *= 0x9e3779b1u;
    x = (x ^ x >> 15) * 0x85ebca6bu;
    return x ^ x >> 13;
}

void gs_produce(uint item, uint at) {
    for (uint i = gl_LocalInvocationIndex; i < gs_slot_len(); i += gl_WorkGroupSize.x) {
        ring.items[at + i] = noise(4 * (item * gs_slot_len() + i) + uvec4(0, 1, 2, 3));
    }
}

void gs_consume(uint item, uint at) {
    uvec4 own = uvec4(0);
    for (uint i = gl_LocalInvocationIndex; i < gs_slot_len(); i += gl_WorkGroupSize.x) own += ring.items[at + i];
    uint sum = workgroup_sum(own.x + own.y + own.z + own.w);
    if (gl_LocalInvocationIndex == 0) sums[item] = sum;
}
