//! The library's own kernels, each made on first use.

use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{Device, DeviceKind, Kernel, Result, Shader, Source};

/// Specialisation constants, each as its id and value.
pub type Constants = SmallVec<(u32, u32), 12>;

#[derive(Default)]
pub struct KernelCache(RwLock<FxHashMap<(&'static str, Constants), Kernel>>);

impl KernelCache {
    /// `device` is always the same, and so is what `source` gives for a name.
    pub fn get(
        &self,
        device: &Device,
        name: &'static str,
        constants: &[(u32, u32)],
        source: impl FnOnce() -> Source,
    ) -> Result<Kernel> {
        let key = (name, Constants::from(constants));
        if let Some(kernel) = self.0.read().get(&key) {
            return Ok(kernel.clone());
        }
        let mut source =
            constants.iter().fold(source(), |source, &(id, value)| source.specialise(id, value));
        source.is_built_in = true;
        // A software driver takes up to a minute over an unrolled sort, and gains little by it.
        let shader =
            Shader::compile(source)?.unrolled(device.info().kind != DeviceKind::Software)?;
        let kernel = Kernel::new(device.gpu(), &shader, &device.0.pipeline_cache)?;
        Ok(self.0.write().entry(key).or_insert(kernel).clone())
    }
}
