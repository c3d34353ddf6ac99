//! `gridsync selftest`.

mod litmus;
mod patterns;
mod progress;
mod report;

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use gridsync::{Buffer, Device, DeviceKind, Kernel, Source, Stream};
use indicatif::{ProgressBar, ProgressStyle};

use crate::output::OutputFile;
use crate::status::Status;
use report::{Counts, Outcome, Report, Role};

/// Test that this driver hands data between workgroups as gridsync needs
#[derive(clap::Args)]
pub struct Selftest {
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Also write the results as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// How long to run for in all, apart from compiling; every test has one round at least
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u64).range(..=86_400))]
    seconds: u64,
    /// Varies the addresses and the stress
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
}

/// Queues a batch of a test's launches, waits for them, and says what they found. It is given a new number each time.
type Round<'a> = Box<dyn FnMut(u32) -> Result<Counts> + 'a>;

type Prepare = dyn Fn(&Bench) -> Result<Round<'_>>;

struct Test {
    name: String,
    role: Role,
    prepare: Box<Prepare>,
}

impl Test {
    fn new(
        name: impl Into<String>,
        role: Role,
        prepare: impl Fn(&Bench) -> Result<Round<'_>> + 'static,
    ) -> Self {
        Self { name: name.into(), role, prepare: Box::new(prepare) }
    }
}

/// What a test runs on.
struct Bench {
    stream: Stream,
    seed: u64,
    /// A power of two that can all run at once, with room to spare.
    workgroups: usize,
    /// As many as keep the device busy for a few milliseconds.
    launches: u32,
}

impl Bench {
    fn new(device: &Device, seed: u64) -> Result<Self> {
        let (workgroups, launches) = match device.info().kind {
            DeviceKind::Software => (8, 4),
            _ => {
                ((4 * device.info().compute_units.unwrap_or(16) as usize).isolate_highest_one(), 32)
            }
        };
        Ok(Self { stream: device.stream()?, seed, workgroups, launches })
    }

    fn kernel(&self, name: &str, glsl: &str, defines: &[(&str, &str)]) -> Result<Kernel> {
        let source =
            defines.iter().fold(Source::glsl(glsl).named(name), |source, &(name, value)| {
                source.define(name, value)
            });
        Ok(self.stream.device().kernel(source)?)
    }

    /// Takes the two counts that kernels keep: of hand-offs, and of wrong outcomes.
    fn count(&self, tally: &mut Buffer<u32>, trials: u64) -> Result<Counts> {
        let counted = self.stream.download(&*tally)?;
        self.stream.fill(tally, 0)?;
        Ok(Counts { trials, hand_offs: counted[0].into(), wrong: counted[1].into() })
    }
}

impl Selftest {
    pub fn execute(&self) -> Result<Status> {
        let [junit, json] = [&self.junit, &self.json]
            .map(|path| path.as_deref().map(OutputFile::create).transpose());
        let (junit, json, device) = (junit?, json?, Device::new()?);
        let tests: Vec<Test> = [litmus::tests(), progress::tests(device.info()), patterns::tests()]
            .into_iter()
            .flatten()
            .collect();
        let each = Duration::from_secs(self.seconds) / tests.len() as u32;

        let mut report = Report::new(device.info(), self.seed);
        writeln!(stdout(), "{}", report.heading())?;
        let bar = ProgressBar::new(tests.len() as u64)
            .with_style(ProgressStyle::with_template("{bar:30} {pos}/{len} {msg}")?);
        for test in &tests {
            bar.set_message(test.name.clone());
            let (start, mut counts) = (Instant::now(), Counts::default());
            let error =
                self.run(test, &device, each, &mut counts).err().map(|error| format!("{error:#}"));
            let outcome = Outcome::new(&test.name, test.role, counts, error, start.elapsed());
            bar.suspend(|| writeln!(stdout(), "{outcome}"))?;
            bar.inc(1);
            report.add(outcome);
        }
        bar.finish_and_clear();
        writeln!(stdout(), "\n{}", report.summary())?;
        junit.map(|file| file.finish(|file| Ok(report.to_junit().serialize(file)?))).transpose()?;
        json.map(|file| file.finish(|file| Ok(serde_json::to_writer_pretty(file, &report)?)))
            .transpose()?;
        Ok(if report.passed { Status::Success } else { Status::WrongResult })
    }

    /// Each test has a stream of its own, so that one's failure is not the next one's.
    fn run(
        &self,
        test: &Test,
        device: &Device,
        length: Duration,
        counts: &mut Counts,
    ) -> Result<()> {
        let bench = Bench::new(device, self.seed)?;
        let mut round = (test.prepare)(&bench)?;
        // The first may compile more.
        *counts = round(0)?;
        let start = Instant::now();
        for number in (1..).take_while(|_| start.elapsed() < length) {
            counts.add(round(number)?);
        }
        Ok(())
    }
}
