//! One run of the benchmark: the device, its peers, and the rows so far.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use gridsync::{Device, Kernel, Source, Stream};

use crate::cuda::Cuda;
use crate::report;
use crate::results::{Results, Row, Timing};

/// The kind of a row that only gridsync runs.
pub const NO_TWIN: &str = "";

/// What a peer is to do for a row.
#[derive(Clone, Copy)]
pub struct Job {
    /// The twin's name for the work.
    pub kind: &'static str,
    /// Operations in one timed batch.
    pub count: usize,
    /// Elements, or iterations of a kernel.
    pub size: usize,
    /// Batches to take the median of.
    pub samples: usize,
}

impl Job {
    pub fn new(kind: &'static str, count: usize, size: usize, samples: usize) -> Self {
        Self { kind, count, size, samples }
    }

    /// Calls of a primitive on `len` elements.
    pub fn on(kind: &'static str, len: usize) -> Self {
        Self::new(
            kind,
            [1000, 200, 20][usize::from(len > 1 << 22) + usize::from(len > 1 << 25)],
            len,
            9,
        )
    }

    /// The time for an operation, by the host's clock, after one batch to warm up.
    /// What a batch returns is dropped off the clock.
    pub fn time<T>(self, mut batch: impl FnMut() -> Result<T>) -> Result<Timing> {
        let mut times = Vec::new();
        for _ in 0..self.batches() {
            let start = Instant::now();
            let _made = batch()?;
            times.push(start.elapsed());
        }
        Ok(Timing::of(
            times[1..].iter().map(|time| time.as_secs_f64() * 1e6 / self.count as f64).collect(),
        ))
    }

    pub fn batches(self) -> usize {
        self.samples + 1
    }
}

pub struct Session {
    pub device: Device,
    wanted: Vec<String>,
    smoke: bool,
    cuda: Option<Cuda>,
    #[cfg(feature = "wgpu")]
    wgpu: Option<crate::wgpu_twin::Wgpu>,
    results: Results,
}

impl Session {
    pub fn new(device: Device, wanted: Vec<String>, smoke: bool) -> Result<Self> {
        let mut results = Results::new(device.info());
        results.commit = report::commit();
        let mut absent = |peer: &str, why: anyhow::Error| {
            drop(results.absent.insert(peer.into(), format!("{why:#}")))
        };
        let cuda = Cuda::start(device.info()).map_err(|why| absent("cuda", why)).ok();
        #[cfg(feature = "wgpu")]
        let wgpu =
            crate::wgpu_twin::Wgpu::open(device.info()).map_err(|why| absent("wgpu", why)).ok();
        #[cfg(not(feature = "wgpu"))]
        absent("wgpu", anyhow::anyhow!("build with --features wgpu"));
        report::print_heading(&results);
        let session = Self {
            device,
            wanted,
            smoke,
            cuda,
            #[cfg(feature = "wgpu")]
            wgpu,
            results,
        };
        session.raise_clocks()?;
        Ok(session)
    }

    fn raise_clocks(&self) -> Result<()> {
        let stream = self.device.stream()?;
        let mut buffer = stream.zeros::<u32>(1 << 22)?;
        let start = Instant::now();
        while !self.smoke && start.elapsed() < Duration::from_millis(300) {
            (0..100).try_for_each(|value| stream.fill(&mut buffer, value))?;
            stream.synchronize()?;
        }
        Ok(())
    }

    /// [`Job::time`], for a row whose setting up leaves the device idle for long enough to slow its clock.
    pub fn time(&self, job: Job, batch: impl FnMut() -> Result<()>) -> Result<Timing> {
        self.raise_clocks()?;
        job.time(batch)
    }

    /// Times batches of calls. They write the same output, so each runs after the last, as on a CUDA stream.
    pub fn time_calls(
        &self,
        job: Job,
        stream: &Stream,
        mut call: impl FnMut() -> gridsync::Result<()>,
    ) -> Result<Timing> {
        // This compiles its kernels.
        call()?;
        self.time(job, || {
            (0..job.count).try_for_each(|_| call())?;
            Ok(stream.synchronize()?)
        })
    }

    pub fn kernel(&self, glsl: &str) -> Result<Kernel> {
        Ok(self.device.kernel(source(glsl))?)
    }

    /// The same, for a kernel whose workgroup size is its first specialisation constant.
    pub fn kernel_of(&self, threads: u32, glsl: &str) -> Result<Kernel> {
        Ok(self.device.kernel(source(glsl).specialise(0, threads))?)
    }

    /// A size, or one that is quick on any driver if this is only a check that the benchmark runs.
    pub fn unless_smoke(&self, size: usize, small: usize) -> usize {
        if self.smoke { small } else { size }
    }

    /// Runs a row, if it is wanted: first `ours`, which returns its time, then each peer that has a twin.
    pub fn row(
        &mut self,
        name: &str,
        job: Job,
        ours: impl FnOnce(&Self, Job) -> Result<Timing>,
    ) -> Result<()> {
        self.row_with_memory(name, job, |session, job| Ok((ours(session, job)?, None)))
    }

    /// The same, for a row that also measures how many bytes the host's memory grows by.
    pub fn row_with_memory(
        &mut self,
        name: &str,
        job: Job,
        ours: impl FnOnce(&Self, Job) -> Result<(Timing, Option<i64>)>,
    ) -> Result<()> {
        if !self.wanted.is_empty()
            && !self.wanted.iter().any(|wanted| {
                wanted.strip_suffix('$').map_or(name.starts_with(wanted), |whole| name == whole)
            })
        {
            return Ok(());
        }
        let job = if self.smoke {
            Job { count: job.count.min(8), size: job.size.min(1 << 12), samples: 1, ..job }
        } else {
            job
        };
        let (time, host_bytes_grown) = ours(self, job).with_context(|| name.to_owned())?;
        self.device.trim();
        let (mut row, mut absent) = (Row::new(name.to_owned(), time), Vec::new());
        row.host_bytes_grown = host_bytes_grown;
        let sample = crate::languages::SAMPLES.iter().find(|sample| sample.kind == job.kind);
        match &mut self.cuda {
            _ if job.kind == NO_TWIN || sample.is_some() => {}
            Some(cuda) => row.us.extend(cuda.run(job).with_context(|| format!("{name} on CUDA"))?),
            None => absent.push("cuda"),
        }
        if crate::launch::KINDS_WITH_WGPU_TWIN.contains(&job.kind) || sample.is_some() {
            #[cfg(feature = "wgpu")]
            if let Some(wgpu) = &self.wgpu {
                row.us.insert(
                    "wgpu".into(),
                    sample
                        .map_or_else(|| wgpu.run(job), |sample| wgpu.run_sample(sample, job))
                        .with_context(|| format!("{name} on wgpu"))?
                        .median,
                );
            }
            absent.extend(self.results.absent.contains_key("wgpu").then_some("wgpu"));
        }
        report::print_row(&row, &absent);
        self.results.rows.push(row);
        Ok(())
    }

    pub fn finish(self) -> Results {
        self.results
    }
}

fn source(glsl: &str) -> Source {
    Source::glsl(glsl)
        .header("workgroup_sum.glsl", include_str!("../../examples/shaders/workgroup_sum.glsl"))
}

/// The sizes that primitives are timed on, with their names: powers of two, and sizes that nothing was tuned on.
pub fn lengths() -> impl Iterator<Item = (String, usize)> {
    let powers = [12, 16, 20, 24, 28].map(|log| (format!("2^{log}"), 1 << log));
    powers.into_iter().chain(
        [7001, 30_011, 300_007, 1_300_021, 3_000_017, 100_000_007]
            .map(|len: usize| (len.to_string(), len)),
    )
}

/// The same seeded data that the CUDA twins make.
pub fn noise(len: usize) -> Vec<u32> {
    (0..len as u32).map(noise_at).collect()
}

pub fn noise_at(index: u32) -> u32 {
    let x = index.wrapping_mul(0x9e37_79b1);
    let x = (x ^ x >> 15).wrapping_mul(0x85eb_ca6b);
    x ^ x >> 13
}
