//! The host's side of `heat.comp`.

use gridsync::{Buffer, DeviceInfo, Grid, GridLoop, LoopRun, Result, Source, Stream};

/// The share of a cell's heat that goes to each neighbour in a step. Above a quarter it is unstable.
pub const RATE: f32 = 0.2;

const MOST_LANES: u32 = 32;
/// Bands, and the rows of each, from the smallest tile to the largest.
const HEIGHTS: [[u32; 2]; 6] = [[8, 4], [12, 4], [16, 4], [12, 6], [12, 8], [16, 8]];

pub struct Heat {
    /// Row by row, as the latest run left them.
    pub cells: Buffer<f32>,
    /// The steps that one exchange serves, which a run counts as one.
    pub depth: u32,
    size: [u32; 2],
    steps: GridLoop,
}

/// A tile's, as the shader names them.
#[derive(Clone, Copy)]
struct Shape {
    lanes: u32,
    bands: u32,
    rows: u32,
    depth: u32,
}

impl Shape {
    /// The smallest that leaves each tile a compute unit, or else the largest.
    fn for_plate(device: &DeviceInfo, size: [u32; 2]) -> Self {
        let (limits, units) = (&device.limits, device.compute_units.unwrap_or(64) as usize);
        let lanes = limits.subgroup_size.min(MOST_LANES);
        let shapes = HEIGHTS.map(|[bands, rows]| Self {
            lanes,
            bands,
            rows,
            depth: if lanes < 16 { 4 } else { 8 },
        });
        let is_allowed = |shape: &Self| {
            let (threads, [width, height]) = (lanes * shape.bands, shape.own());
            let ring = threads * shape.rows - width / 4 * height;
            // The library needs a little shared memory too.
            threads <= limits.workgroup_invocations
                && 16 * (4 * threads + ring) + 1024 <= limits.shared_bytes
        };
        let mut allowed = shapes.into_iter().filter(is_allowed);
        let largest = allowed.clone().next_back().unwrap_or(shapes[0]);
        allowed
            .find(|shape| shape.tiles(size).iter().product::<usize>() <= units)
            .unwrap_or(largest)
    }

    /// The cells within its ring.
    fn own(self) -> [u32; 2] {
        [4 * self.lanes, self.bands * self.rows].map(|side| side - 2 * self.depth)
    }

    fn tiles(self, size: [u32; 2]) -> [usize; 2] {
        [0, 1].map(|axis| size[axis].div_ceil(self.own()[axis]) as usize)
    }
}

impl Heat {
    pub fn new(stream: &Stream, size: [u32; 2], cells: &[f32]) -> Result<Self> {
        let shape @ Shape { lanes, bands, rows, depth } =
            Shape::for_plate(stream.device().info(), size);
        let source = Source::glsl(include_str!("heat.comp")).named("heat");
        let source = source
            .define("LANES", lanes)
            .define("BANDS", bands)
            .define("ROWS", rows)
            .define("DEPTH", depth);
        let steps =
            stream.grid_loop(&stream.device().kernel(source)?, Grid::groups(shape.tiles(size)))?;
        Ok(Self { cells: stream.upload(cells)?, depth, size, steps })
    }

    /// Queues this many more steps.
    pub fn advance(&mut self, stream: &Stream, steps: u32) -> Result<LoopRun> {
        stream.run_loop(
            &mut self.steps,
            steps.div_ceil(self.depth).into(),
            (&mut self.cells, self.size, RATE, steps),
        )
    }
}
