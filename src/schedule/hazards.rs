//! Finds the earlier commands that a command conflicts with, byte range by byte range.

use std::collections::BTreeMap;
use std::ops::Range;

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::{Point, Route};

/// A history is not swept for finished commands until it has this many spans.
const FIRST_SWEEP: usize = 64;
/// A read of more unfinished spans than this merges them, so that the next is quick. Their writers
/// then count as having written all of them, which can only add order.
const MOST_SPANS_READ: usize = 64;

/// What a command does to a range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Read,
    /// Replaces every byte, so what was there does not matter, even if a failed command left it.
    Overwrite,
    /// May read, and may write any part.
    Update,
    /// Reads under the guard of a flag, so it may run beside the producer that writes.
    Consume,
}

impl Mode {
    pub fn writes(self) -> bool {
        matches!(self, Self::Overwrite | Self::Update)
    }
}

pub struct Access<'a> {
    pub history: &'a Mutex<History>,
    pub range: Range<u64>,
    pub mode: Mode,
}

/// How closely a command follows an earlier one. Each of the first three includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tie {
    /// It starts after the other ends.
    Execution,
    /// The other's writes have landed.
    Memory,
    /// It uses what the other made, so it fails if the other does.
    Data,
    /// The same, except that it need not wait for the end of a producer.
    Flag,
}

impl Tie {
    pub fn shares_failure(self) -> bool {
        self >= Self::Data
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dependency {
    pub on: Point,
    pub tie: Tie,
}

pub type Dependencies = SmallVec<Dependency, 4>;

/// Commands to follow: the latest on each route of each stream, which stands for those before it.
#[derive(Clone, Debug, Default, PartialEq)]
struct Latest(SmallVec<(Dependency, Route), 1>);

impl Latest {
    fn add(&mut self, new: Dependency, route: Route) {
        match self
            .0
            .iter_mut()
            .find(|(old, along)| old.on.stream == new.on.stream && *along == route)
        {
            Some((old, _)) => {
                (old.on.seq, old.tie) = (old.on.seq.max(new.on.seq), old.tie.max(new.tie))
            }
            None => self.0.push((new, route)),
        }
    }

    fn forget(&mut self, settled: &impl Fn(Point) -> bool) {
        self.0.retain(|(dependency, _)| !settled(dependency.on));
    }
}

/// What touched some bytes last.
#[derive(Clone, Debug, Default, PartialEq)]
struct Uses {
    /// One at most, unless spans were merged.
    writers: Latest,
    /// Since that write.
    readers: Latest,
}

impl Uses {
    fn conflicts(&self, mode: Mode, found: &mut Dependencies) {
        let closest = if mode == Mode::Overwrite { Tie::Memory } else { Tie::Data };
        let readers = self.readers.0.iter().filter(|_| mode.writes());
        for &(Dependency { on, tie }, _) in self.writers.0.iter().chain(readers) {
            let is_flagged = mode == Mode::Consume && tie == Tie::Data;
            let dependency =
                Dependency { on, tie: if is_flagged { Tie::Flag } else { tie.min(closest) } };
            if found.last() != Some(&dependency) {
                found.push(dependency);
            }
        }
    }

    #[inline]
    fn record(&mut self, on: Point, route: Route, mode: Mode, settled: &impl Fn(Point) -> bool) {
        if !mode.writes() {
            self.readers.forget(settled);
            self.readers.add(Dependency { on, tie: Tie::Execution }, route);
        } else {
            self.writers.0 = SmallVec::from([(Dependency { on, tie: Tie::Data }, route)]);
            self.readers.0.clear();
        }
    }

    fn forget(&mut self, settled: &impl Fn(Point) -> bool) {
        self.writers.forget(settled);
        self.readers.forget(settled);
    }

    fn absorb(&mut self, other: &Self) {
        other.writers.0.iter().for_each(|&(writer, route)| self.writers.add(writer, route));
        other.readers.0.iter().for_each(|&(reader, route)| self.readers.add(reader, route));
    }
}

#[derive(Debug)]
struct Span {
    end: u64,
    uses: Uses,
}

/// The unfinished commands that touch one buffer.
#[derive(Debug, Default)]
pub struct History {
    /// Most buffers are only ever used whole, which needs no map. This is `None` once there is one.
    only: Option<(u64, Span)>,
    /// Disjoint, by start.
    spans: BTreeMap<u64, Span>,
    spans_after_sweep: usize,
}

impl History {
    pub(super) fn conflicts(&self, range: &Range<u64>, mode: Mode, found: &mut Dependencies) {
        if let Some((start, span)) = &self.only {
            if *start < range.end && range.start < span.end {
                span.uses.conflicts(mode, found);
            }
            return;
        }
        let overlapping =
            self.spans.range(..range.end).rev().take_while(|(_, span)| span.end > range.start);
        overlapping.for_each(|(_, span)| span.uses.conflicts(mode, found));
    }

    /// Notes an access to a range that is not empty. `settled` commands have ended well.
    #[inline]
    pub(super) fn record(
        &mut self,
        range: &Range<u64>,
        by: Point,
        route: Route,
        mode: Mode,
        settled: &impl Fn(Point) -> bool,
    ) {
        if self.spans.is_empty() {
            let whole = || (range.start, Span { end: range.end, uses: Uses::default() });
            let (start, span) = self.only.get_or_insert_with(whole);
            if (*start..span.end) == *range {
                return span.uses.record(by, route, mode, settled);
            }
        }
        self.record_in_spans(range, by, route, mode, settled);
    }

    #[inline(never)]
    fn record_in_spans(
        &mut self,
        range: &Range<u64>,
        by: Point,
        route: Route,
        mode: Mode,
        settled: &impl Fn(Point) -> bool,
    ) {
        self.spans.extend(self.only.take());
        if let Some(span) = self.spans.get_mut(&range.start).filter(|span| span.end == range.end) {
            return span.uses.record(by, route, mode, settled);
        }
        self.split_at(range.start);
        self.split_at(range.end);
        let mut old = self
            .spans
            .extract_if(range.clone(), |_, _| true)
            .collect::<Vec<_>>()
            .into_iter()
            .peekable();
        let mut at = range.start;
        while at < range.end {
            let gap_end = old.peek().map_or(range.end, |&(start, _)| start);
            let existing = old.next_if(|&(start, _)| start == at);
            let mut span =
                existing.map_or(Span { end: gap_end, uses: Uses::default() }, |(_, span)| span);
            span.uses.forget(settled);
            span.uses.record(by, route, mode, settled);
            let start = std::mem::replace(&mut at, span.end);
            match self.spans.range_mut(range.start..start).next_back() {
                Some((_, previous)) if previous.uses == span.uses => previous.end = span.end,
                _ => drop(self.spans.insert(start, span)),
            }
        }
        if self.spans.range(range.clone()).nth(MOST_SPANS_READ).is_some() {
            let mut uses = Uses::default();
            self.spans
                .extract_if(range.clone(), |_, _| true)
                .for_each(|(_, span)| uses.absorb(&span.uses));
            self.spans.insert(range.start, Span { end: range.end, uses });
        }
        if self.spans.len() >= FIRST_SWEEP.max(2 * self.spans_after_sweep) {
            self.sweep(settled);
        }
    }

    /// For memory that passes to a new buffer: it must still wait, but inherits no failure.
    pub fn disown_contents(&mut self) {
        let spans = self.spans.values_mut().chain(self.only.as_mut().map(|(_, span)| span));
        for (writer, _) in spans.flat_map(|span| &mut span.uses.writers.0) {
            writer.tie = Tie::Memory;
        }
    }

    fn split_at(&mut self, at: u64) {
        if let Some((_, span)) =
            self.spans.range_mut(..at).next_back().filter(|(_, span)| span.end > at)
        {
            let rest = Span { end: std::mem::replace(&mut span.end, at), uses: span.uses.clone() };
            self.spans.insert(at, rest);
        }
    }

    fn sweep(&mut self, settled: &impl Fn(Point) -> bool) {
        self.spans.retain(|_, span| {
            span.uses.forget(settled);
            span.uses != Uses::default()
        });
        self.spans_after_sweep = self.spans.len();
    }

    #[cfg(test)]
    pub(super) fn span_count(&self) -> usize {
        self.spans.len() + usize::from(self.only.is_some())
    }
}
