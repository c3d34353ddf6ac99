//! Scans, selections and segmented reductions, against CUB's.

use anyhow::{Result, ensure};
use gridsync::{Numeric, Pod, Reduce};

use crate::results::Timing;
use crate::session::{Job, Session, lengths, noise, noise_at};

pub fn rows(session: &mut Session) -> Result<()> {
    for (name, len) in lengths() {
        session.row(&format!("scan.{name}"), Job::on("scan-u32", len), |session, job| {
            scan(session, job, noise(job.size), u32::wrapping_add)
        })?;
    }
    session.row("scan.u64-50000017", Job::on("scan-u64", 50_000_017), |session, job| {
        scan(session, job, noise(job.size).into_iter().map(u64::from).collect(), u64::wrapping_add)
    })?;
    // These sums are exact.
    session.row("scan.f32-16000057", Job::on("scan-f32", 16_000_057), |session, job| {
        scan(session, job, bits(job.size), |a, b| a + b)
    })?;

    for (name, len) in lengths() {
        session.row(&format!("select.{name}"), Job::on("select-u32", len), |session, job| {
            select(
                session,
                job,
                noise(job.size),
                "#define Element uint\nbool keep(uint x) { return x % 2 == 1; }",
                |x| x % 2 == 1,
            )
        })?;
    }
    session.row("select.u64-50000017", Job::on("select-u64", 50_000_017), |session, job| {
        let data = noise(job.size).into_iter().map(|word| [word; 2]).collect();
        select(
            session,
            job,
            data,
            "#define Element uvec2\nbool keep(uvec2 x) { return x.x % 2 == 1; }",
            |x| x[0] % 2 == 1,
        )
    })?;

    for (name, len) in
        [("2^24", 1 << 24), ("300007", 300_007), ("3000017", 3_000_017), ("30000001", 30_000_001)]
    {
        session.row(
            &format!("segmented-reduce.{name}"),
            Job { count: 20, ..Job::on("segmented-sum-f32", len) },
            segments,
        )?;
    }
    Ok(())
}

fn bits(len: usize) -> Vec<f32> {
    noise(len).into_iter().map(|word| (word >> 31) as f32).collect()
}

fn scan<T: Numeric + PartialEq>(
    session: &Session,
    job: Job,
    mut data: Vec<T>,
    add: fn(T, T) -> T,
) -> Result<Timing> {
    let stream = session.device.stream()?;
    let (source, mut target) = (stream.upload(&data)?, stream.zeros(data.len())?);
    let time = session
        .time_calls(job, &stream, || stream.inclusive_scan(Reduce::Sum, &source, &mut target))?;
    (1..data.len()).for_each(|at| data[at] = add(data[at - 1], data[at]));
    ensure!(stream.download(&target)? == data, "the scan is wrong");
    Ok(time)
}

fn select<T: Pod + PartialEq>(
    session: &Session,
    job: Job,
    mut data: Vec<T>,
    glsl: &str,
    keep: fn(&T) -> bool,
) -> Result<Timing> {
    let (stream, predicate) = (session.device.stream()?, session.device.predicate(glsl)?);
    let (source, mut target, mut count) =
        (stream.upload(&data)?, stream.zeros(data.len())?, stream.zeros::<u32>(1)?);
    let time = session
        .time_calls(job, &stream, || stream.select(&predicate, &source, &mut target, &mut count))?;
    data.retain(keep);
    ensure!(
        stream.download(target.slice(..stream.download(&count)?[0] as usize)?)? == data,
        "the selection is wrong"
    );
    Ok(time)
}

/// Lengths follow a power law, from 1 to 2^20.
fn segments(session: &Session, job: Job) -> Result<Timing> {
    let (stream, data, mut offsets) = (session.device.stream()?, bits(job.size), vec![0u32]);
    while let Some(&last) = offsets.last().filter(|&&last| (last as usize) < data.len()) {
        let len = ((1 << 32) / (u64::from(noise_at(offsets.len() as u32)) + 1)).min(1 << 20);
        offsets.push((last + len as u32).min(data.len() as u32));
    }
    let (source, on_device, mut sums) =
        (stream.upload(&data)?, stream.upload(&offsets)?, stream.zeros(offsets.len() - 1)?);
    let time = session.time_calls(job, &stream, || {
        stream.reduce_segments(Reduce::Sum, &source, &on_device, &mut sums)
    })?;
    let expected = offsets
        .array_windows()
        .map(|&[start, end]| data[start as usize..end as usize].iter().sum::<f32>());
    ensure!(stream.download(&sums)?.into_iter().eq(expected), "the sums are wrong");
    Ok(time)
}
