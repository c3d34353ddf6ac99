//! Owning wrappers over Vulkan. Nothing outside this module calls ash or gpu-allocator.

mod adapter;
mod buffer;
mod bundle;
mod create_info;
mod descriptors;
mod export;
mod features;
mod gpu;
mod guest;
mod image;
#[cfg(all(test, feature = "glsl"))]
pub mod injection;
mod instance;
mod layer;
mod memory;
mod pipeline;
mod pipeline_cache;
mod queue;
mod quirks;
mod recorder;
mod resource;
mod semaphore;
mod sparse;
mod timestamps;
mod transfers;
mod wanted;

use ash::vk;

pub use adapter::{Adapter, DeviceInfo, DeviceKind, Limits, ONE_QUEUE};
pub use buffer::RawBuffer;
pub use bundle::{Bundle, Bundles};
#[cfg(unix)]
pub use export::SharedMemory;
pub use features::Feature;
pub use gpu::{Debugging, Gpu};
pub use guest::{BufferUse, Guest, Guests};
pub use image::{Edge, FormatSupport, RawImage, Sampler};
pub use instance::Instance;
pub use layer::ValidationHandler;
pub use memory::Memory;
pub use pipeline::Pipeline;
pub use pipeline_cache::PipelineCache;
pub use queue::{Queue, Timelines};
pub use quirks::{Patience, Progress};
pub use recorder::{Recorder, Workgroups};
pub use resource::{Resource, Span};
pub use semaphore::{Exchange, RawSemaphore};
pub use timestamps::Timestamps;

use crate::Error;

/// Whatever keeps an object of the application's alive.
pub type Owner = Box<dyn Send + Sync>;

/// Names the call that a Vulkan error came from.
fn failed(call: &'static str) -> impl Fn(vk::Result) -> Error {
    move |code| match code {
        vk::Result::ERROR_DEVICE_LOST => Error::DeviceLost { in_flight: Vec::new() },
        _ => Error::Driver { call, reason: format!("{code} ({code:?})") },
    }
}
