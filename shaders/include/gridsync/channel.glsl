// A producer and a consumer in one kernel, which pass items through a ring that can stay in cache.
//
//   GS_CHANNEL(0, float, ring)              declares binding 0, which takes a Channel<f32>
//   void gs_produce(uint item, uint at)     the author's: fills the slot that starts at ring.items[at]
//   void gs_consume(uint item, uint at)     the author's: reads it
//
// The kernel has no main, and its grid is the number of items. A whole workgroup makes each call.
//
// A slot is being either filled or emptied, so one workgroup does both in turn. None then waits for another, and an
// item need not leave its multiprocessor.
#ifndef GS_CHANNEL_GLSL
#define GS_CHANNEL_GLSL

#include <gridsync/fence.glsl>
#include <gridsync/ticket.glsl>

void gs_produce(uint item, uint at);
void gs_consume(uint item, uint at);

// The number of items in the launch.
uint gs_items() { return gs_pushed[GS_PUSHED_ITEMS]; }

// The number of elements in a slot.
uint gs_slot_len() { return gs_pushed[GS_PUSHED_SLOT_LEN]; }

// The second block only tells the loader which binding is the channel.
#define GS_CHANNEL(BINDING, T, name)                                               \
    layout(binding = BINDING, std430) buffer GsPayload_##name { T items[]; } name; \
    layout(set = GS_CHANNEL_SET, binding = BINDING, std430) buffer GsMark_##name { uint gs_mark_##name[]; };

void main() {
    uint at = gs_ticket() % gs_pushed[GS_PUSHED_SLOTS] * gs_slot_len();
    for (uint item = gs_ticket(); item < gs_items(); item += gs_tickets()) {
        gs_produce(item, at);
        gs_workgroup_sync();
        gs_consume(item, at);
        gs_workgroup_sync();
    }
}

#endif
