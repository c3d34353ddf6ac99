// Arrays whose elements are only moved, a unit at a time. A unit is one word, or two if it is wide.
//
// There are GS_INPUTS and GS_OUTPUTS of them, from binding GS_ARRAYS_BINDING. The kernel's job holds
// `inputs_at` and `outputs_at`: each array's first word in its binding, or with GS_POINTERS, its address.

#ifdef GS_POINTERS
layout(buffer_reference, buffer_reference_align = 4) buffer GsNarrow { uint unit; };
layout(buffer_reference, buffer_reference_align = 8) buffer GsWide { uvec2 unit; };
#define GS_ADDRESS(start, WORDS) (packUint2x32(start) + (uint64_t(element) * units + unit) * (4u * WORDS))
#define GS_NARROW(kind) GsNarrow(GS_ADDRESS(gs_job.kind##_at[array], 1u)).unit
#define GS_WIDE(kind) GsWide(GS_ADDRESS(gs_job.kind##_at[array], 2u)).unit
#else
layout(binding = GS_ARRAYS_BINDING, std430) readonly buffer GsNarrowInputs { uint at[]; } gs_narrow_inputs[GS_INPUTS];
layout(binding = GS_ARRAYS_BINDING, std430) readonly buffer GsWideInputs { uvec2 at[]; } gs_wide_inputs[GS_INPUTS];
#ifndef GS_OUTPUTS_ARE
#define GS_OUTPUTS_ARE
#endif
#if GS_OUTPUTS > 0
layout(binding = GS_ARRAYS_BINDING + 1, std430) GS_OUTPUTS_ARE buffer GsNarrowOutputs { uint at[]; } gs_narrow_outputs[GS_OUTPUTS];
layout(binding = GS_ARRAYS_BINDING + 1, std430) GS_OUTPUTS_ARE buffer GsWideOutputs { uvec2 at[]; } gs_wide_outputs[GS_OUTPUTS];
#endif
#define GS_NARROW(kind) gs_narrow_##kind[array].at[gs_job.kind##_at[array].x + element * units + unit]
#define GS_WIDE(kind) gs_wide_##kind[array].at[gs_job.kind##_at[array].x / 2u + element * units + unit]
#endif

#define GS_PAST_ANY_BINDING 0xfffffff0u
// Whether the device ignores accesses past the end of a binding.
layout(constant_id = 9) const uint GS_HAS_ROBUST_BINDINGS = 0u;
#ifdef GS_POINTERS
const bool GS_MAY_OVERRUN = false;
#else
const bool GS_MAY_OVERRUN = GS_HAS_ROBUST_BINDINGS != 0u;
#endif

// How an array's elements are cut up: their number of units, and whether those are wide.
struct GsCut { uint units; bool is_wide; };

uvec2 gs_read_input(uint array, GsCut cut, uint element, uint unit) {
    uint units = cut.units;
    if (cut.is_wide) return GS_WIDE(inputs);
    return uvec2(GS_NARROW(inputs), 0u);
}

#if GS_OUTPUTS > 0
uvec2 gs_read_output(uint array, GsCut cut, uint element, uint unit) {
    uint units = cut.units;
    if (cut.is_wide) return GS_WIDE(outputs);
    return uvec2(GS_NARROW(outputs), 0u);
}

void gs_write_output(uint array, GsCut cut, uint element, uint unit, uvec2 words) {
    uint units = cut.units;
    if (cut.is_wide) GS_WIDE(outputs) = words;
    else GS_NARROW(outputs) = words.x;
}

// A test before each store is a branch, which makes it wait for the one before.
void gs_write_output_if(bool writes, uint array, GsCut cut, uint element, uint unit, uvec2 words) {
#ifndef GS_POINTERS
    if (GS_MAY_OVERRUN) {
        uint at = gs_job.outputs_at[array].x / (cut.is_wide ? 2u : 1u) + element * cut.units + unit;
        if (cut.is_wide) gs_wide_outputs[array].at[writes ? at : GS_PAST_ANY_BINDING / 8u] = words;
        else gs_narrow_outputs[array].at[writes ? at : GS_PAST_ANY_BINDING / 4u] = words.x;
        return;
    }
#endif
    if (writes) gs_write_output(array, cut, element, unit, words);
}
#endif
