//! Launches whose size is worked out on the device.
//!
//! Vulkan's indirect dispatch is slow and checks nothing, so it takes a second dispatch to size it. A kernel that
//! can stride needs neither.

use super::Stream;
use crate::buffer::{Lease, Purpose};
use crate::engine::{Command, Decision, Dispatch, Groups, Order, Program, Region, Variant, WORD};
use crate::kernel::{Bound, Plan};
use crate::schedule::Mode;
use crate::{Arg, Args, Error, Kernel, KernelKind, Result, View, ViewMut};

use std::sync::Arc;

/// The size of a launch, as one, two or three `u32` in a buffer: x, then y, then z.
///
/// They are read when the launch is reached, so an earlier kernel can write them.
#[derive(Clone, Copy, Debug)]
pub struct Indirect<'a> {
    extent: View<'a, u32>,
    counts_threads: bool,
}

impl<'a> Indirect<'a> {
    /// This many workgroups. `<gridsync/indirect.glsl>` works them out from a count of elements.
    pub fn groups(extent: impl Into<View<'a, u32>>) -> Self {
        Self { extent: extent.into(), counts_threads: false }
    }

    /// Enough workgroups for this many invocations, such as one for each item of an
    /// [append list](crate::AppendList::count).
    pub fn threads(extent: impl Into<View<'a, u32>>) -> Self {
        Self { extent: extent.into(), counts_threads: true }
    }
}

/// Where the size of an indirect dispatch comes from.
pub(crate) enum Size<'a> {
    OnDevice(Indirect<'a>),
    /// For a dispatch that is indirect only so that it can be skipped.
    Known([u32; 3]),
}

const COUNTS_BYTES: u64 = size_of::<[u32; 3]>() as u64;

/// What `size.comp` writes.
pub(crate) struct Counts(Lease);

impl Counts {
    fn seen(&self) -> Region {
        self.0.region().part(0, COUNTS_BYTES).share()
    }

    pub fn dispatched(&self) -> Region {
        self.0.region().part(COUNTS_BYTES, COUNTS_BYTES).share()
    }
}

impl Stream {
    /// A [`launch`](Self::launch) whose size is in a buffer. One that is zero along any axis runs nothing.
    ///
    /// A size over the [limit](crate::Grid) runs nothing either, and fails the stream with [`Error::Limit`].
    /// A kernel with a grid barrier, tickets or a channel cannot be launched so.
    pub fn launch_indirect<'a>(
        &self,
        Kernel(program): &Kernel,
        size: Indirect<'_>,
        args: impl Args<'a>,
    ) -> Result<()> {
        let name = &program.interface.name;
        self.device.check_owns(program.pipeline.gpu(), || name.clone())?;
        self.own(size.extent.region, "the size of the launch")?;
        if program.interface.kind != KernelKind::Plain {
            let expected = "a size that the host knows, since its workgroups wait for each other";
            return Err(Error::WrongGrid { kernel: name.clone(), expected });
        } else if size.extent.is_empty() {
            return Err(Error::Zero { what: "the number of axes in an indirect size" });
        }
        Error::check_limit(size.extent.len() as u64, 3u32, || {
            "the number of axes in an indirect size".into()
        })?;
        args.with_args(|args| {
            let bound = Bound::new(program, args)?;
            match self.strided(program, size, &bound)? {
                Some((strided, groups)) => {
                    self.launch_strided(&strided, groups, size.extent, &bound)
                }
                None => self.size_and_launch(program, size, &bound),
            }
        })
    }

    /// The form that needs no indirect dispatch, and the workgroups to give it. `None` if the launch cannot take it.
    fn strided(
        &self,
        program: &Program,
        size: Indirect<'_>,
        bound: &Bound<'_>,
    ) -> Result<Option<(Arc<Program>, u32)>> {
        let is_one_word = size.extent.len() == 1 && size.extent.region.offset.is_multiple_of(WORD);
        let suits = is_one_word && program.lowered.can_stride && bound.flags.is_empty();
        let invocations = program.interface.workgroup_size.iter().product();
        let Some(groups) = self.device.gpu().workgroups_to_fill(invocations).filter(|_| suits)
        else {
            return Ok(None);
        };
        let variant =
            if size.counts_threads { Variant::StridedByThreads } else { Variant::StridedByGroups };
        Ok(self.device.variant_if_room(program, variant)?.map(|strided| (strided, groups)))
    }

    fn launch_strided(
        &self,
        program: &Arc<Program>,
        groups: u32,
        size: View<'_, u32>,
        bound: &Bound<'_>,
    ) -> Result<()> {
        let mut dispatch = Dispatch::empty(program, Groups::Direct([groups, 1, 1]));
        let stand_ins = self.stage(bound, &mut dispatch.arguments)?;
        dispatch.arguments.bind(size.region.bindable().share(), Mode::Read);
        dispatch.equip(&Plan::new(program, [1; 3]).pushed, self.device.launch_states())?;
        // SAFETY: the kernel is of this device, `Bound` checked its arguments, and it checks the size itself.
        unsafe { self.enqueue(Command::Dispatch(dispatch)) }?;
        self.copy_back(stand_ins)
    }

    fn size_and_launch(
        &self,
        program: &Arc<Program>,
        size: Indirect<'_>,
        bound: &Bound<'_>,
    ) -> Result<()> {
        let program = &self.for_any_size(program, size.extent.len())?;
        let (sizing, counts) = self.sizing(program, Size::OnDevice(size))?;
        let mut dispatch = Dispatch::empty(program, Groups::Indirect);
        let stand_ins = self.stage(bound, &mut dispatch.arguments)?;
        if program.exceeds_dispatch() {
            dispatch.arguments.bind(counts.seen(), Mode::Read);
        }
        dispatch.arguments.uses.push((counts.dispatched(), Mode::Read));
        // A consumer could not know how many workgroups to wait for, so nothing runs beside a producer.
        dispatch.order = match self.arm(&bound.flags)? {
            Order::Flagged { gates, .. } => Order::Flagged { is_producer: false, gates },
            order => order,
        };
        let plan = Plan::new(program, [1; 3]);
        dispatch.equip(&plan.pushed, self.device.launch_states())?;
        // SAFETY: the kernel is of this device, `Bound` checked its arguments, and the first dispatch
        // leaves counts within its limits for the second.
        unsafe {
            self.enqueue(Command::Dispatch(sizing))?;
            self.enqueue(Command::Dispatch(dispatch))?;
        }
        super::launch::note_producer(&bound.flags, &plan);
        self.copy_back(stand_ins)
    }

    /// The folded form, if the device's limit on any of the first `axes` makes it need that and it has a binding to spare.
    fn for_any_size(&self, program: &Arc<Program>, axes: usize) -> Result<Arc<Program>> {
        let is_limited = (0..axes)
            .any(|axis| program.most_groups(axis, false) < program.most_groups(axis, true));
        let folded = is_limited.then(|| self.device.variant_if_room(program, Variant::Folded));
        Ok(folded.transpose()?.flatten().unwrap_or_else(|| program.clone()))
    }

    /// The dispatch that gives an indirect one of `program` its counts, and the buffer that it leaves them in.
    pub(crate) fn sizing(
        &self,
        program: &Arc<Program>,
        size: Size<'_>,
    ) -> Result<(Dispatch, Counts)> {
        let counts =
            Lease::new(&self.device, Purpose::Device, 2 * COUNTS_BYTES, self.first_user())?;
        let (extent, axes, known, each, most, in_dispatch) = match size {
            Size::OnDevice(Indirect { extent, counts_threads }) => {
                let each = if counts_threads { program.interface.workgroup_size } else { [1; 3] };
                let most = std::array::from_fn(|axis| {
                    program.most_groups(axis, program.exceeds_dispatch())
                });
                (
                    extent,
                    extent.len() as u32,
                    [1; 3],
                    each,
                    most,
                    self.device.info().limits.workgroup_count,
                )
            }
            Size::Known(groups) => (View::new(counts.region()), 0, groups, [1; 3], groups, groups),
        };
        let padded = |[x, y, z]: [u32; 3]| [x, y, z, 0];
        let ((no_gate, _), (extent, start)) = (Arg::in_place(extent), Arg::in_place(extent));
        let target = Arg::overwritten(ViewMut::<u32>::new(counts.region()));
        let args = (
            no_gate,
            extent,
            target,
            false,
            start,
            axes,
            program.lowered.uses_state,
            padded(known),
            padded(each),
            padded(most),
            padded(in_dispatch),
        );
        let sizing =
            self.library_dispatch("size", Groups::Deciding(Decision::Size(program.clone())), args)?;
        Ok((sizing, Counts(counts)))
    }
}

impl Dispatch {
    /// For one with [`Groups::Deciding`]: makes it decide on nothing if `gate` holds zero.
    pub(crate) fn pass_gate(&mut self, gate: &Region) {
        self.arguments.uses[0] = (gate.clone(), Mode::Read);
        self.arguments.constants[..size_of::<u32>()].copy_from_slice(&1u32.to_le_bytes());
    }
}
