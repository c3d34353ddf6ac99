//! Atomics in users' kernels, where a driver's own fall short.

use gridsync::*;

use crate::harness::*;
use crate::sources::foreign_spirv;

const THREADS: u32 = 1 << 16;

#[test]
fn a_minimum_or_maximum_undoes_no_other_atomic() -> Outcome {
    const COUNTS: &str = "#version 450
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer Counts { uint count; int signed_count; };
        layout(push_constant) uniform P { uint turns; };
        void main() {
            uint turn = 0;
            do {
                atomicAdd(count, 1); atomicMin(count, 0xf0000000u); atomicMax(count, 1u);
                atomicAdd(signed_count, -1); atomicMin(signed_count, 5); atomicMax(signed_count, -0x7000000);
            } while (++turn < turns);
        }";
    on_device(|device, stream| {
        let optimised = foreign_spirv(COUNTS, shaderc::EnvVersion::Vulkan1_3, true);
        // SAFETY: it has no index or pointer.
        for source in [Source::glsl(COUNTS), unsafe { Source::spirv(optimised) }] {
            let mut counts = stream.zeros::<u32>(2)?;
            stream.launch(
                &device.kernel(source)?,
                Grid::threads(THREADS as usize),
                (&mut counts, 3u32),
            )?;
            assert_eq!(stream.download(&counts)?, [3 * THREADS, (3 * THREADS).wrapping_neg()]);
        }
        Ok(())
    })
}

#[test]
fn a_minimum_or_maximum_returns_what_it_found() -> Outcome {
    on_device(|device, stream| {
        let kernel = device.kernel(glsl(
            "layout(local_size_x = 64) in;
             struct Cell { uint least, most; int signed_least, signed_most; };
             layout(binding = 0) buffer Cells { Cell cells[]; };
             layout(binding = 1) writeonly buffer Found { Cell found[]; };
             void main() {
                 uint i = gl_GlobalInvocationID.x;
                 found[i] = Cell(atomicMin(cells[i].least, 1u), atomicMax(cells[i].most, 1u),
                     atomicMin(cells[i].signed_least, 1), atomicMax(cells[i].signed_most, 1));
             }",
        ))?;
        let before: Vec<[i32; 4]> = (0..61).map(|i| [i % 5 - 2; 4]).collect();
        let (mut cells, mut found) = (stream.upload(&before)?, stream.zeros::<[i32; 4]>(61)?);
        stream.launch(&kernel, Grid::groups(1), (&mut cells, &mut found))?;
        let after = |&[cell, ..]: &[i32; 4]| {
            let unsigned = cell.cast_unsigned();
            [unsigned.min(1).cast_signed(), unsigned.max(1).cast_signed(), cell.min(1), cell.max(1)]
        };
        assert_eq!(stream.download(&cells)?, before.iter().map(after).collect::<Vec<_>>());
        assert_eq!(stream.download(&found)?, before);
        Ok(())
    })
}

#[test]
fn no_atomic_reaches_past_the_edge_of_an_image() -> Outcome {
    on_device(|device, stream| {
        for (atomic, expected) in [
            ("imageAtomicCompSwap(texels, at, 0, 7)", 7),
            ("imageAtomicExchange(texels, at, 7)", 7),
            ("imageAtomicMax(texels, at, 7)", 7),
            ("imageAtomicAdd(texels, at, 1); imageAtomicMin(texels, at, 9999)", 1000),
        ] {
            let kernel = device.kernel(glsl(&format!(
                "layout(local_size_x = 8, local_size_y = 8) in;
                 layout(binding = 0, r32ui) uniform uimage2D texels;
                 void main() {{ ivec2 at = ivec2(gl_LocalInvocationID.xy) - 2; {atomic}; }}"
            )))?;
            let mut texels = stream.image([3, 2], Format::R32Uint)?;
            stream.launch(&kernel, Grid::groups(1000), &mut texels)?;
            assert_eq!(stream.download_image::<u32>(&texels)?, [expected; 6], "{atomic}");
        }
        Ok(())
    })
}
