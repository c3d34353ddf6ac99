//! Reductions, against CUB's.

use anyhow::{Result, ensure};
use gridsync::{Reduce, Reducible};

use crate::session::{Job, Session, noise};

pub fn rows(session: &mut Session) -> Result<()> {
    let job = |kind, len: usize| Job::new(kind, if len > 1 << 25 { 50 } else { 1000 }, len, 9);
    for log in [12, 16, 20, 24, 28] {
        session.row(&format!("reduce.2^{log}"), job("sum-u32", 1 << log), sum_u32)?;
    }
    // Sizes and types that the kernel was not tuned on.
    for len in [30_011, 3_000_017, 100_000_007] {
        session.row(&format!("reduce.{len}"), job("sum-u32", len), sum_u32)?;
    }
    for len in [4001, 1_000_003, 16_000_057, 200_000_033] {
        session.row(&format!("reduce.max-f32-{len}"), job("max-f32", len), |session, job| {
            let data: Vec<f32> =
                noise(job.size).into_iter().map(|word| word as i32 as f32).collect();
            time(
                session,
                job,
                Reduce::Max,
                &data,
                data.iter().copied().fold(f32::NEG_INFINITY, f32::max),
            )
        })?;
    }
    session.row("reduce.sum-f64-50000017", job("sum-f64", 50_000_017), |session, job| {
        // Whole numbers this small add up exactly, in any order.
        let data: Vec<f64> =
            noise(job.size).into_iter().map(|word| f64::from(word >> 16)).collect();
        time(session, job, Reduce::Sum, &data, data.iter().sum())
    })
}

fn sum_u32(session: &Session, job: Job) -> Result<f64> {
    let data = noise(job.size);
    time(session, job, Reduce::Sum, &data, data.iter().fold(0, |sum, &word| word.wrapping_add(sum)))
}

/// Every call writes the same result, so each runs after the last, as on a CUDA stream.
fn time<T: Reducible + PartialEq>(
    session: &Session,
    job: Job,
    operator: Reduce,
    data: &[T],
    expected: T,
) -> Result<f64> {
    let stream = session.device.stream()?;
    let (source, mut result) = (stream.upload(data)?, stream.zeros(1)?);
    let time = job.time(|| {
        (0..job.count).try_for_each(|_| stream.reduce(operator, &source, &mut result))?;
        Ok(stream.synchronize()?)
    })?;
    ensure!(stream.download(&result)? == [expected], "the result is wrong");
    Ok(time)
}
