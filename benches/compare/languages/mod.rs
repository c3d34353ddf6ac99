//! The same kernels in WGSL and GLSL, which shows what each language's checks cost.

use anyhow::{Result, ensure};
use gridsync::{Grid, Source};

use crate::results::Timing;
use crate::session::{Job, NO_TWIN, Session, noise};

pub const WORKGROUP: usize = 256;

pub struct Sample {
    pub kind: &'static str,
    pub wgsl: &'static str,
    glsl: &'static str,
    /// An element of the result, from the source and its index.
    on_cpu: fn(&[u32], usize) -> u32,
}

pub const SAMPLES: [Sample; 3] = [
    Sample {
        kind: "stream",
        wgsl: include_str!("stream.wgsl"),
        glsl: include_str!("stream.comp"),
        on_cpu: |source, at| source[at].wrapping_mul(3).wrapping_add(1),
    },
    Sample {
        kind: "window",
        wgsl: include_str!("window.wgsl"),
        glsl: include_str!("window.comp"),
        on_cpu: |source, at| {
            let neighbour = |step| source[at - at % WORKGROUP + (at + step) % WORKGROUP];
            (0..=source[at] as usize & 63).map(neighbour).fold(0, u32::wrapping_add)
        },
    },
    Sample {
        kind: "divide",
        wgsl: include_str!("divide.wgsl"),
        glsl: include_str!("divide.comp"),
        on_cpu: |source, at| {
            let pairs = std::iter::successors(Some((source[at], at as u32)), |&(a, b)| {
                Some((b, a.checked_rem(b)?))
            });
            pairs.last().map_or(0, |(divisor, _)| divisor)
        },
    },
];

impl Sample {
    pub fn check(&self, source: &[u32], result: &[u32]) -> Result<()> {
        let wrong =
            (0..source.len()).step_by(97).find(|&at| result[at] != (self.on_cpu)(source, at));
        ensure!(wrong.is_none(), "element {wrong:?} is wrong");
        Ok(())
    }

    fn time(&self, session: &Session, job: Job, source: Source) -> Result<Timing> {
        let (stream, kernel, data) =
            (session.device.stream()?, session.device.kernel(source)?, noise(job.size));
        let (source, mut result) = (stream.upload(&data)?, stream.zeros::<u32>(job.size)?);
        let time = session.time_calls(job, &stream, || {
            stream.launch(&kernel, Grid::threads(job.size), (&source, &mut result))
        })?;
        self.check(&data, &stream.download(&result)?).map(|()| time)
    }
}

pub fn rows(session: &mut Session) -> Result<()> {
    for sample in &SAMPLES {
        // SAFETY: the length is a whole number of workgroups, and each kernel keeps within its tile.
        let unchecked = unsafe { Source::glsl(sample.glsl).unchecked() };
        for (form, kind, source) in [
            ("wgsl", sample.kind, Source::wgsl(sample.wgsl)),
            ("glsl", NO_TWIN, Source::glsl(sample.glsl)),
            ("unchecked", NO_TWIN, unchecked),
        ] {
            // This is the most that wgpu can launch along one axis.
            let job = Job::new(kind, 100, 65_535 * WORKGROUP, 9);
            session.row(&format!("language.{}-{form}", sample.kind), job, |session, job| {
                sample.time(session, job, source)
            })?;
        }
    }
    Ok(())
}
