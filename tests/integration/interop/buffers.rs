//! The application's buffers, and buffers that are shared by file descriptor.

use gridsync::interop::ash::vk::{self, BufferUsageFlags as Usage};
use gridsync::*;

use super::application::*;
use crate::harness::*;

#[test]
fn a_buffer_that_is_only_for_storage_serves_streams_and_primitives() -> Outcome {
    in_application_with(
        Chain::ByVersion,
        |options| options,
        |application, stream| {
            let (device, len) = (&application.compute, 300_007);
            assert_eq!((device.info().compute_queues, device.info().transfer_queues), (1, 0));
            let (mut keys, mut expected) =
                (application.buffer::<u32>(len, Usage::STORAGE_BUFFER)?, random::<u32>(1, len));
            stream.upload_into(&expected, &mut keys)?;
            stream.sort_in_place(Sort::ASCENDING, &mut keys)?;
            expected.sort_unstable();
            assert_same(&stream.download(&keys)?, &expected, "sorted");
            assert_eq!(stream.reduce_to_host(Reduce::Max, &keys)?, expected[len - 1]);

            let read_uniform = device.kernel(glsl(
            "layout(binding = 0) uniform U { uint first; }; layout(binding = 1) buffer B { uint seen; };
             void main() { seen = first; }",
        ))?;
            let (mut seen, mut image) =
                (stream.zeros::<u32>(1)?, stream.image([2, 1], Format::R32Uint)?);
            stream.launch(&read_uniform, Grid::groups(1), (&keys, &mut seen))?;
            stream.copy_to_image(keys.slice(..2)?, &mut image)?;
            assert_eq!(
                (stream.download(&seen)?, stream.download_image::<u32>(&image)?),
                (expected[..1].to_vec(), expected[..2].to_vec())
            );

            assert_eq!(keys.view().address(), None);
            assert_error(
                stream.fill(keys.view_mut().cast::<u8>()?.slice(1..3)?, 0),
                &["lacks the usage TRANSFER"],
            );
            assert_error(
                application.buffer::<u32>(1, Usage::VERTEX_BUFFER),
                &["lacks the usage STORAGE_BUFFER"],
            );
            Ok(())
        },
    )
}

#[test]
fn a_device_of_gridsyncs_own_wraps_nothing() -> Outcome {
    on_device(|device, _| {
        // SAFETY: it is refused before the handle is looked at.
        assert_error(
            unsafe { device.wrap_buffer::<u32>(vk::Buffer::null(), 1, Usage::STORAGE_BUFFER, ()) },
            &["Requirements::adopt"],
        );
        assert_error(
            DeviceOptions::from_env()?.select(Selector::Uuid([0xab; 16])).open(),
            &["UUID abab"],
        );
        assert_eq!(
            DeviceOptions::from_env()?
                .select(Selector::Uuid(device.info().uuid))
                .open()?
                .info()
                .name,
            device.info().name
        );
        Ok(())
    })
}

#[cfg(unix)]
#[test]
fn another_device_imports_a_shared_buffer() -> Outcome {
    use std::os::fd::IntoRawFd;
    on_device(|device, stream| {
        assert_error(stream.zeros::<u32>(1)?.export(), &["Stream::shared_zeros"]);
        if !device.info().has(Feature::SharedBuffers) {
            assert_error(stream.shared_zeros::<u32>(1), &["sharing a buffer", "not available"]);
            return Ok(());
        }
        let (mut shared, turn) = (stream.shared_zeros::<u32>(1024)?, device.semaphore()?);
        stream.launch(&add_kernel(device)?, Grid::threads(1024), (&mut shared, 5u32))?;
        stream.signal_semaphore(&turn, 1, &mut shared)?;
        stream.synchronize()?;
        in_application(|application, theirs| {
            let (memory, raw_device) = (shared.export()?, &application.vulkan.device);
            let kind = vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD;
            let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(kind);
            let mut import =
                vk::ImportMemoryFdInfoKHR::default().handle_type(kind).fd(memory.fd.into_raw_fd());
            // SAFETY: the memory is imported as it was exported, on the same physical device, and `Allocation` keeps it.
            let mut imported = unsafe {
                let raw = raw_device.create_buffer(
                    &vk::BufferCreateInfo::default()
                        .size(4096)
                        .usage(Usage::STORAGE_BUFFER)
                        .push_next(&mut external),
                    None,
                )?;
                let info = vk::MemoryAllocateInfo::default()
                    .allocation_size(memory.bytes)
                    .memory_type_index(memory.memory_type);
                let memory = raw_device.allocate_memory(&info.push_next(&mut import), None)?;
                raw_device.bind_buffer_memory(raw, memory, 0)?;
                application.compute.wrap_buffer::<u32>(
                    raw,
                    1024,
                    Usage::STORAGE_BUFFER,
                    Allocation(application.vulkan.clone(), raw, memory),
                )?
            };
            Ok(theirs.launch(
                &add_kernel(&application.compute)?,
                Grid::threads(1024),
                (&mut imported, 2u32),
            )?)
        })?;
        stream.wait_semaphore(&turn, 1, &mut shared)?;
        assert_same(&stream.download(&shared)?, &[7; 1024], "both additions");
        Ok(())
    })
}
