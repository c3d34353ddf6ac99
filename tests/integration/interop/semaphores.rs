//! Timeline semaphores between streams and the application's submissions.

use gridsync::interop::ash::vk::{self, BufferUsageFlags as Usage};
use gridsync::*;

use super::application::*;
use crate::harness::*;

#[test]
fn a_stream_and_the_application_take_turns() -> Outcome {
    in_application(|application, stream| {
        let (device, raw_device) = (&application.compute, &application.vulkan.device);
        let (add, other, len, rounds) =
            (add_kernel(device)?, device.stream()?, scaled(device, 1000, 1 << 20), 20);
        let (mut ours, mut theirs) = (
            stream.zeros::<u32>(len)?,
            application.buffer::<u32>(len, Usage::STORAGE_BUFFER | Usage::TRANSFER_DST)?,
        );
        let mut ty =
            vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        // SAFETY: it is destroyed below, after all work.
        let raw = unsafe {
            raw_device
                .create_semaphore(&vk::SemaphoreCreateInfo::default().push_next(&mut ty), None)
        }?;
        // SAFETY: as above, and the two sides signal in turn.
        let (turn, mut submissions) = (unsafe { device.wrap_semaphore(raw, ()) }?, Vec::new());
        for round in 0..rounds {
            // The signal must wait for this, and must still be submitted before the application's wait.
            other.callback(|_| std::thread::yield_now())?;
            other.launch(&add, Grid::threads(len), (&mut ours, 1u32))?;
            stream.signal_semaphore(&turn, 2 * round + 1, (&ours, &mut theirs))?;
            let (commands, region) =
                (application.begin(), vk::BufferCopy::default().size(4 * len as u64));
            // SAFETY: both buffers are that long, and outlive the submission.
            unsafe {
                raw_device.cmd_copy_buffer(
                    commands,
                    ours.view().raw().0,
                    theirs.view().raw().0,
                    &[region],
                )
            };
            submissions
                .push(application.submit(commands, Some((raw, [2 * round + 1, 2 * round + 2]))));
            stream.wait_semaphore(&turn, 2 * round + 2, (&ours, &mut theirs))?;
            other.launch(&add, Grid::threads(len), (&mut theirs, 1u32))?;
            other.copy(&theirs, &mut ours)?;
        }
        assert_same(&stream.download(&ours)?, &vec![2 * rounds as u32; len], "turns");
        drop(submissions);
        assert_eq!(turn.value()?, 2 * rounds);
        // SAFETY: all work has ended.
        unsafe { raw_device.destroy_semaphore(raw, None) };
        Ok(())
    })
}

#[test]
fn signals_from_any_stream_run_in_order_and_must_rise() -> Outcome {
    on_own_device(
        |options| options,
        |device, stream| {
            let (turn, other, mut long) =
                (device.semaphore()?, device.stream()?, stream.zeros::<u32>(1 << 22)?);
            for value in (1..20).step_by(2) {
                stream.fill(&mut long, 1)?;
                stream.signal_semaphore(&turn, value, ())?;
                other.signal_semaphore(&turn, value + 1, ())?;
            }
            stream.wait_semaphore(&turn, 20, ())?;
            stream.synchronize()?;
            assert_eq!(turn.value()?, 20);

            assert_error(stream.signal_semaphore(&turn, 20, ()), &["20 after 20", "must rise"]);
            assert_error(
                stream.wait_semaphore(&turn, u64::MAX, ()),
                &["rise in a semaphore's value", "over the limit"],
            );
            assert_error(stream.signal_semaphore(&turn, 21, 5u32), &["only buffers", "u32"]);
            assert_error(
                device.capture(|| stream.wait_semaphore(&turn, 1, ())),
                &["cannot be captured"],
            );
            on_device(|_, elsewhere| {
                assert_error(elsewhere.wait_semaphore(&turn, 1, ()), &["another device"]);
                Ok(())
            })?;
            #[cfg(unix)]
            {
                assert_error(turn.export(), &["Device::shared_semaphore"]);
                match device.info().has(Feature::SharedSemaphores) {
                    true => drop(device.shared_semaphore()?.export()?),
                    false => assert_error(
                        device.shared_semaphore(),
                        &["sharing a semaphore", "not available"],
                    ),
                }
            }
            Ok(())
        },
    )
}
