//! A condition variable that polls before it sleeps.
//!
//! Waking a thread takes longer than a short grid loop does, and a run passes through two such waits.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use parking_lot::{Condvar, MutexGuard};

use super::wait::POLL_FOR;

pub struct News {
    told: AtomicU64,
    sleepers: Condvar,
    polls: bool,
}

impl News {
    pub fn new(polls: bool) -> Self {
        Self { told: AtomicU64::new(0), sleepers: Condvar::new(), polls }
    }

    /// Call it with the waiters' lock held, or none of them need notice.
    pub fn tell(&self) {
        self.told.fetch_add(1, Ordering::Relaxed);
        self.sleepers.notify_all();
    }

    /// Releases the lock until there is news, or the deadline passes.
    pub fn wait<T>(&self, guard: &mut MutexGuard<'_, T>, deadline: Option<Instant>) {
        let told = self.told.load(Ordering::Relaxed);
        let is_quiet = || self.told.load(Ordering::Relaxed) == told;
        if self.polls {
            let enough = Instant::now() + POLL_FOR;
            let until = deadline.map_or(enough, |deadline| deadline.min(enough));
            MutexGuard::unlocked(guard, || {
                while is_quiet() && Instant::now() < until {
                    std::thread::yield_now();
                }
            });
        }
        match deadline {
            _ if !is_quiet() => {}
            Some(deadline) => drop(self.sleepers.wait_until(guard, deadline)),
            None => self.sleepers.wait(guard),
        }
    }
}
