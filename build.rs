//! Compiles the built-in shaders, and embeds them with the GLSL headers and their constants.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

#[path = "src/shader/glsl.rs"]
mod glsl;
#[path = "src/shader/text.rs"]
mod text;

type Defines = Vec<(String, String)>;

/// Every built-in kernel: its name, its source in `shaders`, and its defines as `NAME` or `NAME=VALUE`.
fn variants() -> Vec<(String, String, String)> {
    let control = ["branch", "collect", "gate", "round", "size"];
    let mut variants =
        Vec::from(control.map(|name| (name.into(), format!("control/{name}"), String::new())));
    let mut add = |name: String, file: &str, defines: String| {
        variants.push((name, format!("primitives/{file}"), defines))
    };
    for (job, unit) in [("copy", "uint"), ("copy", "uvec4"), ("fill", "uint"), ("fill", "uvec4")] {
        add(format!("{job}_{unit}"), job, format!("UNIT={unit}"));
    }
    let widths = [
        ("narrow", "GS_WORDS=1"),
        ("wide", "GS_WORDS=2"),
        ("double", "GS_WORDS=2 GS_HAS_DOUBLES=1"),
    ];
    // Each with how many of those widths it needs.
    for (name, file, form, needed) in [
        ("reduce_direct", "reduce", "DIRECT", 3),
        ("reduce_alone", "reduce", "ALONE", 3),
        ("reduce_fenced", "reduce", "FENCED", 3),
        ("reduce_packed", "reduce", "PACKED", 1),
        ("scan", "scan", "", 3),
        ("waiting_scan", "scan", "GS_WAITS", 3),
        ("find", "scan", "GS_FINDS", 2),
        ("segments", "segments", "", 3),
    ] {
        widths[..needed].iter().for_each(|(width, words)| {
            add(format!("{name}_{width}"), file, format!("{form} {words}"))
        });
    }
    add("select".into(), "select", "GS_OUTPUTS=1".into());
    add("select_two".into(), "select", "GS_OUTPUTS=2".into());
    add("sort_sample".into(), "sort_sample", String::new());
    add("sort_count".into(), "sort_count", String::new());
    add("sort_count_far".into(), "sort_count", "GS_POINTERS".into());
    for (name, file, form) in [
        ("sort_few", "sort_few", ""),
        ("sort_split", "sort_split", ""),
        ("sort_bucket", "sort_bucket", ""),
        ("sort_scatter", "sort_scatter", ""),
        ("sort_scatter_far", "sort_scatter", "GS_POINTERS"),
    ] {
        add(format!("{name}_keys"), file, format!("{form} ARRAYS=1"));
        add(format!("{name}_pairs"), file, format!("{form} ARRAYS=2"));
    }
    variants
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=shaders");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let headers = read_headers("gridsync")?;
    let headers: Vec<(&str, &str)> = headers.iter().map(|(n, t)| (&**n, &**t)).collect();
    fs::write(out.join("headers.rs"), format!("&{headers:?}"))?;
    fs::write(out.join("abi.rs"), constants_of(Path::new("shaders/include/gridsync/abi.glsl"))?)?;

    let mut table = String::new();
    for (name, file, defines) in variants() {
        let path = PathBuf::from(format!("shaders/{file}.comp"));
        let defines =
            defines.split_whitespace().map(|define| define.split_once('=').unwrap_or((define, "")));
        let defines: Defines = defines.map(|(name, value)| (name.into(), value.into())).collect();
        let unit = glsl::Unit {
            name: &path.to_string_lossy(),
            text: &text::read(&path)?,
            defines: &defines,
            include_dirs: &[],
            headers: &headers,
            has_lines: false,
        };
        let compiled = unit.compile().unwrap_or_else(|log| panic!("{name}:\n{log}"));
        assert!(compiled.warnings.is_empty(), "{name}:\n{}", compiled.warnings);
        compiled
            .included
            .iter()
            .for_each(|file| println!("cargo:rerun-if-changed={}", file.display()));
        let bytes: Vec<u8> = compiled.words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let spirv = out.join(format!("{name}.spv"));
        fs::write(&spirv, bytes)?;
        writeln!(table, "({name:?}, include_bytes!({spirv:?})),")?;
    }
    Ok(fs::write(out.join("built_in.rs"), format!("&[{table}]"))?)
}

/// The headers in a directory under `shaders/include` and those below it, by the names that include them.
fn read_headers(directory: &str) -> Result<Vec<(String, String)>, Box<dyn Error>> {
    let mut headers = Vec::new();
    for entry in fs::read_dir(Path::new("shaders/include").join(directory))? {
        let entry = entry?;
        let name = format!("{directory}/{}", entry.file_name().to_string_lossy());
        if entry.file_type()?.is_dir() {
            headers.extend(read_headers(&name)?);
        } else {
            headers.push((name, text::read(&entry.path())?));
        }
    }
    headers.sort();
    Ok(headers)
}

/// Turns each `#define GS_NAME number` into a Rust constant.
fn constants_of(header: &Path) -> Result<String, Box<dyn Error>> {
    let mut constants = String::new();
    for line in text::read(header)?.lines() {
        if let Some((name, value)) =
            line.strip_prefix("#define GS_").and_then(|l| l.split_once(' '))
        {
            let (name, value) = (name.to_uppercase(), value.trim_end_matches('u'));
            writeln!(constants, "pub(crate) const {name}: u32 = {value};")?;
        }
    }
    Ok(constants)
}
