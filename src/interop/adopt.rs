//! Taking the application's device as gridsync's.

use std::ffi::CStr;
use std::fmt;

use ash::vk;

use crate::vulkan::{Adapter, Gpu, Instance};
use crate::{Device, DeviceInfo, DeviceOptions, Result};

/// What gridsync needs of a device that the application is about to create.
pub struct Requirements {
    adapter: Adapter,
    options: DeviceOptions,
}

impl DeviceOptions {
    /// What gridsync would use of one of the application's physical devices, less any features that are hidden.
    ///
    /// Selection and validation do not apply to such a device: both are the application's.
    ///
    /// # Safety
    ///
    /// The instance must be of this loader, have been created for Vulkan 1.3 or later, have this physical device, and
    /// outlive the result.
    pub unsafe fn requirements(
        &self,
        entry: &ash::Entry,
        instance: &ash::Instance,
        physical_device: vk::PhysicalDevice,
    ) -> Result<Requirements> {
        // SAFETY: the caller makes the same promise.
        let instance = unsafe { Instance::adopt(entry, instance, physical_device) };
        Ok(Requirements {
            adapter: self.adopted_adapter(&instance, physical_device)?,
            options: self.clone(),
        })
    }
}

impl Requirements {
    /// What the device will offer.
    pub fn info(&self) -> &DeviceInfo {
        &self.adapter.info
    }

    /// The device extensions to enable.
    pub fn extensions(&self) -> &[&'static CStr] {
        self.adapter.extensions()
    }

    /// The features to enable, as ash spells their fields.
    pub fn features(&self) -> Vec<&'static str> {
        self.adapter.feature_names()
    }

    /// Adds those to the application's own, and calls `create` with the result. Each feature is set in whichever struct
    /// of the chain has it, or in a new one.
    ///
    /// # Safety
    ///
    /// `info` must be valid, and the structs of its chain must be writable, as those from `push_next` are.
    pub unsafe fn enable<R>(
        &self,
        info: vk::DeviceCreateInfo<'_>,
        create: impl FnOnce(&vk::DeviceCreateInfo<'_>) -> R,
    ) -> R {
        // SAFETY: the caller makes the same promise.
        unsafe { self.adapter.complete(info, create) }
    }

    /// Makes a gridsync device of the application's. All its streams share one queue, given by family and index.
    ///
    /// gridsync destroys neither the device nor the instance. It drops `owner` once it has finished with them.
    ///
    /// # Safety
    ///
    /// - The device must be of the physical device, with that queue and all of these extensions and features.
    /// - It and its instance must live as long as `owner` does.
    /// - From now on, the application may use the queue, or wait for the whole device, only within
    ///   [`Device::with_queue`].
    pub unsafe fn adopt(
        self,
        device: &ash::Device,
        family: u32,
        queue: u32,
        owner: impl Send + Sync + 'static,
    ) -> Result<Device> {
        let Self { mut adapter, options } = self;
        adapter.choose_queue(family, queue)?;
        // SAFETY: the caller makes the same promise.
        options.start(|debugging| unsafe {
            Gpu::around(adapter, device.clone(), debugging, Some(Box::new(owner)))
        })
    }
}

impl Device {
    /// Lends the application the queue of an [adopted](Requirements::adopt) device.
    ///
    /// `borrow` may drop buffers, images and recordings that do not print. It must not call gridsync, or drop anything else
    /// of gridsync's, since that could wait for a thread that is waiting for the queue.
    ///
    /// What streams have queued is submitted first, except what waits for a callback, a grid loop or a while node.
    pub fn with_queue<R>(&self, borrow: impl FnOnce() -> R) -> Result<R> {
        self.engine().flush()?;
        Ok(self.gpu().with_queues(borrow))
    }
}

impl fmt::Debug for Requirements {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Requirements")
            .field("extensions", &self.extensions())
            .field("features", &self.features())
            .finish()
    }
}
