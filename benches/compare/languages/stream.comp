#version 450
layout(binding = 0) readonly buffer Source { uint source[]; };
layout(binding = 1) buffer Result { uint result[]; };
layout(local_size_x = 256) in;

void main() {
    result[gl_GlobalInvocationID.x] = 3 * source[gl_GlobalInvocationID.x] + 1;
}
