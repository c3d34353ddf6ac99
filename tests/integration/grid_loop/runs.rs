//! Runs: their arguments, how they end, and their place among other work.

use std::time::{Duration, Instant};

use super::stencil::{self, Stencil};
use super::*;

/// Each step adds its input to what every invocation holds, and logs the total from before it.
const ACCUMULATE: &str = "
    #define GS_EXCHANGES GS_SUM(uint, total, 0)
    #define GS_STOP_WHEN is_enough
    #include <gridsync/grid_loop.glsl>
    layout(local_size_x = 40) in;
    layout(binding = 0) readonly buffer Inputs { uint inputs[]; };
    layout(binding = 1) buffer Log { uint logged[]; };
    layout(binding = 2) buffer Tally { uint ends, last_total, next_step; };
    layout(binding = 3) uniform Limit { uint limit; };
    uint held;
    bool is_last = gs_tile() == gs_tiles() - 1 && gl_LocalInvocationIndex == 39;
    bool is_enough() { return total() > limit; }
    void gs_begin() { held = 1; gs_contribute(total, held); }
    void gs_phase(uint phase) {
        if (is_last) logged[gs_step_in_run()] = total();
        held += inputs[gs_step_in_run()];
        gs_contribute(total, held);
    }
    void gs_end() {
        if (gl_LocalInvocationIndex == 0) atomicAdd(ends, 1);
        if (is_last) { last_total = total(); next_step = gs_step(); }
    }";

/// The loop of `ACCUMULATE`, and what the host reckons that it has come to.
struct Accumulator {
    grid_loop: GridLoop,
    tiles: u32,
    total: u32,
    next_step: u64,
}

impl Accumulator {
    fn new(
        stream: &Stream,
        kernel: &Kernel,
        tiles: u32,
        strategy: Option<Strategy>,
    ) -> Result<Self> {
        let grid_loop = new_loop(stream, kernel, tiles as usize, strategy)?;
        Ok(Self { grid_loop, tiles, total: 40 * tiles, next_step: 0 })
    }

    /// Runs a step for each input, through misaligned views, and checks all that comes of it.
    fn run(&mut self, stream: &Stream, inputs: &[u32], limit: u32) -> Result<(Ending, u64)> {
        let (mut expected, mut steps) = (vec![0; 1 + inputs.len()], 0);
        while steps < inputs.len() && self.total <= limit {
            expected[1 + steps] = self.total;
            self.total = self.total.wrapping_add(inputs[steps].wrapping_mul(40 * self.tiles));
            steps += 1;
        }
        self.next_step += steps as u64;

        let padded = stream.upload(&[&[0], inputs].concat())?;
        let (mut log, mut tally) = (stream.zeros::<u32>(padded.len())?, stream.zeros::<u32>(3)?);
        let args = (padded.slice(1..)?, log.slice_mut(1..)?, &mut tally, limit);
        let run = stream.run_loop(&mut self.grid_loop, inputs.len() as u64, args)?;
        assert_same(&stream.download(&log)?, &expected, &self.grid_loop);
        assert_eq!(stream.download(&tally)?, [self.tiles, self.total, self.next_step as u32]);
        let report = run.wait()?;
        assert_eq!((report.next_step, run.steps()), (self.next_step, report.steps));
        Ok((report.ending, report.steps))
    }
}

#[test]
fn a_loop_stops_on_its_condition_and_resumes_with_a_new_limit() -> Outcome {
    on_device(|device, stream| {
        let kernel = device.kernel(glsl(ACCUMULATE))?;
        for tiles in [1, 2, 133] {
            for strategy in strategies(device, tiles as usize) {
                let mut sums = Accumulator::new(stream, &kernel, tiles, strategy)?;
                let mut run =
                    |steps, until: u32| sums.run(stream, &vec![1; steps], 40 * tiles * until);
                assert_eq!(run(100, 0)?, (Ending::Stopped, 0));
                assert_eq!(run(100, 37)?, (Ending::Stopped, 37));
                assert_eq!(run(100, 37)?, (Ending::Stopped, 0));
                assert_eq!(run(0, 0)?, (Ending::Finished, 0));
                assert_eq!(run(3, 40)?, (Ending::Finished, 3));
                assert_eq!(run(100, 41)?, (Ending::Stopped, 1));
            }
        }
        Ok(())
    })
}

#[test]
fn each_step_has_its_input_and_output_while_integer_sums_wrap() -> Outcome {
    on_device(|device, stream| {
        let kernel = device.kernel(glsl(ACCUMULATE))?;
        for tiles in [1, 2, 133, 400] {
            for strategy in strategies(device, tiles as usize) {
                let is_quick = strategy
                    .map_or(tiles <= 2 && device.info().progress == Progress::Fair, |it| {
                        it == Strategy::Resident
                    });
                // Enough for the running totals of one slice to overflow, even with one tile.
                let steps = if is_quick { 50_000 } else { 20 };
                let mut sums = Accumulator::new(stream, &kernel, tiles, strategy)?;
                sums.grid_loop.set_slice(Duration::from_millis(200));
                sums.next_step = (1 << 32) - 11;
                sums.grid_loop.restart_at(sums.next_step);
                let ended = sums.run(stream, &random(2, steps), u32::MAX)?;
                assert_eq!(ended, (Ending::Finished, steps as u64));
            }
        }
        Ok(())
    })
}

/// Keeps a test that fails from leaving an endless run behind.
struct Endless(LoopRun);

impl Drop for Endless {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

#[test]
fn an_endless_run_shows_its_progress_and_can_be_cancelled_and_resumed() -> Outcome {
    on_device(|device, stream| {
        let kernel = stencil::kernel(device)?;
        for strategy in strategies(device, 2) {
            let mut stencil = Stencil::new(stream, &kernel, 2, strategy)?;
            let (Endless(run), start) = (&Endless(stencil.run(stream, u64::MAX)?), Instant::now());
            while run.steps() < 100 && start.elapsed() < PATIENCE {
                assert_eq!(run.wait_timeout(Duration::from_millis(1))?, None);
            }
            let seen = run.steps();
            run.cancel();
            let report = run.wait()?;
            assert!(
                report.ending == Ending::Cancelled && (100..=report.steps).contains(&seen),
                "{report}"
            );
            stencil.check(stream, 0..report.steps, 1)?;
            stencil.run(stream, 7)?;
            stencil.check(stream, 0..report.steps + 7, 2)?;
        }
        Ok(())
    })
}

#[test]
fn a_run_cancelled_before_it_starts_only_begins_and_ends() -> Outcome {
    on_own_device(std::convert::identity, |device, stream| {
        let mut stencil = Stencil::new(stream, &stencil::kernel(device)?, 2, None)?;
        let gate = Gate::close(stream)?;
        let run = stencil.run(stream, 1000)?;
        run.cancel();
        drop(gate);
        let report = run.wait()?;
        assert_eq!((report.ending, report.steps, report.slices), (Ending::Cancelled, 0, 0));
        Ok(stencil.check(stream, 0..0, 1)?)
    })
}

#[test]
fn runs_are_ordered_with_work_on_any_stream_and_outlive_what_is_dropped() -> Outcome {
    on_device(|device, stream| {
        let (tiles, steps) = scaled(device, (3, 50), (133, 5000));
        let (kernel, others) = (stencil::kernel(device)?, [device.stream()?, device.stream()?]);
        let mut stencil = Stencil::new(stream, &kernel, tiles, None)?;
        let (mut expected, mut copies) = (stencil::start(tiles), Vec::new());
        let mut last_run = None;
        for turn in 0..6 {
            let [runner, copier] = [turn, turn + 1].map(|at| &others[at as usize % 2]);
            if turn == 3 {
                expected.reverse();
                copier.upload_into(&expected, &mut stencil.cells)?;
                stencil.grid_loop.restart_at(turn * steps);
            }
            last_run = Some(stencil.run(runner, steps)?);
            let mut copy = copier.zeros(expected.len())?;
            copier.copy(&stencil.cells, &mut copy)?;
            expected = stencil::on_host(expected, turn * steps..(turn + 1) * steps);
            copies.push((copy, expected.clone()));
        }
        drop((stencil, kernel, others));
        // These would take the loop's memory, if it were free too soon.
        for bytes in (4..20).map(|log| 1 << log) {
            stream.fill(&mut stream.zeros::<u32>(bytes / 4)?, !0)?;
        }
        for (turn, (copy, expected)) in copies.iter().enumerate() {
            assert_same(&stream.download(copy)?, expected, turn);
        }
        assert_eq!(last_run.unwrap().wait()?.next_step, 6 * steps);
        Ok(())
    })
}
