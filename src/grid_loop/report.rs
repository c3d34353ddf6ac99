//! What a run of a grid loop did.

use std::fmt;
use std::time::Duration;

/// A way to run a grid loop. Both give the same results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// All tiles run at once, and keep their state on chip for many steps.
    Resident,
    /// A dispatch for each phase, with state saved in between. It works on any device, for any number of tiles.
    Split,
}

/// Why steps were not resident.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SplitReason {
    /// [`GridLoop::set_strategy`](crate::GridLoop::set_strategy) asked for it.
    Demanded,
    /// The device's class is [`Progress::None`](crate::Progress::None).
    NoProgressPromise,
    /// There are more tiles than any device is asked to hold.
    TooManyTiles {
        /// That limit.
        most: u32,
    },
    /// Not all tiles would start at once: they are too many for this device, or it was busy.
    DidNotFit {
        /// How many did, at the latest attempt.
        started: u32,
    },
}

/// Why a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It took all its steps.
    Finished,
    /// The kernel's `GS_STOP_WHEN` held.
    Stopped,
    /// [`LoopRun::cancel`](crate::LoopRun::cancel) was called.
    Cancelled,
}

/// What a run of a grid loop did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoopReport {
    /// Why it ended.
    pub ending: Ending,
    /// The steps that it took.
    pub steps: u64,
    /// How many of them were resident. The rest were split.
    pub resident_steps: u64,
    /// Why any were split.
    pub split_because: Option<SplitReason>,
    /// The number that the loop's next step will have.
    pub next_step: u64,
    /// The pieces that it was cut into.
    pub slices: u64,
    /// The longest of them by the host's clock, which includes any wait for the device.
    pub longest_slice: Duration,
}

impl LoopReport {
    /// The strategy that took most of the steps.
    pub fn strategy(&self) -> Strategy {
        if self.resident_steps > self.steps / 2 { Strategy::Resident } else { Strategy::Split }
    }
}

impl fmt::Display for SplitReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Demanded => write!(f, "that was demanded"),
            Self::NoProgressPromise => write!(f, "the device makes no promise of progress"),
            Self::TooManyTiles { most } => write!(f, "there are over {most} tiles"),
            Self::DidNotFit { started } => {
                write!(f, "only {started} of the tiles could run at once")
            }
        }
    }
}

impl fmt::Display for LoopReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ending = match self.ending {
            Ending::Finished => "finished",
            Ending::Stopped => "stopped",
            Ending::Cancelled => "cancelled",
        };
        write!(f, "{ending} after {} step(s) in {} slice(s)", self.steps, self.slices)?;
        match (self.split_because, self.resident_steps) {
            (None, 0) => Ok(()),
            (None, _) => write!(f, ", resident"),
            (Some(reason), 0) => write!(f, ", split because {reason}"),
            (Some(reason), resident) => {
                write!(f, ", {resident} resident and the rest split because {reason}")
            }
        }
    }
}
