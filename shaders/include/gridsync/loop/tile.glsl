// A grid loop's shape, where a tile is in it, and how the tile's state is put away.
#ifndef GS_LOOP_TILE_GLSL
#define GS_LOOP_TILE_GLSL

#extension GL_EXT_control_flow_attributes : require
#extension GL_KHR_shader_subgroup_vote : require
#include <gridsync/wait.glsl>

#ifndef GS_PHASES
#define GS_PHASES 1
#endif

void gs_begin();
void gs_phase(uint phase);
void gs_end();

// The loader sets these. It reads the constants that add gs_zero, which is how they keep their names.
layout(constant_id = 2041) const uint gs_form = GS_FORM_STAGES;
layout(constant_id = 2042) const uint gs_threads = 1u;
layout(constant_id = 2043) const uint gs_most_subgroups = 1u;
layout(constant_id = 2044) const bool gs_phases_write_buffers = true;
// For drivers with faults that src/vulkan/quirks.rs describes.
layout(constant_id = 2045) const bool gs_shuns_subgroups = false;
layout(constant_id = 2046) const bool gs_polls_together = false;
const bool gs_is_resident = gs_form == GS_FORM_RESIDENT;
const uint gs_phases = gs_zero + uint(GS_PHASES);

// For a condition that is the same across the tile. A compiler that cannot see so tracks which
// invocations are active, all round the loop.
bool gs_uniformly(bool condition) { return subgroupAny(condition); }

#ifdef GS_STOP_WHEN
bool GS_STOP_WHEN();
const uint gs_can_stop = gs_zero + 1u;
bool gs_should_stop() { return gs_uniformly(GS_STOP_WHEN()); }
#else
const uint gs_can_stop = gs_zero + 0u;
bool gs_should_stop() { return false; }
#endif

layout(set = GS_RESERVED_SET, binding = GS_SAVED_BINDING, std430) buffer GsSaved { uint gs_saved[]; };
layout(set = GS_RESERVED_SET, binding = GS_CONTROL_BINDING, std430) buffer GsControl {
    uint gs_control[gs_zero + GS_CONTROL_WORDS];
};

// What gs_end() has for a phase number.
#define GS_NO_PHASE 0xffffffffu

// Steps since the one that the launch was given, the running phase, and any contract it has broken.
uint gs_steps_taken = 0u, gs_own_phase = GS_NO_PHASE, gs_misuse = 0u;

// This tile's number, counting along x, then y, then z.
uint gs_tile() { return gs_workgroup_index(); }

uint gs_tiles() { return gs_pushed[GS_PUSHED_WORKGROUPS]; }

// The number of this step, which wraps after 2^32. In gs_end(), the number that the next will have.
uint gs_step() { return gs_pushed[GS_PUSHED_STEP] + gs_steps_taken; }

// The same, counted from the first step of this run.
uint gs_step_in_run() { return gs_pushed[GS_PUSHED_STEP_IN_RUN] + gs_steps_taken; }

// The number of this phase among all the loop's. It wraps along with the step.
uint gs_turn() { return gs_step() * gs_phases + (gs_own_phase == GS_NO_PHASE ? 0u : gs_own_phase); }

// The step of the slice that tiles have left before, or the largest number if none has.
uint gs_left_before() { return atomicLoad(gs_control[GS_CONTROL_LEFT_BEFORE], GS_RELAXED) - 1u; }

// Notes that this tile leaves the slice before the given step of it, which all must do alike.
void gs_note_leaving(uint step, bool has_stopped) {
    uint earlier = atomicCompSwap(gs_control[GS_CONTROL_LEFT_BEFORE], 0u, step + 1u, GS_RELAXED, 0, 0);
    if (earlier != 0u && earlier != step + 1u) gs_misuse = GS_MISUSE_STOPPED_APART;
    if (has_stopped) atomicAdd(gs_control[GS_CONTROL_STOPPED], 1u, GS_RELAXED);
}

// A tile's saved state is rows of one word an invocation.
uint gs_load_word(const uint rows, const uint at) { return gs_saved[gs_tile() * rows * gs_threads + at]; }
void gs_save_word(const uint rows, const uint at, const uint word) { gs_saved[gs_tile() * rows * gs_threads + at] = word; }

// The loader writes these bodies, in terms of the two functions above. The first saves every variable
// that is part of the state, and the second only those that phases change.
void gs_save_all_state(const uint invocation) { gs_save_word(0u, invocation, 0u); }
void gs_save_changed_state(const uint invocation) {}
void gs_load_state(const uint invocation) { gs_load_word(0u, invocation); }

#endif
