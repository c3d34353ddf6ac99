// Whether a resident sort's keys fit in buckets by their highest digit, each of `group_len` keys at most.

// A sample's count of each digit, and then where each bucket starts.
shared uint bucket_starts[DIGITS + 1u];
shared uint has_long_bucket;

// Every workgroup takes the same sample. Steps of the golden ratio keep time with no pattern in the keys.
uvec2 sample_key() {
    uint index, fraction;
    umulExtended(gs_rank() * 0x9e3779b9u, gs_len, index, fraction);
    return gs_read_input(0u, KEY_CUT, index, 0u);
}

// The share of the sample's pairs that have one digit is about the share of all keys in a typical key's bucket.
bool looks_even(uvec2 sampled) {
    if (gs_rank() == 0u) has_long_bucket = 0u;
    if (owns_digits()) EACH_OWNED(k) bucket_starts[owned(k)] = 0u;
    barrier();
    uint alike = sums_workgroup_reduce(atomicAdd(bucket_starts[digit_of(sampled, bucket_bit())], 1u, gl_ScopeWorkgroup, 0, 0));
    uint if_full = GS_THREADS * (GS_THREADS - 1u) / 2u * gs_job.group_len / gs_len;
    return alike <= if_full + if_full / 4u;
}

// False if one is too long. The highest digit's count includes padding, so those after it start too late.
bool note_buckets(uint firsts[OWNED]) {
    if (gs_rank() == 0u) bucket_starts[DIGITS] = gs_len;
    if (owns_digits()) EACH_OWNED(k) bucket_starts[owned(k)] = min(firsts[k], gs_len);
    barrier();
    if (owns_digits()) EACH_OWNED(k) {
        uint len = bucket_starts[owned(k) + 1u] - bucket_starts[owned(k)];
        if (len > gs_job.group_len) atomicStore(has_long_bucket, 1u, gl_ScopeWorkgroup, 0, 0);
    }
    barrier();
    return has_long_bucket == 0u;
}

void publish_buckets() {
    for (uint digit = gs_rank(); digit <= DIGITS; digit += GS_THREADS) posts[digit] = bucket_starts[digit];
}
