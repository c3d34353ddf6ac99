//! What a program waits for before its first result, with the pipeline cache empty and filled.

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use gridsync::{DeviceOptions, Grid, Reduce, Selector, Sort, Source, Stream};

use crate::launch::check_count;
use crate::results::Timing;
use crate::session::{Job, NO_TWIN, Session, noise};

type Call = fn(&Stream, usize) -> Result<()>;

fn count_with(stream: &Stream, source: Source) -> Result<()> {
    let mut count = stream.zeros::<u32>(1)?;
    stream.launch(&stream.device().kernel(source)?, Grid::groups(1), &mut count)?;
    check_count(stream, &count, 1)
}

const CALLS: [(&str, Call); 4] = [
    ("glsl", |stream, _| count_with(stream, Source::glsl(include_str!("shaders/increment.comp")))),
    ("wgsl", |stream, _| count_with(stream, Source::wgsl(include_str!("shaders/increment.wgsl")))),
    ("reduce", |stream, len| {
        let data = noise(len);
        ensure!(
            Some(&stream.reduce_to_host(Reduce::Max, &stream.upload(&data)?)?) == data.iter().max(),
            "the maximum is wrong"
        );
        Ok(())
    }),
    ("sort", |stream, len| {
        let mut keys = stream.upload(&noise(len))?;
        stream.sort_in_place(Sort::ASCENDING, &mut keys)?;
        ensure!(stream.download(&keys)?.is_sorted(), "the keys are not in order");
        Ok(())
    }),
];

pub fn rows(session: &mut Session) -> Result<()> {
    let job = Job::new(NO_TWIN, 1, 100_003, 3);
    session.row("first.device", job, |session, job| {
        job.time(|| Ok(options(session, None)?.open()?))
    })?;
    for (name, call) in CALLS {
        session
            .row(&format!("first.{name}"), job, |session, job| time(session, job, None, call))?;
        session.row(&format!("first.{name}-cached"), job, |session, job| {
            time(session, job, Some(tempfile::tempdir()?.path()), call)
        })?;
    }
    Ok(())
}

fn options(session: &Session, cache: Option<&Path>) -> Result<DeviceOptions> {
    Ok(DeviceOptions::from_env()?
        .select(Selector::Index(session.device.info().index))
        .cache_directory(cache.map(Path::to_owned)))
}

/// Each call is on a new device. The driver may have a cache of its own, so with none of ours, only the very first counts.
fn time(session: &Session, job: Job, cache: Option<&Path>, call: Call) -> Result<Timing> {
    let once = |_| {
        let (stream, start) = (options(session, cache)?.open()?.stream()?, Instant::now());
        call(&stream, job.size).map(|()| start.elapsed().as_secs_f64() * 1e6)
    };
    let (batches, skipped) = if cache.is_some() { (job.batches(), 1) } else { (1, 0) };
    Ok(Timing::of((0..batches).map(once).collect::<Result<Vec<_>>>()?.split_off(skipped)))
}
