//! The Vulkan loader, and an instance.

use std::sync::{Arc, LazyLock};

use ash::{ext, khr, vk};
use parking_lot::Mutex;

use super::failed;
use super::layer::{self, Layer, ValidationHandler};
use crate::{Error, Result};

/// Never unloaded: drivers leave threads and exit handlers behind.
static LOADER: LazyLock<Result<ash::Entry, String>> = LazyLock::new(|| {
    // SAFETY: this runs the initialisers of the system's Vulkan loader, which any Vulkan program trusts.
    let entry = unsafe { ash::Entry::load() };
    #[cfg(all(test, feature = "glsl"))]
    let entry = entry.map(super::injection::intercept);
    entry.map_err(|error| error.to_string())
});

/// Loaders and drivers have crashed when one thread made an instance while another destroyed one.
pub(super) static LIFECYCLE: Mutex<()> = Mutex::new(());

pub struct Instance {
    pub(super) raw: ash::Instance,
    /// If objects can have names.
    pub(super) debug_utils: Option<ext::debug_utils::Instance>,
    messenger: vk::DebugUtilsMessengerEXT,
    /// Boxed, because the messenger holds its address.
    pub(super) layer: Option<Box<Layer>>,
    /// If the instance is the application's. It keeps the loader from being unloaded.
    adopted_from: Option<ash::Entry>,
}

impl Instance {
    pub(super) fn has_old_layer(&self) -> bool {
        self.layer.as_ref().is_some_and(|layer| layer.is_old)
    }

    pub(super) fn checks_kernels(&self) -> bool {
        self.layer.as_ref().is_some_and(|layer| layer.checks_kernels())
    }

    pub(super) fn is_adopted(&self) -> bool {
        self.adopted_from.is_some()
    }

    /// # Safety
    ///
    /// `raw` must be for Vulkan 1.3 or later, be of this loader, have this physical device, and outlive the result.
    pub unsafe fn adopt(
        entry: &ash::Entry,
        raw: &ash::Instance,
        device: vk::PhysicalDevice,
    ) -> Arc<Self> {
        // SAFETY: the caller makes the same promise.
        let layer = unsafe { Layer::of_application(entry, raw, device) };
        let (debug_utils, messenger) = Default::default();
        Arc::new(Self {
            raw: raw.clone(),
            debug_utils,
            messenger,
            layer,
            adopted_from: Some(entry.clone()),
        })
    }

    pub fn new(validation: Option<ValidationHandler>, checks_kernels: bool) -> Result<Arc<Self>> {
        let no_device = |reason| Error::NoDevice { reason };
        let entry = LOADER.as_ref().map_err(|error| {
            no_device(format!(
                "the Vulkan loader is missing (on Debian and Ubuntu, install libvulkan1): {error}"
            ))
        })?;
        let lifecycle = LIFECYCLE.lock();
        let layer = Layer::new(entry, validation, checks_kernels)?;

        let application = vk::ApplicationInfo::default()
            .engine_name(c"gridsync")
            .api_version(vk::API_VERSION_1_3);
        let mut info = vk::InstanceCreateInfo::default().application_info(&application);
        let (mut layers, mut extensions) = (Vec::new(), Vec::new());
        // SAFETY: the call takes no handles.
        let offered = unsafe { entry.enumerate_instance_extension_properties(None) }
            .map_err(failed("vkEnumerateInstanceExtensionProperties"))?;
        let is_offered =
            |name| offered.iter().any(|offer| offer.extension_name_as_c_str() == Ok(name));
        if is_offered(khr::portability_enumeration::NAME) {
            extensions.push(khr::portability_enumeration::NAME.as_ptr());
            info = info.flags(vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR);
        }
        let has_debug_utils = layer.is_some() || is_offered(ext::debug_utils::NAME);
        extensions.extend(has_debug_utils.then_some(ext::debug_utils::NAME.as_ptr()));
        layers.extend(layer.as_ref().map(|_| layer::NAME.as_ptr()));
        let checks = [vk::ValidationFeatureEnableEXT::SYNCHRONIZATION_VALIDATION];
        let mut checks = vk::ValidationFeaturesEXT::default().enabled_validation_features(&checks);
        let settings = layer.as_ref().map(|layer| layer.settings()).unwrap_or_default();
        let mut settings = vk::LayerSettingsCreateInfoEXT::default().settings(&settings);
        match layer.as_ref().map(|layer| layer.checks_kernels()) {
            Some(true) => info = info.push_next(&mut settings),
            Some(false) => {
                extensions.push(ext::validation_features::NAME.as_ptr());
                info = info.push_next(&mut checks);
            }
            None => {}
        }
        let info = info.enabled_layer_names(&layers).enabled_extension_names(&extensions);
        // SAFETY: everything that `info` points to outlives the call.
        let raw = unsafe { entry.create_instance(&info, None) }.map_err(|code| match code {
            vk::Result::ERROR_INCOMPATIBLE_DRIVER => no_device(
                "the Vulkan loader found no driver; install the GPU's, or mesa-vulkan-drivers for a software one".into(),
            ),
            _ => failed("vkCreateInstance")(code),
        })?;
        drop(lifecycle);

        let debug_utils = has_debug_utils.then(|| ext::debug_utils::Instance::new(entry, &raw));
        let mut instance = Self {
            raw,
            debug_utils,
            messenger: vk::DebugUtilsMessengerEXT::null(),
            layer,
            adopted_from: None,
        };
        if let Some((layer, functions)) = instance.layer.as_ref().zip(instance.debug_utils.as_ref())
        {
            // SAFETY: the layer is boxed, and is dropped after the messenger.
            instance.messenger = unsafe { layer.listen(functions) }?;
        }
        Ok(Arc::new(instance))
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        if self.is_adopted() {
            return;
        }
        let _lifecycle = LIFECYCLE.lock();
        // SAFETY: each device holds its instance, so none is left. Destroying a null messenger does nothing.
        unsafe {
            if let Some(functions) = &self.debug_utils {
                functions.destroy_debug_utils_messenger(self.messenger, None);
            }
            self.raw.destroy_instance(None);
        }
    }
}
