//! y = a·x + y on the best device there is.

use gridsync::{Device, Grid, Source};

fn main() -> anyhow::Result<()> {
    let device = Device::new()?;
    let stream = device.stream()?;
    let saxpy = device.kernel(Source::glsl(include_str!("shaders/saxpy.comp")))?;

    let numbers: Vec<f32> = (0..1000u16).map(f32::from).collect();
    let x = stream.upload(&numbers)?;
    let mut y = stream.upload(&numbers)?;
    stream.launch(&saxpy, Grid::threads(x.len()), (&x, &mut y, 2.0f32))?;

    let expected: Vec<f32> = numbers.iter().map(|n| 2.0 * n + n).collect();
    assert_eq!(stream.download(&y)?, expected);
    println!("saxpy on {} matches the CPU", device.info());
    Ok(())
}
