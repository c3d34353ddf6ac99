//! Groups placed commands into submissions.

use smallvec::SmallVec;

use super::{Barrier, Point, Position};

pub struct Step<W> {
    pub point: Point,
    pub barrier: Option<Barrier>,
    /// It consumes a flag whose producer is on another lane, and must not start before that has.
    pub is_gated: bool,
    pub work: W,
}

/// Commands on other lanes, one a lane at most.
pub type Waits = SmallVec<Position, 1>;

/// Commands that go to one lane in one submission.
pub struct Batch<W> {
    pub lane: usize,
    /// These end before any step starts.
    pub waits: Waits,
    pub steps: Vec<Step<W>>,
    /// The lane's timeline value once the last step has ended.
    pub signal: u64,
}

/// A command that has its place on a lane, but is not yet submitted.
pub(super) struct Placed<W> {
    pub position: Position,
    pub waits: Waits,
    pub step: Step<W>,
}

/// Splits commands, given in the order they were placed, into as few batches as will do.
///
/// A timeline moves only at the end of a batch, so one ends at each of `ends` and at each command
/// that another lane waits for. A command that waits starts a batch, so as not to delay those before
/// it. Batches come out in the order of their first commands, which puts every signal before its waits.
pub(super) fn into_batches<W>(
    placed: &mut Vec<Placed<W>>,
    ends: impl Iterator<Item = Position>,
) -> Vec<Batch<W>> {
    let awaited = placed.iter().flat_map(|command| command.waits.iter().copied());
    let mut ends: Vec<(usize, u64)> = ends.chain(awaited).map(|end| (end.lane, end.seq)).collect();
    ends.sort_unstable();

    let mut batches: Vec<Batch<W>> = Vec::new();
    for Placed { position: Position { lane, seq, .. }, waits, step } in placed.drain(..) {
        match batches.iter_mut().rev().find(|batch| batch.lane == lane) {
            Some(open) if waits.is_empty() && ends.binary_search(&(lane, open.signal)).is_err() => {
                open.steps.push(step);
                open.signal = seq;
            }
            _ => batches.push(Batch { lane, waits, steps: vec![step], signal: seq }),
        }
    }
    batches
}
