#version 450
// Each workgroup sums its share of the values and counts a flag up. The last ticket waits for them all.
#include <gridsync/flag.glsl>
#include <gridsync/ticket.glsl>
#include "workgroup_sum.glsl"

layout(binding = 0) readonly buffer Values { uvec4 values[]; };
GS_PRODUCER_FLAG(1, uint, partials)
layout(binding = 2) writeonly buffer Total { uint total; };
layout(local_size_x = 128) in;

void main() {
    uvec4 own = uvec4(0);
    uint first = gs_ticket() * gl_WorkGroupSize.x + gl_LocalInvocationIndex, stride = gs_tickets() * gl_WorkGroupSize.x;
    for (uint i = first; i < values.length(); i += stride) own += values[i];
    uint sum = workgroup_sum(own.x + own.y + own.z + own.w);
    if (gl_LocalInvocationIndex == 0) partials.items[gs_ticket()] = sum;
    partials_set(0);

    if (gs_ticket() != gs_tickets() - 1 || !partials_wait(0, gs_tickets())) return;

    sum = 0;
    for (uint i = gl_LocalInvocationIndex; i < gs_tickets(); i += gl_WorkGroupSize.x) sum += partials.items[i];
    sum = workgroup_sum(sum);
    if (gl_LocalInvocationIndex == 0) total = sum;
}
