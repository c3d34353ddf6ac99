//! GLSL to SPIR-V, through shaderc. The build script uses this file too.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use shaderc::{CompileOptions, Compiler, EnvVersion, IncludeType, ResolvedInclude};
use shaderc::{ShaderKind, TargetEnv};

use super::text;

/// Deep enough for any real program; reached at once by a header that includes itself.
const MAX_INCLUDE_DEPTH: usize = 64;

/// Stands on each side of the number of a character that is not ASCII. Old glslang garbles those in SPIR-V.
const ESCAPE: char = '\u{7f}';

/// glslang builds its tables of built-in functions, which takes far longer than most shaders do, again whenever the last
/// compiler has been dropped.
static COMPILER: LazyLock<Result<Compiler, String>> =
    LazyLock::new(|| Compiler::new().map_err(|error| error.to_string()));

/// One compute shader and everything that it may refer to.
pub struct Unit<'a> {
    /// Names the source in messages. Quoted includes are looked for beside it.
    pub name: &'a str,
    pub text: &'a str,
    pub defines: &'a [(String, String)],
    pub include_dirs: &'a [PathBuf],
    /// Headers held in memory, by the name that includes them.
    pub headers: &'a [(&'a str, &'a str)],
    /// Whether the module says which line each instruction came from.
    pub has_lines: bool,
}

pub struct Compiled {
    pub words: Vec<u32>,
    pub warnings: String,
    /// The files that it includes.
    pub included: Vec<PathBuf>,
}

impl Unit<'_> {
    /// Leaves optimising to the driver, which keeps names and unused bindings for reflection.
    /// The error is the compiler's log.
    pub fn compile(&self) -> Result<Compiled, String> {
        let included = RefCell::default();
        let compiler = COMPILER.as_ref().map_err(Clone::clone)?;
        let mut options = CompileOptions::new().map_err(|error| error.to_string())?;
        // Later targets change what gl_SubgroupSize promises to shaders written without that in mind.
        options.set_target_env(TargetEnv::Vulkan, EnvVersion::Vulkan1_2 as u32);
        if self.has_lines {
            options.set_generate_debug_info();
        }
        for (name, value) in self.defines {
            options.add_macro_definition(
                without_nul("a define", name)?,
                Some(&escaped(without_nul(name, value)?)),
            );
        }
        options.set_include_callback(|name, kind, from, depth| {
            self.include(
                &unescaped(name),
                kind,
                &unescaped(from),
                depth,
                &mut included.borrow_mut(),
            )
        });
        let name = without_nul("the name", self.name)?;
        let text = for_compiler(name, self.text)?;
        // glslang would assume version 110, and answer with pages about its own built-ins.
        if !text.contains("version") {
            return Err(format!("{name}:1: error: the first line must be `#version 450` or later"));
        }
        match compiler.compile_into_spirv(
            &text,
            ShaderKind::Compute,
            &escaped(name),
            "main",
            Some(&options),
        ) {
            Ok(spirv) => Ok(Compiled {
                words: spirv.as_binary().to_vec(),
                warnings: unescaped(&spirv.get_warning_messages()),
                included: included.take(),
            }),
            Err(shaderc::Error::CompilationError(_, log)) => Err(unescaped(log.trim_end())),
            Err(other) => Err(other.to_string()),
        }
    }

    fn include(
        &self,
        name: &str,
        kind: IncludeType,
        from: &str,
        depth: usize,
        included: &mut Vec<PathBuf>,
    ) -> Result<ResolvedInclude, String> {
        if depth > MAX_INCLUDE_DEPTH {
            return Err(format!("includes nest more than {MAX_INCLUDE_DEPTH} deep"));
        }
        let resolved = |name: &str, text: &str| {
            let content = for_compiler(name, text)?;
            Ok(ResolvedInclude { resolved_name: escaped(name), content })
        };
        if let Some((name, text)) = self.headers.iter().find(|(known, _)| *known == name) {
            return resolved(name, text);
        }
        let beside = Path::new(from).parent().filter(|_| kind == IncludeType::Relative);
        let directories = beside.into_iter().chain(self.include_dirs.iter().map(PathBuf::as_path));
        let path = directories
            .map(|directory| directory.join(name))
            .find(|path| path.is_file())
            .ok_or_else(|| format!("cannot find {name}"))?;
        let text = text::read(&path).map_err(|error| format!("{}: {error}", path.display()))?;
        included.push(path.clone());
        resolved(&path.to_string_lossy(), &text)
    }
}

/// Drops the byte-order mark that `include_str!` keeps, and ends the last line, as an `#include` there needs.
fn for_compiler(name: &str, text: &str) -> Result<String, String> {
    Ok(escaped(without_nul(name, text)?.trim_start_matches('\u{feff}')) + "\n")
}

fn escaped(text: &str) -> String {
    text.chars().fold(String::with_capacity(text.len()), |mut escaped, character| {
        match character < ESCAPE {
            true => escaped.push(character),
            false => escaped += &format!("{ESCAPE}{}{ESCAPE}", u32::from(character)),
        }
        escaped
    })
}

/// For the strings in a compiled module.
pub fn unescaped(text: &str) -> String {
    let piece = |(index, piece): (usize, &str)| match piece.parse().ok().and_then(char::from_u32) {
        Some(character) if index % 2 == 1 => character.to_string(),
        _ => piece.to_owned(),
    };
    text.split(ESCAPE).enumerate().map(piece).collect()
}

/// shaderc panics on a NUL.
fn without_nul<'t>(name: &str, text: &'t str) -> Result<&'t str, String> {
    match text.split_once('\0') {
        Some((before, _)) => {
            Err(format!("{name}:{}: error: a NUL byte", before.split('\n').count()))
        }
        None => Ok(text),
    }
}
