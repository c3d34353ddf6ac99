//! The order of a graph's sections, and the host task that plays one with while nodes or grid loops.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::pacer::{Pacer, Round};
use crate::buffer::Purpose;
use crate::engine::{Engine, LaunchState, Recording, Region, Replay, Slots, TaskStream, Use};
use crate::schedule::{Mode, Point};
use crate::stream::Task;
use crate::{Device, Result};

use crate::engine::WORD;

pub enum Part {
    Section(usize),
    Task(Arc<Task>),
    /// The first puts a gate in the report, and the second is played if that is open.
    If(Box<[Part; 2]>),
    While(Box<Loop>),
}

pub struct Loop {
    /// A section.
    pub start: usize,
    /// One iteration, then two, then four and so on. Each ends by reporting whether the loop goes on.
    pub rounds: Vec<Vec<Part>>,
    pub limit: u32,
    /// A round does nothing once the loop has ended, and costs little, so one can be queued before that is known.
    pub looks_ahead: bool,
}

/// A graph as it stood at one time. It holds no `Device`, so dropping the last still waits for its replays.
pub struct Script {
    engine: Arc<Engine>,
    states: Slots<LaunchState>,
    parts: Arc<[Part]>,
    recordings: Vec<Arc<Recording>>,
    report: Option<Region>,
    /// By the start of their loops. They go with the script, since an update can change any pace.
    pacers: Mutex<FxHashMap<usize, Pacer>>,
}

impl Script {
    pub fn new(
        device: &Device,
        parts: Arc<[Part]>,
        mut recordings: Vec<Arc<Recording>>,
        report: Option<Region>,
    ) -> Self {
        if parts.is_empty() {
            recordings.push(Arc::default());
        }
        Self {
            engine: device.engine().clone(),
            states: device.launch_states().clone(),
            parts,
            recordings,
            report,
            pacers: Mutex::default(),
        }
    }

    /// The word after it is the baton that orders a task's commands, which the task must not claim.
    pub fn new_report(device: &Device) -> Result<Region> {
        Ok(Region { bytes: WORD, ..Region::kept(device, Purpose::Pinned, 2 * WORD)? })
    }

    /// The whole graph, if the device can run it with no help.
    pub fn unaided(&self) -> Option<&Arc<Recording>> {
        self.recordings.first().filter(|_| self.report.is_none())
    }

    /// For a host task that has claimed the graph's uses.
    pub fn play(&self) -> Result<()> {
        let report = self.report.as_ref().expect("a script that needs the host has a report");
        let baton = Arc::new([(Region { offset: WORD, ..report.clone() }, Mode::Update)]);
        let mut player = Player {
            script: self,
            report,
            baton,
            stream: TaskStream::open(&self.engine)?,
            last: None,
        };
        player.play(&self.parts)?;
        player.wait(player.last)
    }
}

struct Player<'a> {
    script: &'a Script,
    report: &'a Region,
    baton: Arc<[Use]>,
    stream: TaskStream<'a>,
    /// Each command follows the one before, so this stands for them all.
    last: Option<Point>,
}

impl Player<'_> {
    fn play(&mut self, parts: &[Part]) -> Result<()> {
        parts.iter().try_for_each(|part| self.play_one(part))
    }

    fn play_one(&mut self, part: &Part) -> Result<()> {
        match part {
            &Part::Section(index) => {
                let replay = Replay::command(
                    &self.script.recordings[index],
                    &self.baton,
                    &self.script.states,
                )?;
                // SAFETY: the commands were checked as they were captured, the task has claimed their
                // uses, and the baton keeps its sections apart.
                self.last = Some(unsafe { self.stream.engine.enqueue(self.stream.id, replay) }?);
                Ok(())
            }
            Part::Task(task) => self.wait(self.last).and_then(|()| (task.run)()),
            Part::If(parts) => {
                let [probe, gated] = &**parts;
                self.play_one(probe)?;
                if self.report_after(self.last)? != 0 { self.play_one(gated) } else { Ok(()) }
            }
            Part::While(looping) => self.play_loop(looping),
        }
    }

    fn play_loop(&mut self, Loop { start, rounds, limit, looks_ahead }: &Loop) -> Result<()> {
        self.play_one(&Part::Section(*start))?;
        let mut pacer = self.script.pacers.lock().remove(start).unwrap_or_default();
        let (mut unseen, mut since) = (None, Instant::now());
        while let Some(Round { log, is_likely_last }) =
            pacer.next_round(*limit, rounds.len() as u32 - 1)
        {
            self.play(&rounds[log as usize])?;
            self.stream.engine.flush()?;
            let earlier = std::mem::take(&mut unseen);
            let awaited = match *looks_ahead && !is_likely_last {
                true => {
                    unseen = self.last;
                    earlier
                }
                false => self.last,
            };
            if awaited.is_some() {
                let report = self.report_after(awaited)?;
                pacer.note(report >> 1, std::mem::replace(&mut since, Instant::now()).elapsed());
                if report & 1 == 0 {
                    break;
                }
            }
        }
        self.script.pacers.lock().insert(*start, pacer.for_next_replay());
        Ok(())
    }

    fn wait(&self, point: Option<Point>) -> Result<()> {
        point.map_or(Ok(()), |point| self.stream.engine.wait(point, None).map(drop))
    }

    /// A later round may have replaced the report by now, which is only fresher news.
    fn report_after(&self, point: Option<Point>) -> Result<u32> {
        self.wait(point)?;
        // SAFETY: the region is pinned and aligned, and the host reaches it through atomics alone.
        let report: &[AtomicU32] = unsafe { self.report.host_elements().as_ref() };
        Ok(report[0].load(Ordering::Relaxed))
    }
}
