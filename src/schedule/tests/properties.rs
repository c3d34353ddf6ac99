//! Seeded random programs on several streams, run at a random pace.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use fastrand::Rng;

use super::model::{MAX_COMMANDS, Model, Set, members};
use super::{TestBuffer, TestWork};
use crate::Error;
use crate::schedule::{Frontier, Mode, Point, Route, Scheduler, StreamId, Topology, Work};

const BUFFER_BYTES: u64 = 12;
const ROUTES: [Route; 7] = [
    Route::Indirect,
    Route::Compute,
    Route::Compute,
    Route::Compute,
    Route::InlineCopy,
    Route::Upload,
    Route::Download,
];

/// What the program says must come before a command, worked out byte by byte.
#[derive(Clone, Copy, Default)]
struct Required {
    ended: Set,
    visible: Set,
    /// Producers that it may run beside.
    started: Set,
}

#[derive(Clone, Copy, Default)]
struct Byte {
    writer: Set,
    readers: Set,
    spoilt: bool,
}

/// What an event stands for, or what a stream has done.
#[derive(Clone, Default)]
struct Past {
    commands: Set,
    host_tasks: Vec<Point>,
    failed: bool,
}

struct StreamModel {
    id: StreamId,
    past: Past,
    /// The part of its past that later commands must follow.
    floor: Set,
}

struct Run {
    random: Rng,
    topology: Topology,
    scheduler: Scheduler<TestWork>,
    model: Model,
    streams: Vec<StreamModel>,
    buffers: Vec<(TestBuffer, [Byte; BUFFER_BYTES as usize])>,
    events: Vec<(Point, Past, Option<Arc<()>>)>,
    required: Vec<Required>,
    faulty: Set,
    producers: Set,
    /// For each command, the host tasks that must end before it is submitted.
    held_by: Vec<Vec<Point>>,
    /// Unfinished host tasks, and the commands that must end before each runs.
    host_tasks: HashMap<Point, Set>,
    ready_tasks: Vec<(Point, Frontier)>,
}

impl Run {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let topology = Topology { compute: random.usize(1..=4), transfer: random.usize(0..=2) };
        let mut scheduler = Scheduler::new(topology);
        let stream =
            |_| StreamModel { id: scheduler.open_stream(), past: Past::default(), floor: 0 };
        let streams = (0..random.usize(1..=6)).map(stream).collect();
        let buffers = (0..random.usize(1..=8)).map(|_| Default::default()).collect();
        let (events, required, faulty, held_by, host_tasks, ready_tasks) = Default::default();
        let model = Model::new(topology);
        Self {
            random,
            topology,
            scheduler,
            model,
            streams,
            buffers,
            events,
            required,
            faulty,
            producers: 0,
            held_by,
            host_tasks,
            ready_tasks,
        }
    }

    /// Builds and runs a whole program. Its commands take their modes from `modes`.
    fn play(seed: u64, modes: &[Mode], with_events: bool) -> Self {
        let mut run = Self::new(seed);
        let pace = run.random.u32(1..30);
        while run.required.len() < MAX_COMMANDS {
            let stream = run.random.usize(..run.streams.len());
            match run.random.u32(..100) {
                0..10 if with_events => run.record(stream),
                10..20 if with_events => run.wait(stream),
                20..22 if with_events => run.host_task(stream),
                roll if roll >= 100 - pace => run.make_progress(),
                _ => run.command(stream, modes),
            }
        }
        for _ in 0..100_000 {
            if run.scheduler.is_idle() {
                return run;
            }
            run.make_progress();
        }
        panic!("seed {seed} deadlocked");
    }

    fn command(&mut self, stream: usize, modes: &[Mode]) {
        let number = self.required.len();
        let stream = &mut self.streams[stream];
        let mut required = Required { visible: stream.floor, ..Required::default() };
        let route = ROUTES[self.random.usize(..ROUTES.len())];
        let is_producer =
            route == Route::Compute && modes.contains(&Mode::Consume) && self.random.bool();
        self.producers |= Set::from(is_producer) << number;
        let mut accesses = Vec::new();
        self.random.shuffle(&mut self.buffers);
        let touched = self.random.usize(..=3).min(self.buffers.len());
        for (buffer, bytes) in &self.buffers[..touched] {
            let start = self.random.u64(..BUFFER_BYTES);
            let range = if self.random.bool() {
                0..BUFFER_BYTES
            } else {
                start..self.random.u64(start..=BUFFER_BYTES)
            };
            let mode = modes[self.random.usize(..modes.len())];
            let mode =
                if mode == Mode::Consume && route != Route::Compute { Mode::Read } else { mode };
            for byte in &bytes[range.start as usize..range.end as usize] {
                let beside = if mode == Mode::Consume { byte.writer & self.producers } else { 0 };
                required.started |= beside;
                required.visible |= byte.writer & !beside;
                required.ended |= if mode.writes() { byte.readers } else { 0 };
                stream.past.failed |= byte.spoilt && mode != Mode::Overwrite;
            }
            accesses.push((buffer.clone(), range, mode));
        }
        if self.random.u32(..150) == 0 {
            self.faulty |= 1 << number;
            stream.past.failed = true;
        }
        for ((_, bytes), (_, range, mode)) in self.buffers.iter_mut().zip(&accesses) {
            for byte in &mut bytes[range.start as usize..range.end as usize] {
                match mode {
                    Mode::Read | Mode::Consume => byte.readers |= 1 << number,
                    _ => {
                        *byte = Byte { writer: 1 << number, readers: 0, spoilt: stream.past.failed }
                    }
                }
            }
        }
        stream.past.commands |= 1 << number;
        self.required.push(required);
        self.held_by.push(stream.past.host_tasks.clone());
        let work = TestWork { number, route, is_producer, accesses };
        if self.scheduler.is_clear() && self.random.bool() {
            let point = self.scheduler.push_first(stream.id, work.clone());
            self.scheduler.note_accesses(point, route, work.accesses());
        } else {
            self.scheduler.push_command(stream.id, work);
        }
    }

    fn record(&mut self, stream: usize) {
        let token = self.random.bool().then(Arc::default);
        let marker = self.scheduler.push_marker(
            self.streams[stream].id,
            token.as_ref().map_or(Weak::new(), Arc::downgrade),
        );
        self.events.push((marker, self.streams[stream].past.clone(), token));
    }

    fn wait(&mut self, stream: usize) {
        let recent = &self.events[self.events.len().saturating_sub(3)..];
        let Some((marker, past, _)) = self.random.choice(recent) else { return };
        let stream = &mut self.streams[stream];
        self.scheduler.push_join(stream.id, *marker);
        stream.floor |= past.commands;
        stream.past.commands |= past.commands;
        stream.past.failed |= past.failed;
        stream.past.host_tasks.extend(&past.host_tasks);
        stream.past.host_tasks.sort_by_key(|task| (task.stream, task.seq));
        stream.past.host_tasks.dedup();
    }

    fn host_task(&mut self, stream: usize) {
        let stream = &mut self.streams[stream];
        let task = self.scheduler.push_host_task(stream.id, None);
        self.host_tasks.insert(task, stream.past.commands);
        stream.past.host_tasks.push(task);
        stream.floor = stream.past.commands;
    }

    fn make_progress(&mut self) {
        match self.random.u32(..4) {
            0 => {
                for batch in self.scheduler.take_batches() {
                    let mut holders =
                        batch.steps.iter().flat_map(|step| &self.held_by[step.work.number]);
                    assert!(
                        !holders.any(|task| self.host_tasks.contains_key(task)),
                        "work overtook a host task"
                    );
                    self.model.submit(batch);
                }
            }
            1 => {
                self.ready_tasks.extend(std::iter::from_fn(|| self.scheduler.take_host_task()));
                let is_due = |(_, after): &(Point, Frontier)| {
                    after.iter().all(|at| self.model.timeline(at.lane) >= at.seq)
                };
                if let Some(index) = self.ready_tasks.iter().position(is_due) {
                    let (task, _) = self.ready_tasks.swap_remove(index);
                    assert_eq!(
                        self.host_tasks.remove(&task).unwrap() & !self.model.finished,
                        0,
                        "a host task ran early"
                    );
                    self.scheduler.finish_host_task(task);
                }
            }
            _ => {
                let lane = self.random.usize(..self.topology.lanes());
                let Some((signal, commands)) = self.model.run_next(lane) else {
                    return self.scheduler.advance([]);
                };
                for (_, point) in
                    commands.into_iter().filter(|(number, _)| self.faulty >> number & 1 == 1)
                {
                    self.scheduler.fail(point, &Error::WaitInCallback);
                }
                self.scheduler.advance([(lane, signal)]);
            }
        }
    }
}

const ALL_MODES: [Mode; 4] = [Mode::Read, Mode::Read, Mode::Overwrite, Mode::Update];

const WITH_FLAGS: [Mode; 4] = [Mode::Read, Mode::Consume, Mode::Consume, Mode::Update];

fn modes(seed: u64) -> &'static [Mode] {
    if seed.is_multiple_of(3) { &WITH_FLAGS } else { &ALL_MODES }
}

#[test]
fn a_consumer_starts_neither_before_its_producer_nor_before_what_that_needs() {
    let mut overlaps = [0, 0];
    for seed in 0..1000 {
        let run = Run::play(seed, &WITH_FLAGS, seed % 4 != 0);
        for (number, required) in run.required.iter().enumerate() {
            let got = run.model.guarantees[number].unwrap();
            for producer in members(required.started & !got.visible) {
                let needs = run.required[producer];
                assert_eq!(
                    (needs.ended | needs.visible) & !got.ended,
                    0,
                    "seed {seed}: command {number} may start early"
                );
                assert_eq!(
                    needs.visible & !got.visible,
                    0,
                    "seed {seed}: command {number} may see stale flags"
                );
                assert!(
                    got.is_gated || got.started >> producer & 1 == 1,
                    "seed {seed}: command {number} may start first"
                );
                overlaps[usize::from(got.is_gated)] += 1;
            }
        }
    }
    assert!(overlaps.iter().all(|&count| count > 500), "{overlaps:?}");
}

#[test]
fn every_conflicting_pair_and_every_event_is_ordered() {
    for seed in 0..3000 {
        let run = Run::play(seed, modes(seed), seed % 4 != 0);
        for (number, required) in run.required.iter().enumerate() {
            let got = run.model.guarantees[number].expect("every command is submitted");
            let unordered: Vec<_> =
                members((required.ended | required.visible) & !got.ended).collect();
            assert_eq!(unordered, [0; 0], "seed {seed}: command {number} may overtake these");
            let stale: Vec<_> = members(required.visible & !got.visible).collect();
            assert_eq!(stale, [0; 0], "seed {seed}: command {number} may not see these");
        }
    }
}

#[test]
fn every_barrier_orders_something_that_needed_it() {
    let mut barriers = 0;
    for seed in 0..1000 {
        let run = Run::play(seed, &ALL_MODES, seed % 4 != 0);
        for (number, required) in run.required.iter().enumerate() {
            let Some(gained) = run.model.guarantees[number].unwrap().gained_by_barrier else {
                continue;
            };
            assert_ne!(
                gained & (required.ended | required.visible),
                0,
                "seed {seed}: command {number}"
            );
            barriers += 1;
        }
    }
    assert!(barriers > 10_000, "only {barriers} barriers were checked");
}

#[test]
fn commands_that_only_read_get_no_barrier() {
    for seed in 0..300 {
        let run = Run::play(seed, &[Mode::Read], false);
        assert!(
            run.model.guarantees.iter().all(|got| got.unwrap().gained_by_barrier.is_none()),
            "seed {seed}"
        );
    }
}

#[test]
fn a_failure_reaches_exactly_the_streams_that_depend_on_it() {
    let mut outcomes = [0, 0];
    for seed in 0..3000 {
        let run = Run::play(seed, modes(seed), seed % 4 != 0);
        for stream in &run.streams {
            let failed = run.scheduler.failure(run.scheduler.next_point(stream.id)).is_some();
            assert_eq!(failed, stream.past.failed, "seed {seed}");
            outcomes[usize::from(failed)] += 1;
        }
    }
    assert!(outcomes.iter().all(|&count| count > 1000), "{outcomes:?}");
}
