#version 450
layout(binding = 0) readonly buffer Source { uint source[]; };
layout(binding = 1) buffer Result { uint result[]; };
layout(local_size_x = 256) in;

void main() {
    uvec2 pair = uvec2(source[gl_GlobalInvocationID.x], gl_GlobalInvocationID.x);
    for (uint step = 0; step < 64 && pair.y != 0; step++) pair = uvec2(pair.y, pair.x % pair.y);
    result[gl_GlobalInvocationID.x] = pair.x;
}
