//! What it costs workgroups to meet inside a kernel.

use anyhow::{Result, ensure};
use gridsync::{DeviceKind, Error, Grid, Progress, Source};

use crate::results::Timing;
use crate::session::{Job, Session};

type Protocol = fn(&Session, Job) -> Result<Timing>;

pub fn rows(session: &mut Session) -> Result<()> {
    let info = session.device.info();
    // A row demands its workgroups, so that both sides time the same grid.
    let one_only = info.progress == Progress::None || info.kind == DeviceKind::Software;
    let grids: &[_] =
        if one_only { &[("-1", 1)] } else { &[("", 132), ("-16", 16), ("-264", 264)] };
    for &(suffix, groups) in grids {
        let protocols: [(_, _, Protocol); 4] = [
            ("barrier", "barrier", barrier),
            ("mailbox", "mailbox", |session, job| {
                rounds(session, job, Source::glsl(include_str!("shaders/mailbox.comp")))
            }),
            ("all-reduce-u32", "all-reduce-u32", |session, job| all_reduce(session, job, "uint")),
            ("all-reduce-f32", "all-reduce-f32", |session, job| all_reduce(session, job, "float")),
        ];
        for (name, kind, ours) in protocols {
            match session.row(
                &format!("sync.{name}{suffix}"),
                Job::new(kind, 20_000, groups, 5),
                ours,
            ) {
                Err(error) if matches!(error.downcast_ref(), Some(Error::NotResident { .. })) => {
                    println!("{error:#}")
                }
                other => other?,
            }
        }
    }
    Ok(())
}

fn barrier(session: &Session, job: Job) -> Result<Timing> {
    let (stream, relay) =
        (session.device.stream()?, session.kernel(include_str!("shaders/relay.comp"))?);
    let (mut cells, mut right) = (stream.zeros::<u32>(2 * job.size)?, stream.zeros::<u32>(1)?);
    let time = session.time(job, || {
        stream.launch(
            &relay,
            Grid::exactly_resident(job.size),
            (&mut cells, &mut right, job.count as u32),
        )?;
        Ok(stream.synchronize()?)
    })?;
    ensure!(
        stream.download(&right)?[0] as usize == job.size * job.count * job.batches(),
        "a stale value was read"
    );
    Ok(time)
}

fn all_reduce(session: &Session, job: Job, scalar: &str) -> Result<Timing> {
    rounds(
        session,
        job,
        Source::glsl(include_str!("shaders/all_reduce.comp")).define("Scalar", scalar),
    )
}

/// Times a grid loop whose tiles count the steps in which they saw the right value.
fn rounds(session: &Session, job: Job, source: Source) -> Result<Timing> {
    let stream = session.device.stream()?;
    let mut grid_loop =
        stream.grid_loop(&session.device.kernel(source)?, Grid::groups(job.size))?;
    let mut right = stream.zeros::<u32>(job.size)?;
    let time = session.time(job, || {
        stream.run_loop(&mut grid_loop, job.count as u64, &mut right)?;
        Ok(stream.synchronize()?)
    })?;
    let steps = job.count * job.batches();
    ensure!(
        stream.download(&right)?.iter().all(|&right| right as usize == steps),
        "a wrong value was read"
    );
    Ok(time)
}
