//! Schedules work that is all known ahead, as a graph's is.
//!
//! A stream must keep the order of its calls. Here each command moves up to the first level after
//! all that it depends on, so a whole level overlaps and shares one barrier.

use std::ptr;

use rustc_hash::FxHashMap;
use slotmap::KeyData;
use smallvec::SmallVec;

use super::barriers::Coverage;
use super::hazards::{Dependencies, Tie};
use super::{Access, Barrier, Frontier, History, Point, Position, Stage, StreamId, Work};

/// Counts from one. Level zero stands for whatever ran before.
pub type Level = u32;

/// One for each stage that a level's commands start in, unless an earlier one serves.
pub type Barriers = SmallVec<Barrier, 2>;

/// Histories apart from the buffers' own, in which a command's number is its level. So the latest
/// command that they remember is the deepest.
#[derive(Default)]
struct Histories {
    /// By the address of the buffer's own. Growing a map of the histories themselves would be slow.
    numbers: FxHashMap<usize, usize>,
    all: Vec<History>,
}

impl Histories {
    /// Only producers are told apart from the rest.
    fn author(is_producer: bool) -> StreamId {
        KeyData::from_ffi(is_producer.into()).into()
    }

    #[inline]
    fn of(&mut self, access: &Access<'_>) -> &mut History {
        let number =
            *self.numbers.entry(ptr::from_ref(access.history).addr()).or_insert_with(|| {
                self.all.push(History::default());
                self.all.len() - 1
            });
        &mut self.all[number]
    }

    #[inline]
    fn conflicts(&self, access: &Access<'_>, found: &mut Dependencies) {
        let number = self.numbers.get(&ptr::from_ref(access.history).addr());
        if let Some(&number) = number.filter(|_| !access.range.is_empty()) {
            self.all[number].conflicts(&access.range, access.mode, found);
        }
    }

    fn record(&mut self, work: &impl Work, level: Level) {
        let by = Point { stream: Self::author(work.is_producer()), seq: level.into() };
        let route = work.route();
        for access in work.accesses().filter(|access| !access.range.is_empty()) {
            self.of(&access).record(&access.range, by, route, access.mode, &|_| false);
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Stream {
    /// Its deepest command, or what it has joined.
    reach: Level,
    floor: Level,
}

/// Gives each command its level, in the order of the calls that made them.
#[derive(Default)]
pub struct Levels {
    histories: Histories,
    streams: FxHashMap<StreamId, Stream>,
    marks: FxHashMap<u64, Level>,
    /// For each level, whether a command of it starts in each stage.
    starts: Vec<[bool; Stage::STARTS.len()]>,
}

impl Levels {
    /// Commands mostly bring one new buffer at most, and growing would cost as much as placing them.
    pub fn with_room_for(commands: usize) -> Self {
        let numbers = FxHashMap::with_capacity_and_hasher(commands, Default::default());
        let histories = Histories { numbers, all: Vec::with_capacity(commands) };
        Self { histories, ..Self::default() }
    }

    pub fn place(&mut self, stream: StreamId, work: &impl Work) -> Level {
        let stream = self.streams.entry(stream).or_default();
        let mut level = stream.floor + 1;
        let mut dependencies = Dependencies::new();
        for access in work.accesses() {
            self.histories.conflicts(&access, &mut dependencies);
        }
        for dependency in &dependencies {
            // A queue starts the commands of a level in order, so a consumer may share its producer's.
            let may_share =
                dependency.tie == Tie::Flag && dependency.on.stream == Histories::author(true);
            level = level.max(dependency.on.seq as Level + Level::from(!may_share));
        }
        self.histories.record(work, level);
        stream.reach = stream.reach.max(level);
        self.starts.resize(self.starts.len().max(level as usize), Default::default());
        self.starts[level as usize - 1][work.route().start() as usize] = true;
        level
    }

    /// Lets `mark` stand for the stream's commands so far.
    pub fn mark(&mut self, stream: StreamId, mark: u64) {
        self.marks.insert(mark, self.streams.get(&stream).map_or(0, |stream| stream.reach));
    }

    /// Puts the stream's later commands after a mark. One that is unknown stands for work that ran before.
    pub fn join(&mut self, stream: StreamId, mark: u64) {
        let (stream, level) = (self.streams.entry(stream).or_default(), self.marks.get(&mark));
        stream.floor = stream.floor.max(level.copied().unwrap_or(0));
        stream.reach = stream.reach.max(stream.floor);
    }

    /// The barriers before each level, which let it see all earlier ones, and then those after the last.
    ///
    /// With those at its two ends, the whole can be ordered against other work as one dispatch would be.
    pub fn into_barriers(self) -> Vec<Barriers> {
        let (mut coverage, mut earlier) = (Coverage::default(), Frontier::default());
        // Positions count from one, so a level's is one more than its number.
        let at =
            |stage: Stage, level: u64| Position { lane: 0, stage: stage.end(), seq: level + 1 };
        earlier.insert(at(Stage::Compute, 0));
        let mut barrier = |earlier: &Frontier, level: u64, stage| {
            coverage.barrier_for(level, stage, std::iter::empty(), earlier.iter())
        };
        // The first of these is the caller's to record.
        barrier(&earlier, 1, Stage::Compute);

        let mut barriers = Vec::with_capacity(self.starts.len() + 1);
        for (level, starts) in (1..).zip(&self.starts) {
            let stages = Stage::STARTS.into_iter().filter(|&stage| starts[stage as usize]);
            barriers
                .push(stages.clone().filter_map(|stage| barrier(&earlier, level, stage)).collect());
            stages.for_each(|stage| earlier.insert(at(stage, level)));
        }
        earlier.retain(|position| position.stage == Stage::Transfer);
        barriers.push(
            barrier(&earlier, self.starts.len() as u64 + 1, Stage::Compute).into_iter().collect(),
        );
        barriers
    }
}

/// How a command conflicts with an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hazard {
    ReadAfterWrite,
    WriteAfterRead,
    WriteAfterWrite,
}

/// Why a level follows the one before: each of its commands that conflicts with that, which of the
/// command's accesses does, and how.
pub fn hazards_between<'a, W: Work + 'a>(
    before: impl Iterator<Item = &'a W>,
    after: impl Iterator<Item = &'a W>,
) -> Vec<(&'a W, usize, Hazard)> {
    let (mut histories, mut found) = (Histories::default(), Vec::new());
    before.for_each(|work| histories.record(work, 1));
    for work in after {
        for (index, access) in work.accesses().enumerate() {
            let mut dependencies = Dependencies::new();
            histories.conflicts(&access, &mut dependencies);
            found.extend(dependencies.iter().map(|dependency| {
                let hazard = match dependency.tie {
                    Tie::Execution => Hazard::WriteAfterRead,
                    _ if access.mode.writes() => Hazard::WriteAfterWrite,
                    _ => Hazard::ReadAfterWrite,
                };
                (work, index, hazard)
            }));
        }
    }
    found
}
