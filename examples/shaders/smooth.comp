#version 450
// A port of a grid.sync() kernel: each step, every cell of a ring becomes the mean of its neighbours.
#define GS_MAILBOX_WORDS 2
#include <gridsync/grid_loop.glsl>

layout(binding = 0) buffer Ring { float cells[]; };
layout(local_size_x = 128) in;

const uint FIRST = 0, LAST = 1;
uint i = gl_LocalInvocationIndex;
shared float tile[128];

void keep(float value) {
    tile[i] = value;
    if (i == 0) gs_send(FIRST, value);
    if (i == 127) gs_send(LAST, value);
}

void gs_begin() { keep(cells[gl_GlobalInvocationID.x]); }

void gs_phase(uint phase) {
    float left = i == 0 ? gs_receive_float((gs_tile() + gs_tiles() - 1) % gs_tiles(), LAST) : tile[i - 1];
    float right = i == 127 ? gs_receive_float((gs_tile() + 1) % gs_tiles(), FIRST) : tile[i + 1];
    barrier();
    keep(0.5 * (left + right));
}

void gs_end() { cells[gl_GlobalInvocationID.x] = tile[i]; }
