//! Streams: the order of their operations, what holds them back, and how failures spread.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Weak;

use slotmap::SlotMap;
use smallvec::SmallVec;

use super::hazards::{Dependencies, Dependency, Tie};
use super::lanes::{Lanes, Needs, Producer};
use super::{Access, Batch, Frontier, Point, Position, Route, StreamId, Topology};
use crate::Error;

/// A command, as far as scheduling is concerned.
pub trait Work {
    fn route(&self) -> Route;
    fn accesses(&self) -> impl Iterator<Item = Access<'_>>;
    /// Whether commands that consume what it writes may run beside it.
    fn is_producer(&self) -> bool;
}

enum Operation<W> {
    Command(W),
    /// Stands for all that came before it in its stream.
    Marker(Weak<()>),
    /// All that comes after it in its stream follows the marker that it depends on.
    Join,
    /// Runs on the host after all before it. What comes after is held until it ends.
    HostTask,
}

/// When a placed operation is over.
enum Ending {
    At(Position),
    OfProducer(Box<Producer>),
    After(Box<Frontier>),
}

impl Ending {
    fn add_to(&self, frontier: &mut Frontier) {
        match self {
            Self::At(position) => frontier.insert(*position),
            Self::OfProducer(producer) => frontier.insert(producer.position),
            Self::After(all) => frontier.merge(all),
        }
    }
}

/// Operations are retired, then placed, then held, in the order of their numbers.
struct Stream<W> {
    retired: u64,
    placed: VecDeque<Ending>,
    /// Held work stays on the host. A queue that waited for the host would stall whoever shares it.
    held: VecDeque<(Operation<W>, Dependencies)>,
    /// The first held operation is a host task that has been handed out.
    in_host_task: bool,
    /// Everything placed, and everything joined.
    frontier: Frontier,
    /// Everything joined.
    floor: Frontier,
    tail: Option<Position>,
    /// The operations that failed in their own right. All that follow the first have failed too.
    failures: BTreeMap<u64, Error>,
    last_marker: u64,
    /// Operations of other streams that use what the numbered one makes, until that retires.
    dependents: Vec<(u64, Point)>,
    closed: bool,
    listed_busy: bool,
}

impl<W> Stream<W> {
    fn last_placed(&self) -> u64 {
        self.retired + self.placed.len() as u64
    }

    fn backlog(&self) -> usize {
        self.placed.len() + self.held.len()
    }

    fn failure_at(&self, seq: u64) -> Option<&Error> {
        self.failures.first_key_value().filter(|(from, _)| **from <= seq).map(|(_, error)| error)
    }
}

pub struct Scheduler<W> {
    streams: SlotMap<StreamId, Stream<W>>,
    /// The streams with operations that are not retired.
    busy: Vec<StreamId>,
    /// Over all streams.
    failures: usize,
    lanes: Lanes<W>,
    ready_host_tasks: VecDeque<(Point, Frontier)>,
}

impl<W: Work> Scheduler<W> {
    pub fn new(topology: Topology) -> Self {
        let (streams, busy, ready_host_tasks) = Default::default();
        Self { streams, busy, failures: 0, lanes: Lanes::new(topology), ready_host_tasks }
    }

    pub fn open_stream(&mut self) -> StreamId {
        self.streams.insert(Stream {
            retired: 0,
            placed: VecDeque::new(),
            held: VecDeque::new(),
            in_host_task: false,
            frontier: Frontier::default(),
            floor: Frontier::default(),
            tail: None,
            failures: BTreeMap::new(),
            last_marker: 0,
            dependents: Vec::new(),
            closed: false,
            listed_busy: false,
        })
    }

    /// The stream's work still runs. If it fails, the stream is remembered, so that its results stay errors.
    pub fn close_stream(&mut self, id: StreamId) {
        self.streams[id].closed = true;
        self.list_busy(id);
    }

    pub fn push_command(&mut self, stream: StreamId, work: W) -> Point {
        let point = self.next_point(stream);
        let dependencies = self.track(point, work.route(), work.accesses());
        self.push(point, Operation::Command(work), dependencies)
    }

    /// Whether there is nothing for a command to wait for or to fail with, whatever it accesses.
    pub fn is_clear(&self) -> bool {
        self.is_idle() && self.failures == 0
    }

    /// Places a command on a scheduler that [is clear](Self::is_clear), so that it can be submitted before its
    /// accesses are looked at. They must be given to [`Self::note_accesses`] before anything else is pushed.
    pub fn push_first(&mut self, stream: StreamId, work: W) -> Point {
        assert!(self.is_clear(), "a command that skips its hazards must have none");
        self.push(self.next_point(stream), Operation::Command(work), Dependencies::new())
    }

    pub fn note_accesses<'a>(
        &self,
        point: Point,
        route: Route,
        accesses: impl Iterator<Item = Access<'a>>,
    ) {
        self.track(point, route, accesses);
    }

    fn track<'a>(
        &self,
        point: Point,
        route: Route,
        accesses: impl Iterator<Item = Access<'a>>,
    ) -> Dependencies {
        let mut dependencies = Dependencies::new();
        let mut visit = |Access { history, range, mode }: Access<'_>| {
            let mut history = history.lock();
            history.conflicts(&range, mode, &mut dependencies);
            history.record(&range, point, route, mode, &|earlier| self.is_settled(earlier));
        };
        // A command may read what it writes. Its read would hide the earlier ones that its write must
        // follow, so writes go first.
        let mut reads = SmallVec::<_, 8>::new();
        for access in accesses.filter(|access| !access.range.is_empty()) {
            if access.mode.writes() { visit(access) } else { reads.push(access) }
        }
        reads.into_iter().for_each(visit);
        dependencies.retain(|dependency| dependency.on != point);
        dependencies
    }

    /// A marker for the stream's work so far. Asking again adds nothing, so a stream can be polled.
    pub fn end_of(&mut self, stream: StreamId) -> Point {
        if self.streams[stream].last_marker + 1 != self.next_point(stream).seq {
            self.streams[stream].last_marker = self.push_marker(stream, Weak::new()).seq;
        }
        Point { stream, seq: self.streams[stream].last_marker }
    }

    /// While `token` lives, waiting for the marker does not wait for anything placed after it.
    pub fn push_marker(&mut self, stream: StreamId, token: Weak<()>) -> Point {
        self.push(self.next_point(stream), Operation::Marker(token), Dependencies::new())
    }

    pub fn push_join(&mut self, stream: StreamId, marker: Point) -> Point {
        let dependency = Dependency { on: marker, tie: Tie::Data };
        self.push(self.next_point(stream), Operation::Join, [dependency].into_iter().collect())
    }

    pub fn push_host_task<'a>(
        &mut self,
        stream: StreamId,
        accesses: impl IntoIterator<Item = Access<'a>>,
    ) -> Point {
        let point = self.next_point(stream);
        let dependencies = self.track(point, Route::Host, accesses.into_iter());
        self.push(point, Operation::HostTask, dependencies)
    }

    /// A host task that may run once the frontier is complete.
    pub fn take_host_task(&mut self) -> Option<(Point, Frontier)> {
        self.ready_host_tasks.pop_front()
    }

    pub fn finish_host_task(&mut self, task: Point) {
        let stream = &mut self.streams[task.stream];
        stream.in_host_task = false;
        stream.held.pop_front();
        stream.placed.push_back(Ending::After(Box::default()));
        while (0..self.busy.len())
            .fold(false, |moved, index| self.release(self.busy[index]) | moved)
        {}
    }

    /// The commands that the host must wait for before it makes an access of its own, and for each
    /// whether its failure would spoil that access.
    pub fn conflicts(&self, access: &Access<'_>) -> impl Iterator<Item = (Point, bool)> + use<W> {
        let mut found = Dependencies::new();
        access.history.lock().conflicts(&access.range, access.mode, &mut found);
        found.into_iter().map(|dependency| (dependency.on, dependency.tie.shares_failure()))
    }

    /// What must be complete for the operation to be over. `None` while it is held.
    pub fn frontier_of(&self, point: Point) -> Option<Frontier> {
        let mut frontier = Frontier::default();
        if let Some(ending) = self.ending(point) {
            ending.add_to(&mut frontier);
            frontier.retain(|position| !self.lanes.is_complete(position));
        }
        self.is_placed(point).then_some(frontier)
    }

    /// The operation to wait for so that fewer than `limit` of the stream's are unfinished.
    pub fn overdue(&self, id: StreamId, limit: usize) -> Option<Point> {
        let stream = &self.streams[id];
        (stream.backlog() >= limit).then_some(Point { stream: id, seq: stream.retired + 1 })
    }

    pub fn is_idle(&self) -> bool {
        self.busy.is_empty()
    }

    /// How many placed commands [`Self::take_batches`] would return.
    pub fn pending(&self) -> usize {
        self.lanes.pending()
    }

    /// Batches to submit, in order.
    pub fn take_batches(&mut self) -> Vec<Batch<W>> {
        self.lanes.take_batches()
    }

    /// Takes note of how far each lane's timeline has come. Failures up to there must be reported first.
    pub fn advance(&mut self, timelines: impl IntoIterator<Item = (usize, u64)>) {
        timelines.into_iter().for_each(|(lane, seq)| self.lanes.complete(lane, seq));
        let Self { streams, lanes, busy, .. } = self;
        let is_over = |ending: &Ending| match ending {
            Ending::At(position) => lanes.is_complete(*position),
            Ending::OfProducer(producer) => lanes.is_complete(producer.position),
            Ending::After(frontier) => frontier.iter().all(|position| lanes.is_complete(position)),
        };
        busy.retain(|&id| {
            let stream = &mut streams[id];
            let over = stream.placed.iter().take_while(|ending| is_over(ending)).count();
            if over > 0 {
                stream.placed.drain(..over);
                stream.retired += over as u64;
                stream.dependents.retain(|&(seq, _)| seq > stream.retired);
                stream.frontier.retain(|position| !lanes.is_complete(position));
                stream.floor.retain(|position| !lanes.is_complete(position));
            }
            stream.listed_busy = stream.backlog() > 0;
            let still_busy = stream.listed_busy;
            if !still_busy && stream.closed && stream.failures.is_empty() {
                streams.remove(id);
            }
            still_busy
        });
    }

    /// Fails an operation, all after it in its stream, and all that use what any of those make.
    pub fn fail(&mut self, point: Point, error: &Error) {
        let mut failed = vec![point];
        while let Some(Point { stream, seq }) = failed.pop() {
            let Some(stream) =
                self.streams.get_mut(stream).filter(|s| !s.failures.contains_key(&seq))
            else {
                continue;
            };
            stream.failures.insert(seq, error.clone());
            self.failures += 1;
            failed.extend(
                stream.dependents.extract_if(.., |(made, _)| *made >= seq).map(|(_, user)| user),
            );
        }
    }

    /// As far as the last [`Self::advance`] showed.
    pub fn has_ended(&self, point: Point) -> bool {
        self.frontier_of(point).is_some_and(|frontier| frontier.iter().next().is_none())
    }

    pub fn failure(&self, point: Point) -> Option<&Error> {
        self.streams.get(point.stream)?.failure_at(point.seq)
    }

    /// Forgets the failures at or before `point`, and returns the first. What the failed commands left in buffers then counts as data.
    pub fn take_failure(&mut self, point: Point) -> Option<Error> {
        let failures = &mut self.streams[point.stream].failures;
        let later = failures.split_off(&(point.seq + 1));
        let taken = std::mem::replace(failures, later);
        self.failures -= taken.len();
        taken.into_values().next()
    }

    pub fn next_point(&self, stream: StreamId) -> Point {
        Point {
            stream,
            seq: self.streams[stream].retired + self.streams[stream].backlog() as u64 + 1,
        }
    }

    fn is_placed(&self, point: Point) -> bool {
        self.streams.get(point.stream).is_none_or(|stream| point.seq <= stream.last_placed())
    }

    fn is_settled(&self, point: Point) -> bool {
        let stream = self.streams.get(point.stream);
        stream.is_none_or(|stream| {
            point.seq <= stream.retired && stream.failure_at(point.seq).is_none()
        })
    }

    /// `None` if the operation is retired or held.
    fn ending(&self, point: Point) -> Option<&Ending> {
        let stream = self.streams.get(point.stream)?;
        stream.placed.get(point.seq.checked_sub(stream.retired + 1)? as usize)
    }

    fn list_busy(&mut self, id: StreamId) {
        if !std::mem::replace(&mut self.streams[id].listed_busy, true) {
            self.busy.push(id);
        }
    }

    fn push(&mut self, point: Point, operation: Operation<W>, dependencies: Dependencies) -> Point {
        self.list_busy(point.stream);
        for source in
            dependencies.iter().filter(|d| d.tie.shares_failure() && d.on.stream != point.stream)
        {
            if let Some(error) = self.failure(source.on).cloned() {
                self.fail(point, &error);
            } else if !self.is_settled(source.on) {
                self.streams[source.on.stream].dependents.push((source.on.seq, point));
            }
        }
        let is_free =
            self.streams[point.stream].held.is_empty() && !matches!(operation, Operation::HostTask);
        if is_free && dependencies.iter().all(|dependency| self.is_placed(dependency.on)) {
            self.place(point, operation, &dependencies);
        } else {
            self.streams[point.stream].held.push_back((operation, dependencies));
            self.release(point.stream);
        }
        point
    }

    /// Places as many of a stream's held operations as can be. True if there were any.
    fn release(&mut self, id: StreamId) -> bool {
        let mut released = false;
        loop {
            let stream = &self.streams[id];
            let point = Point { stream: id, seq: stream.last_placed() + 1 };
            let is_ready = |(_, after): &&(_, Dependencies)| {
                !stream.in_host_task && after.iter().all(|d| self.is_placed(d.on))
            };
            let Some((operation, after)) = stream.held.front().filter(is_ready) else {
                return released;
            };
            if matches!(operation, Operation::HostTask) {
                let mut frontier = stream.frontier.clone();
                after
                    .iter()
                    .filter_map(|d| self.ending(d.on))
                    .for_each(|ending| ending.add_to(&mut frontier));
                self.ready_host_tasks.push_back((point, frontier));
                self.streams[id].in_host_task = true;
                return released;
            }
            if let Some((operation, dependencies)) = self.streams[id].held.pop_front() {
                self.place(point, operation, &dependencies);
                released = true;
            }
        }
    }

    fn place(&mut self, point: Point, operation: Operation<W>, dependencies: &Dependencies) {
        let mut needs = Needs::default();
        for dependency in dependencies {
            match (dependency.tie, self.ending(dependency.on)) {
                (_, None) => {}
                (Tie::Flag, Some(Ending::OfProducer(producer))) => {
                    needs.beside.push(*producer.clone())
                }
                (Tie::Execution, Some(ending)) => ending.add_to(&mut needs.ended),
                (_, Some(ending)) => ending.add_to(&mut needs.visible),
            }
        }
        let stream = &mut self.streams[point.stream];
        let ending = match operation {
            Operation::Command(work) => {
                needs.visible.merge(&stream.floor);
                let (position, producer) = self.lanes.place(point, needs, &mut stream.tail, work);
                stream.frontier.insert(position);
                producer.map_or(Ending::At(position), Ending::OfProducer)
            }
            Operation::Marker(token) => {
                self.lanes.mark(&stream.frontier, &token);
                Ending::After(Box::new(stream.frontier.clone()))
            }
            Operation::Join | Operation::HostTask => {
                stream.floor.merge(&needs.visible);
                stream.frontier.merge(&needs.visible);
                Ending::After(Box::new(needs.visible))
            }
        };
        stream.placed.push_back(ending);
    }
}
