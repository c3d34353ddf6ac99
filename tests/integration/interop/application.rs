//! A small Vulkan application that gives gridsync its device.

use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use gridsync::interop::ash::{self, ext, vk};
use gridsync::interop::{BufferUse, Recorded};
use gridsync::*;

use crate::harness::{Outcome, PATIENCE, is_validated};

/// What the application owns. Dropping it fails the test if the validation layer has said anything.
pub struct Vulkan {
    entry: ash::Entry,
    pub instance: ash::Instance,
    messenger: vk::DebugUtilsMessengerEXT,
    messages: Box<Mutex<Vec<String>>>,
    physical: vk::PhysicalDevice,
    pub device: ash::Device,
    queue: vk::Queue,
    pool: vk::CommandPool,
}

pub struct Application {
    pub compute: Device,
    pub vulkan: Arc<Vulkan>,
}

unsafe extern "system" fn note(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    messages: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: the layer passes valid data, and the pointer that it was given.
    let (message, messages) =
        unsafe { ((*data).message_as_c_str(), &*messages.cast::<Mutex<Vec<String>>>()) };
    messages.lock().unwrap().push(message.unwrap_or_default().to_string_lossy().into_owned());
    vk::FALSE
}

/// How the application's own chain states its features.
#[derive(Clone, Copy)]
pub enum Chain {
    ByVersion,
    ByExtension,
}

impl Application {
    fn open(chain: Chain, options: DeviceOptions) -> anyhow::Result<Self> {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let (_turn, chosen) = (ONE_AT_A_TIME.lock(), options.open()?.info().clone());
        // SAFETY: each call is given live handles, and structs that outlive it. `Vulkan` keeps them all for gridsync.
        unsafe {
            let entry = ash::Entry::load()?;
            std::mem::forget(entry.clone());
            let about = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
            let checks = [vk::ValidationFeatureEnableEXT::SYNCHRONIZATION_VALIDATION];
            let mut checks =
                vk::ValidationFeaturesEXT::default().enabled_validation_features(&checks);
            let (layers, extensions) = (
                [c"VK_LAYER_KHRONOS_validation".as_ptr()],
                [ext::debug_utils::NAME.as_ptr(), ext::validation_features::NAME.as_ptr()],
            );
            let info = vk::InstanceCreateInfo::default().application_info(&about);
            let info = match is_validated() {
                true => info
                    .enabled_layer_names(&layers)
                    .enabled_extension_names(&extensions)
                    .push_next(&mut checks),
                false => info.enabled_extension_names(&extensions[..1]),
            };
            let (instance, messages) =
                (entry.create_instance(&info, None)?, Box::<Mutex<Vec<String>>>::default());
            let listen = vk::DebugUtilsMessengerCreateInfoEXT::default()
                .message_severity(
                    vk::DebugUtilsMessageSeverityFlagsEXT::ERROR
                        | vk::DebugUtilsMessageSeverityFlagsEXT::WARNING,
                )
                .message_type(vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION)
                .pfn_user_callback(Some(note))
                .user_data(std::ptr::from_ref(&*messages).cast_mut().cast());
            let messenger = ext::debug_utils::Instance::new(&entry, &instance)
                .create_debug_utils_messenger(&listen, None)?;

            let physical = instance.enumerate_physical_devices()?[chosen.index];
            let needs = options.requirements(&entry, &instance, physical)?;
            assert!(
                needs.info().uuid == chosen.uuid
                    && needs.features().contains(&"timeline_semaphore")
            );
            let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
            let (info, core) = (
                vk::DeviceCreateInfo::default().queue_create_infos(&queues),
                vk::PhysicalDeviceFeatures::default().full_draw_index_uint32(true),
            );
            let (mut second, mut version) = (
                vk::PhysicalDeviceFeatures2::default().features(core),
                vk::PhysicalDeviceVulkan12Features::default().imageless_framebuffer(true),
            );
            let (mut known, mut other) = (
                vk::PhysicalDeviceVulkanMemoryModelFeatures::default(),
                vk::PhysicalDeviceImagelessFramebufferFeatures::default()
                    .imageless_framebuffer(true),
            );
            let info = match chain {
                Chain::ByVersion => info.push_next(&mut second).push_next(&mut version),
                Chain::ByExtension => {
                    info.enabled_features(&core).push_next(&mut known).push_next(&mut other)
                }
            };
            let device = needs.enable(info, |info| instance.create_device(physical, info, None))?;
            assert_eq!(version.vulkan_memory_model + known.vulkan_memory_model, vk::TRUE);

            let (queue, pool) = (
                device.get_device_queue(0, 0),
                device.create_command_pool(&Default::default(), None)?,
            );
            let vulkan = Arc::new(Vulkan {
                entry,
                instance,
                messenger,
                messages,
                physical,
                device,
                queue,
                pool,
            });
            Ok(Self { compute: needs.adopt(&vulkan.device, 0, 0, vulkan.clone())?, vulkan })
        }
    }

    /// A buffer of the application's that holds zeros, and has no device address.
    pub fn buffer<T: Pod>(&self, len: usize, usage: vk::BufferUsageFlags) -> Result<Buffer<T>> {
        let Vulkan { instance, physical, device, .. } = &*self.vulkan;
        // SAFETY: the buffer is bound to zeroed memory of its own, which `Allocation` keeps.
        unsafe {
            let raw = device
                .create_buffer(
                    &vk::BufferCreateInfo::default()
                        .size((len * size_of::<T>()) as u64)
                        .usage(usage),
                    None,
                )
                .unwrap();
            let (needs, types) = (
                device.get_buffer_memory_requirements(raw),
                instance.get_physical_device_memory_properties(*physical).memory_types,
            );
            let is_mappable = |&ty: &u32| {
                needs.memory_type_bits >> ty & 1 == 1
                    && types[ty as usize]
                        .property_flags
                        .contains(vk::MemoryPropertyFlags::HOST_COHERENT)
            };
            let info = vk::MemoryAllocateInfo::default()
                .allocation_size(needs.size)
                .memory_type_index((0..32).rfind(is_mappable).unwrap());
            let memory = device.allocate_memory(&info, None).unwrap();
            device
                .map_memory(memory, 0, needs.size, Default::default())
                .unwrap()
                .write_bytes(0, needs.size as usize);
            device.bind_buffer_memory(raw, memory, 0).unwrap();
            self.compute.wrap_buffer(raw, len, usage, Allocation(self.vulkan.clone(), raw, memory))
        }
    }

    pub fn begin(&self) -> vk::CommandBuffer {
        let info = vk::CommandBufferAllocateInfo::default()
            .command_pool(self.vulkan.pool)
            .command_buffer_count(1);
        // SAFETY: only the test's own thread uses the pool.
        unsafe {
            let commands = self.vulkan.device.allocate_command_buffers(&info).unwrap()[0];
            self.vulkan.device.begin_command_buffer(commands, &Default::default()).unwrap();
            commands
        }
    }

    /// Ends and submits a command buffer, between a wait and a signal if there are any.
    pub fn submit(
        &self,
        commands: vk::CommandBuffer,
        timeline: Option<(vk::Semaphore, [u64; 2])>,
    ) -> Submission<'_> {
        let Vulkan { device, queue, .. } = &*self.vulkan;
        let [waits, signals] = [0, 1].map(|side| {
            timeline.map(|(raw, values)| {
                vk::SemaphoreSubmitInfo::default()
                    .semaphore(raw)
                    .value(values[side])
                    .stage_mask(vk::PipelineStageFlags2::ALL_COMMANDS)
            })
        });
        let buffers = [vk::CommandBufferSubmitInfo::default().command_buffer(commands)];
        let info = vk::SubmitInfo2::default()
            .wait_semaphore_infos(waits.as_slice())
            .command_buffer_infos(&buffers)
            .signal_semaphore_infos(signals.as_slice());
        // SAFETY: the buffer is recording, and the queue is lent.
        unsafe {
            device.end_command_buffer(commands).unwrap();
            let fence = device.create_fence(&Default::default(), None).unwrap();
            self.compute
                .with_queue(|| device.queue_submit2(*queue, &[info], fence))
                .unwrap()
                .unwrap();
            Submission(self, fence)
        }
    }

    /// A frame of nothing but these calls. Its submission is dropped first.
    pub fn frame(&self, calls: impl FnOnce() -> Result<()>) -> Result<(Submission<'_>, Recorded)> {
        let commands = self.begin();
        // SAFETY: the buffer is submitted at once, and the guard outlives the wait for it.
        let recorded =
            unsafe { self.compute.record_into(commands, BufferUse::NONE, BufferUse::NONE, calls) }?;
        Ok((self.submit(commands, None), recorded))
    }

    pub fn run(&self, calls: impl FnOnce() -> Result<()>) -> Result<()> {
        let (submission, recorded) = self.frame(calls)?;
        drop(submission);
        recorded.retire()
    }
}

/// Dropping it waits for it.
pub struct Submission<'a>(&'a Application, vk::Fence);

impl Drop for Submission<'_> {
    fn drop(&mut self) {
        let device = &self.0.vulkan.device;
        // SAFETY: the fence is destroyed once it has been signalled. An old layer lets only one thread wait at a time.
        let wait = || unsafe {
            device.wait_for_fences(&[self.1], true, PATIENCE.as_nanos() as u64).unwrap();
            device.destroy_fence(self.1, None);
        };
        self.0.compute.with_queue(wait).unwrap();
    }
}

pub struct Allocation(pub Arc<Vulkan>, pub vk::Buffer, pub vk::DeviceMemory);

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: gridsync drops it once no work uses it.
        unsafe {
            self.0.device.destroy_buffer(self.1, None);
            self.0.device.free_memory(self.2, None);
        }
    }
}

impl Drop for Vulkan {
    fn drop(&mut self) {
        // SAFETY: gridsync has finished with the device, and every submission was waited for.
        unsafe {
            self.device.destroy_command_pool(self.pool, None);
            self.device.destroy_device(None);
            ext::debug_utils::Instance::new(&self.entry, &self.instance)
                .destroy_debug_utils_messenger(self.messenger, None);
            self.instance.destroy_instance(None);
        }
        let messages = self.messages.get_mut().unwrap();
        assert!(
            messages.is_empty() || std::thread::panicking(),
            "{} validation messages, first: {}",
            messages.len(),
            messages[0]
        );
    }
}

/// Runs a test, and checks that gridsync then lets go of all that is the application's.
pub fn in_application_with(
    chain: Chain,
    configure: impl FnOnce(DeviceOptions) -> DeviceOptions,
    test: impl FnOnce(&Application, &Stream) -> Outcome,
) -> Outcome {
    let application =
        Application::open(chain, configure(DeviceOptions::from_env()?.cache_directory(None)))?;
    let stream = application.compute.stream()?;
    test(&application, &stream)?;
    stream.synchronize()?;
    drop((stream, application.compute));
    assert!(Arc::into_inner(application.vulkan).is_some());
    Ok(())
}

pub fn in_application(test: impl FnOnce(&Application, &Stream) -> Outcome) -> Outcome {
    in_application_with(Chain::ByExtension, |options| options, test)
}
