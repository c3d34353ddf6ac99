@group(0) @binding(0) var<storage, read_write> counter: atomic<u32>;

@compute @workgroup_size(32)
fn main(@builtin(local_invocation_index) thread: u32) {
    if thread == 0 {
        atomicAdd(&counter, 1u);
    }
}
