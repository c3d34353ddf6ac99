// A list that any invocation can append to, at the cost of one atomic a subgroup.
//
//   GS_LIST(1, uint, hits)    declares binding 1, which takes an AppendList<u32>, and:
//   bool hits_append(uint)    false if the list is full, which also fails the launch
//   uint hits_size()          the number of items
//   uint hits_at(uint)        one of them
//
// Items land in no particular order. Read the list in a later launch than the one that appends,
// or after gs_last_workgroup().
#ifndef GS_APPEND_GLSL
#define GS_APPEND_GLSL

#extension GL_KHR_shader_subgroup_ballot : require
#include <gridsync/state.glsl>

// The count keeps growing past the capacity, so that the error can give the size needed.
#define GS_LIST(BINDING, T, name)                                                                  \
    layout(binding = BINDING, std430) buffer GsList_##name {                                       \
        uint count;                                                                                \
        layout(offset = GS_LIST_HEADER_BYTES) T items[];                                           \
    } name;                                                                                        \
                                                                                                   \
    bool name##_append(T gs_item) {                                                                \
        uvec4 gs_lanes = subgroupBallot(true);                                                     \
        uint gs_capacity = uint(name.items.length());                                              \
        uint gs_first = 0u;                                                                        \
        if (subgroupElect()) {                                                                     \
            uint gs_added = subgroupBallotBitCount(gs_lanes);                                      \
            gs_first = atomicAdd(name.count, gs_added, GS_RELAXED);                                \
            if (gs_first + gs_added > gs_capacity) {                                               \
                gs_fault(GS_FAULT_LIST_OVERFLOW, BINDING, gs_first + gs_added);                    \
            }                                                                                      \
        }                                                                                          \
        uint gs_at = subgroupBroadcastFirst(gs_first) + subgroupBallotExclusiveBitCount(gs_lanes); \
        if (gs_at < gs_capacity) name.items[gs_at] = gs_item;                                      \
        return gs_at < gs_capacity;                                                                \
    }                                                                                              \
                                                                                                   \
    uint name##_size() { return min(name.count, uint(name.items.length())); }                      \
                                                                                                   \
    T name##_at(uint gs_index) { return name.items[gs_index]; }

#endif
