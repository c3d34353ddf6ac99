//! How do I take a great many dependent steps quickly? In a grid loop, whose tiles pass halos by mail.

#[path = "../picture/mod.rs"]
mod picture;
mod solver;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::{Parser, value_parser};
use gridsync::Device;
use indicatif::ProgressBar;

use solver::{Heat, RATE};

/// The CPU checks as many of the first steps as come to this many updates of a cell.
const UPDATES_CHECKED: usize = 200_000_000;

/// Let heat spread over a plate, and draw it
#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 640, value_parser = value_parser!(u32).range(1..=1 << 15))]
    width: u32,
    #[arg(long, default_value_t = 480, value_parser = value_parser!(u32).range(1..=1 << 15))]
    height: u32,
    #[arg(long, default_value_t = 1000)]
    steps: u32,
    /// Where to write the picture
    #[arg(long, value_name = "FILE.png", default_value = "heat.png")]
    out: PathBuf,
}

fn main() -> Result<()> {
    let Options { width, height, steps, out } = Options::parse();
    let stream = Device::new()?.stream()?;
    let start = hot_spots(width, height);
    let mut heat = Heat::new(&stream, [width, height], &start)?;

    let checked = steps.min((UPDATES_CHECKED / start.len()).max(1) as u32);
    heat.advance(&stream, checked)?;
    let expected = (0..checked).fold(start, |cells, _| step_on_cpu(&cells, width as usize));
    let worst = stream
        .download(&heat.cells)?
        .iter()
        .zip(expected)
        .map(|(got, expected)| (got - expected).abs())
        .max_by(f32::total_cmp);
    ensure!(worst < Some(1e-4), "a cell is {worst:?} away from the CPU's");
    println!("the first {checked} steps on {} match the CPU", stream.device().info());

    // The loop goes on from where it was.
    let (left, clock) = (steps - checked, Instant::now());
    let (run, bar) = (heat.advance(&stream, left)?, ProgressBar::new(left.into()));
    let report = loop {
        match run.wait_timeout(Duration::from_millis(50))? {
            Some(report) => break report,
            None => bar.set_position(run.steps() * u64::from(heat.depth)),
        }
    };
    bar.finish_and_clear();
    if left > 0 {
        println!(
            "{left} more took {:.2?} each; the loop, at {} to a step, {report}",
            clock.elapsed() / left,
            heat.depth
        );
    }

    picture::save(&out, width, &stream.download(&heat.cells)?)?;
    println!("wrote {}", out.display());
    Ok(())
}

fn hot_spots(width: u32, height: u32) -> Vec<f32> {
    let spots = [(0.3, 0.35, 0.16, 1.0), (0.68, 0.6, 0.22, 0.6), (0.35, 0.78, 0.07, 1.0)];
    let heat_at = |x: f32, y: f32| -> f32 {
        let covering = spots
            .iter()
            .filter(|(spot_x, spot_y, radius, _)| (x - spot_x).hypot(y - spot_y) < *radius);
        covering.map(|spot| spot.3).sum()
    };
    let fraction = |at: u32, of: u32| (at as f32 + 0.5) / of as f32;
    (0..height)
        .flat_map(|y| (0..width).map(move |x| heat_at(fraction(x, width), fraction(y, height))))
        .collect()
}

fn step_on_cpu(cells: &[f32], width: usize) -> Vec<f32> {
    let at = |index: usize| cells.get(index).copied().unwrap_or(0.0);
    let next = |i: usize| {
        let left = if i.is_multiple_of(width) { 0.0 } else { cells[i - 1] };
        let right = if (i + 1).is_multiple_of(width) { 0.0 } else { cells[i + 1] };
        (1.0 - 4.0 * RATE) * cells[i]
            + RATE * ((at(i.wrapping_sub(width)) + at(i + width)) + (left + right))
    };
    (0..cells.len()).map(next).collect()
}
