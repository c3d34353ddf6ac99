//! How a device is found and opened.

use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, Once};

use super::nvidia::{self, Obstacle};
use super::selection::{Selector, rank};
use crate::engine::Outputs;
use crate::vulkan::{
    Adapter, Debugging, Gpu, Instance, ONE_QUEUE, PipelineCache, ValidationHandler,
};
use crate::{Device, DeviceInfo, DeviceKind, Error, Feature, Progress, Result};

/// Settings for opening a device. They start from the environment:
///
/// | Variable | Meaning |
/// |---|---|
/// | `GRIDSYNC_DEVICE` | `gpu`, an index, or part of a name: see [`Selector`] |
/// | `GRIDSYNC_HIDE` | [features](Feature::ALL) to do without, separated by commas |
/// | `GRIDSYNC_PROGRESS` | `none` treats the device as making no promise of progress |
/// | `GRIDSYNC_VALIDATE` | `1` prints the Vulkan validation layer's messages to standard error |
/// | `GRIDSYNC_CHECK` | `1` turns on [checked mode](Self::checked) |
/// | `GRIDSYNC_SERIAL` | `1` runs [one command at a time](Self::serial) |
/// | `GRIDSYNC_TRACE` | a file to write a [trace](Self::trace) to |
/// | `GRIDSYNC_ROOT` | a directory to take for `/` when looking for [obstacles](Obstacle) |
/// | `GRIDSYNC_CACHE_DIR` | where compiled pipelines are kept, or `off` |
#[derive(Clone)]
pub struct DeviceOptions {
    selector: Selector,
    hidden: Vec<Feature>,
    without_progress: bool,
    validation: Option<ValidationHandler>,
    cache_directory: Option<PathBuf>,
    debugging: Debugging,
    outputs: Outputs,
    root: PathBuf,
}

/// What Vulkan offers on this machine.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Survey {
    /// The devices that could be opened, best first.
    pub devices: Vec<DeviceInfo>,
    /// What is wrong with each of the others, or with Vulkan itself.
    pub unsuitable: Vec<String>,
    /// If the machine has an NVIDIA GPU that Vulkan cannot see, why that is.
    pub obstacles: Vec<Obstacle>,
}

/// A path, unless the variable is unset or empty.
fn path(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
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
        expected: format!(
            "some of {}",
            Vec::from_iter(Feature::ALL.iter().map(|&(_, name)| name)).join(",")
        ),
    })
}

impl DeviceOptions {
    /// The defaults, as changed by the environment.
    pub fn from_env() -> Result<Self> {
        let print: ValidationHandler =
            Arc::new(|message| eprintln!("gridsync: validation: {message}"));
        let is_checked = switch("GRIDSYNC_CHECK", ["0", "1"])?;
        Ok(Self {
            selector: setting("GRIDSYNC_DEVICE").as_deref().map(Selector::from).unwrap_or_default(),
            hidden: hidden_features("GRIDSYNC_HIDE")?,
            without_progress: switch("GRIDSYNC_PROGRESS", ["auto", "none"])?,
            validation: switch("GRIDSYNC_VALIDATE", ["0", "1"])?.then_some(print),
            cache_directory: match path("GRIDSYNC_CACHE_DIR") {
                Some(directory) => Some(directory).filter(|directory| directory != "off"),
                None => dirs::cache_dir().map(|directory| directory.join("gridsync")),
            },
            debugging: Debugging {
                is_serial: switch("GRIDSYNC_SERIAL", ["0", "1"])? || is_checked,
                is_checked,
            },
            outputs: Outputs {
                // A closed pipe is no reason to stop the device.
                printer: Arc::new(|line| drop(writeln!(std::io::stdout(), "{line}"))),
                trace: path("GRIDSYNC_TRACE"),
            },
            root: path("GRIDSYNC_ROOT").unwrap_or_else(|| "/".into()),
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

    /// Runs one command at a time, on one queue, and makes each call wait for its own and report its failure. If that
    /// cures a wrong result, the race is between commands and not within one.
    pub fn serial(mut self) -> Self {
        self.debugging.is_serial = true;
        self
    }

    /// Makes an index past the end of any array an [`Error::OutOfBounds`], where it would be clamped or ignored. If a
    /// recent validation layer is installed, a race on shared memory or a bad pointer is an [`Error::CheckFailed`].
    /// The device is also [serial](Self::serial).
    pub fn checked(mut self) -> Self {
        self.debugging.is_checked = true;
        self.serial()
    }

    /// Writes each command's time on the device to a file that <https://ui.perfetto.dev> opens.
    pub fn trace(mut self, file: impl Into<PathBuf>) -> Self {
        self.outputs.trace = Some(file.into());
        self
    }

    /// Sends the lines of `gs_printf` to `printer`, in place of standard output. That runs inside gridsync's calls,
    /// so it must not make any.
    pub fn print_to(mut self, printer: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.outputs.printer = Arc::new(printer);
        self
    }

    /// Every device, whatever is selected, and what keeps any from being used.
    pub fn survey(&self) -> Survey {
        self.find_adapters().1
    }

    /// Opens the best device that is selected. It is an error if there is none.
    pub fn open(&self) -> Result<Device> {
        let (adapters, Survey { devices, unsuitable, obstacles }) = self.find_adapters();
        let advice: String = obstacles.iter().map(|obstacle| format!("\n{obstacle}")).collect();
        let adapters = adapters.map_err(|error| match error {
            Error::NoDevice { reason } => Error::NoDevice { reason: reason + &advice },
            other => other,
        })?;
        let Some(adapter) =
            adapters.into_iter().find(|adapter| self.selector.matches(&adapter.info))
        else {
            let found: Vec<String> = devices
                .iter()
                .map(|info| format!("{}: {}", info.index, info.name))
                .chain(unsuitable)
                .collect();
            return Err(Error::NoDevice {
                reason: format!(
                    "there is no {}; Vulkan lists [{}]{advice}",
                    self.selector,
                    found.join("; ")
                ),
            });
        };
        if self.selector == Selector::Best && adapter.info.kind == DeviceKind::Software {
            static SAID: Once = Once::new();
            let why: String = unsuitable.iter().map(|why| format!(" ({why})")).collect();
            SAID.call_once(|| {
                eprintln!(
                    "gridsync: no usable GPU{why}; running on the software driver {}{advice}",
                    adapter.info
                )
            });
        }
        self.start(|debugging| Gpu::open(adapter, debugging))
    }

    pub(crate) fn start(&self, open: impl FnOnce(Debugging) -> Result<Arc<Gpu>>) -> Result<Device> {
        Device::start(
            open(self.debugging)?,
            PipelineCache::new(self.cache_directory.clone()),
            self.outputs.clone(),
        )
    }

    pub(crate) fn adopted_adapter(
        &self,
        instance: &Arc<Instance>,
        physical_device: ash::vk::PhysicalDevice,
    ) -> Result<Adapter> {
        Adapter::adopted(instance, physical_device, &self.hidden)
            .map(|adapter| self.limit_progress(adapter))
    }

    fn limit_progress(&self, mut adapter: Adapter) -> Adapter {
        if self.without_progress {
            adapter.info.progress = Progress::None;
        }
        adapter
    }

    /// The adapters are those of the survey's devices.
    fn find_adapters(&self) -> (Result<Vec<Adapter>>, Survey) {
        let one_queue = ONE_QUEUE.into_iter().filter(|_| self.debugging.is_serial);
        let hidden: Vec<Feature> = self.hidden.iter().copied().chain(one_queue).collect();
        let found = Instance::new(self.validation.clone(), self.debugging.is_checked)
            .and_then(|instance| Adapter::all(&instance, &hidden));
        let mut unsuitable = Vec::new();
        let adapters = found.map(|found| {
            let mut adapters: Vec<Adapter> = found
                .into_iter()
                .filter_map(|found| found.map_err(|why| unsuitable.push(why)).ok())
                .map(|adapter| self.limit_progress(adapter))
                .collect();
            adapters.sort_by_key(|adapter| rank(adapter.info.kind, adapter.info.memory_bytes));
            adapters
        });
        let devices: Vec<DeviceInfo> =
            adapters.iter().flatten().map(|adapter| adapter.info.clone()).collect();
        let is_seen = devices.iter().any(|info| info.vendor == nvidia::VENDOR)
            || unsuitable.iter().any(|why| why.contains("NVIDIA"));
        let obstacles = if is_seen { Vec::new() } else { nvidia::obstacles(&self.root, &setting) };
        unsuitable.extend(adapters.as_ref().err().map(Error::to_string));
        (adapters, Survey { devices, unsuitable, obstacles })
    }
}
