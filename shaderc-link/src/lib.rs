//! The `shaderc` crate, with the libraries that Debian 12 needs to link it.
//!
//! This is a crate of its own because gridsync's build script calls shaderc, and only a
//! dependency can add to a build script's link line.

pub use shaderc::*;
