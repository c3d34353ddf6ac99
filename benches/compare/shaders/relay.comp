#version 450
// Each round, a workgroup writes a cell, meets the others, and checks its neighbour's.
#include <gridsync/grid_sync.glsl>

layout(binding = 0) buffer Cells { uint cells[]; };
layout(binding = 1) buffer Tally { uint right; };
layout(push_constant) uniform P { uint rounds; };
layout(local_size_x = 256) in;

void main() {
    if (!gs_grid_join()) return;
    uint size = gs_grid_size(), neighbour = (gs_grid_rank() + 1) % size, seen = 0;
    for (uint round = 1; round <= rounds; round++) {
        if (gl_LocalInvocationIndex == 0) cells[round % 2 * size + gs_grid_rank()] = round;
        if (!gs_grid_sync()) return;
        if (gl_LocalInvocationIndex == 32) seen += uint(cells[round % 2 * size + neighbour] == round);
    }
    if (gl_LocalInvocationIndex == 32) atomicAdd(right, seen);
}
