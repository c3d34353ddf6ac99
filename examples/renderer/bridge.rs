//! One Vulkan device for wgpu and gridsync. This is all that any wgpu application needs to copy.

use anyhow::{Context, Result, ensure};
use gridsync::interop::ash::vk;
use gridsync::interop::{BufferUse, Recorded};
use gridsync::{Buffer, Device, DeviceOptions, Pod};
use wgpu::hal::api::Vulkan;

pub struct Bridge {
    pub compute: Device,
    pub device: wgpu::Device,
    queue: wgpu::Queue,
}

const NOT_VULKAN: &str = "wgpu is not on Vulkan";

/// `WGPU_VALIDATION=1` turns the validation layer on.
pub fn adapter_named(name: &str) -> Option<wgpu::Adapter> {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        backends: wgpu::Backends::VULKAN,
        flags: wgpu::InstanceFlags::empty().with_env(),
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    });
    let adapters = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::VULKAN));
    adapters.into_iter().find(|adapter| adapter.get_info().name == name)
}

impl Bridge {
    /// wgpu opens a device as it always does, but with gridsync's needs added to its own.
    pub fn open(adapter: &wgpu::Adapter) -> Result<Self> {
        let (wanted, priorities) = (wgpu::DeviceDescriptor::default(), [1.0]);
        let features = wanted.required_features;
        // SAFETY: the handles are all of wgpu's adapter, and the device is made with what each side asks for. gridsync
        // holds a clone of wgpu's device, and the queue is used only in `submit`.
        unsafe {
            let hal = adapter.as_hal::<Vulkan>().context(NOT_VULKAN)?;
            let (shared, physical) = (hal.shared_instance(), hal.raw_physical_device());
            ensure!(
                shared.instance_api_version() >= vk::API_VERSION_1_3,
                "the loader is older than Vulkan 1.3"
            );
            let needs = DeviceOptions::from_env()?.requirements(
                shared.entry(),
                shared.raw_instance(),
                physical,
            )?;

            let extensions = hal.required_device_extensions(features);
            let names: Vec<_> = extensions.iter().map(|name| name.as_ptr()).collect();
            let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&priorities)];
            let info = vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_extension_names(&names);
            let mut chain = hal.physical_device_features(&extensions, features);
            let raw = needs.enable(chain.add_to_device_create(info), |info| {
                shared.raw_instance().create_device(physical, info, None)
            })?;

            let opened = hal.device_from_raw(
                raw.clone(),
                None,
                &extensions,
                features,
                &wanted.required_limits,
                &wanted.memory_hints,
                0,
                0,
            )?;
            let (device, queue) = adapter.create_device_from_hal(opened, &wanted)?;
            Ok(Self { compute: needs.adopt(&raw, 0, 0, device.clone())?, device, queue })
        }
    }

    /// A buffer of wgpu's, and the same as one of gridsync's.
    pub fn buffer<T: Pod>(
        &self,
        len: usize,
        usage: wgpu::BufferUsages,
    ) -> Result<(wgpu::Buffer, Buffer<T>)> {
        let usage = usage | wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_DST;
        let size = (len * size_of::<T>()) as u64;
        let buffer = self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: false,
        });
        // wgpu would otherwise zero it on its own first use, over whatever gridsync had written.
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.clear_buffer(&buffer, 0, None);
        self.wait_for(self.submit([encoder])?)?;
        // SAFETY: the buffer is of this device, is that long and was just cleared. gridsync holds a clone of it.
        let wrapped = unsafe {
            let raw = buffer.as_hal::<Vulkan>().context(NOT_VULKAN)?.raw_handle();
            self.compute.wrap_buffer(raw, len, vk::BufferUsageFlags::STORAGE_BUFFER, buffer.clone())
        }?;
        Ok((buffer, wrapped))
    }

    /// An encoder of stream calls, between one frame's draws and the next's. wgpu lets it have no other commands.
    ///
    /// # Safety
    ///
    /// As for [`Device::record_into`].
    pub unsafe fn record(
        &self,
        calls: impl FnOnce() -> gridsync::Result<()>,
    ) -> Result<(wgpu::CommandEncoder, Recorded)> {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        // SAFETY: a new encoder is recording, outside any pass. The caller vouches for the rest.
        let recorded = unsafe {
            encoder.as_hal_mut::<Vulkan, _, _>(|hal| {
                hal.map(|hal| {
                    self.compute.record_into(
                        hal.raw_handle(),
                        BufferUse::DRAW,
                        BufferUse::DRAW,
                        calls,
                    )
                })
            })
        };
        Ok((encoder, recorded.context(NOT_VULKAN)??))
    }

    pub fn submit<const N: usize>(
        &self,
        encoders: [wgpu::CommandEncoder; N],
    ) -> Result<wgpu::SubmissionIndex> {
        let commands = encoders.map(wgpu::CommandEncoder::finish);
        self.compute.with_queue(|| self.queue.submit(commands))?.context("wgpu submitted nothing")
    }

    pub fn wait_for(&self, submission: wgpu::SubmissionIndex) -> Result<()> {
        self.device
            .poll(wgpu::PollType::Wait { submission_index: Some(submission), timeout: None })?;
        Ok(())
    }
}
