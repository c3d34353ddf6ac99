// The state that gridsync lends to each launch, and how a pattern reports a fault through it.
#ifndef GS_STATE_GLSL
#define GS_STATE_GLSL

#pragma use_vulkan_memory_model
#extension GL_KHR_memory_scope_semantics : require
#include <gridsync/abi.glsl>

// The trailing arguments of a relaxed atomic that every workgroup observes.
#define GS_RELAXED gl_ScopeDevice, 0, 0

// Lengths in the patterns' blocks add this. Old glslang would otherwise give their layout to any array of
// the author's that is as long, which is not valid SPIR-V.
layout(constant_id = 2040) const uint gs_zero = 0u;

// A launch leaves this zeroed, or raises the alarm; the host then reads it and clears it.
layout(set = GS_RESERVED_SET, binding = GS_STATE_BINDING, std430) buffer GsState {
    uint gs_state[gs_zero + GS_STATE_WORDS];
};
layout(set = GS_RESERVED_SET, binding = GS_ALARM_BINDING, std430) buffer GsAlarm {
    uint gs_alarm[gs_zero + GS_ALARM_WORDS];
};

// Asks the host to inspect the state once the launch has ended. Only the first call crosses the bus.
void gs_raise_alarm() {
    if (atomicExchange(gs_state[GS_STATE_ALARM_RAISED], 1u, GS_RELAXED) == 0u) {
        atomicStore(gs_alarm[GS_ALARM_INSPECT_STATE], 1u, GS_RELAXED);
    }
}

// Fails the launch. The first code and detail win; their value is the largest reported with them.
void gs_fault(uint code, uint detail, uint value) {
    uint fault = code | (detail << GS_FAULT_DETAIL_SHIFT);
    uint earlier = atomicCompSwap(gs_state[GS_STATE_FAULT], 0u, fault, GS_RELAXED, 0, 0);
    if (earlier == 0u) gs_raise_alarm();
    if (earlier == 0u || earlier == fault) atomicMax(gs_state[GS_STATE_FAULT_VALUE], value, GS_RELAXED);
}

#endif
