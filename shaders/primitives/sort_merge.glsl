// Merges the sorted pieces of a bucket that is too long for the chip, in pairs, from one set of outputs into the other.

// Keys that an invocation searches for at once.
const uint SEARCHES = 4u;
#define EACH_SEARCH(k) [[unroll]] for (uint k = 0u; k < SEARCHES; k++)

// Where a set starts. SwiftShader fetches a descriptor even in code that no invocation runs, where `set` may be anything.
uint first_of(uint set) { return set * ARRAYS % GS_OUTPUTS; }

uvec2 bucket_unit(uint set, uint place) { return gs_read_output(first_of(set), KEY_CUT, bucket_start + min(place, bucket_len - 1u), 0u); }

void move_merged(uint set, uint from, uvec2 key_unit, uint to) {
    gs_write_output(first_of(set ^ 1u), KEY_CUT, bucket_start + to, 0u, key_unit);
#if ARRAYS > 1
    for (uint unit = 0u; unit < VALUE_UNITS; unit++) {
        uvec2 value = gs_read_output(first_of(set) + 1u, VALUE_CUT, bucket_start + from, unit);
        gs_write_output(first_of(set ^ 1u) + 1u, VALUE_CUT, bucket_start + to, unit, value);
    }
#endif
}

// Pieces are `sorted` long. A key's place is its place in its own piece, and how many of the other's go before it.
void merge_pieces(uint sorted, uint set) {
    controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, gl_StorageSemanticsBuffer, gl_SemanticsAcquireRelease);
    for (uint first = gs_rank(); first < bucket_len; first += SEARCHES * GS_THREADS) {
        uvec2 own[SEARCHES];
        uint pieces[SEARCHES], before[SEARCHES];
        EACH_SEARCH(k) {
            own[k] = bucket_unit(set, first + k * GS_THREADS);
            pieces[k] = (first + k * GS_THREADS) / sorted;
            before[k] = 0u;
        }
        [[dont_unroll]] for (uint step = 1u << findMSB(sorted); step > 0u; step /= 2u) EACH_SEARCH(k) {
            uint at = (pieces[k] ^ 1u) * sorted + before[k] + step - 1u;
            uvec2 key = masked_key(own[k]), other = masked_key(bucket_unit(set, at));
            bool goes_first = is_above(key, other) || key == other && pieces[k] % 2u == 1u;
            before[k] += goes_first && before[k] + step <= sorted && at < bucket_len ? step : 0u;
        }
        EACH_SEARCH(k) {
            uint from = first + k * GS_THREADS;
            if (from < bucket_len) move_merged(set, from, own[k], from - pieces[k] % 2u * sorted + before[k]);
        }
    }
}
