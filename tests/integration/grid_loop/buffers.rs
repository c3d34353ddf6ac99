//! Phases that read what earlier phases wrote to a buffer.

use super::*;

/// Each phase makes one half of the cells from the other. An invocation reads the same cell in every
/// step, so a cache that was not kept coherent would give it an old value.
const SHUFFLE: &str = "
    #define GS_PHASES 2
    #include <gridsync/grid_loop.glsl>
    layout(local_size_x = LANES) in;
    layout(binding = 0) buffer Cells { uint cells[]; };
    layout(push_constant) uniform P { uint reach; };
    void gs_begin() {}
    void gs_phase(uint phase) {
        uint len = LANES * gs_tiles(), own = LANES * gs_tile() + gl_LocalInvocationIndex;
        uint other = ((own ^ (LANES - 1)) + LANES * reach) % len;
        cells[(1 - phase) * len + own] = 3 * cells[phase * len + other] + gs_step();
    }
    void gs_end() {}";

/// `reach` is how many tiles away the cells are read.
fn check_shuffle(source: Source, reach: usize) -> Outcome {
    on_own_device(std::convert::identity, |device, stream| {
        let (lanes, steps) = scaled(device, (32, 10), (128, 2000));
        let kernel = device.kernel(source.define("LANES", lanes))?;
        for tiles in [1, 2, 133, 400] {
            let (len, start) = (lanes * tiles, random::<u32>(4, 2 * lanes * tiles));
            let mut expected = start.clone();
            for (step, phase) in (0..steps).flat_map(|step| [(step, 0), (step, 1)]) {
                for own in 0..len {
                    let read = expected[phase * len + ((own ^ (lanes - 1)) + lanes * reach) % len];
                    expected[(1 - phase) * len + own] = read.wrapping_mul(3).wrapping_add(step);
                }
            }
            for strategy in strategies(device, tiles) {
                let (mut shuffle, mut cells) =
                    (new_loop(stream, &kernel, tiles, strategy)?, stream.upload(&start)?);
                stream.run_loop(&mut shuffle, steps.into(), (&mut cells, reach as u32))?;
                assert_same(&stream.download(&cells)?, &expected, (tiles, strategy));
            }
        }
        Ok(())
    })
}

#[test]
fn after_a_barrier_tiles_see_each_others_writes() -> Outcome {
    // With a float total beside it, the second barrier takes the all-reduce's other path.
    let exchanges = "GS_BARRIER(0) GS_BARRIER(1) GS_SUM(float, nothing, 1)";
    check_shuffle(glsl(SHUFFLE).define("GS_EXCHANGES", exchanges), 67)
}

#[test]
fn a_tile_sees_its_own_writes_without_one() -> Outcome {
    check_shuffle(glsl(SHUFFLE), 0)
}
