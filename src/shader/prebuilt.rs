//! Kernels that a program's build script compiles, so that the program needs no compiler.

use std::path::Path;

use rspirv::spirv::Op;

use super::module::{Instruction, Module, string_operand};
use super::{Problem, Shader, Source};
use crate::{Error, Result};

/// The headers in a module must be those that its loader expects.
fn stamp(is_unchecked: bool) -> Instruction {
    let checks = if is_unchecked { "unchecked" } else { "checked" };
    let text = format!("gridsync {} {checks}", env!("CARGO_PKG_VERSION"));
    Instruction::statement(Op::ModuleProcessed, string_operand(&text))
}

pub(super) fn is_unchecked(module: &Module) -> Result<bool, Problem> {
    let stamped =
        [false, true].into_iter().find(|&unchecked| module.globals.contains(&stamp(unchecked)));
    stamped.ok_or_else(|| Problem::unsupported("another version of gridsync built it; give the build script and the program the same one"))
}

/// For a build script: compiles a kernel that [`include_kernel!`](crate::include_kernel) then gets by `name`.
///
/// It tells Cargo of the files that were read, and of any warnings.
///
/// ```no_run
/// # #[cfg(feature = "glsl")]
/// gridsync::build_kernel("saxpy", gridsync::Source::glsl_file("shaders/saxpy.comp")?)?;
/// # Ok::<(), gridsync::Error>(())
/// ```
pub fn build_kernel(name: &str, source: Source) -> Result<()> {
    let Some(directory) = std::env::var_os("OUT_DIR") else {
        let expected = "the directory that Cargo gives a build script".into();
        return Err(Error::Setting { variable: "OUT_DIR", value: String::new(), expected });
    };
    let Shader { mut module, unchecked, warnings, files, .. } = Shader::compile(source)?;
    // Cargo takes each line for an instruction, so a path with a line break cannot be watched.
    for file in files.iter().filter_map(|file| file.to_str()).filter(|file| !file.contains('\n')) {
        println!("cargo::rerun-if-changed={file}");
    }
    warnings.lines().for_each(|warning| println!("cargo::warning={warning}"));
    module.add(stamp(unchecked));
    let path = Path::new(&directory).join(format!("{name}.gridsync.spv"));
    std::fs::write(&path, bytemuck::cast_slice(&module.assemble()))
        .map_err(|error| Error::Write { path, reason: error.to_string() })
}

/// The [`Source`] that this crate's build script gave [`build_kernel`] under this name.
///
/// It is loaded with the same checks as its GLSL or WGSL would be, and needs neither of those features.
#[macro_export]
macro_rules! include_kernel {
    ($name:literal) => {
        // SAFETY: `build_kernel` wrote this file.
        unsafe {
            $crate::Source::prebuilt(::core::include_bytes!(::core::concat!(
                ::core::env!("OUT_DIR"),
                "/",
                $name,
                ".gridsync.spv"
            )))
        }
        .named($name)
    };
}

#[cfg(all(test, feature = "glsl"))]
mod tests {
    use super::*;

    fn reload(stamp: Instruction) -> Result<Shader> {
        let text =
            "#version 450\nlayout(binding = 0) buffer B { uint b[]; }; void main() { b[0] = 1; }";
        let mut module = Shader::compile(Source::glsl(text))?.module;
        module.add(stamp);
        // SAFETY: `build_kernel` writes a module in the same way.
        Shader::compile(unsafe { Source::prebuilt(bytemuck::cast_slice(module.assemble().leak())) })
    }

    #[test]
    fn a_module_keeps_its_checks_and_is_refused_by_another_version() {
        for is_unchecked in [false, true] {
            assert_eq!(reload(stamp(is_unchecked)).unwrap().unchecked, is_unchecked);
        }
        let foreign =
            Instruction::statement(Op::ModuleProcessed, string_operand("gridsync 0.0.0 checked"));
        assert!(reload(foreign).is_err_and(|error| error.to_string().contains("another version")));
    }
}
