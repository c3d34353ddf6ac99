#version 450
// Counts its workgroups, and chooses how many the next launch has.
layout(binding = 0) buffer Total { uint total; };
layout(binding = 1) buffer Next { uint next; };
layout(push_constant) uniform Link { uint link, most; };
layout(local_size_x = 32) in;

uint noise_at(uint i) {
    uint x = i * 0x9e3779b1u;
    x = (x ^ x >> 15) * 0x85ebca6bu;
    return x ^ x >> 13;
}

void main() {
#if HAS_BARRIER
    barrier();
#endif
    if (gl_LocalInvocationIndex != 0) return;
    atomicAdd(total, 1);
    if (gl_WorkGroupID.x == 0) next = 1 + noise_at(gl_NumWorkGroups.x + link) % most;
}
