//! Launching kernels.

use std::sync::atomic::Ordering;

use super::{Stream, Tape};
use crate::buffer::{Lease, Purpose};
use crate::engine::{Arguments, Command, Dispatch, Groups, Order, RegionRef, Variant};
use crate::kernel::{Bound, FlagLoan, FlagRole, Operand, Plan, fold};
use crate::schedule::Mode;
use crate::{Arg, Args, Error, Grid, Kernel, KernelKind, Result, View, ViewMut};

/// Buffers that stand in for arguments, and the views to copy them back to.
pub struct StandIns<'a>(Vec<(Lease, Option<RegionRef<'a>>)>);

impl Stream {
    /// Queues a kernel.
    ///
    /// The arguments are its buffers, images and samplers in order of set and binding, then its push constants in order.
    /// One that it writes is passed as `&mut`. They are checked against its
    /// [`interface`](Kernel::interface), and nothing is queued if one does not fit.
    pub fn launch<'a>(&self, kernel: &Kernel, grid: Grid, args: impl Args<'a>) -> Result<()> {
        args.with_args(|args| self.launch_with(kernel, grid, args))
    }

    pub(crate) fn launch_with(
        &self,
        Kernel(program): &Kernel,
        grid: Grid,
        args: &[Arg<'_>],
    ) -> Result<()> {
        self.device.check_owns(program.pipeline.gpu(), || program.interface.name.clone())?;
        if program.interface.kind == KernelKind::GridLoop {
            let expected = "Stream::grid_loop and Stream::run_loop, since it is a grid loop";
            return Err(Error::WrongGrid { kernel: program.interface.name.clone(), expected });
        }
        let mut bound = Bound::default();
        bound.bind(program, args)?;
        let Some(plan) = grid.plan(program, bound.ring)? else { return Ok(()) };

        let limits = &self.device.info().limits;
        let folded = match plan.is_oversize(limits) {
            true => Some(self.device.variant(program, Variant::Folded)?),
            false => None,
        };
        // It is filled in where it stands, since it is large to move.
        let mut dispatch =
            Dispatch::empty(folded.as_ref().unwrap_or(program), Groups::Direct(plan.groups));
        let mut stand_ins = self.stage(&bound, &mut dispatch.arguments)?;
        if folded.is_some() {
            let seen = Tape::ahead(|| self.upload(&plan.groups))?.into_lease();
            dispatch.arguments.bind(seen.region().share(), Mode::Read);
            stand_ins.0.push((seen, None));
            dispatch.groups = Groups::Direct(fold(plan.workgroups(), limits));
        }
        if !bound.flags.is_empty() {
            dispatch.order = self.arm(&bound.flags)?;
        }
        if program.interface.kind == KernelKind::GridBarrier {
            // Unrelated work from earlier in the stream would otherwise keep workgroups from joining.
            self.stop_overlap()?;
        }
        let (states, last) = (self.device.launch_states(), plan.dispatches - 1);
        // SAFETY: the kernel is of this device, and `Bound` and `Grid` checked the rest against the kernel.
        let enqueue = |dispatch| unsafe { self.enqueue(Command::Dispatch(dispatch)) };
        for index in 0..last {
            let (groups, arguments) = (dispatch.groups.clone(), dispatch.arguments.clone());
            let pushed = plan.pushed_to(index);
            enqueue(Dispatch::new(
                &dispatch.program,
                groups,
                arguments,
                &pushed,
                states,
                Order::ByUses,
            )?)?;
        }
        dispatch.equip(&plan.pushed_to(last), states)?;
        enqueue(dispatch)?;
        note_producer(&bound.flags, &plan);
        self.copy_back(stand_ins)
    }

    /// Fills in empty `arguments`, and queues whatever is needed to put them where the device can bind them.
    #[inline(always)]
    pub(crate) fn stage<'a>(
        &self,
        bound: &Bound<'a>,
        arguments: &mut Arguments,
    ) -> Result<StandIns<'a>> {
        let (uses, mut stand_ins) = (&mut arguments.uses, StandIns(Vec::new()));
        uses.reserve_exact(bound.descriptors.len() + bound.others.len());
        for operand in &bound.descriptors {
            let (lease, mode, copy_back) = match *operand {
                Operand::InPlace(loan) => {
                    uses.push((loan.region.share(), loan.mode));
                    continue;
                }
                Operand::Copied(loan) => {
                    let lease = Lease::new(
                        &self.device,
                        Purpose::Device,
                        loan.region.bytes,
                        self.first_user(),
                    )?;
                    self.copy_region(loan.region, lease.region())?;
                    (lease, loan.mode, loan.mode.writes().then_some(loan.region))
                }
                Operand::Uploaded(bytes) => {
                    (Tape::ahead(|| self.upload(bytes))?.into_lease(), Mode::Update, None)
                }
            };
            uses.push((lease.region().share(), mode));
            stand_ins.0.push((lease, copy_back));
        }
        if bound.prints {
            // Its lines are not data, so a launch that fails does not fail the next to print.
            uses.push((self.engine().log()?, Mode::Overwrite));
        }
        arguments.descriptors = uses.len();
        for loan in &bound.others {
            uses.push((loan.region.share(), loan.mode));
        }
        if !bound.samplers.is_empty() {
            arguments.samplers = bound.samplers[..].into();
        }
        arguments.constants.extend_from_slice_copy(&bound.constants);
        Ok(stand_ins)
    }

    #[inline]
    pub(crate) fn copy_back(&self, StandIns(stand_ins): StandIns<'_>) -> Result<()> {
        stand_ins.iter().try_for_each(|(lease, view)| {
            view.map_or(Ok(()), |view| self.copy_region(lease.region(), view))
        })
    }

    /// Clears the flags that a launch sets, and makes a gate for each that it consumes.
    pub(super) fn arm(&self, flags: &[FlagLoan<'_>]) -> Result<Order> {
        let (mut is_producer, mut gates) = (false, Vec::new());
        for flag in flags {
            match flag.role {
                FlagRole::Consumer(producers) => {
                    gates.push(self.gate(flag.words, producers.load(Ordering::Relaxed))?)
                }
                role => {
                    is_producer |= matches!(role, FlagRole::Producer(_));
                    self.fill(ViewMut::<u32>::new(flag.words), 0)?;
                }
            }
        }
        let overlaps = (is_producer || !gates.is_empty()) && self.device.gpu().overlaps_flags();
        Ok(if overlaps {
            Order::Flagged { is_producer, gates: gates.into() }
        } else {
            Order::ByUses
        })
    }

    fn gate(&self, words: RegionRef<'_>, producers: u32) -> Result<Dispatch> {
        let args = (View::<u32>::new(words), producers, self.device.gpu().patience().budget);
        self.library_dispatch("gate", Groups::Direct([1; 3]), args)
    }

    /// A dispatch of one of the kernels in `shaders/control`, for the caller to queue.
    pub(crate) fn library_dispatch<'a>(
        &self,
        name: &'static str,
        groups: Groups,
        args: impl Args<'a>,
    ) -> Result<Dispatch> {
        let kernel = self.device.built_in(name, &[])?;
        let (arguments, pushed) =
            (self.library_arguments(&kernel, args)?, Plan::new(&kernel.0, [1; 3]).pushed);
        Dispatch::new(
            &kernel.0,
            groups,
            arguments,
            &pushed,
            self.device.launch_states(),
            Order::ByUses,
        )
    }

    /// Each buffer must be one that can be bound in place.
    pub(crate) fn library_arguments<'a>(
        &self,
        Kernel(program): &Kernel,
        args: impl Args<'a>,
    ) -> Result<Arguments> {
        let mut arguments = Arguments::default();
        args.with_args(|args| self.stage(&Bound::new(program, args)?, &mut arguments).map(drop))?;
        Ok(arguments)
    }
}

/// Lets the consumer halves of the launch's flags be launched.
pub(super) fn note_producer(flags: &[FlagLoan<'_>], plan: &Plan) {
    for flag in flags {
        if let FlagRole::Producer(producers) = flag.role {
            producers.store(plan.workgroups(), Ordering::Relaxed);
        }
    }
}
