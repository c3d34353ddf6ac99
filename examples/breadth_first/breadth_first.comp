#version 450
// Finds each vertex's distance from a source, a level a step.
//
// Any tile may reach any vertex, so a step ends in a full barrier. The count of what it found travels with that.
#extension GL_KHR_shader_subgroup_ballot : require
layout(local_size_x = 128) in;

#define GS_EXCHANGES GS_SUM(uint, found, 0) GS_BARRIER(0)
#define GS_STOP_WHEN has_found_all
#include <gridsync/grid_loop.glsl>

layout(binding = 0) readonly buffer Starts { uint starts[]; };
layout(binding = 1) readonly buffer Targets { uint targets[]; };
layout(binding = 2) buffer Distances { uint distances[]; };
// The range of edges of each vertex found, in the order found.
layout(binding = 3) buffer Queue { uvec2 queue[]; };
layout(binding = 4) buffer Queued { uint queued; };
layout(push_constant) uniform Search { uint source; };

const uint UNREACHED = 0xffffffff;
// Invocations that share a vertex's edges.
const uint TEAM = 4;

uint invocations = gl_NumWorkGroups.x * gl_WorkGroupSize.x;
// Teams are dealt to the tiles eight at a time, so that even a short level is spread over the device.
uint team = (gl_LocalInvocationIndex / 32 * gs_tiles() + gs_tile()) * (32 / TEAM) + gl_LocalInvocationIndex % 32 / TEAM;

// The tile's state: where this level starts in the queue.
uint head;

void gs_begin() {
    for (uint vertex = gl_GlobalInvocationID.x; vertex < distances.length(); vertex += invocations) {
        distances[vertex] = vertex == source ? 0 : UNREACHED;
    }
    head = 0;
    if (gl_GlobalInvocationID.x != 0) return;
    queue[0] = uvec2(starts[source], starts[source + 1]);
    queued = 1;
    gs_contribute(found, 1);
}

bool has_found_all() { return found() == 0; }

void enqueue(uvec2 edges) {
    uvec4 lanes = subgroupBallot(true);
    uint first = 0;
    if (subgroupElect()) first = atomicAdd(queued, subgroupBallotBitCount(lanes));
    queue[subgroupBroadcastFirst(first) + subgroupBallotExclusiveBitCount(lanes)] = edges;
    gs_contribute(found, 1);
}

void gs_phase(uint phase) {
    for (uint at = team; at < found(); at += invocations / TEAM) {
        uvec2 edges = queue[head + at];
        for (uint edge = edges.x + gl_LocalInvocationIndex % TEAM; edge < edges.y; edge += TEAM) {
            uint vertex = targets[edge];
            uvec2 onward = uvec2(starts[vertex], starts[vertex + 1]);
            if (atomicMin(distances[vertex], gs_step() + 1) == UNREACHED) enqueue(onward);
        }
    }
    head += found();
}

void gs_end() {}
