//! Results, as a table and as JSON.

use std::collections::BTreeMap;
use std::fmt;
use std::process::Command;

use gridsync::DeviceInfo;
use serde::Serialize;

/// Raise it whenever a file written before would be read wrongly.
const FORMAT: u32 = 1;
pub const OURS: &str = "gridsync";

#[derive(Serialize)]
pub struct Report {
    format: u32,
    commit: String,
    device: String,
    driver: String,
    /// The peers that could not run, and why.
    pub absent: BTreeMap<&'static str, String>,
    pub rows: Vec<Row>,
}

#[derive(Serialize)]
pub struct Row {
    pub name: String,
    /// Median microseconds, by who ran it.
    pub us: BTreeMap<String, f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_bytes_grown: Option<i64>,
    #[serde(skip)]
    pub absent: Vec<&'static str>,
}

impl Report {
    pub fn new(device: &DeviceInfo) -> Self {
        let from_git = || {
            let output =
                Command::new("git").args(["describe", "--always", "--dirty"]).output().ok()?;
            output
                .status
                .success()
                .then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
        };
        let commit = std::env::var("GRIDSYNC_COMMIT")
            .ok()
            .or_else(from_git)
            .unwrap_or_else(|| "unknown".into());
        let (device, driver) = (device.name.clone(), device.driver.clone());
        Self { format: FORMAT, commit, device, driver, absent: BTreeMap::new(), rows: Vec::new() }
    }
}

impl fmt::Display for Report {
    /// The table's heading.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} [{}], commit {}", self.device, self.driver, self.commit)?;
        self.absent.iter().try_for_each(|(peer, why)| writeln!(f, "{peer} is absent: {why}"))?;
        write!(f, "\n{:<26}{:>12}   peers, in µs (their time over ours)", "row", "gridsync µs")
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ours = self.us[OURS];
        write!(f, "{:<26}{ours:>12.2}", self.name)?;
        for (peer, time) in self.us.iter().filter(|(peer, _)| *peer != OURS) {
            write!(f, "   {peer} {time:.2} ({:.2}x)", time / ours)?;
        }
        self.absent.iter().try_for_each(|peer| write!(f, "   {peer} absent"))?;
        self.host_bytes_grown
            .iter()
            .try_for_each(|bytes| write!(f, "   host memory grew by {} KiB", bytes / 1024))
    }
}
