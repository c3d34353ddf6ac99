//! Hand-offs that read stale values on a GPU if a release fence is missing. Software drivers cannot show that.

use gridsync::*;

use crate::grid_loop::{new_loop, quickest};
use crate::harness::*;

/// An invocation's cells, and their spacing. Which of these shows a missing fence varies.
const SHAPES: [(u32, u32); 3] = [(1, 1), (8, 32), (4, 256)];

/// One launch of `ping_pong.comp`.
struct Game<'a> {
    stream: &'a Stream,
    kernel: &'a Kernel,
    tally: &'a mut Buffer<u32>,
    pairs: usize,
    /// The elements that a pair's cells span.
    span: usize,
    cells_each: u32,
    spacing: u32,
    rounds: u32,
}

impl Game<'_> {
    fn args<'a>(&'a mut self, cells: impl Into<Arg<'a>>) -> impl Args<'a> {
        (cells.into(), &mut *self.tally, self.cells_each, self.spacing, self.rounds)
    }
}

/// Plays in each shape, with one pair and with enough to load a large GPU's memory system.
fn check_hand_offs(by: &str, play: impl Fn(&mut Game<'_>) -> Result<()>) -> Outcome {
    on_own_device(std::convert::identity, |device, stream| {
        let threads = scaled(device, 32, 256);
        let kernel = &device.kernel(
            Source::glsl(include_str!("shaders/ping_pong.comp"))
                .define(by, "")
                .specialise(0, threads),
        )?;
        let (most_pairs, launches, rounds) = scaled(device, (2, 1, 10), (264, 2, 500));
        let can_pair = device.info().progress == Progress::Fair && !is_software(device);
        for (pairs, (cells_each, spacing)) in
            [1, most_pairs].into_iter().flat_map(|pairs| SHAPES.map(|shape| (pairs, shape)))
        {
            for _ in 0..launches {
                let (tally, span) =
                    (&mut stream.zeros(11)?, (threads * cells_each * spacing) as usize);
                play(&mut Game {
                    stream,
                    kernel,
                    tally,
                    pairs,
                    span,
                    cells_each,
                    spacing,
                    rounds,
                })?;
                let [stale, checks, players, ..] = stream.download(&*tally)?[..] else {
                    unreachable!()
                };
                // A channel has no pairs, so it counts none.
                let played = if players == 0 { pairs as u32 } else { players.div_ceil(2) };
                assert_eq!(
                    (stale, checks),
                    (0, played * rounds),
                    "{pairs} pairs, {cells_each} by {spacing}"
                );
                assert!(players != 1 || !can_pair, "nothing was handed over");
            }
        }
        Ok(())
    })
}

#[test]
fn a_flag_releases_what_was_written() -> Outcome {
    check_hand_offs("BY_FLAG", |game| {
        let Game { stream, kernel, pairs, span, .. } = *game;
        let mut flag = stream.flag::<u32>(pairs * span, 32 * pairs)?;
        stream.launch(kernel, Grid::resident(2 * pairs), game.args(&mut flag))
    })
}

#[test]
fn a_channel_consumes_what_was_produced() -> Outcome {
    check_hand_offs("BY_CHANNEL", |game| {
        let Game { stream, kernel, pairs, span, rounds, .. } = *game;
        let mut channel = stream.channel::<u32>(pairs, span)?;
        stream.launch(kernel, Grid::groups(pairs * rounds as usize), game.args(&mut channel))
    })
}

#[test]
fn a_loops_barrier_releases_what_was_written() -> Outcome {
    check_hand_offs("BY_LOOP", |game| {
        let Game { stream, kernel, pairs, span, rounds, .. } = *game;
        let mut playing =
            new_loop(stream, kernel, 2 * pairs, quickest(stream.device(), 2 * pairs))?;
        let mut cells = stream.zeros::<u32>(pairs * span)?;
        stream.run_loop(&mut playing, rounds.into(), game.args(&mut cells)).map(drop)
    })
}

#[test]
fn the_grid_barrier_releases_what_was_written() -> Outcome {
    check_hand_offs("BY_GRID_BARRIER", |game| {
        let Game { stream, kernel, pairs, span, .. } = *game;
        let mut cells = stream.zeros::<u32>(pairs * span)?;
        stream.launch(kernel, Grid::resident(2 * pairs), game.args(&mut cells))
    })
}
