//! Does kernel 2 see what kernel 1 wrote? On one stream, always.
//!
//! The first launch leaves a sum for each workgroup, and the second adds those up.

mod large_sum;

use gridsync::{Device, Grid};
use large_sum::WORKGROUPS;

fn main() -> anyhow::Result<()> {
    let stream = Device::new()?.stream()?;
    let partial_sums = large_sum::kernel(&stream, include_str!("shaders/partial_sums.comp"))?;
    let mut partials = stream.zeros::<u32>(WORKGROUPS)?;

    large_sum::check_and_time("split kernel", &stream, |values, total| {
        stream.launch(&partial_sums, Grid::groups(WORKGROUPS), (values, &mut partials))?;
        stream.launch(&partial_sums, Grid::groups(1), (&partials, total))
    })?;
    Ok(())
}
