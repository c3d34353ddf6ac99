//! Compares times with a baseline. The benchmark uses this file too.

use std::collections::BTreeMap;
use std::io::{Write, stdout};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::output::OutputFile;
use super::results::{Results, Timing};

#[derive(clap::Args)]
#[group(id = "guard")]
pub struct GuardOptions {
    /// Write the times to this file, which can serve as a baseline
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Fail if slower than the times in this file, which must be from the same device
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// How much slower may be, on top of the noise in both runs
    #[arg(long, value_name = "PERCENT", default_value_t = 10.0, requires = "baseline", value_parser = not_negative)]
    max_slowdown: f64,
}

pub fn not_negative(text: &str) -> Result<f64> {
    text.parse()
        .ok()
        .filter(|number| (0.0..f64::INFINITY).contains(number))
        .context("expected a number, zero or more")
}

/// The files of a timed run, opened before it starts.
pub struct Guard<'a> {
    json: Option<OutputFile<'a>>,
    baseline: Option<Results>,
    max_slowdown: f64,
}

impl GuardOptions {
    pub fn open(&self, device: &str) -> Result<Guard<'_>> {
        let baseline = self.baseline.as_deref().map(Results::read).transpose()?;
        if let Some(baseline) = &baseline {
            ensure!(
                baseline.device == device,
                "the baseline is from {}, but this is {device}",
                baseline.device
            );
            let [json, baseline] = [&self.json, &self.baseline]
                .map(|path| path.as_ref().and_then(|path| path.canonicalize().ok()));
            ensure!(json != baseline, "--json would replace the baseline");
        }
        Ok(Guard {
            json: self.json.as_deref().map(OutputFile::create).transpose()?,
            baseline,
            max_slowdown: self.max_slowdown,
        })
    }
}

impl Guard<'_> {
    /// Stores the results, and prints how they compare. False if any row is too slow.
    pub fn judge(self, results: &Results) -> Result<bool> {
        self.json
            .map(|file| {
                file.finish(|file| {
                    Ok(writeln!(file, "{}", serde_json::to_string_pretty(results)?)?)
                })
            })
            .transpose()?;
        let Some(baseline) = self.baseline else { return Ok(true) };
        let before: BTreeMap<&str, Timing> =
            baseline.rows.iter().map(|row| (&*row.name, row.timing())).collect();
        ensure!(
            results.rows.iter().any(|row| before.contains_key(&*row.name)),
            "the baseline has times for {:?}, and none for this",
            Vec::from_iter(before.keys().take(10))
        );
        if baseline.driver != results.driver {
            writeln!(stdout(), "The baseline's driver was {}.", baseline.driver)?;
        }
        results.rows.iter().try_fold(true, |is_well, row| {
            let Some(before) = before.get(&*row.name) else {
                return Ok(
                    writeln!(stdout(), "{}: not in the baseline", row.name).map(|()| is_well)?
                );
            };
            let (now, allowed) =
                (row.timing(), before.range[1] + before.range[1].abs() * self.max_slowdown / 100.0);
            let (change, verdict) = (
                100.0 * (now.median / before.median - 1.0),
                if now.range[0] > allowed { "TOO SLOW" } else { "ok" },
            );
            writeln!(
                stdout(),
                "{}: {:.2} µs, was {:.2} ({change:+.0}%): {verdict}",
                row.name,
                now.median,
                before.median
            )?;
            Ok(is_well && now.range[0] <= allowed)
        })
    }
}
