// Bound by indexing workgroup memory: each element sums up to 64 of its neighbours in the workgroup.
@group(0) @binding(0) var<storage, read> source: array<u32>;
@group(0) @binding(1) var<storage, read_write> result: array<u32>;
var<workgroup> tile: array<u32, 320>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) own: u32) {
    let value = source[id.x];
    tile[own] = value;
    if own < 64 { tile[256 + own] = value; }
    workgroupBarrier();
    var sum = 0u;
    for (var step = 0u; step <= (value & 63); step++) { sum += tile[own + step]; }
    result[id.x] = sum;
}
