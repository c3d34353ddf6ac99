//! A kernel that was loaded safely cannot reach outside its arguments.

use gridsync::*;

use crate::harness::*;

#[test]
fn accesses_past_a_view_read_zero_and_write_nothing() -> Outcome {
    on_device(|device, stream| {
        let kernel = device.kernel(glsl(
            "layout(local_size_x = 8) in;
             struct Pair { uint low, high; };
             layout(binding = 0) buffer Pairs { Pair pairs[]; };
             layout(binding = 1) buffer Seen { uint seen[]; };
             layout(push_constant) uniform P { int start; };
             void main() {
                 uint thread = gl_LocalInvocationIndex;
                 int i = start + int(thread);
                 bool both = pairs[i].low > 0 && pairs[i].high > 0;
                 seen[thread] = uint(both) + atomicAdd(pairs[i].low, 1) + 1000 * pairs.length();
                 for (int turn = 0; turn < 2; pairs[i].high += 1) turn++;
             }",
        ))?;
        let (mut memory, mut seen) = (stream.upload(&[[10u32; 2]; 96])?, stream.zeros::<u32>(8)?);
        for (view, start, expected) in [
            (32..35, 0, [3011, 3011, 3011, 3000, 3000, 3000, 3000, 3000]),
            (32..35, -20, [3000; 8]),
            (32..35, 100_000_000, [3000; 8]),
            (32..32, 0, [0; 8]),
        ] {
            stream.launch(&kernel, Grid::groups(1), (memory.slice_mut(view)?, &mut seen, start))?;
            assert_eq!(stream.download(&seen)?, expected, "from {start}");
        }
        let mut expected = [[10; 2]; 96];
        expected[32..35].fill([11, 12]);
        assert_eq!(stream.download(&memory)?, expected);
        Ok(())
    })
}

#[test]
fn wild_indices_are_clamped() -> Outcome {
    on_device(|device, stream| {
        let kernel = device.kernel(glsl(
            "layout(binding = 0) buffer Out { uint results[]; };
             layout(push_constant) uniform P { int wild; uint table[3]; };
             shared uint tile[2][4];
             uint global[6];
             const uint CONSTANTS[2] = {5, 6};
             void set(inout uint target[5], int at) { target[at] = 3; }
             void main() {
                 uint own[5];
                 mat2 matrix = mat2(0);
                 tile[wild][wild] = 1; global[wild] = 2; set(own, wild); matrix[wild][wild] = 4;
                 results[0] = tile[1][3]; results[1] = global[5]; results[2] = own[4]; results[3] = uint(matrix[1][1]);
                 results[4] = CONSTANTS[wild]; results[5] = table[wild]; results[6] = (uvec2(0, 7) + table[0])[wild];
             }",
        ))?;
        for wild in [5, -1, 100_000_000, i32::MAX, i32::MIN] {
            let mut results = stream.zeros::<u32>(7)?;
            stream.launch(&kernel, Grid::groups(1), (&mut results, wild, [1u32, 0, 7]))?;
            assert_eq!(stream.download(&results)?, [1, 2, 3, 4, 6, 7, 8], "{wild}");
        }
        Ok(())
    })
}

/// Each index looks small where it is first set.
#[test]
fn an_index_that_only_seems_to_fit_is_clamped() -> Outcome {
    on_device(|device, stream| {
        let kernel = device.kernel(glsl(
            "layout(local_size_x = 2) in;
             layout(binding = 0) buffer Out { uint results[]; };
             layout(push_constant) uniform P { uint wild; };
             const uint TABLE[4] = {10, 11, 12, 13};
             uint global = 1;
             void spoil(inout uint index) { index = wild; global = wild; }
             uint same(const uint index) { return index; }
             void main() {
                 uint passed = 1, looped = 0, carried = 1, few[2] = {0, 1}, two = gl_LocalInvocationIndex | 2;
                 uvec2 pair = uvec2(1, 4000);
                 spoil(passed);
                 for (uint turn = 0; turn < 50; turn++) looped += 1;
                 few[wild % 2] = wild;
                 uaddCarry(wild, ~0u, carried);
                 if (gl_LocalInvocationIndex != 0) return;
                 results[0] = TABLE[passed]; results[1] = TABLE[global]; results[2] = TABLE[looped];
                 results[3] = TABLE[few[wild % 2]]; results[4] = TABLE[pair[min(wild, 1)]];
                 results[5] = TABLE[same(0) + same(wild)]; results[6] = TABLE[wild % 4 - 4];
                 results[7] = TABLE[(wild | 3) % 4 + carried]; results[8] = TABLE[(uvec2(wild) / uvec2(0x7fffffff, 1)).y];
                 results[9] = TABLE[two * 2];
             }",
        ))?;
        for wild in [4u32, 100_000_001, 0x8000_0000] {
            let mut results = stream.zeros::<u32>(10)?;
            stream.launch(&kernel, Grid::groups(1), (&mut results, wild))?;
            assert_eq!(stream.download(&results)?, [13; 10], "{wild}");
        }
        Ok(())
    })
}

#[test]
fn raw_spirv_cannot_be_smuggled_into_glsl() {
    let body = "#extension GL_EXT_spirv_intrinsics : require\nspirv_instruction(id = 0) void nop();\nvoid main() { nop(); }";
    assert_error(Shader::compile(glsl(body)), &["intrinsics", "unchecked"]);
    assert_error(
        Shader::compile(glsl(&body.replace("GL_EXT_spirv_intrinsics : require", "all : warn"))),
        &["intrinsics"],
    );
}
