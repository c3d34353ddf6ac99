#version 450
// Each step reduces one run of values, and every tile notes the totals that it was given.
#define GS_PHASES 2
#define GS_EXCHANGES GS_SUM(NUMBER, sum, 0) GS_MIN(NUMBER, least, 1) GS_MAX(NUMBER, most, 1) GS_SUM(NUMBER, of_tiles, 1) GS_ONCE(of_tiles)
#include <gridsync/grid_loop.glsl>

layout(local_size_x_id = 0, local_size_y_id = 1, local_size_z_id = 2) in;
layout(binding = 0) readonly buffer Values { NUMBER values[]; };
layout(binding = 1) readonly buffer Starts { uint starts[]; };
layout(binding = 2) buffer Noted { NUMBER noted[]; };

const uint THREADS = gl_WorkGroupSize.x * gl_WorkGroupSize.y * gl_WorkGroupSize.z;

void note_step_before() {
    if (gs_step() == 0 || gl_LocalInvocationIndex != THREADS - 1) return;
    uint at = 4 * ((gs_step() - 1) * gs_tiles() + gs_tile());
    noted[at] = sum();
    noted[at + 1] = least();
    noted[at + 2] = most();
    noted[at + 3] = of_tiles();
}

void gs_begin() {}

void gs_phase(uint phase) {
    if (phase == 0) note_step_before();
    else gs_contribute_once(of_tiles, NUMBER(gs_tile() + gs_step()));
    uint first = starts[gs_step()] + THREADS * gs_tile() + gl_LocalInvocationIndex;
    for (uint at = first; at < starts[gs_step() + 1]; at += THREADS * gs_tiles()) {
        if (phase == 0) {
            gs_contribute(sum, values[at]);
        } else {
            gs_contribute(least, values[at]);
            gs_contribute(most, values[at]);
        }
    }
}

void gs_end() { note_step_before(); }
