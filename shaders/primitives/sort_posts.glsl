// How the tiles of a resident sort learn each other's counts with no barrier. There are at most GS_BAND bands of
// GS_BAND tiles. A tile posts its counts, and adds them to its band's.
//
// A word has a tag above its count. A tile's tag is the number of the pass, from one. A band has words of its own
// for each pass, whose tag is how many tiles have added to them.

// The first two rows are for sort_bucket.comp, and hold where each bucket starts.
layout(binding = 4, std430) buffer Posts { uint posts[]; };

#define TAG_SHIFT 20
shared uint has_failed;

uint post_at(uint tile, uint digit) { return (2u + tile) * DIGITS + digit; }
uint band_at(uint pass, uint band, uint digit) { return post_at(tile_count() + pass * GS_BAND + band, digit); }

// A grid barrier must follow.
void clear_posts(uint passes) {
    if (gs_rank() == 0u) has_failed = 0u;
    for (uint at = gs_grid_rank() * GS_THREADS + gs_rank(); at < band_at(passes, 0u, 0u); at += gs_grid_size() * GS_THREADS) {
        atomicStore(posts[at], 0u, GS_RELAXED);
    }
}

void post_counts(uint tile, uint pass) {
    if (owns_digits()) EACH_OWNED(k) {
        atomicStore(posts[post_at(tile, owned(k))], pass + 1u << TAG_SHIFT | counts[k], GS_RELAXED);
        atomicAdd(posts[band_at(pass, tile / GS_BAND, owned(k))], 1u << TAG_SHIFT | counts[k], GS_RELAXED);
    }
}

// Waits for a digit's count in the tiles before this one, and in all.
uvec2 add_posts(uint tile, uint pass, uint digit) {
    uint band = tile / GS_BAND, polls = 0u;
    while (true) {
        uvec2 sums = uvec2(0u);
        uint stale = 0u;
        [[unroll]] for (uint k = 0u; k < GS_BAND; k++) {
            uint in_band = clamp(tile_count(), k * GS_BAND, (k + 1u) * GS_BAND) - k * GS_BAND;
            uint of_band = atomicLoad(posts[band_at(pass, k, digit)], GS_RELAXED) ^ in_band << TAG_SHIFT;
            uint of_tile = atomicLoad(posts[post_at(min(band * GS_BAND + k, tile), digit)], GS_RELAXED) ^ pass + 1u << TAG_SHIFT;
            sums += uvec2(of_band * uint(k < band) + of_tile * uint(k < tile % GS_BAND), of_band);
            stale |= of_band | of_tile;
        }
        if (!subgroupAny(stale >> TAG_SHIFT != 0u)) return sums;
        if (gs_is_check_due(polls) && !subgroupAll(gs_may_go_on(polls, GS_WAIT_TILES, gs_grid_rank()))) {
            atomicStore(has_failed, 1u, gl_ScopeWorkgroup, 0, 0);
            return uvec2(0u);
        }
    }
}

// Gives each owned digit's count in earlier tiles, and where its keys start. False if the launch has failed.
bool read_posts(uint tile, uint pass, out uint earlier[OWNED], out uint firsts[OWNED]) {
    EACH_OWNED(k) {
        uvec2 sums = owns_digits() ? add_posts(tile, pass, owned(k)) : uvec2(0u);
        earlier[k] = sums.x;
        firsts[k] = sums.y;
    }
    barrier();
    bool is_well = has_failed == 0u;
    scan_digits(firsts);
    return is_well;
}
