#version 450
// Reduces elements[begin..end] in one launch: each workgroup folds its share, and the last to finish
// folds theirs. The order of operations depends only on the range and the grid, so float sums repeat.
//
// FENCED hands partials over in a buffer. PACKED is the 32-bit integer sum, which needs none. ALONE is
// for one workgroup, whose launch is measurably quicker without a pattern's state, and quicker again as
// DIRECT, which takes pointers and so has no descriptors to fetch.

#extension GL_EXT_control_flow_attributes : require
#if defined(PACKED)
#include <gridsync/last_workgroup_sum.glsl>
#elif defined(FENCED)
#include <gridsync/last_workgroup.glsl>
#endif
#include "operators.glsl"

#ifdef DIRECT
#extension GL_EXT_buffer_reference : require
layout(buffer_reference, buffer_reference_align = 16) readonly buffer Packs { Pack at[]; };
layout(buffer_reference, buffer_reference_align = 16) writeonly buffer Results { Element at[]; };
layout(push_constant) uniform Range { Packs source; Results target; uint begin, end, result_index; };
// Not a second pointer type: SwiftShader crashes on a cast between them.
#define ELEMENT(i) source.at[(i) / PACK][(i) % PACK]
#define packs source.at
#define results target.at
#else
layout(binding = 0) readonly buffer Elements { Element elements[]; };
layout(binding = 0) readonly buffer Packs { Pack packs[]; };
layout(binding = 1) writeonly buffer Results { Element results[]; };
layout(push_constant) uniform Range { uint begin, end, result_index; };
#define ELEMENT(i) elements[i]
#endif

layout(local_size_x_id = 0) in;
// Loads that an invocation has in flight at once.
layout(constant_id = 1) const uint LOADS = 4u;
const uint THREADS = gl_WorkGroupSize.x;

Total fold(Total total, Pack pack) {
    [[unroll]] for (uint k = 0u; k < PACK; k++) total = combine(total, to_total(pack[k]));
    return total;
}

Total fold_own_share() {
    uint thread = gl_LocalInvocationIndex;
    uint first_pack = (begin + PACK - 1u) / PACK;
    uint end_pack = end / PACK;
    Total total = IDENTITY;

    uint i = first_pack + gl_WorkGroupID.x * THREADS * LOADS + thread;
    for (; i + (LOADS - 1u) * THREADS < end_pack; i += gl_NumWorkGroups.x * THREADS * LOADS) {
        // Summing the round on its own keeps a long float sum's rounding error down.
        Total round = IDENTITY;
        [[unroll]] for (uint k = 0u; k < LOADS; k++) round = fold(round, packs[i + k * THREADS]);
        total = combine(total, round);
    }
    if (i < end_pack) {
        // Loading the last pack again, where a branch would be, keeps the loads in flight together.
        [[unroll]] for (uint k = 0u; k < LOADS - 1u; k++) {
            Total folded = fold(total, packs[min(i + k * THREADS, end_pack - 1u)]);
            total = i + k * THREADS < end_pack ? folded : total;
        }
    }

    // The elements before the first whole pack and after the last.
    if (gl_WorkGroupID.x == 0u) {
        uint head_end = min(first_pack * PACK, end);
        uint tail = max(end_pack * PACK, head_end) + thread;
        if (begin + thread < head_end) total = combine(total, to_total(ELEMENT(begin + thread)));
        if (tail < end) total = combine(total, to_total(ELEMENT(tail)));
    }
    return total;
}

#ifndef PACKED
shared Total subgroup_totals[THREADS];

// Every invocation takes part. True in one, which gets the answer in `total`.
bool workgroup_combine(inout Total total) {
    total = subgroup_combine(total);
    if (subgroupElect()) subgroup_totals[gl_SubgroupID] = total;
    barrier();
    if (gl_SubgroupID != 0u) return false;
    total = IDENTITY;
    for (uint i = gl_SubgroupInvocationID; i < gl_NumSubgroups; i += gl_SubgroupSize) {
        total = combine(total, subgroup_totals[i]);
    }
    total = subgroup_combine(total);
    return subgroupElect();
}
#endif

#ifdef FENCED
layout(binding = 2) buffer Partials { Element partials[]; };
#endif

void main() {
    Total total = fold_own_share();
#ifdef FENCED
    if (workgroup_combine(total)) partials[gl_WorkGroupID.x] = to_element(total);
    if (!gs_last_workgroup()) return;
    total = IDENTITY;
    for (uint i = gl_LocalInvocationIndex; i < gl_NumWorkGroups.x; i += THREADS) {
        total = combine(total, to_total(partials[i]));
    }
#endif
#ifdef PACKED
    bool has_answer = gs_last_workgroup_sum(total, total);
#else
    bool has_answer = workgroup_combine(total);
#endif
    if (has_answer) results[result_index] = to_element(total);
}
