// The last-workgroup pattern for one 32-bit integer sum, with no fence and no partials.
//
//   uint total;
//   if (gs_last_workgroup_sum(mine, total)) result = total;
//
// The sum travels in the same word as the count of arrivals, so the device needs 64-bit atomics.
// Nothing else that other workgroups wrote becomes visible: for that, use last_workgroup.glsl.
#ifndef GS_LAST_WORKGROUP_SUM_GLSL
#define GS_LAST_WORKGROUP_SUM_GLSL

#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_EXT_shader_atomic_int64 : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#include <gridsync/arrive_once.glsl>

layout(set = GS_RESERVED_SET, binding = GS_STATE_BINDING, std430) buffer GsStatePairs {
    uint64_t gs_state_pairs[gs_zero + GS_STATE_WORDS / 2];
};

shared uint gs_workgroup_share;

// Adds up `value` over the whole launch, wrapping. True in exactly one invocation, which gets `total`.
// Every invocation of every workgroup calls it once, or none does.
bool gs_last_workgroup_sum(uint value, out uint total) {
    uint workgroups = gs_begin_arrival();
    if (gl_LocalInvocationIndex == 0u) gs_workgroup_share = 0u;
    barrier();
    uint subgroup_share = subgroupAdd(value);
    if (subgroupElect()) atomicAdd(gs_workgroup_share, subgroup_share, gl_ScopeWorkgroup, 0, 0);
    barrier();
    total = gs_workgroup_share;
    if (gl_LocalInvocationIndex != 0u) return false;
    if (workgroups == 1u) return true;

    // The count is in the low half, so the sum overflows out of the word.
    uint64_t before = atomicAdd(gs_state_pairs[GS_STATE_ARRIVALS / 2], (uint64_t(total) << 32) | 1ul, GS_RELAXED);
    if (uint(before) != workgroups - 1u) return false;
    atomicStore(gs_state_pairs[GS_STATE_ARRIVALS / 2], 0ul, GS_RELAXED);
    total += uint(before >> 32);
    return true;
}

#endif
