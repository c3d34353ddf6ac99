//! Portable GPU compute on Vulkan: streams, events, and safe synchronisation between workgroups.
//!
//! ```
//! # #[cfg(feature = "glsl")] {
//! use gridsync::{Device, Grid, Source};
//!
//! let device = Device::new()?;
//! let stream = device.stream()?;
//! let scale = device.kernel(Source::glsl(
//!     "#version 450
//!      layout(local_size_x = 64) in;
//!      layout(binding = 0) buffer X { float x[]; };
//!      layout(push_constant) uniform Scale { float factor; };
//!      void main() { x[gl_GlobalInvocationID.x] *= factor; }",
//! ))?;
//! let mut x = stream.upload(&[1.0f32, 2.0, 3.0])?;
//! stream.launch(&scale, Grid::threads(x.len()), (&mut x, 2.0f32))?;
//! assert_eq!(stream.download(&x)?, [2.0, 4.0, 6.0]);
//! # }
//! # Ok::<(), gridsync::Error>(())
//! ```
//!
//! - A [`Device`] compiles a [`Source`] into a [`Kernel`], and makes [`Stream`]s.
//! - A stream makes [`Buffer`]s and [`Image`]s, and queues launches, copies and primitives: [reduce](Stream::reduce),
//!   [scan](Stream::inclusive_scan), [select](Stream::select) and [sort](Stream::sort).
//! - Order follows from what each command reads and writes. [`Event`]s add any more that is wanted.
//! - A [`Graph`] replays captured calls. The device can [size a launch](Stream::launch_indirect),
//!   [skip work](Stream::run_if) and [repeat it](Stream::do_while).
//! - Inside a kernel, `<gridsync/last_workgroup.glsl>`, `<gridsync/append.glsl>` (with
//!   [`AppendList`]) and `<gridsync/grid_sync.glsl>` (with [`Grid::resident`]) share results between
//!   workgroups. A [`Flag`] or a [`Channel`] hands data to one that is already running.
//! - A [`GridLoop`] takes millions of dependent steps, with its data kept on chip where it fits.
//! - [`interop`] puts all that in an application's own Vulkan device, or beside CUDA.
//!
//! # Why it is safe
//!
//! GLSL and WGSL are loaded with every index checked, so a kernel reaches only its arguments. Those are checked
//! against what the kernel does with them, each command keeps its buffers alive, and new buffers are
//! filled. SPIR-V and pointers escape those checks, so their [`Source`] is `unsafe` to make.

mod append_list;
mod buffer;
mod built_in;
mod channel;
mod device;
mod engine;
mod error;
mod flag;
mod graph;
mod grid_loop;
mod image;
#[cfg(all(test, feature = "glsl"))]
mod injected_failures;
pub mod interop;
mod kernel;
mod parallel;
mod primitives;
mod schedule;
mod shader;
mod stream;
mod vulkan;

// Only examples and the benchmark call these, but a dev-dependency cannot be optional.
#[cfg(feature = "cuda")]
use cudarc as _;
#[cfg(feature = "wgpu")]
use wgpu as _;

pub use bytemuck::{self, Pod, Zeroable};
pub use half::f16;

pub use append_list::AppendList;
pub use buffer::{
    Buffer, DeviceOnly, HostBuffer, HostSlice, HostSliceMut, HostVisible, View, ViewMut,
};
pub use channel::Channel;
pub use device::{Device, DeviceOptions, Obstacle, Selector, Survey};
pub use engine::Waited;
pub use error::{Error, Result};
pub use flag::{Flag, FlagConsumer, FlagProducer};
pub use graph::{Branch, Graph};
pub use grid_loop::{Ending, GridLoop, LoopReport, LoopRun, SplitReason, Strategy};
pub use image::Image;
pub use kernel::{Arg, Args, Extent, Grid, Kernel, Uses, Value};
pub use primitives::{
    Combine, Count, Keep, Numeric, Operator, Predicate, Reduce, Sequence, SequenceMut, Sort,
};
pub use shader::{
    Access, Constant, ConstantKey, Elements, Field, Format, Interface, KernelKind, Layout,
    Location, Number, Parameter, ParameterKind, Scalar, Shader, Source, build_kernel,
};
pub use stream::{Event, Indirect, Pending, Stream};
pub use vulkan::{DeviceInfo, DeviceKind, Edge, Feature, FormatSupport, Limits, Progress, Sampler};
