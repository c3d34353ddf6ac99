#version 450
// Solves A x = b for a symmetric positive definite CSR matrix. The host defines Real as float or double.
//
// This is Chronopoulos and Gear's ordering of conjugate gradient, in which both dot products of an
// iteration come together. So it has one exchange of mail and one all-reduce.
// Each invocation has ROWS rows, and keeps the first KEPT entries of each in registers.
layout(local_size_x = THREADS) in;
const uint TILE_ROWS = THREADS * ROWS;

#define GS_PHASES 2
#define GS_MAILBOX_WORDS (TILE_ROWS * WORDS_IN_REAL)
#define GS_EXCHANGES GS_SUM(Real, r_dot_r, 1) GS_SUM(Real, r_dot_w, 1)
#define GS_STOP_WHEN has_converged
#include <gridsync/grid_loop.glsl>

layout(binding = 0) readonly buffer Starts { uint starts[]; };
layout(binding = 1) readonly buffer Columns { uint columns[]; };
layout(binding = 2) readonly buffer Values { Real values[]; };
layout(binding = 3) readonly buffer B { Real b[]; };
layout(binding = 4) writeonly buffer Solution { Real solution[]; };
layout(push_constant) uniform Goal { Real largest_r_dot_r; };

#define FOR(i, count) [[unroll]] for (uint i = 0; i < count; i++)

uint first_row = gs_tile() * TILE_ROWS;
uint in_tile(uint i) { return i * THREADS + gl_LocalInvocationIndex; }
bool is_own(uint row) { return row - first_row < TILE_ROWS; }

// A row's first entries, padded with zeros, and where the rest are.
struct Row { uint columns[KEPT]; Real values[KEPT]; uint rest, end; };

Row[ROWS] load_rows() {
    Row all[ROWS];
    FOR(i, ROWS) {
        uint row = first_row + in_tile(i), start = row < b.length() ? starts[row] : 0;
        all[i].rest = start + KEPT;
        all[i].end = row < b.length() ? starts[row + 1] : 0;
        FOR(k, KEPT) {
            all[i].columns[k] = start + k < all[i].end ? columns[start + k] : row;
            all[i].values[k] = start + k < all[i].end ? values[start + k] : Real(0);
        }
    }
    return all;
}
Row rows[ROWS] = load_rows();

// The tile's state: the solution, the residual, the direction, w = A r and s = A p.
Real x[ROWS], p[ROWS], w[ROWS], s[ROWS];
shared Real r[TILE_ROWS];
Real last_r_dot_r, last_alpha;
// A bit for each of the rows that another tile reads. By symmetry, those that read another tile's.
uint rows_to_send;

void gs_begin() {
    rows_to_send = 0;
    last_r_dot_r = last_alpha = 1;
    FOR(i, ROWS) {
        uint row = first_row + in_tile(i);
        x[i] = p[i] = w[i] = s[i] = 0;
        r[in_tile(i)] = row < b.length() ? b[row] : Real(0);
        gs_contribute(r_dot_r, r[in_tile(i)] * r[in_tile(i)]);
        for (uint entry = rows[i].rest - KEPT; entry < rows[i].end; entry++) {
            if (!is_own(columns[entry])) rows_to_send |= 1u << i;
        }
    }
}

// A NaN stops it too.
bool has_converged() { return !(r_dot_r() > largest_r_dot_r); }

// The first step only finds w, so it moves by nothing, and the second has no direction to keep.
void move() {
    Real beta = gs_step() < 2 ? Real(0) : r_dot_r() / last_r_dot_r;
    Real alpha = gs_step() < 1 ? Real(0) : r_dot_r() * last_alpha / (r_dot_w() * last_alpha - beta * r_dot_r());
    last_r_dot_r = r_dot_r();
    last_alpha = gs_step() < 1 ? Real(1) : alpha;
    FOR(i, ROWS) {
        Real residual = r[in_tile(i)];
        s[i] = fma(beta, s[i], w[i]);
        p[i] = fma(beta, p[i], residual);
        x[i] = fma(alpha, p[i], x[i]);
        r[in_tile(i)] = residual = fma(-alpha, s[i], residual);
        if ((rows_to_send >> i & 1) != 0) gs_send(in_tile(i) * WORDS_IN_REAL, residual);
    }
}

Real residual_of(uint row) {
    return is_own(row) ? r[row - first_row] : peek_real(row / TILE_ROWS, row % TILE_ROWS * WORDS_IN_REAL);
}

void multiply() {
    do {
        FOR(i, ROWS) {
            w[i] = 0;
            FOR(k, KEPT) w[i] = fma(rows[i].values[k], residual_of(rows[i].columns[k]), w[i]);
            for (uint entry = rows[i].rest; entry < rows[i].end; entry++) {
                w[i] = fma(values[entry], residual_of(columns[entry]), w[i]);
            }
        }
    } while (gs_mail_is_late());
    FOR(i, ROWS) {
        gs_contribute(r_dot_r, r[in_tile(i)] * r[in_tile(i)]);
        gs_contribute(r_dot_w, r[in_tile(i)] * w[i]);
    }
}

void gs_phase(uint phase) {
    if (phase == 0) move();
    else multiply();
}

void gs_end() {
    FOR(i, ROWS) if (first_row + in_tile(i) < b.length()) solution[first_row + in_tile(i)] = x[i];
}
