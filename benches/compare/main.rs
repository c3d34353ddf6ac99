//! Times gridsync beside CUDA and wgpu on the same device, checking every result.

#[cfg(feature = "wgpu")]
mod adopted;
#[cfg(feature = "wgpu")]
#[path = "../../examples/renderer/bridge.rs"]
mod bridge;
mod chart;
mod cuda;
mod event;
mod first;
mod flag;
mod graph;
mod grid_loop;
#[path = "../../src/bin/gridsync/guard.rs"]
mod guard;
mod image;
mod indirect;
mod languages;
mod launch;
#[path = "../../src/bin/gridsync/output.rs"]
mod output;
mod reduce;
mod report;
#[path = "../../src/bin/gridsync/results.rs"]
mod results;
mod scan;
mod session;
mod sort;
mod sync;
mod transfer;
#[cfg(feature = "wgpu")]
mod wgpu_twin;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Parser;
use gridsync::Device;

use guard::GuardOptions;
use output::OutputFile;
use results::Results;
use session::Session;

/// Time gridsync beside CUDA and wgpu
#[derive(Parser)]
struct Options {
    /// Run only rows whose names start with one of these, or are one of these less a final `$`
    rows: Vec<String>,
    #[command(flatten)]
    guard: GuardOptions,
    /// Draw the README's chart in this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Take the times from a file that --json wrote, and run nothing
    #[arg(long, value_name = "FILE", conflicts_with = "rows")]
    from: Option<PathBuf>,
    /// Shrink the work, to check that the benchmark runs. Its times then mean nothing
    #[arg(long, conflicts_with_all = ["guard", "chart", "from"])]
    smoke: bool,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let chart = options.chart.as_deref().map(OutputFile::create).transpose()?;
    let (guard, results) = match &options.from {
        Some(path) => {
            let results = Results::read(path)?;
            (options.guard.open(&results.device)?, results)
        }
        None => {
            let device = Device::new()?;
            (
                options.guard.open(&device.info().name)?,
                run(Session::new(device, options.rows, options.smoke)?)?,
            )
        }
    };
    let is_quick_enough = guard.judge(&results)?;
    chart
        .map(|file| file.finish(|file| Ok(svg::write(file, &chart::draw(&results)?)?)))
        .transpose()?;
    ensure!(is_quick_enough, "some rows are slower than the baseline");
    Ok(())
}

fn run(mut session: Session) -> Result<Results> {
    for rows in [
        first::rows,
        launch::rows,
        event::rows,
        graph::rows,
        indirect::rows,
        sync::rows,
        flag::rows,
        grid_loop::rows,
        transfer::rows,
        reduce::rows,
        scan::rows,
        sort::rows,
        languages::rows,
        image::rows,
        #[cfg(feature = "wgpu")]
        adopted::rows,
    ] {
        rows(&mut session)?;
    }
    let results = session.finish();
    ensure!(!results.rows.is_empty(), "no row has such a name");
    Ok(results)
}
