//! Launches whose size is in a buffer.

use anyhow::{Result, ensure};
use gridsync::{Grid, Indirect, Source};

use crate::launch::check_count;
use crate::results::Timing;
use crate::session::{Job, NO_TWIN, Session, noise_at};

#[derive(Clone, Copy, PartialEq)]
enum Chain {
    InGraph,
    OnStream,
    /// In a graph, of a kernel with a barrier, which takes an indirect dispatch.
    WithBarrier,
}

pub fn rows(session: &mut Session) -> Result<()> {
    for (name, way) in [
        ("graph.indirect", Chain::InGraph),
        ("graph.indirect-stream", Chain::OnStream),
        ("graph.indirect-barrier", Chain::WithBarrier),
    ] {
        session.row(name, Job::new("indirect", 2000, 64, 21), |session, job| {
            chain(session, job, way)
        })?;
    }
    for len in [30_011, 3_000_017, 50_000_017] {
        for (name, is_indirect) in [("direct", false), ("indirect", true)] {
            session.row(
                &format!("graph.{name}-{len}"),
                Job::on(NO_TWIN, len),
                |session, job| elementwise(session, job, is_indirect),
            )?;
        }
    }
    Ok(())
}

fn elementwise(session: &Session, job: Job, is_indirect: bool) -> Result<Timing> {
    let (stream, kernel) =
        (session.device.stream()?, session.kernel(include_str!("shaders/count_up.comp"))?);
    let (mut values, mut again) = (stream.zeros::<u32>(job.size)?, stream.zeros::<u32>(1)?);
    let size = stream.upload(&[job.size as u32])?;
    let time = session.time_calls(job, &stream, || {
        let args = (&mut values, &mut again, 1u32);
        match is_indirect {
            true => stream.launch_indirect(&kernel, Indirect::threads(&size), args),
            false => stream.launch(&kernel, Grid::threads(job.size), args),
        }
    })?;
    let launches = (job.count * job.batches() + 1) as u32;
    ensure!(
        stream.download(&values)?.iter().all(|&value| value == launches),
        "an element was missed"
    );
    Ok(time)
}

fn chain(session: &Session, job: Job, way: Chain) -> Result<Timing> {
    let source = Source::glsl(include_str!("shaders/size_next.comp"));
    let source = source.define("HAS_BARRIER", u32::from(way == Chain::WithBarrier));
    let (stream, kernel) = (session.device.stream()?, session.device.kernel(source)?);
    let (mut total, mut sizes) =
        (stream.zeros::<u32>(1)?, [stream.zeros::<u32>(1)?, stream.zeros(1)?]);
    let most = job.size as u32;
    let mut launches = || {
        stream.fill(&mut sizes[0], 1)?;
        (0..job.count as u32).try_for_each(|link| {
            let [size, next] = &mut sizes;
            stream.launch_indirect(
                &kernel,
                Indirect::groups(&*size),
                (&mut total, &mut *next, link, most),
            )?;
            sizes.reverse();
            Ok(())
        })
    };
    let graph =
        (way != Chain::OnStream).then(|| session.device.capture(&mut launches)).transpose()?;
    let time = session.time(job, || {
        graph.as_ref().map_or_else(&mut launches, |graph| stream.replay(graph))?;
        Ok(stream.synchronize()?)
    })?;
    let sizes = (0..job.count as u32)
        .scan(1, |size, link| Some(std::mem::replace(size, 1 + noise_at(*size + link) % most)));
    check_count(&stream, &total, sizes.sum::<u32>() as usize * job.batches()).map(|()| time)
}
