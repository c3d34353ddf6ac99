//! How a device is found and opened.

use std::path::PathBuf;
use std::sync::{Arc, Once};

use super::selection::{Selector, rank};
use crate::vulkan::{Adapter, Instance, PipelineCache, ValidationHandler};
use crate::{Device, DeviceInfo, DeviceKind, Error, Feature, Progress, Result};

/// Settings for opening a device. They start from the environment:
///
/// | Variable | Meaning |
/// |---|---|
/// | `GRIDSYNC_DEVICE` | `gpu`, an index, or part of a name: see [`Selector`] |
/// | `GRIDSYNC_HIDE` | [features](Feature::ALL) to do without, separated by commas |
/// | `GRIDSYNC_PROGRESS` | `none` treats the device as making no promise of progress |
/// | `GRIDSYNC_VALIDATE` | `1` prints the Vulkan validation layer's messages to standard error |
/// | `GRIDSYNC_CACHE_DIR` | where compiled pipelines are kept, or `off` |
#[derive(Clone)]
pub struct DeviceOptions {
    selector: Selector,
    hidden: Vec<Feature>,
    without_progress: bool,
    validation: Option<ValidationHandler>,
    cache_directory: Option<PathBuf>,
}

/// A variable's value, unless it is unset or empty.
fn setting(variable: &str) -> Option<String> {
    std::env::var_os(variable)
        .map(|value| value.to_string_lossy().into_owned())
        .filter(|value| !value.is_empty())
}

/// Whether a variable that has two values has the second.
fn switch(variable: &'static str, [off, on]: [&str; 2]) -> Result<bool> {
    match setting(variable) {
        Some(value) if value == on => Ok(true),
        Some(value) if value != off => {
            Err(Error::Setting { variable, value, expected: format!("{off} or {on}") })
        }
        _ => Ok(false),
    }
}

fn hidden_features(variable: &'static str) -> Result<Vec<Feature>> {
    let Some(value) = setting(variable) else { return Ok(Vec::new()) };
    let named = |name: &str| {
        Feature::ALL.iter().find(|(_, known)| *known == name.trim()).map(|&(feature, _)| feature)
    };
    let features: Option<_> = value.split(',').map(named).collect();
    features.ok_or_else(|| Error::Setting {
        variable,
        value,
        expected: format!("some of {}", Feature::ALL.map(|(_, name)| name).join(",")),
    })
}

impl DeviceOptions {
    /// The defaults, as changed by the environment.
    pub fn from_env() -> Result<Self> {
        let print: ValidationHandler =
            Arc::new(|message| eprintln!("gridsync: validation: {message}"));
        Ok(Self {
            selector: setting("GRIDSYNC_DEVICE").as_deref().map(Selector::from).unwrap_or_default(),
            hidden: hidden_features("GRIDSYNC_HIDE")?,
            without_progress: switch("GRIDSYNC_PROGRESS", ["auto", "none"])?,
            validation: switch("GRIDSYNC_VALIDATE", ["0", "1"])?.then_some(print),
            cache_directory: match std::env::var_os("GRIDSYNC_CACHE_DIR")
                .filter(|directory| !directory.is_empty())
            {
                Some(directory) => (directory != "off").then(|| directory.into()),
                None => dirs::cache_dir().map(|directory| directory.join("gridsync")),
            },
        })
    }

    /// Chooses the device.
    pub fn select(self, selector: impl Into<Selector>) -> Self {
        Self { selector: selector.into(), ..self }
    }

    /// Does without a feature, to test the path that a lesser device takes.
    pub fn hide(mut self, feature: Feature) -> Self {
        self.hidden.push(feature);
        self
    }

    /// Treats the device as [`Progress::None`].
    pub fn without_progress(self) -> Self {
        Self { without_progress: true, ..self }
    }

    /// Turns on the Vulkan validation layer, which must be installed, and sends its warnings and
    /// errors to `handler`. That runs inside gridsync's calls, so it must not make any.
    pub fn validate(self, handler: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { validation: Some(Arc::new(handler)), ..self }
    }

    /// Sets where compiled pipelines are kept. With `None`, they are not.
    pub fn cache_directory(self, directory: Option<PathBuf>) -> Self {
        Self { cache_directory: directory, ..self }
    }

    /// Every device that could be opened, best first, whatever is selected.
    pub fn list(&self) -> Result<Vec<DeviceInfo>> {
        Ok(self.survey()?.0.into_iter().map(|adapter| adapter.info).collect())
    }

    /// Opens the best device that is selected. It is an error if there is none.
    pub fn open(&self) -> Result<Device> {
        let (mut adapters, unsuitable) = self.survey()?;
        let Some(chosen) = adapters.iter().position(|adapter| self.selector.matches(&adapter.info))
        else {
            let found = adapters
                .iter()
                .map(|adapter| format!("{}: {}", adapter.info.index, adapter.info.name));
            let found: Vec<String> = found.chain(unsuitable).collect();
            return Err(Error::NoDevice {
                reason: format!(
                    "there is no {}; Vulkan lists [{}]",
                    self.selector,
                    found.join("; ")
                ),
            });
        };
        let adapter = adapters.swap_remove(chosen);
        if self.selector == Selector::Best && adapter.info.kind == DeviceKind::Software {
            static SAID: Once = Once::new();
            let why: String = unsuitable.iter().map(|why| format!(" ({why})")).collect();
            SAID.call_once(|| {
                eprintln!(
                    "gridsync: no usable GPU{why}; running on the software driver {}",
                    adapter.info
                )
            });
        }
        Device::open(adapter, PipelineCache::new(self.cache_directory.clone()))
    }

    /// The devices that will do, best first, and what is wrong with the others.
    fn survey(&self) -> Result<(Vec<Adapter>, Vec<String>)> {
        let (mut adapters, mut unsuitable) = (Vec::new(), Vec::new());
        for found in Adapter::all(&Instance::new(self.validation.clone())?, &self.hidden)? {
            match found {
                Ok(adapter) => adapters.push(adapter),
                Err(why) => unsuitable.push(why),
            }
        }
        adapters.sort_by_key(|adapter| rank(adapter.info.kind, adapter.info.memory_bytes));
        if self.without_progress {
            adapters.iter_mut().for_each(|adapter| adapter.info.progress = Progress::None);
        }
        Ok((adapters, unsuitable))
    }
}
