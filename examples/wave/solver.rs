//! The host's side of `wave.comp`.

use gridsync::{Buffer, DeviceInfo, Grid, GridLoop, LoopRun, Result, Source, Stream};

/// The square of the cells that the wave crosses in a step. Above a third it is unstable.
pub const STIFFNESS: f32 = 0.25;

/// What the shader calls the numbers of a shape.
const SHAPE_NAMES: [&str; 4] = ["WIDTH", "HEIGHT", "ROWS", "SLABS"];
/// From the smallest tile to the largest.
const SHAPES: [[u32; 4]; 6] =
    [[8, 8, 1, 2], [16, 16, 2, 2], [16, 16, 1, 4], [32, 16, 2, 4], [32, 32, 2, 3], [32, 32, 2, 4]];
/// For a box too large to stay on chip, where several tiles should share a compute unit.
const SPLIT_SHAPE: usize = 3;

/// The box, and where things are in it.
#[derive(Clone, Copy)]
pub struct Survey {
    pub size: [u32; 3],
    pub source: [u32; 3],
    /// The y and z of the line of receivers.
    pub receivers: [u32; 2],
}

pub struct Wave {
    /// Plane by plane and row by row, as the latest run left it.
    pub field: Buffer<f32>,
    /// A row for each step of the wavelet.
    pub traces: Buffer<f32>,
    wavelet: Buffer<f32>,
    survey: Survey,
    pub steps: GridLoop,
}

impl Survey {
    /// A cube with the source at its centre.
    pub fn of_cube(side: u32) -> Self {
        Self { size: [side; 3], source: [side / 2; 3], receivers: [side / 2, side / 4] }
    }

    fn tiles(self, [width, height, _, slabs]: [u32; 4]) -> [usize; 3] {
        let tile = [width, height, 4 * slabs];
        [0, 1, 2].map(|axis| self.size[axis].div_ceil(tile[axis]) as usize)
    }

    /// The smallest shape that leaves each tile a compute unit.
    fn shape(self, device: &DeviceInfo) -> [u32; 4] {
        let is_allowed = |&[width, height, rows, slabs]: &[u32; 4]| {
            let vectors = 2 * (width + 2) * (height + 2) + 2 * (width + height) * slabs;
            width * height / rows <= device.limits.workgroup_invocations
                && 16 * vectors + 1024 <= device.limits.shared_bytes
        };
        let units = device.compute_units.unwrap_or(64) as usize;
        let on_chip = SHAPES
            .into_iter()
            .filter(is_allowed)
            .find(|&shape| self.tiles(shape).iter().product::<usize>() <= units);
        on_chip
            .or_else(|| SHAPES[..=SPLIT_SHAPE].iter().copied().rfind(is_allowed))
            .unwrap_or(SHAPES[0])
    }
}

/// A Ricker wavelet, the usual pulse of a seismic source.
pub fn ricker(steps: usize) -> Vec<f32> {
    let at = |step: usize| ((step as f32 - 60.0) / 15.0).powi(2);
    (0..steps).map(at).map(|square| (1.0 - 2.0 * square) * (-square).exp()).collect()
}

impl Wave {
    /// A box at rest, which records for as many steps as the wavelet has.
    pub fn new(stream: &Stream, survey: Survey, wavelet: &[f32]) -> Result<Self> {
        let shape = survey.shape(stream.device().info());
        let source = Source::glsl(include_str!("wave.comp")).named("wave");
        let source = SHAPE_NAMES
            .into_iter()
            .zip(shape)
            .fold(source, |source, (name, value)| source.define(name, value));
        Ok(Self {
            field: stream.zeros(survey.size.iter().map(|&axis| axis as usize).product())?,
            traces: stream.zeros(wavelet.len() * survey.size[0] as usize)?,
            wavelet: stream.upload(wavelet)?,
            survey,
            steps: stream
                .grid_loop(&stream.device().kernel(source)?, Grid::groups(survey.tiles(shape)))?,
        })
    }

    pub fn advance(&mut self, stream: &Stream, steps: u64) -> Result<LoopRun> {
        let Survey { size, source, receivers: [y, z] } = self.survey;
        let args =
            (&mut self.field, &self.wavelet, &mut self.traces, size, STIFFNESS, source, y, z);
        stream.run_loop(&mut self.steps, steps, args)
    }
}
