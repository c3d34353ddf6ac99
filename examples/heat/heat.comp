#version 450
// Heat spreading over a plate whose edges are held at zero.
//
// Each invocation keeps a block of 4 x 4 cells in registers. A tile is a square of blocks, with a ring
// around it that mirrors the neighbouring tiles. A step spoils the ring one cell further in, so one
// exchange of mail serves four steps.
layout(constant_id = 0) const uint SIDE = 8;
// The host sets this to SIDE * SIDE, which includes the ring.
layout(local_size_x_id = 1) in;

const uint OWN = SIDE - 2, RING = 4 * (SIDE - 1), RIM = 4 * (OWN - 1);
#define GS_MAILBOX_WORDS (16 * RIM)
#include <gridsync/grid_loop.glsl>

layout(binding = 0) buffer Plate { float cells[]; };
layout(push_constant) uniform Run { uvec2 size; float rate; uint steps; };

// The nth block clockwise round the edge of a square, and the other way about.
uvec2 on_edge(uint n, uint side) {
    uint last = side - 1, along = n % last;
    return n < last ? uvec2(along, 0) : n < 2 * last ? uvec2(last, along)
        : n < 3 * last ? uvec2(last - along, last) : uvec2(0, last - along);
}
uint edge_number(uvec2 at, uint side) {
    return at.y == 0 || at.x == side - 1 ? at.x + at.y : 4 * (side - 1) - at.x - at.y;
}

// The ring comes first and the rim inside it next, so that few subgroups have mail to handle.
uvec2 place_in_tile(uint n) {
    if (n < RING) return on_edge(n, SIDE);
    if (n < RING + RIM) return on_edge(n - RING, OWN) + 1;
    uint inner = n - RING - RIM, width = max(OWN - 2, 1);
    return uvec2(inner % width, inner / width) + 2;
}

uint invocation = gl_LocalInvocationIndex;
uvec2 place = place_in_tile(invocation);
// A block before the first wraps round to a huge number, which is outside the plate too.
uvec2 block = gl_WorkGroupID.xy * OWN + place - 1;

// Zero outside the plate, which keeps those cells cold.
vec4 rates_in_row(uint row) {
    return vec4(lessThan(block.x * 4 + uvec4(0, 1, 2, 3), size.xxxx)) * (block.y * 4 + row < size.y ? rate : 0.0);
}
vec4 rates[4] = { rates_in_row(0), rates_in_row(1), rates_in_row(2), rates_in_row(3) };

// The tile's state.
vec4 rows[4];

// The four edges of each block, for its neighbours to read.
shared vec4 scratch_top[SIDE * SIDE], scratch_bottom[SIDE * SIDE], scratch_left[SIDE * SIDE], scratch_right[SIDE * SIDE];

#define FOR_EACH_CELL [[unroll]] for (uint y = 0; y < 4; y++) [[unroll]] for (uint x = 0; x < 4; x++)

bool is_on_plate(uint x, uint y) { return all(lessThan(block * 4 + uvec2(x, y), size)); }
uint index_of(uint x, uint y) { return (block.y * 4 + y) * size.x + block.x * 4 + x; }

void send_rim() {
    if (invocation < RING || invocation >= RING + RIM) return;
    FOR_EACH_CELL gs_send((y * 4 + x) * RIM + invocation - RING, rows[y][x]);
}

uvec2 owner = block / OWN;
uint sender = all(lessThan(owner, gl_NumWorkGroups.xy)) ? owner.y * gl_NumWorkGroups.x + owner.x : GS_NO_TILE;
uint place_on_rim = min(edge_number(block % OWN, OWN), RIM - 1);

void receive_ring() {
    if (invocation >= RING) return;
    do {
        FOR_EACH_CELL rows[y][x] = gs_peek_float(sender, (y * 4 + x) * RIM + place_on_rim);
    } while (gs_mail_is_late());
}

void diffuse() {
    uint at = place.y * SIDE + place.x;
    scratch_top[at] = rows[0];
    scratch_bottom[at] = rows[3];
    scratch_left[at] = vec4(rows[0].x, rows[1].x, rows[2].x, rows[3].x);
    scratch_right[at] = vec4(rows[0].w, rows[1].w, rows[2].w, rows[3].w);
    barrier();
    // What the ring reads from beyond itself is of no account.
    vec4 above = scratch_bottom[max(at, SIDE) - SIDE], beneath = scratch_top[min(at + SIDE, SIDE * SIDE - 1)];
    vec4 left = scratch_right[max(at, 1) - 1], right = scratch_left[min(at + 1, SIDE * SIDE - 1)];
    barrier();
    [[unroll]] for (uint y = 0; y < 4; y++) {
        vec4 row = rows[y], below = y < 3 ? rows[(y + 1) % 4] : beneath;
        precise vec4 around = (above + below) + (vec4(left[y], row.xyz) + vec4(row.yzw, right[y]));
        precise vec4 next = fma(rates[y], around, (1.0 - 4.0 * rate) * row);
        rows[y] = next;
        above = row;
    }
}

void gs_begin() {
    FOR_EACH_CELL rows[y][x] = is_on_plate(x, y) ? cells[index_of(x, y)] : 0.0;
    send_rim();
}

void gs_phase(uint phase) {
    receive_ring();
    uint left = steps - 4 * gs_step_in_run();
    [[unroll]] for (uint step = 0; step < 4; step++) {
        if (step < left) diffuse();
    }
    send_rim();
}

void gs_end() {
    FOR_EACH_CELL if (invocation >= RING && is_on_plate(x, y)) cells[index_of(x, y)] = rows[y][x];
}
