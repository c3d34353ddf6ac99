//! A grid loop with an input and an output for each step, which pauses for snapshots and goes on.

mod on_cpu;
#[path = "../picture/mod.rs"]
mod picture;
mod solver;

use std::path::PathBuf;

use clap::{Parser, value_parser};
use gridsync::Device;

use solver::{Survey, Wave, ricker};

/// Send a pulse through a cube, and draw what it does and what a line of receivers hears
#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 72, value_parser = value_parser!(u32).range(1..=1024))]
    side: u32,
    #[arg(long, default_value_t = 4, value_parser = value_parser!(u32).range(1..=1000))]
    snapshots: u32,
    /// Steps from one snapshot to the next
    #[arg(long, default_value_t = 50, value_parser = value_parser!(u32).range(1..=1000))]
    every: u32,
    /// Where to write the pictures
    #[arg(long, value_name = "DIRECTORY", default_value = "wave")]
    out: PathBuf,
}

fn main() -> anyhow::Result<()> {
    let Options { side, snapshots, every, out } = Options::parse();
    std::fs::create_dir_all(&out)?;
    let stream = Device::new()?.stream()?;
    let (survey, wavelet) = (Survey::of_cube(side), ricker((snapshots * every) as usize));
    let mut wave = Wave::new(&stream, survey, &wavelet)?;

    let plane = (side * side) as usize;
    let through_source = survey.source[2] as usize * plane;
    for _ in 0..snapshots {
        let report = wave.advance(&stream, every.into())?.wait()?;
        let path = out.join(format!("step-{:04}.png", report.next_step));
        picture::save(
            &path,
            side,
            &stream.download(wave.field.slice(through_source..through_source + plane)?)?,
        )?;
        println!("{}: {report}", path.display());
    }

    let traces = stream.download(&wave.traces)?;
    picture::save(&out.join("traces.png"), side, &traces)?;
    on_cpu::check_traces(survey, &wavelet, &traces)?;
    println!("{} steps on {}; the traces match the CPU", wavelet.len(), stream.device().info());
    Ok(())
}
