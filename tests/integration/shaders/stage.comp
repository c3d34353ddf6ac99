#version 450
// A stage of a pipeline. The first makes a message from its number, a middle one triples it, and the
// last adds it up, once for every `parts` workgroups. It is whole when that many have set its flag.
#include <gridsync/flag.glsl>

layout(local_size_x = 128) in;
#ifndef FIRST
GS_CONSUMER_FLAG(0, uint, inbox)
#endif
#ifdef LAST
layout(binding = 1) buffer Totals { uint totals[]; };
#else
GS_PRODUCER_FLAG(1, uint, outbox)
#endif
// `dawdle` is in hundredths of the budget for a wait.
layout(push_constant) uniform P { uint message, parts, flag, dawdle; };

void main() {
    uint own = gl_GlobalInvocationID.x, len = 128 * parts;
#ifdef FIRST
    if (own == 0) {
        for (uint poll = 0; poll < gs_patience() / 100 * dawdle; poll++) {
            if (atomicLoad(outbox.items[0], GS_RELAXED) == ~0u) break;
        }
    }
    barrier();
    uint word = 1000 * message + own;
#else
    if (!inbox_wait(flag, parts)) return;
    uint word = inbox.items[len - 1 - own % len];
#endif
#if defined(LAST)
    atomicAdd(totals[message], word);
#else
#ifndef FIRST
    word *= 3;
#endif
    outbox.items[own] = word;
    outbox_set(flag);
#endif
}
