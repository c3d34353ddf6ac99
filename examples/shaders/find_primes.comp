#version 450
// Appends each prime below a limit to a list.
#include <gridsync/append.glsl>

GS_LIST(0, uint, primes)
layout(push_constant) uniform Range { uint limit; };
layout(local_size_x = 128) in;

void main() {
    uint n = gl_GlobalInvocationID.x;
    bool is_prime = n >= 2 && n < limit;
    for (uint divisor = 2; is_prime && divisor * divisor <= n; divisor++) is_prime = n % divisor != 0;
    if (is_prime) primes_append(n);
}
