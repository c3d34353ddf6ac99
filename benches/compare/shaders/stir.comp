#version 450
// Stirs each element for a number of rounds, each of which needs the one before.
layout(binding = 0) buffer Values { uint values[]; };
layout(push_constant) uniform Work { uint rounds; };
layout(local_size_x = 256) in;

void main() {
    uint x = values[gl_GlobalInvocationID.x];
    for (uint round = 0; round < rounds; round++) x = (x ^ x >> 15) * 0x85ebca6bu + 1;
    values[gl_GlobalInvocationID.x] = x;
}
