// Sorts five different keys, by counting those below each.
@group(0) @binding(0) var<storage, read_write> sorted: array<u32>;
const KEYS = array(30u, 10u, 50u, 20u, 40u);

@compute @workgroup_size(5)
fn main(@builtin(local_invocation_index) own: u32) {
    var rank = 0;
    for (var other = 0; other < 5; other++) { rank += i32(KEYS[other] < KEYS[own]); }
    sorted[rank] = KEYS[own];
}
