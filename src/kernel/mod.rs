//! Kernels, and the checking of a launch against one.

mod args;
mod bind;
mod grid;
mod host_type;
mod images;

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

pub use args::{Arg, Args, Uses, Value};
pub(crate) use args::{FlagLoan, FlagRole};
pub(crate) use bind::{Bound, Operand};
pub use grid::{Extent, Grid};
pub(crate) use grid::{Plan, Ring, fold};
#[cfg(feature = "glsl")]
pub(crate) use host_type::HostType;

use crate::engine::{LoopProgram, Program, Pushed, Variant};
use crate::parallel::in_parallel;
use crate::shader::{Descriptor, Interface, LoopForm, Lowered, Shader, Sizing};
use crate::vulkan::{Gpu, Pipeline, PipelineCache};
use crate::{DeviceInfo, DeviceKind, Error, Progress, Result};

/// Far more than any GPU gives an invocation, which spares its compiler the attempt.
const MAX_PRIVATE_BYTES: u32 = 16 << 20;
/// Software drivers keep every lane's copy on a thread's stack, and crash when that overflows.
const MAX_PRIVATE_BYTES_IN_SOFTWARE: u32 = 256 << 10;

/// A compute shader, ready to launch on its device. Clones share it.
#[derive(Clone)]
pub struct Kernel(pub(crate) Arc<Program>);

impl Kernel {
    pub(crate) fn new(gpu: &Arc<Gpu>, shader: &Shader, cache: &PipelineCache) -> Result<Self> {
        let Some(shape) = shader.loop_shape() else {
            return Ok(Self(Arc::new(build(gpu, shader, cache)?)));
        };
        let resident = (gpu.info().progress == Progress::Fair).then_some(LoopForm::Resident);
        let forms = [LoopForm::Stages]
            .into_iter()
            .chain((0..shape.phases).map(LoopForm::SplitPhase))
            .chain(resident);
        let forms: Vec<_> = forms.map(|form| (form, OnceLock::new())).collect();
        in_parallel(forms.iter(), |(form, made)| {
            let program = build(gpu, &shader.loop_form(*form, gpu.loop_target())?, cache)?;
            made.get_or_init(|| program);
            Ok(())
        })?;
        let mut programs = forms.into_iter().filter_map(|(_, made)| made.into_inner());
        let stages = programs.next().expect("every form was made");
        let phases = programs.by_ref().take(shape.phases as usize).map(Arc::new).collect();
        let forms = LoopProgram { shape, phases, resident: programs.next().map(Arc::new) };
        Ok(Self(Arc::new(Program { grid_loop: Some(forms), ..stages })))
    }

    pub(crate) fn variant(
        program: &Program,
        variant: Variant,
        cache: &PipelineCache,
    ) -> Result<Arc<Program>> {
        let (Program { lowered, interface, .. }, kept) =
            (program, &program.variants[variant as usize]);
        if let Some(made) = kept.get() {
            return made.clone();
        }
        let by = |each| Sizing { each, most: program.most_groups(0, true) };
        let lowered = match variant {
            Variant::Guarded => lowered.guarded(interface),
            Variant::Folded => lowered.folded(interface),
            Variant::StridedByGroups => lowered.strided(interface, by(1)),
            Variant::StridedByThreads => {
                lowered.strided(interface, by(interface.workgroup_size[0]))
            }
        };
        match load(program.pipeline.gpu(), interface, lowered?, cache).map(Arc::new) {
            lasting @ (Ok(_) | Err(Error::Limit { .. })) => kept.get_or_init(|| lasting).clone(),
            passing => passing,
        }
    }

    /// Its parameters and resource needs.
    pub fn interface(&self) -> &Interface {
        &self.0.interface
    }
}

fn build(gpu: &Arc<Gpu>, shader: &Shader, cache: &PipelineCache) -> Result<Program> {
    load(gpu, shader.interface(), shader.lower(gpu.shader_target())?, cache)
}

fn load(
    gpu: &Arc<Gpu>,
    interface: &Interface,
    lowered: Lowered,
    cache: &PipelineCache,
) -> Result<Program> {
    if let Some(missing) = gpu.first_missing(&lowered) {
        let reason =
            format!("it needs the SPIR-V {missing}, which is not available on {}", gpu.info().name);
        return Err(Error::Unsupported { kernel: interface.name.clone(), reason });
    }
    check_limits(interface, &lowered, gpu.info())?;
    let start = Instant::now();
    // SAFETY: glslang or naga made the module, or its `Source` was made in an unsafe block that vouches
    // for it. Its capabilities and sizes were just checked.
    let pipeline = unsafe { Pipeline::new(gpu, &interface.name, &lowered, cache) }?;
    tracing::debug!(kernel = interface.name, took = ?start.elapsed(), "made a pipeline");
    let pushed_bytes = if lowered.is_pushed_to { size_of::<Pushed>() } else { 0 };
    Ok(Program {
        pipeline,
        interface: interface.clone(),
        push_constant_bytes: lowered.push_constant_bytes as usize - pushed_bytes,
        grid_loop: None,
        lowered,
        groups_without_wrapping: (interface.workgroup_size)
            .map(|size| ((u32::MAX - (size - 1)) / size).saturating_add(1)),
        variants: Default::default(),
    })
}

fn check_limits(interface: &Interface, lowered: &Lowered, device: &DeviceInfo) -> Result<()> {
    let limits = &device.limits;
    let private_bytes = if device.kind == DeviceKind::Software {
        MAX_PRIVATE_BYTES_IN_SOFTWARE
    } else {
        MAX_PRIVATE_BYTES
    };
    let [x, y, z] = interface.workgroup_size.map(u64::from);
    let bound = |kinds: &[Descriptor]| {
        lowered
            .bindings
            .iter()
            .filter(|b| kinds.contains(&b.descriptor))
            .map(|b| u64::from(b.count))
            .sum()
    };
    let needs = [
        ("workgroup size in x", x, limits.workgroup_size[0]),
        ("workgroup size in y", y, limits.workgroup_size[1]),
        ("workgroup size in z", z, limits.workgroup_size[2]),
        (
            "number of invocations in a workgroup",
            (x * y).saturating_mul(z),
            limits.workgroup_invocations,
        ),
        ("shared memory in bytes", interface.shared_bytes, limits.shared_bytes),
        ("local variables' size in bytes", lowered.private_bytes, private_bytes),
        (
            "push constant size in bytes, with any for patterns",
            lowered.push_constant_bytes,
            limits.push_constant_bytes,
        ),
        (
            "number of storage blocks, with any for patterns",
            bound(&[Descriptor::Storage]),
            limits.storage_bindings,
        ),
        ("number of uniform blocks", bound(&[Descriptor::Uniform]), limits.uniform_bindings),
        ("number of storage images", bound(&[Descriptor::StorageImage]), limits.storage_images),
        (
            "number of sampled images",
            bound(&[Descriptor::Texture, Descriptor::SampledImage]),
            limits.sampled_images,
        ),
        (
            "number of samplers",
            bound(&[Descriptor::Sampler, Descriptor::SampledImage]),
            limits.samplers,
        ),
    ];
    needs.into_iter().try_for_each(|(what, needed, limit)| {
        Error::check_limit(needed, limit, || format!("{}'s {what}", interface.name))
    })
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.interface().name).finish()
    }
}
