#version 450
// The least that a launch can do and still be checked.
layout(binding = 0) buffer Counter { uint counter; };
layout(local_size_x = 32) in;

void main() {
    if (gl_LocalInvocationIndex == 0) atomicAdd(counter, 1);
}
