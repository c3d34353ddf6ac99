//! A user's program, which `ci/consumers` builds outside the checkout.

use gridsync::{Device, Grid, Sort};

fn main() -> gridsync::Result<()> {
    #[cfg(feature = "prebuilt")]
    let source = gridsync::include_kernel!("total");
    #[cfg(not(feature = "prebuilt"))]
    let source = gridsync::Source::glsl(include_str!("total.comp"));

    let device = Device::new()?;
    let (stream, kernel) = (device.stream()?, device.kernel(source)?);
    // A safe kernel loses what it writes past the end, whenever it was compiled.
    let (mut parts, mut total) = (stream.zeros::<u32>(128)?, stream.zeros::<u32>(1)?);
    stream.launch(&kernel, Grid::groups(200), (parts.slice_mut(..100)?, &mut total))?;
    stream.sort_in_place(Sort::DESCENDING, &mut parts)?;
    assert_eq!(stream.download(&total)?, [4950]);
    assert_eq!(stream.download(&parts)?, Vec::from_iter((0..100).rev().chain([0; 28])));
    println!("the last workgroup's total and the sort are right on {}", device.info());
    Ok(())
}
