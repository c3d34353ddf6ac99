//! A grid loop whose tiles share one queue, and which runs for as long as the data says.

mod search;

use clap::{Parser, value_parser};
use gridsync::Device;

use search::{Graph, Search, UNREACHED};

/// Find the distances from the centre of a square maze
#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 400, value_parser = value_parser!(u32).range(1..=8192))]
    side: u32,
}

fn main() -> anyhow::Result<()> {
    let side = Options::parse().side;
    let stream = Device::new()?.stream()?;
    let maze = Graph::lattice(side, |vertex| fastrand::Rng::with_seed(vertex.into()).f32() > 0.3);
    let centre = side / 2 * (side + 1);

    let mut search = Search::new(&stream, &maze)?;
    let report = search.start_from(&stream, centre)?.wait()?;

    let distances = stream.download(&search.distances)?;
    anyhow::ensure!(
        distances == maze.distances_on_cpu(centre),
        "the distances differ from the CPU's"
    );
    let reached = distances.iter().filter(|&&distance| distance != UNREACHED).count();
    println!(
        "{reached} of {} vertices reached on {}: {report}",
        distances.len(),
        stream.device().info()
    );
    println!("the distances match the CPU");
    Ok(())
}
