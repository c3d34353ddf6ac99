// A loop of dependent steps over a grid of tiles, a workgroup each.
//
// Define these as needed, and then include this file:
//
//   GS_PHASES           phases in a step, 1 by default
//   GS_MAILBOX_WORDS    32-bit words that a tile can send in a phase: see loop/mailbox.glsl
//   GS_EXCHANGES        the all-reduces and barriers that end phases: see loop/exchanges.glsl
//   GS_OVERLAPPED_PHASE a phase that runs while the totals of the one before travel
//   GS_STOP_WHEN        the name of a `bool f()`, asked before each step, on which all tiles agree
//
// The kernel has no main. Every invocation calls each of these instead:
//
//   void gs_begin()             once, to load the tile. It sends and contributes as a last phase does.
//   void gs_phase(uint phase)   for each phase of each step. An implicit barrier follows.
//   void gs_end()               after each run, to store the tile. What it changes is not kept.
//
// Global and shared variables keep their values from call to call, unless named scratch_something.
#ifndef GS_GRID_LOOP_GLSL
#define GS_GRID_LOOP_GLSL

#include <gridsync/loop/resident.glsl>
#include <gridsync/loop/split.glsl>

void main() {
    if (gs_is_resident) gs_run_resident();
    else if (gs_form == GS_FORM_STAGES) gs_run_stage();
    else gs_run_split_phase(gs_form);
    gs_report_misuse();
}

#endif
