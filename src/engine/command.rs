//! Device work as plain data. A command owns a share of everything it uses.

use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::{LaunchState, Pushed, Region, Replay, Slot, Slots, Use};
use crate::schedule::{Access, Mode, Route, Work};
use crate::shader::abi::MOST_FOLDED;
use crate::shader::{Interface, LoopShape, Lowered, SeenGrid};
use crate::vulkan::{Exchange, Pipeline, Sampler, Timestamps};
use crate::{Error, Result};

/// A copy to or from host memory this long pays for the hop to a transfer queue.
pub const LONG_COPY_BYTES: u64 = 1 << 20;
/// The bytes of a `uint`.
pub const WORD: u64 = size_of::<u32>() as u64;

/// A pipeline and what is known of its shader.
pub struct Program {
    pub pipeline: Pipeline,
    pub interface: Interface,
    /// The author's.
    pub push_constant_bytes: usize,
    /// If it is a grid loop, in which case this pipeline runs the stages around its steps.
    pub grid_loop: Option<LoopProgram>,
    pub lowered: Lowered,
    /// Along each axis. Past these, gl_GlobalInvocationID would wrap.
    pub groups_without_wrapping: [u32; 3],
    /// By [`Variant`], each made on first use, or else the limit that it is over.
    pub variants: [OnceLock<Result<Arc<Program>>>; Variant::COUNT],
}

/// A form of a program that takes one more descriptor.
#[derive(Clone, Copy)]
pub enum Variant {
    /// It does nothing if that holds zero.
    Guarded,
    /// That holds the grid that it sees, which its dispatch need not have.
    Folded,
    /// That ends with its number of workgroups, which those of its dispatch share out.
    StridedByGroups,
    /// The same for a number of invocations.
    StridedByThreads,
}

impl Variant {
    const COUNT: usize = Self::StridedByThreads as usize + 1;
}

impl Program {
    /// Whether its launches may be larger than a dispatch can be.
    pub fn exceeds_dispatch(&self) -> bool {
        self.lowered.grid != SeenGrid::Dispatched
    }

    pub fn is_strided(&self) -> bool {
        self.lowered.grid == SeenGrid::Strided
    }

    /// The most workgroups along an axis.
    #[inline]
    pub fn most_groups(&self, axis: usize, may_fold: bool) -> u32 {
        let without_wrapping = self.groups_without_wrapping[axis];
        let in_dispatch = self.pipeline.gpu().info().limits.workgroup_count[axis];
        without_wrapping.min(if may_fold { MOST_FOLDED.max(in_dispatch) } else { in_dispatch })
    }

    /// With no axis, it is their total that is too many to fold.
    pub fn too_many_groups(&self, axis: Option<usize>, requested: u64, may_fold: bool) -> Error {
        let (along, limit) = axis.map_or(("all", MOST_FOLDED), |axis| {
            (["x", "y", "z"][axis], self.most_groups(axis, may_fold))
        });
        let what = format!("the number of workgroups in {along} for {}", self.interface.name);
        Error::Limit { what, requested, limit: limit.into() }
    }
}

#[derive(Clone)]
pub struct LoopProgram {
    pub shape: LoopShape,
    pub phases: Vec<Arc<Program>>,
    /// `None` on a device with no promise of progress.
    pub resident: Option<Arc<Program>>,
}

/// What a kernel is given, in the form that a command keeps.
#[derive(Clone, Default)]
pub struct Arguments {
    /// One for each descriptor that is not a sampler, then those that the kernel reaches by pointer.
    pub uses: SmallVec<Use, 3>,
    pub descriptors: usize,
    pub samplers: Box<[Sampler]>,
    pub constants: SmallVec<u8, 32>,
}

impl Arguments {
    /// Adds a descriptor after the others.
    pub fn bind(&mut self, region: Region, mode: Mode) {
        self.uses.insert(self.descriptors, (region, mode));
        self.descriptors += 1;
    }
}

#[derive(Clone)]
pub enum Groups {
    Direct([u32; 3]),
    /// The last of the dispatch's uses holds the three counts, which a `Decision::Size` has checked.
    Indirect,
    /// One invocation of a library kernel, which decides what later dispatches do. Its first descriptor
    /// is a gate, if its first push constant says so. It must run even when that is closed.
    Deciding(Decision),
}

#[derive(Clone)]
pub enum Decision {
    /// The workgroups of an indirect launch of this program.
    Size(Arc<Program>),
    Branch,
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
    pub groups: Groups,
    pub arguments: Arguments,
    pub state: Option<Slot<LaunchState>>,
    pub order: Order,
}

impl Dispatch {
    pub fn new(
        program: &Arc<Program>,
        groups: Groups,
        arguments: Arguments,
        pushed: &Pushed,
        states: &Slots<LaunchState>,
        order: Order,
    ) -> Result<Self> {
        let mut dispatch = Self { arguments, order, ..Self::empty(program, groups) };
        dispatch.equip(pushed, states).map(|()| dispatch)
    }

    /// It has yet to be given its arguments, and then to be [equipped](Self::equip).
    #[inline(always)]
    pub fn empty(program: &Arc<Program>, groups: Groups) -> Self {
        let arguments = Arguments::default();
        Self { program: program.clone(), groups, arguments, state: None, order: Order::ByUses }
    }

    /// Adds what the kernel's patterns need.
    #[inline(always)]
    pub fn equip(&mut self, pushed: &Pushed, states: &Slots<LaunchState>) -> Result<()> {
        let Program { lowered, pipeline, .. } = &*self.program;
        if lowered.is_pushed_to {
            self.arguments.constants.extend_from_slice_copy(pushed.bytes());
        }
        if lowered.uses_state {
            self.state = Some(states.take(|| LaunchState::new(pipeline.gpu()))?);
        }
        Ok(())
    }
}

/// Whoever builds a command checks it against its device: see [`super::Engine::enqueue`].
pub enum Command {
    Dispatch(Dispatch),
    Copy {
        source: Region,
        target: Region,
    },
    /// Zeroes an image, which must be the first thing done to it.
    Clear(Region),
    /// It is submitted alone. Its uses are what the other side does.
    Exchange(Box<(Exchange, Vec<Use>)>),
    Timestamp(Arc<Slot<Timestamps>>),
    /// The host may read this mapped region once the command has ended.
    HostRead(Region),
    Replay(Box<Replay>),
}

impl Command {
    /// What it is ordered by.
    #[inline]
    pub fn regions(&self) -> impl Iterator<Item = (&Region, Mode)> {
        let (uses, others): (&[_], _) = match self {
            Self::Dispatch(Dispatch { order: Order::InTask(baton), .. }) => {
                (&[], [Some((&**baton, Mode::Update)), None])
            }
            Self::Dispatch(dispatch) => (&dispatch.arguments.uses, [None, None]),
            Self::Copy { source, target } => {
                (&[], [Some((source, Mode::Read)), Some((target, Mode::Overwrite))])
            }
            Self::Clear(image) => (&[], [Some((image, Mode::Overwrite)), None]),
            Self::Exchange(exchange) => (&exchange.1, [None, None]),
            Self::Timestamp(_) => (&[], [None, None]),
            Self::HostRead(region) => (&[], [Some((region, Mode::Read)), None]),
            Self::Replay(replay) => (&replay.uses, [None, None]),
        };
        // Only one of the two has any. Chaining them would be slower, and every launch comes here several times.
        (0..).map_while(move |index| match uses.get(index) {
            Some((region, mode)) => Some((region, *mode)),
            None => *others.get(index)?,
        })
    }

    /// Whether the host will look at device writes once the command's batch has ended.
    pub fn is_read_by_host(&self) -> bool {
        match self {
            Self::HostRead(_) | Self::Dispatch(Dispatch { state: Some(_), .. }) => true,
            Self::Replay(replay) => replay.is_read_by_host(),
            _ => {
                self.regions().any(|(region, mode)| mode.writes() && region.block.shared_with_host)
            }
        }
    }

    /// The kernels that it runs, as often as it does.
    pub fn programs(&self) -> impl Iterator<Item = &Program> {
        let recorded = if let Self::Replay(replay) = self {
            Some(replay.recording.all_commands())
        } else {
            None
        };
        recorded.into_iter().flatten().chain([self]).filter_map(|command| match command {
            Self::Dispatch(dispatch) => Some(&*dispatch.program),
            _ => None,
        })
    }

    pub fn exchange(&self) -> Option<&Exchange> {
        if let Self::Exchange(exchange) = self { Some(&exchange.0) } else { None }
    }

    pub fn uses_state(&self) -> bool {
        matches!(self, Self::Dispatch(dispatch) if dispatch.program.lowered.uses_state)
    }
}

impl Work for Command {
    #[inline]
    fn route(&self) -> Route {
        match self {
            Self::Dispatch(Dispatch { groups: Groups::Indirect, .. }) => Route::Indirect,
            Self::Dispatch(_) | Self::Timestamp(_) | Self::Replay(_) | Self::Exchange(_) => {
                Route::Compute
            }
            Self::HostRead(_) => Route::HostRead,
            // Images stay on the compute queues.
            Self::Clear(_) => Route::InlineCopy,
            Self::Copy { source, target } if source.is_image() || target.is_image() => {
                Route::InlineCopy
            }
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
