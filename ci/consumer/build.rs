//! Compiles the kernel ahead, for a program with no compiler.

fn main() -> gridsync::Result<()> {
    gridsync::build_kernel("total", gridsync::Source::glsl_file("total.comp")?)
}
