//! Sharing host work among a few threads.

use std::num::NonZero;
use std::sync::LazyLock;
use std::thread;

use parking_lot::Mutex;

use crate::Result;

pub const MAX_THREADS: usize = 8;

static THREADS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS));

/// Calls `visit` with each item, on as many threads as pay.
pub fn in_parallel<T: Send>(
    items: impl ExactSizeIterator<Item = T> + Send,
    visit: impl Fn(T) -> Result<()> + Sync,
) -> Result<()> {
    // A helper could not tell that it waits on a callback's behalf.
    let helpers = if crate::engine::is_in_callback() {
        0
    } else {
        items.len().saturating_sub(1).min(*THREADS - 1)
    };
    let items = Mutex::new(items);
    let work = || std::iter::from_fn(|| items.lock().next()).try_for_each(&visit);
    if helpers == 0 {
        return work();
    }
    thread::scope(|scope| {
        // Items that a missing helper would have taken fall to the others.
        let helpers: Vec<_> = (0..helpers)
            .filter_map(|_| thread::Builder::new().spawn_scoped(scope, work).ok())
            .collect();
        let joined = helpers
            .into_iter()
            .map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        joined.fold(work(), Result::and)
    })
}
