#version 450
// Finds how far each node of a linked list is from its end. Every round, each node skips over its
// successor, so it needs what all other workgroups wrote in the round before.
#include <gridsync/grid_sync.glsl>

struct Node { uint next, distance; };
// Two copies of the list, one after the other. Rounds read one and write the other.
layout(binding = 0) buffer Nodes { Node nodes[]; };
layout(push_constant) uniform P { uint len, rounds; };
layout(local_size_x = 128) in;

void main() {
    if (!gs_grid_join()) return;
    uint first = gs_grid_rank() * gl_WorkGroupSize.x + gl_LocalInvocationIndex;
    uint stride = gs_grid_size() * gl_WorkGroupSize.x;
    for (uint round = 0; round < rounds; round++) {
        uint from = round % 2 * len, to = len - from;
        for (uint i = first; i < len; i += stride) {
            Node own = nodes[from + i], successor = nodes[from + own.next];
            nodes[to + i] = Node(successor.next, own.distance + successor.distance);
        }
        if (!gs_grid_sync()) return;
    }
}
