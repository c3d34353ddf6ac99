//! Chooses how many of a while node's iterations to queue at a time.
//!
//! Rounds start short and double, so a loop that ends early wastes little, and a slow one stays far below
//! any watchdog. A loop that has run before goes straight from its first iterations to where it ended then.

use std::time::Duration;

/// A round has more than one iteration only while it should take less than this.
const LONGEST_ROUND: Duration = Duration::from_millis(10);
/// New data can make a replay far slower than the last, so whatever its pace was, the next starts with no more than eight.
const LONGEST_FIRST_LOG: u32 = 3;

/// Lengths are powers of two, and go by their logarithms.
#[derive(Clone, Copy, Default)]
pub struct Pacer {
    expected: u32,
    queued: u32,
    /// The iterations that are known to have run.
    seen: u32,
    /// Twice the last round.
    next_log: u32,
    affordable_log: u32,
}

pub struct Round {
    pub log: u32,
    /// If so, no round should be queued behind it until it has ended.
    pub is_likely_last: bool,
}

impl Pacer {
    /// `None` once `limit` iterations are queued.
    pub fn next_round(&mut self, limit: u32, longest_log: u32) -> Option<Round> {
        let to_limit = (limit - self.queued).checked_ilog2()?;
        let was_short = self.queued < self.expected;
        let wanted_log = match was_short {
            true => (self.expected - self.queued).next_power_of_two().ilog2(),
            false => self.next_log,
        };
        let log = wanted_log.min(to_limit).min(longest_log).min(self.affordable_log);
        (self.queued, self.next_log) = (self.queued + (1 << log), log + 1);
        Some(Round {
            log,
            is_likely_last: was_short && self.queued >= self.expected || self.queued == limit,
        })
    }

    /// Takes note that this many iterations have run, and how long those since the last call took.
    pub fn note(&mut self, iterations: u32, took: Duration) {
        if let Some(each) = took
            .checked_div(iterations.saturating_sub(std::mem::replace(&mut self.seen, iterations)))
        {
            self.affordable_log =
                (LONGEST_ROUND.as_nanos() / each.as_nanos().max(1)).max(1).ilog2();
        }
    }

    pub fn for_next_replay(self) -> Self {
        let affordable_log = self.affordable_log.min(LONGEST_FIRST_LOG);
        Self { expected: self.seen, affordable_log, ..Self::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rounds of a loop of `len` iterations that each take `each`, seen one at a time.
    fn rounds(pacer: &mut Pacer, len: u32, limit: u32, each: Duration) -> Vec<(u32, bool)> {
        let mut rounds = Vec::new();
        while let Some(Round { log, is_likely_last }) = pacer.next_round(limit, 6) {
            rounds.push((1 << log, is_likely_last));
            let ran = pacer.queued.min(len);
            pacer.note(ran, each * (ran - pacer.seen));
            if ran == len {
                break;
            }
        }
        *pacer = pacer.for_next_replay();
        rounds
    }

    fn lens(rounds: Vec<(u32, bool)>) -> Vec<u32> {
        rounds.into_iter().map(|(len, _)| len).collect()
    }

    const QUICK: Duration = Duration::from_micros(3);

    #[test]
    fn rounds_double_and_add_up_to_the_limit() {
        assert_eq!(
            lens(rounds(&mut Pacer::default(), 999, 202, QUICK)),
            [1, 2, 4, 8, 16, 32, 64, 64, 8, 2, 1]
        );
    }

    #[test]
    fn slow_iterations_keep_rounds_short() {
        let mut pacer = Pacer::default();
        assert_eq!(lens(rounds(&mut pacer, 11, 99, Duration::from_millis(2))), [1, 2, 4, 4]);
        let slower = Duration::from_millis(50);
        assert_eq!(lens(rounds(&mut pacer, 7, 99, slower)), [4, 1, 1, 1]);
        assert_eq!(lens(rounds(&mut pacer, 7, 99, slower)), [1; 7]);
    }

    #[test]
    fn a_loop_is_expected_to_end_where_it_last_did() {
        let mut pacer = Pacer::default();
        rounds(&mut pacer, 76, 999, QUICK);
        assert_eq!(rounds(&mut pacer, 76, 999, QUICK), [(8, false), (64, false), (4, true)]);
        assert_eq!(
            rounds(&mut pacer, 87, 999, QUICK),
            [(8, false), (64, false), (4, true), (8, false), (16, false)]
        );
        rounds(&mut pacer, 5, 999, QUICK);
        assert_eq!(rounds(&mut pacer, 5, 999, QUICK), [(8, true)]);
    }
}
