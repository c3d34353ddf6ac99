//! Debian 12's shaderc libraries, shared and "combined" alike, leave out glslang and SPIRV-Tools.

use std::env;
use std::path::PathBuf;

/// In link order. Only a glslang as old as Debian 12's has them all.
const ARCHIVES: [&str; 9] = [
    "shaderc_combined",
    "glslang",
    "MachineIndependent",
    "GenericCodeGen",
    "OSDependent",
    "OGLCompiler",
    "SPIRV",
    "SPIRV-Tools-opt",
    "SPIRV-Tools",
];

fn main() -> Result<(), env::VarError> {
    println!("cargo:rerun-if-env-changed=SHADERC_LIB_DIR");
    println!("cargo:rerun-if-env-changed=VULKAN_SDK");
    // The same order of preference as shaderc-sys.
    let directory = match env::var_os("SHADERC_LIB_DIR") {
        Some(directory) => PathBuf::from(directory),
        None if env::var_os("VULKAN_SDK").is_some() => return Ok(()),
        None if env::var("CARGO_CFG_TARGET_OS")? != "linux" => return Ok(()),
        None => format!("/usr/lib/{}-linux-gnu", env::var("CARGO_CFG_TARGET_ARCH")?).into(),
    };
    if ARCHIVES.iter().all(|name| directory.join(format!("lib{name}.a")).exists()) {
        println!("cargo:rustc-link-search=native={}", directory.display());
        for name in ARCHIVES {
            println!("cargo:rustc-link-lib=static:-bundle={name}");
        }
    }
    Ok(())
}
