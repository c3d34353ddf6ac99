//! Finds the earlier commands that a command conflicts with, byte range by byte range.

use std::collections::BTreeMap;
use std::ops::Range;

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::{Point, Route};

/// A history is not swept for finished commands until it has this many spans.
const FIRST_SWEEP: usize = 64;

/// What a command does to a range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Read,
    /// Replaces every byte, so what was there does not matter, even if a failed command left it.
    Overwrite,
    /// May read, and may write any part.
    Update,
}

pub struct Access<'a> {
    pub history: &'a Mutex<History>,
    pub range: Range<u64>,
    pub mode: Mode,
}

/// How closely a command follows an earlier one. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tie {
    /// It starts after the other ends.
    Execution,
    /// The other's writes have landed.
    Memory,
    /// It uses what the other made, so it fails if the other does.
    Data,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dependency {
    pub on: Point,
    pub tie: Tie,
}

pub type Dependencies = SmallVec<[Dependency; 4]>;

/// Bytes that the same commands touched last.
#[derive(Clone, Debug, Default, PartialEq)]
struct Uses {
    writer: Option<Dependency>,
    /// Since that write: the latest on each route of each stream.
    readers: SmallVec<[(Point, Route); 1]>,
}

impl Uses {
    fn conflicts(&self, mode: Mode, found: &mut Dependencies) {
        let closest = if mode == Mode::Overwrite { Tie::Memory } else { Tie::Data };
        let writer =
            self.writer.map(|writer| Dependency { tie: writer.tie.min(closest), ..writer });
        let readers = self.readers.iter().filter(|_| mode != Mode::Read);
        for dependency in
            writer.into_iter().chain(readers.map(|&(on, _)| Dependency { on, tie: Tie::Execution }))
        {
            if found.last() != Some(&dependency) {
                found.push(dependency);
            }
        }
    }

    fn record(&mut self, by: Point, route: Route, mode: Mode, settled: &impl Fn(Point) -> bool) {
        if mode == Mode::Read {
            let superseded = |reader: Point, along| reader.stream == by.stream && along == route;
            self.readers
                .retain(|&mut (reader, along)| !superseded(reader, along) && !settled(reader));
            self.readers.push((by, route));
        } else {
            self.readers.clear();
            self.writer = Some(Dependency { on: by, tie: Tie::Data });
        }
    }

    fn forget(&mut self, settled: &impl Fn(Point) -> bool) {
        self.writer = self.writer.filter(|writer| !settled(writer.on));
        self.readers.retain(|&mut (reader, _)| !settled(reader));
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
    /// Disjoint, by start.
    spans: BTreeMap<u64, Span>,
    spans_after_sweep: usize,
}

impl History {
    pub(super) fn conflicts(&self, range: &Range<u64>, mode: Mode, found: &mut Dependencies) {
        let overlapping =
            self.spans.range(..range.end).rev().take_while(|(_, span)| span.end > range.start);
        overlapping.for_each(|(_, span)| span.uses.conflicts(mode, found));
    }

    /// Notes an access to a range that is not empty. `settled` commands have ended well.
    pub(super) fn record(
        &mut self,
        range: &Range<u64>,
        by: Point,
        route: Route,
        mode: Mode,
        settled: &impl Fn(Point) -> bool,
    ) {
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
        if self.spans.len() >= FIRST_SWEEP.max(2 * self.spans_after_sweep) {
            self.sweep(settled);
        }
    }

    /// For memory that passes to a new buffer: it must still wait, but inherits no failure.
    pub fn disown_contents(&mut self) {
        for writer in self.spans.values_mut().filter_map(|span| span.uses.writer.as_mut()) {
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
        self.spans.len()
    }
}
