#version 450
// Fills a message and flags it. Whatever it did after that, the consumer would not wait for.
#include <gridsync/flag.glsl>

GS_PRODUCER_FLAG(0, uint, message)
layout(push_constant) uniform P { uint first; };
layout(local_size_x_id = 0) in;

void main() {
    for (uint i = gl_LocalInvocationIndex; i < message.items.length(); i += gl_WorkGroupSize.x) {
        message.items[i] = first + i;
    }
    message_set(0);
}
