#version 450
// Waits for a message, and adds its words to a total.
#include <gridsync/flag.glsl>
#include "workgroup_sum.glsl"

GS_CONSUMER_FLAG(0, uvec4, message)
layout(binding = 1) buffer Total { uint total; };
layout(local_size_x_id = 0) in;

void main() {
    if (!message_wait(0, 1)) return;
    uvec4 own = uvec4(0);
    for (uint i = gl_LocalInvocationIndex; i < message.items.length(); i += gl_WorkGroupSize.x) own += message.items[i];
    uint sum = workgroup_sum(own.x + own.y + own.z + own.w);
    if (gl_LocalInvocationIndex == 0) atomicAdd(total, sum);
}
