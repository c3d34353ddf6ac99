#version 450
// Solves A x = b for a symmetric positive definite CSR matrix. The host defines Real as float or double.
//
// This is Chronopoulos and Gear's ordering of conjugate gradient, in which both dot products of an
// iteration come together. A tile updates its own copy of the residual's elements that it needs from others,
// so it needs only their w, which travels while the dot products do. So an iteration has one exchange.
//
// Each invocation has ROWS rows, and keeps the first KEPT entries of each in registers. It also
// fetches IMPORTS of the elements that its tile needs from others, and sends its first EXPORTS. The host has put the
// rows in a suitable order, each with its diagonal entry first, and renumbered the columns so that a tile's own come first and its imports after them.
layout(local_size_x = THREADS) in;
const uint TILE_ROWS = THREADS * ROWS, MAILED_ROWS = THREADS * EXPORTS;

#define GS_PHASES 2
#define GS_OVERLAPPED_PHASE 1
#define GS_MAILBOX_WORDS (MAILED_ROWS * WORDS_IN_REAL)
#define GS_EXCHANGES GS_SUM(Real, r_dot_r, 0) GS_SUM(Real, r_dot_w, 0)
#define GS_STOP_WHEN has_converged
#include <gridsync/grid_loop.glsl>

layout(binding = 0) readonly buffer Starts { uint starts[]; };
layout(binding = 1) readonly buffer Columns { uint columns[]; };
layout(binding = 2) readonly buffer Values { Real values[]; };
// For each tile, the rows that it imports, padded with NO_ROW.
layout(binding = 3) readonly buffer Imports { uint imports[]; };
// For each row, its place in b and the solution.
layout(binding = 4) readonly buffer Order { uint order[]; };
layout(binding = 5) readonly buffer B { Real b[]; };
layout(binding = 6) writeonly buffer Solution { Real solution[]; };
layout(push_constant) uniform Goal { Real largest_r_dot_r; };

const uint NO_ROW = 0xffffffff;

#define FOR(i, count) [[unroll]] for (uint i = 0; i < count; i++)

// A double's two words go a row apart, so that neighbouring invocations fill whole cache lines.
#if WORDS_IN_REAL == 1
void send_real(uint at, float value) { gs_send(at, value); }
float peek_real(uint tile, uint at) { return gs_peek_float(tile, at); }
#else
void send_real(uint at, double value) { FOR(word, 2) gs_send(word * MAILED_ROWS + at, unpackDouble2x32(value)[word]); }
double peek_real(uint tile, uint at) { return packDouble2x32(uvec2(gs_peek(tile, at), gs_peek(tile, MAILED_ROWS + at))); }
#endif

uint in_tile(uint i) { return i * THREADS + gl_LocalInvocationIndex; }
uint row_of(uint i) { return gs_tile() * TILE_ROWS + in_tile(i); }

uint kept_columns[ROWS][KEPT], rest[ROWS], ends[ROWS], import_tiles[IMPORTS], import_words[IMPORTS];
Real kept_values[ROWS][KEPT];

// Rows past the end are empty. Entries are read whether wanted or not, so that no load waits for a test.
// Clamping a column here spares the loader doing so at each use.
bool load_matrix() {
    FOR(i, ROWS) {
        uint start = starts[min(row_of(i), order.length())];
        ends[i] = starts[min(row_of(i) + 1, order.length())];
        FOR(k, KEPT) {
            uint entry = min(start + k, columns.length() - 1), column = min(columns[entry], THREADS * (ROWS + IMPORTS) - 1);
            Real value = values[entry];
            kept_columns[i][k] = start + k < ends[i] ? column : in_tile(i);
            kept_values[i][k] = start + k < ends[i] ? value : Real(0);
        }
        rest[i] = start + KEPT;
    }
    FOR(i, IMPORTS) {
        uint row = imports[gs_tile() * THREADS * IMPORTS + in_tile(i)];
        import_tiles[i] = row == NO_ROW ? GS_NO_TILE : row / TILE_ROWS;
        import_words[i] = row % TILE_ROWS;
    }
    return true;
}
// What an initialiser sets is not saved with the state, but set again where it is needed.
bool is_loaded = load_matrix();

// The tile's state: the solution, the residual, the direction, w = A r and s = A p.
Real x[ROWS], r[ROWS], p[ROWS], w[ROWS], s[ROWS];
// Its copies of those that it imports.
Real imported_r[IMPORTS], imported_s[IMPORTS], imported_w[IMPORTS];
// Of the iteration before. Zero at first, since there is then no direction to keep.
Real over_r_dot_r, over_alpha;

// What the first phase leaves for the second.
Real alpha, curvature, last_r_dot_r;

shared Real scratch_r[THREADS * (ROWS + IMPORTS)];

void gs_begin() {
    over_r_dot_r = over_alpha = 0;
    FOR(i, ROWS) {
        x[i] = p[i] = w[i] = s[i] = 0;
        r[i] = row_of(i) < order.length() ? b[order[row_of(i)]] : Real(0);
    }
    FOR(i, IMPORTS) {
        imported_s[i] = imported_w[i] = 0;
        imported_r[i] = import_tiles[i] == GS_NO_TILE ? Real(0) : b[order[import_tiles[i] * TILE_ROWS + import_words[i]]];
    }
}

// A NaN stops it too.
bool has_converged() { return gs_step() > 0 && !(r_dot_r() > largest_r_dot_r); }

// The first step has no w or dot products yet, and stays where it is.
void move() {
    last_r_dot_r = r_dot_r();
    Real beta = last_r_dot_r * over_r_dot_r;
    curvature = r_dot_w() - beta * last_r_dot_r * over_alpha;
    alpha = gs_step() == 0 ? Real(0) : last_r_dot_r / curvature;
    FOR(i, ROWS) {
        s[i] = fma(beta, s[i], w[i]);
        scratch_r[in_tile(i)] = r[i] = fma(-alpha, s[i], r[i]);
    }
    FOR(i, IMPORTS) {
        imported_s[i] = fma(beta, imported_s[i], imported_w[i]);
        scratch_r[in_tile(ROWS + i)] = imported_r[i] = fma(-alpha, imported_s[i], imported_r[i]);
    }
}

void multiply() {
    FOR(i, ROWS) {
        w[i] = kept_values[i][0] * r[i];
        FOR(k, KEPT) if (k > 0) w[i] = fma(kept_values[i][k], scratch_r[kept_columns[i][k]], w[i]);
        for (uint entry = rest[i]; LONGEST_ROW > KEPT && entry < ends[i]; entry++) {
            w[i] = fma(values[entry], scratch_r[columns[entry]], w[i]);
        }
        if (i < EXPORTS) send_real(in_tile(i), w[i]);
        // A compiler would otherwise put the mail off until every row is done.
        if (i + 1 == EXPORTS) controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease);
        gs_contribute(r_dot_r, r[i] * r[i]);
        gs_contribute(r_dot_w, r[i] * w[i]);
    }
}

// All that can wait is done while the dot products travel.
void catch_up() {
    Real beta = last_r_dot_r * over_r_dot_r;
    FOR(i, ROWS) {
        Real last_r = fma(alpha, s[i], r[i]);
        p[i] = fma(beta, p[i], last_r);
        x[i] = fma(alpha, p[i], x[i]);
    }
    over_r_dot_r = gs_step() == 0 ? Real(0) : 1 / last_r_dot_r;
    over_alpha = curvature * over_r_dot_r;
    do {
        FOR(i, IMPORTS) imported_w[i] = peek_real(import_tiles[i], import_words[i]);
    } while (gs_mail_is_late());
}

void gs_phase(uint phase) {
    if (phase == 0) {
        move();
        barrier();
        multiply();
    } else {
        catch_up();
    }
}

void gs_end() {
    FOR(i, ROWS) if (row_of(i) < order.length()) solution[order[row_of(i)]] = x[i];
}
