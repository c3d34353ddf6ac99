//! However a loop is run and cut into pieces, it gives the same bits.

use std::assert_matches;
use std::time::Duration;

use super::stencil::{self, Stencil};
use super::*;

#[test]
fn strategies_agree_though_a_tile_lags_and_may_change_between_runs() -> Outcome {
    on_device(|device, stream| {
        let kernel = stencil::kernel(device)?;
        for tiles in [1, 2, 133, 400, 100_000] {
            let steps = match tiles {
                100_000 => scaled(device, 2, 50),
                // Several times round the longest ring.
                1 | 2 => scaled(device, 300, 3000),
                _ => scaled(device, 20, 3000),
            };
            let strategies = strategies(device, tiles);
            for &strategy in &strategies {
                let mut stencil = Stencil::new(stream, &kernel, tiles, strategy)?;
                stencil.delay = [0, 30];
                stencil.run(stream, steps)?;
                stencil.check(stream, 0..steps, 1)?;
            }
            let mut stencil = Stencil::new(stream, &kernel, tiles, None)?;
            let (runs, steps) = (2 * strategies.len(), (steps / 8) | 1);
            for &strategy in strategies.iter().cycle().take(runs) {
                stencil.grid_loop.set_strategy(strategy);
                stencil.run(stream, steps)?;
            }
            stencil.check(stream, 0..runs as u64 * steps, runs)?;
        }
        Ok(())
    })
}

#[test]
fn a_loop_may_be_cut_anywhere_and_its_counters_may_wrap() -> Outcome {
    on_device(|device, stream| {
        let (kernel, tiles) = (stencil::kernel(device)?, scaled(device, 2, 133));
        for strategy in strategies(device, tiles) {
            // Mail's tags wrap at the second, and the step number that the kernel sees at the third.
            for first in [0, (1 << 16) - 150, (1 << 32) - 150] {
                for pieces in [&[200][..], &[100, 100], &[0, 150, 0, 1, 49]] {
                    let mut stencil = Stencil::new(stream, &kernel, tiles, strategy)?;
                    stencil.grid_loop.restart_at(first);
                    for &steps in pieces {
                        stencil.run(stream, steps)?;
                    }
                    stencil.check(stream, first..first + 200, pieces.len())?;
                }
            }
            let mut stencil = Stencil::new(stream, &kernel, tiles, strategy)?;
            stencil.grid_loop.set_slice(Duration::ZERO);
            for next_step in [100, 200] {
                let report = stencil.run(stream, 100)?.wait()?;
                assert_eq!((report.slices, report.next_step), (100, next_step));
            }
            stencil.check(stream, 0..200, 2)?;
        }
        Ok(())
    })
}

#[test]
fn steps_that_suddenly_become_slow_still_end_right() -> Outcome {
    on_device(|device, stream| {
        let (kernel, tiles) = (stencil::kernel(device)?, scaled(device, 2, 133));
        let (quick, slow, polls) = scaled(device, (500, 300, 20_000), (20_000, 2000, 500));
        for strategy in strategies(device, tiles) {
            let mut stencil = Stencil::new(stream, &kernel, tiles, strategy)?;
            stencil.grid_loop.set_slice(Duration::from_millis(2));
            stencil.delay = [quick as u32, polls];
            assert_eq!(stencil.run(stream, quick + slow)?.wait()?.steps, quick + slow);
            stencil.check(stream, 0..quick + slow, 1)?;
        }
        Ok(())
    })
}

#[test]
fn a_report_says_how_the_steps_were_taken_and_why() -> Outcome {
    on_own_device(std::convert::identity, |device, stream| {
        let kernel = stencil::kernel(device)?;
        let split_because = |tiles, strategy| -> Result<_> {
            let report = Stencil::new(stream, &kernel, tiles, strategy)?.run(stream, 5)?.wait()?;
            assert_eq!((report.ending, report.steps, report.next_step), (Ending::Finished, 5, 5));
            assert!((1..=5).contains(&report.slices) && !report.longest_slice.is_zero());
            let (expected, words) = match report.split_because {
                Some(reason) => ((0, Strategy::Split), format!("split because {reason}")),
                None => ((5, Strategy::Resident), "resident".into()),
            };
            assert_eq!((report.resident_steps, report.strategy()), expected);
            assert!(report.to_string().ends_with(&words), "{report}");
            Ok(report.split_because)
        };
        assert_eq!(split_because(1, Some(Strategy::Split))?, Some(SplitReason::Demanded));
        if device.info().progress == Progress::None {
            assert_eq!(split_because(1, None)?, Some(SplitReason::NoProgressPromise));
            return Ok(());
        }
        assert_eq!(split_because(1, None)?, None);
        assert_eq!(split_because(4096, None)?, Some(SplitReason::TooManyTiles { most: 4095 }));
        Ok(())
    })
}

#[test]
fn without_a_promise_of_progress_a_loop_is_split() -> Outcome {
    on_own_device(DeviceOptions::without_progress, |device, stream| {
        let mut stencil =
            Stencil::new(stream, &stencil::kernel(device)?, 133, Some(Strategy::Resident))?;
        let refusal = Error::NotResident { kernel: "stencil".into(), demanded: 133, resident: 0 };
        assert_eq!(stencil.run(stream, 20)?.wait(), Err(refusal.clone()));
        assert_eq!(stream.recover()?, Some(refusal));
        stencil.grid_loop.set_strategy(None);
        let report = stencil.run(stream, 20)?.wait()?;
        assert_eq!(report.split_because, Some(SplitReason::NoProgressPromise));
        Ok(stencil.check(stream, 0..20, 1)?)
    })
}

#[test]
fn tiles_that_cannot_fit_are_refused_residence_and_go_on_split() -> Outcome {
    on_own_device(std::convert::identity, |device, stream| {
        const TILES: u32 = 4000;
        // No device holds this much shared memory at once.
        let kernel = device.kernel(glsl(
            "#include <gridsync/grid_loop.glsl>
             layout(local_size_x = 4) in;
             layout(binding = 0) buffer Counts { uint counts[]; };
             shared uint scratch_room[3900];
             uint count;
             void gs_begin() { count = gs_tile(); }
             void gs_phase(uint phase) {
                 scratch_room[(gs_tile() + gl_LocalInvocationIndex) % 3900] = count + 1;
                 barrier();
                 count = scratch_room[(gs_tile() + (gl_LocalInvocationIndex ^ 1)) % 3900];
             }
             void gs_end() { if (gl_LocalInvocationIndex == 0) counts[gs_tile()] = count; }",
        ))?;
        let mut counts = stream.zeros::<u32>(TILES as usize)?;
        let mut counting = new_loop(stream, &kernel, TILES as usize, None)?;
        for done in [3, 6] {
            counting.set_strategy(Some(Strategy::Resident));
            stream.run_loop(&mut counting, 3, &mut counts)?;
            let error = stream.recover()?;
            assert_matches!(
                error,
                Some(Error::NotResident { demanded: TILES, resident: ..TILES, .. })
            );

            counting.set_strategy(None);
            let report = stream.run_loop(&mut counting, 3, &mut counts)?.wait()?;
            match report.split_because {
                Some(SplitReason::DidNotFit { started }) => assert!((1..TILES).contains(&started)),
                _ => assert_eq!(device.info().progress, Progress::None, "{report}"),
            }
            assert_same(&stream.download(&counts)?, &Vec::from_iter(done..done + TILES), done);
        }
        Ok(())
    })
}

#[test]
fn a_very_long_run_ends_right() -> Outcome {
    on_own_device(std::convert::identity, |device, stream| {
        let tiles = scaled(device, 1, 8);
        let strategy = quickest(device, tiles);
        let steps = if strategy.is_some() { scaled(device, 200_000, 10_000_000) } else { 3000 };
        let mut stencil = Stencil::new(stream, &stencil::kernel(device)?, tiles, strategy)?;
        let report = stencil.run(stream, steps)?.wait()?;
        eprintln!("{report}; the longest slice took {:?}", report.longest_slice);
        Ok(stencil.check(stream, 0..steps, 1)?)
    })
}

#[test]
fn two_loops_and_a_long_kernel_share_the_device() -> Outcome {
    on_own_device(std::convert::identity, |device, stream| {
        let (tiles, steps, groups, rounds) =
            scaled(device, (2, 300, 4, 1000), (400, 30_000, 4096, 1_000_000));
        let churn = device.kernel(glsl(
            "layout(local_size_x = 256) in;
             layout(binding = 0) buffer Values { uint values[]; };
             layout(push_constant) uniform P { uint rounds; };
             void main() {
                 uint value = values[gl_GlobalInvocationID.x];
                 for (uint round = 0; round < rounds; round++) value = (value ^ value >> 7) * 5 + 1;
                 values[gl_GlobalInvocationID.x] = value;
             }",
        ))?;
        let (kernel, others) = (stencil::kernel(device)?, [device.stream()?, device.stream()?]);
        let mut values = stream.zeros::<u32>(256 * groups)?;
        let mut stencils =
            others.each_ref().map(|other| Stencil::new(other, &kernel, tiles, None).unwrap());
        for _ in 0..3 {
            stream.launch(&churn, Grid::groups(groups), (&mut values, rounds))?;
            for (other, stencil) in others.iter().zip(&mut stencils) {
                stencil.run(other, steps)?;
            }
        }
        for (other, stencil) in others.iter().zip(&stencils) {
            stencil.check(other, 0..3 * steps, 3)?;
        }
        let expected = (0..3 * rounds)
            .fold(0u32, |value, _: u32| (value ^ (value >> 7)).wrapping_mul(5).wrapping_add(1));
        assert_same(&stream.download(&values)?, &vec![expected; 256 * groups], "the long kernel");
        Ok(())
    })
}
