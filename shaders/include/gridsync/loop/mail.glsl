// Words that carry their own flag, so that passing one to another tile needs no fence.
//
// A word is stored as two atomic halves, each with 16 bits of it and a tag: the low 16 bits of the turn
// that sent it. The host has old words aged before their tags can come round again.
#ifndef GS_LOOP_MAIL_GLSL
#define GS_LOOP_MAIL_GLSL

#include <gridsync/loop/tile.glsl>

#ifndef GS_MAILBOX_WORDS
#define GS_MAILBOX_WORDS 0
#endif
const uint gs_mailbox_words = gs_zero + uint(GS_MAILBOX_WORDS);

layout(set = GS_RESERVED_SET, binding = GS_MAIL_BINDING, std430) buffer GsMail { uint gs_mail[]; };

// On a device with pointers and 64-bit atomics, the loader replaces each of these bodies with one access.
uvec2 gs_load_halves(const uint at) {
    return uvec2(atomicLoad(gs_mail[2u * at], GS_RELAXED), atomicLoad(gs_mail[2u * at + 1u], GS_RELAXED));
}
void gs_store_halves(const uint at, const uvec2 halves) {
    atomicStore(gs_mail[2u * at], halves.x, GS_RELAXED);
    atomicStore(gs_mail[2u * at + 1u], halves.y, GS_RELAXED);
}

// The epoch that a resident tile is in: see loop/pace.glsl.
uint gs_epoch = 0u;
// The tile leaves its slice after this epoch. Writers only lower it, and never below the epoch they are
// in, so a slow reader of the one before cannot be misled.
shared uint gs_leave_after;

// Since the last check: how many words were read, and the bits in which their tags were wrong.
uint gs_words_read = 0u, gs_wrong_tags = 0u;
uint gs_mail_polls = 0u;
// The highest mailbox word that the author has named, and one more than the highest tile. These are
// cheaper to keep than a check is to make, and the loader keeps a wrong index inside the buffer.
uint gs_highest_word = 0u, gs_tiles_named = 0u;

uint gs_whole_lines(uint words) { return (words + GS_MAIL_LINE - 1u) / GS_MAIL_LINE * GS_MAIL_LINE; }

void gs_post(uint at, uint word, uint turn) {
    gs_store_halves(at, uvec2(word & 0xffffu, word >> 16) | turn << 16);
}

// Reads a word without waiting. It is to be trusted only once gs_is_late() is false.
uint gs_read_mail(uint at, uint turn) {
    uvec2 halves = gs_load_halves(at), differences = halves ^ turn << 16;
    gs_words_read++;
    gs_wrong_tags |= differences.x | differences.y;
    return halves.x & 0xffffu | halves.y << 16;
}

void gs_report_misuse() {
    if (gs_highest_word >= max(gs_mailbox_words, 1u) || gs_tiles_named > gs_tiles()) gs_misuse = GS_MISUSE_NO_SUCH_MAILBOX;
    if (gs_misuse != 0u) gs_fault(GS_FAULT_MISUSE, gs_misuse, 0u);
}

void gs_leave_after_this_epoch() { atomicMin(gs_leave_after, gs_epoch, gl_ScopeWorkgroup, 0, 0); }

// Counts a poll that failed, and took as long as `weight` plain ones. If this is false, the launch has
// failed, and the tile will leave.
bool gs_tile_may_wait(inout uint polls, uint weight, uint waited_for) {
    if (!gs_is_check_due(polls)) return true;
    uint steps_begun = gs_steps_taken + (gs_own_phase == GS_NO_PHASE ? 0u : 1u);
    if (atomicLoad(gs_control[GS_CONTROL_STOPPED], GS_RELAXED) != 0u && gs_left_before() < steps_begun) {
        gs_misuse = GS_MISUSE_STOPPED_APART;
    }
    gs_report_misuse();
    if (gs_may_go_on(polls * weight, waited_for, gs_tile())) return true;
    gs_leave_after_this_epoch();
    return false;
}

// Whether to go round a loop of polls again. Polling for longer than needed is harmless.
bool gs_must_poll(bool is_waiting) { return gs_polls_together && gs_is_resident ? subgroupAny(is_waiting) : is_waiting; }

// True if the words read since the last call must be read again. A split loop has nothing to wait for.
bool gs_is_late(uint waited_for) {
    bool is_late = gs_must_poll(gs_wrong_tags >= 0x10000u);
    // Reads overlap, so several cost little more than one.
    uint weight = 1u + gs_words_read / 4u;
    gs_words_read = 0u;
    gs_wrong_tags = 0u;
    if (is_late) {
        if (!gs_is_resident) gs_misuse = GS_MISUSE_MAIL_NOT_SENT;
        else if (gs_tile_may_wait(gs_mail_polls, weight, waited_for)) return true;
    }
    gs_mail_polls = 0u;
    return false;
}

// For a wait of the author's own, on an atomic word that an earlier phase of any tile has stored to.
// Call it after each poll that fails, with a count that starts at zero. If it is false, the launch has failed.
bool gs_try_again(inout uint polls) {
    if (gs_is_resident) return gs_tile_may_wait(polls, 1u, GS_WAIT_AUTHORS);
    gs_time_out(GS_WAIT_AUTHORS, gs_tile());
    return false;
}

// Gives every word a tag from the recent past, except those of the latest turn if they are still wanted.
void gs_age_mail(bool keeps_latest) {
    uint latest = gs_turn() - 1u, words = gs_pushed[GS_PUSHED_LAST_MAIL_WORD] + 1u;
    for (uint at = gs_tile() * gs_threads + gl_LocalInvocationIndex; at < words; at += gs_tiles() * gs_threads) {
        if (!keeps_latest || gs_load_halves(at).x >> 16 != (latest & 0xffffu)) gs_post(at, 0u, latest - 2u);
    }
}

#endif
