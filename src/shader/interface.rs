//! What a kernel takes, as its SPIR-V states it.

use std::fmt;

use super::{Format, Number, Scalar};

/// A kernel's parameters and resource needs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Interface {
    /// What messages call the kernel.
    pub name: String,
    /// Invocations in a workgroup, along each axis.
    pub workgroup_size: [u32; 3],
    /// Shared memory that a workgroup uses.
    pub shared_bytes: u64,
    /// The pattern, if any, that decides how it is launched.
    pub kind: KernelKind,
    /// In the order a launch passes them: bindings by set and binding, then push constants by offset.
    pub parameters: Vec<Parameter>,
    /// The specialisation constants, by id.
    pub constants: Vec<Constant>,
}

/// How a kernel's workgroups relate, which follows from the header that it includes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum KernelKind {
    /// They run in any order.
    Plain,
    /// `<gridsync/grid_sync.glsl>`. It takes a [resident](crate::Grid::resident) grid.
    GridBarrier,
    /// `<gridsync/ticket.glsl>`. They are numbered as they start.
    Tickets,
    /// `<gridsync/channel.glsl>`. Its grid is the number of items.
    Channel,
    /// `<gridsync/grid_loop.glsl>`. It runs as a [`GridLoop`](crate::GridLoop).
    GridLoop,
}

/// One argument of a launch.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Parameter {
    /// A block's instance name (its only member's name, if it has none), or a push constant's name.
    /// A push constant that shares its name with a block is `push.NAME`.
    pub name: String,
    /// How the argument reaches the kernel.
    pub kind: ParameterKind,
    /// What the kernel does to a buffer or image.
    pub access: Access,
    /// The type that the kernel sees.
    pub layout: Layout,
    /// Its types in any further blocks that share the binding.
    pub aliases: Vec<Layout>,
}

/// How an argument reaches a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are the shader's layout qualifiers")]
pub enum ParameterKind {
    /// A storage block, which takes a buffer.
    Storage { set: u32, binding: u32 },
    /// A `GS_LIST`, which takes an [`AppendList`](crate::AppendList).
    List { set: u32, binding: u32 },
    /// A `GS_PRODUCER_FLAG` or `GS_CONSUMER_FLAG`, which takes a [`Flag`](crate::Flag) or a half of one.
    Flag { binding: u32 },
    /// A `GS_CHANNEL`, which takes a [`Channel`](crate::Channel).
    Channel { binding: u32 },
    /// A uniform block, which takes a buffer or a value.
    Uniform { set: u32, binding: u32 },
    /// An `image2D` or `texture_storage_2d`, which takes an [`Image`](crate::Image), of its format if it states one.
    StorageImage { set: u32, binding: u32, format: Option<Format> },
    /// A `texture2D` or `texture_2d`, which takes an image.
    Texture { set: u32, binding: u32 },
    /// A `sampler`, which takes a [`Sampler`](crate::Sampler).
    Sampler { set: u32, binding: u32 },
    /// A `sampler2D`, which takes an image [with a sampler](crate::Image::sampled).
    SampledImage { set: u32, binding: u32 },
    /// A `buffer_reference` push constant, which takes a buffer.
    Pointer { offset: u32, alignment: u32 },
    /// Any other push constant, which takes a value.
    Value { offset: u32 },
}

/// What a kernel does to a buffer or image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// It reads at most.
    Read,
    /// It may write too.
    Write,
}

/// How a block or push constant lies in memory.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Layout {
    /// The type, spelt for people.
    pub description: String,
    /// The size, not counting an array of unstated length at the end.
    pub fixed_bytes: u64,
    /// The scalar that all of it is made of, if there is just one.
    pub scalar: Option<Scalar>,
    /// The elements of an array of unstated length at the end.
    pub elements: Option<Elements>,
    /// Each scalar in order, matrices by column. Empty if there are over 1024, or `elements`.
    pub fields: Vec<Field>,
}

/// One scalar of a [`Layout`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Field {
    /// How GLSL reaches it from the block, such as `lights[2].colour[0]`.
    pub path: String,
    /// Bytes from the start of the block or push constant.
    pub offset: u64,
    /// Its type.
    pub scalar: Scalar,
}

/// The elements of a runtime array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Elements {
    /// Bytes from one element to the next.
    pub stride: u64,
    /// The scalar that an element is made of, if there is just one.
    pub scalar: Option<Scalar>,
}

/// A specialisation constant, or a WGSL `override`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Constant {
    /// Its `constant_id` or `@id`. An `override` need not have one.
    pub id: Option<u32>,
    /// Its identifier. A `local_size_x_id` has none.
    pub name: Option<String>,
    /// Its type.
    pub scalar: Scalar,
    /// Its value in this kernel.
    pub value: Number,
}

impl ParameterKind {
    /// Whether a command keeps a region for it, among those that it binds.
    pub(crate) fn binds_memory(self) -> bool {
        !matches!(self, Self::Sampler { .. } | Self::Pointer { .. } | Self::Value { .. })
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let access = match self.access {
            Access::Read => "read",
            Access::Write => "written",
        };
        write!(f, "{}: {}, ", self.name, self.layout.description)?;
        match self.kind {
            ParameterKind::Storage { set, binding } => {
                write!(f, "buffer at set {set}, binding {binding}, {access}")
            }
            ParameterKind::List { set, binding } => {
                write!(f, "append list at set {set}, binding {binding}, {access}")
            }
            ParameterKind::Flag { binding } => write!(f, "flag at binding {binding}, {access}"),
            ParameterKind::Channel { binding } => write!(f, "channel at binding {binding}"),
            ParameterKind::Uniform { set, binding } => {
                write!(f, "uniform at set {set}, binding {binding}")
            }
            ParameterKind::StorageImage { set, binding, format } => {
                let format = format.map_or("any format".into(), |format| format.to_string());
                write!(f, "storage image of {format} at set {set}, binding {binding}, {access}")
            }
            ParameterKind::Texture { set, binding } => {
                write!(f, "texture at set {set}, binding {binding}")
            }
            ParameterKind::Sampler { set, binding } => write!(f, "at set {set}, binding {binding}"),
            ParameterKind::SampledImage { set, binding } => {
                write!(f, "with a sampler, at set {set}, binding {binding}")
            }
            ParameterKind::Pointer { offset, .. } => {
                write!(f, "pointer at offset {offset}, {access}")
            }
            ParameterKind::Value { offset } => write!(f, "push constant at offset {offset}"),
        }
    }
}

impl fmt::Display for KernelKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Plain => "no pattern",
            Self::GridBarrier => "a grid barrier",
            Self::Tickets => "tickets",
            Self::Channel => "a channel",
            Self::GridLoop => "a grid loop",
        })
    }
}

impl fmt::Display for Interface {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [x, y, z] = self.workgroup_size;
        write!(
            f,
            "{}: workgroups of {x} x {y} x {z}, {} bytes of shared memory",
            self.name, self.shared_bytes
        )?;
        if self.kind != KernelKind::Plain {
            write!(f, ", {}", self.kind)?;
        }
        for parameter in &self.parameters {
            write!(f, "\n  {parameter}")?;
        }
        for Constant { id, name, scalar, value } in &self.constants {
            let name = name.as_deref().unwrap_or("(unnamed)");
            write!(f, "\n  {name}: {scalar} = {value}, specialisation constant")?;
            id.map_or(Ok(()), |id| write!(f, " {id}"))?;
        }
        Ok(())
    }
}
