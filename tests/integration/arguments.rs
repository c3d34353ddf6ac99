//! A launch or kernel that does not fit is refused by name, and nothing is harmed.

use gridsync::*;

use crate::harness::*;

#[test]
fn wrong_arguments_are_named_and_the_stream_goes_on() -> Outcome {
    on_device(|device, stream| {
        let kernel = device.kernel(
            glsl(
                "layout(binding = 0) buffer In { vec3 points[]; };
                 layout(binding = 1) buffer Out { float pair[2]; } result;
                 layout(push_constant) uniform P { uint index; };
                 void main() { result.pair[0] = points[index].x; }",
            )
            .named("pick"),
        )?;
        let (points, mut result) = (stream.upload(&[[5f32; 4]])?, stream.zeros::<f32>(2)?);
        let (packed, mut integers) = (stream.zeros::<[f32; 3]>(4)?, stream.zeros::<u32>(4)?);
        let (one, list) = (Grid::groups(1), stream.append_list::<[f32; 4]>(1)?);

        assert_error(
            stream.launch(&kernel, one, ()),
            &["pick takes 3", "points, result, index", "got 0"],
        );
        assert_error(stream.launch(&kernel, one, (&points, &mut result)), &["takes 3", "got 2"]);
        assert_error(
            stream.launch(&kernel, one, (&points, &mut result, 0u32, 0u32)),
            &["takes 3", "got 4"],
        );
        assert_error(
            stream.launch(&kernel, one, (&points, &result, 0u32)),
            &["pick writes to `result`", "&mut"],
        );
        assert_error(
            stream.launch(&kernel, one, (&points, &mut result, 0)),
            &["`index`", "u32", "`i32`"],
        );
        assert_error(
            stream.launch(&kernel, one, (&points, &mut result, [0u32; 2])),
            &["`index`", "4-byte", "8-byte"],
        );
        assert_error(
            stream.launch(&kernel, one, (&points, &mut result, &integers)),
            &["`index`", "is a buffer"],
        );
        assert_error(
            stream.launch(&kernel, one, (1f32, &mut result, 0u32)),
            &["`points`", "must be a buffer"],
        );
        assert_error(
            stream.launch(&kernel, one, (&integers, &mut result, 0u32)),
            &["`points`", "vec3<f32>", "`u32`"],
        );
        assert_error(
            stream.launch(&kernel, one, (&packed, &mut result, 0u32)),
            &["`points`", "16 bytes an element", "12-byte"],
        );
        assert_error(
            stream.launch(&kernel, one, (&list, &mut result, 0u32)),
            &["`points`", "is an append list"],
        );
        assert_error(
            stream.launch(&kernel, one, (&points, &mut integers, 0u32)),
            &["`result`", "f32"],
        );
        assert_error(
            stream.launch(&kernel, one, (&points, result.slice_mut(..1)?, 0u32)),
            &["`result`", "8 bytes or more", "4 bytes"],
        );
        assert_error(
            stream.launch(&kernel, Grid::groups(0), (&points, &result, 0u32)),
            &["writes to `result`"],
        );

        let too_many = 1 << 32;
        assert_error(
            stream.launch(&kernel, Grid::groups([1, too_many]), (&points, &mut result, 0u32)),
            &["workgroups in y", "limit"],
        );
        assert_error(
            stream.launch(&kernel, Grid::threads(usize::MAX), (&points, &mut result, 0u32)),
            &["workgroups in x", "limit"],
        );

        assert_eq!(stream.download(&result)?, [0.0, 0.0]);
        stream.launch(&kernel, one, (&points, &mut result, 0u32))?;
        assert_eq!(stream.download(&result)?, [5.0, 0.0]);
        Ok(())
    })
}

#[test]
fn kernels_beyond_the_device_are_refused() -> Outcome {
    on_device(|device, _| {
        let limits = device.info().limits;
        let refused =
            |source: Source, cause| assert_error(device.kernel(source), &[cause, "over the limit"]);
        let sized = || glsl("layout(local_size_x_id = 0, local_size_y_id = 1) in; void main() {}");
        refused(sized().specialise(0, limits.workgroup_size[0] + 1), "workgroup size in x");
        refused(
            sized().specialise(0, limits.workgroup_invocations).specialise(1, 2),
            "invocations in a workgroup",
        );
        let with_len = |body, len: u32| glsl(body).define("LEN", len);
        refused(
            with_len(
                "shared uint tile[LEN]; void main() { tile[0] = 1; }",
                limits.shared_bytes / 4 + 1,
            ),
            "shared memory",
        );
        refused(
            with_len(
                "layout(push_constant) uniform P { uint p[LEN]; }; void main() {}",
                limits.push_constant_bytes,
            ),
            "push constant",
        );
        refused(
            with_len("void main() { uint own[LEN]; own[gl_LocalInvocationIndex] = 1; }", 1 << 24),
            "local variables",
        );
        Ok(())
    })
}

#[test]
fn unsupported_bindings_are_named() {
    let refused = |declaration: &str, parts: &[&str]| {
        assert_error(Shader::compile(glsl(&format!("{declaration}\nvoid main() {{}}"))), parts)
    };
    refused(
        "layout(binding = 2, r32f) uniform image3D picture;",
        &["binding 2", "`picture`", "not a plain 2D image"],
    );
    refused("layout(binding = 0) uniform sampler2DShadow shade;", &["`shade`", "depth"]);
    refused(
        "layout(binding = 0) uniform sampler2D colours[2];",
        &["`colours`", "an array of images"],
    );
    refused("layout(binding = 0, rg16i) uniform iimage2D odd;", &["`odd`", "Rg16i"]);
    refused(
        "layout(binding = 0) uniform sampler s; layout(binding = 0) buffer B { uint b; };",
        &["shares binding 0"],
    );
    refused("layout(binding = 0) buffer B { uint b; } many[100000];", &["`many`", "4096"]);
    refused("layout(set = 31, binding = 0) buffer B { uint b[]; };", &["set 31 is reserved"]);
    refused(
        "layout(binding = 0) buffer B { uint b; }; layout(binding = 0) uniform U { uint u; };",
        &["share binding 0"],
    );
}

#[test]
fn bad_specialisations_are_named() {
    let source = || {
        glsl(
            "layout(constant_id = 4) const uint LEN = 1; shared uint tile[LEN]; void main() { tile[0] = 1; }",
        )
    };
    assert_error(Shader::compile(source().specialise("LENGTH", 1)), &["`LENGTH`", "[LEN]"]);
    assert_error(Shader::compile(source().specialise(5, 1)), &["constant 5", "[LEN]"]);
    assert_error(Shader::compile(source().specialise(4, -1)), &["-1 does not fit", "u32"]);
    assert_error(Shader::compile(source().specialise(4, 1.5)), &["1.5 does not fit"]);
    assert_error(Shader::compile(source().specialise(4, 0)), &["length is zero"]);
}

#[test]
fn a_specialised_length_may_not_outgrow_its_place_in_a_block() {
    let compile = |blocks: &str| {
        let body = format!("layout(constant_id = 0) const uint N = 1; {blocks} void main() {{}}");
        Shader::compile(glsl(&body).specialise(0, 4))
    };
    assert_error(
        compile("layout(binding = 0) buffer A { float a[N]; float b; };"),
        &["overlaps", "define"],
    );
    assert_error(
        compile("struct Row { uint v[N]; }; layout(binding = 0) buffer A { Row rows[]; };"),
        &["overlaps"],
    );
    let last = compile("layout(binding = 0) buffer A { float b; float a[N]; };").unwrap();
    assert_eq!(last.interface().parameters[0].layout.fixed_bytes, 20);
}
