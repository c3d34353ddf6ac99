#version 450
// Repeats a 16-byte pattern over `count` units, each a uint or a uvec4.

layout(binding = 0) writeonly buffer Target { UNIT target[]; };
layout(push_constant) uniform Range { uvec4 pattern; uint target_start, count; };
layout(local_size_x_id = 0) in;

void unit_at(uint i, out uint unit) { unit = pattern[i % 4u]; }
void unit_at(uint i, out uvec4 unit) { unit = pattern; }

void main() {
    uint i = gl_GlobalInvocationID.x;
    UNIT unit;
    unit_at(i, unit);
    if (i < count) target[target_start + i] = unit;
}
