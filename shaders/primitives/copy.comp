#version 450
// Copies `count` units, each a uint or a uvec4, starting some way into each binding.

layout(binding = 0) readonly buffer Source { UNIT source[]; };
layout(binding = 1) writeonly buffer Target { UNIT target[]; };
layout(push_constant) uniform Range { uint source_start, target_start, count; };
layout(local_size_x_id = 0) in;

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < count) target[target_start + i] = source[source_start + i];
}
