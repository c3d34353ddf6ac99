// Lets the workgroup that finishes last complete a job, with no second launch and no clearing.
//
//   partials[gl_WorkGroupID.x] = ...;
//   if (!gs_last_workgroup()) return;
//   ... read every workgroup's partial ...
//
// No workgroup waits for another, so this needs no promise of progress.
#ifndef GS_LAST_WORKGROUP_GLSL
#define GS_LAST_WORKGROUP_GLSL

#include <gridsync/arrive_once.glsl>
#include <gridsync/fence.glsl>

shared bool gs_workgroup_is_last;

// True in exactly one workgroup, which then sees what every workgroup wrote before its own call.
// Every invocation of every workgroup calls it once, or none does.
bool gs_last_workgroup() {
    uint workgroups = gs_begin_arrival();
    gs_workgroup_sync();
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

#endif
