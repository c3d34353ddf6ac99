// One invocation waiting for another workgroup, for a bounded time.
//
// Only a device of the fair class runs these loops. The budget is a number of polls, not a time, so
// it does not run down while another process has the GPU.
#ifndef GS_WAIT_GLSL
#define GS_WAIT_GLSL

#include <gridsync/state.glsl>

// About a second's worth of polls, as the host reckons it. It sets this for resident launches only.
uint gs_patience() {
    return atomicLoad(gs_state[GS_STATE_PATIENCE], GS_RELAXED);
}

// Fails the launch, saying which workgroup ran out of patience and for what (a GS_WAIT_ number).
void gs_time_out(uint waited_for, uint workgroup) {
    gs_fault(GS_FAULT_TIMED_OUT, waited_for, workgroup);
}

#endif
