//! How many workgroups a launch has.

use crate::engine::Program;
use crate::{Error, Result};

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
    counts_threads: bool,
}

impl Grid {
    /// This many workgroups.
    pub fn groups(extent: impl Extent) -> Self {
        Self { axes: extent.axes(), counts_threads: false }
    }

    /// Enough workgroups for this many invocations. The last along each axis may have some to spare.
    pub fn threads(extent: impl Extent) -> Self {
        Self { axes: extent.axes(), counts_threads: true }
    }

    /// The workgroups along each axis, or `None` if there are none.
    pub(crate) fn resolve(self, program: &Program) -> Result<Option<[u32; 3]>> {
        if self.axes.contains(&0) {
            return Ok(None);
        }
        let (interface, limits) = (&program.interface, &program.pipeline.gpu().info().limits);
        let mut groups = [0; 3];
        for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
            let size = u64::from(interface.workgroup_size[axis]);
            let count =
                (self.axes[axis] as u64).div_ceil(if self.counts_threads { size } else { 1 });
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
        Ok(Some(groups))
    }
}
