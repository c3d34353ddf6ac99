//! `gridsync check`.

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::kernel_options::KernelOptions;

/// Compile and lint kernels and show their parameters, without a device
#[derive(clap::Args)]
pub struct Check {
    /// GLSL (.comp), WGSL (.wgsl) or SPIR-V (.spv) files
    #[arg(required = true, value_name = "KERNEL")]
    kernels: Vec<PathBuf>,
    #[command(flatten)]
    options: KernelOptions,
    /// Fail on warnings
    #[arg(long)]
    deny_warnings: bool,
}

impl Check {
    /// Goes on past a bad kernel, so that one run shows them all.
    pub fn execute(&self) -> Result<()> {
        let errors = self.kernels.iter().filter_map(|kernel| self.check(kernel).err());
        let failed = errors.inspect(crate::report).count();
        ensure!(failed == 0, "{failed} of {} kernel(s) failed", self.kernels.len());
        Ok(())
    }

    fn check(&self, kernel: &Path) -> Result<()> {
        let shader = self.options.compile(kernel)?;
        writeln!(stdout(), "{}", shader.interface())?;
        ensure!(
            !self.deny_warnings || shader.warnings().is_empty(),
            "{} has warnings",
            kernel.display()
        );
        Ok(())
    }
}
