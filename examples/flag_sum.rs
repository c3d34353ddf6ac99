//! Can one workgroup wait for others of its kernel? For those with earlier tickets, which have started.

mod large_sum;

use gridsync::{Device, Grid};
use large_sum::WORKGROUPS;

fn main() -> anyhow::Result<()> {
    let stream = Device::new()?.stream()?;
    let sum = large_sum::kernel(&stream, include_str!("shaders/flag_sum.comp"))?;
    let mut partials = stream.flag::<u32>(WORKGROUPS, 1)?;

    large_sum::check_and_time("atomic flag", &stream, |values, total| {
        stream.launch(&sum, Grid::groups(WORKGROUPS), (values, &mut partials, total))
    })?;
    Ok(())
}
