#version 450
// Counts each number's distinct prime factors. Every workgroup reads the whole list.
#include <gridsync/append.glsl>

GS_LIST(0, uint, primes)
layout(binding = 1) writeonly buffer Counts { uint counts[]; };
layout(local_size_x = 128) in;

void main() {
    uint n = gl_GlobalInvocationID.x;
    if (n >= counts.length()) return;
    uint count = 0;
    for (uint i = 0; i < primes_size(); i++) count += uint(n % primes_at(i) == 0);
    counts[n] = count;
}
