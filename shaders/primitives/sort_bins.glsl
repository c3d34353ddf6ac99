// Ranks a bucket's keys by all their bits at once. Their highest bits put them in about as many bins as there are keys,
// and each is then compared with the few in its bin.

layout(constant_id = 7) const uint BIN_BITS = 1u;
const uint BIN_WORDS = 1u << BIN_BITS - 1u, WORDS_EACH = (BIN_WORDS + GS_THREADS - 1u) / GS_THREADS;
// Enough for a place in any tile.
const uint PLACE_BITS = 13u;

// Two bins to a word: first their lengths, and then where they end.
shared uint bins[BIN_WORDS];
shared uint longest_bin;

uint half_of(uint word, uint bin) { return word >> bin % 2u * 16u & 0xffffu; }
uint bin_end(uint bin) { return half_of(bins[bin / 2u], bin); }
uint bin_start(uint bin) { return bin_end(max(bin, 1u) - 1u) * min(bin, 1u); }

uvec2 shifted_up(uvec2 key, uint bits) {
    if (!KEY_IS_WIDE) return uvec2(key.x << bits, 0u);
    return bits < 32u ? uvec2(key.x << bits | key.y >> 1 >> 31u - bits, key.y << bits) : uvec2(key.y << bits % 32u, 0u);
}

// An item's key, from below the bit `end`.
uvec2 rest_of_key(uint item, uint end) { return shifted_up(masked_key(units[item]), KEY_BITS - end); }
uint bin_of(uint item, uint end) { return rest_of_key(item, end).x >> 32u - BIN_BITS; }

// What orders a bin: the rest of the key, and then its place, which keeps the sort stable.
uvec2 entry_of(uint item, uint end) {
    return shifted_up(rest_of_key(item, end), BIN_BITS) | (KEY_IS_WIDE ? uvec2(0u, gs_striped(item)) : uvec2(gs_striped(item), 0u));
}

// Turns lengths into ends, and finds the longest.
void scan_bins() {
    uint words[WORDS_EACH], first = gs_rank() * WORDS_EACH, own = 0u, longest = 0u;
    [[unroll]] for (uint k = 0u; k < WORDS_EACH; k++) {
        words[k] = first + k < BIN_WORDS ? bins[first + k] : 0u;
        own += (words[k] & 0xffffu) + (words[k] >> 16);
        longest = max(longest, max(words[k] & 0xffffu, words[k] >> 16));
    }
    atomicMax(longest_bin, longest, gl_ScopeWorkgroup, 0, 0);
    uint before = sums_workgroup_exclusive(own);
    [[unroll]] for (uint k = 0u; k < WORDS_EACH; k++) {
        uint ends = (words[k] + before) * 0x10001u;
        if (first + k < BIN_WORDS) bins[first + k] = ends;
        before = ends >> 16;
    }
}

uint place_of(uvec2 entry, uint start, uint end) {
    uint place = start;
    [[dont_unroll]] for (uint at = start; at < end; at++) place += uint(gs_is_above(entry, staged(at, KEY_IS_WIDE)));
    return place;
}

// Sets `places` by the bits below `end`. False if passes of a radix sort would be quicker.
bool rank_by_bins(uint end) {
    uint bits = end - gs_job.first_bit, rows = gs_striped_count(0u);
    if (bits <= GS_DIGIT_BITS || bits + PLACE_BITS > KEY_BITS + BIN_BITS) return false;
    barrier();
    if (gs_rank() == 0u) longest_bin = 0u;
    for (uint word = gs_rank(); word < BIN_WORDS; word += GS_THREADS) bins[word] = 0u;
    barrier();
    GS_EACH_ITEM(item) {
        uint bin = bin_of(item, end);
        // Padding adds nothing, and not all to one word.
        uint word = item < rows ? bin / 2u : gs_rank() % BIN_WORDS, one = uint(item < rows) << bin % 2u * 16u;
        places[item] = bin << 16 | half_of(atomicAdd(bins[word], one, gl_ScopeWorkgroup, 0, 0), bin);
        gs_pace(item);
    }
    barrier();
    scan_bins();
    barrier();
    // A round of comparisons costs about as much as a bit of a radix sort.
    if (longest_bin > bits) return false;

    // Padding stays where it is, as if in an empty bin.
    GS_EACH_ITEM(item) {
        uint bin = places[item] >> 16, start = bin_start(bin), span = bin_end(bin) << 16 | start;
        uint place = item < rows ? start + (places[item] & 0xffffu) : gs_striped(item);
        places[item] = item < rows ? span : place;
        uvec2 entry = entry_of(item, end);
        stage[place] = entry.x;
        if (KEY_IS_WIDE) stage[GS_TILE + place] = entry.y;
        gs_pace(item);
    }
    barrier();
    GS_EACH_ITEM(item) places[item] = place_of(entry_of(item, end), places[item] & 0xffffu, places[item] >> 16);
    return true;
}
