#version 450
layout(binding = 0) readonly buffer Source { uint source[]; };
layout(binding = 1) buffer Result { uint result[]; };
layout(local_size_x = 256) in;
shared uint tile[320];

void main() {
    uint own = gl_LocalInvocationIndex, value = source[gl_GlobalInvocationID.x];
    tile[own] = value;
    if (own < 64) tile[256 + own] = value;
    barrier();
    uint sum = 0;
    for (uint step = 0; step <= (value & 63); step++) sum += tile[own + step];
    result[gl_GlobalInvocationID.x] = sum;
}
