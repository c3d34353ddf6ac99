//! Runs the CUDA twins, which are a program of their own that takes one job a line.

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use gridsync::{DeviceInfo, DeviceKind};

use crate::session::Job;

/// Held here, so that a bundle can build them on the machine that has nvcc.
const SOURCES: [(&str, &str); 37] = [
    ("twins.cu", include_str!("../cuda/twins.cu")),
    ("common.cuh", include_str!("../cuda/common.cuh")),
    ("launch.cuh", include_str!("../cuda/launch.cuh")),
    ("event.cuh", include_str!("../cuda/event.cuh")),
    ("sync.cuh", include_str!("../cuda/sync.cuh")),
    ("transfer.cuh", include_str!("../cuda/transfer.cuh")),
    ("reduce.cuh", include_str!("../cuda/reduce.cuh")),
    ("primitive.cuh", include_str!("../cuda/primitive.cuh")),
    ("scan.cuh", include_str!("../cuda/scan.cuh")),
    ("select.cuh", include_str!("../cuda/select.cuh")),
    ("sort.cuh", include_str!("../cuda/sort.cuh")),
    ("segmented.cuh", include_str!("../cuda/segmented.cuh")),
    ("frame.cuh", include_str!("../cuda/frame.cuh")),
    ("dispatch.cuh", include_str!("../cuda/dispatch.cuh")),
    ("tuning.cuh", include_str!("../cuda/tuning.cuh")),
    ("graph.cuh", include_str!("../cuda/graph.cuh")),
    ("sized_chain.cuh", include_str!("../cuda/sized_chain.cuh")),
    ("indirect.cuh", include_str!("../cuda/indirect.cuh")),
    ("nested.cu", include_str!("../cuda/nested.cu")),
    ("collective.cuh", include_str!("../cuda/collective.cuh")),
    ("flag.cuh", include_str!("../cuda/flag.cuh")),
    ("hand_off.cuh", include_str!("../cuda/hand_off.cuh")),
    ("channel.cuh", include_str!("../cuda/channel.cuh")),
    ("sums.cuh", include_str!("../cuda/sums.cuh")),
    ("patch.cuh", include_str!("../cuda/patch.cuh")),
    ("in_memory.cuh", include_str!("../cuda/in_memory.cuh")),
    ("on_chip.cuh", include_str!("../cuda/on_chip.cuh")),
    ("mail.cuh", include_str!("../cuda/mail.cuh")),
    ("ported_sync.cuh", include_str!("../cuda/ported_sync.cuh")),
    ("by_mail.cuh", include_str!("../cuda/by_mail.cuh")),
    ("stencil.cuh", include_str!("../cuda/stencil.cuh")),
    ("heat.cuh", include_str!("../cuda/heat.cuh")),
    ("wave.cuh", include_str!("../cuda/wave.cuh")),
    ("lattice.cuh", include_str!("../cuda/lattice.cuh")),
    ("cg_kernels.cuh", include_str!("../cuda/cg_kernels.cuh")),
    ("cg.cuh", include_str!("../cuda/cg.cuh")),
    ("bfs.cuh", include_str!("../cuda/bfs.cuh")),
];

pub struct Cuda {
    twins: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Cuda {
    /// Starts the program that `GRIDSYNC_CUDA_TWINS` names, or builds one with nvcc.
    pub fn start(device: &DeviceInfo) -> Result<Self> {
        ensure!(device.kind != DeviceKind::Software, "it cannot run on a software driver");
        let directory = tempfile::tempdir()?;
        let program = std::env::var_os("GRIDSYNC_CUDA_TWINS")
            .map_or_else(|| build(directory.path()), |path| Ok(path.into()))?;
        let twins = Command::new(&program)
            .arg(&device.name)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn();
        let mut twins = twins.with_context(|| format!("cannot start {}", program.display()))?;
        let answers = BufReader::new(twins.stdout.take().context("no pipe")?).lines();
        let mut cuda = Self { twins, answers };
        cuda.answer().map(|_| cuda)
    }

    /// Each way that CUDA has of doing the job, and its time.
    pub fn run(&mut self, Job { kind, count, size, samples }: Job) -> Result<Vec<(String, f64)>> {
        writeln!(self.twins.stdin.as_ref().context("no pipe")?, "{kind} {count} {size} {samples}")?;
        self.answer()
    }

    fn answer(&mut self) -> Result<Vec<(String, f64)>> {
        let mut times = Vec::new();
        loop {
            let line = self.answers.next().context("the twins stopped")??;
            match line.split_once(' ') {
                None => return Ok(times),
                Some(("error", why)) => bail!("{why}"),
                Some((peer, time)) => times.push((peer.to_owned(), time.parse()?)),
            }
        }
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.twins.wait();
    }
}

fn build(directory: &Path) -> Result<PathBuf> {
    SOURCES.iter().try_for_each(|(name, text)| std::fs::write(directory.join(name), text))?;
    // Relocatable device code can be slower, so only the file that needs it is built that way.
    nvcc(directory, &["--extended-lambda", "-c", "twins.cu", "-o", "twins.o"])?;
    nvcc(directory, &["-rdc=true", "nested.cu", "twins.o", "-o", "twins"])?;
    Ok(directory.join("twins"))
}

fn nvcc(directory: &Path, arguments: &[&str]) -> Result<()> {
    let nvcc = Command::new("nvcc")
        .args(["-O3", "-std=c++17", "-arch=native"])
        .args(arguments)
        .current_dir(directory)
        .output();
    let nvcc = nvcc.context("cannot run nvcc")?;
    ensure!(nvcc.status.success(), "nvcc failed: {}", String::from_utf8_lossy(&nvcc.stderr));
    Ok(())
}
