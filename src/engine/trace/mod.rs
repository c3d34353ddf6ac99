//! A timeline of a device's commands for Perfetto: a track a stream, and an arrow for each wait on an event.

mod file;

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::{Command, Dispatch, Groups, Slot, Slots};
use crate::schedule::{Point, Route, Step, StreamId, Work};
use crate::vulkan::{Gpu, Timestamps};
use crate::{Error, Result};
use file::TraceFile;

/// Some 150 MB of trace. Later commands are left out.
const MOST_COMMANDS: usize = 1 << 20;
/// The first command to end is put here, in microseconds, since one that ends later may have started sooner.
const FIRST_TIME: f64 = 1e8;

/// Before and after a command.
pub type Stamps = [Slot<Timestamps>; 2];

/// A moment on a track.
#[derive(Clone, Copy)]
struct Anchor {
    track: u64,
    time: f64,
}

#[derive(Default)]
struct Stream {
    number: u64,
    /// The host task that it feeds the device for, whose stream's track it shares.
    task: Option<Point>,
    /// Each with the marker that it waits for, until a later command ends.
    joins: VecDeque<(u64, Point)>,
    starts: BTreeMap<u64, Anchor>,
}

pub struct Tracer {
    gpu: Arc<Gpu>,
    file: Arc<Mutex<TraceFile>>,
    process: u32,
    slots: Slots<Timestamps>,
    stamps: FxHashMap<Point, Stamps>,
    streams: FxHashMap<StreamId, Stream>,
    opened: u64,
    commands: usize,
    first_ticks: Option<u64>,
    /// When each track's last command ended.
    track_ends: FxHashMap<u64, f64>,
    /// From a marker, until all before that has been seen.
    arrows: Vec<(Point, Anchor)>,
    unwritten: Vec<Value>,
}

impl Tracer {
    pub fn new(gpu: &Arc<Gpu>, path: &Path) -> Result<Self> {
        let file = TraceFile::open(path)
            .map_err(|error| Error::Write { path: path.to_owned(), reason: error.to_string() })?;
        let process = {
            let mut file = file.lock();
            file.devices += 1;
            file.devices
        };
        let name = json!({"ph": "M", "name": "process_name", "pid": process, "args": {"name": gpu.info().name}});
        let (slots, stamps, streams, opened, commands, first_ticks, track_ends, arrows) =
            Default::default();
        let (gpu, unwritten) = (gpu.clone(), vec![name]);
        Ok(Self {
            gpu,
            file,
            process,
            slots,
            stamps,
            streams,
            opened,
            commands,
            first_ticks,
            track_ends,
            arrows,
            unwritten,
        })
    }

    fn is_full(&self) -> bool {
        self.commands >= MOST_COMMANDS
    }

    pub fn note_stream(&mut self, id: StreamId, task: Option<Point>) {
        if !self.is_full() {
            self.opened += u64::from(task.is_none());
            self.streams.insert(id, Stream { number: self.opened, task, ..Stream::default() });
        }
    }

    pub fn note_join(&mut self, join: Point, marker: Point) {
        if join.stream != marker.stream && !self.is_full() {
            self.streams.entry(join.stream).or_default().joins.push_back((join.seq, marker));
        }
    }

    /// Gives stamps to the steps of a batch that is about to be recorded.
    pub fn stamp(&mut self, lane: usize, steps: &[Step<Command>]) -> Result<()> {
        let timed = steps
            .iter()
            .filter(|step| !matches!(step.work, Command::Timestamp(_) | Command::HostRead(_)));
        for step in timed.filter(|_| self.gpu.has_clock(lane)).take(MOST_COMMANDS - self.commands) {
            self.stamps.insert(
                step.point,
                [self.slots.take_fresh(&self.gpu)?, self.slots.take_fresh(&self.gpu)?],
            );
            self.commands += 1;
            if self.is_full() {
                tracing::warn!("the trace has {MOST_COMMANDS} commands, and takes no more");
            }
        }
        Ok(())
    }

    pub fn stamps_of(&self, point: Point) -> Option<&Stamps> {
        self.stamps.get(&point)
    }

    /// # Safety
    ///
    /// The step's batch must have ended.
    pub unsafe fn note_retired(&mut self, lane: usize, step: &Step<Command>) -> Result<()> {
        let Some(stamps) = self.stamps.remove(&step.point) else { return Ok(()) };
        let [start, end] = stamps.each_ref().map(|slot| {
            // SAFETY: the batch wrote it, and the caller vouches that the batch has ended.
            let ticks = unsafe { slot.page().ticks(slot.index()) }?;
            Ok::<_, Error>(
                FIRST_TIME
                    + slot.page().nanoseconds(*self.first_ticks.get_or_insert(ticks), ticks) / 1e3,
            )
        });
        let point = self
            .streams
            .get(&step.point.stream)
            .and_then(|stream| stream.task)
            .unwrap_or(step.point);
        let (track, last_end) = self.track(point.stream, step.work.route());
        // Slices on a track may not overlap.
        let (start, end) = (Anchor { track, time: start?.max(last_end) }, end?.max(last_end));
        self.track_ends.insert(track, end);
        let (name, mut details) = describe(&step.work);
        details["queue"] = lane.into();
        details["barrier"] = step.barrier.is_some().into();
        let duration = (end - start.time).max(0.0);
        self.unwritten.push(json!({"ph": "X", "name": name, "pid": self.process, "tid": track, "ts": start.time, "dur": duration, "args": details}));

        let stream = self.streams.entry(point.stream).or_default();
        stream.starts.insert(point.seq, start);
        let followed = stream.joins.partition_point(|&(seq, _)| seq < point.seq);
        self.arrows.extend(stream.joins.drain(..followed).map(|(_, marker)| (marker, start)));
        Ok(())
    }

    /// A track's number, and when its last command ended. Long copies overlap with their stream's other work.
    fn track(&mut self, stream: StreamId, route: Route) -> (u64, f64) {
        let number = self.streams.entry(stream).or_default().number;
        let (offset, suffix) = match route {
            Route::Upload => (1, ", uploads"),
            Route::Download => (2, ", downloads"),
            _ => (0, ""),
        };
        let (track, name) = (3 * number + offset, format!("stream {number}{suffix}"));
        let end = self.track_ends.entry(track).or_insert_with(|| {
            self.unwritten.push(json!({"ph": "M", "name": "thread_name", "pid": self.process, "tid": track, "args": {"name": name}}));
            0.0
        });
        (track, *end)
    }

    /// `is_over` tells whether all before a marker has retired.
    pub fn write(&mut self, is_over: impl Fn(Point) -> bool) {
        let mut file = self.file.lock();
        for (marker, to) in self.arrows.extract_if(.., |(marker, _)| is_over(*marker)) {
            let last = self
                .streams
                .get(&marker.stream)
                .and_then(|stream| stream.starts.range(..marker.seq).next_back());
            let Some((_, &from)) = last else { continue };
            file.arrows += 1;
            self.unwritten.extend([("s", from), ("f", to)].map(|(end, Anchor { track, time })| {
                json!({"ph": end, "bp": "e", "name": "event", "cat": "event", "id": file.arrows, "pid": self.process, "tid": track, "ts": time})
            }));
        }
        if !self.unwritten.is_empty()
            && let Err(error) = file.append(self.unwritten.drain(..))
        {
            tracing::warn!(%error, "the trace cannot be written, and ends here");
            self.commands = MOST_COMMANDS;
        }
    }
}

fn describe(command: &Command) -> (&str, Value) {
    match command {
        Command::Dispatch(Dispatch { program, groups: Groups::Direct(groups), .. })
            if !program.is_strided() =>
        {
            (&program.interface.name, json!({"workgroups": groups}))
        }
        Command::Dispatch(Dispatch { program, .. }) => (&program.interface.name, json!({})),
        Command::Replay(replay) => ("graph", json!({"commands": replay.recording.commands})),
        Command::Exchange(exchange) => (
            if exchange.0.is_signal { "signal" } else { "wait" },
            json!({"value": exchange.0.value}),
        ),
        Command::Clear(image) => ("clear", json!({"bytes": image.bytes})),
        _ => ("copy", json!({"bytes": command.regions().map(|(region, _)| region.bytes).max()})),
    }
}
