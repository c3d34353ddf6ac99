//! A phase that runs while the totals of the one before travel.

use gridsync::*;

use crate::harness::*;

/// Each tile mixes its neighbour's value with the highest and the sum of all. `SEEN` is what the middle phase reads.
fn mixer(seen: &str) -> Source {
    glsl(
        "layout(local_size_x = 32) in;
         #define GS_PHASES 3
         #define GS_OVERLAPPED_PHASE 1
         #define GS_MAILBOX_WORDS 1
         #define GS_EXCHANGES GS_MAX(uint, highest, 0) GS_SUM(uint, total, 1)
         #include <gridsync/grid_loop.glsl>
         layout(binding = 0) buffer Values { uint values[]; };
         uint value;
         void gs_begin() { value = values[gs_tile()]; }
         void gs_phase(uint phase) {
             if (phase == 0) {
                 gs_contribute(highest, value);
                 if (gl_LocalInvocationIndex == 0) gs_send(0, value);
             } else if (phase == 1) {
                 value = 3 * gs_receive((gs_tile() + 1) % gs_tiles(), 0) + SEEN;
                 gs_contribute(total, value);
             } else {
                 value ^= highest() + (total() >> 3);
             }
         }
         void gs_end() { if (gl_LocalInvocationIndex == 0) values[gs_tile()] = value; }",
    )
    .define("SEEN", seen)
}

fn step_on_cpu(values: Vec<u32>) -> Vec<u32> {
    let mut next: Vec<u32> =
        values.iter().map(|value| value.wrapping_mul(3).wrapping_add(1)).collect();
    next.rotate_left(1);
    let total = next.iter().fold(0u32, |total, value| total.wrapping_add(value.wrapping_mul(32)));
    let mix = values.iter().max().unwrap().wrapping_add(total >> 3);
    next.into_iter().map(|value| value ^ mix).collect()
}

#[test]
fn its_mail_and_both_phases_totals_arrive() -> Outcome {
    on_device(|device, stream| {
        let kernel = device.kernel(mixer("1"))?;
        for (tiles, steps) in scaled(device, [(2, 300), (9, 20)], [(132, 20_000), (400, 2000)]) {
            for strategy in [None, Some(Strategy::Split)] {
                let (start, mut mixing) =
                    (random::<u32>(7, tiles), stream.grid_loop(&kernel, Grid::groups(tiles))?);
                let mut values = stream.upload(&start)?;
                mixing.set_strategy(strategy);
                stream.run_loop(&mut mixing, steps, &mut values)?;
                assert_same(
                    &stream.download(&values)?,
                    &(0..steps).fold(start, |values, _| step_on_cpu(values)),
                    (tiles, strategy),
                );
            }
        }
        Ok(())
    })
}

#[test]
fn reading_a_total_that_is_on_its_way_is_an_error() -> Outcome {
    on_device(|device, stream| {
        let kernel = device.kernel(mixer("highest()"))?;
        for strategy in [None, Some(Strategy::Split)] {
            let mut mixing = stream.grid_loop(&kernel, Grid::groups(2))?;
            mixing.set_strategy(strategy);
            stream.run_loop(&mut mixing, 3, &mut stream.zeros::<u32>(2)?)?;
            assert_fails(stream, &["GS_OVERLAPPED_PHASE read a total"]);
        }
        Ok(())
    })
}
