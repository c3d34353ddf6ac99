//! A grid loop with dot products, which the device stops when it has converged.

mod matrix;
mod solver;
mod tiles;

use anyhow::{Result, bail, ensure};
use clap::{Parser, value_parser};
use gridsync::{Device, Ending, Feature, Stream};

use matrix::{Csr, Real, norm};
use solver::ConjugateGradient;

/// The device's residual is a recurrence, which drifts from the true one. Solving for what is left mends that.
const MOST_SOLVES: usize = 3;

/// Solve Poisson's equation on a square, in each precision that the device has
#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 100, value_parser = value_parser!(u32).range(1..=8192))]
    side: u32,
}

fn main() -> Result<()> {
    let side = Options::parse().side;
    let stream = Device::new()?.stream()?;
    println!("{} unknowns on {}", side * side, stream.device().info());
    solve::<f32>(&stream, side, 1e-4)?;
    match stream.device().info().has(Feature::Float64) {
        true => solve::<f64>(&stream, side, 1e-12)?,
        false => println!("double: the device has none"),
    }
    Ok(())
}

fn solve<T: Real>(stream: &Stream, side: u32, tolerance: f64) -> Result<()> {
    let matrix = Csr::<T>::poisson(side);
    let mut random = fastrand::Rng::with_seed(1);
    let b: Vec<T> = (0..side * side).map(|_| T::from_f64(random.f64() - 0.5)).collect();
    let mut solver = ConjugateGradient::new(stream, &matrix)?;

    let (mut x, mut left) = (vec![T::zeroed(); b.len()], b.clone());
    for _ in 0..MOST_SOLVES {
        let report = solver
            .solve(
                stream,
                &stream.upload(&left)?,
                tolerance * norm(&b) / 2.0,
                100 * u64::from(side),
            )?
            .wait()?;
        ensure!(report.ending == Ending::Stopped, "it did not converge: {report}");
        for (x, correction) in x.iter_mut().zip(stream.download(&solver.x)?) {
            *x = T::from_f64((*x).into() + correction.into());
        }
        left = matrix.residual(&x, &b).into_iter().map(T::from_f64).collect();
        let relative = norm(&left) / norm(&b);
        println!("{}: {report}", T::GLSL);
        if relative <= tolerance {
            println!("{}: A x matches b to {relative:.1e} on the CPU", T::GLSL);
            return Ok(());
        }
    }
    bail!("the residual stayed above {tolerance:e}")
}
