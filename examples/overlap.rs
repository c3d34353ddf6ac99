//! Copies overlapped with compute: while one chunk is worked on, the next goes up and the last comes down.
//!
//! No events are needed. Each command waits only for those that touch its own chunk.

mod mix;

use std::time::Instant;

use gridsync::{Device, Grid, Source};

const CHUNKS: usize = 8;
const CHUNK: usize = 1 << 20;
const LEN: usize = CHUNKS * CHUNK;
const ROUNDS: u32 = 8;

fn main() -> anyhow::Result<()> {
    let device = Device::new()?;
    let (up, compute, down) = (device.stream()?, device.stream()?, device.stream()?);
    let kernel = device.kernel(Source::glsl(mix::GLSL))?;

    // Pinned memory is what lets a copy run without the host.
    let (mut input, mut output) = (device.pinned::<u32>(LEN)?, device.pinned::<u32>(LEN)?);
    input.write()?.iter_mut().zip(0..).for_each(|(element, index)| *element = index);
    let (mut source, mut target) = (compute.zeros::<u32>(LEN)?, compute.zeros::<u32>(LEN)?);

    // The first pass only warms up the queues.
    for (name, one_at_a_time) in
        [(None, false), (Some("one at a time"), true), (Some("overlapped"), false)]
    {
        compute.fill(&mut target, 0)?;
        compute.synchronize()?;
        output.write()?.fill(0);

        let start = Instant::now();
        for chunk in (0..LEN).step_by(CHUNK).map(|start| start..start + CHUNK) {
            up.copy(input.slice(chunk.clone())?, source.slice_mut(chunk.clone())?)?;
            let args = (source.slice(chunk.clone())?, target.slice_mut(chunk.clone())?, ROUNDS);
            compute.launch(&kernel, Grid::threads(CHUNK), args)?;
            down.copy(target.slice(chunk.clone())?, output.slice_mut(chunk)?)?;
            if one_at_a_time {
                down.synchronize()?;
            }
        }
        let results = output.read()?;
        let elapsed = start.elapsed();

        assert!(
            results.iter().copied().eq((0..LEN as u32).map(|index| mix::on_cpu(index, 0, ROUNDS)))
        );
        name.inspect(|name| {
            println!("{name}: {elapsed:.1?} on {}; the result matches the CPU", device.info())
        });
    }
    Ok(())
}
