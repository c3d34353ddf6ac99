// Bound by integer division: Euclid's algorithm.
@group(0) @binding(0) var<storage, read> source: array<u32>;
@group(0) @binding(1) var<storage, read_write> result: array<u32>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    var pair = vec2(source[id.x], id.x);
    for (var step = 0u; step < 64 && pair.y != 0; step++) { pair = vec2(pair.y, pair.x % pair.y); }
    result[id.x] = pair.x;
}
