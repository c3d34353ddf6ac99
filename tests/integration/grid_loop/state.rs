//! Tile state: variables keep their values, wherever the loop keeps them meanwhile.

use super::*;

const TILES: u32 = 2;
const STEPS_IN_RUN: u32 = 5;

/// Runs a loop twice under each strategy, and compares the one buffer that it fills.
fn check_two_runs(stream: &Stream, kernel: &Kernel, pushed: &[u32], expected: &[u32]) -> Outcome {
    for strategy in strategies(stream.device(), TILES as usize) {
        let mut grid_loop = new_loop(stream, kernel, TILES as usize, strategy)?;
        let mut numbers = stream.zeros::<u32>(expected.len())?;
        for _ in 0..2 {
            let mut args = vec![Arg::from(&mut numbers)];
            args.extend(pushed.iter().map(|&value| Arg::from(value)));
            stream.run_loop(&mut grid_loop, STEPS_IN_RUN.into(), args)?;
        }
        assert_same(&stream.download(&numbers)?, expected, (grid_loop, strategy));
    }
    Ok(())
}

fn numbers_source(size: [u32; 3]) -> Source {
    shaped(include_str!("state.comp"), size)
}

/// The kernel visits this many private scalars, and then this many shared ones.
fn check_numbers(stream: &Stream, kernel: &Kernel, private: u32, shared: u32) -> Outcome {
    let (scalars, threads) = (private + shared, kernel.interface().workgroup_size.iter().product());
    let number = |at: u32| {
        let (tile, lane, scalar) = (at / scalars / threads, at / scalars % threads, at % scalars);
        let first = (31 * tile + if scalar < private { 7 * lane } else { 0 } + scalar) % 101;
        (0..2 * STEPS_IN_RUN).fold(first, |number, step| (5 * number + step) % 101)
    };
    let expected: Vec<u32> = (0..TILES * threads * scalars).map(number).collect();
    check_two_runs(stream, kernel, &[scalars, threads], &expected)
}

#[test]
fn variables_of_every_shape_are_kept_in_tiles_of_any_shape() -> Outcome {
    on_device(|device, stream| {
        for size in [[13, 3, 1], [3, 2, 5]] {
            check_numbers(stream, &device.kernel(numbers_source(size))?, 330, 79)?;
        }
        Ok(())
    })
}

#[test]
fn wide_and_narrow_numbers_are_kept() -> Outcome {
    on_device(|device, stream| {
        for (name, unit, needs) in [
            ("double", "4294967297.0lf", Some(Feature::Float64)),
            ("int64_t", "~(int64_t(1) << 32)", Some(Feature::Int64)),
            ("uint16_t", "601", None),
            ("int8_t", "-1", None),
            ("float16_t", "-1", None),
        ] {
            let source =
                numbers_source([11, 1, 1]).named(name).define("NUMBER", name).define("UNIT", unit);
            match device.kernel(source) {
                Ok(kernel) => check_numbers(stream, &kernel, 4, 38)?,
                refusal => {
                    assert!(needs.is_none_or(|feature| !device.info().has(feature)), "{refusal:?}");
                    assert_error(refusal, &["is not supported", "capability"]);
                }
            }
        }
        Ok(())
    })
}

#[test]
fn a_variable_is_kept_however_it_is_written() -> Outcome {
    on_device(|device, stream| {
        let kernel = device.kernel(glsl(
            "#include <gridsync/grid_loop.glsl>
             layout(local_size_x = 5) in;
             layout(binding = 0) buffer Numbers { uint numbers[][8]; };
             uint never_written = 10 + gs_tile(), initialised = 100, set_once, by_reference, carry, spoilt_by_end;
             float whole;
             bool is_odd;
             shared uint by_atomic, scratch_swap[5];
             void add(inout uint to, uint amount) { to += amount; }
             void gs_begin() {
                 set_once = 20 + gs_tile();
                 by_reference = spoilt_by_end = 0;
                 is_odd = false;
                 if (gl_LocalInvocationIndex == 0) by_atomic = 0;
             }
             void gs_phase(uint phase) {
                 scratch_swap[gl_LocalInvocationIndex] = gl_LocalInvocationIndex;
                 barrier();
                 add(by_reference, scratch_swap[4 - gl_LocalInvocationIndex]);
                 atomicAdd(by_atomic, 1);
                 modf(float(gs_step()) + 0.5, whole);
                 uaddCarry(~0u, gs_step(), carry);
                 is_odd = !is_odd;
                 initialised++;
                 spoilt_by_end++;
             }
             void gs_end() {
                 if (gl_LocalInvocationIndex != 0) return;
                 numbers[gs_tile()] = uint[](never_written, initialised, set_once, by_reference, by_atomic,
                                             uint(whole), carry + uint(is_odd), spoilt_by_end);
                 spoilt_by_end = 1000;
             }",
        ))?;
        let steps = 2 * STEPS_IN_RUN;
        let of_tile =
            |tile| [10 + tile, 100 + steps, 20 + tile, 4 * steps, 5 * steps, steps - 1, 1, steps];
        check_two_runs(stream, &kernel, &[], &Vec::from_iter((0..TILES).flat_map(of_tile)))
    })
}

#[test]
fn a_variable_initialised_from_a_buffer_does_not_follow_it() -> Outcome {
    on_device(|device, stream| {
        let kernel = device.kernel(glsl(
            "#include <gridsync/grid_loop.glsl>
             layout(binding = 0) buffer Numbers { uint numbers[]; };
             uint stride = numbers[gs_tile()] + 1;
             void gs_begin() {}
             void gs_phase(uint phase) { numbers[gs_tile()] += stride; }
             void gs_end() {}",
        ))?;
        check_two_runs(stream, &kernel, &[], &[2 * STEPS_IN_RUN; TILES as usize])
    })
}
