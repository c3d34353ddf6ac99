// What the host tells a pattern about its launch.
//
// A shader has one block of push constants, and that is the author's. The loader appends this to it.
#ifndef GS_PUSHED_GLSL
#define GS_PUSHED_GLSL

#include <gridsync/abi.glsl>

// Its length is left to the loader: old glslang would give its layout to an author's array of that length.
layout(set = GS_RESERVED_SET, binding = GS_PUSHED_BINDING, std430) readonly buffer GsPushed { uint gs_pushed[]; };

#endif
