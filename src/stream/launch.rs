//! Launching kernels.

use smallvec::SmallVec;

use super::Stream;
use crate::buffer::{FirstUser, Lease, Purpose};
use crate::engine::{Command, Dispatch, LaunchState};
use crate::kernel::{Bound, Operand, Resolved};
use crate::schedule::Mode;
use crate::{Arg, Args, Grid, Kernel, Result};

impl Stream {
    /// Queues a kernel.
    ///
    /// The arguments are its buffers in order of set and binding, then its push constants in order.
    /// A buffer that it writes is passed as `&mut`. They are checked against its
    /// [`interface`](Kernel::interface), and nothing is queued if one does not fit.
    pub fn launch<'a>(&self, kernel: &Kernel, grid: Grid, args: impl Args<'a>) -> Result<()> {
        args.with_args(|args| self.launch_with(kernel, grid, args))
    }

    fn launch_with(&self, Kernel(program): &Kernel, grid: Grid, args: &[Arg<'_>]) -> Result<()> {
        self.device.check_owns(program.pipeline.gpu(), || program.interface.name.clone())?;
        let Bound { descriptors, others, constants } = Bound::new(program, args)?;
        let Some(Resolved { groups, least_resident }) = grid.resolve(program)? else {
            return Ok(());
        };

        let mut uses = SmallVec::new();
        // Buffers that stand in for arguments, and the views to copy them back to.
        let mut stand_ins = Vec::new();
        for operand in &descriptors {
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
                        FirstUser::Stream(self.id),
                    )?;
                    self.copy_region(loan.region, lease.region())?;
                    (lease, loan.mode, Some(loan.region).filter(|_| loan.mode != Mode::Read))
                }
                Operand::Uploaded(bytes) => (self.upload(bytes)?.into_lease(), Mode::Update, None),
            };
            uses.push((lease.region().share(), mode));
            stand_ins.push((lease, copy_back));
        }
        uses.extend(others.iter().map(|loan| (loan.region.share(), loan.mode)));

        let take_state =
            || self.device.launch_states().take(|| LaunchState::new(self.device.gpu()));
        let mut state = program.uses_state.then(take_state).transpose()?;
        if let (Some(state), Some(least)) = (&mut state, least_resident) {
            // Unrelated work from earlier in the stream would otherwise keep workgroups from joining.
            self.stop_overlap()?;
            state.describe_grid(groups[0], least, self.device.gpu().patience());
        }
        let dispatch = Dispatch {
            program: program.clone(),
            groups,
            uses,
            descriptors: descriptors.len(),
            constants,
            state,
        };
        // SAFETY: the kernel is of this device, and `Bound` and `Grid` checked the rest against the kernel.
        unsafe { self.engine().enqueue(self.id, Command::Dispatch(dispatch)) }?;
        stand_ins.iter().try_for_each(|(lease, view)| {
            view.map_or(Ok(()), |view| self.copy_region(lease.region(), view))
        })
    }
}
