//! For tests: stands between gridsync and the Vulkan loader, and makes calls fail.

use std::collections::HashSet;
use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

use ash::vk;
use parking_lot::Mutex;

/// A call is told from others of its function by this many of its callers.
const CALLERS: usize = 7;

/// Fails the first call that comes from a place where none has been failed before.
#[derive(Default)]
pub struct Plan {
    /// Otherwise, memory runs out.
    pub loses_device: bool,
    pub tried: HashSet<Vec<usize>>,
    /// The function that has failed in this run.
    pub failed: Option<&'static str>,
}

pub static PLAN: Mutex<Option<Plan>> = Mutex::new(None);
static LOADER: OnceLock<ash::Entry> = OnceLock::new();

/// The error that a call is to give. Once the device is lost, so is every call that can say so.
fn verdict(function: &'static str, can_lose_device: bool) -> Option<vk::Result> {
    let mut plan = PLAN.lock();
    let plan = plan.as_mut().filter(|plan| can_lose_device || !plan.loses_device)?;
    let error = if plan.loses_device {
        vk::Result::ERROR_DEVICE_LOST
    } else {
        vk::Result::ERROR_OUT_OF_DEVICE_MEMORY
    };
    if plan.failed.is_some() {
        return plan.loses_device.then_some(error);
    }
    let mut place = Vec::new();
    backtrace::trace(|frame| {
        place.push(frame.ip().addr());
        place.len() < CALLERS
    });
    plan.failed = plan.tried.insert(place).then_some(function);
    plan.failed.map(|_| error)
}

/// Each line is a function, whether it can report a lost device, and its parameters. All of those are passed as words.
macro_rules! interceptors {
    ($($function:ident $can_lose_device:literal ($($word:ident)*))*) => {
        /// The functions that can be made to fail.
        pub const FUNCTIONS: &[&str] = &[$(stringify!($function)),*];

        fn interceptor(name: &CStr, real: unsafe extern "system" fn()) -> unsafe extern "system" fn() {
            $(if name.to_bytes() == stringify!($function).as_bytes() {
                type Function = unsafe extern "system" fn($($word: usize),*) -> vk::Result;
                static REAL: Mutex<Option<Function>> = Mutex::new(None);
                unsafe extern "system" fn intercept($($word: usize),*) -> vk::Result {
                    let real = REAL.lock().expect("it is set before this is handed out");
                    // SAFETY: these are the caller's own arguments.
                    verdict(stringify!($function), $can_lose_device).unwrap_or_else(|| unsafe { real($($word),*) })
                }
                // SAFETY: on a 64-bit machine each parameter is an integer in a register of its own, so the types agree.
                return unsafe {
                    *REAL.lock() = Some(std::mem::transmute::<unsafe extern "system" fn(), Function>(real));
                    std::mem::transmute::<Function, unsafe extern "system" fn()>(intercept)
                };
            })*
            real
        }
    };
}

interceptors! {
    vkCreateInstance false (a b c)
    vkEnumerateInstanceExtensionProperties false (a b c)
    vkEnumerateInstanceLayerProperties false (a b)
    vkEnumeratePhysicalDevices false (a b c)
    vkEnumerateDeviceExtensionProperties false (a b c d)
    vkCreateDebugUtilsMessengerEXT false (a b c d)
    vkCreateDevice true (a b c d)
    vkAllocateMemory false (a b c d)
    vkMapMemory false (a b c d e f)
    vkCreateBuffer false (a b c d)
    vkBindBufferMemory false (a b c d)
    vkCreateImage false (a b c d)
    vkBindImageMemory false (a b c d)
    vkCreateImageView false (a b c d)
    vkCreateSampler false (a b c d)
    vkCreateSemaphore false (a b c d)
    vkCreateQueryPool false (a b c d)
    vkCreateDescriptorSetLayout false (a b c d)
    vkCreateDescriptorPool false (a b c d)
    vkAllocateDescriptorSets false (a b c)
    vkCreatePipelineLayout false (a b c d)
    vkCreateShaderModule false (a b c d)
    vkCreatePipelineCache false (a b c d)
    vkGetPipelineCacheData false (a b c d)
    vkCreateComputePipelines false (a b c d e f)
    vkCreateCommandPool false (a b c d)
    vkResetCommandPool false (a b c)
    vkAllocateCommandBuffers false (a b c)
    vkBeginCommandBuffer false (a b)
    vkEndCommandBuffer false (a)
    vkQueueSubmit2 true (a b c d)
    vkGetSemaphoreCounterValue true (a b c)
    vkWaitSemaphores true (a b c)
    vkGetQueryPoolResults true (a b c d e f g h)
    vkCreateFence false (a b c d)
    vkQueueBindSparse true (a b c d)
}

/// Tests open one device at a time, so the last address that was asked for is the one in use.
pub fn intercept(loader: ash::Entry) -> ash::Entry {
    unsafe extern "system" fn of_instance(
        instance: vk::Instance,
        name: *const c_char,
    ) -> vk::PFN_vkVoidFunction {
        static OF_DEVICE: Mutex<Option<vk::PFN_vkGetDeviceProcAddr>> = Mutex::new(None);
        unsafe extern "system" fn of_device(
            device: vk::Device,
            name: *const c_char,
        ) -> vk::PFN_vkVoidFunction {
            let real = (*OF_DEVICE.lock())?;
            // SAFETY: these are the caller's own arguments.
            unsafe { Some(interceptor(CStr::from_ptr(name), real(device, name)?)) }
        }
        // SAFETY: these are the caller's own arguments, and a function is used as the type that its name gives.
        unsafe {
            let (real, name) =
                (LOADER.get()?.get_instance_proc_addr(instance, name)?, CStr::from_ptr(name));
            if name != c"vkGetDeviceProcAddr" {
                return Some(interceptor(name, real));
            }
            *OF_DEVICE.lock() = Some(std::mem::transmute::<
                unsafe extern "system" fn(),
                vk::PFN_vkGetDeviceProcAddr,
            >(real));
            Some(std::mem::transmute::<vk::PFN_vkGetDeviceProcAddr, unsafe extern "system" fn()>(
                of_device,
            ))
        }
    }
    LOADER.get_or_init(|| loader);
    // SAFETY: it answers as the loader does, which is kept for good.
    unsafe { ash::Entry::from_static_fn(ash::StaticFn { get_instance_proc_addr: of_instance }) }
}
