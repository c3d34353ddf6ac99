//! The Khronos validation layer: how it is set up, and where its messages go.

use std::ffi::{CStr, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use ash::{ext, vk};
use parking_lot::Mutex;

use super::failed;
use crate::{Error, Result};

pub const NAME: &CStr = c"VK_LAYER_KHRONOS_validation";
/// Older ones report newer extensions as errors, and can deadlock in their own record of timeline semaphores.
const FIRST_GOOD_VERSION: u32 = vk::make_api_version(0, 1, 3, 276);

/// Receives each warning and error of the validation layer.
pub type ValidationHandler = Arc<dyn Fn(&str) + Send + Sync>;

pub struct Layer {
    pub is_old: bool,
    /// If there is one, the layer checks every call.
    handler: Option<ValidationHandler>,
    /// If it adds checks to kernels, the first thing that they have found and that no one has taken.
    finding: Option<Mutex<Option<String>>>,
}

fn installed_version(entry: &ash::Entry) -> Result<Option<u32>> {
    // SAFETY: the call takes no handles.
    let layers = unsafe { entry.enumerate_instance_layer_properties() }
        .map_err(failed("vkEnumerateInstanceLayerProperties"))?;
    let found = layers.iter().find(|layer| layer.layer_name_as_c_str() == Ok(NAME));
    Ok(found.map(|layer| layer.spec_version))
}

impl Layer {
    /// If the application has turned it on. Its messages are the application's.
    ///
    /// # Safety
    ///
    /// The instance must be of this loader, and have this physical device.
    pub unsafe fn of_application(
        entry: &ash::Entry,
        instance: &ash::Instance,
        device: vk::PhysicalDevice,
    ) -> Option<Box<Self>> {
        // SAFETY: the caller vouches for the handles. The loader answers with the layers that the instance has on.
        let layers = unsafe { instance.enumerate_device_layer_properties(device) }.ok()?;
        layers.iter().find(|layer| layer.layer_name_as_c_str() == Ok(NAME))?;
        let is_old =
            installed_version(entry).ok()?.is_none_or(|version| version < FIRST_GOOD_VERSION);
        Some(Box::new(Self { is_old, handler: None, finding: None }))
    }

    /// `None` if it is not wanted, or is wanted only for kernels and cannot serve.
    pub fn new(
        entry: &ash::Entry,
        handler: Option<ValidationHandler>,
        checks_kernels: bool,
    ) -> Result<Option<Box<Self>>> {
        if handler.is_none() && !checks_kernels {
            return Ok(None);
        }
        let version = installed_version(entry)?;
        if handler.is_some() && version.is_none() {
            let reason = "validation was asked for, but the layer is missing; install vulkan-validationlayers".into();
            return Err(Error::NoDevice { reason });
        }
        let is_old = version.is_none_or(|version| version < FIRST_GOOD_VERSION);
        let finding = (checks_kernels && !is_old).then(Mutex::default);
        Ok((handler.is_some() || finding.is_some())
            .then(|| Box::new(Self { is_old, handler, finding })))
    }

    pub fn checks_calls(&self) -> bool {
        self.handler.is_some()
    }

    pub fn checks_kernels(&self) -> bool {
        self.finding.is_some()
    }

    pub fn take_finding(&self) -> Option<String> {
        self.finding.as_ref()?.lock().take()
    }

    /// For checking kernels. The loader checks indices itself, so this leaves it pointers and shared memory.
    pub fn settings(&self) -> Vec<vk::LayerSettingEXT<'static>> {
        let settings = [
            (c"validate_core", self.checks_calls()),
            (c"gpuav_enable", true),
            (c"gpuav_select_instrumented_shaders", true),
            (c"gpuav_safe_mode", true),
            (c"gpuav_descriptor_checks", false),
            (c"gpuav_shader_sanitizer", false),
            (c"gpuav_buffers_validation", false),
        ];
        let setting = |(name, is_on): (&'static CStr, bool)| {
            let value: &'static vk::Bool32 = if is_on { &vk::TRUE } else { &vk::FALSE };
            let named = vk::LayerSettingEXT::default()
                .layer_name(NAME)
                .setting_name(name)
                .ty(vk::LayerSettingTypeEXT::BOOL32);
            vk::LayerSettingEXT {
                value_count: 1,
                p_values: std::ptr::from_ref(value).cast(),
                ..named
            }
        };
        settings.into_iter().map(setting).collect()
    }

    /// # Safety
    ///
    /// The layer must stay where it is while the messenger lives.
    pub unsafe fn listen(
        &self,
        functions: &ext::debug_utils::Instance,
    ) -> Result<vk::DebugUtilsMessengerEXT> {
        use vk::{
            DebugUtilsMessageSeverityFlagsEXT as Severity, DebugUtilsMessageTypeFlagsEXT as Kind,
        };
        let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(Severity::WARNING | Severity::ERROR)
            .message_type(Kind::VALIDATION | Kind::PERFORMANCE)
            .pfn_user_callback(Some(forward))
            .user_data(std::ptr::from_ref(self).cast_mut().cast());
        // SAFETY: the extension is enabled with the layer, and the caller vouches for the pointer.
        unsafe { functions.create_debug_utils_messenger(&info, None) }
            .map_err(failed("vkCreateDebugUtilsMessengerEXT"))
    }

    fn hear(&self, message: &str, is_error: bool) {
        match (&self.finding, &self.handler) {
            // Only a check that ran in a kernel names an invocation.
            (Some(finding), _) if is_error && message.contains("Global invocation ID") => {
                finding.lock().get_or_insert_with(|| message.to_owned());
            }
            // Images stay in the general layout on purpose, which old layers advise against.
            _ if !is_error && message.contains("instead of GENERAL") => {}
            // Checking kernels makes it warn of each limit and feature that it adjusts.
            (None, Some(handler)) => handler(message),
            (_, Some(handler)) if is_error => handler(message),
            _ => tracing::debug!(message, "the validation layer"),
        }
    }
}

unsafe extern "system" fn forward(
    severity: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    layer: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: the layer passes valid data, and the pointer that `listen` gave it.
    let (message, layer) = unsafe { ((*data).message_as_c_str(), &*layer.cast::<Layer>()) };
    let is_error = severity.contains(vk::DebugUtilsMessageSeverityFlagsEXT::ERROR);
    // A panic may not unwind into the layer. The panic hook has already reported it.
    let _ = catch_unwind(AssertUnwindSafe(|| {
        layer.hear(&message.unwrap_or_default().to_string_lossy(), is_error)
    }));
    vk::FALSE
}
