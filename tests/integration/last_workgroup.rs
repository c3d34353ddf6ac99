//! The last-workgroup pattern.

use gridsync::*;

use crate::harness::*;

/// Every workgroup first reads the whole payload, so that its cache holds the last round's values,
/// and then writes its own part. The last one counts the values that are not this round's.
const HAND_OVER: &str = "
    #include <gridsync/last_workgroup.glsl>
    layout(local_size_x = 128) in;
    #ifdef BY_POINTER
    #extension GL_EXT_buffer_reference : require
    layout(buffer_reference, buffer_reference_align = 4) buffer Payload { uint at[]; };
    layout(push_constant) uniform P { Payload payload; uint round; };
    layout(binding = 0) buffer Tally { uint winners, stale, noise; };
    #else
    layout(binding = 0) buffer Tally { uint winners, stale, noise; };
    layout(binding = 1) buffer Payload { uint at[]; } payload;
    layout(push_constant) uniform P { uint round; };
    #endif
    void main() {
        uint thread = gl_LocalInvocationIndex, len = gl_NumWorkGroups.x * gl_NumWorkGroups.y * gl_NumWorkGroups.z * 128;
        uint group = gl_WorkGroupID.x + gl_NumWorkGroups.x * (gl_WorkGroupID.y + gl_NumWorkGroups.y * gl_WorkGroupID.z);
        uint seen = 0;
        for (uint i = thread; i < min(len, 4096); i += 128) seen |= payload.at[i];
        if (seen == 0xffffffffu) noise = 1;
        payload.at[group * 128 + thread] = round;
        if (!gs_last_workgroup()) return;
        uint wrong = 0;
        for (uint i = thread; i < len; i += 128) wrong += uint(payload.at[i] != round);
        if (wrong != 0) atomicAdd(stale, wrong);
        if (thread == 0) atomicAdd(winners, 1);
    }";

/// Runs the kernel on several streams at once.
fn check_hand_over(device: &Device, kernel: &Kernel) -> Outcome {
    let rounds = if device.info().kind == DeviceKind::Software { 10 } else { 1000 };
    let mut jobs = Vec::new();
    for groups in [[1, 1, 1], [2, 1, 1], [32, 1, 1], [133, 1, 1], [7, 5, 3], [600, 1, 1]] {
        let stream = device.stream()?;
        let (tally, payload) =
            (stream.zeros::<u32>(3)?, stream.zeros::<u32>(groups.iter().product::<usize>() * 128)?);
        jobs.push((stream, groups, tally, payload));
    }
    for round in 1..=rounds {
        for (stream, groups, tally, payload) in &mut jobs {
            stream.launch(kernel, Grid::groups(*groups), (tally, payload, round))?;
        }
    }
    for (stream, groups, tally, _) in &jobs {
        assert_eq!(
            stream.download(tally)?,
            [rounds, 0, 0],
            "winners, stale values and noise with {groups:?} workgroups"
        );
    }
    Ok(())
}

#[test]
fn exactly_one_workgroup_is_last_and_it_sees_every_write() -> Outcome {
    on_device(|device, _| check_hand_over(device, &device.kernel(glsl(HAND_OVER))?))
}

#[test]
fn it_sees_writes_through_pointers_too() -> Outcome {
    on_device(|device, _| {
        // SAFETY: each launch has a payload of 128 elements a workgroup.
        let source = unsafe { glsl(HAND_OVER).define("BY_POINTER", "").unchecked() };
        kernel_needing(device, &[Feature::Pointers], source)?
            .map_or(Ok(()), |kernel| check_hand_over(device, &kernel))
    })
}

#[test]
fn launches_that_overlap_on_one_stream_each_have_their_own_state() -> Outcome {
    on_device(|device, stream| {
        let kernel = device.kernel(glsl(HAND_OVER))?;
        // More than a page of slots, all in flight at once.
        let mut jobs = (0..600)
            .map(|_| Ok((stream.zeros::<u32>(3)?, stream.zeros::<u32>(3 * 128)?)))
            .collect::<Result<Vec<_>>>()?;
        let gate = Gate::close(stream)?;
        jobs.iter_mut().try_for_each(|(tally, payload)| {
            stream.launch(&kernel, Grid::groups(3), (tally, payload, 1u32))
        })?;
        drop(gate);
        Ok(jobs.iter().try_for_each(|(tally, _)| {
            stream.download(tally).map(|tally| assert_eq!(tally, [1, 0, 0]))
        })?)
    })
}

#[test]
fn misuse_is_an_error_and_the_next_launch_is_right() -> Outcome {
    on_own_device(std::convert::identity, |device, stream| {
        let kernel = device.kernel(glsl(
            "#include <gridsync/last_workgroup.glsl>
             layout(local_size_x = 32) in;
             layout(binding = 0) buffer Tally { uint winners; };
             layout(push_constant) uniform P { uint callers; bool twice; };
             void main() {
                 if (gl_WorkGroupID.x >= callers) return;
                 if (twice) gs_last_workgroup();
                 if (gs_last_workgroup() && gl_LocalInvocationIndex == 0) winners++;
             }",
        ))?;
        let winners = |callers: u32, twice: bool| {
            let mut winners = stream.zeros::<u32>(1)?;
            stream.launch(&kernel, Grid::groups(9), (&mut winners, callers, twice))?;
            stream.recover()?.map_or_else(|| stream.download(&winners), Err)
        };
        assert_error(
            winners(5, false),
            &["some workgroups called gs_last_workgroup() and others did not"],
        );
        assert_eq!(winners(9, false)?, [1]);
        assert_error(winners(9, true), &["more than once"]);
        assert_eq!(winners(9, false)?, [1]);
        assert_eq!(winners(0, false)?, [0]);
        Ok(())
    })
}

#[test]
fn the_packed_sum_wraps_resets_and_notices_a_missing_workgroup() -> Outcome {
    on_device(|device, stream| {
        let source = glsl(
            "#include <gridsync/last_workgroup_sum.glsl>
             layout(local_size_x = 50) in;
             layout(binding = 0) buffer Out { uint sum, winners; };
             layout(push_constant) uniform P { uint callers; };
             void main() {
                 uint total;
                 if (gl_WorkGroupID.x >= callers) return;
                 if (gs_last_workgroup_sum(~gl_GlobalInvocationID.x, total)) { sum = total; winners++; }
             }",
        );
        let Some(kernel) = kernel_needing(device, &[Feature::Int64Atomics], source)? else {
            return Ok(());
        };
        for groups in [1u32, 2, 700, 700] {
            let mut out = stream.zeros::<u32>(2)?;
            stream.launch(&kernel, Grid::groups(groups as usize + 1), (&mut out, groups))?;
            assert_error::<()>(Err(stream.recover()?.unwrap()), &["others did not"]);
            stream.launch(&kernel, Grid::groups(groups as usize), (&mut out, groups))?;
            assert_eq!(
                stream.download(&out)?,
                [(0..groups * 50).fold(0u32, |sum, id| sum.wrapping_add(!id)), 1]
            );
        }
        Ok(())
    })
}
