// Works out a phase's totals, in an order that depends only on the tiling and the subgroup width.
//
// Each subgroup leaves a share in shared memory. One invocation folds those and posts the tile's
// contribution as mail, and a few subgroups gather every tile's. Both strategies take these steps.
#ifndef GS_LOOP_ALL_REDUCE_GLSL
#define GS_LOOP_ALL_REDUCE_GLSL

#include <gridsync/fence.glsl>
#include <gridsync/loop/mailbox.glsl>

#define GS_MOST_GATHERERS 8u

// A word for each subgroup, four to a vector so that they load together. An exchange has two rows.
shared uvec4 gs_shares[2u * GS_EXCHANGE_ROOM][(gs_most_subgroups + 3u) / 4u];
// Odd and even steps have their own, since there may be only one barrier between them.
shared uvec4 gs_gathered[2][2u * GS_EXCHANGE_ROOM][GS_MOST_GATHERERS / 4u];

// Where subgroups cannot be trusted, each invocation stands for one.
uint gs_subgroup = gs_shuns_subgroups ? gl_LocalInvocationIndex : gl_SubgroupID;
uint gs_subgroups = gs_shuns_subgroups ? gs_threads : gl_NumSubgroups;
bool gs_leads_subgroup = gs_shuns_subgroups || gl_SubgroupInvocationID == 0u;

// Gathering subgroups take the tiles in turn, and their lanes do likewise. Four are quicker than more, if they are enough.
uint gs_gatherers = min(gs_subgroups, gs_tiles() <= 4u * gl_SubgroupSize ? 4u : GS_MOST_GATHERERS);
uint gs_first_to_gather = (gs_shuns_subgroups ? 0u : gl_SubgroupInvocationID) * gs_gatherers + gs_subgroup;
uint gs_gather_stride = (gs_shuns_subgroups ? 1u : gs_lanes) * gs_gatherers;

// Beyond this many resident tiles, it is quicker for one to gather the contributions and post the totals.
#define GS_MOST_TILES_GATHERING 300u
bool gs_is_relayed = gs_is_resident && gs_tiles() > GS_MOST_TILES_GATHERING, gs_relays = gs_is_relayed && gs_tile() == 0u;
// The tiles whose posts this one gathers.
uint gs_gather_start = gs_is_relayed != gs_relays ? gs_tiles() : 0u, gs_gather_count = gs_is_relayed != gs_relays ? 1u : gs_tiles();

// An invocation with none left to gather reads the last again.
uint gs_tile_to_gather(uint skip) { return gs_gather_start + min(skip + gs_first_to_gather, gs_gather_count - 1u); }
uint gs_first_gathered = gs_tile_to_gather(0u);

// Between dispatches, the host's barriers do the work of fences.
bool gs_is_fenced() { return gs_is_resident && gs_phase_is_among(gs_phases_with_barriers); }

// Ordering buffer accesses too costs a tenth of a mailbox's time.
void gs_sync_tile() {
    if (gs_phases_write_buffers) gs_workgroup_sync();
    else barrier();
}

// Every invocation calls it as a phase ends. True if a barrier must come before the shares are folded.
bool gs_leave_shares() {
    bool has_shares = false;
    if (GS_EXCHANGE_COUNT != 0u && !gs_shuns_subgroups && gs_lanes != gl_SubgroupSize && gl_SubgroupInvocationID >= gs_lanes) {
        gs_misuse = GS_MISUSE_SCATTERED_LANES;
    }
    GS_FOR_EACH_EXCHANGE_OF_PHASE(i) {
        if (!gs_is_whole[i]) {
            uvec2 share = gs_combine_subgroup(gs_kinds[i], gs_contributions[i]);
            if (gs_leads_subgroup) {
                gs_shares[2u * i][gs_subgroup / 4u][gs_subgroup % 4u] = share.x;
                if (gs_is_wide(gs_kinds[i])) gs_shares[2u * i + 1u][gs_subgroup / 4u][gs_subgroup % 4u] = share.y;
            }
            has_shares = true;
        } else if (gs_is_owed[i] && gs_form != GS_FORM_STAGES) {
            gs_misuse = GS_MISUSE_NOT_ONCE;
        }
    }
    return has_shares;
}

// Folds four values into `folded`, of which those before `count` are real and the first is number `first`.
void gs_fold_four(GsKind kind, inout uvec2 folded, uvec4 high, uvec4 low, uint first, uint count) {
    uvec2 values[4];
    [[unroll]] for (uint i = 0u; i < 4u; i++) {
        values[i] = first + i < count ? uvec2(high[i], gs_is_wide(kind) ? low[i] : 0u) : uvec2(0u);
    }
    uvec2 four = gs_combine(kind, gs_combine(kind, values[0], values[1]), gs_combine(kind, values[2], values[3]));
    folded = first == 0u ? four : gs_combine(kind, folded, four);
}

uvec2 gs_fold_shares(uint i, GsKind kind) {
    uvec2 folded = uvec2(0u);
    if (gs_most_subgroups <= gs_threads / 16u) {
        [[unroll]] for (uint at = 0u; at < gs_most_subgroups; at += 4u) {
            gs_fold_four(kind, folded, gs_shares[2u * i][at / 4u], gs_shares[2u * i + 1u][at / 4u], at, gs_subgroups);
        }
    } else {
        // Narrow subgroups are many, and software drivers take minutes to compile the fold unrolled.
        [[dont_unroll]] for (uint at = 0u; at < gs_subgroups; at++) {
            folded = gs_combine(kind, folded, uvec2(gs_shares[2u * i][at / 4u][at % 4u], gs_is_wide(kind) ? gs_shares[2u * i + 1u][at / 4u][at % 4u] : 0u));
        }
    }
    return folded;
}

void gs_post_for(uint tile, uint i, uvec2 value) {
    uint at = gs_contributions_of(tile, gs_step()) + 2u * i;
    gs_post(at, value.x, gs_turn());
    if (gs_is_wide(gs_kinds[i])) gs_post(at + 1u, value.y, gs_turn());
}

void gs_post_contributions() {
    if (gl_LocalInvocationIndex != 0u) return;
    if (gs_is_fenced()) gs_release();
    GS_FOR_EACH_EXCHANGE_OF_PHASE(i) {
        gs_post_for(gs_tile(), i, gs_is_whole[i] ? gs_contributions[i] : gs_fold_shares(i, gs_kinds[i]));
    }
}

// They go in the place after the last tile's.
void gs_post_totals() {
    if (gl_LocalInvocationIndex != 0u) return;
    if (gs_is_fenced()) gs_release();
    GS_FOR_EACH_EXCHANGE_OF_PHASE(i) gs_post_for(gs_tiles(), i, gs_totals[i]);
}

void gs_gather_in_subgroup() {
    uvec2 folded[GS_EXCHANGE_ROOM], received[GS_EXCHANGE_ROOM];
    GS_FOR_EACH_EXCHANGE(i) folded[i] = uvec2(0u);
    // All lanes go round together, which takes less code than if each had its own count.
    uint skip = 0u, tile = gs_first_gathered;
    do {
        uint at = gs_contributions_of(tile, gs_step()), is_wanted = uint(skip + gs_first_to_gather < gs_gather_count);
        do {
            GS_FOR_EACH_EXCHANGE_OF_PHASE(i) {
                received[i].x = gs_read_mail(at + 2u * i, gs_turn());
                received[i].y = gs_is_wide(gs_kinds[i]) ? gs_read_mail(at + 2u * i + 1u, gs_turn()) : 0u;
            }
        } while (gs_is_late(GS_WAIT_TILES));
        GS_FOR_EACH_EXCHANGE_OF_PHASE(i) folded[i] = gs_combine(gs_kinds[i], folded[i], received[i] * is_wanted);
        skip += gs_gather_stride;
        tile = gs_tile_to_gather(skip);
    } while (skip < gs_gather_count);
    if (gs_is_fenced()) gs_acquire();
    GS_FOR_EACH_EXCHANGE_OF_PHASE(i) folded[i] = gs_combine_subgroup(gs_kinds[i], folded[i]);
    if (!gs_leads_subgroup) return;
    uint parity = gs_steps_taken % 2u, four = gs_subgroup / 4u % (GS_MOST_GATHERERS / 4u), within = gs_subgroup % 4u;
    GS_FOR_EACH_EXCHANGE_OF_PHASE(i) {
        gs_gathered[parity][2u * i][four][within] = folded[i].x;
        if (gs_is_wide(gs_kinds[i])) gs_gathered[parity][2u * i + 1u][four][within] = folded[i].y;
    }
}

// Sets the totals from what the tiles posted. Every invocation calls it.
void gs_gather() {
    if (gs_subgroup < gs_gatherers) gs_gather_in_subgroup();
    gs_sync_tile();
    uint parity = gs_steps_taken % 2u;
    [[unroll]] for (uint at = 0u; at < GS_MOST_GATHERERS; at += 4u) {
        if (at == 0u || at < gs_gatherers) GS_FOR_EACH_EXCHANGE_OF_PHASE(i) {
            uvec4 high = gs_gathered[parity][2u * i][at / 4u], low = gs_gathered[parity][2u * i + 1u][at / 4u];
            gs_fold_four(gs_kinds[i], gs_totals[i], high, low, at, min(gs_subgroups, GS_MOST_GATHERERS));
        }
    }
}

#endif
