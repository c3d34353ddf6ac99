//! A one-way stencil of integers and floats, and its twin on the host.

use super::*;

const LANES: usize = 4;

/// A hash, and the bits of a float.
pub type Cell = [u32; 2];

pub fn kernel(device: &Device) -> Result<Kernel> {
    device.kernel(Source::glsl(include_str!("stencil.comp")).named("stencil"))
}

pub fn start(tiles: usize) -> Vec<Cell> {
    random(1, LANES * tiles).into_iter().map(|hash| [hash, 1f32.to_bits()]).collect()
}

pub fn on_host(mut cells: Vec<Cell>, steps: std::ops::Range<u64>) -> Vec<Cell> {
    for step in steps {
        for at in (0..cells.len()).rev() {
            let [heard, heard_level] = at.checked_sub(LANES).map_or([0; 2], |before| cells[before]);
            let [hash, level] = cells[at];
            let hash = hash.wrapping_mul(1_664_525).wrapping_add(heard).wrapping_add(step as u32);
            let level = 0.3 * f32::from_bits(level)
                + 0.6 * f32::from_bits(heard_level)
                + (hash >> 24) as f32;
            cells[at] = [hash, level.to_bits()];
        }
    }
    cells
}

pub struct Stencil {
    pub grid_loop: GridLoop,
    pub cells: Buffer<Cell>,
    /// The step from which the last tile dawdles, and for how many polls a step.
    pub delay: [u32; 2],
    tally: Buffer<u32>,
    tiles: usize,
}

impl Stencil {
    pub fn new(
        stream: &Stream,
        kernel: &Kernel,
        tiles: usize,
        strategy: Option<Strategy>,
    ) -> Result<Self> {
        Ok(Self {
            grid_loop: new_loop(stream, kernel, tiles, strategy)?,
            cells: stream.upload(&start(tiles))?,
            delay: [0; 2],
            tally: stream.zeros(2)?,
            tiles,
        })
    }

    pub fn run(&mut self, stream: &Stream, steps: u64) -> Result<LoopRun> {
        let [slow_from, polls] = self.delay;
        stream.run_loop(
            &mut self.grid_loop,
            steps,
            (&mut self.cells, &mut self.tally, slow_from, polls),
        )
    }

    /// Checks that it has taken these steps, and that `gs_end` came once in each of `runs` runs.
    #[track_caller]
    pub fn check(&self, stream: &Stream, steps: std::ops::Range<u64>, runs: usize) -> Result<()> {
        let context = (&self.grid_loop, steps.clone());
        assert_same(&stream.download(&self.cells)?, &on_host(start(self.tiles), steps), &context);
        assert_eq!(stream.download(&self.tally)?[0] as usize, runs * self.tiles, "{context:?}");
        Ok(())
    }
}
