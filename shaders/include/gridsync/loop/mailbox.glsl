// Mailboxes: what a tile sends in one phase, any tile can receive in the next.
//
//   gs_send(word, value)          a uint, int or float; a double takes that word and the next
//   gs_receive(tile, word)        waits for it; also gs_receive_float and gs_receive_double
//
// Any invocation may make either call. A word is sent once in a phase at most. To wait for many words
// at the cost of one, peek at them in a loop that can safely be repeated:
//
//   do {
//       for (...) halo[i] = gs_peek_float(tile, first + i);
//   } while (gs_mail_is_late());
#ifndef GS_LOOP_MAILBOX_GLSL
#define GS_LOOP_MAILBOX_GLSL

#include <gridsync/loop/exchanges.glsl>

// Receiving from this gives zero at once, as at the edge of a domain.
#define GS_NO_TILE 0xffffffffu

// A mailbox ends in a zero, which its tile reads in place of GS_NO_TILE's, so that a read has no branch.
uint gs_mailbox_stride() { return gs_whole_lines(gs_mailbox_words + 1u); }

// Each turn has its own mailboxes, in a ring that follows the tiles' contributions.
uint gs_mailboxes_of(uint turn) {
    return gs_contribution_words() + (turn & gs_pushed[GS_PUSHED_RING_MASK]) * gs_tiles() * gs_mailbox_stride();
}

// Worked out once a phase, since a compiler would not share them between branches.
uint gs_outbox, gs_inboxes;

void gs_start_phase(uint phase) {
    gs_own_phase = phase;
    gs_open_exchanges();
    gs_outbox = gs_mailboxes_of(gs_turn()) + gs_tile() * gs_mailbox_stride();
    gs_inboxes = gs_mailboxes_of(gs_turn() - 1u);
    if (gs_mailbox_words != 0u && phase != GS_NO_PHASE && gl_LocalInvocationIndex == gs_threads - 1u) {
        gs_post(gs_outbox + gs_mailbox_words, 0u, gs_turn());
    }
}

void gs_name_word(uint word) {
    gs_highest_word = max(gs_highest_word, gs_mailbox_words == 0u ? ~0u : word);
}

void gs_send(uint word, uint value) {
    if (gs_own_phase == GS_NO_PHASE) gs_misuse = GS_MISUSE_WRONG_PHASE;
    gs_name_word(word);
    gs_post(gs_outbox + word, value, gs_turn());
}
void gs_send(uint word, int value) { gs_send(word, uint(value)); }
void gs_send(uint word, float value) { gs_send(word, floatBitsToUint(value)); }
void gs_send(uint word, double value) {
    uvec2 bits = unpackDouble2x32(value);
    gs_send(word, bits.x);
    gs_send(word + 1u, bits.y);
}

uint gs_peek(uint tile, uint word) {
    bool is_wanted = tile != GS_NO_TILE;
    uint offset = word * uint(is_wanted);
    gs_name_word(offset);
    gs_tiles_named = max(gs_tiles_named, tile + 1u);
    uint mailbox = is_wanted ? tile * gs_mailbox_stride() : gs_tile() * gs_mailbox_stride() + gs_mailbox_words;
    return gs_read_mail(gs_inboxes + mailbox + offset, gs_turn() - 1u);
}
float gs_peek_float(uint tile, uint word) { return uintBitsToFloat(gs_peek(tile, word)); }
double gs_peek_double(uint tile, uint word) { return packDouble2x32(uvec2(gs_peek(tile, word), gs_peek(tile, word + 1u))); }

// True if any word peeked at since the last call had not arrived, so that all must be peeked at again.
// If the wait fails, this is false, the launch fails, and the tile soon leaves.
bool gs_mail_is_late() { return gs_is_late(GS_WAIT_MAIL); }

// Call it wherever every peek should have been checked.
void gs_check_peeks() {
    if (gs_words_read != 0u) gs_misuse = GS_MISUSE_PEEK_UNCHECKED;
    gs_words_read = 0u;
    gs_wrong_tags = 0u;
}

uint gs_receive(uint tile, uint word) {
    uint value;
    gs_check_peeks();
    do value = gs_peek(tile, word); while (gs_mail_is_late());
    return value;
}
float gs_receive_float(uint tile, uint word) { return uintBitsToFloat(gs_receive(tile, word)); }
double gs_receive_double(uint tile, uint word) {
    double value;
    gs_check_peeks();
    do value = gs_peek_double(tile, word); while (gs_mail_is_late());
    return value;
}

#endif
