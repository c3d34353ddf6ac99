// Handing buffer contents from one workgroup to another inside a launch.
//
//   producer: write; gs_workgroup_sync(); leader: gs_release(), then a relaxed atomic
//   consumer: leader: a relaxed atomic, then gs_acquire(); gs_workgroup_sync(); read
//
// Fences order only coherent accesses. The loader makes every access to a buffer that the kernel
// writes device-coherent when it finds one of these fences, so each write is available at once and
// the leader need only order it. That needs no availability chains, which some drivers lack.
#ifndef GS_FENCE_GLSL
#define GS_FENCE_GLSL

#include <gridsync/state.glsl>

// Like barrier(), but orders buffer accesses too. Every invocation of the workgroup must call it.
void gs_workgroup_sync() {
    controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup,
                   gl_StorageSemanticsBuffer | gl_StorageSemanticsShared, gl_SemanticsAcquireRelease);
}

void gs_release() {
    memoryBarrier(gl_ScopeDevice, gl_StorageSemanticsBuffer, gl_SemanticsRelease);
}

void gs_acquire() {
    memoryBarrier(gl_ScopeDevice, gl_StorageSemanticsBuffer, gl_SemanticsAcquire);
}

// A wait that ends in an acquire calls the first straight after each poll, and the second once it is over.
//
// The first polls are so fenced before their answer is known, which overlaps the two. A long wait is
// not, since its fences would slow the workgroups that it waits for.
#define GS_EAGER_POLLS 4u
void gs_acquire_early(uint polls) {
    if (polls < GS_EAGER_POLLS) gs_acquire();
}
void gs_acquire_late(uint polls) {
    if (polls >= GS_EAGER_POLLS) gs_acquire();
}

#endif
