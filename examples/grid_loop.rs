//! How do I loop over `grid.sync()`? As a grid loop, which needs no barrier and fits any grid.

use gridsync::{Device, Grid, Source};

const LEN: usize = 16 * 128;
const STEPS: u64 = 1000;

fn main() -> anyhow::Result<()> {
    let device = Device::new()?;
    let stream = device.stream()?;
    let smooth = device.kernel(Source::glsl(include_str!("shaders/smooth.comp")))?;
    let mut expected: Vec<f32> = (0..LEN).map(|i| (i % 300) as f32 + 1.0).collect();

    let mut cells = stream.upload(&expected)?;
    let mut smoothing = stream.grid_loop(&smooth, Grid::threads(LEN))?;
    let report = stream.run_loop(&mut smoothing, STEPS, &mut cells)?.wait()?;

    for _ in 0..STEPS {
        expected = (0..LEN)
            .map(|i| 0.5 * (expected[(i + LEN - 1) % LEN] + expected[(i + 1) % LEN]))
            .collect();
    }
    assert_eq!(stream.download(&cells)?, expected);
    println!("{report} on {}; the cells match the CPU", device.info());
    Ok(())
}
