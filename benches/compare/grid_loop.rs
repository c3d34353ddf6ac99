//! Whole solvers, which are the examples' own.

#[path = "../../examples/conjugate_gradient/solver.rs"]
mod conjugate_gradient;
#[path = "../../examples/heat/solver.rs"]
mod heat;
#[path = "../../examples/conjugate_gradient/matrix.rs"]
mod matrix;
#[path = "../../examples/wave/on_cpu.rs"]
mod on_cpu;
#[path = "../../examples/breadth_first/search.rs"]
mod search;
#[path = "../../examples/wave/solver.rs"]
mod solver;
#[path = "../../examples/conjugate_gradient/tiles.rs"]
mod tiles;

use std::f64::consts::PI;

use anyhow::{Result, ensure};
use gridsync::{Ending, Feature};

use crate::results::Timing;
use crate::session::{Job, Session, noise};
use conjugate_gradient::ConjugateGradient;
use heat::{Heat, RATE};
use matrix::{Csr, Real, norm};
use search::{Graph, Search};
use solver::{Survey, Wave, ricker};

/// Enough for the pulse to pass the receivers, and few enough for the CPU.
const WAVE_STEPS_CHECKED: usize = 250;
const MOST_ITERATIONS: usize = 20_000;

pub fn rows(session: &mut Session) -> Result<()> {
    for (side, steps) in [(256, 20_000), (1024, 10_000), (8192, 200), (700, 10_000), (3000, 600)] {
        let job = Job::new("heat", steps, session.unless_smoke(side, 50), 3);
        session.row(&format!("loop.heat-{side}"), job, heat)?;
    }
    session.row(
        "loop.heat-1024-short",
        Job::new("heat", 40, session.unless_smoke(1024, 50), 25),
        heat,
    )?;
    for (suffix, side, steps) in [("", 128, 4000), ("-100", 100, 4000), ("-256", 256, 400)] {
        session.row(
            &format!("loop.wave-3d{suffix}"),
            Job::new("wave", steps, session.unless_smoke(side, 12), 3),
            wave,
        )?;
    }
    for (suffix, side, samples) in [("", 512, 5), ("-200", 200, 5), ("-1500", 1500, 1)] {
        let job = Job::new("cg-f32", MOST_ITERATIONS, session.unless_smoke(side, 12), samples);
        session.row(&format!("loop.cg{suffix}"), job, |session, job| {
            conjugate_gradient::<f32>(session, job, 1e-5)
        })?;
        if side <= 512 && session.device.info().has(Feature::Float64) {
            let job = Job { kind: "cg-f64", ..job };
            session.row(&format!("loop.cg-f64{suffix}"), job, |session, job| {
                conjugate_gradient::<f64>(session, job, 1e-12)
            })?;
        }
    }
    for (suffix, side) in [("", 1024), ("-300", 300)] {
        session.row(
            &format!("loop.bfs{suffix}"),
            Job::new("bfs", 1, session.unless_smoke(side, 20), 5),
            breadth_first,
        )?;
    }
    Ok(())
}

/// The plate starts as one standing wave, which keeps its shape and fades at a known rate.
fn heat(session: &Session, job: Job) -> Result<Timing> {
    let (side, steps, rate) = (job.size, (job.count * job.batches()) as f64, f64::from(RATE));
    // The one that fades to about a third, so that a lost step or a stale halo shows.
    let crests = ((side + 1) as f64 / PI / (2.0 * rate * steps).sqrt()).ceil();
    let angle = crests * PI / (side + 1) as f64;
    let along: Vec<f64> = (1..=side).map(|at| (angle * at as f64).sin()).collect();
    let start: Vec<f32> =
        along.iter().flat_map(|y| along.iter().map(move |x| (x * y) as f32)).collect();

    let stream = session.device.stream()?;
    let mut heat = Heat::new(&stream, [side as u32; 2], &start)?;
    let time = session.time(job, || {
        heat.advance(&stream, job.count as u32)?;
        Ok(stream.synchronize()?)
    })?;
    let left = (f64::from(1.0 - 4.0 * RATE) + 4.0 * rate * angle.cos()).powf(steps) as f32;
    let is_right = |(got, start): (f32, f32)| (got - start * left).abs() <= 2e-3 * left;
    ensure!(stream.download(&heat.cells)?.into_iter().zip(start).all(is_right), "a cell is wrong");
    Ok(time)
}

fn wave(session: &Session, job: Job) -> Result<Timing> {
    let (stream, survey, wavelet) =
        (session.device.stream()?, Survey::of_cube(job.size as u32), ricker(job.count));
    let mut wave = Wave::new(&stream, survey, &wavelet)?;
    let time = session.time(job, || {
        stream.fill(&mut wave.field, 0.0)?;
        wave.steps.restart_at(0);
        wave.advance(&stream, job.count as u64)?;
        Ok(stream.synchronize()?)
    })?;
    on_cpu::check_traces(
        survey,
        &wavelet[..job.count.min(WAVE_STEPS_CHECKED)],
        &stream.download(&wave.traces)?,
    )?;
    Ok(time)
}

/// The time is for each iteration that the solve took.
fn conjugate_gradient<T: Real>(session: &Session, job: Job, tolerance: f64) -> Result<Timing> {
    let (stream, matrix) = (session.device.stream()?, Csr::<T>::poisson(job.size as u32));
    let b: Vec<T> = noise(job.size * job.size)
        .iter()
        .map(|bits| T::from_f64(f64::from(bits >> 8) / f64::from(1 << 24) - 0.5))
        .collect();
    let (mut solver, on_device, goal) =
        (ConjugateGradient::new(&stream, &matrix)?, stream.upload(&b)?, tolerance * norm(&b));
    let mut iterations = 0;
    let time = session.time(Job { count: 1, ..job }, || {
        let report = solver.solve(&stream, &on_device, goal, MOST_ITERATIONS as u64)?.wait()?;
        ensure!(report.ending == Ending::Stopped, "it did not converge");
        iterations = report.steps - 1;
        Ok(())
    })?;
    // Rounding keeps the true residual well above the one that the solve stops on.
    let relative = norm(&matrix.residual(&stream.download(&solver.x)?, &b)) / norm(&b);
    ensure!(relative < 1000.0 * tolerance, "the residual is {relative:e}");
    Ok(Timing {
        median: time.median / iterations as f64,
        range: time.range.map(|end| end / iterations as f64),
    })
}

fn breadth_first(session: &Session, job: Job) -> Result<Timing> {
    let (stream, lattice) = (session.device.stream()?, Graph::lattice(job.size as u32, |_| true));
    let mut search = Search::new(&stream, &lattice)?;
    let time = session.time(job, || Ok(search.start_from(&stream, 0)?.wait().map(drop)?))?;
    ensure!(
        stream.download(&search.distances)? == lattice.distances_on_cpu(0),
        "a distance is wrong"
    );
    Ok(time)
}
