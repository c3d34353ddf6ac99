#version 450
// Each tile hears only from the one before, so nothing in the algorithm holds the first ones back.
// From step `slow_from` on, the last tile dawdles.
#define GS_MAILBOX_WORDS 8
#include <gridsync/grid_loop.glsl>

struct Cell { uint hash; float level; };

layout(local_size_x = 4) in;
layout(binding = 0) buffer Cells { Cell cells[]; };
layout(binding = 1) buffer Tally { uint ends, noise; };
layout(push_constant) uniform P { uint slow_from, polls; };

uint lane = gl_LocalInvocationIndex, own = 4 * gs_tile() + lane;
Cell cell;

void send() {
    gs_send(lane, cell.hash);
    gs_send(4 + lane, cell.level);
}

void gs_begin() {
    cell = cells[own];
    send();
}

void gs_phase(uint phase) {
    if (gs_tile() == gs_tiles() - 1 && gs_step() >= slow_from) {
        for (uint poll = 0; poll < polls; poll++) {
            if (atomicLoad(noise, GS_RELAXED) != 0) break;
        }
    }
    uint before = gs_tile() == 0 ? GS_NO_TILE : gs_tile() - 1;
    cell.hash = cell.hash * 1664525 + gs_receive(before, lane) + gs_step();
    precise float level = 0.3 * cell.level + 0.6 * gs_receive_float(before, 4 + lane) + float(cell.hash >> 24);
    cell.level = level;
    send();
}

void gs_end() {
    cells[own] = cell;
    if (lane == 0) atomicAdd(ends, 1);
}
