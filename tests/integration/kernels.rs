//! Ordinary compute shaders run unchanged.

use gridsync::*;

use crate::harness::*;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
struct Particle {
    position: [f32; 3],
    id: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Settings {
    step: f32,
    count: u32,
}

#[test]
fn bindings_in_several_sets_take_arguments_in_order() -> Outcome {
    on_device(|device, stream| {
        let kernel = device.kernel(glsl(
            "layout(local_size_x = 32) in;
             struct Particle { vec3 position; uint id; };
             layout(set = 2, binding = 0) buffer Particles { Particle all[]; } particles;
             layout(set = 0, binding = 7) uniform Settings { float step; uint count; };
             layout(set = 0, binding = 3) buffer Velocities { vec4 velocities[]; };
             layout(set = 1, binding = 0) buffer Unused { uint unused[]; };
             layout(push_constant) uniform P { vec3 wind; bool windy; };
             void main() {
                 uint i = gl_GlobalInvocationID.x;
                 if (i < count) particles.all[i].position += step * velocities[i].xyz + (windy ? wind : vec3(0));
             }",
        ))?;
        let described: Vec<String> =
            kernel.interface().parameters.iter().map(Parameter::to_string).collect();
        let expected = [
            "velocities: [vec4<f32>], buffer at set 0, binding 3, read",
            "Settings: {f32, u32}, uniform at set 0, binding 7",
            "unused: [u32], buffer at set 1, binding 0, read",
            "particles: [Particle], buffer at set 2, binding 0, written",
            "wind: vec3<f32>, push constant at offset 0",
            "windy: u32, push constant at offset 12",
        ];
        assert_eq!(described, expected);

        let mut particles = stream.upload(&[7, 8].map(|id| Particle { position: [1.0; 3], id }))?;
        let (velocities, unused) =
            (stream.upload(&[[2.0f32, 4.0, 6.0, 0.0]; 2])?, stream.zeros::<u32>(0)?);
        let (settings, grid, wind) =
            (Settings { step: 0.5, count: 1 }, Grid::threads(2), [10.0f32, 0.0, 0.0]);
        stream.launch(
            &kernel,
            grid,
            (&velocities, Value(settings), &unused, &mut particles, wind, true),
        )?;
        // The second of these is not where a uniform block may start.
        let in_buffer = stream.upload(&[settings, Settings { step: 1.0, count: 2 }])?;
        stream.launch(
            &kernel,
            grid,
            (&velocities, in_buffer.slice(1..)?, &unused, &mut particles, wind, false),
        )?;
        let moved = [
            Particle { position: [14.0, 7.0, 10.0], id: 7 },
            Particle { position: [3.0, 5.0, 7.0], id: 8 },
        ];
        assert_eq!(stream.download(&particles)?, moved);
        Ok(())
    })
}

#[test]
fn push_constants_go_one_by_one_or_as_a_struct() -> Outcome {
    on_device(|device, stream| {
        let kernel = device.kernel(glsl(
            "layout(binding = 0) buffer Out { float total; };
             layout(push_constant) uniform P { float step; uint count; } p;
             void main() { total += p.step * p.count; }",
        ))?;
        let mut total = stream.zeros::<f32>(1)?;
        stream.launch(&kernel, Grid::groups(1), (&mut total, 0.5f32, 4u32))?;
        stream.launch(
            &kernel,
            Grid::groups(1),
            (&mut total, Value(Settings { step: 10.0, count: 3 })),
        )?;
        stream.launch(
            &kernel,
            Grid::groups(1),
            vec![Arg::from(&mut total), 100f32.into(), Arg::from_bytes(&1u32.to_le_bytes())],
        )?;
        assert_eq!(stream.download(&total)?, [132.0]);
        Ok(())
    })
}

#[test]
fn arrays_of_blocks_and_aliased_blocks_work() -> Outcome {
    on_device(|device, stream| {
        let kernel = device.kernel(glsl(
            "layout(binding = 0) buffer In { uint at[]; } inputs[3];
             layout(binding = 1) buffer AsWords { uint words[]; };
             layout(binding = 1) buffer AsFloats { float floats[]; };
             void main() { for (int i = 0; i < 3; i++) words[i] = inputs[i].at[1]; floats[3] = 1.0; }",
        ))?;
        let [a, b, c] = [&[0u32, 5][..], &[0, 6], &[0]].map(|data| stream.upload(data).unwrap());
        let mut output = stream.upload(&[9u32; 4])?;
        stream.launch(&kernel, Grid::groups(1), (&a, &b, &c, &mut output))?;
        assert_eq!(stream.download(&output)?, [5, 6, 0, 1f32.to_bits()]);
        Ok(())
    })
}

#[test]
fn grids_have_three_axes_and_constants_can_be_specialised() -> Outcome {
    on_device(|device, stream| {
        let source = glsl(
            "layout(local_size_x_id = 0, local_size_y = 2) in;
             layout(constant_id = 1) const float SCALE = 1.0;
             layout(constant_id = 2) const bool NEGATE = false;
             layout(constant_id = 3) const int SHIFT = 0;
             layout(binding = 0) buffer Out { vec4 shape; };
             void main() { if (gl_GlobalInvocationID == uvec3(0)) shape = vec4(gl_NumWorkGroups, (NEGATE ? -SCALE : SCALE) + SHIFT); }",
        );
        let kernel = device.kernel(
            source
                .specialise(0, 4)
                .specialise("SCALE", 2.5)
                .specialise("NEGATE", true)
                .specialise(3, -7),
        )?;
        assert_eq!(kernel.interface().workgroup_size, [4, 2, 1]);
        let mut shape = stream.zeros::<f32>(4)?;
        for (grid, expected) in [
            (Grid::threads([9, 4, 5]), [3.0, 2.0, 5.0, -9.5]),
            (Grid::groups([2, 7]), [2.0, 7.0, 1.0, -9.5]),
            (Grid::groups([usize::MAX, 0]), [2.0, 7.0, 1.0, -9.5]),
        ] {
            stream.launch(&kernel, grid, &mut shape)?;
            assert_eq!(stream.download(&shape)?, expected);
        }
        Ok(())
    })
}

#[test]
fn a_view_may_start_at_any_element() -> Outcome {
    on_device(|device, stream| {
        let (add, mut expected) = (add_kernel(device)?, vec![0u32; 300]);
        let mut values = stream.upload(&expected)?;
        for start in 0..70 {
            stream.launch(
                &add,
                Grid::threads(100),
                (values.slice_mut(start..start + 100)?, start as u32),
            )?;
            expected[start..start + 100].iter_mut().for_each(|value| *value += start as u32);
        }
        assert_eq!(stream.download(&values)?, expected);
        Ok(())
    })
}

#[test]
fn wide_types_work_where_the_device_has_them() -> Outcome {
    on_device(|device, stream| {
        let source = glsl(
            "#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
             layout(binding = 0) buffer Out { double results[]; };
             layout(push_constant) uniform P { uint64_t index; double value; };
             void main() { results[uint(index >> 40)] = value; }",
        );
        let Some(kernel) = kernel_needing(device, &[Feature::Int64, Feature::Float64], source)?
        else {
            return Ok(());
        };
        let mut results = stream.zeros::<f64>(2)?;
        stream.launch(&kernel, Grid::groups(1), (&mut results, 1u64 << 40, 1e300))?;
        assert_eq!(stream.download(&results)?, [0.0, 1e300]);
        Ok(())
    })
}

#[test]
fn pointers_are_arguments_and_stored_ones_are_declared() -> Outcome {
    on_device(|device, stream| {
        let source = glsl(
            "#extension GL_EXT_buffer_reference : require
             #extension GL_EXT_buffer_reference_uvec2 : require
             layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint at[]; };
             layout(buffer_reference, buffer_reference_align = 8) readonly buffer Table { uvec2 rows[]; };
             layout(push_constant) uniform P { Table table; Words sum; };
             void main() { sum.at[0] = Words(table.rows[0]).at[0] + Words(table.rows[1]).at[0]; }",
        );
        assert_error(device.kernel(source.clone()), &["pointers", "unchecked"]);
        // SAFETY: the launch below passes a table of two rows and a sum, and declares the rows.
        let Some(kernel) =
            kernel_needing(device, &[Feature::Pointers], unsafe { source.unchecked() })?
        else {
            return Ok(());
        };
        let (mut rows, mut sums, other) =
            (stream.upload(&[1u32, 2])?, stream.zeros::<u32>(2)?, device.stream()?);
        let addresses = [rows.view(), rows.slice(1..)?].map(|row| row.address().unwrap());
        let table = stream.upload(bytemuck::cast_slice::<u64, [u32; 2]>(&addresses))?;

        let gate = Gate::close(&other)?;
        other.fill(&mut rows, 20)?;
        assert_error(
            stream.launch(&kernel, Grid::groups(1), (&table, &sums)),
            &["writes to `sum`"],
        );
        stream.launch(&kernel, Grid::groups(1), (&table, Uses(&rows), sums.slice_mut(1..)?))?;
        drop((rows, gate));
        assert_eq!(stream.download(&sums)?, [0, 40]);
        Ok(())
    })
}

#[test]
fn subgroups_may_pass_different_numbers_of_fences() -> Outcome {
    on_device(|device, stream| {
        let source = glsl(
            "#if PATTERN
             #include <gridsync/last_workgroup.glsl>
             #endif
             layout(local_size_x = 128) in;
             layout(binding = 0) coherent buffer Values { uint values[]; };
             shared uint tile[128];
             void main() {
                 uint thread = gl_LocalInvocationIndex;
                 tile[thread] = 1;
                 barrier();
                 for (uint i = thread; i < 128; i++) { values[thread] += tile[i]; memoryBarrierBuffer(); }
                 barrier();
                 tile[thread] = values[thread];
                 barrier();
                 values[thread] = tile[127 - thread];
             #if PATTERN
                 gs_last_workgroup();
             #endif
             }",
        );
        for with_pattern in [0, 1] {
            let mut values = stream.zeros::<u32>(128)?;
            stream.launch(
                &device.kernel(source.clone().define("PATTERN", with_pattern))?,
                Grid::groups(1),
                &mut values,
            )?;
            assert_eq!(stream.download(&values)?, (1..=128).collect::<Vec<_>>());
        }
        Ok(())
    })
}

#[test]
fn a_long_loop_is_right_or_is_an_error() -> Outcome {
    on_device(|device, stream| {
        let kernel = device.kernel(glsl(
            "layout(local_size_x = 32) in;
             layout(binding = 0) buffer Values { uint values[]; };
             layout(push_constant) uniform P { uint turns; };
             void main() {
                 uint x = 0, own = gl_GlobalInvocationID.x == 40 ? turns : 1;
                 for (uint i = 0; i < own; i++) x = x * 3 + (x >> 7) + 1;
                 barrier();
                 values[gl_GlobalInvocationID.x] = x;
                 if (x != 0) return;
             }",
        ))?;
        let mut values = stream.zeros::<u32>(64)?;
        for turns in [200_000u32, 60_000, 65_534, 65_535, 65_536, 65_537, 3] {
            stream.launch(&kernel, Grid::groups(2), (&mut values, turns))?;
            match stream.recover()? {
                None => {
                    let expected = (0..turns)
                        .fold(0u32, |x, _| x.wrapping_mul(3).wrapping_add(x >> 7).wrapping_add(1));
                    assert_eq!(stream.download(&values)?[40], expected, "{turns} turns");
                }
                Some(error) => {
                    assert!(
                        turns > 60_000 && device.info().kind == DeviceKind::Software,
                        "{turns} turns: {error}"
                    );
                    assert_error::<()>(Err(error), &["cut short a loop", "Mesa 25"]);
                }
            }
        }
        Ok(())
    })
}

#[test]
fn tables_narrow_storage_and_control_flow_hints_work_or_are_refused_by_name() -> Outcome {
    on_device(|device, stream| {
        let lookups = "x = TABLE[x % 256];".repeat(160);
        let table = (1..=256).map(|next| next.to_string()).collect::<Vec<_>>().join(",");
        for (declarations, attribute, body, expected) in [
            (&*format!("const uint TABLE[256] = {{{table}}};"), "", &*lookups, 161),
            (
                "#extension GL_EXT_shader_16bit_storage : require\nlayout(binding = 0) buffer H { uint16_t halves[]; };",
                "",
                "x = uint(halves[x - 1]) + 1;",
                2,
            ),
            (
                "#extension GL_EXT_subgroup_uniform_control_flow : require",
                "[[subgroup_uniform_control_flow]]",
                "x++;",
                2,
            ),
        ] {
            let text = format!(
                "{declarations}\nlayout(binding = 0) buffer X {{ uint x; }};\nvoid main() {attribute} {{ {body} }}"
            );
            let mut x = stream.upload(&[1u32])?;
            match device.kernel(glsl(&text)) {
                Ok(kernel) => {
                    stream.launch(&kernel, Grid::groups(1), &mut x)?;
                    assert_eq!(stream.download(&x)?, [expected]);
                }
                refused => assert_error(refused, &["needs the SPIR-V", "not available"]),
            }
        }
        Ok(())
    })
}
