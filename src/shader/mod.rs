//! From source to the SPIR-V that a driver gets. Nothing here needs a device.

mod annotations;
mod constants;
mod fields;
#[cfg(feature = "glsl")]
mod glsl;
mod grid_loop;
mod image_format;
mod images;
mod interface;
mod lint;
mod location;
mod lower;
mod module;
mod passes;
mod prebuilt;
mod print_format;
mod reflect;
mod reserved;
mod scalar;
mod source;
#[cfg(all(test, feature = "glsl"))]
mod tests;
#[cfg_attr(
    not(any(feature = "glsl", feature = "wgsl")),
    expect(dead_code, reason = "SPIR-V is not text")
)]
mod text;
mod tile_state;
mod translate;
mod types;
mod usage;
#[cfg(feature = "wgsl")]
mod wgsl;

/// The constants of `gridsync/abi.glsl`.
#[expect(dead_code, reason = "some are used by shaders alone")]
pub(crate) mod abi {
    include!(concat!(env!("OUT_DIR"), "/abi.rs"));
}

pub(crate) use grid_loop::{LoopForm, LoopShape, LoopTarget};
pub use image_format::Format;
pub use interface::{
    Access, Constant, Elements, Field, Interface, KernelKind, Layout, Parameter, ParameterKind,
};
pub use location::Location;
pub(crate) use lower::{BindingLayout, Descriptor, Lowered, SeenGrid, Target};
pub(crate) use passes::Sizing;
pub use prebuilt::build_kernel;
pub(crate) use print_format::PrintFormat;
pub use scalar::Scalar;
pub use source::{ConstantKey, Number, Source};

use std::path::PathBuf;

use crate::{Error, Result};
use grid_loop::GridLoop;
use location::Locator;
use module::Module;
use reflect::{EntryPoint, Reflection, Reflector};
use translate::Translation;
use types::Types;
use usage::Usage;

/// How every name in the GLSL headers starts.
const LIBRARY_PREFIX: &str = "gs_";

/// A compiled and reflected shader, not yet tied to a device.
pub struct Shader {
    module: Module,
    types: Types,
    usage: Usage,
    entry: EntryPoint,
    reflection: Reflection,
    grid_loop: Option<GridLoop>,
    warnings: String,
    /// Those that it was compiled from.
    files: Vec<PathBuf>,
    unchecked: bool,
    is_built_in: bool,
}

impl Shader {
    /// Compiles, specialises and reflects a source.
    pub fn compile(source: Source) -> Result<Self> {
        Error::check_limit(source.code.bytes() as u64, text::MAX_BYTES, || {
            format!("the size in bytes of {}", source.name)
        })?;
        let compiled =
            Translation::of(&source).and_then(|translation| Self::analyse(&source, translation));
        compiled.map_err(|problem| problem.in_kernel(&source.name))
    }

    fn analyse(source: &Source, translation: Translation) -> Result<Self, Problem> {
        let Translation { mut module, warnings, included, overrides, is_unchecked } = translation;
        let unchecked = source.unchecked || is_unchecked;
        if !unchecked {
            passes::refuse_unbounded_access(&module, &warnings)?;
        }
        if overrides.is_none() {
            passes::specialise(&mut module, &source.constants)?;
        }
        passes::share_tables(&mut module);
        let entry = reflect::entry_point(&module, source.entry_point.as_deref())?;
        let mut shader = Self::reflect(module, entry, &source.name, unchecked, source.is_built_in)?;
        let locator = Locator::new(&shader.module, &source.name);
        passes::check_formats(&shader.module, &shader.types, &locator)?;
        let findings =
            if source.is_built_in { String::new() } else { lint::run(&shader, &locator)? };
        shader.warnings = warnings + &findings;
        shader.files = source.file.iter().cloned().chain(included).collect();
        shader.reflection.interface.constants.extend(overrides.into_iter().flatten());
        Ok(shader)
    }

    fn reflect(
        module: Module,
        entry: EntryPoint,
        name: &str,
        unchecked: bool,
        is_built_in: bool,
    ) -> Result<Self, Problem> {
        let types = Types::of(&module)?;
        let usage = Usage::of(&module, &types, entry.function);
        let reflector = Reflector { module: &module, types: &types, usage: &usage };
        let reflection = reflector.reflect(name, entry.function)?;
        let grid_loop = (reflection.interface.kind == KernelKind::GridLoop)
            .then(|| GridLoop::of(&module, &types, &reflection))
            .transpose()?;
        let (warnings, files) = Default::default();
        Ok(Self {
            module,
            types,
            usage,
            entry,
            reflection,
            grid_loop,
            warnings,
            files,
            unchecked,
            is_built_in,
        })
    }

    pub(crate) fn loop_shape(&self) -> Option<LoopShape> {
        self.grid_loop.as_ref().map(|grid_loop| grid_loop.shape)
    }

    /// One of a grid loop's pipelines.
    pub(crate) fn loop_form(&self, form: LoopForm, target: LoopTarget) -> Result<Self> {
        let workgroup_size = self.interface().workgroup_size;
        let constants = self
            .grid_loop
            .iter()
            .flat_map(|grid_loop| grid_loop.constants(form, workgroup_size, target));
        self.unrolled_with(&constants.collect::<Vec<_>>(), !target.is_slow_to_compile)
    }

    /// With its `[[unroll]]` loops unrolled, or else with the driver told to unroll none.
    pub(crate) fn unrolled(&self, unrolls: bool) -> Result<Self> {
        self.unrolled_with(&[], unrolls)
    }

    fn unrolled_with(&self, constants: &[(ConstantKey, Number)], unrolls: bool) -> Result<Self> {
        let name = &self.interface().name;
        let make = || {
            let mut module = self.module.clone();
            passes::specialise(&mut module, constants)?;
            if unrolls {
                let types = Types::of(&module)?;
                passes::unroll_marked_loops(&mut module, &types);
            } else {
                passes::forbid_unrolling(&mut module);
            }
            Self::reflect(module, self.entry.clone(), name, self.unchecked, self.is_built_in)
        };
        make().map_err(|problem| problem.in_kernel(name))
    }

    /// The parameters and resource needs.
    pub fn interface(&self) -> &Interface {
        &self.reflection.interface
    }

    /// The compiler's warnings and the loader's, a line each.
    pub fn warnings(&self) -> &str {
        &self.warnings
    }
}

/// An [`Error`] that does not yet know its kernel's name.
#[derive(Debug)]
enum Problem {
    Invalid(String),
    /// Code that cannot be right, in the form of a compiler's log.
    Mistake(String),
    Unsupported(String),
    NeedsUnchecked(&'static str),
    Specialisation(ConstantKey, String),
}

impl Problem {
    fn invalid(reason: impl Into<String>) -> Self {
        Self::Invalid(reason.into())
    }

    fn unsupported(reason: impl Into<String>) -> Self {
        Self::Unsupported(reason.into())
    }

    fn in_kernel(self, name: &str) -> Error {
        let kernel = name.to_owned();
        match self {
            Self::Mistake(log) => Error::Compile { kernel, log },
            Self::Invalid(reason) => Error::InvalidSpirv { kernel, reason },
            Self::Unsupported(reason) => Error::Unsupported { kernel, reason },
            Self::NeedsUnchecked(feature) => Error::NeedsUnchecked { kernel, feature },
            Self::Specialisation(key, reason) => {
                Error::Specialisation { kernel, constant: key.to_string(), reason }
            }
        }
    }
}
