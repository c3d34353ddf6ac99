// Works out a phase's totals, in an order that depends only on the tiling and the subgroup width.
//
// Each subgroup leaves a share in shared memory. One invocation folds those and posts the tile's
// contribution as mail, and a few subgroups gather every tile's. Both strategies take these steps.
#ifndef GS_LOOP_ALL_REDUCE_GLSL
#define GS_LOOP_ALL_REDUCE_GLSL

#extension GL_KHR_shader_subgroup_ballot : require
#include <gridsync/fence.glsl>
#include <gridsync/loop/mailbox.glsl>

#define GS_MOST_GATHERERS 8u

shared uint gs_shares[2u * GS_EXCHANGE_ROOM][gs_most_subgroups];
shared uint gs_gathered[2u * GS_EXCHANGE_ROOM][GS_MOST_GATHERERS];

// Between dispatches, the host's barriers do the work of fences.
bool gs_is_fenced() { return gs_is_resident && gs_phase_is_among(gs_phases_with_barriers); }

// Ordering buffer accesses too costs a tenth of a mailbox's time.
void gs_sync_tile() {
    if (gs_phases_write_buffers) gs_workgroup_sync();
    else barrier();
}

// Every invocation calls it, before the barrier that ends a phase.
void gs_leave_shares() {
    GS_FOR_EACH_EXCHANGE_OF_PHASE(i) {
        uvec2 share = gs_combine_subgroup(gs_kinds[i], gs_contributions[i]);
        gs_contributions[i] = uvec2(0u);
        if (subgroupElect()) {
            gs_shares[2u * i][gl_SubgroupID] = share.x;
            if (gs_is_wide(gs_kinds[i])) gs_shares[2u * i + 1u][gl_SubgroupID] = share.y;
        }
    }
}

uvec2 gs_fold_shares(uint i, GsKind kind) {
    uvec2 folded = uvec2(0u);
    [[unroll]] for (uint at = 0u; at < gs_most_subgroups; at++) {
        uvec2 share = uvec2(gs_shares[2u * i][at], gs_is_wide(kind) ? gs_shares[2u * i + 1u][at] : 0u);
        folded = gs_combine(kind, folded, at < gl_NumSubgroups ? share : uvec2(0u));
    }
    return folded;
}

// Posts the tile's contributions, or in the place after the last tile's, the totals.
void gs_post_contributions(uint tile) {
    if (gl_LocalInvocationIndex != 0u) return;
    if (gs_is_fenced()) gs_release();
    GS_FOR_EACH_EXCHANGE_OF_PHASE(i) {
        uvec2 value = tile == gs_tiles() ? gs_totals[i] : gs_fold_shares(i, gs_kinds[i]);
        uint at = gs_contributions_of(tile, gs_step()) + 2u * i;
        gs_post(at, value.x, gs_turn());
        if (gs_is_wide(gs_kinds[i])) gs_post(at + 1u, value.y, gs_turn());
    }
}

void gs_gather_in_subgroup(uint first, uint count, uint gatherers) {
    uvec2 folded[GS_EXCHANGE_ROOM], received[GS_EXCHANGE_ROOM];
    GS_FOR_EACH_EXCHANGE(i) folded[i] = uvec2(0u);
    uvec4 lanes = subgroupBallot(true);
    uint stride = subgroupBallotBitCount(lanes) * gatherers;
    for (uint tile = subgroupBallotExclusiveBitCount(lanes) * gatherers + gl_SubgroupID; tile < count; tile += stride) {
        do {
            GS_FOR_EACH_EXCHANGE_OF_PHASE(i) {
                uint at = gs_contributions_of(first + tile, gs_step()) + 2u * i;
                received[i].x = gs_read_mail(at, gs_turn(), true);
                received[i].y = gs_is_wide(gs_kinds[i]) ? gs_read_mail(at + 1u, gs_turn(), true) : 0u;
            }
        } while (gs_is_late(GS_WAIT_TILES));
        GS_FOR_EACH_EXCHANGE_OF_PHASE(i) folded[i] = gs_combine(gs_kinds[i], folded[i], received[i]);
    }
    if (gs_is_fenced()) gs_acquire();
    GS_FOR_EACH_EXCHANGE_OF_PHASE(i) {
        uvec2 gathered = gs_combine_subgroup(gs_kinds[i], folded[i]);
        if (subgroupElect()) {
            gs_gathered[2u * i][gl_SubgroupID] = gathered.x;
            if (gs_is_wide(gs_kinds[i])) gs_gathered[2u * i + 1u][gl_SubgroupID] = gathered.y;
        }
    }
}

// Sets the totals from what `count` tiles posted. Every invocation calls it.
void gs_gather(uint first, uint count) {
    uint gatherers = min(gl_NumSubgroups, GS_MOST_GATHERERS);
    if (gl_SubgroupID < gatherers) gs_gather_in_subgroup(first, count, gatherers);
    gs_sync_tile();
    GS_FOR_EACH_EXCHANGE_OF_PHASE(i) {
        gs_totals[i] = uvec2(0u);
        [[unroll]] for (uint at = 0u; at < GS_MOST_GATHERERS; at++) {
            uvec2 part = uvec2(gs_gathered[2u * i][at], gs_is_wide(gs_kinds[i]) ? gs_gathered[2u * i + 1u][at] : 0u);
            gs_totals[i] = gs_combine(gs_kinds[i], gs_totals[i], at < gatherers ? part : uvec2(0u));
        }
    }
}

#endif
