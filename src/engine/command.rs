//! Device work as plain data. A command owns a share of everything it uses.

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use slotmap::Key;
use smallvec::SmallVec;

use super::{LaunchState, Pushed, Slot, Slots};
use crate::Result;
use crate::schedule::{Access, History, Mode, Route, StreamId, Work};
use crate::shader::{Interface, LoopShape};
use crate::vulkan::{Memory, Pipeline, RawBuffer, Span, Timestamps};

/// A copy to or from host memory this long pays for the hop to a transfer queue.
pub const LONG_COPY_BYTES: u64 = 1 << 20;

/// Memory, and the record of who is using it.
pub struct Block {
    pub raw: RawBuffer,
    pub history: Mutex<History>,
    /// The host reads it directly, so every batch that writes it ends by exposing it.
    pub shared_with_host: bool,
    /// The stream that used it last, as a hint for the pool.
    pub last_stream: AtomicU64,
}

impl Block {
    pub fn note_use_by(&self, stream: StreamId) {
        self.last_stream.store(stream.data().as_ffi(), Ordering::Relaxed);
    }

    pub fn was_last_used_by(&self, stream: StreamId) -> bool {
        self.last_stream.load(Ordering::Relaxed) == stream.data().as_ffi()
    }
}

/// A range within a block. `B` is a reference in views and an `Arc` in commands.
#[derive(Clone, Copy)]
pub struct Region<B = Arc<Block>> {
    pub block: B,
    pub offset: u64,
    pub bytes: u64,
}

pub type RegionRef<'a> = Region<&'a Arc<Block>>;

impl RegionRef<'_> {
    /// The range that starts `skip` bytes into this one, which must hold it.
    pub fn part(self, skip: u64, bytes: u64) -> Self {
        assert!(skip + bytes <= self.bytes, "a part must lie within its region");
        Self { offset: self.offset + skip, bytes, ..self }
    }

    pub fn share(self) -> Region {
        Region { block: self.block.clone(), offset: self.offset, bytes: self.bytes }
    }
}

impl<B: AsRef<Block>> Region<B> {
    pub fn access(&self, mode: Mode) -> Access<'_> {
        Access {
            history: &self.block.as_ref().history,
            range: self.offset..self.offset + self.bytes,
            mode,
        }
    }

    pub fn span(&self) -> Span<'_> {
        Span { buffer: &self.block.as_ref().raw, offset: self.offset, bytes: self.bytes }
    }

    /// The region as the host sees it. It must be in mapped or pinned memory, and aligned for `T`.
    pub fn host_elements<T>(&self) -> NonNull<[T]> {
        let mapping = self
            .block
            .as_ref()
            .raw
            .mapping()
            .map(|start| start.as_ptr().wrapping_add(self.offset as usize));
        let first = mapping
            .and_then(|first| NonNull::new(first.cast::<T>()))
            .filter(|first| first.is_aligned());
        NonNull::slice_from_raw_parts(
            first.expect("the region is mapped, and aligned"),
            self.bytes as usize / size_of::<T>(),
        )
    }

    pub fn is_pinned(&self) -> bool {
        self.block.as_ref().raw.memory() == Memory::Pinned
    }
}

/// A pipeline and what is known of its shader.
pub struct Program {
    pub pipeline: Pipeline,
    pub interface: Interface,
    /// The author's.
    pub push_constant_bytes: usize,
    pub is_pushed_to: bool,
    pub uses_state: bool,
    /// If it is a grid loop, in which case this pipeline runs the stages around its steps.
    pub grid_loop: Option<LoopProgram>,
}

#[derive(Clone)]
pub struct LoopProgram {
    pub shape: LoopShape,
    pub phases: Vec<Arc<Program>>,
    /// `None` on a device with no promise of progress.
    pub resident: Option<Arc<Program>>,
}

/// What a kernel is given, in the form that a command keeps.
#[derive(Clone)]
pub struct Arguments {
    /// One for each descriptor, then those that the kernel reaches by pointer.
    pub uses: SmallVec<[(Region, Mode); 3]>,
    pub descriptors: usize,
    pub constants: SmallVec<[u8; 32]>,
}

/// What decides when a dispatch runs.
pub enum Order {
    ByUses,
    /// The same, but it may run beside the other side of a flag. Each gate ends once a producer has started.
    Flagged {
        is_producer: bool,
        gates: Box<[Dispatch]>,
    },
    /// It is queued by a host task that has claimed its uses, so it is ordered by this region alone.
    InTask(Box<Region>),
}

pub struct Dispatch {
    pub program: Arc<Program>,
    pub groups: [u32; 3],
    pub arguments: Arguments,
    pub state: Option<Slot<LaunchState>>,
    pub order: Order,
}

impl Dispatch {
    /// Adds what the kernel's patterns need to its arguments.
    #[inline(always)]
    pub fn new(
        program: &Arc<Program>,
        groups: [u32; 3],
        mut arguments: Arguments,
        pushed: &Pushed,
        states: &Slots<LaunchState>,
        order: Order,
    ) -> Result<Self> {
        if program.is_pushed_to {
            arguments.constants.extend_from_slice(pushed.bytes());
        }
        let take_state = || states.take(|| LaunchState::new(program.pipeline.gpu()));
        let state = program.uses_state.then(take_state).transpose()?;
        Ok(Self { program: program.clone(), groups, arguments, state, order })
    }
}

/// Whoever builds a command checks it against its device: see [`super::Engine::enqueue`].
pub enum Command {
    Dispatch(Dispatch),
    Copy {
        source: Region,
        target: Region,
    },
    Timestamp(Arc<Slot<Timestamps>>),
    /// The host may read this mapped region once the command has ended.
    HostRead(Region),
}

impl Command {
    /// What it is ordered by.
    pub fn regions(&self) -> impl Iterator<Item = (&Region, Mode)> {
        let (uses, others): (&[_], _) = match self {
            Self::Dispatch(Dispatch { order: Order::InTask(baton), .. }) => {
                (&[], [Some((&**baton, Mode::Update)), None])
            }
            Self::Dispatch(dispatch) => (&dispatch.arguments.uses, [None, None]),
            Self::Copy { source, target } => {
                (&[], [Some((source, Mode::Read)), Some((target, Mode::Overwrite))])
            }
            Self::Timestamp(_) => (&[], [None, None]),
            Self::HostRead(region) => (&[], [Some((region, Mode::Read)), None]),
        };
        uses.iter().map(|(region, mode)| (region, *mode)).chain(others.into_iter().flatten())
    }

    /// Whether the host will look at device writes once the command's batch has ended.
    pub fn is_read_by_host(&self) -> bool {
        matches!(self, Self::HostRead(_) | Self::Dispatch(Dispatch { state: Some(_), .. }))
            || self.regions().any(|(region, mode)| mode.writes() && region.block.shared_with_host)
    }
}

impl Work for Command {
    fn route(&self) -> Route {
        match self {
            Self::Dispatch(_) | Self::Timestamp(_) => Route::Compute,
            Self::HostRead(_) => Route::HostRead,
            Self::Copy { source, .. } if source.bytes < LONG_COPY_BYTES => Route::InlineCopy,
            Self::Copy { source, .. } if source.is_pinned() => Route::Upload,
            Self::Copy { target, .. } if target.is_pinned() => Route::Download,
            Self::Copy { .. } => Route::InlineCopy,
        }
    }

    fn accesses(&self) -> impl Iterator<Item = Access<'_>> {
        self.regions().map(|(region, mode)| region.access(mode))
    }

    fn is_producer(&self) -> bool {
        matches!(
            self,
            Self::Dispatch(Dispatch { order: Order::Flagged { is_producer: true, .. }, .. })
        )
    }
}
