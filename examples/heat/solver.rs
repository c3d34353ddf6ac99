//! The host's side of `heat.comp`.

use gridsync::{Buffer, DeviceInfo, Grid, GridLoop, LoopRun, Result, Source, Stream};

/// The side in cells of an invocation's block, and so the steps that one exchange serves.
pub const BLOCK: u32 = 4;
/// The share of a cell's heat that goes to each neighbour in a step. Above a quarter it is unstable.
pub const RATE: f32 = 0.2;

const SMALLEST_SIDE: u32 = 4;

pub struct Heat {
    /// Row by row, as the latest run left them.
    pub cells: Buffer<f32>,
    size: [u32; 2],
    steps: GridLoop,
}

/// The side in blocks of a tile and its ring: the smallest that leaves each tile a compute unit, if any does.
fn tile_side(device: &DeviceInfo, size: [u32; 2]) -> u32 {
    // Each block puts four vectors in shared memory, of which the library needs a little.
    let most_blocks =
        ((device.limits.shared_bytes - 1024) / 64).min(device.limits.workgroup_size[0]);
    let largest = most_blocks.min(device.limits.workgroup_invocations).isqrt();
    let units = device.compute_units.unwrap_or(64) as usize;
    let fits = |&side: &u32| tiles(size, side).iter().product::<usize>() <= units;
    (SMALLEST_SIDE..=largest).find(fits).unwrap_or(largest)
}

fn tiles(size: [u32; 2], side: u32) -> [usize; 2] {
    size.map(|cells| cells.div_ceil(BLOCK * (side - 2)) as usize)
}

impl Heat {
    pub fn new(stream: &Stream, size: [u32; 2], cells: &[f32]) -> Result<Self> {
        let side = tile_side(stream.device().info(), size);
        let source = Source::glsl(include_str!("heat.comp")).named("heat");
        let kernel =
            stream.device().kernel(source.specialise("SIDE", side).specialise(1, side * side))?;
        let steps = stream.grid_loop(&kernel, Grid::groups(tiles(size, side)))?;
        Ok(Self { cells: stream.upload(cells)?, size, steps })
    }

    /// Queues this many more steps. The run counts [`BLOCK`] of them as one.
    pub fn advance(&mut self, stream: &Stream, steps: u32) -> Result<LoopRun> {
        stream.run_loop(
            &mut self.steps,
            steps.div_ceil(BLOCK).into(),
            (&mut self.cells, self.size, RATE, steps),
        )
    }
}
