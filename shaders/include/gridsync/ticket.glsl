// Numbers a launch's workgroups in the order they start, which gl_WorkGroupID does not promise.
//
// A workgroup may wait for a flag that a lower ticket sets, since that one has started. On a device
// with no promise of progress, the host runs the tickets one after another.
#ifndef GS_TICKET_GLSL
#define GS_TICKET_GLSL

#include <gridsync/wait.glsl>

layout(set = GS_RESERVED_SET, binding = GS_TICKET_BINDING, std430) buffer GsTickets {
    uint gs_ticket_state[gs_zero + GS_STATE_WORDS];
};

shared uint gs_drawn_ticket;

uint gs_draw_ticket() {
    if (gl_LocalInvocationIndex == 0u) {
        uint drawn = atomicAdd(gs_ticket_state[GS_STATE_TICKETS], 1u, GS_RELAXED);
        if (drawn == gs_pushed[GS_PUSHED_WORKGROUPS] - 1u) atomicStore(gs_ticket_state[GS_STATE_TICKETS], 0u, GS_RELAXED);
        gs_drawn_ticket = gs_pushed[GS_PUSHED_FIRST_TICKET] + drawn;
    }
    barrier();
    return gs_drawn_ticket;
}

// Drawn here, so that the author's globals can be initialised from it.
uint gs_own_ticket = gs_draw_ticket();

// This workgroup's number, from 0 to gs_tickets() - 1.
uint gs_ticket() { return gs_own_ticket; }
#undef GS_WORKGROUP_NUMBER
#define GS_WORKGROUP_NUMBER gs_own_ticket

// The number of workgroups that the launch asked for.
uint gs_tickets() { return gs_pushed[GS_PUSHED_TICKETS]; }

// A grid too long for one axis is folded into two, which leaves a few workgroups over.
void gs_main_within_ticket();
void main() {
    if (gs_ticket() < gs_tickets()) gs_main_within_ticket();
}
#undef main
#define main gs_main_within_ticket

#endif
