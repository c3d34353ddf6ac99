//! How many workgroups a launch has.

use crate::engine::Program;
use crate::{Error, Progress, Result};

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

/// A grid that suits its kernel and device.
pub struct Resolved {
    pub groups: [u32; 3],
    /// For a kernel with a grid barrier, the fewest workgroups that may take part.
    pub least_resident: Option<u32>,
}

impl Grid {
    /// This many workgroups.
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

    /// `None` if there are no workgroups.
    pub(crate) fn resolve(self, program: &Program) -> Result<Option<Resolved>> {
        let wrong =
            |expected| Err(Error::WrongGrid { kernel: program.interface.name.clone(), expected });
        match (self.kind, program.interface.has_grid_barrier) {
            (Kind::Resident { .. }, false) => {
                wrong("Grid::groups or Grid::threads, since it has no grid barrier")
            }
            (Kind::Groups | Kind::Threads, true) => {
                wrong("Grid::resident or Grid::exactly_resident, since it has a grid barrier")
            }
            _ if self.axes.contains(&0) => Ok(None),
            (Kind::Resident { exactly }, true) => self.resident_groups(program, exactly).map(Some),
            _ => Ok(Some(Resolved { groups: self.groups_for(program)?, least_resident: None })),
        }
    }

    fn resident_groups(self, program: &Program, exactly: bool) -> Result<Resolved> {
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
        Ok(Resolved {
            groups: [asked.min(most), 1, 1],
            least_resident: Some(if exactly { asked } else { 1 }),
        })
    }

    fn groups_for(self, program: &Program) -> Result<[u32; 3]> {
        let (interface, limits) = (&program.interface, &program.pipeline.gpu().info().limits);
        let mut groups = [0; 3];
        for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
            let size = u64::from(interface.workgroup_size[axis]);
            let count = (self.axes[axis] as u64).div_ceil(if self.kind == Kind::Threads {
                size
            } else {
                1
            });
            let what =
                |counted: &str| format!("the number of {counted} in {name} for {}", interface.name);
            Error::check_limit(count, limits.workgroup_count[axis], || what("workgroups"))?;
            // Past this, gl_GlobalInvocationID would wrap.
            Error::check_limit(count * size, 1u64 << 32, || what("invocations"))?;
            groups[axis] = count as u32;
        }
        if program.uses_state {
            let total =
                groups.iter().fold(1u64, |total, &count| total.saturating_mul(count.into()));
            Error::check_limit(total, u32::MAX, || {
                format!("the number of workgroups for {}", interface.name)
            })?;
        }
        Ok(groups)
    }
}
