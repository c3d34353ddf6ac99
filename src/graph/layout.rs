//! Cuts a tape into sections, at the places where the host must step in.

use std::ops::Range;
use std::sync::Arc;

use super::control::{GATE_STRIDE, end_of_while, gate};
use super::lower::{Iteration, can_redirect};
use super::script::{Loop, Part, Script};
use super::section::{Change, Contents, Section};
use crate::buffer::Purpose;
use crate::engine::{Region, Use};
use crate::shader::abi;
use crate::stream::{Action, Entry, Scope, Tape, Task, While};
use crate::{Device, Grid, Result, Stream, View, ViewMut};

/// Up to two rounds are queued behind a condition that has failed, and skipping a launch costs about
/// 2.5 µs on an H100. So this many in a round waste two thirds of a millisecond at most.
const MOST_SKIPS_IN_ROUND: u64 = 130;

pub struct Layout {
    pub sections: Vec<Section>,
    pub parts: Arc<[Part]>,
    tasks: Vec<Arc<Task>>,
    /// The bodies that are recorded several iterations at a time, with their conditions.
    unrolled: Vec<(Range<usize>, Region)>,
    /// A pinned word through which the device tells the host whether to go on. `None` if it never has to.
    report: Option<Region>,
}

struct Builder<'a> {
    stream: &'a Stream,
    tape: &'a [Entry],
    layout: Layout,
}

impl Layout {
    pub fn new(stream: &Stream, tape: &[Entry]) -> Result<Self> {
        let (sections, parts, tasks, unrolled, report) = Default::default();
        let mut builder =
            Builder { stream, tape, layout: Self { sections, parts, tasks, unrolled, report } };
        let parts = builder.parts(0..tape.len())?.into();
        Ok(Self { parts, ..builder.layout })
    }

    pub fn record(&self, device: &Device) -> Result<Script> {
        let recordings =
            self.sections.iter().map(|section| section.record(device)).collect::<Result<_>>()?;
        Ok(Script::new(device, self.parts.clone(), recordings, self.report.clone()))
    }

    pub fn add_uses(&self, uses: &mut Vec<Use>) {
        self.sections.iter().for_each(|section| section.add_uses(uses));
        self.tasks.iter().for_each(|task| uses.extend_from_slice(&task.uses));
    }

    /// Takes note that the entry at `at` is now this one, in place of another of its kind.
    pub fn replace(&mut self, stream: &Stream, at: usize, entry: &Entry) -> Result<Change> {
        let Action::Command(command) = &entry.action else { return Ok(Change::Hazards) };
        if self
            .unrolled
            .iter()
            .any(|(body, condition)| body.contains(&at) && !can_redirect(command, condition))
        {
            return Ok(Change::Hazards);
        }
        let mut holders = self.sections.iter_mut().filter(|section| section.entries.contains(&at));
        holders.try_fold(Change::Values, |change, section| {
            Ok(change.max(section.replace(stream, at, entry, command)?))
        })
    }
}

impl Builder<'_> {
    fn parts(&mut self, entries: Range<usize>) -> Result<Vec<Part>> {
        let (mut parts, mut start) = (Vec::new(), entries.start);
        loop {
            let end =
                (start..entries.end).find(|&at| needs_host(&self.tape[at])).unwrap_or(entries.end);
            if self.tape[start..end].iter().any(|entry| matches!(entry.action, Action::Command(_)))
            {
                parts.push(self.section(Contents { entries: start..end, ..Contents::default() })?);
            }
            let Some(Entry { gate, action, .. }) = self.tape[..entries.end].get(end) else {
                return Ok(parts);
            };
            let (part, last) = match action {
                Action::Task(task) => {
                    self.report()?;
                    self.layout.tasks.push(task.clone());
                    (Part::Task(task.clone()), end)
                }
                Action::While(looping) => {
                    let last = end_of_while(self.tape, end);
                    (self.while_node(looping, end + 1..last)?, last)
                }
                _ => unreachable!("the end of a while node is passed with its start"),
            };
            parts.push(match gate {
                Some(gate) => {
                    let (stream, tape, report) = (self.stream, self.tape, self.report()?);
                    let probe = self.own_section(|| {
                        // A loop that is skipped has no iterations.
                        for entry in &tape[end..last] {
                            if let Action::While(looping) = &entry.action {
                                stream.fill(ViewMut::<u32>::new(looping.iterations.lend()), 0)?;
                            }
                        }
                        stream.copy_region(gate.lend(), report.lend())
                    })?;
                    Part::If(Box::new([probe, part]))
                }
                None => part,
            });
            start = last + 1;
        }
    }

    fn while_node(&mut self, looping: &While, body: Range<usize>) -> Result<Part> {
        let While { condition, iterations, limit } = looping;
        let (stream, report) = (self.stream, self.report()?);
        let gates = Region::kept(
            stream.device(),
            Purpose::Device,
            GATE_STRIDE * u64::from(abi::LONGEST_ROUND + 1),
        )?;
        let words = ViewMut::<u32>::new;
        let start = self.layout.sections.len();
        self.own_section(|| {
            stream.fill(words(gate(gates.lend(), 0)), 1)?;
            stream.fill(words(gates.lend().part(GATE_STRIDE, gates.bytes - GATE_STRIDE)), 0)?;
            stream.fill(words(iterations.lend()), 0)
        })?;
        let end_round = |len: u32| {
            let kernel = stream.device().built_in("round", &[])?;
            let [gates, condition, iterations, report] =
                [&gates, condition, iterations, &report].map(|region| words(region.lend()));
            stream.launch(&kernel, Grid::groups(1), (gates, condition, iterations, report, len))
        };

        let (mut rounds, mut looks_ahead) = (Vec::new(), false);
        let can_unroll = body.len() as u64 <= MOST_SKIPS_IN_ROUND
            && self.tape[body.clone()].iter().all(|entry| match &entry.action {
                Action::Command(command) => can_redirect(command, condition),
                _ => !needs_host(entry),
            });
        if can_unroll {
            self.layout.unrolled.push((body.clone(), condition.clone()));
            for len in (0..=abi::LONGEST_ROUND.ilog2()).map(|log| 1 << log) {
                let iteration = |number| {
                    let [gate, next_gate] =
                        [number, number + 1].map(|number| gate(gates.lend(), number).share());
                    Iteration { gate, condition: condition.clone(), next_gate }
                };
                let (iterations, then) =
                    ((0..len).map(iteration).collect(), self.own(|| end_round(len))?);
                rounds.push(vec![self.section(Contents {
                    entries: body.clone(),
                    iterations,
                    then,
                })?]);
                let cost = self.layout.sections.last().map_or(0, Section::cost_to_skip);
                looks_ahead |= cost <= MOST_SKIPS_IN_ROUND;
                if 2 * cost > MOST_SKIPS_IN_ROUND || 2 * len > *limit {
                    break;
                }
            }
        } else {
            let mut round = vec![self.own_section(|| stream.fill(words(condition.lend()), 0))?];
            round.extend(self.parts(body)?);
            round.push(self.own_section(|| {
                stream.copy(View::<u32>::new(condition.lend()), words(gate(gates.lend(), 1)))?;
                end_round(1)
            })?);
            rounds.push(round);
        }
        Ok(Part::While(Box::new(Loop { start, rounds, limit: *limit, looks_ahead })))
    }

    fn report(&mut self) -> Result<Region> {
        let made = self
            .layout
            .report
            .clone()
            .map_or_else(|| Script::new_report(self.stream.device()), Ok)?;
        Ok(self.layout.report.insert(made).clone())
    }

    fn section(&mut self, contents: Contents) -> Result<Part> {
        self.layout.sections.push(Section::new(self.stream, self.tape, contents)?);
        Ok(Part::Section(self.layout.sections.len() - 1))
    }

    /// Commands of the library's own, made by ordinary calls.
    fn own(&self, calls: impl FnOnce() -> Result<()>) -> Result<Vec<Entry>> {
        Ok(Tape::of(self.stream.device(), Scope::default(), calls)?.entries)
    }

    fn own_section(&mut self, calls: impl FnOnce() -> Result<()>) -> Result<Part> {
        self.section(Contents { then: self.own(calls)?, ..Contents::default() })
    }
}

fn needs_host(entry: &Entry) -> bool {
    matches!(entry.action, Action::Task(_) | Action::While(_))
}
