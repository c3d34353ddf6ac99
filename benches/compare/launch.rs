//! What it costs to launch a kernel, and to allocate for one.

use anyhow::{Context, Result, ensure};
use gridsync::{Buffer, Grid, Kernel, Stream};

use crate::results::Timing;
use crate::session::{Job, NO_TWIN, Session};

pub const KINDS_WITH_WGPU_TWIN: [&str; 3] = ["chain", "round-trip", "read-back"];
const THREADS: usize = 4;

pub fn rows(session: &mut Session) -> Result<()> {
    session.row("launch.chain", Job::new("chain", 2000, 0, 51), chain)?;
    session.row("launch.chain-short", Job::new("chain", 20, 0, 2001), chain)?;
    session.row("launch.independent", Job::new("independent", 2000, 0, 51), independent)?;
    session.row("launch.threads", Job::new("threads", 2000 * THREADS, THREADS, 9), threads)?;
    session.row("launch.round-trip", Job::new("round-trip", 1, 0, 20_001), chain)?;
    session.row("launch.read-back", Job::new("read-back", 1, 0, 20_001), read_back)?;
    session.row("launch.await", Job::new("read-back", 1, 0, 2001), awaited)?;
    session.row("launch.streams", Job::new(NO_TWIN, 2048, 64, 21), streams)?;
    for (name, shape) in [("flat", [1_000_003, 1]), ("folded", [1, 1_000_003])] {
        session.row(&format!("launch.{name}"), Job::new(NO_TWIN, 20, 0, 9), |session, job| {
            wide(session, job, shape)
        })?;
    }
    session.row("launch.allocating", Job::new("allocating", 2000, 1 << 18, 9), allocating)?;
    session.row_with_memory("launch.million", Job::new("long-chain", 1_000_000, 0, 1), million)
}

/// A stream, and a count that each of its launches adds one to.
pub struct Counter {
    pub stream: Stream,
    pub kernel: Kernel,
    count: Buffer<u32>,
}

impl Counter {
    pub fn new(session: &Session) -> Result<Self> {
        let stream = session.device.stream()?;
        Ok(Self {
            kernel: session.kernel(include_str!("shaders/increment.comp"))?,
            count: stream.zeros(1)?,
            stream,
        })
    }

    pub fn launch(&mut self) -> gridsync::Result<()> {
        self.stream.launch(&self.kernel, Grid::groups(1), &mut self.count)
    }

    fn launch_and_wait(&mut self, launches: usize) -> Result<()> {
        (0..launches).try_for_each(|_| self.launch())?;
        Ok(self.stream.synchronize()?)
    }

    pub fn check(&self, launches: usize) -> Result<()> {
        check_count(&self.stream, &self.count, launches)
    }
}

pub fn check_count(stream: &Stream, count: &Buffer<u32>, launches: usize) -> Result<()> {
    let mut counted = [0];
    stream.download_into(count.slice(..1)?, &mut counted)?;
    ensure!(counted[0] as usize == launches, "{launches} launches counted to {}", counted[0]);
    Ok(())
}

fn chain(session: &Session, job: Job) -> Result<Timing> {
    let mut counter = Counter::new(session)?;
    let time = job.time(|| counter.launch_and_wait(job.count))?;
    counter.check(job.count * job.batches()).map(|()| time)
}

fn independent(session: &Session, job: Job) -> Result<Timing> {
    let Counter { stream, kernel, .. } = Counter::new(session)?;
    let mut counts =
        (0..job.count).map(|_| stream.zeros::<u32>(1)).collect::<Result<Vec<_>, _>>()?;
    let time = job.time(|| {
        counts.iter_mut().try_for_each(|count| stream.launch(&kernel, Grid::groups(1), count))?;
        Ok(stream.synchronize()?)
    })?;
    counts.iter().try_for_each(|count| check_count(&stream, count, job.batches())).map(|()| time)
}

/// A chain on a stream of its own from each of several threads.
fn threads(session: &Session, job: Job) -> Result<Timing> {
    let mut counters = (0..job.size).map(|_| Counter::new(session)).collect::<Result<Vec<_>>>()?;
    let each = job.count / job.size;
    let time = job.time(|| {
        std::thread::scope(|scope| {
            let threads: Vec<_> = counters
                .iter_mut()
                .map(|counter| scope.spawn(|| counter.launch_and_wait(each)))
                .collect();
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().ok().context("a thread panicked")?)
        })
    })?;
    counters.iter().try_for_each(|counter| counter.check(each * job.batches())).map(|()| time)
}

fn read_back(session: &Session, job: Job) -> Result<Timing> {
    let (mut counter, mut launches) = (Counter::new(session)?, 0);
    job.time(|| {
        counter.launch()?;
        launches += 1;
        counter.check(launches)
    })
}

fn awaited(session: &Session, job: Job) -> Result<Timing> {
    let (mut counter, mut launches) = (Counter::new(session)?, 0);
    job.time(|| {
        counter.launch()?;
        launches += 1;
        ensure!(
            pollster::block_on(counter.stream.download_async(&counter.count)?)? == [launches],
            "the count is wrong"
        );
        Ok(())
    })
}

/// One thread feeds many chains in turn, each on a stream of its own.
fn streams(session: &Session, job: Job) -> Result<Timing> {
    let mut counters = (0..job.size).map(|_| Counter::new(session)).collect::<Result<Vec<_>>>()?;
    let each = job.count.div_ceil(job.size);
    let time = job.time(|| {
        (0..each).try_for_each(|_| counters.iter_mut().try_for_each(Counter::launch))?;
        Ok(counters.iter().try_for_each(|counter| counter.stream.synchronize())?)
    })?;
    counters.iter().try_for_each(|counter| counter.check(each * job.batches())).map(|()| time)
}

fn wide(session: &Session, job: Job, shape: [usize; 2]) -> Result<Timing> {
    let Counter { stream, kernel, mut count } = Counter::new(session)?;
    let shape = shape.map(|axis| session.unless_smoke(axis, axis.min(66_000)));
    let time = session
        .time_calls(job, &stream, || stream.launch(&kernel, Grid::groups(shape), &mut count))?;
    check_count(&stream, &count, shape[0] * shape[1] * (job.count * job.batches() + 1))
        .map(|()| time)
}

/// Allocates a zeroed buffer, launches on it and drops it.
fn allocating(session: &Session, job: Job) -> Result<Timing> {
    let Counter { stream, kernel, .. } = Counter::new(session)?;
    job.time(|| {
        let mut last = None;
        for _ in 0..job.count {
            stream.launch(&kernel, Grid::groups(1), last.insert(stream.zeros::<u32>(job.size)?))?;
        }
        check_count(&stream, &last.context("no launches")?, 1)
    })
}

/// A chain with no wait in it. Memory is sampled all along, against its level after the first tenth.
fn million(session: &Session, job: Job) -> Result<(Timing, Option<i64>)> {
    const SAMPLES: usize = 100;
    let resident = || {
        memory_stats::memory_stats()
            .map(|stats| stats.physical_mem as i64)
            .context("memory cannot be measured")
    };
    let (mut counter, mut levels) = (Counter::new(session)?, Vec::new());
    let time = job.time(|| {
        for launch in 0..job.count {
            counter.launch()?;
            if launch % job.count.div_ceil(SAMPLES) == 0 {
                levels.push(resident()?);
            }
        }
        Ok(counter.stream.synchronize()?)
    })?;
    counter.check(job.count * job.batches())?;
    let settled = &levels[levels.len() / job.batches() / 10..];
    Ok((time, settled.iter().max().map(|highest| highest - settled[0])))
}
