#version 450
// Heat spreading over a plate whose edges are held at zero.
//
// An invocation keeps ROWS vectors of four cells in registers, one above another. A band is LANES of those side
// by side, all in one subgroup, and a tile is BANDS bands. Its outer DEPTH cells are a ring that mirrors the
// neighbouring tiles. A step spoils the ring one cell further in, so one exchange serves DEPTH steps.
// The host defines LANES, BANDS, ROWS and DEPTH.
#extension GL_KHR_shader_subgroup_shuffle_relative : require
layout(local_size_x = LANES * BANDS) in;

// These are in vectors. The rim is the part of a tile's own that the rings of others mirror.
const uvec2 SIZE = uvec2(LANES, BANDS * ROWS), EDGE = uvec2(DEPTH / 4, DEPTH), OWN = SIZE - 2 * EDGE, INNER = OWN - 2 * EDGE;
const uint THREADS = LANES * BANDS, RING = SIZE.x * SIZE.y - OWN.x * OWN.y, RIM = OWN.x * OWN.y - INNER.x * INNER.y;
#define GS_MAILBOX_WORDS (4 * RIM)
#include <gridsync/grid_loop.glsl>

layout(binding = 0) buffer Plate { float cells[]; };
layout(push_constant) uniform Run { uvec2 size; float rate; uint steps; };

#define FOR(i, count) [[unroll]] for (uint i = 0; i < count; i++)

bool is_within_frame(uvec2 at, uvec2 outer) { return all(lessThan(at - EDGE, outer - 2 * EDGE)); }

// The vectors of a frame are numbered row by row: its top, its bottom, and then its sides.
uint number_in_frame(uvec2 at, uvec2 outer) {
    uvec2 closed = at - uvec2(greaterThanEqual(at, EDGE)) * (outer - 2 * EDGE);
    bool is_at_side = at.y - EDGE.y < outer.y - 2 * EDGE.y;
    return is_at_side ? 2 * EDGE.y * outer.x + (at.y - EDGE.y) * 2 * EDGE.x + closed.x : closed.y * outer.x + at.x;
}
uvec2 place_in_ring(uint number) {
    uint at_side = number - 2 * EDGE.y * SIZE.x, x = at_side % (2 * EDGE.x), y = number / SIZE.x;
    if (y < 2 * EDGE.y) return uvec2(number % SIZE.x, y < EDGE.y ? y : y + OWN.y);
    return uvec2(x < EDGE.x ? x : x + OWN.x, at_side / (2 * EDGE.x) + EDGE.y);
}

// A vector before the first wraps round to a huge number, which is outside the plate too.
uvec2 on_plate(uvec2 place) { return gl_WorkGroupID.xy * OWN + place - EDGE; }

uint invocation = gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID;
uvec2 place_of(uint row) { return uvec2(invocation % LANES, invocation / LANES * ROWS + row); }
uvec2 corner = on_plate(place_of(0)) * uvec2(4, 1);

// Each invocation is the courier of a few vectors, whoever holds them, so that all the mail moves in whole cache lines.
const uint ROUNDS = (RING + THREADS - 1) / THREADS;
uint senders[ROUNDS], parcels_wanted[ROUNDS];
// For each row, its number in the ring, or RING more than its number in the rim, or more still.
uint slots[ROWS];

bool plan_routes() {
    FOR(round, ROUNDS) {
        uvec2 at = on_plate(place_in_ring(round * THREADS + invocation)), owner = at / OWN;
        bool is_wanted = round * THREADS + invocation < RING && all(lessThan(owner, gl_NumWorkGroups.xy));
        senders[round] = is_wanted ? owner.y * gl_NumWorkGroups.x + owner.x : GS_NO_TILE;
        parcels_wanted[round] = number_in_frame(at % OWN, OWN);
    }
    FOR(row, ROWS) {
        uvec2 place = place_of(row);
        slots[row] = !is_within_frame(place, SIZE) ? number_in_frame(place, SIZE)
            : RING + (is_within_frame(place - EDGE, OWN) ? RIM : number_in_frame(place - EDGE, OWN));
    }
    return true;
}
// What an initialiser sets is not saved with the state, but set again where it is needed.
bool is_planned = plan_routes();

// The tile's state.
vec4 rows[ROWS];

// Odd and even steps have their own edges, so a step needs only one barrier.
shared vec4 scratch_tops[2][THREADS], scratch_bottoms[2][THREADS], scratch_parcels[RING];

void send_rim() {
    FOR(row, ROWS) if (slots[row] - RING < RIM) scratch_parcels[slots[row] - RING] = rows[row];
    barrier();
    FOR(round, ROUNDS) {
        uint parcel = round * THREADS + invocation;
        if (parcel < RIM) FOR(cell, 4) gs_send(cell * RIM + parcel, scratch_parcels[parcel][cell]);
    }
}

void receive_ring() {
    vec4 parcels[ROUNDS];
    do {
        FOR(round, ROUNDS) FOR(cell, 4) parcels[round][cell] = gs_peek_float(senders[round], cell * RIM + parcels_wanted[round]);
    } while (gs_mail_is_late());
    FOR(round, ROUNDS) if (round * THREADS + invocation < RING) scratch_parcels[round * THREADS + invocation] = parcels[round];
    barrier();
    FOR(row, ROWS) if (slots[row] < RING) rows[row] = scratch_parcels[slots[row]];
}

// Zero outside the plate, which keeps those cells cold.
vec4 rates = rate * vec4(lessThan(corner.x + uvec4(0, 1, 2, 3), size.xxxx));

// What the ring reads from beyond itself is of no account.
void diffuse(uint side) {
    scratch_tops[side][invocation] = rows[0];
    scratch_bottoms[side][invocation] = rows[ROWS - 1];
    barrier();
    vec4 above = scratch_bottoms[side][(invocation + THREADS - LANES) % THREADS], beneath = scratch_tops[side][(invocation + LANES) % THREADS];
    FOR(y, ROWS) {
        vec4 row = rows[y], below = y + 1 < ROWS ? rows[(y + 1) % ROWS] : beneath;
        precise vec4 around = (above + below) + (vec4(subgroupShuffleUp(row.w, 1), row.xyz) + vec4(row.yzw, subgroupShuffleDown(row.x, 1)));
        precise vec4 next = fma(rates, around, (1.0 - 4.0 * rate) * row);
        rows[y] = corner.y + y < size.y ? next : row;
        above = row;
    }
}

#define FOR_EACH_CELL FOR(y, ROWS) FOR(x, 4) if (all(lessThan(corner + uvec2(x, y), size)))
#define CELL cells[(corner.y + y) * size.x + corner.x + x]

void gs_begin() {
    FOR(y, ROWS) rows[y] = vec4(0.0);
    FOR_EACH_CELL rows[y][x] = CELL;
    send_rim();
}

void gs_phase(uint phase) {
    receive_ring();
    uint left = steps - DEPTH * gs_step_in_run();
    if (left >= DEPTH) FOR(step, DEPTH) diffuse(step % 2);
    else for (uint step = 0; step < left; step++) diffuse(step % 2);
    send_rim();
}

void gs_end() {
    FOR_EACH_CELL if (slots[y] >= RING) CELL = rows[y][x];
}
