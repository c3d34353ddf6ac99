//! A trace's file, in the JSON form of Chrome's Trace Event Format.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

const ENDING: &str = "\n]\n";

/// Devices of one process that name one file share it, each as a process of the trace.
static OPEN: Mutex<BTreeMap<PathBuf, Arc<Mutex<TraceFile>>>> = Mutex::new(BTreeMap::new());

pub struct TraceFile {
    file: File,
    is_empty: bool,
    pub devices: u32,
    pub arrows: u64,
}

impl TraceFile {
    pub fn open(path: &Path) -> io::Result<Arc<Mutex<Self>>> {
        let mut open = OPEN.lock();
        if let Some(shared) = open.get(path) {
            return Ok(shared.clone());
        }
        let mut file = File::create(path)?;
        write!(file, "[{ENDING}")?;
        let shared = Arc::new(Mutex::new(Self { file, is_empty: true, devices: 0, arrows: 0 }));
        Ok(open.entry(path.to_owned()).or_insert(shared).clone())
    }

    /// The file is whole after every call, so a crash or a hang loses nothing.
    pub fn append(&mut self, events: impl Iterator<Item = Value>) -> io::Result<()> {
        let comma = |is_first| if is_first { "" } else { "," };
        let text: String = events
            .map(|event| format!("{}\n{event}", comma(std::mem::take(&mut self.is_empty))))
            .collect();
        self.file.seek(SeekFrom::End(-(ENDING.len() as i64)))?;
        self.file.write_all((text + ENDING).as_bytes())
    }
}
