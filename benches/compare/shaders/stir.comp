#version 450
// Stirs each element for a number of rounds, each of which needs the one before.
#extension GL_EXT_control_flow_attributes : require

layout(binding = 0) buffer Values { uint values[]; };
layout(push_constant) uniform Work { uint rounds; };
layout(local_size_x = 256) in;

void main() {
    uint x = values[gl_GlobalInvocationID.x];
    // Sixteen at a time here and in the twin, so that neither compiler's unrolling is what gets timed.
    for (uint round = 0; round < rounds; round += 16) {
        [[unroll]] for (uint k = 0; k < 16; k++) x = (x ^ x >> 15) * 0x85ebca6bu + 1;
    }
    values[gl_GlobalInvocationID.x] = x;
}
