#version 450
// A wave in a box whose walls are held at zero, with a point source and a line of receivers.
//
// An invocation keeps a column through its tile in registers: one cell wide, ROWS high, and SLABS
// vectors deep. A slab at a time goes through shared memory to the columns beside it.
// The host defines WIDTH, HEIGHT, ROWS and SLABS.
layout(local_size_x = WIDTH, local_size_y = HEIGHT / ROWS) in;

const uint DEPTH = 4 * SLABS, THREADS = gl_WorkGroupSize.x * gl_WorkGroupSize.y;
// A slab's rim is its top, bottom, left and right edges. Each invocation is the courier of a few
// vectors from the rims, whoever holds them, so that all the mail moves in whole cache lines.
const uint RIM = 2 * (WIDTH + HEIGHT), PARCELS = RIM * SLABS, ROUNDS = (PARCELS + THREADS - 1) / THREADS;
// A mailbox holds the four words of each parcel, then the front face, then the back.
const uint FRONT = 4 * PARCELS, BACK = FRONT + WIDTH * HEIGHT;
#define GS_MAILBOX_WORDS (BACK + WIDTH * HEIGHT)
#include <gridsync/grid_loop.glsl>

layout(binding = 0) buffer Field { float field[]; };
// What the source adds in each step, and what the receivers hear after it.
layout(binding = 1) readonly buffer Wavelet { float wavelet[]; };
layout(binding = 2) writeonly buffer Traces { float traces[]; };
layout(push_constant) uniform Box { uvec3 size; float stiffness; uvec3 source; uint receiver_y, receiver_z; };

// The tile's state: each cell's height, and how much that changed in the last step.
vec4 heights[SLABS][ROWS], changes[SLABS][ROWS];

// Two slabs, each with a border from the neighbouring tiles, and the rims on their way out.
shared vec4 scratch_slab[2][HEIGHT + 2][WIDTH + 2];
shared vec4 scratch_rims[PARCELS];

#define FOR(i, count) [[unroll]] for (uint i = 0; i < count; i++)
#define FOR_EACH_CELL FOR(slab, SLABS) FOR(row, ROWS) FOR(lane, 4)
#define OFFSET uvec3(0, row, 4 * slab + lane)

uint x = gl_LocalInvocationID.x, y = gl_LocalInvocationID.y * ROWS;
uvec3 tile_size = uvec3(WIDTH, HEIGHT, DEPTH), corner = gl_WorkGroupID * tile_size + uvec3(x, y, 0);

bool is_in_box(uvec3 offset) { return all(lessThan(corner + offset, size)); }
uint index_of(uvec3 offset) { return ((corner.z + offset.z) * size.y + corner.y + offset.y) * size.x + corner.x; }
bool is_in_column(uvec3 offset) { return all(lessThan(offset, uvec3(1, ROWS, DEPTH))); }

uint tile_towards(ivec3 direction) {
    uvec3 tile = gl_WorkGroupID + uvec3(direction), tiles = gl_NumWorkGroups;
    return all(lessThan(tile, tiles)) ? (tile.z * tiles.y + tile.y) * tiles.x + tile.x : GS_NO_TILE;
}

// Where a parcel for the border comes from, and where it goes.
struct Route { uint tile, word, slab; uvec2 border; };

Route route_of(uint parcel) {
    uint slab = parcel / RIM, n = parcel % RIM, row = n - 2 * WIDTH;
    if (parcel >= PARCELS) return Route(GS_NO_TILE, 0, slab, uvec2(0));
    if (n < WIDTH) return Route(tile_towards(ivec3(0, -1, 0)), parcel + WIDTH, slab, uvec2(n + 1, 0));
    if (n < 2 * WIDTH) return Route(tile_towards(ivec3(0, 1, 0)), parcel - WIDTH, slab, uvec2(n - WIDTH + 1, HEIGHT + 1));
    if (row < HEIGHT) return Route(tile_towards(ivec3(-1, 0, 0)), parcel + HEIGHT, slab, uvec2(0, row + 1));
    return Route(tile_towards(ivec3(1, 0, 0)), parcel - HEIGHT, slab, uvec2(WIDTH + 1, row - HEIGHT + 1));
}

Route[ROUNDS] own_routes() {
    Route all[ROUNDS];
    FOR(round, ROUNDS) all[round] = route_of(round * THREADS + gl_LocalInvocationIndex);
    return all;
}
Route routes[ROUNDS] = own_routes();
uint tile_in_front = tile_towards(ivec3(0, 0, -1)), tile_behind = tile_towards(ivec3(0, 0, 1));

void send_faces() {
    FOR(slab, SLABS) {
        if (y == 0) scratch_rims[slab * RIM + x] = heights[slab][0];
        if (y + ROWS == HEIGHT) scratch_rims[slab * RIM + WIDTH + x] = heights[slab][ROWS - 1];
        if (x == 0 || x == WIDTH - 1) {
            FOR(row, ROWS) scratch_rims[slab * RIM + 2 * WIDTH + (x == 0 ? 0 : HEIGHT) + y + row] = heights[slab][row];
        }
    }
    FOR(row, ROWS) {
        gs_send(FRONT + (y + row) * WIDTH + x, heights[0][row].x);
        gs_send(BACK + (y + row) * WIDTH + x, heights[SLABS - 1][row].w);
    }
    barrier();
    FOR(round, ROUNDS) {
        uint parcel = round * THREADS + gl_LocalInvocationIndex;
        if (parcel < PARCELS) FOR(lane, 4) gs_send(lane * PARCELS + parcel, scratch_rims[parcel][lane]);
    }
}

void accelerate() {
    vec4 parcels[ROUNDS];
    float in_front[ROWS], behind[ROWS];
    do {
        FOR(round, ROUNDS) FOR(lane, 4) parcels[round][lane] = gs_peek_float(routes[round].tile, lane * PARCELS + routes[round].word);
        FOR(row, ROWS) {
            in_front[row] = gs_peek_float(tile_in_front, BACK + (y + row) * WIDTH + x);
            behind[row] = gs_peek_float(tile_behind, FRONT + (y + row) * WIDTH + x);
        }
    } while (gs_mail_is_late());

    FOR(slab, SLABS) {
        uint side = slab % 2;
        FOR(row, ROWS) scratch_slab[side][y + row + 1][x + 1] = heights[slab][row];
        FOR(round, ROUNDS) {
            if (routes[round].slab == slab) scratch_slab[side][routes[round].border.y][routes[round].border.x] = parcels[round];
        }
        barrier();
        FOR(row, ROWS) {
            vec4 own = heights[slab][row];
            vec4 above = row == 0 ? scratch_slab[side][y][x + 1] : heights[slab][row - 1];
            vec4 below = row == ROWS - 1 ? scratch_slab[side][y + ROWS + 1][x + 1] : heights[slab][row + 1];
            vec4 nearer = vec4(slab == 0 ? in_front[row] : heights[slab - 1][row].w, own.xyz);
            vec4 further = vec4(own.yzw, slab == SLABS - 1 ? behind[row] : heights[slab + 1][row].x);
            precise vec4 around = (scratch_slab[side][y + row + 1][x] + scratch_slab[side][y + row + 1][x + 2])
                + (above + below) + (nearer + further);
            precise vec4 change = fma(vec4(stiffness), fma(vec4(-6.0), own, around), changes[slab][row]);
            changes[slab][row] = change;
        }
    }
}

void gs_begin() {
    FOR_EACH_CELL {
        heights[slab][row][lane] = is_in_box(OFFSET) ? field[index_of(OFFSET)] : 0.0;
        changes[slab][row][lane] = 0.0;
    }
    send_faces();
}

uvec3 to_source = source - corner, to_receiver = uvec3(corner.x, receiver_y, receiver_z) - corner;
bool overhangs = any(greaterThan((gl_WorkGroupID + 1) * tile_size, size));

// Registers cannot be indexed, so a cell is found by trying each vector.
#define AT_VECTOR(offset) FOR(slab, SLABS) FOR(row, ROWS) if (offset.z / 4 * ROWS + offset.y == slab * ROWS + row)

void hold_walls() {
    FOR(row, ROWS) if (!is_in_box(uvec3(0, row, 0))) FOR(slab, SLABS) changes[slab][row] = vec4(0.0);
    FOR(slab, SLABS) FOR(lane, 4) if (corner.z + 4 * slab + lane >= size.z) FOR(row, ROWS) changes[slab][row][lane] = 0.0;
}

void gs_phase(uint phase) {
    float push = is_in_column(to_source) ? wavelet[gs_step()] : 0.0;
    accelerate();
    if (is_in_column(to_source)) {
        AT_VECTOR(to_source) changes[slab][row] += push * vec4(equal(uvec4(0, 1, 2, 3), to_source.zzzz % 4));
    }
    if (overhangs) hold_walls();
    FOR(slab, SLABS) FOR(row, ROWS) heights[slab][row] += changes[slab][row];
    send_faces();

    if (is_in_column(to_receiver) && corner.x < size.x) {
        vec4 heard = vec4(0.0);
        AT_VECTOR(to_receiver) heard = heights[slab][row];
        traces[gs_step() * size.x + corner.x] = heard[to_receiver.z % 4];
    }
}

void gs_end() {
    FOR_EACH_CELL if (is_in_box(OFFSET)) field[index_of(OFFSET)] = heights[slab][row][lane];
}
