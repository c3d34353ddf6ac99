#version 450
// Each step, a tile checks the sum of one value from every tile, and contributes its next.
#define GS_EXCHANGES GS_SUM(Scalar, sum, 0) GS_ONCE(sum)
#include <gridsync/grid_loop.glsl>

layout(binding = 0) buffer Tally { uint right[]; };
layout(local_size_x = 256) in;

uint seen;

void contribute() {
    gs_contribute_once(sum, Scalar(gs_step() % 1024 + gs_tile()));
}

void gs_begin() {
    seen = 0;
    contribute();
}

void gs_phase(uint phase) {
    seen += uint(sum() == Scalar((gs_step() - 1) % 1024 * gs_tiles() + gs_tiles() * (gs_tiles() - 1) / 2));
    contribute();
}

void gs_end() {
    if (gl_LocalInvocationIndex == 32) right[gs_tile()] = seen;
}
