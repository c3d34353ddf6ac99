//! Checked and serial devices.

use std::assert_matches;

use super::*;
use crate::sources::foreign_spirv;

const INDEXES: &str = "layout(local_size_x = 4) in; shared uint near[6];
    layout(binding = 0) buffer Far { uint far[]; }; layout(push_constant) uniform P { ivec4 at; };
    void main() { bool is_last = gl_GlobalInvocationID.x == 7; uint own[3] = uint[](1, 2, 3); uvec2 pair = uvec2(4, 5);
        if (is_last) near[at.x] = 1;
        if (is_last) far[at.y] = 2;
        if (is_last) far[0] = own[at.z];
        if (is_last) atomicAdd(far[1], pair[at.w]);
    }";

#[test]
fn an_index_out_of_bounds_fails_its_own_call_with_its_line() -> Outcome {
    on_own_device(DeviceOptions::checked, |device, stream| {
        // SAFETY: a checked device bounds its indices all the same.
        for source in [debugged(INDEXES), unsafe { debugged(INDEXES).unchecked() }] {
            let (kernel, mut far) = (device.kernel(source)?, stream.zeros::<u32>(5)?);
            stream.launch(&kernel, Grid::groups(2), (&mut far, [5, 4, 2, 1]))?;
            assert_eq!(stream.download(&far)?, [3, 5, 0, 0, 2]);
            for (indices, line, index, len) in [
                ([6, 0, 0, 0], 5, 6, 6),
                ([0, -1, 0, 0], 6, u32::MAX, 5),
                ([0, 0, 9, 0], 7, 9, 3),
                ([0, 0, 0, 2], 8, 2, 2),
            ] {
                let expected = Error::OutOfBounds {
                    kernel: "k.comp".into(),
                    location: at("k.comp", line),
                    invocation: [7, 0, 0],
                    index,
                    len,
                };
                assert_eq!(
                    stream.launch(&kernel, Grid::groups(2), (&mut far, indices)),
                    Err(expected.clone())
                );
                assert_eq!(stream.recover()?, Some(expected));
            }
        }
        Ok(())
    })
}

#[test]
fn an_index_in_the_header_of_an_optimised_loop_is_checked() -> Outcome {
    on_own_device(DeviceOptions::checked, |device, stream| {
        for walk in [
            "while (steps < 9 && next[at] != 0) { at = next[at]; steps++; }",
            "while (next[at] != 0) { at = next[at]; if (++steps == 9) break; }",
            "do { at = next[at]; } while (min(next[at], 9 - ++steps) != 0);",
        ] {
            let text = format!(
                "#version 450
                 layout(binding = 0) readonly buffer Next {{ uint next[]; }};
                 layout(binding = 1) buffer Steps {{ uint taken; }};
                 void main() {{ uint at = 0, steps = 0; {walk} taken = steps; }}"
            );
            let optimised = foreign_spirv(&text, shaderc::EnvVersion::Vulkan1_3, true);
            // SAFETY: a checked device bounds its indices.
            let kernel = device.kernel(unsafe { Source::spirv(optimised) })?;
            let mut steps = stream.zeros::<u32>(1)?;
            stream.launch(&kernel, one(), (&stream.upload(&[2u32, 3, 1, 0])?, &mut steps))?;
            assert_eq!(stream.download(&steps)?, [3]);
            let strayed = stream.launch(&kernel, one(), (&stream.upload(&[1u32, 7])?, &mut steps));
            assert_matches!(strayed, Err(Error::OutOfBounds { index: 7, len: 2, .. }));
            assert_eq!(stream.recover()?, strayed.err());
        }
        Ok(())
    })
}

/// With a reach of every invocation, each reads a cell that another writes in the same round.
const TREE: &str = "layout(local_size_x = 64) in; shared uint cells[128];
    layout(binding = 0) buffer Sum { uint sum; };
    void main() { uint t = gl_LocalInvocationIndex; cells[t] = t; cells[t + 64] = 0; barrier();
        for (uint half_ = 32; half_ > 0; half_ /= 2) {
            if (t < REACH) cells[t] += cells[t + half_];
            barrier();
        }
        if (t == 0) sum = cells[0];
    }";

#[test]
fn a_race_in_a_tree_reduction_is_found_if_the_layer_can_see_races() -> Outcome {
    on_own_device(DeviceOptions::checked, |device, stream| {
        let mut sum = stream.zeros::<u32>(1)?;
        stream.launch(&device.kernel(debugged(TREE).define("REACH", "half_"))?, one(), &mut sum)?;
        assert_eq!(stream.download(&sum)?, [2016]);
        let _ = stream.launch(&device.kernel(debugged(TREE).define("REACH", 64))?, one(), &mut sum);
        match stream.recover()? {
            Some(Error::CheckFailed { kernel, location, report }) => {
                assert!(
                    kernel == "k.comp"
                        && location == at("k.comp", 6)
                        && report.contains("data race"),
                    "{location}: {report}"
                )
            }
            other => assert!(
                other.is_none() && std::env::var_os("GRIDSYNC_TEST_LAYER_SEES_RACES").is_none(),
                "{other:?}"
            ),
        }
        Ok(())
    })
}

const REACHES: &str = "#extension GL_EXT_buffer_reference : require
    layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint words[]; };
    layout(push_constant) uniform P { Words to; uint at; };
    void main() { to.words[at] += 1; }";

#[test]
fn a_stray_pointer_is_found_if_the_layer_checks_kernels() -> Outcome {
    on_own_device(DeviceOptions::checked, |device, stream| {
        // SAFETY: it stays within its buffer, unless the layer is known to be there to stop it.
        let source = unsafe { debugged(REACHES).unchecked() };
        let Some(kernel) = kernel_needing(device, &[Feature::Pointers], source)? else {
            return Ok(());
        };
        let mut words = stream.zeros::<u32>(2)?;
        stream.launch(&kernel, one(), (&mut words, 1u32))?;
        // A GPU may be shared, so it is not put at risk of a fault.
        if is_software(device) && std::env::var_os("GRIDSYNC_TEST_LAYER_SEES_RACES").is_some() {
            let _ = stream.launch(&kernel, one(), (&mut words, 1u32 << 28));
            let failure = stream.recover()?;
            let Some(Error::CheckFailed { location, report, .. }) = &failure else {
                panic!("{failure:?}")
            };
            assert!(*location == at("k.comp", 5) && report.contains("ut of bounds"), "{failure:?}");
        }
        assert_eq!(stream.download(&words)?, [0, 1]);
        Ok(())
    })
}

#[test]
fn the_library_s_own_code_passes_its_checks() -> Outcome {
    on_own_device(DeviceOptions::checked, |device, stream| {
        let finder = device.kernel(glsl(
            "#include <gridsync/append.glsl>
             #include <gridsync/last_workgroup.glsl>
             layout(local_size_x = 64) in;
             GS_LIST(0, uint, found)
             void main() { found_append(gl_GlobalInvocationID.x); if (gs_last_workgroup() && gl_LocalInvocationIndex == 0) found_append(1); }",
        ))?;
        let (mut found, mut odd, mut count) =
            (stream.append_list::<u32>(321)?, stream.zeros::<u32>(321)?, stream.zeros::<u32>(1)?);
        let is_odd =
            device.predicate("#define Element uint\nbool keep(uint x) { return x % 2 == 1; }")?;
        stream.replay(&device.capture(|| {
            stream.launch(&finder, Grid::groups(5), &mut found)?;
            stream.select(&is_odd, &found, &mut odd, &mut count)
        })?)?;
        assert_eq!(stream.reduce_to_host(Reduce::Sum, odd.view().up_to(&count))?, 160 * 160 + 1);
        Ok(())
    })
}

#[test]
fn a_serial_device_has_one_queue_and_ends_each_command_within_its_call() -> Outcome {
    on_own_device(DeviceOptions::serial, |device, stream| {
        assert_eq!((device.info().compute_queues, device.info().transfer_queues), (1, 0));
        let (add, mut values) = (add_kernel(device)?, stream.zeros::<u32>(1 << 20)?);
        for _ in 0..20 {
            stream.launch(&add, Grid::threads(1 << 20), (&mut values, 1u32))?;
            assert!(stream.record()?.is_complete()?);
        }
        // Held work cannot be waited for, since its callback may be waiting for this thread.
        let gate = Gate::close(stream)?;
        stream.launch(&add, one(), (&mut values, 1u32))?;
        drop(gate);
        assert_eq!(stream.download(values.slice(63..65)?)?, [21, 20]);
        Ok(())
    })
}
