//! Chooses the length of each slice, and when to try residence again, from how long slices have taken.

use std::time::Duration;

use super::Strategy;

/// After a failed attempt at residence, split slices get this many times as long as it took. That
/// doubles with each further failure, since a grid that is too large will never fit.
const FIRST_BACK_OFF: u32 = 32;
const LAST_BACK_OFF: u32 = 1024;

#[derive(Default)]
pub struct Slicer {
    /// By strategy. It counts the host's part, so it errs on the long side until slices are long.
    step_time: [Option<Duration>; 2],
    back_off: u32,
    before_retry: Duration,
}

impl Slicer {
    /// How many steps should fill a slice. One, until something is known of them.
    pub fn steps_in(&self, slice: Duration, strategy: Strategy) -> u64 {
        let steps = self.step_time[strategy as usize]
            .map_or(1, |step| slice.as_nanos() / step.as_nanos().max(1));
        steps.clamp(1, u64::MAX.into()) as u64
    }

    pub fn should_try_residence(&self) -> bool {
        self.before_retry.is_zero()
    }

    /// Takes note of a slice that was meant to take `slice`.
    pub fn note_slice(&mut self, strategy: Strategy, steps: u32, took: Duration, slice: Duration) {
        match strategy {
            Strategy::Resident => self.back_off = 0,
            Strategy::Split => self.before_retry = self.before_retry.saturating_sub(took),
        }
        let Some(measured) = took.checked_div(steps) else { return };
        // A short remainder is mostly the host's part, and says little about a full slice.
        let is_remainder = took < slice / 4;
        let step_time = &mut self.step_time[strategy as usize];
        *step_time =
            Some(step_time.filter(|_| is_remainder).map_or(measured, |known| known.min(measured)));
    }

    pub fn note_failed_attempt(&mut self, took: Duration) {
        self.back_off = (2 * self.back_off).clamp(FIRST_BACK_OFF, LAST_BACK_OFF);
        // An attempt that queued behind long work says nothing of its own cost.
        self.before_retry = took.saturating_mul(self.back_off).min(Duration::from_secs(1));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SLICE: Duration = Duration::from_millis(25);
    const HOST: Duration = Duration::from_micros(40);

    /// The lengths of successive slices of steps that each take `step`.
    fn slices(slicer: &mut Slicer, step: Duration, count: usize) -> Vec<Duration> {
        let run_one = |_| {
            let steps = slicer.steps_in(SLICE, Strategy::Resident) as u32;
            slicer.note_slice(Strategy::Resident, steps, HOST + step * steps, SLICE);
            HOST + step * steps
        };
        (0..count).map(run_one).collect()
    }

    #[test]
    fn slices_reach_their_length_within_three_and_never_overshoot() {
        for nanos in [500, 3_000, 170_000, 9_000_000] {
            let took = slices(&mut Slicer::default(), Duration::from_nanos(nanos), 6);
            assert!(took.iter().all(|&took| took < SLICE + SLICE / 100), "{nanos}: {took:?}");
            assert!(took[2..].iter().all(|&took| took > SLICE / 2), "{nanos}: {took:?}");
        }
    }

    #[test]
    fn slower_steps_shorten_the_next_slice_and_a_remainder_does_not() {
        let mut slicer = Slicer::default();
        slices(&mut slicer, Duration::from_micros(1), 4);
        let full = slicer.steps_in(SLICE, Strategy::Resident);
        slicer.note_slice(Strategy::Resident, 2, HOST, SLICE);
        assert_eq!(slicer.steps_in(SLICE, Strategy::Resident), full);
        assert!(slices(&mut slicer, Duration::from_micros(50), 2)[1] <= SLICE + SLICE / 100);
    }

    #[test]
    fn attempts_at_residence_grow_rarer_until_one_works() {
        let mut slicer = Slicer::default();
        let split_slices_after_failure = |slicer: &mut Slicer| {
            slicer.note_failed_attempt(Duration::from_micros(100));
            (1..).find(|_| {
                slicer.note_slice(Strategy::Split, 1, Duration::from_micros(3200), SLICE);
                slicer.should_try_residence()
            })
        };
        let waits: Vec<_> =
            (0..7).filter_map(|_| split_slices_after_failure(&mut slicer)).collect();
        assert_eq!(waits, [1, 2, 4, 8, 16, 32, 32]);
        slicer.note_slice(Strategy::Resident, 1, HOST, SLICE);
        assert_eq!(split_slices_after_failure(&mut slicer), Some(1));
    }
}
