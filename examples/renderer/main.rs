//! How does gridsync fit into a renderer? It adopts wgpu's device, and records into wgpu's command buffers. Each frame it
//! culls points and sorts them by depth, and wgpu draws as many as were kept. Nothing passes through the host.

mod bridge;
mod canvas;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use bridge::Bridge;
use canvas::{Canvas, SIDE};
use clap::Parser;
use gridsync::interop::Recorded;
use gridsync::{Device, Grid, Pod, Sort, Source, Zeroable};

const IN_FLIGHT: usize = 3;
/// By then, the scratch memory of retired frames serves the new ones.
const WARM_AFTER: u32 = 10;

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(i64::from(WARM_AFTER) + 1..))]
    frames: u32,
    #[arg(long, default_value = "200000")]
    points: std::num::NonZeroUsize,
    /// Where the last frame goes
    #[arg(long, default_value = "renderer.png")]
    out: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Sprite {
    centre: [f32; 2],
    radius: f32,
    colour: [u8; 4],
}

/// A galaxy with three arms. Each point has a position, and then its distance from the middle.
fn galaxy(points: usize) -> Vec<[f32; 4]> {
    let mut random = fastrand::Rng::with_seed(1);
    let point = |index| {
        let reach = random.f32();
        let [x, y, z] = [(); 3].map(|()| 0.12 * (random.f32() + random.f32() + random.f32() - 1.5));
        let (sine, cosine) =
            (5.0 * reach + std::f32::consts::TAU / 3.0 * (index % 3) as f32).sin_cos();
        [reach * cosine + x, reach * sine + y, z * (1.0 - 0.8 * reach), reach]
    };
    (0..points).map(point).collect()
}

/// Waits for a frame before it lets go of what the frame uses, even after an error.
struct Frames<'a>(&'a Bridge, VecDeque<(wgpu::SubmissionIndex, Recorded)>);

impl Frames<'_> {
    fn retire_to(&mut self, left: usize) -> Result<()> {
        while self.1.len() > left {
            self.0.wait_for(self.1[0].0.clone())?;
            self.1.pop_front().map_or(Ok(()), |(_, recorded)| recorded.retire())?;
        }
        Ok(())
    }
}

impl Drop for Frames<'_> {
    fn drop(&mut self) {
        self.1.iter().for_each(|(submission, _)| drop(self.0.wait_for(submission.clone())));
    }
}

fn main() -> Result<()> {
    let Options { frames, points, out } = Options::parse();
    let adapter = bridge::adapter_named(&Device::new()?.info().name)
        .context("wgpu does not see the device")?;
    let (bridge, len) = (Bridge::open(&adapter)?, points.get());
    let (compute, canvas) = (&bridge.compute, Canvas::new(&bridge.device));
    let stream = compute.stream()?;
    let project = compute.kernel(Source::wgsl(include_str!("project.wgsl")))?;
    let is_seen = compute
        .predicate::<f32>("#define Element float\nbool keep(float depth) { return depth > 0; }")?;

    let (vertices, mut sorted) = bridge.buffer::<Sprite>(len, wgpu::BufferUsages::VERTEX)?;
    let (draw, mut arguments) = bridge.buffer::<u32>(4, wgpu::BufferUsages::INDIRECT)?;
    stream.upload_into(&[4, 0, 0, 0], &mut arguments)?;
    let (points, mut sprites) = (stream.upload(&galaxy(len))?, stream.zeros::<Sprite>(len)?);
    let (mut depths, mut seen_depths) = (stream.zeros::<f32>(len)?, stream.zeros(len)?);

    let (mut in_flight, mut warm) = (Frames(&bridge, VecDeque::new()), (Instant::now(), 0));
    for frame in 0..frames {
        in_flight.retire_to(IN_FLIGHT - 1)?;
        if frame == WARM_AFTER {
            warm = (Instant::now(), compute.allocations());
        }
        let cull_and_sort = || {
            stream.launch(
                &project,
                Grid::threads(len),
                (&points, &mut depths, &mut sprites, 0.01 * frame as f32),
            )?;
            let mut instances = arguments.slice_mut(1..2)?;
            stream.select_pairs(
                &is_seen,
                (&depths, &sprites),
                (&mut seen_depths, &mut sorted),
                &mut instances,
            )?;
            stream.sort_pairs_in_place(
                Sort::DESCENDING,
                seen_depths.view_mut().up_to(&instances),
                &mut sorted,
            )
        };
        // SAFETY: the commands are submitted at once, and `in_flight` keeps their guard until they have run.
        let (prepare, recorded) = unsafe { bridge.record(cull_and_sort) }?;
        in_flight.1.push_back((
            bridge.submit([prepare, canvas.draw(&bridge.device, &vertices, &draw)])?,
            recorded,
        ));
    }
    in_flight.retire_to(0)?;
    let (each, allocations) =
        (warm.0.elapsed() / (frames - WARM_AFTER), compute.allocations() - warm.1);
    ensure!(allocations == 0, "gridsync allocated {allocations} times once warm");

    let pixels = canvas.pixels(&bridge)?;
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, SIDE, SIDE);
    encoder.set_color(png::ColorType::Rgba);
    encoder.write_header()?.write_image_data(pixels.as_flattened())?;
    std::fs::write(&out, file).with_context(|| format!("cannot write {}", out.display()))?;

    let drawn = stream.download(sorted.slice(..stream.download(&arguments)?[1] as usize)?)?;
    check(&stream.download(&depths)?, &stream.download(&sprites)?, &drawn, &pixels)?;
    println!("{frames} frames, {each:.1?} each and no allocation once warm, on {}", compute.info());
    println!(
        "the last drew {} of {len} points to {}, and matches the CPU",
        drawn.len(),
        out.display()
    );
    Ok(())
}

fn check(depths: &[f32], sprites: &[Sprite], drawn: &[Sprite], pixels: &[[u8; 4]]) -> Result<()> {
    let mut seen: Vec<_> = depths.iter().zip(sprites).filter(|(depth, _)| **depth > 0.0).collect();
    seen.sort_by(|(near, _), (far, _)| far.total_cmp(near));
    ensure!(
        seen.iter().map(|(_, sprite)| *sprite).eq(drawn),
        "the sprites are not those that the CPU keeps, in its order"
    );
    let nearest = drawn.last().context("no point is in view")?;
    let [column, row] =
        [nearest.centre[0], -nearest.centre[1]].map(|at| ((at + 1.0) / 2.0 * SIDE as f32) as usize);
    ensure!(
        pixels[row * SIDE as usize + column] == nearest.colour,
        "the nearest point is not on top"
    );
    Ok(())
}
