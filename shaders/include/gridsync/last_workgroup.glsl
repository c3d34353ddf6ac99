// Lets the workgroup that finishes last complete a job, with no second launch and no clearing.
//
//   partials[gl_WorkGroupID.x] = ...;
//   if (!gs_last_workgroup()) return;
//   ... read every workgroup's partial ...
//
// No workgroup waits for another, so this needs no promise of progress.
#ifndef GS_LAST_WORKGROUP_GLSL
#define GS_LAST_WORKGROUP_GLSL

#include <gridsync/fence.glsl>

shared bool gs_workgroup_is_last;
uint gs_last_workgroup_calls = 0u;

// True in exactly one workgroup, which then sees what every workgroup wrote before its own call.
// Every invocation of every workgroup calls it once, or none does.
bool gs_last_workgroup() {
    gs_last_workgroup_calls++;
    gs_workgroup_sync();
    uint workgroups = gl_NumWorkGroups.x * gl_NumWorkGroups.y * gl_NumWorkGroups.z;
    if (workgroups == 1u) return true;

    if (gl_LocalInvocationIndex == 0u) {
        gs_release();
        // Each increment continues the release sequences before it, so the last one acquires them all.
        bool last = atomicAdd(gs_state[GS_STATE_ARRIVALS], 1u, GS_RELAXED) == workgroups - 1u;
        if (last) {
            gs_acquire();
            atomicStore(gs_state[GS_STATE_ARRIVALS], 0u, GS_RELAXED);
        }
        gs_workgroup_is_last = last;
    }
    gs_workgroup_sync();
    return gs_workgroup_is_last;
}

// Wraps the kernel's main. A workgroup that skipped the call leaves the count of arrivals standing,
// which would spoil this launch and the next, so it has the host look.
void gs_main_within_last_workgroup();
void main() {
    gs_main_within_last_workgroup();
    if (gl_LocalInvocationIndex != 0u) return;
    if (gs_last_workgroup_calls == 0u) gs_raise_alarm();
    if (gs_last_workgroup_calls > 1u) gs_fault(GS_FAULT_ARRIVED_TWICE, 0u, 0u);
}
#undef main
#define main gs_main_within_last_workgroup

#endif
