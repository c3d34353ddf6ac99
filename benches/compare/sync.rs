//! What it costs workgroups to meet inside a kernel.

use anyhow::{Result, ensure};
use gridsync::{DeviceKind, Error, Grid, Progress};

use crate::session::{Job, Session};

pub fn rows(session: &mut Session) -> Result<()> {
    let info = session.device.info();
    // A row demands its workgroups, so that both sides time the same grid.
    let one_only = info.progress == Progress::None || info.kind == DeviceKind::Software;
    let grids: &[_] =
        if one_only { &[("-1", 1)] } else { &[("", 132), ("-16", 16), ("-264", 264)] };
    for &(suffix, groups) in grids {
        let name = format!("sync.barrier{suffix}");
        match session.row(&name, Job::new("barrier", 5000, groups, 9), barrier) {
            Err(error) if matches!(error.downcast_ref(), Some(Error::NotResident { .. })) => {
                println!("{error:#}")
            }
            other => other?,
        }
    }
    Ok(())
}

fn barrier(session: &Session, job: Job) -> Result<f64> {
    let (stream, relay) =
        (session.device.stream()?, session.kernel(include_str!("shaders/relay.comp"))?);
    let (mut cells, mut right) = (stream.zeros::<u32>(2 * job.size)?, stream.zeros::<u32>(1)?);
    let time = job.time(|| {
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
