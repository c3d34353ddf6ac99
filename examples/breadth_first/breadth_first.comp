#version 450
// Finds each vertex's distance from a source, a level a step.
//
// A level's vertices are shared out among all tiles through a queue. A GS_BARRIER would make that safe
// with plain reads and writes, but its fences cost as much as the search. So every word that crosses
// tiles is an atomic, and a word of the queue shows for itself whether it has arrived.
layout(local_size_x = 128) in;

#define GS_EXCHANGES GS_SUM(uint, found, 0)
#define GS_STOP_WHEN has_found_all
#include <gridsync/grid_loop.glsl>

layout(binding = 0) readonly buffer Starts { uint starts[]; };
layout(binding = 1) readonly buffer Targets { uint targets[]; };
layout(binding = 2) buffer Distances { uint distances[]; };
// The range of edges of each vertex found, in the order found.
layout(binding = 3) buffer Queue { uvec2 queue[]; };
layout(binding = 4) buffer Queued { uint queued; };
layout(push_constant) uniform Search { uint source; };

const uint UNREACHED = 0xffffffff, NOT_YET = 0xffffffff;
// Invocations that share a vertex's edges.
const uint TEAM = 4;

uint invocations = gl_NumWorkGroups.x * gl_WorkGroupSize.x;
// Teams are dealt to the tiles eight at a time, so that even a short level is spread over the device.
uint team = (gl_LocalInvocationIndex / 32 * gs_tiles() + gs_tile()) * (32 / TEAM) + gl_LocalInvocationIndex % 32 / TEAM;

// The tile's state: where this level starts in the queue.
uint head;

uvec2 edges_of(uint vertex) { return uvec2(starts[vertex], starts[vertex + 1]); }

void gs_begin() {
    for (uint i = gl_GlobalInvocationID.x; i < distances.length(); i += invocations) {
        distances[i] = i == source ? 0 : UNREACHED;
        queue[i] = i == 0 ? edges_of(source) : uvec2(NOT_YET);
    }
    head = 0;
    if (gl_GlobalInvocationID.x != 0) return;
    queued = 1;
    gs_contribute(found, 1);
}

bool has_found_all() { return found() == 0; }

void enqueue(uvec2 edges) {
    uint at = atomicAdd(queued, 1);
    atomicStore(queue[at].x, edges.x, GS_RELAXED);
    atomicStore(queue[at].y, edges.y, GS_RELAXED);
}

uvec2 dequeue(uint at) {
    uint polls = 0;
    do {
        uvec2 edges = uvec2(atomicLoad(queue[at].x, GS_RELAXED), atomicLoad(queue[at].y, GS_RELAXED));
        if (max(edges.x, edges.y) != NOT_YET) return edges;
    } while (gs_try_again(polls));
    return uvec2(0);
}

void gs_phase(uint phase) {
    for (uint at = team; at < found(); at += invocations / TEAM) {
        uvec2 edges = dequeue(head + at);
        for (uint edge = edges.x + gl_LocalInvocationIndex % TEAM; edge < edges.y; edge += TEAM) {
            uint vertex = targets[edge];
            uvec2 onward = edges_of(vertex);
            if (atomicMin(distances[vertex], gs_step() + 1) != UNREACHED) continue;
            enqueue(onward);
            gs_contribute(found, 1);
        }
    }
    head += found();
}

void gs_end() {}
