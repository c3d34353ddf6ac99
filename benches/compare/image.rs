//! Moving and sampling images.

use anyhow::{Result, ensure};
use gridsync::{Format, Grid, Sampler};

use crate::session::{Job, NO_TWIN, Session, noise};

pub fn rows(session: &mut Session) -> Result<()> {
    for (width, height) in [(61, 47), (3840, 2160)] {
        let size = [width, session.unless_smoke(height, 2)];
        session.row(
            &format!("image.transfer-{width}x{height}"),
            Job::new(NO_TWIN, 1, 0, 51),
            |session, job| {
                let (stream, texels) = (session.device.stream()?, noise(size[0] * size[1]));
                let (mut image, mut back) =
                    (stream.image(size, Format::Rgba8Unorm)?, vec![0; texels.len()]);
                let time = session.time(job, || {
                    stream.upload_into_image(&texels, &mut image)?;
                    Ok(stream.download_image_into(&image, &mut back)?)
                })?;
                ensure!(back == texels, "the texels changed");
                Ok(time)
            },
        )?;
        session.row(
            &format!("image.sample-{width}x{height}"),
            Job::new(NO_TWIN, 200, 0, 9),
            |session, job| {
                let (stream, texels) = (session.device.stream()?, noise(size[0] * size[1]));
                let kernel = session.kernel(include_str!("shaders/resample.comp"))?;
                let (source, mut result) = (
                    stream.upload_image(&texels, size, Format::Rgba8Unorm)?,
                    stream.image(size, Format::Rgba8Unorm)?,
                );
                let time = session.time_calls(job, &stream, || {
                    stream.launch(
                        &kernel,
                        Grid::threads(size),
                        (source.sampled(Sampler::NEAREST), &mut result),
                    )
                })?;
                ensure!(stream.download_image::<u32>(&result)? == texels, "the texels changed");
                Ok(time)
            },
        )?;
    }
    Ok(())
}
