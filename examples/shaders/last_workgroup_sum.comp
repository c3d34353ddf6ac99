#version 450
// Each workgroup sums its share of the values, and the last one to finish adds up those sums.
#include <gridsync/last_workgroup.glsl>
#include "workgroup_sum.glsl"

layout(binding = 0) readonly buffer Values { uvec4 values[]; };
layout(binding = 1) buffer Partials { uint partials[]; };
layout(binding = 2) writeonly buffer Total { uint total; };
layout(local_size_x = 128) in;

void main() {
    uvec4 own = uvec4(0);
    uint stride = gl_NumWorkGroups.x * gl_WorkGroupSize.x;
    for (uint i = gl_GlobalInvocationID.x; i < values.length(); i += stride) own += values[i];
    uint sum = workgroup_sum(own.x + own.y + own.z + own.w);
    if (gl_LocalInvocationIndex == 0) partials[gl_WorkGroupID.x] = sum;

    if (!gs_last_workgroup()) return;

    sum = 0;
    for (uint i = gl_LocalInvocationIndex; i < gl_NumWorkGroups.x; i += gl_WorkGroupSize.x) sum += partials[i];
    sum = workgroup_sum(sum);
    if (gl_LocalInvocationIndex == 0) total = sum;
}
