// One pass of a radix sort over one tile: ordering it by a digit on chip, and then writing each digit's run.
//
// rank_tile() leaves each digit's count with the invocation that owns it. The kernel works out from those
// where each run goes, and calls place_runs() and then write_tile().

layout(constant_id = 5) const uint WIDTH = 4u;
const uint SUBGROUPS = GS_THREADS / WIDTH, BALLOT_WORDS = (WIDTH + 31u) / 32u;
// An invocation owns this many digits in a row, if it is among the first DIGITS.
const uint OWNED = (DIGITS + GS_THREADS - 1u) / GS_THREADS;
const uint STAGE_WORDS = GS_TILE * (KEY_IS_WIDE || VALUE_IS_WIDE != 0u ? 2u : 1u);
#define EACH_OWNED(k) [[unroll]] for (uint k = 0u; k < OWNED; k++)

GS_COLLECTIVES(sums, uint, GS_ADD, 0u)

// First each subgroup's count of each digit, and then the tile in its new order, a word at a time.
shared uint stage[STAGE_WORDS > SUBGROUPS * DIGITS ? STAGE_WORDS : SUBGROUPS * DIGITS];
// For each digit, from a place in the stage to one in the output.
shared uint shifts[DIGITS];

// A counter has its own index in its upper half, and so at first does a place. That spares a register for each item.
uint places[GS_ITEMS];
uint counts[OWNED], starts[OWNED];

// Where a set of outputs starts. SwiftShader fetches a descriptor even in code that no invocation runs, where a set's
// number may be anything.
uint first_of(uint set) { return set * ARRAYS % GS_OUTPUTS; }

// The set of outputs to read, or GS_NONE for the inputs.
uint source = GS_NONE;
// Where the sequence starts in the inputs.
uint origin = 0u;

uvec2 read_input(uint array, GsCut cut, uint element, uint unit) { return gs_read_input(array, cut, origin + element, unit); }

bool owns_digits() { return gs_rank() * OWNED < DIGITS; }
uint owned(uint k) { return gs_rank() * OWNED + k; }
uint counter_at(uint subgroup, uint digit) { return subgroup * DIGITS + digit; }

void load(uint array, GsCut cut, uint tile, uint unit) {
    if (source == GS_NONE) { LOAD_UNITS(read_input, array, cut, tile, unit) }
    else { LOAD_UNITS(gs_read_output, first_of(source) + array, cut, tile, unit) }
}

// Turns each owned digit's amount into the sum of those of all lower digits.
void scan_digits(inout uint amounts[OWNED]) {
    uint own = 0u;
    EACH_OWNED(k) own += amounts[k];
    uint before = sums_workgroup_exclusive(own);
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

void stage_units(bool is_wide) {
    barrier();
    GS_EACH_ITEM(item) {
        stage[places[item]] = units[item].x;
        if (is_wide) stage[GS_TILE + places[item]] = units[item].y;
    }
    barrier();
}

uvec2 staged(uint place, bool is_wide) { return uvec2(stage[place], is_wide ? stage[GS_TILE + place] : 0u); }

// Padding counts as the highest digit. It is in the last tile, so that moves no element.
void load_keys(uint tile) {
    load(0u, KEY_CUT, tile, 0u);
    if (gs_len_of(tile) < GS_TILE) GS_EACH_ITEM(item) units[item] = item < gs_striped_count(tile) ? units[item] : unit_of(~uvec2(gs_job.flip));
}

void rank_keys(uint bit) {
    barrier();
    [[unroll]] for (uint digit = 0u; digit < DIGITS; digit += WIDTH) {
        uint at = counter_at(gl_SubgroupID, digit + gl_SubgroupInvocationID);
        stage[at] = at << 16;
    }
    gs_sync_subgroup();
    uvec4 lanes = subgroupBallot(true);
    GS_EACH_ITEM(item) places[item] = rank_in_subgroup(digit_of(units[item], bit), lanes);
    barrier();

    EACH_OWNED(k) {
        counts[k] = 0u;
        if (owns_digits()) [[unroll]] for (uint subgroup = 0u; subgroup < SUBGROUPS; subgroup++) counts[k] += stage[counter_at(subgroup, owned(k))];
        counts[k] &= 0xffffu;
        starts[k] = counts[k];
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
    GS_EACH_ITEM(item) {
        places[item] += stage[places[item] >> 16];
        gs_pace(item);
    }
}

void rank_tile(uint tile, uint bit) {
    load_keys(tile);
    rank_keys(bit);
}

// `firsts` are where the owned digits' runs go.
void place_runs(uint firsts[OWNED]) {
    if (owns_digits()) EACH_OWNED(k) shifts[owned(k)] = firsts[k] - starts[k];
}

#if ARRAYS > 1
void load_values(uint tile, uint unit) {
    if (gs_job.numbers_values != 0u && source == GS_NONE) {
        GS_EACH_ITEM(item) units[item] = uvec2(tile * GS_TILE + gs_striped(0u) + item * WIDTH, 0u);
    } else {
        load(1u, VALUE_CUT, tile, unit);
    }
}
#endif

// `target` is a set of outputs.
void write_runs(uint tile, uint bit, uint target, uint rows) {
    uint destinations[GS_ITEMS];
    stage_units(KEY_IS_WIDE);
#if ARRAYS > 1
    load_values(tile, 0u);
#endif
    GS_EACH_ITEM(item) {
        uint place = item * GS_THREADS + gs_rank();
        uvec2 key = staged(place, KEY_IS_WIDE);
        destinations[item] = shifts[digit_of(key, bit)] + place;
        gs_write_output_if(item < rows, first_of(target), KEY_CUT, destinations[item], 0u, key);
        gs_pace(item);
    }
#if ARRAYS > 1
    for (uint unit = 0u; unit < VALUE_UNITS; unit++) {
        if (unit > 0u) load_values(tile, unit);
        stage_units(VALUE_CUT.is_wide);
        GS_EACH_ITEM(item) {
            uint place = item * GS_THREADS + gs_rank();
            gs_write_output_if(item < rows, first_of(target) + 1u, VALUE_CUT, destinations[item], unit, staged(place, VALUE_CUT.is_wide));
            gs_pace(item);
        }
    }
#endif
}

// Whole tiles have code of their own, which tests nothing.
void write_tile(uint tile, uint bit, uint target) {
    if (gs_len_of(tile) == GS_TILE) write_runs(tile, bit, target, GS_ITEMS);
    else write_runs(tile, bit, target, (max(gs_len_of(tile), gs_rank()) - gs_rank() + GS_THREADS - 1u) / GS_THREADS);
}
