//! Submitting batches, and retiring those that have ended.

use smallvec::SmallVec;

use super::{Command, FIRST_BATCH, LARGEST_BATCH, State, encode, faults};
use crate::schedule::{Batch, Position, Step};
use crate::vulkan::Timelines;
use crate::{Error, Result};

/// An error names no more kernels than this.
const MOST_NAMED: usize = 16;

impl State {
    /// Submits all that is pending. After a fatal error, it is dropped instead.
    pub(super) fn flush(&mut self) {
        self.in_flight += self.scheduler.pending();
        // A device that is far behind loses nothing by a large batch.
        self.batch_size = (self.in_flight / 4).clamp(FIRST_BATCH, LARGEST_BATCH);
        self.activity.flushes += 1;
        for batch in self.scheduler.take_batches() {
            if self.fatal.get().is_none()
                && let Err(error) = self.submit_apart(batch)
            {
                self.give_up(error);
            }
        }
    }

    /// Each exchange goes alone. Its wait would hold back the commands before it, and those after would delay its signal.
    fn submit_apart(
        &mut self,
        Batch { lane, waits, mut steps, signal }: Batch<Command>,
    ) -> Result<()> {
        while !steps.is_empty() {
            let exchange = steps.iter().position(|step| step.work.exchange().is_some());
            let rest = steps.split_off(exchange.map_or(steps.len(), |at| at.max(1)));
            self.submit(lane, &waits, signal - rest.len() as u64, steps)?;
            steps = rest;
        }
        Ok(())
    }

    fn submit(
        &mut self,
        lane: usize,
        waits: &[Position],
        signal: u64,
        steps: Vec<Step<Command>>,
    ) -> Result<()> {
        let exchange = steps[0].work.exchange().cloned();
        tracing::trace!(queue = lane, commands = steps.len(), waits = waits.len(), "submitting");
        self.submitted[lane] = signal;
        if let Some(log) = &mut self.log {
            steps.iter().for_each(|step| log.note_submitted(&step.work));
        }
        self.tracer.iter_mut().try_for_each(|tracer| tracer.stamp(lane, &steps))?;
        // SAFETY: `enqueue`'s callers vouch for the commands, which the queue keeps. The
        // scheduler's signals rise, and its batches come after those that they wait for.
        unsafe {
            self.queues[lane].submit(waits, signal, exchange.as_ref(), steps, |recorder, steps| {
                encode::encode(recorder, steps, self.tracer.as_ref())
            })
        }
    }

    /// Makes every later call fail with this error, unless one came before it.
    pub(super) fn give_up(&mut self, mut error: Error) {
        if let Error::DeviceLost { in_flight } = &mut error {
            let steps = self.queues.iter().flat_map(|queue| queue.in_flight()).flatten();
            for name in
                steps.flat_map(|step| step.work.programs()).map(|program| &program.interface.name)
            {
                if in_flight.len() < MOST_NAMED && !in_flight.contains(name) {
                    in_flight.push(name.clone());
                }
            }
        }
        tracing::error!(%error, "the device is of no further use");
        self.fatal.get_or_init(|| error);
    }

    pub(super) fn retire(&mut self, timelines: &Timelines) {
        if self.fatal.get().is_none()
            && let Err(error) = self.try_retire(timelines)
        {
            self.give_up(error);
        }
    }

    fn try_retire(&mut self, timelines: &Timelines) -> Result<()> {
        let Self { scheduler, queues, submitted, in_flight, gpu, log, tracer, .. } = self;
        // Timelines are read for the scheduler first, and again for faults. So whatever the scheduler
        // takes to be over, the faults of all that it waited for have been seen, on any lane.
        let reached = (queues.iter().enumerate())
            .map(|(lane, queue)| {
                Ok((lane, if queue.is_busy() { timelines.value(lane)? } else { submitted[lane] }))
            })
            .collect::<Result<SmallVec<_, 10>>>()?;
        let mut traced = Ok(());
        for (lane, queue) in queues.iter_mut().enumerate().filter(|(_, queue)| queue.is_busy()) {
            queue.retire(|steps| {
                *in_flight -= steps.len();
                let mut finding = gpu.take_finding();
                for step @ Step { point, work, .. } in &steps {
                    let found = finding
                        .take_if(|_| work.programs().any(|program| !program.lowered.is_built_in));
                    // SAFETY: the queue hands over only batches that have ended.
                    if let Some(error) = unsafe { work.take_fault() }
                        .or(found.map(|report| faults::of_finding(work, report)))
                    {
                        tracing::warn!(%error, "a stream has failed");
                        scheduler.fail(*point, &error);
                    }
                    log.iter_mut().for_each(|log| log.note_retired(work));
                    if let (Some(tracer), Ok(())) = (tracer.as_mut(), &traced) {
                        // SAFETY: as above.
                        traced = unsafe { tracer.note_retired(lane, step) };
                    }
                }
            })?;
        }
        scheduler.advance(reached);
        log.iter_mut().for_each(|log| log.drain());
        if let Some(tracer) = tracer {
            tracer.write(|marker| scheduler.has_ended(marker));
        }
        if self.in_flight == 0 {
            self.batch_size = FIRST_BATCH;
        }
        traced
    }
}
