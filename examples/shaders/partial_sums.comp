#version 450
// Each workgroup sums its share of the values.
#include "workgroup_sum.glsl"

layout(binding = 0) readonly buffer Values { uvec4 values[]; };
layout(binding = 1) writeonly buffer Sums { uint sums[]; };
layout(local_size_x = 128) in;

void main() {
    uvec4 own = uvec4(0);
    uint stride = gl_NumWorkGroups.x * gl_WorkGroupSize.x;
    for (uint i = gl_GlobalInvocationID.x; i < values.length(); i += stride) own += values[i];
    uint sum = workgroup_sum(own.x + own.y + own.z + own.w);
    if (gl_LocalInvocationIndex == 0) sums[gl_WorkGroupID.x] = sum;
}
