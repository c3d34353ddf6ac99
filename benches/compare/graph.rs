//! Building, replaying and updating graphs, and their if and while nodes.

use std::time::Instant;

use anyhow::{Result, ensure};
use gridsync::{Buffer, Graph, Grid, Stream};

use crate::launch::{Counter, check_count};
use crate::results::Timing;
use crate::session::{Job, NO_TWIN, Session};

/// The shapes of graph that `build` takes as its size.
const WIDE: usize = 0;
const CHAIN: usize = 1;

pub fn rows(session: &mut Session) -> Result<()> {
    session.row("graph.chain", Job::new("chain", 2000, 0, 51), chain)?;
    session.row("graph.chain-short", Job::new("chain", 20, 0, 2001), chain)?;
    session.row("graph.wide", Job::new("graph-wide", 2000, 0, 201), wide)?;
    session.row("graph.wide-short", Job::new("graph-wide", 20, 0, 2001), wide)?;
    session.row("graph.build", Job::new("graph-build", 2000, WIDE, 31), build)?;
    session.row("graph.build-chain", Job::new("graph-build", 2000, CHAIN, 31), build)?;
    for (name, shape) in [("graph.build", WIDE), ("graph.build-chain", CHAIN)] {
        for nodes in [10_000, 100_000] {
            session.row(&format!("{name}-{nodes}"), Job::new(NO_TWIN, nodes, shape, 3), build)?;
        }
    }
    session.row("graph.update", Job::new("graph-update", 1, 100, 501), update)?;
    for nodes in [1000, 100_000] {
        session.row(
            &format!("graph.update-alone-{nodes}"),
            Job::new(NO_TWIN, 1, nodes, if nodes > 1000 { 5 } else { 101 }),
            update_alone,
        )?;
    }
    session.row("graph.while", Job::new("graph-while", 2000, 32, 51), do_while)?;
    session.row("graph.while-short", Job::new("graph-while", 5, 32, 501), do_while)?;
    session.row("graph.while-1000003", Job::new("graph-while", 500, 1_000_003, 9), do_while)?;
    session.row("graph.while-5000011", Job::new("graph-while", 500, 5_000_011, 9), do_while)?;
    for len in [32, 1_000_003, 5_000_011, 30_000_001] {
        session.row(&format!("graph.while-waste-{len}"), Job::new(NO_TWIN, 1, len, 9), waste)?;
    }
    session.row("graph.if", Job::new("graph-if", 200, 0, 51), branches)
}

fn replay_and_wait(stream: &Stream, graph: &Graph) -> Result<()> {
    stream.replay(graph)?;
    Ok(stream.synchronize()?)
}

fn chain(session: &Session, job: Job) -> Result<Timing> {
    let mut counter = Counter::new(session)?;
    let graph = session.device.capture(|| (0..job.count).try_for_each(|_| counter.launch()))?;
    let time = session.time(job, || replay_and_wait(&counter.stream, &graph))?;
    counter.check(job.count * job.batches()).map(|()| time)
}

/// Launches that take the counts in turn.
fn capture_launches(
    counter: &Counter,
    launches: usize,
    counts: &mut [Buffer<u32>],
) -> Result<Graph> {
    let Counter { stream, kernel, .. } = counter;
    let launch = |index| stream.launch(kernel, Grid::groups(1), &mut counts[index % counts.len()]);
    Ok(stream.device().capture(|| (0..launches).try_for_each(launch))?)
}

fn counts(stream: &Stream, len: usize) -> Result<Vec<Buffer<u32>>> {
    Ok((0..len).map(|_| stream.zeros(1)).collect::<Result<_, _>>()?)
}

fn wide(session: &Session, job: Job) -> Result<Timing> {
    let counter = Counter::new(session)?;
    let mut counts = counts(&counter.stream, job.count)?;
    let graph = capture_launches(&counter, job.count, &mut counts)?;
    let time = session.time(job, || replay_and_wait(&counter.stream, &graph))?;
    counts
        .iter()
        .try_for_each(|count| check_count(&counter.stream, count, job.batches()))
        .map(|()| time)
}

fn build(session: &Session, job: Job) -> Result<Timing> {
    let counter = Counter::new(session)?;
    let mut counts = counts(&counter.stream, if job.size == WIDE { job.count } else { 1 })?;
    let time = job.time(|| capture_launches(&counter, job.count, &mut counts))?;
    counter.stream.replay(&capture_launches(&counter, job.count, &mut counts)?)?;
    let mut some = counts.iter().step_by(counts.len().div_ceil(100));
    some.try_for_each(|count| check_count(&counter.stream, count, job.count / counts.len()))
        .map(|()| time)
}

/// A chain of launches that add one, with a node in the middle.
fn chain_with_node(
    session: &Session,
    stream: &Stream,
    nodes: usize,
) -> Result<(Graph, Buffer<u32>)> {
    let (kernel, mut count) = (session.kernel(include_str!("shaders/add.comp"))?, stream.zeros(1)?);
    let mut add = || stream.launch(&kernel, Grid::groups(1), (&mut count, 1u32));
    let graph = session.device.capture(|| {
        (0..nodes).try_for_each(|index| {
            if index == nodes / 2 { stream.node("middle", &mut add) } else { add() }
        })
    })?;
    Ok((graph, count))
}

fn update(session: &Session, job: Job) -> Result<Timing> {
    let stream = session.device.stream()?;
    let ((mut graph, count), mut amounts) = (chain_with_node(session, &stream, job.size)?, 0..);
    let time = session.time(job, || {
        graph.set("middle", "amount", amounts.next().unwrap_or(0u32))?;
        replay_and_wait(&stream, &graph)
    })?;
    check_count(&stream, &count, (job.size - 1) * job.batches() + (0..job.batches()).sum::<usize>())
        .map(|()| time)
}

/// The host's time to update a node and queue a replay. It does not wait.
fn update_alone(session: &Session, job: Job) -> Result<Timing> {
    struct WaitOffClock<'a>(&'a Stream);
    impl Drop for WaitOffClock<'_> {
        fn drop(&mut self) {
            // The final check reports any failure.
            let _ = self.0.synchronize();
        }
    }
    let stream = session.device.stream()?;
    let (mut graph, count) = chain_with_node(session, &stream, job.size)?;
    let time = job.time(|| {
        graph.set("middle", "amount", 2u32)?;
        stream.replay(&graph)?;
        Ok(WaitOffClock(&stream))
    })?;
    check_count(&stream, &count, (job.size + 1) * job.batches()).map(|()| time)
}

/// A graph whose loop adds one to each of its values until they are a multiple of its period.
struct Counting {
    stream: Stream,
    graph: Graph,
    values: Buffer<u32>,
}

impl Counting {
    fn new(session: &Session, len: usize, period: u32, limit: u32) -> Result<Self> {
        let (stream, kernel) =
            (session.device.stream()?, session.kernel(include_str!("shaders/count_up.comp"))?);
        let (mut values, mut again) = (stream.zeros::<u32>(len)?, stream.zeros(1)?);
        let body = |again: &mut Buffer<u32>| {
            stream.launch(&kernel, Grid::threads(len), (&mut values, again, period))
        };
        let graph =
            session.device.capture(|| stream.do_while(&mut again, limit, body).map(drop))?;
        Ok(Self { stream, graph, values })
    }

    /// Runs the last `iterations` of a period, and returns how long that took.
    fn finish_period(&mut self, period: u32, iterations: u32) -> Result<f64> {
        self.stream.fill(&mut self.values, period - iterations)?;
        self.stream.synchronize()?;
        let start = Instant::now();
        replay_and_wait(&self.stream, &self.graph)?;
        let took = start.elapsed();
        check_count(&self.stream, &self.values, period as usize).map(|()| took.as_secs_f64() * 1e6)
    }
}

fn do_while(session: &Session, job: Job) -> Result<Timing> {
    let Counting { stream, graph, values } =
        Counting::new(session, job.size, job.count as u32, u32::MAX)?;
    let time = session.time(job, || replay_and_wait(&stream, &graph))?;
    let expected = (job.count * job.batches()) as u32;
    ensure!(
        stream.download(&values)?.iter().all(|&value| value == expected),
        "the loop ran the wrong number of times"
    );
    Ok(time)
}

/// The worst case: a loop that ran long last time ends just as its first long round starts, after two of eight
/// iterations. This is how much longer that takes than a loop whose limit is there.
fn waste(session: &Session, job: Job) -> Result<Timing> {
    const ITERATIONS: u32 = 17;
    let period = session.unless_smoke(1000, 20) as u32;
    let mut free = Counting::new(session, job.size, period, u32::MAX)?;
    let mut limited = Counting::new(session, job.size, period, ITERATIONS)?;
    let mut sample = |_| {
        free.finish_period(period, period)?;
        Ok(free.finish_period(period, ITERATIONS)? - limited.finish_period(period, ITERATIONS)?)
    };
    (0..job.samples).map(&mut sample).collect::<Result<_>>().map(Timing::of)
}

fn branches(session: &Session, job: Job) -> Result<Timing> {
    let (mut counter, take_turn) =
        (Counter::new(session)?, session.kernel(include_str!("shaders/take_turn.comp"))?);
    let stream = session.device.stream()?;
    let (mut steps, mut is_odd) = (stream.zeros::<u32>(1)?, stream.zeros::<u32>(1)?);
    let graph = session.device.capture(|| {
        (0..job.count).try_for_each(|_| {
            stream.launch(&take_turn, Grid::groups(1), (&mut steps, &mut is_odd))?;
            stream.run_if(&is_odd, || counter.launch())?;
            // Each link follows the whole of the one before, as the twin's does.
            stream.wait(&counter.stream.record()?)
        })
    })?;
    let time = session.time(job, || replay_and_wait(&stream, &graph))?;
    counter.check(job.count * job.batches() / 2).map(|()| time)
}
