// A producer and a consumer in one kernel, which pass items through a ring that can stay in cache.
//
//   GS_CHANNEL(0, float, ring)              declares binding 0, which takes a Channel<f32>
//   void gs_produce(uint item, uint at)     the author's: fills the slot that starts at ring.items[at]
//   void gs_consume(uint item, uint at)     the author's: reads it
//
// The kernel has no main, and its grid is the number of items. A whole workgroup makes each call.
//
// Tickets go round the ring, filling it on one lap and emptying it on the next. Each waits only for
// the ticket that had its slot the lap before, so any number of running workgroups will do. On a
// device with no promise of progress, each lap is a dispatch.
#ifndef GS_CHANNEL_GLSL
#define GS_CHANNEL_GLSL

#include <gridsync/flag.glsl>
#include <gridsync/ticket.glsl>

void gs_produce(uint item, uint at);
void gs_consume(uint item, uint at);

// The number of items in the launch.
uint gs_items() { return gs_pushed[GS_PUSHED_ITEMS]; }

// The number of elements in a slot.
uint gs_slot_len() { return gs_pushed[GS_PUSHED_SLOT_LEN]; }

#define GS_CHANNEL(BINDING, T, name)                                                         \
    GS_DECLARE_FLAGS(GS_CHANNEL_SET, BINDING, T, name)                                       \
    GS_DEFINE_WAIT(name, GS_WAIT_CHANNEL)                                                    \
    GS_DEFINE_SET(name)                                                                      \
    bool gs_await_slot(uint gs_flag, uint gs_laps) { return name##_wait(gs_flag, gs_laps); } \
    void gs_pass_slot_on(uint gs_flag) { name##_set(gs_flag); }

bool gs_await_slot(uint flag, uint laps);
void gs_pass_slot_on(uint flag);

void main() {
    uint slots = gs_pushed[GS_PUSHED_SLOTS], slot = gs_ticket() % slots, lap = gs_ticket() / slots;
    uint item = lap / 2u * slots + slot, flag = slot * GS_CHANNEL_FLAG_STRIDE;
    if (item >= gs_items() || !gs_await_slot(flag, lap)) return;
    if (lap % 2u == 0u) gs_produce(item, slot * gs_slot_len());
    else gs_consume(item, slot * gs_slot_len());
    gs_pass_slot_on(flag);
}

#endif
