//! Calls that are recorded into an application's command buffers, which here are wgpu's.

use anyhow::{Result, ensure};
use gridsync::{Grid, Reduce, Sort, Source, Stream};

use crate::bridge::Bridge;
use crate::launch::check_count;
use crate::results::Timing;
use crate::session::{Job, Session, noise};

pub fn rows(session: &mut Session) -> Result<()> {
    session.row("adopted.chain", Job::new("chain", 2000, 0, 51), chain)?;
    session.row("adopted.round-trip", Job::new("round-trip", 1, 0, 5001), chain)?;
    for len in [30_011, 1_300_021] {
        session.row(
            &format!("adopted.sort-{len}"),
            Job::new("sort-keys-u32", 100, len, 9),
            |session, job| {
                let mut expected = noise(job.size);
                expected.sort_unstable();
                primitive(session, job, &expected, |stream, source, result| {
                    stream.sort(Sort::ASCENDING, source, result)
                })
            },
        )?;
        session.row(
            &format!("adopted.reduce-{len}"),
            Job::new("sum-u32", 1000, len, 9),
            |session, job| {
                let expected = [noise(job.size).into_iter().fold(0, u32::wrapping_add)];
                primitive(session, job, &expected, |stream, source, result| {
                    stream.reduce(Reduce::Sum, source, result)
                })
            },
        )?;
    }
    Ok(())
}

/// Each batch is one command buffer: recorded, submitted, waited for and retired.
fn time(
    session: &Session,
    bridge: &Bridge,
    job: Job,
    mut call: impl FnMut() -> gridsync::Result<()>,
) -> Result<Timing> {
    let mut batch = || {
        // SAFETY: the commands are submitted once, and waited for before their guard is dropped.
        let (encoder, recorded) =
            unsafe { bridge.record(|| (0..job.count).try_for_each(|_| call())) }?;
        bridge.wait_for(bridge.submit([encoder])?)?;
        Ok(recorded.retire()?)
    };
    // This compiles its kernels.
    batch()?;
    session.time(job, batch)
}

fn open(session: &Session) -> Result<(Bridge, Stream)> {
    let bridge = Bridge::open(&crate::wgpu_twin::adapter(session.device.info())?)?;
    let stream = bridge.compute.stream()?;
    Ok((bridge, stream))
}

fn chain(session: &Session, job: Job) -> Result<Timing> {
    let (bridge, stream) = open(session)?;
    let kernel = bridge.compute.kernel(Source::glsl(include_str!("shaders/increment.comp")))?;
    let (_, mut count) = bridge.buffer::<u32>(1, wgpu::BufferUsages::empty())?;
    let time = time(session, &bridge, job, || stream.launch(&kernel, Grid::groups(1), &mut count))?;
    check_count(&stream, &count, job.count * (job.batches() + 1)).map(|()| time)
}

type Numbers = gridsync::Buffer<u32>;

fn primitive(
    session: &Session,
    job: Job,
    expected: &[u32],
    call: impl Fn(&Stream, &Numbers, &mut Numbers) -> gridsync::Result<()>,
) -> Result<Timing> {
    let (bridge, stream) = open(session)?;
    let [source, result] =
        [job.size, expected.len()].map(|len| bridge.buffer(len, wgpu::BufferUsages::empty()));
    let ((_, mut source), (_, mut result)) = (source?, result?);
    stream.upload_into(&noise(job.size), &mut source)?;
    let time = time(session, &bridge, job, || call(&stream, &source, &mut result))?;
    ensure!(stream.download(&result)? == expected, "the result is wrong");
    Ok(time)
}
