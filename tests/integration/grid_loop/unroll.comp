#version 450
// Loops of many forms. Each leaves a hash of the turns that it took.
#include <gridsync/grid_loop.glsl>

layout(local_size_x = 8) in;
layout(binding = 0) buffer Hashes { uint hashes[][16]; };

uint lane = gl_LocalInvocationIndex, hash, global_counter;

void note(uint value) { hash = hash * 31 + value + 1; }
void skip(inout uint counter) { counter += lane % 2; }
void skip_global() { global_counter += lane % 2; }

uint first_above_lane() {
    MARK for (uint i = 0; i < 6; i++) {
        if (i > lane) return i;
        note(i);
    }
    return 99;
}

#define FORM(number, code) { hash = 0; code; hashes[lane][number] = hash; }

void gs_begin() {}
void gs_end() {}

void gs_phase(uint phase) {
    FORM(0, MARK for (uint i = 2; i < 12; i += 3) note(i))
    FORM(1, MARK for (uint i = 0; i < 6; i++) { if (i == lane) break; note(i); })
    FORM(2, MARK for (uint i = 0; i < 6; i++) { if (i == lane) continue; note(i); })
    FORM(3, note(first_above_lane()))
    FORM(4, MARK for (uint i = 0; i < 4; i++) switch ((i + lane) % 3) { case 0: note(7); case 1: note(i); break; default: note(9); })
    FORM(5, MARK for (uint i = 0; i < 3; i++) MARK for (uint j = 0; j < 4; j++) note(4 * i + j))
    FORM(6, MARK for (uint i = 0; i < 4; i++) MARK for (uint j = 0; j < i; j++) { if (j == lane) break; note(j); })
    FORM(7, MARK for (int i = -3; i < 3; i++) note(uint(i)))
    FORM(8, MARK for (int i = 5; i > 0; i--) note(uint(i)))
    FORM(9, MARK for (int i = 4; i < -4; i++) note(uint(i)))
    FORM(10, uint i; MARK for (i = 1; i < 8; i += 4) note(i); note(i))
    FORM(11, MARK for (uint i = 0; i < 8; i++) { note(i); i += lane % 2; })
    FORM(12, MARK for (uint i = 0; i < 8; i++) { note(i); skip(i); })
    FORM(13, MARK for (uint i = 0; i < 5; i++) note(i < lane && hashes[lane][i] % 2 == 0 ? hashes[lane][i] : i))
    FORM(14, MARK for (int i = 0; i < 3; i++) { uint j = 0; do note(j); while (++j < lane); })
    FORM(15, MARK for (global_counter = 0; global_counter < 8; global_counter++) { note(global_counter); skip_global(); })
}
