// One invocation waiting for another workgroup, for a bounded time.
//
// The budget is a number of polls, not a time, so it does not run down while another process has the
// GPU. On a device with no promise of progress it is zero, so nothing waits.
#ifndef GS_WAIT_GLSL
#define GS_WAIT_GLSL

#include <gridsync/pushed.glsl>
#include <gridsync/state.glsl>

// A wait looks up this often to see whether the launch has failed, so that all leave together.
#define GS_POLLS_BETWEEN_CHECKS 256u

// What an error calls this workgroup. A pattern that numbers workgroups itself redefines it.
#define GS_WORKGROUP_NUMBER gs_workgroup_index()

uint gs_workgroup_index() {
    return gl_WorkGroupID.x + gl_NumWorkGroups.x * (gl_WorkGroupID.y + gl_NumWorkGroups.y * gl_WorkGroupID.z);
}

// About a second's worth of polls, as the host reckons it.
uint gs_patience() { return gs_pushed[GS_PUSHED_PATIENCE]; }

// Fails the launch, saying which workgroup ran out of patience and for what (a GS_WAIT_ number).
void gs_time_out(uint waited_for, uint workgroup) {
    gs_fault(GS_FAULT_TIMED_OUT, waited_for, workgroup);
}

// Counts a poll that failed. True now and then, when the wait is to call gs_may_go_on().
bool gs_is_check_due(inout uint polls) { return ++polls % GS_POLLS_BETWEEN_CHECKS == 0u; }

// False if a wait that has made this many polls must end, in which case the launch has failed.
bool gs_may_go_on(uint polls, uint waited_for, uint workgroup) {
    if (polls >= gs_patience()) gs_time_out(waited_for, workgroup);
    return polls < gs_patience() && atomicLoad(gs_state[GS_STATE_FAULT], GS_RELAXED) == 0u;
}

#endif
