#version 450
// Pairs of workgroups take turns: check that the pair's cells hold the round's number, and write the next.
// An invocation has `cells_each` cells, and all cells are `spacing` apart.
#if defined(BY_FLAG)
#include <gridsync/flag.glsl>
#include <gridsync/grid_sync.glsl>
GS_PRODUCER_FLAG(0, uint, cells)
#elif defined(BY_CHANNEL)
#include <gridsync/channel.glsl>
GS_CHANNEL(0, uint, cells)
#else
#ifdef BY_LOOP
#define GS_EXCHANGES GS_BARRIER(0)
#include <gridsync/grid_loop.glsl>
#else
#include <gridsync/grid_sync.glsl>
#endif
layout(binding = 0) buffer Cells { uint items[]; } cells;
#endif

layout(local_size_x_id = 0) in;
layout(binding = 1) buffer Tally { uint stale, checks, players, crowd[8]; };
layout(push_constant) uniform P { uint cells_each, spacing, rounds; };

uint own_checks = 0;

uint cell_of(uint pair, uint q) { return ((pair * cells_each + q) * gl_WorkGroupSize.x + gl_LocalInvocationIndex) * spacing; }

// Every workgroup first queues at one cache line, so that some of its writes are held up and a flag can pass them.
void write(uint pair, uint number) {
    for (uint turn = 0; turn < 4; turn++) atomicAdd(crowd[gl_LocalInvocationIndex & 6], 1);
    for (uint q = 0; q < cells_each; q++) cells.items[cell_of(pair, q)] = number;
}

// The last to be written is the likeliest to be still on its way.
void check(uint pair, uint number) {
    for (uint q = cells_each; q > 0; q--) {
        if (cells.items[cell_of(pair, q - 1)] != number) atomicAdd(stale, 1);
    }
    own_checks++;
}

void report(uint of_players) {
    if (gl_LocalInvocationIndex != 0) return;
    atomicAdd(checks, own_checks);
    atomicMax(players, of_players);
}

#ifdef BY_CHANNEL
void gs_produce(uint item, uint at) { write(at / gs_slot_len(), item + 1); }
void gs_consume(uint item, uint at) {
    check(at / gs_slot_len(), item + 1);
    report(0);
    own_checks = 0;
}
#else
// A player with no partner takes both sides.
bool has_turn(uint player, uint of_players, uint round) { return round % 2 == player % 2 || (player ^ 1) >= of_players; }

void take_turn(uint player, uint round) {
    check(player / 2, round);
    write(player / 2, round + 1);
}

#ifdef BY_LOOP
void gs_begin() {}
void gs_phase(uint phase) {
    if (has_turn(gs_tile(), gs_tiles(), gs_step())) take_turn(gs_tile(), gs_step());
}
void gs_end() { report(gs_tiles()); }
#else
void main() {
    if (!gs_grid_join()) return;
    uint player = gs_grid_rank();
    for (uint round = 0; round < rounds; round++) {
#ifdef BY_FLAG
        if (!has_turn(player, gs_grid_size(), round)) continue;
        if (!cells_wait(player / 2 * 32, round)) return;
        take_turn(player, round);
        cells_set(player / 2 * 32);
#else
        if (has_turn(player, gs_grid_size(), round)) take_turn(player, round);
        if (!gs_grid_sync()) return;
#endif
    }
    report(gs_grid_size());
}
#endif
#endif
