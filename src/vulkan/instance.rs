//! The Vulkan loader, an instance, and the validation layer.

use std::ffi::{CStr, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

use ash::{ext, khr, vk};
use parking_lot::Mutex;

use super::failed;
use crate::{Error, Result};

const VALIDATION_LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";

/// Receives each warning and error of the validation layer.
pub type ValidationHandler = Arc<dyn Fn(&str) + Send + Sync>;

/// Never unloaded: drivers leave threads and exit handlers behind.
static LOADER: LazyLock<Result<ash::Entry, String>> = LazyLock::new(|| {
    // SAFETY: this runs the initialisers of the system's Vulkan loader, which any Vulkan program trusts.
    unsafe { ash::Entry::load() }.map_err(|error| error.to_string())
});

/// Loaders and drivers have crashed when one thread made an instance while another destroyed one.
pub(super) static LIFECYCLE: Mutex<()> = Mutex::new(());

pub struct Instance {
    pub(super) raw: ash::Instance,
    /// The version of Vulkan that the validation layer knows, if it is on.
    validation_version: Option<u32>,
    messenger: Option<(ext::debug_utils::Instance, vk::DebugUtilsMessengerEXT)>,
    /// Boxed, because the messenger holds its address.
    _handler: Option<Box<ValidationHandler>>,
}

impl Instance {
    pub fn is_validated(&self) -> bool {
        self.validation_version.is_some()
    }

    /// Whether a validation layer is on that reports newer extensions as errors, and that can
    /// deadlock in its own record of timeline semaphores, as Debian 12's does.
    pub(super) fn has_old_layer(&self) -> bool {
        self.validation_version.is_some_and(|version| version < vk::make_api_version(0, 1, 3, 276))
    }

    pub fn new(validation: Option<ValidationHandler>) -> Result<Arc<Self>> {
        let no_device = |reason| Error::NoDevice { reason };
        let entry = LOADER.as_ref().map_err(|error| {
            no_device(format!(
                "the Vulkan loader is missing (on Debian and Ubuntu, install libvulkan1): {error}"
            ))
        })?;
        let _lifecycle = LIFECYCLE.lock();
        let handler = validation.map(Box::new);
        let validation_version =
            handler.as_ref().map(|_| validation_layer_version(entry)).transpose()?;

        let application = vk::ApplicationInfo::default()
            .engine_name(c"gridsync")
            .api_version(vk::API_VERSION_1_3);
        let mut info = vk::InstanceCreateInfo::default().application_info(&application);
        let (mut layers, mut extensions) = (Vec::new(), Vec::new());
        // SAFETY: the call takes no handles.
        let offered = unsafe { entry.enumerate_instance_extension_properties(None) }
            .map_err(failed("vkEnumerateInstanceExtensionProperties"))?;
        if offered
            .iter()
            .any(|e| e.extension_name_as_c_str() == Ok(khr::portability_enumeration::NAME))
        {
            extensions.push(khr::portability_enumeration::NAME.as_ptr());
            info = info.flags(vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR);
        }
        let checks = [vk::ValidationFeatureEnableEXT::SYNCHRONIZATION_VALIDATION];
        let mut checks = vk::ValidationFeaturesEXT::default().enabled_validation_features(&checks);
        if handler.is_some() {
            layers.push(VALIDATION_LAYER.as_ptr());
            extensions
                .extend([ext::debug_utils::NAME.as_ptr(), ext::validation_features::NAME.as_ptr()]);
            info = info.push_next(&mut checks);
        }
        let info = info.enabled_layer_names(&layers).enabled_extension_names(&extensions);
        // SAFETY: everything that `info` points to outlives the call.
        let raw = unsafe { entry.create_instance(&info, None) }.map_err(|code| match code {
            vk::Result::ERROR_INCOMPATIBLE_DRIVER => no_device(
                "the Vulkan loader found no driver; install the GPU's, or mesa-vulkan-drivers for a software one".into(),
            ),
            _ => failed("vkCreateInstance")(code),
        })?;

        let messenger = handler.as_deref().map(|handler| attach(entry, &raw, handler)).transpose();
        // SAFETY: nothing was made from the instance, and it is not used again.
        let messenger = messenger.inspect_err(|_| unsafe { raw.destroy_instance(None) })?;
        Ok(Arc::new(Self { raw, validation_version, messenger, _handler: handler }))
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        let _lifecycle = LIFECYCLE.lock();
        // SAFETY: each device holds its instance, so none is left. The handler is dropped after this.
        unsafe {
            if let Some((functions, messenger)) = &self.messenger {
                functions.destroy_debug_utils_messenger(*messenger, None);
            }
            self.raw.destroy_instance(None);
        }
    }
}

fn validation_layer_version(entry: &ash::Entry) -> Result<u32> {
    // SAFETY: the call takes no handles.
    let layers = unsafe { entry.enumerate_instance_layer_properties() }
        .map_err(failed("vkEnumerateInstanceLayerProperties"))?;
    let layer = layers.iter().find(|layer| layer.layer_name_as_c_str() == Ok(VALIDATION_LAYER));
    layer.map(|layer| layer.spec_version).ok_or_else(|| Error::NoDevice {
        reason:
            "validation was asked for, but the layer is missing; install vulkan-validationlayers"
                .into(),
    })
}

fn attach(
    entry: &ash::Entry,
    instance: &ash::Instance,
    handler: &ValidationHandler,
) -> Result<(ext::debug_utils::Instance, vk::DebugUtilsMessengerEXT)> {
    use vk::{
        DebugUtilsMessageSeverityFlagsEXT as Severity, DebugUtilsMessageTypeFlagsEXT as Kind,
    };
    let functions = ext::debug_utils::Instance::new(entry, instance);
    let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
        .message_severity(Severity::WARNING | Severity::ERROR)
        .message_type(Kind::VALIDATION | Kind::PERFORMANCE)
        .pfn_user_callback(Some(forward))
        .user_data(std::ptr::from_ref(handler).cast_mut().cast());
    // SAFETY: the extension is enabled, and the caller keeps `handler` in place while the messenger lives.
    let messenger = unsafe { functions.create_debug_utils_messenger(&info, None) };
    Ok((functions, messenger.map_err(failed("vkCreateDebugUtilsMessengerEXT"))?))
}

unsafe extern "system" fn forward(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    handler: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: the layer passes valid data, and the pointer that `attach` gave it.
    let (message, handler) =
        unsafe { ((*data).message_as_c_str(), &*handler.cast::<ValidationHandler>()) };
    // A panic may not unwind into the layer. The panic hook has already reported it.
    let _ =
        catch_unwind(AssertUnwindSafe(|| handler(&message.unwrap_or_default().to_string_lossy())));
    vk::FALSE
}
