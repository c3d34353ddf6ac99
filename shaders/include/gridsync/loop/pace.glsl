// Keeps resident tiles close enough that none overwrites mail which another has yet to read.
//
// Steps are grouped into epochs, and the ring holds four epochs of mail. Each tile counts itself in
// when it ends one, and starts the next only if all have ended the one two before. That is nearly
// always old news, so no tile needs to know who reads its mail, and none usually waits.
//
// The counts also carry the host's request to end the slice, which so reaches all tiles at one step.
#ifndef GS_LOOP_PACE_GLSL
#define GS_LOOP_PACE_GLSL

#include <gridsync/loop/mail.glsl>

#define GS_YIELDING 0x80000000u

// Read an epoch before they are needed, so that its steps hide the time that takes.
uint gs_pace_seen = 0u, gs_yield_seen = 0u;

// The last invocation, since the first ones are busy with totals.
bool gs_is_pacer() { return gl_LocalInvocationIndex == gs_threads - 1u; }

// Each count has a cache line.
uint gs_pace_word(uint epoch) { return GS_CONTROL_PACE + epoch % GS_RING_EPOCHS * 32u; }

void gs_start_epoch() {
    if (!gs_is_pacer() || gs_epoch == 0u) return;
    atomicAdd(gs_control[gs_pace_word(gs_epoch - 1u)], gs_yield_seen != 0u ? GS_YIELDING + 1u : 1u, GS_RELAXED);
    gs_pace_seen = atomicLoad(gs_control[gs_pace_word(gs_epoch - 2u)], GS_RELAXED);
    if (gs_tile() == 0u) gs_yield_seen = atomicLoad(gs_control[GS_CONTROL_YIELD], GS_RELAXED);
}

// Every invocation calls it. False, the same across the tile, if the tile is to leave.
bool gs_end_epoch() {
    if (gs_is_pacer() && gs_epoch >= 2u) {
        uint goal = ((gs_epoch - 2u) / GS_RING_EPOCHS + 1u) * gs_tiles(), polls = 0u;
        while ((gs_pace_seen & ~GS_YIELDING) < goal && gs_tile_may_wait(polls, 1u, GS_WAIT_TILES)) {
            gs_pace_seen = atomicLoad(gs_control[gs_pace_word(gs_epoch - 2u)], GS_RELAXED);
        }
        if (gs_pace_seen >= GS_YIELDING) gs_leave_after_this_epoch();
    }
    barrier();
    return gs_uniformly(atomicLoad(gs_leave_after, gl_ScopeWorkgroup, 0, 0) > gs_epoch++);
}

#endif
