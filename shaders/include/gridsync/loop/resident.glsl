// The resident strategy: all tiles run at once, and take many steps between a load and a save.
#ifndef GS_LOOP_RESIDENT_GLSL
#define GS_LOOP_RESIDENT_GLSL

#include <gridsync/loop/counted_sum.glsl>
#include <gridsync/loop/pace.glsl>

#define GS_ROLL_ABORTED 0x80000000u

shared bool gs_slice_is_committed;

// True once every tile has started. If they stop coming, one compare-and-swap aborts the slice. That
// can only succeed while the count is short, so all tiles get the same answer.
bool gs_answer_roll() {
    uint present = atomicAdd(gs_control[GS_CONTROL_ROLL], 1u, GS_RELAXED) + 1u, quiet_polls = 0u;
    // Each turn sees another tile arrive or brings the lull nearer, so the loop is bounded.
    while (present < gs_tiles()) {
        uint now;
        if (quiet_polls < gs_pushed[GS_PUSHED_LULL]) {
            now = atomicLoad(gs_control[GS_CONTROL_ROLL], GS_RELAXED);
        } else {
            now = atomicCompSwap(gs_control[GS_CONTROL_ROLL], present, present | GS_ROLL_ABORTED, GS_RELAXED, 0, 0);
            if (now == present) {
                atomicStore(gs_control[GS_CONTROL_STARTED], present, GS_RELAXED);
                gs_note_leaving(0u, false);
                return false;
            }
        }
        quiet_polls = now == present ? quiet_polls + 1u : 0u;
        present = now;
    }
    return present == gs_tiles();
}

void gs_gather_totals() {
    gs_gather();
    if (gs_relays) gs_post_totals();
}

void gs_take_resident_step() {
    bool has_totals_on_the_way = false;
    [[unroll]] for (uint phase = 0u; phase < gs_phases; phase++) {
        gs_start_phase(phase);
        gs_phase(phase);
        gs_check_peeks();
        if (has_totals_on_the_way) {
            gs_own_phase = phase - 1u;
            gs_gather_totals();
            gs_own_phase = phase;
        }
        // Gathering and counting end in a barrier. They need one before them only for shares or a fence.
        bool exchanges = gs_phase_is_among(gs_phases_with_totals | gs_phases_with_barriers), is_counted = gs_has_only_integer_sums();
        bool puts_off = phase + 1u == gs_overlapped_phase && phase + 1u < gs_phases && !is_counted && !gs_is_fenced();
        if (gs_leave_shares() || (exchanges ? gs_is_fenced() || puts_off : !has_totals_on_the_way)) gs_sync_tile();
        has_totals_on_the_way = puts_off;
        if (exchanges && is_counted) {
            gs_count_up();
        } else if (exchanges) {
            gs_post_contributions();
            if (!puts_off) gs_gather_totals();
        }
    }
    gs_own_phase = GS_NO_PHASE;
}

// True if the loop stopped before the epoch was over.
bool gs_take_epoch(uint steps) {
    uint end = min(gs_steps_taken + gs_pushed[GS_PUSHED_EPOCH_STEPS], steps);
    gs_start_epoch();
    do {
        if (gs_should_stop()) return true;
        gs_take_resident_step();
    } while (++gs_steps_taken < end);
    return false;
}

void gs_run_resident() {
    if (gl_LocalInvocationIndex == 0u) {
        gs_slice_is_committed = gs_answer_roll();
        gs_leave_after = ~0u;
    }
    barrier();
    if (!gs_uniformly(gs_slice_is_committed)) return;
    gs_load_state(gl_LocalInvocationIndex);
    gs_load_totals();
    gs_start_counting();
    barrier();

    uint steps = gs_pushed[GS_PUSHED_SLICE_STEPS];
    bool has_stopped;
    do has_stopped = gs_take_epoch(steps);
    while (!has_stopped && gs_steps_taken < steps && gs_end_epoch());

    gs_save_changed_state(gl_LocalInvocationIndex);
    if (gl_LocalInvocationIndex != 0u) return;
    if (gs_steps_taken < steps) gs_note_leaving(gs_steps_taken, has_stopped);
    // After a step, every tile has contributed, and so has loaded the totals that this replaces.
    if (gs_tile() == 0u && gs_steps_taken != 0u) GS_FOR_EACH_EXCHANGE(i) gs_save_total(i);
}

#endif
