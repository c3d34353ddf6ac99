// Ranks a piece's keys by all their bits at once. They are spread by size over about as many bins as there are keys,
// and each is then compared with the few in its bin.

// An invocation has an odd number of bins, which keeps them on different banks. They are on the stage until the keys need it.
const uint BINS_EACH = GS_ITEMS - 1u | 1u, BINS = BINS_EACH * GS_THREADS;
// Enough for a place in any piece.
const uint PLACE_BITS = 14u;
// So many of a bin are compared with no branch.
const uint USUAL_BIN = 4u;

shared uint longest_bin;

// Times a distance whose highest possible bit is at the top, this gives a bin and a fraction.
uint bin_scale, spare_bits;
// Returns the item's bin. Its entry orders the bin: the fraction, whose lowest bits give way to its place, so the sort is stable.
uint spread(uint item, out uvec2 entry) {
    uvec2 distance = shifted_up(distance_of(item), spare_bits), high, low = uvec2(0u);
    umulExtended(distance.x, bin_scale, high.x, high.y);
    if (KEY_IS_WIDE) {
        umulExtended(distance.y, bin_scale, low.x, low.y);
        high = plus(high, uvec2(0u, low.x));
    }
    uint last = (KEY_IS_WIDE ? low.y : high.y) & ~0u << PLACE_BITS | place_of_item(item);
    entry = KEY_IS_WIDE ? uvec2(high.y, last) : uvec2(last, 0u);
    return high.x;
}

// Adds where each bin starts above its length, and finds the longest.
void scan_bins() {
    uint lens[BINS_EACH], first = gs_rank() * BINS_EACH, own = 0u, longest = 0u;
    [[unroll]] for (uint k = 0u; k < BINS_EACH; k++) {
        lens[k] = stage[first + k];
        own += lens[k];
        longest = max(longest, lens[k]);
    }
    atomicMax(longest_bin, longest, gl_ScopeWorkgroup, 0, 0);
    uint start = sums_workgroup_exclusive(own);
    [[unroll]] for (uint k = 0u; k < BINS_EACH; k++) {
        stage[first + k] = start << 16 | lens[k];
        start += lens[k];
    }
}

// How many entries go before each in its bin. A loop that some lanes left early would make NVIDIA's compiler track them
// all through the kernel, and each subgroup operation ten times as long.
void compare_in_bins(uvec2 entries[GS_ITEMS]) {
    uint starts[GS_ITEMS], lens[GS_ITEMS], longest = 0u;
    EACH_ROW(item) {
        starts[item] = places[item] >> 16;
        lens[item] = places[item] & 0xffu;
        places[item] = starts[item];
        longest = max(longest, lens[item]);
        [[unroll]] for (uint k = 0u; k < USUAL_BIN; k++) places[item] += uint(k < lens[item]) & uint(is_above(entries[item], staged(starts[item] + k, KEY_IS_WIDE)));
    }
    [[dont_unroll]] for (uint k = USUAL_BIN; subgroupAny(k < longest); k++) EACH_ROW(item) {
        places[item] += uint(k < lens[item]) & uint(is_above(entries[item], staged(starts[item] + k, KEY_IS_WIDE)));
    }
}

// Sets `places`, for distances below the bit `end`. False if a radix sort would be quicker.
bool rank_by_bins(uint end) {
    uint bits = max(end, gs_job.first_bit) - gs_job.first_bit;
    if (bits <= GS_DIGIT_BITS || bits + PLACE_BITS > KEY_BITS + findMSB(BINS)) return false;
    spare_bits = KEY_BITS - end;
    // No device's division is a thousandth out.
    bin_scale = max(uint(0.999 * float(BINS << 16) / float((shifted_up(widest_distance, spare_bits).x >> 16) + 1u)), BINS);
    if (gs_rank() == 0u) longest_bin = 0u;
    [[unroll]] for (uint k = 0u; k < BINS_EACH; k++) stage[k * GS_THREADS + gs_rank()] = 0u;
    barrier();
    uvec2 entries[GS_ITEMS];
    // Padding adds nothing, and not all to one bin.
    EACH_ROW(item) {
        uint bin = spread(item, entries[item]);
        bin = is_in_piece(item) ? bin : gs_rank();
        places[item] = bin << 16 | atomicAdd(stage[bin], uint(is_in_piece(item)), gl_ScopeWorkgroup, 0, 0);
    }
    barrier();
    scan_bins();
    barrier();
    // Two comparisons cost about as much as a bit of a radix sort.
    if (longest_bin > 2u * bits) return false;

    // Each now has its bin's start, its length, and a place in it. Padding stays where it is, as if in an empty bin.
    EACH_ROW(item) {
        uint bin = stage[places[item] >> 16];
        places[item] = is_in_piece(item) ? bin | (places[item] & 0xffu) << 8 : place_of_item(item) << 16;
    }
    barrier();
    EACH_ROW(item) stage_at((places[item] >> 16) + (places[item] >> 8 & 0xffu), entries[item], KEY_IS_WIDE);
    barrier();
    compare_in_bins(entries);
    return true;
}
