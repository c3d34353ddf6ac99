//! Reads shader files. The build script uses this file too.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The largest source file, header or SPIR-V module.
pub const MAX_BYTES: u64 = 16 << 20;

pub fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(io::Error::other(format!("a shader may be {} MiB at most", MAX_BYTES >> 20)));
    }
    Ok(bytes)
}

/// A shader is mostly ASCII outside comments, so a comment in a legacy encoding may be mangled harmlessly.
pub fn read(path: &Path) -> io::Result<String> {
    Ok(encoding_rs::UTF_8.decode(&read_bytes(path)?).0.into_owned())
}
