//! Can the last workgroup finish the sum, with no zeroing kernel first? Yes, in one launch.
//!
//! The pattern's counter is not an argument, and `partials` needs no `coherent`: the loader sees to both.

mod large_sum;

use gridsync::{Device, Grid};
use large_sum::WORKGROUPS;

fn main() -> anyhow::Result<()> {
    let stream = Device::new()?.stream()?;
    let sum = large_sum::kernel(&stream, include_str!("shaders/last_workgroup_sum.comp"))?;
    let mut partials = stream.zeros::<u32>(WORKGROUPS)?;

    large_sum::check_and_time("last workgroup", &stream, |values, total| {
        stream.launch(&sum, Grid::groups(WORKGROUPS), (values, &mut partials, total))
    })?;
    Ok(())
}
