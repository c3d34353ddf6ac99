// Searching sorted keys that are laid out as a heap, which keeps a level's nodes on different banks of shared memory.
// The kernel defines the tree's LEVELS.

// The kernel's. Nodes count from one.
uvec2 tree_key(uint node);

// Where a key goes in a tree, by its place among the tree's keys, which counts from one. The place after the last gives zero.
uint node_of(uint place, uint levels) { return (1u << levels | place) >> findLSB(place) + 1; }

uint count_below(uvec2 key) {
    uint node = 1u;
    [[unroll]] for (uint level = 0u; level < LEVELS; level++) node = 2u * node + uint(is_above(key, tree_key(node)));
    return node - (1u << LEVELS);
}
