//! Timeline semaphores.

use std::sync::Arc;

use ash::vk;

use super::{Gpu, Owner, export, failed};
use crate::Result;

/// Whoever submits work that uses it keeps it alive until that ends.
pub struct RawSemaphore {
    pub gpu: Arc<Gpu>,
    pub raw: vk::Semaphore,
    #[cfg_attr(not(unix), expect(dead_code, reason = "there are no file descriptors"))]
    pub(super) is_exportable: bool,
    /// If it is the application's.
    owner: Option<Owner>,
}

impl RawSemaphore {
    /// It starts at zero. To be exportable, it needs [`SharedSemaphores`](super::Feature::SharedSemaphores).
    pub fn new(gpu: &Arc<Gpu>, is_exportable: bool, name: std::fmt::Arguments<'_>) -> Result<Self> {
        let mut ty =
            vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let mut export = vk::ExportSemaphoreCreateInfo::default().handle_types(export::SEMAPHORE);
        let mut info = vk::SemaphoreCreateInfo::default().push_next(&mut ty);
        if is_exportable {
            gpu.require(
                super::Feature::SharedSemaphores,
                "sharing a semaphore by file descriptor",
            )?;
            info = info.push_next(&mut export);
        }
        // SAFETY: timeline semaphores are enabled.
        let raw = unsafe { gpu.raw.create_semaphore(&info, None) }
            .map_err(failed("vkCreateSemaphore"))?;
        gpu.name(raw, name);
        Ok(Self { gpu: gpu.clone(), raw, is_exportable, owner: None })
    }

    /// # Safety
    ///
    /// `raw` must be a timeline semaphore of this device for as long as `owner` lives.
    pub unsafe fn borrowed(gpu: &Arc<Gpu>, raw: vk::Semaphore, owner: Owner) -> Self {
        Self { gpu: gpu.clone(), raw, is_exportable: false, owner: Some(owner) }
    }

    pub fn value(&self) -> Result<u64> {
        let _guard = self.gpu.takes_turns().then(|| self.gpu.queue_guard.lock());
        // SAFETY: the semaphore is a timeline of this device.
        match unsafe { self.gpu.raw.get_semaphore_counter_value(self.raw) } {
            // Some drivers release all waiters on a lost device like this, without an error.
            Ok(u64::MAX) => Err(vk::Result::ERROR_DEVICE_LOST),
            other => other,
        }
        .map_err(failed("vkGetSemaphoreCounterValue"))
    }

    pub(super) fn at(&self, value: u64) -> vk::SemaphoreSubmitInfo<'static> {
        vk::SemaphoreSubmitInfo::default()
            .semaphore(self.raw)
            .value(value)
            .stage_mask(vk::PipelineStageFlags2::ALL_COMMANDS)
    }
}

impl Drop for RawSemaphore {
    fn drop(&mut self) {
        if self.owner.is_none() {
            // SAFETY: work that uses the semaphore keeps it alive, so there is none.
            unsafe { self.gpu.raw.destroy_semaphore(self.raw, None) };
        }
    }
}

/// A value of a semaphore that is not a lane's, for a submission to wait for or to signal.
#[derive(Clone)]
pub struct Exchange {
    pub semaphore: Arc<RawSemaphore>,
    pub value: u64,
    pub is_signal: bool,
}
