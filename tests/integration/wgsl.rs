//! Kernels in WGSL.

use gridsync::*;

use crate::harness::*;

const SAXPY: &str = "
    struct Params { a: f32, count: u32 }
    @group(1) @binding(4) var<uniform> params: Params;
    @group(0) @binding(7) var<storage, read_write> y: array<f32>;
    @group(0) @binding(2) var<storage, read> x: array<f32>;
    @group(0) @binding(0) var<storage, read_write> unused: array<u32>;
    @compute @workgroup_size(64)
    fn saxpy(@builtin(global_invocation_id) id: vec3u) {
        if id.x < params.count { y[id.x] += params.a * x[id.x]; }
    }
    @fragment fn paint() -> @location(0) vec4f { return vec4f(f32(unused[0])); }";

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Params(f32, u32);

fn names(kernel: &Kernel) -> Vec<&str> {
    kernel.interface().parameters.iter().map(|parameter| &*parameter.name).collect()
}

#[test]
fn a_wgpu_shader_runs_unchanged_on_streams_in_graphs_and_indirectly() -> Outcome {
    on_device(|device, stream| {
        let saxpy = device.kernel(Source::wgsl(SAXPY))?;
        assert_eq!(names(&saxpy), ["x", "y", "params"]);
        let (x, mut y) = (stream.upload(&[1.0f32, 2.0, 3.0])?, stream.zeros::<f32>(3)?);
        let (three, params) = (stream.upload(&[3u32])?, Value(Params(2.0, 2)));
        stream.launch(&saxpy, Grid::threads(3), (&x, &mut y, params))?;
        stream.replay(&device.capture(|| {
            stream.launch_indirect(&saxpy, Indirect::threads(&three), (&x, &mut y, params))
        })?)?;
        stream.run_if(&three, || {
            stream.launch(&saxpy, Grid::threads(3), (&x, &mut y, Value(Params(1.0, 3))))
        })?;
        assert_eq!(stream.download(&y)?, [5.0, 10.0, 3.0]);

        assert_error(stream.launch(&saxpy, Grid::threads(3), (&x, &y, params)), &["writes to `y`"]);
        assert_error(
            stream.launch(&saxpy, Grid::threads(3), (&three, &mut y, params)),
            &["`x`", "[f32]", "u32"],
        );
        assert_error(
            stream.launch(&saxpy, Grid::threads(3), (&x, &mut y, 1u8)),
            &["`params`", "8 bytes"],
        );
        Ok(())
    })
}

#[test]
fn no_index_leaves_its_array() -> Outcome {
    let source = Source::wgsl(
        "struct Tail { first: vec4u, rest: array<u32> }
         @group(0) @binding(0) var<storage, read_write> bare: array<u32>;
         @group(0) @binding(1) var<storage, read_write> tail: Tail;
         @group(0) @binding(2) var<storage, read_write> counts: array<atomic<u32>>;
         var<immediate> far: u32;
         var<workgroup> common_cells: array<u32, 2>;
         @compute @workgroup_size(1) fn main() {
             var own = array(1u, 2u);
             common_cells[far] = own[far];
             bare[0] = bare[far] + tail.rest[far] + atomicAdd(&counts[far], 1) + common_cells[1] + 10 * arrayLength(&bare);
             bare[far] = 7;
             tail.rest[far] = 7;
         }",
    );
    for hidden in [Feature::Float64, Feature::RobustBindings] {
        on_own_device(
            |options| options.hide(hidden),
            |device, stream| {
                let (kernel, mut all) = (
                    device.kernel(source.clone().named("far.wgsl"))?,
                    stream.upload(&[9u32; 1024])?,
                );
                assert_eq!(names(&kernel), ["bare", "tail", "counts", "far"]);
                let (bare, rest) = all.view_mut().split_at(256)?;
                let (tail, counts) = rest.split_at(256)?;
                stream.launch(
                    &kernel,
                    Grid::groups(1),
                    (bare.slice(..4)?, tail.slice(..8)?, counts.slice(..4)?, 64u32),
                )?;
                assert_same(&stream.download(&all)?, &[&[42][..], &[9; 1023]].concat(), hidden);
                Ok(())
            },
        )?;
    }
    on_own_device(DeviceOptions::checked, |device, stream| {
        let [mut a, mut b, mut c] = [(); 3].map(|()| stream.zeros::<u32>(8).unwrap());
        let _ = stream.launch(
            &device.kernel(source.named("far.wgsl"))?,
            Grid::groups(1),
            (&mut a, &mut b, &mut c, 64u32),
        );
        assert_fails(stream, &["far.wgsl:9", "index 64 of an array of 2"]);
        Ok(())
    })
}

#[test]
fn nor_does_a_column_of_a_uniform_matrix_or_an_index_whose_offset_would_wrap() -> Outcome {
    on_device(|device, stream| {
        let kernel = device.kernel(Source::wgsl(
            "struct Out { header: vec4f, items: array<f32> }
             @group(0) @binding(0) var<uniform> matrix: mat2x2f;
             @group(0) @binding(1) var<storage, read_write> out: Out;
             @compute @workgroup_size(4) fn main(@builtin(local_invocation_index) i: u32) {
                 out.items[i] = matrix[i].x + f32(pack4xU8(vec4(0, i, 0, 0)));
                 out.items[0x40000000 + i] = 7;
                 out.items[~i] = 7;
             }",
        ))?;
        let mut out = stream.zeros::<f32>(8)?;
        stream.launch(&kernel, Grid::groups(1), ([1.0f32, 2.0, 3.0, 4.0], &mut out))?;
        assert_eq!(stream.download(&out)?, [0.0, 0.0, 0.0, 0.0, 1.0, 259.0, 515.0, 771.0]);
        Ok(())
    })
}

#[test]
fn workgroup_memory_starts_at_zero_and_division_is_defined() -> Outcome {
    on_device(|device, stream| {
        let kernel = device.kernel(Source::wgsl(
            "struct List { count: atomic<u32>, items: array<vec4u> }
             struct Push { scale: u32, zero: u32 }
             @group(0) @binding(0) var<storage, read_write> list: List;
             var<immediate> push: Push;
             var<workgroup> total: atomic<u32>;
             @compute @workgroup_size(8, 4) fn main(@builtin(local_invocation_index) index: u32) {
                 atomicAdd(&total, index);
                 workgroupBarrier();
                 if index == 0 { list.items[atomicAdd(&list.count, 1)] = vec4u(push.scale * atomicLoad(&total) / push.zero); }
             }",
        ))?;
        assert_eq!(
            (names(&kernel), kernel.interface().shared_bytes),
            (vec!["list", "scale", "zero"], 4)
        );
        let mut words = stream.zeros::<u32>(4 + 4 * 500)?;
        stream.launch(&kernel, Grid::groups(500), (&mut words, 2u32, 0u32))?;
        assert_same(
            &stream.download(&words)?,
            &[&[500, 0, 0, 0][..], &[992; 2000]].concat(),
            "totals",
        );
        Ok(())
    })
}

#[test]
fn a_struct_moves_whole_between_a_buffer_and_workgroup_memory() -> Outcome {
    on_device(|device, stream| {
        let reverse = device.kernel(Source::wgsl(
            "struct Body { place: vec3f, mass: f32, turn: mat2x2f, tags: array<f32, 4> }
             @group(0) @binding(0) var<storage, read_write> bodies: array<Body, 3>;
             var<workgroup> held: array<Body, 3>;
             @compute @workgroup_size(3) fn main(@builtin(local_invocation_index) index: u32) {
                 if index == 0 { held = bodies; }
                 workgroupBarrier();
                 storageBarrier();
                 bodies[index] = held[2 - index];
             }",
        ))?;
        let bodies: [[f32; 12]; 3] =
            std::array::from_fn(|body| std::array::from_fn(|at| (12 * body + at) as f32));
        let mut buffer = stream.upload(&bodies)?;
        stream.launch(&reverse, Grid::groups(1), &mut buffer)?;
        assert_eq!(stream.download(&buffer)?, [bodies[2], bodies[1], bodies[0]]);
        Ok(())
    })
}

#[test]
fn overrides_and_entry_points_are_chosen() -> Outcome {
    on_device(|device, stream| {
        let source = Source::wgsl(
            "@id(7) override width: u32 = 2;
             override scale: f32;
             override negate = false;
             @group(0) @binding(0) var<storage, read_write> out: array<f32>;
             @compute @workgroup_size(width) fn fill(@builtin(local_invocation_index) i: u32) { out[i] = select(scale, -scale, negate); }
             @compute @workgroup_size(1) fn other() { out[0] = 1; }",
        );
        let fill = || source.clone().entry_point("fill");
        let mut out = stream.zeros::<f32>(4)?;
        for width in [ConstantKey::Id(7), "width".into()] {
            let kernel = device.kernel(
                fill().specialise(width, 3).specialise("scale", 2).specialise("negate", true),
            )?;
            stream.launch(&kernel, Grid::groups(1), &mut out)?;
            assert_eq!(stream.download(&out)?, [-2.0, -2.0, -2.0, 0.0]);
            let constants: Vec<_> = kernel
                .interface()
                .constants
                .iter()
                .map(|constant| (constant.id, constant.value))
                .collect();
            assert_eq!(constants, [(Some(7), 3.into()), (None, 2.0.into()), (None, true.into())]);
        }
        assert_eq!(
            device.kernel(source.clone().entry_point("other"))?.interface().workgroup_size,
            [1; 3]
        );
        assert_error(device.kernel(source.clone()), &["choose one", "fill, other"]);
        assert_error(device.kernel(fill()), &["scale"]);
        assert_error(
            device.kernel(fill().specialise("scal", 1)),
            &["`scal`", "width, scale, negate"],
        );
        assert_error(device.kernel(fill().specialise("width", -1)), &["`width`", "does not fit"]);
        Ok(())
    })
}

#[test]
fn mistakes_are_placed() {
    let compile = |text: &str| Shader::compile(Source::wgsl(text).named("bad.wgsl"));
    assert_error(
        compile("@compute @workgroup_size(1)\nfn main() { let x = ; }"),
        &["does not compile", "bad.wgsl:2"],
    );
    assert_error(compile("\n\nvar<storage> loose: u32;"), &["bad.wgsl:3"]);
    assert_error(Shader::compile(Source::wgsl(SAXPY).define("A", 1)), &["only GLSL"]);
    let far = "@group(0) @binding(0) var t: texture_2d<f32>; @group(0) @binding(1) var s: sampler;
               @compute @workgroup_size(1) fn main() { _ = textureSampleLevel(t, s, vec2(0), 0, vec2(-8, 8)); }";
    assert_error(compile(far), &["texel offset outside -8 to 7"]);
    assert!(compile(&far.replace("-8, 8", "-8, 7")).is_ok());
    assert_error(compile(""), &["no compute entry point"]);
    let diverges = "@compute @workgroup_size(8) fn main(@builtin(local_invocation_index) i: u32) {\nif i == 0 { workgroupBarrier(); } }";
    let said = compile(diverges)
        .map_or_else(|error| error.to_string(), |shader| shader.warnings().to_owned());
    assert!(said.contains("bad.wgsl:2") && said.contains("barrier"), "{said}");
}

#[test]
fn a_file_as_editors_save_it_and_very_long_chains_compile() -> Outcome {
    let (directory, clean) = (tempfile::tempdir()?, Shader::compile(Source::wgsl(SAXPY))?);
    let (path, saved) = (
        directory.path().join("größe.wgsl"),
        format!("\u{feff}// größe \0\n{SAXPY}").replace('\n', "\r\n"),
    );
    std::fs::write(&path, &saved)?;
    for source in [Source::wgsl_file(&path)?, Source::wgsl(saved)] {
        assert_eq!(Shader::compile(source)?.interface().parameters, clean.interface().parameters);
    }
    let (status, out, _) = run(program("gridsync").arg("check").arg(&path));
    assert!(status == Some(0) && out.contains("y: [f32]"), "{out}");

    for chain in [
        format!("x = x{};", " + x".repeat(4000)),
        format!("{}{{}}", "if x == 1 { x++; } else ".repeat(500)),
    ] {
        let text =
            format!("var<private> x: u32; @compute @workgroup_size(1) fn main() {{ {chain} }}");
        assert_eq!(Shader::compile(Source::wgsl(text))?.interface().workgroup_size, [1; 3]);
    }
    Ok(())
}
