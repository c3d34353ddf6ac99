#version 450
// Folds a source into a target, and stirs it.
layout(binding = 0) readonly buffer Source { uint source[]; };
layout(binding = 1) buffer Target { uint target[]; };
layout(push_constant) uniform Work { uint rounds; };
layout(local_size_x = 128) in;

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i >= target.length()) return;
    uint x = target[i] + source[i];
    for (uint round = 0; round < rounds; round++) x = (x ^ x >> 15) * 0x85ebca6bu + 1;
    target[i] = x;
}
