// A barrier across all the workgroups of a launch, as with CUDA's cooperative groups.
//
//   if (!gs_grid_join()) return;
//   for (uint i = gs_grid_rank(); i < tiles; i += gs_grid_size()) ...
//   if (!gs_grid_sync()) return;
//
// Vulkan cannot say how many workgroups fit on a device at once, so they find out: those that start
// before the first one closes the roll take part, and the rest leave. Having started, on a device of
// the fair class they keep running. On any other, the host launches just one.
#ifndef GS_GRID_SYNC_GLSL
#define GS_GRID_SYNC_GLSL

#include <gridsync/fence.glsl>
#include <gridsync/wait.glsl>

layout(set = GS_RESERVED_SET, binding = GS_GRID_BINDING, std430) buffer GsGrid {
    uint gs_grid[gs_zero + GS_STATE_WORDS];
};

#define GS_ROLL_CLOSED 0x80000000u
#define GS_GRID_REFUSED 0xffffffffu
// An arrival adds this to the barrier's word. That leaves the lowest bit to say that a wait has failed,
// and makes the word wrap every million arrivals, so that ordinary tests cross the wrap.
#define GS_ARRIVAL 0x1000u
#define GS_BARRIER_BROKEN 1u

shared uint gs_grid_verdict[2];
shared bool gs_barrier_held;
uint gs_joins = 0u, gs_own_rank = 0u, gs_members = 0u, gs_barrier_goal = 0u;
#undef GS_WORKGROUP_NUMBER
#define GS_WORKGROUP_NUMBER gs_own_rank

// Fails the launch unless this workgroup is a member.
bool gs_check_joined() {
    if (gs_members == 0u) gs_fault(GS_FAULT_MISUSE, GS_MISUSE_NOT_JOINED, 0u);
    return gs_members != 0u;
}

// This workgroup's number, from 0 to gs_grid_size() - 1.
uint gs_grid_rank() {
    gs_check_joined();
    return gs_own_rank;
}

// How many workgroups take part. Never zero, so that a loop which strides by it always ends.
uint gs_grid_size() { return max(gs_members, 1u); }

// The first workgroup waits while others keep coming, and for the least number that the launch demands.
uint gs_close_roll() {
    uint launched = gs_pushed[GS_PUSHED_WORKGROUPS], least = gs_pushed[GS_PUSHED_LEAST];
    uint lull = gs_pushed[GS_PUSHED_LULL];
    uint present = 1u, quiet_polls = 0u;
    for (uint poll = 0u; poll < gs_patience(); poll++) {
        if (present == launched || (present >= least && quiet_polls >= lull)) break;
        uint now = atomicLoad(gs_grid[GS_STATE_GRID_ROLL], GS_RELAXED);
        quiet_polls = now == present ? quiet_polls + 1u : 0u;
        present = now;
    }
    present = atomicOr(gs_grid[GS_STATE_GRID_ROLL], GS_ROLL_CLOSED, GS_RELAXED);
    if (present < least) gs_fault(GS_FAULT_NOT_RESIDENT, least, present);
    uint members = present < least ? GS_GRID_REFUSED : present;
    atomicStore(gs_grid[GS_STATE_GRID_MEMBERS], members, GS_RELAXED);
    return members;
}

// It outlasts the first workgroup's own wait, so that the error is that one's.
uint gs_await_roll(uint rank) {
    for (uint poll = 0u; poll < 4u * gs_patience(); poll++) {
        uint members = atomicLoad(gs_grid[GS_STATE_GRID_MEMBERS], GS_RELAXED);
        if (members != 0u) return members;
    }
    gs_time_out(GS_WAIT_GRID_JOIN, rank);
    return GS_GRID_REFUSED;
}

// Every invocation calls it once, before anything else. False means return now.
bool gs_grid_join() {
    gs_joins++;
    if (gl_LocalInvocationIndex == 0u) {
        uint rank = atomicAdd(gs_grid[GS_STATE_GRID_ROLL], 1u, GS_RELAXED);
        gs_grid_verdict[0] = rank;
        gs_grid_verdict[1] = rank >= GS_ROLL_CLOSED ? GS_GRID_REFUSED : rank == 0u ? gs_close_roll() : gs_await_roll(rank);
    }
    barrier();
    if (gs_grid_verdict[1] == GS_GRID_REFUSED) return false;
    gs_own_rank = gs_grid_verdict[0];
    gs_members = gs_grid_verdict[1];
    return true;
}

// Arrives, and acquires what the others released once they all have.
bool gs_pass_barrier() {
    gs_barrier_goal += gs_members * GS_ARRIVAL;
    gs_release();
    if (atomicAdd(gs_grid[GS_STATE_GRID_BARRIER], GS_ARRIVAL, GS_RELAXED) + GS_ARRIVAL == gs_barrier_goal) {
        gs_acquire();
        return true;
    }
    for (uint poll = 0u; poll < gs_patience(); poll++) {
        uint word = atomicLoad(gs_grid[GS_STATE_GRID_BARRIER], GS_RELAXED);
        gs_acquire_early(poll);
        if ((word & GS_BARRIER_BROKEN) != 0u) return false;
        // Others may be one barrier ahead and no more, so the signed difference is right across a wrap.
        if (int(word - gs_barrier_goal) < 0) continue;
        gs_acquire_late(poll);
        return true;
    }
    gs_time_out(GS_WAIT_GRID_BARRIER, gs_own_rank);
    atomicOr(gs_grid[GS_STATE_GRID_BARRIER], GS_BARRIER_BROKEN, GS_RELAXED);
    return false;
}

// Waits for every workgroup that joined, and then sees all that they wrote before their own call.
// Every invocation calls it. False, the same across the workgroup, means return now.
bool gs_grid_sync() {
    gs_workgroup_sync();
    if (gs_members == 1u) return true;
    if (!gs_check_joined()) return false;
    if (gl_LocalInvocationIndex == 0u) gs_barrier_held = gs_pass_barrier();
    gs_workgroup_sync();
    return gs_barrier_held;
}

// Wraps the kernel's main. The last workgroup to leave, member or not, clears the state.
void gs_main_within_grid();
void main() {
    gs_main_within_grid();
    if (gl_LocalInvocationIndex != 0u) return;
    if (gs_joins != 1u) gs_fault(GS_FAULT_MISUSE, GS_MISUSE_NOT_JOINED, 0u);
    gs_release();
    uint left = atomicAdd(gs_grid[GS_STATE_GRID_LEFT], 1u, GS_RELAXED) + 1u;
    if (left != gs_pushed[GS_PUSHED_WORKGROUPS]) return;
    gs_acquire();
    atomicStore(gs_grid[GS_STATE_GRID_ROLL], 0u, GS_RELAXED);
    atomicStore(gs_grid[GS_STATE_GRID_MEMBERS], 0u, GS_RELAXED);
    atomicStore(gs_grid[GS_STATE_GRID_BARRIER], 0u, GS_RELAXED);
    atomicStore(gs_grid[GS_STATE_GRID_LEFT], 0u, GS_RELAXED);
}
#undef main
#define main gs_main_within_grid

#endif
