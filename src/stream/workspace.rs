//! Small buffers that start as zeros and that kernels leave fit for their next use, so they are never cleared.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Stream, Tape};
use crate::engine::RegionRef;
use crate::{Buffer, Result};

/// A stream takes this many in turn, so that as many unrelated calls can overlap.
const WORKSPACES: usize = 4;

/// Tells the outputs of calls apart. It is only a hint, so it need not keep them alive.
type Output = (usize, u64);

#[derive(Default)]
pub struct Workspaces(Mutex<VecDeque<(Buffer<u32>, Output)>>);

fn name(output: RegionRef<'_>) -> Output {
    (Arc::as_ptr(output.block).addr(), output.offset)
}

impl Stream {
    /// At least `words` of them, for a call that writes `output`. A graph gets its own.
    pub(crate) fn take_workspace(
        &self,
        words: usize,
        output: RegionRef<'_>,
    ) -> Result<Buffer<u32>> {
        let mut kept = self.workspaces.0.lock();
        // Calls with one output cannot overlap anyway, and the same buffers need no binding again.
        let same = kept.iter().position(|(_, last)| *last == name(output));
        let chosen =
            same.or((kept.len() >= WORKSPACES).then_some(0)).filter(|_| !Tape::is_running());
        let taken = chosen.and_then(|index| kept.remove(index)).map(|(workspace, _)| workspace);
        drop(kept);
        taken
            .filter(|taken| taken.len() >= words)
            .map_or_else(|| Tape::ahead(|| self.zeros(words)), Ok)
    }

    pub(crate) fn keep_workspace(&self, workspace: Buffer<u32>, output: RegionRef<'_>) {
        if !Tape::is_running() {
            self.workspaces.0.lock().push_back((workspace, name(output)));
        }
    }
}
