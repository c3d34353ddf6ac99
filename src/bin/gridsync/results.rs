//! Times as they are stored. The benchmark uses this file too.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use gridsync::DeviceInfo;
use serde::{Deserialize, Serialize};

/// Raise it whenever a file written before would be read wrongly, and convert those in `read`.
const FORMAT: u32 = 1;
const MAX_FILE_BYTES: u64 = 16 << 20;
pub const OURS: &str = "gridsync";

/// Microseconds.
#[derive(Clone, Copy)]
pub struct Timing {
    pub median: f64,
    /// The true median is between these, nineteen times in twenty.
    pub range: [f64; 2],
}

impl Timing {
    /// There must be a sample at least.
    pub fn of(mut samples: Vec<f64>) -> Self {
        samples.sort_by(f64::total_cmp);
        // The number of samples below the true median is binomial, with a deviation of half the root of their number.
        let (middle, reach) = (samples.len() / 2, (samples.len() as f64).sqrt().ceil() as usize);
        Self {
            median: samples[middle],
            range: [
                samples[middle.saturating_sub(reach)],
                samples[(middle + reach).min(samples.len() - 1)],
            ],
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Results {
    format: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    pub device: String,
    pub driver: String,
    /// The peers that could not run, and why.
    #[serde(default)]
    pub absent: BTreeMap<String, String>,
    pub rows: Vec<Row>,
}

#[derive(Serialize, Deserialize)]
pub struct Row {
    pub name: String,
    /// Median microseconds, by who ran it.
    pub us: BTreeMap<String, f64>,
    /// That of our own median.
    #[serde(default)]
    range: Option<[f64; 2]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host_bytes_grown: Option<i64>,
}

impl Row {
    pub fn new(name: String, timing: Timing) -> Self {
        Self {
            name,
            us: [(OURS.to_owned(), timing.median)].into(),
            range: Some(timing.range),
            host_bytes_grown: None,
        }
    }

    pub fn timing(&self) -> Timing {
        Timing { median: self.us[OURS], range: self.range.unwrap_or([self.us[OURS]; 2]) }
    }
}

impl Results {
    pub fn new(device: &DeviceInfo) -> Self {
        let (device, driver) = (device.name.clone(), device.driver.clone());
        Self {
            format: FORMAT,
            commit: None,
            device,
            driver,
            absent: BTreeMap::new(),
            rows: Vec::new(),
        }
    }

    pub fn read(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let read = || {
            let mut bytes = Vec::new();
            File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
            ensure!(
                bytes.len() as u64 <= MAX_FILE_BYTES,
                "it is over {} MiB",
                MAX_FILE_BYTES >> 20
            );
            let text = encoding_rs::UTF_8.decode(&bytes).0;
            let Versioned { format } = serde_json::from_str(&text)?;
            ensure!(format == FORMAT, "its format is {format}, and this version reads {FORMAT}");
            let results: Self = serde_json::from_str(&text)?;
            match results.rows.iter().find(|row| !row.us.contains_key(OURS)) {
                Some(row) => bail!("`{}` has no time for {OURS}", row.name),
                None => Ok(results),
            }
        };
        read().with_context(|| format!("cannot read the times in {}", path.display()))
    }
}
