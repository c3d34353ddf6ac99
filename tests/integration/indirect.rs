//! Launches whose size is in a buffer.

use gridsync::*;

use crate::harness::*;

/// Counts its workgroups by the last-workgroup pattern, and notes their shape.
fn census_kernel(device: &Device) -> Result<Kernel> {
    device.kernel(
        glsl(
            "#include <gridsync/last_workgroup.glsl>
             layout(local_size_x = 8, local_size_y = 2) in;
             layout(binding = 0) buffer Census { uint groups, x, y, z; };
             void main() {
                 if (gl_LocalInvocationIndex == 0) atomicAdd(groups, 1);
                 if (!gs_last_workgroup() || gl_LocalInvocationIndex != 0) return;
                 x = gl_NumWorkGroups.x; y = gl_NumWorkGroups.y; z = gl_NumWorkGroups.z;
             }",
        )
        .named("census"),
    )
}

#[test]
fn the_size_is_read_when_the_launch_is_reached() -> Outcome {
    on_device(|device, stream| {
        let (kernel, mut sizes) = (census_kernel(device)?, stream.zeros::<u32>(5)?);
        for (size, counts_threads, expected) in [
            (&[5][..], false, [5, 5, 1, 1]),
            (&[3, 4], false, [12, 3, 4, 1]),
            (&[2, 3, 4], false, [24, 2, 3, 4]),
            (&[17], true, [3, 3, 1, 1]),
            (&[16, 3, 2], true, [8, 2, 2, 2]),
            (&[0], true, [0; 4]),
            (&[u32::MAX, 0], false, [0; 4]),
        ] {
            let (mut census, mut view) =
                (stream.zeros::<u32>(4)?, sizes.slice_mut(1..=size.len())?);
            stream.upload_into(size, &mut view)?;
            stream.launch_indirect(
                &kernel,
                if counts_threads { Indirect::threads(&view) } else { Indirect::groups(&view) },
                &mut census,
            )?;
            stream.fill(view, 1)?;
            assert_eq!(stream.download(&census)?, expected, "{size:?}");
        }
        Ok(())
    })
}

/// It has no loop or barrier, so a few workgroups can take a launch of any size. Its second row marks what it saw, and
/// lists its odd invocations.
fn lister(device: &Device) -> Result<Kernel> {
    device.kernel(
        glsl(
            "#include <gridsync/append.glsl>
             layout(local_size_x = 6, local_size_y = 2) in;
             layout(binding = 0) buffer Marks { uint marks[]; };
             GS_LIST(1, uint, odd)
             void main() {
                 uint i = gl_GlobalInvocationID.x;
                 if (gl_GlobalInvocationID.y != 1 || gl_NumWorkGroups.yz != uvec2(1)) return;
                 marks[i] += gl_WorkGroupID.x + gl_NumWorkGroups.x;
                 if (i % 2 == 1) odd_append(i);
             }",
        )
        .named("lister"),
    )
}

#[test]
fn a_strided_kernel_sees_its_own_grid_at_any_size() -> Outcome {
    on_device(|device, stream| {
        let (kernel, yes, mut sizes) =
            (lister(device)?, stream.upload(&[1u32])?, stream.upload(&[7u32; 9])?);
        for (case, size) in [0u32, 1, 64, 65, 389, 4225, 70_001].into_iter().enumerate() {
            let counts_threads = case % 2 == 1;
            let groups = if counts_threads { size.div_ceil(6) } else { size };
            let len = 6 * groups as usize;
            let (mut marks, mut odd) =
                (stream.zeros::<u32>(len + 50)?, stream.append_list::<u32>(len / 2 + 1)?);
            let mut view = sizes.slice_mut(case..=case)?;
            stream.upload_into(&[size], &mut view)?;
            let size =
                if counts_threads { Indirect::threads(&view) } else { Indirect::groups(&view) };
            let mut launch = || stream.launch_indirect(&kernel, size, (&mut marks, &mut odd));
            match case % 3 {
                0 => launch()?,
                1 => stream.run_if(&yes, launch)?,
                _ => stream.replay(&device.capture(launch)?)?,
            }
            let expected: Vec<u32> =
                (0..6 * groups).map(|i| i / 6 + groups).chain([0; 50]).collect();
            assert_same(&stream.download(&marks)?, &expected, groups);
            let mut listed = stream.download_list(&odd)?;
            listed.sort_unstable();
            assert_same(&listed, &(1..6 * groups).step_by(2).collect::<Vec<_>>(), groups);
        }
        Ok(())
    })
}

#[test]
fn every_workgroup_starts_with_fresh_private_variables() -> Outcome {
    on_device(|device, stream| {
        let kernel = device.kernel(Source::wgsl(
            "@group(0) @binding(0) var<storage, read_write> out: array<u32>;
             var<private> calls: u32;
             var<private> table = array(3u, 5u);
             @compute @workgroup_size(2) fn main(@builtin(global_invocation_id) id: vec3u) {
                 calls += 1; table[id.x % 2] += 10 * calls;
                 out[id.x] = table[0] + table[1];
             }",
        ))?;
        let (size, mut out) = (stream.upload(&[20_000u32])?, stream.zeros::<u32>(20_000)?);
        stream.launch_indirect(&kernel, Indirect::threads(&size), &mut out)?;
        assert_same(&stream.download(&out)?, &[18; 20_000], "out");
        Ok(())
    })
}

#[test]
fn a_strided_kernel_is_held_to_the_limit_too() -> Outcome {
    on_device(|device, stream| {
        let (add, mut values) = (add_kernel(device)?, stream.zeros::<u32>(64)?);
        let size = stream.upload(&[(1 << 26) + 1])?;
        let mut launch =
            || stream.launch_indirect(&add, Indirect::groups(&size), (&mut values, 1u32));
        let (graph, message) =
            (device.capture(&mut launch)?, "is 67108865, over the limit of 67108864");
        let _ = launch();
        assert_fails(stream, &[message]);
        stream.replay(&graph)?;
        assert_fails(stream, &[message]);
        assert_eq!(stream.download(&values)?, [0; 64]);
        Ok(())
    })
}

#[test]
fn the_helper_rounds_up_without_wrapping() -> Outcome {
    on_device(|device, stream| {
        let kernel = device.kernel(glsl(
            "#include <gridsync/indirect.glsl>
             layout(binding = 0) buffer Counts { uint counts[]; };
             void main() { counts[gl_WorkGroupID.x] = gs_groups_for(counts[gl_WorkGroupID.x], 256); }",
        ))?;
        let mut counts = stream.upload(&[0, 1, 256, 257, u32::MAX])?;
        stream.launch(&kernel, Grid::groups(5), &mut counts)?;
        assert_eq!(stream.download(&counts)?, [0, 1, 1, 2, 1 << 24]);
        Ok(())
    })
}

#[test]
fn a_size_over_the_limit_runs_nothing_and_is_reported() -> Outcome {
    on_device(|device, stream| {
        let (kernel, mut census) = (census_kernel(device)?, stream.zeros::<u32>(4)?);
        for (size, message) in [
            (
                [(1 << 29) + 1, 1, 1],
                "workgroups in x for census is 536870913, over the limit of 536870912",
            ),
            (
                [1, u32::MAX, 1],
                "workgroups in y for census is 4294967295, over the limit of 2147483647",
            ),
            (
                [1 << 14, 1 << 17, 1],
                "workgroups in all for census is 2147483648, over the limit of 2147483647",
            ),
            ([65_535, 65_535, 2], "census misused a pattern: its indirect launch has 2^32"),
        ] {
            let size = stream.upload(&size)?;
            let mut launch =
                || stream.launch_indirect(&kernel, Indirect::groups(&size), &mut census);
            let graph = device.capture(&mut launch)?;
            // The first dispatch's fault may be seen before the second is queued.
            let _ = launch();
            assert_fails(stream, &[message]);
            stream.replay(&graph)?;
            assert_fails(stream, &[message]);
        }
        assert_eq!(stream.download(&census)?, [0; 4]);
        Ok(())
    })
}

#[test]
fn a_wrong_size_or_kernel_is_refused() -> Outcome {
    on_device(|device, stream| {
        let (kernel, mut census, sizes) =
            (census_kernel(device)?, stream.zeros::<u32>(4)?, stream.upload(&[1u32; 4])?);
        assert_error(
            stream.launch_indirect(&kernel, Indirect::groups(&sizes), &mut census),
            &["number of axes", "4"],
        );
        assert_error(
            stream.launch_indirect(&kernel, Indirect::groups(sizes.slice(..0)?), &mut census),
            &["number of axes", "at least one"],
        );
        let size = Indirect::groups(sizes.slice(..1)?);
        assert_error(stream.launch_indirect(&kernel, size, ()), &["census takes 1 argument"]);
        let tickets = device.kernel(glsl("#include <gridsync/ticket.glsl>\nvoid main() {}"))?;
        assert_error(stream.launch_indirect(&tickets, size, ()), &["a size that the host knows"]);
        assert_eq!(stream.download(&census)?, [0; 4]);
        Ok(())
    })
}
