// Ordering a tile on chip by a digit, stably.
//
// rank_digits() sets each item's place, and leaves where each digit starts with the invocation that owns it.

layout(constant_id = 5) const uint WIDTH = 4u;
const uint SUBGROUPS = GS_THREADS / WIDTH, BALLOT_WORDS = (WIDTH + 31u) / 32u;
// An invocation owns this many digits in a row, if it is among the first DIGITS.
const uint OWNED = (DIGITS + GS_THREADS - 1u) / GS_THREADS, OWNING_SUBGROUPS = (DIGITS / OWNED + WIDTH - 1u) / WIDTH;
// The stage has room for a search of a bin to run past its end.
const uint STAGE_WORDS = GS_TILE * (KEY_IS_WIDE || VALUE_IS_WIDE != 0u ? 2u : 1u) + 2u * KEY_BITS;
#define EACH_OWNED(k) [[unroll]] for (uint k = 0u; k < OWNED; k++)

GS_COLLECTIVES(sums, uint, GS_ADD, 0u)

const uint COUNTERS = SUBGROUPS * DIGITS;
// First each subgroup's count of each digit, and then the tile in its new order, a word at a time.
shared uint stage[STAGE_WORDS > COUNTERS ? STAGE_WORDS : COUNTERS];

shared uint subgroup_amounts[OWNING_SUBGROUPS];

// How many of an invocation's items are in use. A kernel that changes it says how to visit them.
uint rows = GS_ITEMS;
#ifndef EACH_ROW
#define EACH_ROW(item) GS_EACH_ITEM(item)
#endif

// A counter has its own index in its upper half, and so at first does a place. That spares a register for each item.
uint places[GS_ITEMS];
uint starts[OWNED];

// The kernel's.
uint digit_of_item(uint item, uint bit);

uint place_of_item(uint item) { return (gl_SubgroupID * rows + item) * WIDTH + gl_SubgroupInvocationID; }
bool owns_digits() { return gs_rank() * OWNED < DIGITS; }
uint owned(uint k) { return gs_rank() * OWNED + k; }
uint counter_at(uint subgroup, uint digit) { return subgroup * DIGITS + digit; }

// Turns each owned digit's amount into the sum of those of all lower digits. A barrier must come between two calls.
void scan_digits(inout uint amounts[OWNED]) {
    uint own = 0u, before = 0u;
    if (gl_SubgroupID < OWNING_SUBGROUPS) {
        EACH_OWNED(k) own += amounts[k];
        before = sums_subgroup_inclusive(own) - own;
        if (gl_SubgroupInvocationID == WIDTH - 1u) subgroup_amounts[gl_SubgroupID] = before + own;
    }
    barrier();
    if (gl_SubgroupID >= OWNING_SUBGROUPS) return;
    [[unroll]] for (uint subgroup = 1u; subgroup < OWNING_SUBGROUPS; subgroup++) before += subgroup_amounts[subgroup - 1u] * uint(subgroup <= gl_SubgroupID);
    EACH_OWNED(k) {
        before += amounts[k];
        amounts[k] = before - amounts[k];
    }
}

// Counts a row of digits, and returns how many of this one the subgroup had before, as for `places`.
uint rank_in_subgroup(uint digit, uvec4 lanes) {
    [[unroll]] for (uint bit = 0u; bit < GS_DIGIT_BITS; bit++) {
        bool is_set = (digit & 1u << bit) != 0u;
        lanes &= subgroupBallot(is_set) ^ (is_set ? 0u : ~0u);
    }
    uint lower = 0u, higher = 0u;
    [[unroll]] for (uint word = 0u; word < BALLOT_WORDS; word++) {
        lower += bitCount(lanes[word] & gl_SubgroupLtMask[word]);
        higher |= lanes[word] & gl_SubgroupGtMask[word];
    }
    uint rank = stage[counter_at(gl_SubgroupID, digit)] + lower;
    gs_sync_subgroup();
    if (higher == 0u) stage[counter_at(gl_SubgroupID, digit)] = rank + 1u;
    gs_sync_subgroup();
    return rank;
}

void stage_at(uint place, uvec2 unit, bool is_wide) {
    stage[place] = unit.x;
    if (is_wide) stage[GS_TILE + place] = unit.y;
}

void stage_units(bool is_wide) {
    barrier();
    EACH_ROW(item) stage_at(places[item], units[item], is_wide);
    barrier();
}

uvec2 staged(uint place, bool is_wide) { return uvec2(stage[place], is_wide ? stage[GS_TILE + place] : 0u); }

// Writes the start of the stage to an output, from its element `first`.
void write_stage(uint array, GsCut cut, uint unit, uint first, uint len) {
    EACH_ROW(item) {
        uint place = item * GS_THREADS + gs_rank();
        gs_write_output_if(place < len, array, cut, first + place, unit, staged(place, cut.is_wide));
        gs_pace(item);
    }
}

void rank_digits(uint bit) {
    barrier();
    [[unroll]] for (uint digit = 0u; digit < DIGITS; digit += WIDTH) {
        uint at = counter_at(gl_SubgroupID, digit + gl_SubgroupInvocationID);
        stage[at] = at << 16;
    }
    gs_sync_subgroup();
    uvec4 lanes = subgroupBallot(true);
    EACH_ROW(item) places[item] = rank_in_subgroup(digit_of_item(item, bit), lanes);
    barrier();

    EACH_OWNED(k) {
        starts[k] = 0u;
        if (owns_digits()) [[unroll]] for (uint subgroup = 0u; subgroup < SUBGROUPS; subgroup++) starts[k] += stage[counter_at(subgroup, owned(k))];
        starts[k] &= 0xffffu;
    }
    scan_digits(starts);
    if (owns_digits()) EACH_OWNED(k) {
        uint start = starts[k];
        [[unroll]] for (uint subgroup = 0u; subgroup < SUBGROUPS; subgroup++) {
            uint count = stage[counter_at(subgroup, owned(k))];
            stage[counter_at(subgroup, owned(k))] = start - (count & 0xffff0000u);
            start += count & 0xffffu;
        }
    }
    barrier();
    EACH_ROW(item) {
        places[item] += stage[places[item] >> 16];
        gs_pace(item);
    }
}
