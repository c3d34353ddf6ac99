//! How many workgroups a launch has.

use crate::engine::{Program, Pushed};
use crate::shader::abi;
use crate::{Error, KernelKind, Limits, Progress, Result};

/// A size along one, two or three axes: `n`, `[x, y]` or `[x, y, z]`.
pub trait Extent {
    /// The size along all three, with 1 for any not given.
    fn axes(self) -> [usize; 3];
}

impl Extent for usize {
    fn axes(self) -> [usize; 3] {
        [self, 1, 1]
    }
}

impl Extent for [usize; 2] {
    fn axes(self) -> [usize; 3] {
        [self[0], self[1], 1]
    }
}

impl Extent for [usize; 3] {
    fn axes(self) -> [usize; 3] {
        self
    }
}

/// The size of a launch. One that is zero along any axis launches nothing.
///
/// One that is over the device's [limit](crate::Limits::workgroup_count) is folded to fit, and its kernel sees the same
/// ids. It may then have 2^31 - 1 workgroups in all. No axis may have more than 2^32 invocations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    axes: [usize; 3],
    kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Groups,
    Threads,
    Resident { exactly: bool },
}

/// Far more than any device holds at once, and few enough for the barrier's word to tell apart.
const MAX_RESIDENT: u32 = 65_535;

/// Leaves room to fold a grid, and to round a channel's items up to whole laps.
const MAX_TICKETS: u64 = 1 << 30;

/// The shape of a channel's ring.
#[derive(Clone, Copy, Debug)]
pub struct Ring {
    pub slots: u32,
    pub slot_len: u32,
}

/// The dispatches of a launch that suits its kernel and device.
pub struct Plan {
    pub groups: [u32; 3],
    pub pushed: Pushed,
    /// More than one only where tickets must take turns.
    pub dispatches: u32,
}

/// A grid within the limits that has at least this many workgroups, and hardly more.
pub fn fold(workgroups: u32, limits: &Limits) -> [u32; 3] {
    let rows = workgroups.div_ceil(limits.workgroup_count[0]);
    [workgroups.div_ceil(rows), rows, 1]
}

impl Plan {
    /// Whether the grid is over the device's limits, so that it must be folded.
    pub fn is_oversize(&self, limits: &Limits) -> bool {
        self.groups.iter().zip(limits.workgroup_count).any(|(&count, limit)| count > limit)
    }

    pub fn new(program: &Program, groups: [u32; 3]) -> Self {
        let workgroups = groups.iter().fold(1u32, |all, &count| all.wrapping_mul(count));
        let pushed =
            Pushed::new(program.pipeline.gpu().patience()).with(abi::PUSHED_WORKGROUPS, workgroups);
        Self { groups, pushed, dispatches: 1 }
    }

    /// `independent` consecutive tickets never wait for each other.
    fn of_tickets(program: &Program, tickets: u32, independent: u32) -> Self {
        let info = program.pipeline.gpu().info();
        let at_once = if info.progress == Progress::Fair { tickets } else { independent };
        let plan = Self::new(program, fold(at_once, &info.limits));
        Self {
            pushed: plan.pushed.with(abi::PUSHED_TICKETS, tickets),
            dispatches: tickets / at_once,
            ..plan
        }
    }

    /// The number of workgroups in one dispatch.
    pub fn workgroups(&self) -> u32 {
        self.groups.iter().product()
    }

    pub fn pushed_to(&self, dispatch: u32) -> Pushed {
        match dispatch {
            0 => self.pushed,
            _ => self.pushed.with(abi::PUSHED_FIRST_TICKET, dispatch * self.workgroups()),
        }
    }
}

impl Grid {
    /// This many workgroups, which are the tiles of a grid loop, or this many items of a channel.
    pub fn groups(extent: impl Extent) -> Self {
        Self { axes: extent.axes(), kind: Kind::Groups }
    }

    /// Enough workgroups for this many invocations. The last along each axis may have some to spare.
    pub fn threads(extent: impl Extent) -> Self {
        Self { axes: extent.axes(), kind: Kind::Threads }
    }

    /// For a kernel with a grid barrier: as many workgroups as can run at once just then, up to
    /// `most`, and at least one.
    pub fn resident(most: usize) -> Self {
        Self { axes: most.axes(), kind: Kind::Resident { exactly: false } }
    }

    /// For a kernel with a grid barrier: this many workgroups, all running at once. If they cannot,
    /// the launch fails with [`Error::NotResident`] before it touches any data.
    pub fn exactly_resident(count: usize) -> Self {
        Self { axes: count.axes(), kind: Kind::Resident { exactly: true } }
    }

    /// `None` if there are no workgroups. `ring` is that of the kernel's channel, if it has one.
    #[inline(always)]
    pub(crate) fn plan(self, program: &Program, ring: Option<Ring>) -> Result<Option<Plan>> {
        let wrong =
            |expected| Err(Error::WrongGrid { kernel: program.interface.name.clone(), expected });
        let plan = match (self.kind, program.interface.kind, ring) {
            (Kind::Groups | Kind::Threads, KernelKind::GridBarrier, _) => {
                return wrong(
                    "Grid::resident or Grid::exactly_resident, since it has a grid barrier",
                );
            }
            (Kind::Resident { .. }, kind, _) if kind != KernelKind::GridBarrier => {
                return wrong("Grid::groups or Grid::threads, since it has no grid barrier");
            }
            _ if self.axes.contains(&0) => return Ok(None),
            (Kind::Resident { exactly }, ..) => self.resident_plan(program, exactly)?,
            (_, _, Some(Ring { slots, slot_len })) => {
                let items = self.tickets_for(program)?;
                let slots = slots.min(items);
                // A ticket takes a slot's items in a loop, unless the driver would cut that short.
                let laps = if program.pipeline.gpu().cuts_long_loops() {
                    items.div_ceil(slots)
                } else {
                    1
                };
                let plan = Plan::of_tickets(program, laps * slots, slots);
                let pushed =
                    plan.pushed.with(abi::PUSHED_ITEMS, items).with(abi::PUSHED_SLOTS, slots);
                Plan { pushed: pushed.with(abi::PUSHED_SLOT_LEN, slot_len), ..plan }
            }
            (_, KernelKind::Tickets, _) => Plan::of_tickets(program, self.tickets_for(program)?, 1),
            _ => self.plain_plan(program)?,
        };
        Ok(Some(plan))
    }

    /// The number of workgroups along an axis.
    fn count(self, program: &Program, axis: usize) -> u64 {
        let asked = self.axes[axis] as u64;
        match self.kind {
            Kind::Threads => asked.div_ceil(program.interface.workgroup_size[axis].into()),
            _ => asked,
        }
    }

    fn total_within(self, program: &Program, limit: u64) -> Result<u32> {
        let total =
            (0..3).fold(1u64, |total, axis| total.saturating_mul(self.count(program, axis)));
        let what = || format!("the number of workgroups for {}", program.interface.name);
        Error::check_limit(total, limit, what).map(|()| total as u32)
    }

    fn tickets_for(self, program: &Program) -> Result<u32> {
        self.total_within(program, MAX_TICKETS)
    }

    fn resident_plan(self, program: &Program, exactly: bool) -> Result<Plan> {
        let asked = u32::try_from(self.axes[0]).unwrap_or(u32::MAX);
        let most = match program.pipeline.gpu().info().progress {
            Progress::Fair => MAX_RESIDENT,
            Progress::None => 1,
        };
        if exactly && asked > most {
            return Err(Error::NotResident {
                kernel: program.interface.name.clone(),
                demanded: asked,
                resident: most,
            });
        }
        let plan = Plan::new(program, [asked.min(most), 1, 1]);
        Ok(Plan {
            pushed: plan.pushed.with(abi::PUSHED_LEAST, if exactly { asked } else { 1 }),
            ..plan
        })
    }

    #[inline(always)]
    fn plain_plan(self, program: &Program) -> Result<Plan> {
        let (mut groups, may_fold) = ([0; 3], program.interface.kind != KernelKind::GridLoop);
        for (axis, groups) in groups.iter_mut().enumerate() {
            let count = self.count(program, axis);
            if count > program.most_groups(axis, may_fold).into() {
                return Err(program.too_many_groups(Some(axis), count, may_fold));
            }
            *groups = count as u32;
        }
        let plan = Plan::new(program, groups);
        if plan.is_oversize(&program.pipeline.gpu().info().limits) {
            self.total_within(program, abi::MOST_FOLDED.into())?;
        } else if program.lowered.uses_state {
            self.total_within(program, u32::MAX.into())?;
        }
        Ok(plan)
    }
}
