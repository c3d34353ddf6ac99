// Words that carry their own flag, so that passing one to another tile needs no fence.
//
// A word is stored as two atomic halves, each with 16 bits of it and a tag: the low 16 bits of the turn
// that sent it. The host has old words aged before their tags can come round again.
#ifndef GS_LOOP_MAIL_GLSL
#define GS_LOOP_MAIL_GLSL

#include <gridsync/loop/tile.glsl>

layout(set = GS_RESERVED_SET, binding = GS_MAIL_BINDING, std430) buffer GsMail { uint gs_mail[]; };

// On a device with 64-bit atomics, the loader replaces each of these bodies with one access.
uvec2 gs_load_halves(const uint at) {
    return uvec2(atomicLoad(gs_mail[2u * at], GS_RELAXED), atomicLoad(gs_mail[2u * at + 1u], GS_RELAXED));
}
void gs_store_halves(const uint at, const uvec2 halves) {
    atomicStore(gs_mail[2u * at], halves.x, GS_RELAXED);
    atomicStore(gs_mail[2u * at + 1u], halves.y, GS_RELAXED);
}

// The tile leaves a resident slice after this step of it. Writers only lower it, and never below the
// step they are in, so a slow reader of the step before cannot be misled.
shared uint gs_leave_after;

// Since the last check: how many words were read, and the bits in which their tags were wrong.
uint gs_words_read = 0u, gs_wrong_tags = 0u;
uint gs_mail_polls = 0u;

uint gs_whole_lines(uint words) { return (words + GS_MAIL_LINE - 1u) / GS_MAIL_LINE * GS_MAIL_LINE; }

void gs_post(uint at, uint word, uint turn) {
    gs_store_halves(at, uvec2(word & 0xffffu, word >> 16) | turn << 16);
}

// Reads a word without waiting, or zero if it is not wanted. It is to be trusted only once gs_is_late()
// is false. There is no branch, so that several reads are in flight at once.
uint gs_read_mail(uint at, uint turn, bool is_wanted) {
    uvec2 halves = gs_load_halves(at), differences = halves ^ turn << 16;
    gs_words_read++;
    gs_wrong_tags |= is_wanted ? differences.x | differences.y : 0u;
    return is_wanted ? halves.x & 0xffffu | halves.y << 16 : 0u;
}

void gs_leave_after_this_step() { atomicMin(gs_leave_after, gs_steps_taken, gl_ScopeWorkgroup, 0, 0); }

// gs_may_wait() for a tile, which leaves when it is false.
bool gs_tile_may_wait(inout uint polls, uint spent, uint waited_for) {
    if (polls % GS_POLLS_BETWEEN_CHECKS + spent >= GS_POLLS_BETWEEN_CHECKS) {
        bool others_stopped = atomicLoad(gs_control[GS_CONTROL_STOPPED], GS_RELAXED) != 0u
            && atomicLoad(gs_control[GS_CONTROL_LEFT_BEFORE], GS_RELAXED) - 1u <= gs_steps_taken;
        if (others_stopped) gs_fault(GS_FAULT_MISUSE, GS_MISUSE_STOPPED_APART, 0u);
    }
    if (gs_may_wait(polls, spent, waited_for, gs_tile())) return true;
    gs_leave_after_this_step();
    return false;
}

// True if the words read since the last call must be read again. A split loop has nothing to wait for.
bool gs_is_late(uint waited_for) {
    bool is_late = gs_wrong_tags >= 0x10000u;
    // Reads overlap, so several cost little more than one.
    uint spent = 1u + gs_words_read / 4u;
    gs_words_read = 0u;
    gs_wrong_tags = 0u;
    if (is_late) {
        if (!gs_is_resident) gs_misuse = GS_MISUSE_MAIL_NOT_SENT;
        else if (gs_tile_may_wait(gs_mail_polls, spent, waited_for)) return true;
    }
    gs_mail_polls = 0u;
    return false;
}

// Gives every word a tag from the recent past, except those of the latest turn if they are still wanted.
void gs_age_mail(bool keeps_latest) {
    uint latest = gs_turn() - 1u, words = uint(gs_mail.length()) / 2u;
    for (uint at = gs_tile() * gs_threads + gl_LocalInvocationIndex; at < words; at += gs_tiles() * gs_threads) {
        if (!keeps_latest || gs_load_halves(at).x >> 16 != (latest & 0xffffu)) gs_post(at, 0u, latest - 2u);
    }
}

#endif
