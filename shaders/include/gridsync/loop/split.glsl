// The split strategy, which is a dispatch for each phase, and the dispatches around every slice.
#ifndef GS_LOOP_SPLIT_GLSL
#define GS_LOOP_SPLIT_GLSL

#include <gridsync/loop/all_reduce.glsl>

void gs_clear_control(uint words) {
    if (gs_tile() != 0u) return;
    for (uint word = gl_LocalInvocationIndex; word < words; word += gs_threads) gs_control[word] = 0u;
}

// Whether an earlier dispatch stopped the loop. The first of a step must not heed its own tiles.
bool gs_has_stopped(bool is_first_of_step) {
    return gs_can_stop != 0u && gs_left_before() < gs_pushed[GS_PUSHED_STEP_IN_SLICE] + (is_first_of_step ? 0u : 1u);
}

void gs_finish_split_phase() {
    gs_check_peeks();
    gs_leave_shares();
    barrier();
    gs_post_contributions();
}

void gs_run_split_phase(uint phase) {
    bool has_stopped = gs_has_stopped(phase == 0u);
    // Loading first overlaps the two trips to memory, which pays more often than it is wasted.
    gs_load_state(gl_LocalInvocationIndex);
    gs_load_totals();
    if (has_stopped) return;
    barrier();
    if (phase == 0u && gs_should_stop()) {
        if (gl_LocalInvocationIndex == 0u) gs_note_leaving(gs_pushed[GS_PUSHED_STEP_IN_SLICE], true);
        return;
    }
    gs_start_phase(phase);
    gs_phase(phase);
    gs_finish_split_phase();
    gs_save_changed_state(gl_LocalInvocationIndex);
}

// One workgroup runs this, after a phase that has totals.
void gs_run_combine(uint stage) {
    if (gs_has_stopped(false)) return;
    gs_own_phase = stage - GS_STAGE_COMBINE;
    gs_gather();
    if (gl_LocalInvocationIndex == 0u) GS_FOR_EACH_EXCHANGE_OF_PHASE(i) gs_save_total(i);
}

void gs_run_begin() {
    gs_load_totals();
    gs_start_phase(gs_phases - 1u);
    gs_begin();
    gs_finish_split_phase();
    gs_save_all_state(gl_LocalInvocationIndex);
}

// The host queues it behind any slice that may be a run's last, with the number of the step after that slice.
void gs_run_end() {
    bool is_whole = gs_left_before() == ~0u, has_stopped = atomicLoad(gs_control[GS_CONTROL_STOPPED], GS_RELAXED) == gs_tiles();
    if (is_whole ? gs_pushed[GS_PUSHED_STAGE] != GS_STAGE_END : !has_stopped) return;
    if (!is_whole) gs_steps_taken = gs_left_before() - gs_pushed[GS_PUSHED_SLICE_STEPS];
    gs_load_state(gl_LocalInvocationIndex);
    gs_load_totals();
    barrier();
    gs_start_phase(GS_NO_PHASE);
    gs_end();
    gs_check_peeks();
}

void gs_run_stage() {
    uint stage = gs_pushed[GS_PUSHED_STAGE];
    if (stage < GS_STAGE_BEGIN) gs_run_combine(stage);
    else if (stage == GS_STAGE_BEGIN) gs_run_begin();
    else if (stage == GS_STAGE_END || stage == GS_STAGE_END_IF_STOPPED) gs_run_end();
    else if (stage == GS_STAGE_NEW_SLICE) gs_clear_control(GS_CONTROL_TOTALS);
    else gs_age_mail(stage == GS_STAGE_AGE_MAIL);
    if (stage == GS_STAGE_NEW_LOOP) gs_clear_control(GS_CONTROL_WORDS);
}

#endif
