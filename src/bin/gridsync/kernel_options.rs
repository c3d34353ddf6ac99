//! How a kernel file is compiled, for every command that takes one.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use gridsync::{ConstantKey, Number, Shader, Source};

use crate::value::parse_number;

#[derive(clap::Args)]
pub struct KernelOptions {
    /// Define a GLSL macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// Look for includes in this directory too
    #[arg(short = 'I', value_name = "DIR")]
    include_dirs: Vec<PathBuf>,
    /// Set a specialisation constant or WGSL override, by name or id
    #[arg(long = "spec", value_name = "NAME=NUMBER", value_parser = specialisation)]
    constants: Vec<(ConstantKey, Number)>,
    /// Choose among the entry points of a .wgsl or .spv file
    #[arg(long, value_name = "NAME")]
    entry_point: Option<String>,
    /// Leave out bounds checks and allow pointers, as for a .spv file: a bad access may then crash
    #[arg(long)]
    unchecked: bool,
}

fn specialisation(text: &str) -> Result<(ConstantKey, Number), String> {
    let (name, value) = crate::assignment(text)?;
    let number = parse_number(&value).ok_or_else(|| format!("`{value}` is not a number"))?;
    Ok((name.parse().map_or(ConstantKey::Name(name), ConstantKey::Id), number))
}

impl KernelOptions {
    /// Compiles a file, and prints the compiler's warnings.
    pub fn compile(&self, path: &Path) -> Result<Shader> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let mut source = match extension.to_str() {
            Some("comp" | "glsl") => Source::glsl_file(path)?,
            Some("wgsl") => Source::wgsl_file(path)?,
            // SAFETY: whoever runs a binary vouches for it, as the help says.
            Some("spv") => unsafe { Source::spirv_file(path) }?,
            _ => bail!(
                "{} is neither GLSL (.comp, .glsl), WGSL (.wgsl) nor SPIR-V (.spv)",
                path.display()
            ),
        };
        if self.unchecked {
            // SAFETY: the flag is the user's promise.
            source = unsafe { source.unchecked() };
        }
        source = self.defines.iter().fold(source, |source, define| {
            let (name, value) = define.split_once('=').unwrap_or((define, "1"));
            source.define(name, value)
        });
        source = self.include_dirs.iter().fold(source, Source::include_dir);
        source = self.entry_point.iter().fold(source, Source::entry_point);
        source = self
            .constants
            .iter()
            .fold(source, |source, (key, value)| source.specialise(key.clone(), *value));
        let shader = Shader::compile(source)?;
        eprint!("{}", shader.warnings());
        Ok(shader)
    }
}
