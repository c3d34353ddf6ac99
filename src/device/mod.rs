//! Devices.

mod kernel_cache;
mod nvidia;
mod options;
mod selection;

use std::fmt;
use std::sync::Arc;

pub(crate) use kernel_cache::{Constants, KernelCache};
pub use nvidia::Obstacle;
pub use options::{DeviceOptions, Survey};
pub use selection::Selector;

use crate::buffer::Pool;
use crate::engine::{Engine, LaunchState, Outputs, Program, Service, Slots, Variant};
use crate::vulkan::{Bundles, Gpu, Guests, PipelineCache, Timestamps};
use crate::{DeviceInfo, Error, Kernel, Result, Shader, Source, built_in};

/// An open GPU, or a software stand-in for one. Clones share it.
///
/// It stays open while any of its streams, buffers or events lives. Dropping the last of them waits
/// for queued work.
#[derive(Clone)]
pub struct Device(Arc<Shared>);

struct Shared {
    /// First, so that queued work ends before anything else is dropped.
    service: Service,
    gpu: Arc<Gpu>,
    pool: Pool,
    pipeline_cache: PipelineCache,
    built_in: KernelCache,
    launch_states: Slots<LaunchState>,
    timestamps: Slots<Timestamps>,
    bundles: Bundles,
    guests: Guests,
}

impl Device {
    /// Opens the best device, or the one that `GRIDSYNC_DEVICE` selects. See [`DeviceOptions`].
    pub fn new() -> Result<Self> {
        DeviceOptions::from_env()?.open()
    }

    /// `gpu` is a new one.
    fn start(gpu: Arc<Gpu>, pipeline_cache: PipelineCache, outputs: Outputs) -> Result<Self> {
        tracing::info!(device = %gpu.info(), progress = ?gpu.info().progress, "opened");
        Ok(Self(Arc::new(Shared {
            // SAFETY: the device was opened just now, so this is its only service.
            service: unsafe { Service::start(&gpu, outputs) }?,
            pool: Pool::new(&gpu),
            gpu,
            pipeline_cache,
            built_in: KernelCache::default(),
            launch_states: Slots::default(),
            timestamps: Slots::default(),
            bundles: Bundles::default(),
            guests: Guests::default(),
        })))
    }

    /// Its name, features and limits.
    pub fn info(&self) -> &DeviceInfo {
        self.0.gpu.info()
    }

    /// Compiles a kernel. The driver's part of that is cached on disk.
    pub fn kernel(&self, source: Source) -> Result<Kernel> {
        self.kernel_from(&Shader::compile(source)?)
    }

    /// Makes a kernel of a shader that is already compiled, perhaps for another device too.
    pub fn kernel_from(&self, shader: &Shader) -> Result<Kernel> {
        self.engine().check_device()?;
        shader.warnings().lines().for_each(|warning| tracing::warn!("{warning}"));
        Kernel::new(&self.0.gpu, shader, &self.0.pipeline_cache)
    }

    /// The memory of dropped buffers that is being kept for new ones: a quarter of the device's at most.
    pub fn cached_bytes(&self) -> u64 {
        self.0.pool.cached_bytes()
    }

    /// How often it has had to allocate memory, for a buffer or image that its cache could not supply. A loop that has
    /// warmed up leaves this as it is.
    pub fn allocations(&self) -> u64 {
        self.0.gpu.allocations()
    }

    /// Gives cached memory back to the driver. An allocation that would otherwise fail does so itself.
    pub fn trim(&self) {
        self.engine().retire();
        self.0.pool.trim();
        self.0.bundles.trim();
    }

    /// A kernel that the build script compiled, with these specialisation constants.
    pub(crate) fn built_in(&self, name: &'static str, constants: &[(u32, u32)]) -> Result<Kernel> {
        self.0.built_in.get(self, name, constants, || built_in::source(name))
    }

    pub(crate) fn variant(&self, program: &Program, variant: Variant) -> Result<Arc<Program>> {
        Kernel::variant(program, variant, &self.0.pipeline_cache)
    }

    /// `None` if the kernel has no binding to spare for it.
    pub(crate) fn variant_if_room(
        &self,
        program: &Program,
        variant: Variant,
    ) -> Result<Option<Arc<Program>>> {
        match self.variant(program, variant) {
            Err(Error::Limit { .. }) => Ok(None),
            other => other.map(Some),
        }
    }

    pub(crate) fn guests(&self) -> &Guests {
        &self.0.guests
    }

    pub(crate) fn bundles(&self) -> &Bundles {
        &self.0.bundles
    }

    pub(crate) fn check_owns(&self, gpu: &Arc<Gpu>, what: impl FnOnce() -> String) -> Result<()> {
        if Arc::ptr_eq(&self.0.gpu, gpu) {
            Ok(())
        } else {
            Err(Error::ForeignDevice { what: what() })
        }
    }

    pub(crate) fn gpu(&self) -> &Arc<Gpu> {
        &self.0.gpu
    }

    pub(crate) fn engine(&self) -> &Arc<Engine> {
        &self.0.service.engine
    }

    pub(crate) fn pool(&self) -> &Pool {
        &self.0.pool
    }

    pub(crate) fn launch_states(&self) -> &Slots<LaunchState> {
        &self.0.launch_states
    }

    pub(crate) fn timestamps(&self) -> &Slots<Timestamps> {
        &self.0.timestamps
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.info().name).finish()
    }
}
