// For patterns that count arriving workgroups: checks that each workgroup arrived once.
//
// One that skips the call leaves the count standing, which would spoil this launch and the next. So
// this wraps the kernel's main, and has the host look at the count whenever a workgroup skipped.
#ifndef GS_ARRIVE_ONCE_GLSL
#define GS_ARRIVE_ONCE_GLSL

#include <gridsync/state.glsl>

uint gs_arrival_calls = 0u;

// Notes an arrival, and returns the number of workgroups that must arrive.
uint gs_begin_arrival() {
    gs_arrival_calls++;
    return gl_NumWorkGroups.x * gl_NumWorkGroups.y * gl_NumWorkGroups.z;
}

void gs_main_within_arrive_once();
void main() {
    gs_main_within_arrive_once();
    if (gl_LocalInvocationIndex != 0u) return;
    if (gs_arrival_calls == 0u) gs_raise_alarm();
    if (gs_arrival_calls > 1u) gs_fault(GS_FAULT_MISUSE, GS_MISUSE_ARRIVED_TWICE, 0u);
}
#undef main
#define main gs_main_within_arrive_once

#endif
