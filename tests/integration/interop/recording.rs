//! Stream calls in the application's command buffers.

use std::collections::VecDeque;
use std::sync::mpsc;

use gridsync::interop::BufferUse;
use gridsync::interop::ash::vk::{self, BufferUsageFlags as Usage};
use gridsync::*;

use super::application::*;
use crate::harness::*;

#[test]
fn the_commands_stand_between_the_applications_own() -> Outcome {
    in_application(|application, stream| {
        let (device, raw_device) = (&application.compute, &application.vulkan.device);
        let (add, len) = (add_kernel(device)?, scaled(device, 1000, 1 << 22));
        let usage = Usage::STORAGE_BUFFER | Usage::TRANSFER_SRC | Usage::TRANSFER_DST;
        let (mut values, copy) =
            (application.buffer::<u32>(len, usage)?, stream.zeros::<u32>(len)?);
        let (commands, (from, _), (to, _)) =
            (application.begin(), values.view().raw(), copy.view().raw());
        let transfer = |access| BufferUse { stages: vk::PipelineStageFlags2::ALL_TRANSFER, access };
        let (before, after) =
            (transfer(vk::AccessFlags2::TRANSFER_WRITE), transfer(vk::AccessFlags2::TRANSFER_READ));
        // SAFETY: the buffer is recording, is submitted once, and is waited for before anything is dropped.
        let recorded = unsafe {
            raw_device.cmd_fill_buffer(commands, from, 0, vk::WHOLE_SIZE, 40);
            let first = device.record_into(commands, before, after, || {
                stream.launch(&add, Grid::threads(len), (&mut values, 2u32))
            })?;
            raw_device.cmd_copy_buffer(
                commands,
                from,
                to,
                &[vk::BufferCopy::default().size(4 * len as u64)],
            );
            [
                first,
                device.record_into(commands, BufferUse::ANY, BufferUse::NONE, || {
                    stream.fill(&mut values, 7)
                })?,
            ]
        };
        drop(application.submit(commands, None));
        recorded.into_iter().try_for_each(interop::Recorded::retire)?;
        assert_same(&stream.download(&copy)?, &vec![42; len], "the copy");
        assert_same(&stream.download(&values)?, &vec![7; len], "the fill");
        Ok(())
    })
}

#[test]
fn frames_in_flight_match_the_cpu_and_allocate_nothing_once_warm() -> Outcome {
    for hidden in [&[][..], &[Feature::PushDescriptors, Feature::MappableMemory, Feature::Pointers]]
    {
        let hide = |options| hidden.iter().copied().fold(options, DeviceOptions::hide);
        in_application_with(Chain::ByExtension, hide, |application, stream| {
            let (device, other) = (&application.compute, application.compute.stream()?);
            let (add, len, frames) =
                (add_kernel(device)?, scaled(device, 3001, 700_001), scaled(device, 12, 60));
            let mut results: Vec<_> = (0..frames)
                .map(|_| application.buffer::<u32>(len, Usage::STORAGE_BUFFER))
                .collect::<Result<_>>()?;
            let (mut in_flight, mut warm) = (VecDeque::new(), 0);
            for (frame, result) in (0..).zip(&mut results) {
                in_flight.truncate(2);
                warm = if frame == 8 { device.allocations() } else { warm };
                let (keys, flags) = (
                    random::<u32>(frame, len),
                    Vec::from_iter(random::<u32>(frame + 99, len).iter().map(|flag| flag % 2)),
                );
                in_flight.push_front(application.frame(|| {
                    let (keys, flags, mut count) =
                        (stream.upload(&keys)?, other.upload(&flags)?, stream.zeros::<u32>(1)?);
                    stream.select(Keep::flagged(&flags), &keys, &mut *result, &mut count)?;
                    other.sort_in_place(Sort::ASCENDING, result.view_mut().up_to(&count))?;
                    stream.launch_indirect(
                        &add,
                        Indirect::groups(&stream.upload(&[1u32])?),
                        (&mut *result, 1u32),
                    )
                })?);
            }
            assert_eq!(device.allocations(), warm);
            for (frame, result) in (0..).zip(&results) {
                let kept = random::<u32>(frame, len)
                    .into_iter()
                    .zip(random::<u32>(frame + 99, len))
                    .filter(|(_, flag)| flag % 2 == 1);
                let mut expected: Vec<u32> = kept.map(|(key, _)| key).collect();
                expected.sort_unstable();
                expected.resize(len, 0);
                expected[..64].iter_mut().for_each(|key| *key += 1);
                assert_same(&stream.download(result)?, &expected, frame);
            }
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn branches_graphs_images_and_grid_loops_are_recorded_and_nothing_runs_early() -> Outcome {
    in_application(|application, stream| {
        let (device, one) = (&application.compute, Grid::groups(1));
        let pass_left = device.kernel(glsl(
            "#define GS_MAILBOX_WORDS 1
             #include <gridsync/grid_loop.glsl>
             layout(binding = 0) buffer Ring { uint ring[]; };
             uint held;
             void gs_begin() { held = ring[gs_tile()]; gs_send(0, held); }
             void gs_phase(uint phase) { held = gs_receive((gs_tile() + 1) % gs_tiles(), 0); gs_send(0, held); }
             void gs_end() { ring[gs_tile()] = held; }",
        ))?;
        let (add, mut passing) =
            (add_kernel(device)?, stream.grid_loop(&pass_left, Grid::groups(3))?);
        let (mut ring, mut x, mut pinned) =
            (stream.upload(&[1u32, 2, 3])?, stream.zeros::<u32>(1)?, device.pinned::<u32>(1)?);
        let graph = device.capture(|| stream.launch(&add, one, (&mut x, 1u32)))?;
        let mut calls = || {
            stream.replay(&graph)?;
            let branch = stream.branch(&x)?;
            branch.then(|| stream.launch(&add, Grid::groups(10_000), (&mut x, 10u32)))?;
            branch.otherwise(|| stream.launch(&add, one, (&mut x, 100u32)))?;
            let mut image = stream.image([1, 1], Format::R32Uint)?;
            stream.copy_to_image(&x, &mut image)?;
            stream.copy_from_image(&image, &mut pinned)?;
            stream.run_loop(&mut passing, 100, &mut ring).map(drop)
        };
        application.run(&mut calls)?;
        application.run(&mut calls)?;
        assert_error(
            application.run(|| {
                stream.run_if(&x, || stream.run_loop(&mut passing, 1, &mut ring).map(drop))
            }),
            &["is in an if node"],
        );
        assert_eq!((pinned.read()?[0], stream.download(&ring)?), (22, vec![3, 1, 2]));
        stream.run_loop(&mut passing, 1, &mut ring)?;
        assert_eq!(stream.download(&ring)?, [1, 2, 3]);

        // SAFETY: the buffer is never submitted.
        drop(unsafe {
            device.record_into(application.begin(), BufferUse::NONE, BufferUse::NONE, || {
                stream.replay(&graph)
            })
        }?);
        assert_eq!(stream.download(&x)?, [22]);
        Ok(())
    })
}

#[test]
fn frames_of_many_uniform_values_allocate_nothing_once_warm() -> Outcome {
    in_application(|application, stream| {
        let (device, mut x) = (&application.compute, stream.zeros::<u32>(1)?);
        let add = device.kernel(glsl("layout(binding = 0) buffer X { uint x; }; layout(binding = 1) uniform U { uint amount; }; void main() { x += amount; }"))?;
        let (mut in_flight, mut warm) = (VecDeque::new(), 0);
        for frame in 0..8 {
            in_flight.truncate(2);
            warm = if frame == 4 { device.allocations() } else { warm };
            in_flight.push_front(application.frame(|| {
                (0..300u32)
                    .try_for_each(|amount| stream.launch(&add, Grid::groups(1), (&mut x, amount)))
            })?);
        }
        assert_eq!((device.allocations(), stream.download(&x)?), (warm, vec![8 * 300 * 299 / 2]));
        Ok(())
    })
}

#[test]
fn a_buffer_that_a_skipped_branch_makes_has_its_contents() -> Outcome {
    in_application(|application, stream| {
        let (never, twos, mut made) = (stream.zeros::<u32>(1)?, vec![2u32; 100_000], None);
        drop([stream.upload(&vec![7u32; twos.len()])?, stream.upload(&vec![7u32; twos.len()])?]);
        stream.synchronize()?;
        application.run(|| {
            stream.run_if(&never, || {
                made = Some((stream.zeros::<u32>(twos.len())?, stream.upload(&twos)?));
                Ok(())
            })
        })?;
        let (zeroed, uploaded) = made.unwrap();
        assert_same(&stream.download(&zeroed)?, &vec![0; twos.len()], "zeros");
        assert_same(&stream.download(&uploaded)?, &twos, "upload");
        Ok(())
    })
}

#[test]
fn a_frame_can_be_dropped_while_a_stream_waits_for_the_queue() -> Outcome {
    in_application(|application, stream| {
        let (add, mut x) = (add_kernel(&application.compute)?, stream.zeros::<u32>(1)?);
        let mut launch = || stream.launch(&add, Grid::groups(1), (&mut x, 1u32));
        let ((submission, recorded), gate) =
            (application.frame(&mut launch)?, Gate::close(stream)?);
        drop(submission);
        launch()?;
        application.compute.with_queue(|| {
            drop(gate);
            std::thread::sleep(std::time::Duration::from_millis(50));
            drop(recorded);
        })?;
        assert_eq!(stream.download(&x)?, [2]);
        Ok(())
    })
}

#[test]
fn retiring_reports_faults_and_prints_and_leaves_the_state_clean() -> Outcome {
    let (printer, printed) = mpsc::channel();
    let print = |options: DeviceOptions| {
        options.print_to(move |line| printer.send(line.to_owned()).unwrap())
    };
    in_application_with(Chain::ByVersion, print, |application, stream| {
        let picky = application.compute.kernel(glsl(
            "#include <gridsync/debug.glsl>
             #include <gridsync/last_workgroup.glsl>
             layout(push_constant) uniform P { uint given; };
             void main() { gs_assert(given != 13); if (gs_last_workgroup()) gs_printf(\"%u\", given); }",
        ))?;
        let launch = |given: [u32; 2]| {
            application.run(|| {
                given
                    .into_iter()
                    .try_for_each(|given| stream.launch(&picky, Grid::groups(9), given))
            })
        };
        assert_error(launch([13, 13]), &["kernel:5", "assertion"]);
        printed.try_iter().for_each(drop);
        launch([1, 2])?;
        assert_eq!(Vec::from_iter(printed.try_iter()), ["1", "2"]);
        Ok(())
    })
}

#[test]
fn what_needs_the_host_is_refused() -> Outcome {
    in_application(|application, stream| {
        let (device, mut again, event) =
            (&application.compute, stream.zeros::<u32>(1)?, stream.record()?);
        let stopping = device.kernel(glsl(
            "#define GS_STOP_WHEN is_done\n#include <gridsync/grid_loop.glsl>
             bool is_done() { return true; } void gs_begin() {} void gs_phase(uint phase) {} void gs_end() {}",
        ))?;
        let mut stopping = stream.grid_loop(&stopping, Grid::groups(1))?;
        assert_error(application.run(|| stream.download(&again).map(drop)), &["a download"]);
        assert_error(
            application.run(|| stream.wait(&event)),
            &["an event from outside", "needs the host"],
        );
        assert_error(
            application.run(|| stream.run_loop(&mut stopping, 1, ()).map(drop)),
            &["grid loop that can stop"],
        );
        assert_error(
            application
                .run(|| stream.do_while(&mut again, 1, |again| stream.fill(again, 0)).map(drop)),
            &["a while node"],
        );
        Ok(application.run(|| Ok(()))?)
    })
}
