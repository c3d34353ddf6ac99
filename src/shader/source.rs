//! What a kernel is made from.

use std::borrow::Cow;
use std::fmt;
use std::path::{Path, PathBuf};

use super::{Problem, Scalar, text};
use crate::{Error, Result};

/// A compute shader, with the options to compile it under.
///
/// GLSL and WGSL are safe to load: array indices are clamped, and an access past the end of a buffer reads
/// zero or writes nothing. Sources may be 16 MiB at most.
#[derive(Clone, Debug)]
pub struct Source {
    pub(super) name: String,
    pub(super) code: Code,
    pub(super) file: Option<PathBuf>,
    pub(super) entry_point: Option<String>,
    pub(super) defines: Vec<(String, String)>,
    pub(super) include_dirs: Vec<PathBuf>,
    pub(super) headers: Vec<(String, String)>,
    pub(super) constants: Vec<(ConstantKey, Number)>,
    pub(super) unchecked: bool,
    /// One of the library's kernels, which the lints and checked mode leave alone.
    pub(crate) is_built_in: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Code {
    #[cfg(feature = "glsl")]
    Glsl(String),
    #[cfg(feature = "wgsl")]
    Wgsl(String),
    Spirv(Cow<'static, [u8]>),
    Prebuilt(&'static [u8]),
}

impl Code {
    pub fn bytes(&self) -> usize {
        match self {
            #[cfg(feature = "glsl")]
            Self::Glsl(text) => text.len(),
            #[cfg(feature = "wgsl")]
            Self::Wgsl(text) => text.len(),
            Self::Spirv(bytes) => bytes.len(),
            Self::Prebuilt(bytes) => bytes.len(),
        }
    }
}

/// Names a specialisation constant or WGSL `override`, by its id or as the shader spells it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ConstantKey {
    /// The number in `constant_id = N`, `local_size_x_id = N` or `@id(N)`.
    Id(u32),
    /// The constant's identifier.
    Name(String),
}

/// A value for a specialisation constant. It is converted to the constant's type if it fits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// `true` or `false`.
    Bool(bool),
    /// A whole number, which suits float constants too.
    Integer(i128),
    /// A number for a float constant.
    Float(f64),
}

impl Source {
    fn new(name: impl Into<String>, code: Code) -> Self {
        Self {
            name: name.into(),
            code,
            file: None,
            entry_point: None,
            defines: Vec::new(),
            include_dirs: Vec::new(),
            headers: Vec::new(),
            constants: Vec::new(),
            unchecked: false,
            is_built_in: false,
        }
    }

    /// GLSL text.
    #[cfg(feature = "glsl")]
    pub fn glsl(text: impl Into<String>) -> Self {
        Self::new("kernel", Code::Glsl(text.into()))
    }

    /// A GLSL file. Its quoted includes are looked for beside it first.
    #[cfg(feature = "glsl")]
    pub fn glsl_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Ok(Self::glsl(text::read(path).map_err(unreadable(path))?).read_from(path))
    }

    /// WGSL text, as wgpu takes it. Its parameters are the bindings that the entry point uses.
    #[cfg(feature = "wgsl")]
    pub fn wgsl(text: impl Into<String>) -> Self {
        Self::new("kernel", Code::Wgsl(text.into()))
    }

    /// A WGSL file.
    #[cfg(feature = "wgsl")]
    pub fn wgsl_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Ok(Self::wgsl(text::read(path).map_err(unreadable(path))?).read_from(path))
    }

    fn read_from(self, path: &Path) -> Self {
        Self { file: Some(path.to_owned()), ..self.named(path.to_string_lossy()) }
    }

    /// For [`include_kernel!`](crate::include_kernel).
    ///
    /// # Safety
    ///
    /// [`build_kernel`](crate::build_kernel) must have written the bytes.
    #[doc(hidden)]
    pub unsafe fn prebuilt(bytes: &'static [u8]) -> Self {
        Self::new("kernel", Code::Prebuilt(bytes))
    }

    /// A SPIR-V module, which is loaded [unchecked](Self::unchecked).
    ///
    /// # Safety
    ///
    /// Loading checks the module's structure, not its meaning. Before it becomes a kernel it must
    /// be valid for Vulkan, as `spirv-val` judges, and it must meet the terms of `unchecked`.
    pub unsafe fn spirv(bytes: impl Into<Cow<'static, [u8]>>) -> Self {
        Self { unchecked: true, ..Self::new("kernel", Code::Spirv(bytes.into())) }
    }

    /// A SPIR-V file.
    ///
    /// # Safety
    ///
    /// As for [`spirv`](Self::spirv).
    pub unsafe fn spirv_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = text::read_bytes(path).map_err(unreadable(path))?;
        // SAFETY: the caller makes the same promise.
        Ok(unsafe { Self::spirv(bytes) }.read_from(path))
    }

    /// Leaves the bounds checks out, and allows pointers (`buffer_reference`).
    ///
    /// # Safety
    ///
    /// In every launch of the kernel:
    /// - each index must be within its array, and each access within its argument;
    /// - memory reached through any other pointer must be declared with [`Uses`](crate::Uses);
    /// - nothing lent for reading may be written.
    pub unsafe fn unchecked(self) -> Self {
        Self { unchecked: true, ..self }
    }

    /// Sets the name that messages use for the kernel.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Chooses among the compute entry points of WGSL or SPIR-V that has several.
    pub fn entry_point(self, name: impl Into<String>) -> Self {
        Self { entry_point: Some(name.into()), ..self }
    }

    /// Defines a GLSL macro.
    pub fn define(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        self.defines.push((name.into(), value.to_string()));
        self
    }

    /// Adds a directory to look for GLSL includes in.
    pub fn include_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        self.include_dirs.push(directory.into());
        self
    }

    /// Supplies the text that `#include "name"` gets, so that a program needs no files beside it.
    pub fn header(mut self, name: impl Into<String>, text: impl Into<String>) -> Self {
        self.headers.push((name.into(), text.into()));
        self
    }

    /// Sets a specialisation constant, or a WGSL `override`.
    pub fn specialise(
        mut self,
        constant: impl Into<ConstantKey>,
        value: impl Into<Number>,
    ) -> Self {
        self.constants.push((constant.into(), value.into()));
        self
    }
}

fn unreadable(path: &Path) -> impl FnOnce(std::io::Error) -> Error {
    move |error| Error::File { path: path.to_owned(), reason: error.to_string() }
}

impl ConstantKey {
    pub(super) fn names(&self, id: Option<u32>, name: Option<&str>) -> bool {
        match self {
            Self::Id(wanted) => id == Some(*wanted),
            Self::Name(wanted) => name == Some(wanted),
        }
    }

    pub(super) fn is_not_among(&self, known: impl Iterator<Item = String>) -> Problem {
        let known = known.collect::<Vec<_>>().join(", ");
        Problem::Specialisation(self.clone(), format!("there is no such constant among [{known}]"))
    }

    /// The constant's type, and the bits of `value` in it.
    pub(super) fn encode(
        &self,
        value: Number,
        ty: Option<Scalar>,
    ) -> Result<(Scalar, u64), Problem> {
        let refuse = |reason| Problem::Specialisation(self.clone(), reason);
        let scalar = ty.ok_or_else(|| refuse("it is not a scalar".into()))?;
        let bits = scalar
            .encode(value)
            .ok_or_else(|| refuse(format!("{value} does not fit its type, {scalar}")))?;
        Ok((scalar, bits))
    }
}

impl From<u32> for ConstantKey {
    fn from(id: u32) -> Self {
        Self::Id(id)
    }
}

impl From<&str> for ConstantKey {
    fn from(name: &str) -> Self {
        Self::Name(name.to_owned())
    }
}

impl fmt::Display for ConstantKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => write!(f, "constant {id}"),
            Self::Name(name) => write!(f, "`{name}`"),
        }
    }
}

macro_rules! numbers_from {
    ($variant:ident: $($source:ty),*) => {$(
        impl From<$source> for Number {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
numbers_from!(Bool: bool);
numbers_from!(Integer: u8, i8, u16, i16, u32, i32, u64, i64);
numbers_from!(Float: f32, f64);

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => write!(f, "{value}"),
            Self::Integer(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}
