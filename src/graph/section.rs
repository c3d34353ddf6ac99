//! A stretch of a graph that the device runs with no help from the host: its levels, and their recording.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use super::footprint::Footprint;
use super::lower::{Iteration, cost_to_skip, lower, place};
use crate::engine::{Arguments, Chunk, Command, Program, Recording, Region, STATE_BYTES, Use};
use crate::parallel::in_parallel;
use crate::schedule::{Barriers, Level, Levels, Mode, Work};
use crate::stream::Entry;
use crate::{Device, Result, Stream, ViewMut, built_in};

/// A replay costs the host about 2 µs a chunk, and recording a command about half of one. So chunks are
/// long, except around nodes, which updates record again.
const LONGEST_CHUNK: usize = 512;
const LONGEST_CHUNK_WITH_NODE: usize = 16;

/// Scheduling a step again costs about as much as looking at this many uses.
const SEARCHES_IN_STEP: usize = 256;

pub struct Step {
    pub command: Arc<Command>,
    pub level: Level,
    /// The iteration that it is of, and its entry on the tape. `None` for the library's own steps.
    pub source: Option<(usize, usize)>,
    is_in_node: bool,
}

/// What a section is made of.
#[derive(Default)]
pub struct Contents {
    /// Of the tape. They are commands and events.
    pub entries: Range<usize>,
    /// The entries are repeated for each of these, if there are any.
    pub iterations: Vec<Iteration>,
    /// The library's own commands, which follow them.
    pub then: Vec<Entry>,
}

pub struct Section {
    pub entries: Range<usize>,
    iterations: Vec<Iteration>,
    /// In the order of the calls.
    steps: Vec<Step>,
    /// Their numbers, by level.
    order: Vec<usize>,
    barriers: Vec<Barriers>,
    /// Made on first use, which can be while other threads record.
    footprint: Mutex<Option<Footprint>>,
    chunks: Vec<Piece>,
    states: Option<States>,
}

/// The part of `order` that is one chunk.
struct Piece {
    places: Range<usize>,
    /// The pattern states that its launches take.
    states: Range<u64>,
    /// Empty if a step has changed since.
    recorded: OnceLock<Arc<Chunk>>,
}

/// The pattern state of the launches that have any, in the order that they run.
struct States {
    region: Region,
    collector: (Arc<Program>, Arguments),
}

impl Section {
    pub fn new(
        stream: &Stream,
        tape: &[Entry],
        Contents { entries, iterations, then }: Contents,
    ) -> Result<Self> {
        let room = entries.len() * iterations.len().max(1) + then.len();
        let (mut levels, mut steps) = (Levels::with_room_for(room), Vec::with_capacity(room));
        let captured = (0..iterations.len().max(1))
            .flat_map(|turn| entries.clone().map(move |at| (&tape[at], Some((turn, at)))));
        for (entry, source) in captured.chain(then.iter().map(|entry| (entry, None))) {
            let iteration = source.and_then(|(turn, _)| iterations.get(turn));
            place(stream, &mut levels, entry, iteration, |level, command| {
                steps.push(Step { level, command, source, is_in_node: entry.is_in_node });
            })?;
        }
        let mut order: Vec<usize> = (0..steps.len()).collect();
        order.sort_by_key(|&step| steps[step].level);
        let chunks = cut_into_chunks(order.iter().map(|&step| &steps[step]));
        let states = States::new(stream, chunks.last().map_or(0, |last| last.states.end))?;
        let barriers = levels.into_barriers();
        Ok(Self {
            entries,
            iterations,
            steps,
            order,
            barriers,
            footprint: Mutex::default(),
            chunks,
            states,
        })
    }

    /// What it costs to skip, in launches of one workgroup.
    pub fn cost_to_skip(&self) -> u64 {
        self.steps.iter().map(|step| cost_to_skip(&step.command)).sum()
    }

    /// The steps of each level.
    pub fn levels(&self) -> impl Iterator<Item = Vec<&Step>> {
        let levels = self.order.chunk_by(|&a, &b| self.steps[a].level == self.steps[b].level);
        levels.map(|level| level.iter().map(|&step| &self.steps[step]).collect())
    }

    pub fn add_uses(&self, uses: &mut Vec<Use>) {
        self.footprint().add_uses(uses);
        uses.extend(self.states.iter().map(|states| (states.region.clone(), Mode::Update)));
    }

    fn footprint(&self) -> MappedMutexGuard<'_, Footprint> {
        MutexGuard::map(self.footprint.lock(), |made| {
            made.get_or_insert_with(|| footprint_of(&self.steps))
        })
    }

    /// Records the chunks that need it.
    pub fn record(&self, device: &Device) -> Result<Arc<Recording>> {
        let outdated: Vec<&Piece> =
            self.chunks.iter().filter(|piece| piece.recorded.get().is_none()).collect();
        // Less than a long chunk does not pay for a thread.
        let shares =
            outdated.iter().map(|piece| piece.places.len()).sum::<usize>().div_ceil(LONGEST_CHUNK);
        let mut jobs: Vec<_> =
            outdated.chunks(outdated.len().div_ceil(shares.max(1)).max(1)).map(Some).collect();
        // This thread would otherwise make the footprint afterwards, with the others idle.
        if jobs.len() > 1 {
            jobs.insert(0, None);
        }
        in_parallel(jobs.into_iter(), |job| match job {
            None => {
                drop(self.footprint());
                Ok(())
            }
            Some(share) => share.iter().try_for_each(|piece| {
                self.record_chunk(device, piece)
                    .map(|chunk| drop(piece.recorded.set(Arc::new(chunk))))
            }),
        })?;
        let chunks = self.chunks.iter().filter_map(|piece| piece.recorded.get().cloned()).collect();
        Ok(Arc::new(Recording::new(
            chunks,
            self.states.as_ref().map(|states| states.collector.clone()),
        )))
    }

    fn record_chunk(&self, device: &Device, piece: &Piece) -> Result<Chunk> {
        let places = piece.places.clone();
        let closing = self.barriers.last().filter(|_| places.end == self.order.len());
        let step_at = |place: usize| &self.steps[self.order[place]];
        let steps = places.map(|place| {
            let Step { command, level, .. } = step_at(place);
            let opens_level = place == 0 || step_at(place - 1).level != *level;
            (if opens_level { &self.barriers[*level as usize - 1][..] } else { &[] }, command)
        });
        let Range { start, end } = piece.states;
        let states = self.states.as_ref().map(|states| {
            states.region.lend().part(start * STATE_BYTES, (end - start) * STATE_BYTES).share()
        });
        // SAFETY: the commands were checked against this device as they were captured, and lowering only
        // adds a gate to one, or a dispatch that sizes it.
        unsafe {
            Chunk::record(
                device.gpu(),
                device.bundles(),
                steps,
                closing.map_or(&[], |closing| closing),
                states,
            )
        }
    }

    /// Swaps in the commands of a new entry, and says what that changed.
    pub fn replace(
        &mut self,
        stream: &Stream,
        at: usize,
        entry: &Entry,
        command: &Arc<Command>,
    ) -> Result<Change> {
        let mut change = Change::Values;
        for turn in 0..self.iterations.len().max(1) {
            let commands = lower(stream, command, entry.gate.as_ref(), self.iterations.get(turn))?;
            let steps_before = |end| {
                self.steps
                    .partition_point(|step| step.source.is_some_and(|source| source < (turn, end)))
            };
            let steps = steps_before(at)..steps_before(at + 1);
            if steps.len() != commands.len() {
                return Ok(Change::Hazards);
            }
            for (step, command) in steps.zip(commands) {
                change = change.max(self.replace_step(step, command));
            }
        }
        Ok(change)
    }

    fn replace_step(&mut self, number: usize, new: Arc<Command>) -> Change {
        let footprint = self.footprint.get_mut().get_or_insert_with(|| footprint_of(&self.steps));
        let (old, level) = (
            std::mem::replace(&mut self.steps[number].command, new.clone()),
            self.steps[number].level,
        );
        let kind = |command: &Command| {
            (command.route().start(), command.is_producer(), command.uses_state())
        };
        // A larger grid in a loop may need shorter rounds.
        let outgrows_round = !self.iterations.is_empty() && cost_to_skip(&new) > cost_to_skip(&old);
        if kind(&old) != kind(&new) || outgrows_round {
            return Change::Hazards;
        }
        let place =
            self.order.partition_point(|&other| (self.steps[other].level, other) < (level, number));
        let chunk = self.chunks.partition_point(|chunk| chunk.places.end <= place);
        self.chunks[chunk].recorded.take();

        let identity =
            |(region, mode): (&Region, Mode)| (Arc::as_ptr(&region.block), region.range(), mode);
        let (mut old_uses, mut new_uses): (Vec<_>, Vec<_>) =
            (old.regions().collect(), new.regions().collect());
        new_uses.retain(|&kept| {
            let same = old_uses.iter().position(|&other| identity(other) == identity(kept));
            same.map(|same| old_uses.swap_remove(same)).is_none()
        });
        let change = if old_uses.is_empty() && new_uses.is_empty() {
            Change::Values
        } else {
            Change::Buffers
        };
        footprint.searched += old_uses
            .iter()
            .chain(&new_uses)
            .map(|(region, _)| footprint.crowd(region))
            .sum::<usize>();
        if footprint.searched > SEARCHES_IN_STEP * self.steps.len() {
            return Change::Hazards;
        }
        old_uses.into_iter().for_each(|(region, mode)| footprint.remove(number, region, mode));
        // A level sees all earlier ones, so the schedule stands if it has each new conflict in the order of the calls.
        let is_in_order = |other: usize| self.steps[other].level.cmp(&level) == other.cmp(&number);
        for (region, mode) in new_uses {
            if !footprint.conflicts(region, mode).all(is_in_order) {
                return Change::Hazards;
            }
            footprint.add(number, region, mode);
        }
        change
    }
}

/// What an update outdates. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    /// A chunk's recording.
    Values,
    /// What a replay is ordered by.
    Buffers,
    /// The schedule. The section is then of no further use.
    Hazards,
}

fn footprint_of(steps: &[Step]) -> Footprint {
    let mut footprint = Footprint::with_room_for(steps.len());
    for (number, step) in steps.iter().enumerate() {
        step.command.regions().for_each(|(region, mode)| footprint.add(number, region, mode));
    }
    footprint.shrink_to_fit();
    footprint
}

fn cut_into_chunks<'a>(steps: impl Iterator<Item = &'a Step>) -> Vec<Piece> {
    let (mut chunks, mut has_node) = (Vec::<Piece>::new(), false);
    for (place, step) in steps.enumerate() {
        has_node |= step.is_in_node;
        let (longest, states) = (
            if has_node { LONGEST_CHUNK_WITH_NODE } else { LONGEST_CHUNK },
            u64::from(step.command.uses_state()),
        );
        match chunks.last_mut() {
            Some(open) if open.places.len() < longest => {
                (open.places.end, open.states.end) = (place + 1, open.states.end + states)
            }
            full => {
                let taken = full.map_or(0, |full| full.states.end);
                chunks.push(Piece {
                    places: place..place + 1,
                    states: taken..taken + states,
                    recorded: OnceLock::new(),
                });
                has_node = step.is_in_node;
            }
        }
    }
    chunks
}

impl States {
    fn new(stream: &Stream, launches: u64) -> Result<Option<Self>> {
        if launches == 0 {
            return Ok(None);
        }
        let states = stream.zeros::<u8>((launches * STATE_BYTES) as usize)?;
        let region = states.view().region;
        region.block.note_capture();
        let threads = built_in::stream_threads(&stream.device().info().limits);
        let kernel = stream.device().built_in("collect", &[(0, threads)])?;
        let arguments =
            stream.library_arguments(&kernel, (ViewMut::<u32>::new(region), launches as u32))?;
        Ok(Some(Self { region: region.share(), collector: (kernel.0, arguments) }))
    }
}
