// Finding a bucket's keys, which are a run in each of at most DIGITS tiles. Tiles have `group_len` keys.

// Where the bucket goes in the result.
shared uint bucket_start, bucket_len;

// Only runs that have keys are numbered. For each, what to add to a place in the bucket for its index in the inputs.
shared uint run_shifts[DIGITS];
// For each 32 places of the piece: the run that has the first, and a bit for each later one at which a run starts.
const uint PLACE_WORDS = (GS_TILE + 31u) / 32u;
shared uint first_runs[PLACE_WORDS], run_heads[PLACE_WORDS];

// A sum of lengths leaves room above it to count runs.
const uint RUNS_SHIFT = 23u;

// For the piece that starts at `first`. A run starts after its tile's keys of all earlier buckets, so the starts add up to the bucket's.
void find_runs(uint bucket, uint first) {
    uint run_starts_in_tile[OWNED], lens[OWNED], before[OWNED];
    barrier();
    if (gs_rank() == 0u) bucket_start = 0u;
    [[unroll]] for (uint word = 0u; word < PLACE_WORDS; word += GS_THREADS) if (word + gs_rank() < PLACE_WORDS) run_heads[word + gs_rank()] = 0u;
    if (owns_digits()) EACH_OWNED(k) {
        uint tile = min(owned(k), gs_job.groups - 1u), tile_start = owned(k) * gs_job.group_len;
        uint tile_len = min(max(gs_len, tile_start) - tile_start, gs_job.group_len);
        uint start = run_starts[tile * DIGITS + bucket], end = run_starts[tile * DIGITS + min(bucket + 1u, DIGITS - 1u)];
        end = min(bucket + 1u < DIGITS ? end : tile_len, tile_len);
        run_starts_in_tile[k] = min(start, end);
        lens[k] = end - min(start, end);
        before[k] = lens[k] | min(lens[k], 1u) << RUNS_SHIFT;
    }
    scan_digits(before);
    if (gl_SubgroupID < OWNING_SUBGROUPS) EACH_OWNED(k) {
        uint place = bitfieldExtract(before[k], 0, int(RUNS_SHIFT)), run = before[k] >> RUNS_SHIFT;
        atomicAdd(bucket_start, run_starts_in_tile[k], gl_ScopeWorkgroup, 0, 0);
        if (owned(k) == DIGITS - 1u) bucket_len = place + lens[k];
        if (lens[k] != 0u) run_shifts[run] = owned(k) * gs_job.group_len + run_starts_in_tile[k] - place;
        uint start = clamp(place, first, first + GS_TILE) - first, end = clamp(place + lens[k], first, first + GS_TILE) - first;
        if (start < end && start % 32u != 0u) atomicOr(run_heads[start / 32u], 1u << start % 32u, gl_ScopeWorkgroup, 0, 0);
        [[dont_unroll]] for (uint word = (start + 31u) / 32u; subgroupAny(32u * word < end); word++) if (32u * word < end) first_runs[word] = run;
    }
    barrier();
}

// The index in the inputs of a place in the piece.
uint source_of(uint first, uint place) {
    return first + place + run_shifts[first_runs[place / 32u] + bitCount(run_heads[place / 32u] << 31u - place % 32u)];
}
