// What the three launches of a sample sort tell each other. There are DIGITS buckets.
//
// A bucket starts at a splitter, which is a key and its index, so that many equal keys are shared out too.

layout(binding = 4, std430) PLAN_IS buffer Plan {
    // The first bucket has none.
    uint splitter_highs[1u << GS_DIGIT_BITS], splitter_lows[1u << GS_DIGIT_BITS], splitter_indices[1u << GS_DIGIT_BITS];
    // For each tile and bucket, where in the tile the bucket's run starts.
    uint run_starts[];
};

uvec2 splitter(uint bucket) { return uvec2(splitter_highs[bucket], KEY_IS_WIDE ? splitter_lows[bucket] : 0u); }
