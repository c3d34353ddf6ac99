// The main of a kernel in which each tile needs the total of all before it: a scan in one pass.
//
// Tiles publish their totals in a ledger, as the leaves of a tree. The tile that completes a node publishes
// that too, so any tile's answer is a few nodes from each level, and no chain of waits runs through the
// tiles. The tree fixes how totals are grouped, so floats repeat. If a total is late, whoever needs it works
// it out instead, which needs no promise of progress (Smith, Levien and Owens, "Decoupled Fallback", 2025).
// With GS_WAITS, which a kernel that overwrites its input needs, it is waited for.
//
// A tile that must wait keeps a workgroup idle. So with a `lead`, a workgroup publishes one tile's total, and
// then finishes the tile that many before it, which is still in the cache and has all that it needs.
//
// Every word of an entry has its own mark, so nothing is fenced. The ledger has two sides: a launch uses
// the clean one, and cleans the other.

#include <gridsync/fence.glsl>
#ifdef GS_WAITS
#include <gridsync/wait.glsl>
#endif

// The kernel's part. Every invocation makes each call but the last, which is made by one.
bool gs_has_work();
GsTotal gs_fold_tile(uint tile);
bool gs_needs_earlier(GsTotal own);
void gs_finish_tile(uint tile, GsTotal before);
GsTotal gs_report(GsTotal carried, GsTotal of_part);

layout(binding = 0, std430) buffer GsLedger { uint gs_ledger[]; };
layout(constant_id = 2) const uint GS_NUMBERING = GS_TILES_ARE_DRAWN;
layout(constant_id = 3) const uint GS_POLLS = 1u;
// Whether the tree has one level and there is no lead. Few tiles take as long as their code is.
layout(constant_id = 12) const uint GS_FLAT = 0u;
const bool GS_IS_FLAT = GS_FLAT != 0u;
const bool GS_IS_ALONE = GS_NUMBERING == GS_TILE_IS_ALONE;

#define GS_READY 0x80000000u
// Each gives up its top bit to the mark, and one more word holds those.
const uint GS_ENTRY_WORDS = GS_TOTAL_WORDS + 1u;
// A node is its level, then its index. At this level, it stands for all tiles before the one with that index.
#define GS_LEVEL_SHIFT 28
#define GS_ALL_BEFORE 15u
// Far more than the nodes of any tree.
#define GS_MOST_TURNS (1u << 22)

shared uint gs_shared_roll, gs_late, gs_drawn;
// Its top bit is the side in use. Only the leader has that until gs_share_roll(), which adds the other's used log.
uint gs_roll = 0u;
// The logarithm of the words that were last used on each side.
uvec2 gs_used_logs;

uint gs_side() { return gs_roll >> 31; }
uint gs_node(uint level, uint index) { return level << GS_LEVEL_SHIFT | index; }
uint gs_level_of(uint node) { return node >> GS_LEVEL_SHIFT; }
uint gs_index_of(uint node) { return bitfieldExtract(node, 0, GS_LEVEL_SHIFT); }
uint gs_side_at(uint side) { return GS_LEDGER_HEADER_WORDS + side * gs_job.part.side_words; }

uint gs_entry_at(uint node) {
    uint tiles = gl_NumWorkGroups.x, level = gs_level_of(node);
    uint level_at = GS_IS_FLAT || level == 0u ? 0u : tiles + (level - 1u) * (tiles >> gs_job.part.fan_log);
    return gs_side_at(gs_side()) + (level_at + gs_index_of(node)) * GS_ENTRY_WORDS;
}

void gs_share_roll() {
    barrier();
    if (gs_rank() == 0u) {
        gs_shared_roll = gs_side() << 31 | (gs_side() == 0u ? gs_used_logs.y : gs_used_logs.x);
        gs_late = GS_NONE;
    }
    barrier();
    gs_roll = gs_shared_roll;
}

void gs_publish(uint node, GsTotal total) {
    if (gs_rank() != 0u) return;
    uint at = gs_entry_at(node), top_bits = GS_READY;
    GS_EACH_TOTAL_WORD(word) {
        atomicStore(gs_ledger[at + word], total.at[word] | GS_READY, GS_RELAXED);
        top_bits |= total.at[word] >> 31 << word;
    }
    atomicStore(gs_ledger[at + GS_TOTAL_WORDS], top_bits, GS_RELAXED);
}

bool gs_try_to_read(uint node, out GsTotal total) {
    uint at = gs_entry_at(node), words[GS_ENTRY_WORDS];
    [[unroll]] for (uint word = 0u; word < GS_ENTRY_WORDS; word++) words[word] = atomicLoad(gs_ledger[at + word], GS_RELAXED);
    uint top_bits = words[GS_TOTAL_WORDS], marks = top_bits;
    GS_EACH_TOTAL_WORD(word) {
        total.at[word] = bitfieldInsert(words[word], top_bits >> word, 31, 1);
        marks &= words[word];
    }
    return marks >= GS_READY;
}

// This invocation's share of a node: one of its children, or GS_NONE.
uint gs_own_part_of(uint node) {
    if (GS_IS_FLAT) return gs_rank() < gs_index_of(node) ? gs_node(0u, gs_rank()) : GS_NONE;
    uint log = gs_job.part.fan_log, row = gs_rank() >> log, place = gs_rank() - (row << log);
    if (gs_level_of(node) != GS_ALL_BEFORE) {
        return row == 0u ? gs_node(gs_level_of(node) - 1u, (gs_index_of(node) << log) + place) : GS_NONE;
    }
    if (row >= gs_job.part.levels) return GS_NONE;
    uint level = gs_job.part.levels - 1u - row, own = gs_index_of(node) >> level * log, sibling = (own >> log << log) + place;
    return sibling < own ? gs_node(level, sibling) : GS_NONE;
}

// Adds up a node's parts. Returns one that is late, or GS_NONE.
uint gs_gather(uint node, out GsTotal total) {
    gs_share_roll();
    uint part = gs_own_part_of(node);
    bool has_it = part == GS_NONE;
    total = gs_no_total();
#ifdef GS_WAITS
    uint polls = gs_patience();
#else
    uint polls = GS_POLLS;
#endif
    // A subgroup leaves together, since some drivers lose what was loaded by lanes that left early.
    for (uint poll = 0u; poll < polls && !subgroupAll(has_it); poll++) {
        if (!has_it) has_it = gs_try_to_read(part, total);
    }
    if (!has_it) atomicMin(gs_late, part, gl_ScopeWorkgroup, 0, 0);
    total = gs_totals_workgroup_reduce(has_it ? total : gs_no_total());
    return gs_late;
}

// Publishes the nodes that one tile completes, and gives the total of all before another. Either may be GS_NONE.
// Returns a tile whose total must be published first, or GS_NONE.
uint gs_look_back(uint completing, uint tile, out GsTotal total) {
    uint level = 1u, late = GS_NONE;
    total = gs_no_total();
    if (GS_IS_FLAT) return tile == GS_NONE ? GS_NONE : gs_gather(gs_node(GS_ALL_BEFORE, tile), total);
    for (uint turn = 0u; turn < GS_MOST_TURNS; turn++) {
        uint span_log = level * gs_job.part.fan_log;
        bool completes = completing != GS_NONE && level < gs_job.part.levels && bitfieldExtract(completing + 1u, 0, int(span_log)) == 0u;
        if (!completes && tile == GS_NONE) break;
        uint goal = completes ? gs_node(level, completing >> span_log) : gs_node(GS_ALL_BEFORE, tile), node = late == GS_NONE ? goal : late;
        late = gs_gather(node, total);
#ifdef GS_WAITS
        if (late != GS_NONE) break;
#endif
        if (gs_level_of(late) == 0u || late == GS_NONE && gs_level_of(node) == GS_ALL_BEFORE) break;
        if (late == GS_NONE) gs_publish(node, total);
        if (node != goal) gs_workgroup_sync();
        else if (late == GS_NONE) level++;
    }
    return late;
}

uint gs_carry_at(uint part) { return GS_LEDGER_CARRIES + part % 2u * GS_LEDGER_CARRY_WORDS; }

// What the parts before this one left.
GsTotal gs_carried() {
    GsTotal carried = gs_no_total();
    if (!GS_IS_ALONE && gs_job.part.number > 0u) GS_EACH_TOTAL_WORD(word) carried.at[word] = gs_ledger[gs_carry_at(gs_job.part.number) + word];
    return carried;
}

uint gs_tile_within(uint tile, uint last) { return tile <= last ? tile : GS_NONE; }

void gs_run(uint number, uint last) {
    uint lead = GS_IS_FLAT ? 0u : gs_job.part.lead, ahead = gs_tile_within(number, last), tile = gs_tile_within(number - lead, last);
    uint completing = gs_tile_within(number - lead / 2u, last), folding = ahead == GS_NONE ? tile : ahead, late = GS_NONE;
    bool looks_back = tile == last;
    GsTotal own, before = gs_no_total();
    // A late tile is folded by the same code as this one, so it has the same bits. This one is then loaded again.
    for (uint turn = 0u; turn < GS_MOST_TURNS; turn++) {
        if (folding != GS_NONE) {
            own = gs_fold_tile(folding);
            if (folding == ahead || late != GS_NONE) gs_publish(gs_node(0u, folding), own);
            looks_back = looks_back || folding == tile && gs_needs_earlier(own);
        }
        if (late != GS_NONE) gs_workgroup_sync();
        // Looking back comes last, when the others have had longest.
        bool holds_tile = folding == tile || tile == GS_NONE;
        if (holds_tile || turn > 0u) late = gs_look_back(completing, looks_back ? tile : GS_NONE, before);
        if (late == GS_NONE && holds_tile) break;
#ifdef GS_WAITS
        gs_time_out(GS_WAIT_TILES, tile);
        return;
#endif
        folding = late == GS_NONE ? tile : late;
    }
    if (tile != GS_NONE) gs_finish_tile(tile, before);
    if (tile == last && gs_rank() == 0u) {
        GsTotal carried = gs_report(gs_carried(), gs_join(before, own));
        GS_EACH_TOTAL_WORD(word) gs_ledger[gs_carry_at(gs_job.part.number + 1u) + word] = carried.at[word];
    }
}

uint gs_draw_number() {
    if (gs_rank() == 0u) {
        gs_drawn = atomicAdd(gs_ledger[GS_LEDGER_TICKETS], 1u, GS_RELAXED);
        if (gs_drawn == gl_NumWorkGroups.x - 1u) atomicStore(gs_ledger[GS_LEDGER_TICKETS], 0u, GS_RELAXED);
    }
    barrier();
    return gs_drawn;
}

// The workgroups' shares of the roll come to 2^31, so its top bit turns only once all have read it.
void gs_tidy_ledger(uint number) {
    gs_share_roll();
    if (gs_rank() == 0u && gs_job.part.keeps_side == 0u) {
        atomicAdd(gs_ledger[GS_LEDGER_ROLL], number > 0u ? 1u : 0x80000001u - gl_NumWorkGroups.x, GS_RELAXED);
        if (number == 0u) atomicStore(gs_ledger[GS_LEDGER_USED_LOGS + gs_side()], gs_job.part.words_log, GS_RELAXED);
    }
    for (uint word = number * GS_THREADS + gs_rank(); word < 1u << gs_roll % 32u; word += gl_NumWorkGroups.x * GS_THREADS) {
        gs_ledger[gs_side_at(1u - gs_side()) + word] = 0u;
    }
}

void gs_run_alone() {
    if (!gs_has_work()) return;
    GsTotal own = gs_fold_tile(0u);
    gs_finish_tile(0u, gs_no_total());
    if (gs_rank() == 0u) gs_report(gs_no_total(), own);
}

void main() {
    if (GS_IS_ALONE) {
        gs_run_alone();
        return;
    }
    if (gs_rank() == 0u) {
        gs_roll = atomicLoad(gs_ledger[GS_LEDGER_ROLL], GS_RELAXED);
        [[unroll]] for (uint side = 0u; side < 2u; side++) gs_used_logs[side] = atomicLoad(gs_ledger[GS_LEDGER_USED_LOGS + side], GS_RELAXED);
    }
    uint number = GS_NUMBERING == GS_TILES_ARE_DRAWN ? gs_draw_number() : gl_WorkGroupID.x;
    bool has_work = gs_has_work();
    uint last = (max(gs_len, 1u) - 1u) / GS_TILE;
    if (has_work && number <= last + gs_job.part.lead) gs_run(number, last);
    gs_tidy_ledger(number);
}
