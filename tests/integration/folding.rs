//! Launches with more workgroups along an axis than the device allows.

use gridsync::*;

use crate::harness::*;

/// Past the limit along x on lavapipe and Intel, and along y or z everywhere.
const OVERSIZE: [[u32; 3]; 4] = [[65_536, 1, 1], [131_071, 2, 1], [3, 65_537, 1], [2, 1, 70_001]];

/// Each workgroup adds a mix of all that it is told to its own cell. The last then counts them.
fn witness(device: &Device) -> Result<Kernel> {
    device.kernel(glsl(
        "#include <gridsync/last_workgroup.glsl>
         layout(local_size_x = 2, local_size_y = 3) in;
         layout(binding = 0) buffer Cells { uint cells[]; };
         layout(binding = 1) buffer Lasts { uint lasts; };
         uint mixed(uvec3 id) { return id.x + 7 * id.y + 1001 * id.z; }
         void main() {
             uvec3 count = gl_NumWorkGroups;
             uint cell = (gl_WorkGroupID.z * count.y + gl_WorkGroupID.y) * count.x + gl_WorkGroupID.x;
             if (gl_LocalInvocationIndex == 5) cells[cell] += mixed(gl_GlobalInvocationID) + count.z;
             if (gs_last_workgroup() && gl_LocalInvocationIndex == 0) lasts++;
         }",
    ))
}

fn expected([nx, ny, nz]: [u32; 3], launches: u32) -> Vec<u32> {
    let cell = |cell| {
        (2 * (cell % nx) + 1) + 7 * (3 * (cell / nx % ny) + 2) + 1001 * (cell / nx / ny) + nz
    };
    (0..nx * ny * nz).map(|index| launches * cell(index)).chain([0; 99]).collect()
}

#[test]
fn a_kernel_sees_the_grid_that_was_asked_for() -> Outcome {
    on_device(|device, stream| {
        let (kernel, yes) = (witness(device)?, stream.upload(&[1u32])?);
        for (number, size) in OVERSIZE.into_iter().enumerate() {
            let mut cells = stream.zeros::<u32>(expected(size, 0).len())?;
            let (mut lasts, on_device) = (stream.zeros::<u32>(1)?, stream.upload(&size)?);
            let mut launch = || {
                stream.launch(
                    &kernel,
                    Grid::groups(size.map(|axis| axis as usize)),
                    (&mut cells, &mut lasts),
                )?;
                stream.launch_indirect(
                    &kernel,
                    Indirect::groups(&on_device),
                    (&mut cells, &mut lasts),
                )
            };
            match number {
                0 => stream.replay(&device.capture(launch)?)?,
                1 => stream.run_if(&yes, launch)?,
                _ => launch()?,
            }
            assert_same(&stream.download(&cells)?, &expected(size, 2), size);
            assert_eq!(stream.download(&lasts)?, [2]);
        }
        Ok(())
    })
}

#[test]
fn wgsl_is_folded_too_and_an_assertion_names_the_unfolded_invocation() -> Outcome {
    on_device(|device, stream| {
        let number = device.kernel(Source::wgsl(
            "@group(0) @binding(0) var<storage, read_write> out: array<u32>;
             @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) { out[id.y] = id.y; }",
        ))?;
        let (mut out, grid) = (stream.zeros::<u32>(70_000)?, Grid::threads([1, 70_000]));
        stream.launch(&number, grid, &mut out)?;
        assert_same(&stream.download(&out)?, &Vec::from_iter(0..70_000), "ids");

        let picky = device.kernel(glsl(
            "#include <gridsync/debug.glsl>\nvoid main() { gs_assert(gl_WorkGroupID.y != 69999); }",
        ))?;
        let _ = stream.launch(&picky, grid, ());
        assert_fails(stream, &["invocation [0, 69999, 0]"]);
        assert_error(
            stream.launch(&picky, Grid::groups([1 << 14, 1 << 17]), ()),
            &["is 2147483648, over the limit of 2147483647"],
        );
        Ok(())
    })
}

#[test]
fn any_entry_point_of_a_module_is_folded() -> Outcome {
    let body = "(@builtin(global_invocation_id) id: vec3u) { out[id.y] = id.y; }";
    let module = naga::front::wgsl::parse_str(&format!(
        "@group(0) @binding(0) var<storage, read_write> out: array<u32>;
         @compute @workgroup_size(1) fn first{body} @compute @workgroup_size(1) fn second{body}"
    ))?;
    let info =
        naga::valid::Validator::new(Default::default(), Default::default()).validate(&module)?;
    let words = naga::back::spv::write_vec(&module, &info, &Default::default(), None)?;
    on_device(|device, stream| {
        for entry_point in ["first", "second"] {
            // SAFETY: naga made it, and the launch has an element for each invocation.
            let source = unsafe { Source::spirv(bytemuck::cast_slice::<u32, u8>(&words).to_vec()) };
            let mut out = stream.zeros::<u32>(70_000)?;
            stream.launch(
                &device.kernel(source.entry_point(entry_point))?,
                Grid::groups([1, 70_000]),
                &mut out,
            )?;
            assert_same(&stream.download(&out)?, &Vec::from_iter(0..70_000), entry_point);
        }
        Ok(())
    })
}
