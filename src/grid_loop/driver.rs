//! Takes a run from its first slice to its end, on a thread of the device's.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::run::Watch;
use super::slicer::Slicer;
use super::tiles::{Feed, Outcome, Sink, Step, Tiles};
use super::{Ending, LoopReport, SplitReason, Strategy};
use crate::engine::{Arguments, Program, STOPPED_APART, TaskStream};
use crate::shader::abi;
use crate::{Error, Result};

/// A tag comes round after 65,536 phases, so mail is aged at least this often.
const PHASES_BETWEEN_AGEING: u64 = 60_000;
/// Bounds the commands that a split slice keeps queued.
const MOST_SPLIT_PHASES: u64 = 2048;
/// Steps queued behind a stop do nothing, but still cost a dispatch each. So a split slice of a loop
/// that can stop is no longer than this, or than half the run so far.
const FIRST_STEPS_BEFORE_STOP: u64 = 16;
/// A slice that takes this many times its length is asked to end, which takes three epochs.
const OVERDUE: u32 = 3;
const SOONEST_OVERDUE: Duration = Duration::from_millis(1);
/// So an epoch is a small part of a slice.
const EPOCHS_IN_SLICE: u64 = 64;
/// A failed attempt costs a whole split slice, so tiles wait longer for each other than at a grid barrier.
const LULLS_BEFORE_ABORT: u32 = 8;

/// Where a loop has got to.
#[derive(Default)]
pub struct Course {
    next_step: u64,
    condition: Condition,
    phases_since_ageing: u64,
    slicer: Slicer,
    /// How many tiles started in the latest attempt at residence that failed.
    started: u32,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Condition {
    #[default]
    NotBegun,
    BetweenSteps,
    /// Work is under way, or was when it failed.
    Unknown,
}

#[derive(Clone)]
pub struct Request {
    pub arguments: Arguments,
    pub steps: u64,
    pub strategy: Option<Strategy>,
    pub slice: Duration,
    pub restart: Option<u64>,
    pub watch: Arc<Watch>,
}

/// The run's host task. `status` is that of the work before it.
pub fn drive(
    tiles: &Tiles,
    course: &mut Course,
    request: &Request,
    status: Result<()>,
) -> Result<()> {
    feed(
        tiles,
        course,
        request,
        status.and_then(|()| TaskStream::open(&tiles.engine)).map(Sink::Task),
    )
}

pub fn feed(
    tiles: &Tiles,
    course: &mut Course,
    request: &Request,
    sink: Result<Sink<'_>>,
) -> Result<()> {
    if let Some(step) = request.restart {
        (course.next_step, course.condition) = (step, Condition::NotBegun);
    }
    let outcome = sink.and_then(|sink| {
        // SAFETY: `run_loop` checked the arguments and added the loop's buffers, and a task has claimed them or a tape will order them.
        let feed = unsafe { Feed::open(tiles, &request.arguments, sink) };
        let report = LoopReport {
            ending: Ending::Finished,
            steps: 0,
            resident_steps: 0,
            split_because: None,
            next_step: course.next_step,
            slices: 0,
            longest_slice: Duration::ZERO,
        };
        Driver { tiles, course, request, feed, report }.run()
    });
    request.watch.outcome.get_or_init(|| outcome).clone().map(drop)
}

struct Driver<'a> {
    tiles: &'a Tiles,
    course: &'a mut Course,
    request: &'a Request,
    feed: Feed<'a>,
    report: LoopReport,
}

impl<'a> Driver<'a> {
    fn run(mut self) -> Result<LoopReport> {
        if self.course.condition == Condition::Unknown {
            return Err(Error::LoopBroken { kernel: self.tiles.name() });
        }
        let mut has_ended = false;
        while self.report.steps < self.request.steps && self.report.ending == Ending::Finished {
            if self.request.watch.is_cancelled.load(Ordering::Relaxed) {
                self.report.ending = Ending::Cancelled;
            } else {
                has_ended = self.run_slice()?;
            }
        }
        if !has_ended {
            self.open_slice(0)?;
            self.feed.end(self.next(), 0, true)?;
            self.close_slice()?;
        }
        Ok(LoopReport { next_step: self.course.next_step, ..self.report })
    }

    fn next(&self) -> Step {
        Step { in_loop: self.course.next_step, in_run: self.report.steps }
    }

    /// The resident form, or why the next slice is split.
    fn choose(&self) -> Result<&'a Arc<Program>, SplitReason> {
        match (&self.tiles.forms.resident, self.request.strategy) {
            (_, Some(Strategy::Split)) => Err(SplitReason::Demanded),
            (None, _) => Err(SplitReason::NoProgressPromise),
            _ if self.tiles.count() > abi::MAX_RESIDENT_TILES => {
                Err(SplitReason::TooManyTiles { most: abi::MAX_RESIDENT_TILES })
            }
            (_, None) if !self.course.slicer.should_try_residence() => {
                Err(SplitReason::DidNotFit { started: self.course.started })
            }
            (Some(program), _) => Ok(program),
        }
    }

    fn refuse_split(&self, reason: SplitReason) -> Result<()> {
        let resident = match reason {
            _ if self.request.strategy != Some(Strategy::Resident) => return Ok(()),
            SplitReason::DidNotFit { started: most } | SplitReason::TooManyTiles { most } => most,
            SplitReason::Demanded | SplitReason::NoProgressPromise => 0,
        };
        Err(Error::NotResident {
            kernel: self.tiles.name(),
            demanded: self.tiles.count(),
            resident,
        })
    }

    fn most_steps(&self, strategy: Strategy) -> u64 {
        let phases = u64::from(self.tiles.forms.shape.phases);
        match strategy {
            Strategy::Resident => PHASES_BETWEEN_AGEING / phases,
            Strategy::Split if self.tiles.forms.shape.can_stop => {
                (MOST_SPLIT_PHASES / phases).min(FIRST_STEPS_BEFORE_STOP.max(self.report.steps / 2))
            }
            Strategy::Split => MOST_SPLIT_PHASES / phases,
        }
    }

    /// True if it ended the run, `gs_end` and all.
    fn run_slice(&mut self) -> Result<bool> {
        let (choice, start) = (self.choose(), Instant::now());
        choice.err().map_or(Ok(()), |reason| self.refuse_split(reason))?;
        let strategy = if choice.is_ok() { Strategy::Resident } else { Strategy::Split };
        let in_full_slice = self
            .course
            .slicer
            .steps_in(self.request.slice, strategy)
            .min(self.most_steps(strategy));
        let left = self.request.steps - self.report.steps;
        let (steps, is_last) = (in_full_slice.min(left) as u32, in_full_slice >= left);

        self.open_slice(steps)?;
        match choice {
            Ok(program) => {
                let epoch = (in_full_slice / EPOCHS_IN_SLICE) as u32;
                self.feed.resident_steps(program, self.next(), steps, epoch, self.lull())?
            }
            Err(_) => self.feed.split_steps(self.next(), steps)?,
        }
        if is_last || self.tiles.forms.shape.can_stop {
            self.feed.end(self.next().plus(steps.into()), steps, is_last)?;
        }
        let outcome = self.close_slice()?;

        let taken = match outcome {
            Outcome::Whole => steps,
            Outcome::Left { after_steps, .. } => after_steps,
            Outcome::Aborted { started } => {
                self.course.started = started;
                self.course.slicer.note_failed_attempt(start.elapsed());
                return self.refuse_split(SplitReason::DidNotFit { started }).map(|()| false);
            }
        };
        self.note_steps(taken, choice.err(), start.elapsed());
        Ok(is_last && outcome == Outcome::Whole || self.report.ending == Ending::Stopped)
    }

    fn lull(&self) -> u32 {
        let patience = self.tiles.stages.pipeline.gpu().patience();
        match self.request.strategy {
            Some(Strategy::Resident) => patience.budget / 4,
            _ => patience.lull * LULLS_BEFORE_ABORT,
        }
    }

    /// Queues what must come before a slice of this many steps.
    fn open_slice(&mut self, steps: u32) -> Result<()> {
        let phases = u64::from(steps * self.tiles.forms.shape.phases);
        if std::mem::replace(&mut self.course.condition, Condition::Unknown) == Condition::NotBegun
        {
            self.course.phases_since_ageing = 0;
            return self.feed.begin(self.next());
        }
        if self.course.phases_since_ageing + phases > PHASES_BETWEEN_AGEING {
            self.course.phases_since_ageing = 0;
            self.feed.age_mail(self.next())?;
        }
        self.feed.new_slice(self.next())
    }

    fn close_slice(&mut self) -> Result<Outcome> {
        let outcome =
            self.feed.finish(self.request.slice.saturating_mul(OVERDUE).max(SOONEST_OVERDUE))?;
        if let Outcome::Left { tiles_stopped: tiles @ 1.., .. } = outcome {
            if tiles != self.tiles.count() {
                return Err(Error::PatternMisuse {
                    kernel: self.tiles.name(),
                    reason: STOPPED_APART,
                });
            }
            self.report.ending = Ending::Stopped;
        }
        self.course.condition = Condition::BetweenSteps;
        Ok(outcome)
    }

    fn note_steps(&mut self, steps: u32, split_because: Option<SplitReason>, took: Duration) {
        let Self { course, report, request, feed, .. } = self;
        let strategy = if split_because.is_some() { Strategy::Split } else { Strategy::Resident };
        if !feed.is_recording() {
            course.slicer.note_slice(strategy, steps, took, request.slice);
        }
        course.next_step = course.next_step.wrapping_add(steps.into());
        course.phases_since_ageing += u64::from(steps * self.tiles.forms.shape.phases);
        report.steps += u64::from(steps);
        report.resident_steps += if split_because.is_some() { 0 } else { u64::from(steps) };
        report.split_because = split_because.or(report.split_because);
        report.slices += 1;
        report.longest_slice = report.longest_slice.max(took);
        request.watch.steps.store(report.steps, Ordering::Relaxed);
    }
}
