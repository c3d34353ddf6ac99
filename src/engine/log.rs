//! The buffer that `gs_printf` writes, and its reading.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rustc_hash::FxHashMap;

use super::{Block, Command, Region};
use crate::Result;
use crate::shader::{PrintFormat, abi};
use crate::vulkan::{Gpu, Memory, RawBuffer, Resource};

/// Receives each line that kernels print.
pub type Printer = Arc<dyn Fn(&str) + Send + Sync>;

const IS_FULL: &str = "gridsync: later lines were lost, since kernels printed over 4 MiB before the host could read any";

pub struct Log {
    /// A count of words, the lines, and room for one that runs over the end and for those that are lost.
    pub region: Region,
    printer: Printer,
    formats: FxHashMap<u32, PrintFormat>,
    /// Commands that print, and are submitted but not retired. The host may touch the log only while there are none.
    writers: usize,
    is_unread: bool,
}

impl Log {
    pub fn new(gpu: &Arc<Gpu>, printer: Printer) -> Result<Self> {
        let bytes = 4 * u64::from(1 + abi::LOG_WORDS + 2 * abi::LONGEST_LINE_WORDS);
        let block = Arc::new(Block::new(
            Resource::Buffer(RawBuffer::new(gpu, Memory::Mapped, bytes)?),
            true,
        ));
        let region = Region { block, offset: 0, bytes };
        let log =
            Self { region, printer, formats: FxHashMap::default(), writers: 0, is_unread: false };
        log.words()[0].store(0, Relaxed);
        Ok(log)
    }

    fn words(&self) -> &[AtomicU32] {
        // SAFETY: the region is mapped and aligned, and the host reaches it through atomics alone.
        unsafe { self.region.host_elements().as_ref() }
    }

    pub fn note_submitted(&mut self, command: &Command) {
        for (number, format) in command.programs().flat_map(|program| &program.lowered.formats) {
            self.formats.entry(*number).or_insert_with(|| format.clone());
        }
        self.writers += usize::from(prints(command));
    }

    pub fn note_retired(&mut self, command: &Command) {
        if prints(command) {
            (self.writers, self.is_unread) = (self.writers - 1, true);
        }
    }

    /// Prints what is there and empties it, unless a kernel may be writing it.
    pub fn drain(&mut self) {
        if self.writers > 0 || !std::mem::take(&mut self.is_unread) {
            return;
        }
        let (count, lines) = (self.words()[0].load(Relaxed) as usize, &self.words()[1..]);
        self.words()[0].store(0, Relaxed);
        // The panic hook has reported it, and the engine's threads must go on.
        let print = |line: &str| drop(catch_unwind(AssertUnwindSafe(|| (self.printer)(line))));
        let mut at = 0;
        while at < count.min(abi::LOG_WORDS as usize) {
            // Only an unchecked kernel could have spoilt it.
            let Some(format) = self.formats.get(&lines[at].load(Relaxed)) else { break };
            let arguments: Vec<u32> =
                lines[at + 1..][..format.words()].iter().map(|word| word.load(Relaxed)).collect();
            print(&format.apply(&arguments));
            at += 1 + arguments.len();
        }
        if at < count {
            print(IS_FULL);
        }
    }
}

pub(super) fn prints(command: &Command) -> bool {
    command.programs().any(|program| !program.lowered.formats.is_empty())
}
