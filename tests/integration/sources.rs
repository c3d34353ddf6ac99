//! Where kernels come from: text, files, includes and SPIR-V.

use std::fs;

use gridsync::*;

use crate::harness::*;

const SQUARES: &str = "#version 450
    layout(local_size_x_id = 0) in;
    layout(set = 1, binding = 4) buffer Out { uint squares[]; };
    void main() {
        uint i = gl_GlobalInvocationID.x;
        for (uint turn = 0; turn < i; turn++) squares[i] += i;
    }";

fn check_squares(stream: &Stream, source: Source) -> Outcome {
    let mut squares = stream.zeros::<u32>(4)?;
    stream.launch(
        &stream.device().kernel(source.specialise(0, 2))?,
        Grid::threads(4),
        &mut squares,
    )?;
    assert_eq!(stream.download(&squares)?, [0, 1, 4, 9]);
    Ok(())
}

/// SPIR-V as a user's own build would make it.
pub fn foreign_spirv(text: &str, version: shaderc::EnvVersion, optimised: bool) -> Vec<u8> {
    let mut options = shaderc::CompileOptions::new().unwrap();
    options.set_target_env(shaderc::TargetEnv::Vulkan, version as u32);
    if optimised {
        options.set_optimization_level(shaderc::OptimizationLevel::Performance);
    }
    let compiler = shaderc::Compiler::new().unwrap();
    compiler
        .compile_into_spirv(text, shaderc::ShaderKind::Compute, "foreign", "main", Some(&options))
        .unwrap()
        .as_binary_u8()
        .to_vec()
}

#[test]
fn spirv_for_any_vulkan_version_runs() -> Outcome {
    use shaderc::EnvVersion::*;
    on_device(|_, stream| {
        for version in [Vulkan1_0, Vulkan1_1, Vulkan1_2, Vulkan1_3] {
            for optimised in [false, true] {
                let mut bytes = foreign_spirv(SQUARES, version, optimised);
                if optimised {
                    bytes.chunks_mut(4).for_each(<[u8]>::reverse);
                }
                // SAFETY: shaderc made it, and it is launched on one element an invocation.
                check_squares(stream, unsafe { Source::spirv(bytes) })?;
            }
        }
        Ok(())
    })
}

#[test]
fn malformed_spirv_is_refused_with_the_reason() {
    let intact = foreign_spirv(SQUARES, shaderc::EnvVersion::Vulkan1_2, false);
    // SAFETY: none of these becomes a kernel.
    let compile =
        |bytes: &[u8]| Shader::compile(unsafe { Source::spirv(bytes.to_vec()) }.named("bad.spv"));
    assert_error(compile(b""), &["bad.spv is not valid SPIR-V", "header"]);
    assert_error(compile(b"#version 450\nvoid main(){}\n\n"), &["header"]);
    assert_error(compile(&intact[..intact.len() - 1]), &["whole number of words"]);
    assert_error(compile(&intact[..intact.len() - 4]), &["ends inside a function"]);
    assert_error(compile(&intact[..20]), &["no compute entry point"]);
    assert_error(compile(&vec![0; (16 << 20) + 4]), &["over the limit"]);
    for len in (0..intact.len()).step_by(4) {
        assert!(compile(&intact[..len]).is_err(), "{len} bytes");
    }
    // SAFETY: as above.
    assert_error(
        Shader::compile(unsafe { Source::spirv(intact) }.entry_point("other")),
        &["entry points: main"],
    );
}

#[test]
fn includes_are_found_beside_the_file_on_the_path_and_in_memory() -> Outcome {
    let directory = tempfile::tempdir()?;
    let root = directory.path().join("kernels é");
    fs::create_dir_all(root.join("nested"))?;
    fs::create_dir_all(root.join("library"))?;
    let body =
        "layout(binding = 0) buffer Out { uint result; }; void main() { result = A + B + C + D; }";
    fs::write(
        root.join("main.comp"),
        format!(
            "#version 450\n#include \"nested/a.glsl\"\n#include <b.glsl>\n#include \"c.glsl\"\n{body}"
        ),
    )?;
    fs::write(root.join("nested/a.glsl"), "#include \"sibling.glsl\"")?;
    fs::write(root.join("nested/sibling.glsl"), "#define A 1")?;
    fs::write(root.join("library/b.glsl"), "#define B 20")?;
    on_device(|device, stream| {
        let source = Source::glsl_file(root.join("main.comp"))?.include_dir(root.join("library"));
        let kernel = device.kernel(source.header("c.glsl", "#define C 300").define("D", 4000))?;
        let mut result = stream.zeros::<u32>(1)?;
        stream.launch(&kernel, Grid::groups(1), &mut result)?;
        assert_eq!(stream.download(&result)?, [4321]);
        Ok(())
    })
}

#[test]
fn a_file_saved_on_windows_is_the_same_kernel() -> Outcome {
    let directory = tempfile::tempdir()?;
    let windows = SQUARES
        .replace("void main", "#define UNUSED \\\n 1\n// café\nvoid main")
        .replace('\n', "\r\n");
    let with_mark = format!("\u{feff}{windows}");
    let latin1 = windows.chars().map(|letter| letter as u8).collect();
    let utf16 = with_mark.encode_utf16().flat_map(u16::to_le_bytes).collect();
    on_device(|_, stream| {
        for bytes in [with_mark.clone().into_bytes(), latin1, utf16] {
            let path = directory.path().join("squares.comp");
            fs::write(&path, bytes)?;
            check_squares(stream, Source::glsl_file(&path)?)?;
            check_squares(
                stream,
                Source::glsl("#version 450\n#include \"body\"")
                    .header("body", with_mark.replace("#version 450", "")),
            )?;
        }
        check_squares(stream, Source::glsl(with_mark))
    })
}

#[test]
fn compile_errors_give_file_and_line() -> Outcome {
    let compile = |body| {
        Shader::compile(
            glsl(body)
                .named("bad.comp")
                .header("lib.glsl", "\n\nfloat f() { return x; }")
                .header("self", "#include \"self\""),
        )
    };
    assert_error(compile("void main() {\n  missing = 1;\n}"), &["bad.comp:3", "missing"]);
    assert_error(
        compile("#include <gridsync/last_workgroup.glsl>\nvoid main() { oops(); }"),
        &["bad.comp:3", "oops"],
    );
    assert_error(compile("#include \"lib.glsl\"\nvoid main() {}"), &["lib.glsl:3", "'x'"]);
    assert_error(
        compile("#include <absent.glsl>\nvoid main() {}"),
        &["bad.comp:2", "cannot find absent.glsl"],
    );
    assert_error(compile("#include \"self\"\nvoid main() {}"), &["nest more than 64"]);
    assert_error(compile("void main() {}\n\0"), &["bad.comp:3", "NUL"]);
    assert_error(compile(""), &["bad.comp", "entry point"]);
    assert_error(Shader::compile(Source::glsl("void main() {}")), &["kernel:1", "#version 450"]);
    assert_error(Source::glsl_file("no/such/file.comp"), &["cannot read no/such/file.comp"]);

    let huge = tempfile::NamedTempFile::new()?;
    huge.as_file().set_len(1 << 30)?;
    assert_error(Source::glsl_file(huge.path()), &["16 MiB"]);
    Ok(())
}
