#version 450
// Each step, a tile checks the word that its neighbour sent, and sends its own.
#define GS_MAILBOX_WORDS 1
#include <gridsync/grid_loop.glsl>

layout(binding = 0) buffer Tally { uint right[]; };
layout(local_size_x = 256) in;

uint neighbour = (gs_tile() + 1) % gs_tiles();
uint seen;

void gs_begin() {
    seen = 0;
    if (gl_LocalInvocationIndex == 0) gs_send(0, gs_step());
}

void gs_phase(uint phase) {
    if (gl_LocalInvocationIndex != 0) return;
    seen += uint(gs_receive(neighbour, 0) == gs_step() - 1);
    gs_send(0, gs_step());
}

void gs_end() {
    if (gl_LocalInvocationIndex == 0) right[gs_tile()] = seen;
}
