#version 450
// Runs ahead of an indirect launch, and gives it workgroup counts that the device allows. Vulkan leaves
// larger ones undefined, so they are folded, or else become a fault and no workgroups.
#include <gridsync/indirect.glsl>
#include <gridsync/state.glsl>

layout(binding = 0) readonly buffer Gate { uint gate; };
layout(binding = 1) readonly buffer Extent { uint extent[]; };
layout(binding = 2) writeonly buffer Groups { uint seen[3], dispatched[3]; };
// The first `axes` sizes are read from extent[start..], and the rest are `fixed_size`. `most` exceeds
// `in_dispatch` only for a kernel that can be folded.
layout(push_constant) uniform Rules { uint is_gated, start, axes, counts_all; uvec4 fixed_size, each, most, in_dispatch; };

// The grid to dispatch, which is zero after a fault.
uvec3 fitted(uvec3 wanted) {
    uint all = 1u;
    bool overflows = false;
    for (uint axis = 0u; axis < 3u; axis++) {
        uint high;
        umulExtended(all, wanted[axis], high, all);
        overflows = overflows || high != 0u;
        if (wanted[axis] > most[axis]) {
            gs_fault(GS_FAULT_GRID_TOO_LARGE, axis, wanted[axis]);
            return uvec3(0u);
        }
    }
    bool folds = any(greaterThan(wanted, in_dispatch.xyz));
    if (overflows && (folds || counts_all != 0u)) {
        gs_fault(GS_FAULT_MISUSE, GS_MISUSE_TOO_MANY_WORKGROUPS, 0u);
        return uvec3(0u);
    } else if (folds && all > GS_MOST_FOLDED) {
        gs_fault(GS_FAULT_GRID_TOO_LARGE, 3u, all);
        return uvec3(0u);
    }
    uint rows = gs_groups_for(all, in_dispatch.x);
    return folds ? uvec3(gs_groups_for(all, rows), rows, 1u) : wanted;
}

void main() {
    uvec3 size = fixed_size.xyz;
    if (axes > 0u) size.x = extent[start];
    if (axes > 1u) size.y = extent[start + 1u];
    if (axes > 2u) size.z = extent[start + 2u];
    uvec3 wanted = gs_groups_for(size, each.xyz);
    bool runs = (is_gated == 0u || gate != 0u) && all(notEqual(wanted, uvec3(0u)));
    uvec3 grid = runs ? fitted(wanted) : uvec3(0u);
    for (uint axis = 0u; axis < 3u; axis++) {
        seen[axis] = wanted[axis];
        dispatched[axis] = grid[axis];
    }
}
