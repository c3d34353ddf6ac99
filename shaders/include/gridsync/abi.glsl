// Numbers that shaders and the host agree on. The build derives the Rust constants from this file.
#ifndef GS_ABI_GLSL
#define GS_ABI_GLSL

// The descriptor set through which patterns get their state. Kernels may not use it themselves.
#define GS_RESERVED_SET 31
#define GS_STATE_BINDING 0
#define GS_ALARM_BINDING 1
#define GS_GRID_BINDING 2

// Words of a launch's state, which is in device memory. All are zero when the launch starts.
#define GS_STATE_FAULT 0
#define GS_STATE_FAULT_VALUE 1
#define GS_STATE_ARRIVALS 2
#define GS_STATE_ARRIVALS_SUM 3
#define GS_STATE_ALARM_RAISED 4
#define GS_STATE_GRID_ROLL 5
#define GS_STATE_GRID_MEMBERS 6
#define GS_STATE_GRID_BARRIER 7
#define GS_STATE_GRID_LEFT 8
// Except these, which the host sets for a launch that reads them.
#define GS_STATE_PATIENCE 9
#define GS_STATE_GRID_LAUNCHED 10
#define GS_STATE_GRID_LEAST 11
#define GS_STATE_GRID_LULL 12
#define GS_STATE_WORDS 14

// Words of a launch's alarm, which is in host memory so that checking it after every launch is cheap.
#define GS_ALARM_INSPECT_STATE 0
#define GS_ALARM_LOOPS_CUT 1
#define GS_ALARM_ALWAYS_ZERO 2
#define GS_ALARM_WORDS 3

// The fault word holds a code, and above it a detail whose meaning depends on the code.
#define GS_FAULT_DETAIL_SHIFT 8
#define GS_FAULT_LIST_OVERFLOW 1
#define GS_FAULT_ARRIVED_TWICE 2
#define GS_FAULT_TIMED_OUT 3
#define GS_FAULT_NOT_RESIDENT 4
#define GS_FAULT_NOT_JOINED 5

// What a workgroup that timed out was waiting for.
#define GS_WAIT_GRID_JOIN 0
#define GS_WAIT_GRID_BARRIER 1

// An append list's count comes first. Its items start here, where any device can bind them.
#define GS_LIST_HEADER_BYTES 256

#endif
