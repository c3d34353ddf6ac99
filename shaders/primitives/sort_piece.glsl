// A bucket on chip, or a piece of one. Only its keys' distances from its lowest are sorted, which have fewer bits.

uint piece_len;
uvec2 lowest_key, widest_distance;

// The highest key, and then the complement of the lowest, a word at a time.
shared uint extremes[4];

// Each item's index in the inputs.
uint sources[GS_ITEMS];

// Copies of the last key fill up the rows.
void load_piece(uint first) {
    piece_len = min(bucket_len - first, GS_TILE);
    rows = tier_end(tier_of((piece_len - 1u) / GS_THREADS));
    // A compiler would otherwise keep the last piece's, in case they were among the rows that this one skips.
    GS_EACH_ITEM(item) units[item] = uvec2(sources[item] = places[item] = 0u);
    EACH_ROW(item) {
        sources[item] = source_of(first, min(place_of_item(item), piece_len - 1u));
        units[item] = gs_read_input(0u, KEY_CUT, sources[item], 0u);
    }
}

bool is_in_piece(uint item) { return place_of_item(item) < piece_len; }

uvec2 distance_of(uint item) { return minus(masked_key(units[item]), lowest_key); }

// The highest of one word of each invocation's two keys, over the workgroup.
uvec2 highest_words(uvec2 words, uint at) {
    [[unroll]] for (uint bit = 0u; bit < 7u; bit++) {
        if (1u << bit < WIDTH) words = max(words, subgroupShuffleXor(words, 1u << bit));
    }
    uint lane = gl_SubgroupInvocationID;
    if (lane < 2u) atomicMax(extremes[at + lane], lane == 0u ? words.x : words.y, gl_ScopeWorkgroup, 0, 0);
    barrier();
    return uvec2(extremes[at], extremes[at + 1u]);
}

void find_extremes() {
    if (gs_rank() < 4u) extremes[gs_rank()] = 0u;
    barrier();
    uvec2 highest = masked_key(units[0]), lowest = highest;
    EACH_ROW(item) {
        uvec2 key = masked_key(units[item]);
        highest = is_above(key, highest) ? key : highest;
        lowest = is_above(lowest, key) ? key : lowest;
    }
    uvec2 highs = highest_words(uvec2(highest.x, ~lowest.x), 0u), lows = uvec2(0u, ~0u);
    if (KEY_IS_WIDE) lows = highest_words(uvec2(highest.y, ~lowest.y) * uvec2(equal(uvec2(highest.x, ~lowest.x), highs)), 2u);
    lowest_key = ~uvec2(highs.y, lows.y);
    widest_distance = minus(uvec2(highs.x, lows.x), lowest_key);
}

// Returns the bit that all distances are below. Only the first and last buckets lack a splitter at each end.
uint measure_keys(uint bucket) {
    lowest_key = splitter(bucket);
    widest_distance = minus(splitter(min(bucket + 1u, DIGITS - 1u)), lowest_key);
    if (bucket - 1u >= DIGITS - 2u) find_extremes();
    return widest_distance.x != 0u ? KEY_BITS - 31u + findMSB(widest_distance.x) : findMSB(widest_distance.y) + 1;
}

// Padding counts as the highest digit, and so stays at the end.
uint digit_of_item(uint item, uint bit) { return is_in_piece(item) ? shifted_down(distance_of(item), bit) % DIGITS : DIGITS - 1u; }

// A radix sort by the bits below `end`. It leaves the keys on the stage, and in `places` where the values go.
void stage_by_digits(uint end) {
    // Where each of the items that were loaded is now.
    uint routes[GS_ITEMS];
    GS_EACH_ITEM(item) routes[item] = places[item] = place_of_item(item);
    for (uint bit = gs_job.first_bit;; bit += GS_DIGIT_BITS) {
        if (bit < end) rank_digits(bit);
#if ARRAYS > 1
        barrier();
        EACH_ROW(item) stage[place_of_item(item)] = places[item];
        barrier();
        EACH_ROW(item) routes[item] = stage[routes[item]];
#endif
        stage_units(KEY_IS_WIDE);
        if (bit + GS_DIGIT_BITS >= end) break;
        EACH_ROW(item) units[item] = staged(place_of_item(item), KEY_IS_WIDE);
    }
#if ARRAYS > 1
    GS_EACH_ITEM(item) places[item] = routes[item];
#endif
}
