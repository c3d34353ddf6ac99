//! Ways to say "this command": by its place in a stream, and by its place on a queue.

use smallvec::SmallVec;

slotmap::new_key_type! {
    /// Never reused, so an id that the scheduler has forgotten means work that ended well.
    pub struct StreamId;
}

/// The `seq`th operation of a stream, counting from one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Point {
    pub stream: StreamId,
    pub seq: u64,
}

/// What kind of queue a command wants. On one route of one stream, waiting for a command also
/// waits for those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// A dispatch or timestamp.
    Compute,
    /// A dispatch whose size is in a buffer.
    Indirect,
    /// A copy that is too short to be worth a hop to a transfer queue.
    InlineCopy,
    /// A long copy from host memory.
    Upload,
    /// A long copy to host memory.
    Download,
    /// A read by the host, once the batch has ended. Whoever records the batch adds that barrier.
    HostRead,
    /// A host task, which takes no queue.
    Host,
}

/// The pipeline stages that barriers tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Compute,
    Transfer,
    /// Fetching a dispatch's size. A command only starts here.
    Indirect,
}

impl Stage {
    /// A barrier before the first also serves the second.
    pub const STARTS: [Self; 3] = [Self::Indirect, Self::Compute, Self::Transfer];
    pub const ENDS: [Self; 2] = [Self::Compute, Self::Transfer];

    /// Where a command that starts in this stage ends.
    pub fn end(self) -> Self {
        if self == Self::Indirect { Self::Compute } else { self }
    }
}

impl Route {
    pub fn start(self) -> Stage {
        match self {
            Self::Compute | Self::HostRead | Self::Host => Stage::Compute,
            Self::Indirect => Stage::Indirect,
            Self::InlineCopy | Self::Upload | Self::Download => Stage::Transfer,
        }
    }
}

/// A set of the stages that commands end in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stages(u8);

impl FromIterator<Stage> for Stages {
    fn from_iter<I: IntoIterator<Item = Stage>>(stages: I) -> Self {
        Self(stages.into_iter().fold(0, |bits, stage| bits | 1 << stage as u8))
    }
}

impl Stages {
    pub const COMPUTE: Self = Self(1 << Stage::Compute as u8);

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(self) -> impl Iterator<Item = Stage> {
        Stage::ENDS.into_iter().filter(move |&stage| self.0 & 1 << stage as u8 != 0)
    }
}

/// The `seq`th command of a lane, counting from one. The lane's timeline reaches `seq` once the
/// command has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub lane: usize,
    pub stage: Stage,
    pub seq: u64,
}

impl Position {
    /// The command before it on its lane, which may be number zero, and so always complete.
    pub fn previous(self) -> Self {
        Self { seq: self.seq - 1, ..self }
    }
}

/// A set of commands, as the latest in each stage of each lane.
#[derive(Clone, Debug, Default)]
pub struct Frontier(SmallVec<Position, 2>);

impl Frontier {
    pub fn insert(&mut self, position: Position) {
        match self.0.iter_mut().find(|p| (p.lane, p.stage) == (position.lane, position.stage)) {
            Some(known) => known.seq = known.seq.max(position.seq),
            None => self.0.push(position),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        other.iter().for_each(|position| self.insert(position));
    }

    pub fn retain(&mut self, keep: impl Fn(Position) -> bool) {
        self.0.retain(|position| keep(*position));
    }

    pub fn iter(&self) -> impl Iterator<Item = Position> {
        self.0.iter().copied()
    }
}
