// Finds where a row of keys belongs among all `gs_len`, with no help from other workgroups. It sorts the row by comparing
// all pairs, and then counts how many other keys fall in each of its gaps.

layout(constant_id = 5) const uint LEVELS = 1u;
// Several invocations share each key of the row, but no more than it has keys.
const uint ROW = 1u << LEVELS, SHARES = GS_THREADS / ROW;
#include "sort_tree.glsl"

// The kernel's. It may be asked for an index past the end only if GS_MAY_OVERRUN.
uvec2 read_unit(uint index);

// The row as it came, and then as a tree whose highest key is node zero.
shared uint high_words[2][ROW], low_words[2][KEY_IS_WIDE ? ROW : 1u];
// The last gap takes the keys that go before none of the row.
shared uint ranks[ROW], gaps[ROW + 1u];

GS_COLLECTIVES(sums, uint, GS_ADD, 0u)

uvec2 kept_key(uint side, uint at) { return uvec2(high_words[side][at], KEY_IS_WIDE ? low_words[side][at] : 0u); }
uvec2 tree_key(uint node) { return kept_key(1u, node); }

void keep_key(uint side, uint at, uvec2 key) {
    high_words[side][at] = key.x;
    if (KEY_IS_WIDE) low_words[side][at] = key.y;
}

uint row_start() { return gl_WorkGroupID.x * ROW; }
uint own_index() { return row_start() + gs_rank() % ROW; }
uint own_share() { return gs_rank() / ROW; }

void load_others(uint tile) { GS_LOAD_STRIPED(tile, GS_MAY_OVERRUN, units[item] = read_unit(index + skip)) }

// Makes the tree. Returns how many of the row's keys are below this one, and how many equal ones come before it.
uvec2 sort_row(uvec2 own) {
    uint in_row = gs_rank() % ROW, counts = 0u;
    if (own_share() == 0u) {
        keep_key(0u, in_row, own);
        ranks[in_row] = gaps[in_row] = 0u;
    }
    barrier();
    [[unroll]] for (uint k = 0u; k < ROW / SHARES; k++) {
        uint at = own_share() * ROW / SHARES + k;
        uvec2 other = kept_key(0u, at);
        counts += uint(is_above(own, other)) + (uint(own == other) & uint(at < in_row)) * 0x10000u;
    }
    atomicAdd(ranks[in_row], counts, gl_ScopeWorkgroup, 0, 0);
    barrier();
    uvec2 before = uvec2(half_of(ranks[in_row], 0u), half_of(ranks[in_row], 1u));
    if (own_share() == 0u) keep_key(1u, node_of(before.x + before.y + 1u, LEVELS), own);
    barrier();
    return before;
}

// A key from the row or after it does not go before the row's equal ones, so it is counted as the next key up.
uint gap_of(uvec2 key, bool is_later, uvec2 highest) {
    uvec2 raised = plus(key, as_key(uint(is_later)));
    uint gap = count_below(raised);
    return (uint(is_above(raised, highest)) | uint(is_above(key, raised))) != 0u ? ROW : gap;
}

// The place of the key at own_index(), which it also gives. Both mean nothing if that is past the end.
uint place_row(out uvec2 own_unit) {
    own_unit = read_unit(min(own_index(), gs_len - 1u));
    load_others(0u);
    uvec2 in_row = sort_row(own_index() < gs_len ? masked_key(own_unit) : gs_all_ones(KEY_KIND)), highest = tree_key(0u);
    for (uint tile = 0u; tile < tile_count(); tile++) {
        uvec2 keys[GS_ITEMS];
        GS_EACH_ITEM(item) keys[item] = item < gs_striped_count(tile) ? masked_key(units[item]) : gs_all_ones(KEY_KIND);
        if (tile + 1u < tile_count()) load_others(tile + 1u);
        uint found[GS_ITEMS];
        GS_EACH_ITEM(item) found[item] = gap_of(keys[item], tile * GS_TILE + gs_striped(item) >= row_start(), highest);
        GS_EACH_ITEM(item) atomicAdd(gaps[found[item]], 1u, gl_ScopeWorkgroup, 0, 0);
    }
    barrier();
    uint before = 0u;
    if (ROW > gl_SubgroupSize) before = sums_workgroup_inclusive(gaps[min(gs_rank(), ROW)]);
    else if (gl_SubgroupID == 0u) before = sums_subgroup_inclusive(gaps[min(gs_rank(), ROW)]);
    if (own_share() == 0u) ranks[gs_rank()] = before;
    barrier();
    return ranks[in_row.x + in_row.y] + in_row.y;
}
