//! What a launch can be given.

use std::sync::atomic::AtomicU32;

use bytemuck::Pod;
use smallvec::SmallVec;

use super::Ring;
use super::host_type::HostType;
use crate::engine::RegionRef;
use crate::schedule::Mode;
use crate::{Buffer, Error, Result, Sampler, View, ViewMut};

/// One argument of a launch.
///
/// Buffers, views, images, samplers, lists, flags, channels, numbers, arrays of numbers and [`Value`]s all convert to it, so it is
/// named only to build a list of arguments at run time.
pub struct Arg<'a> {
    pub(super) ty: HostType,
    pub(super) payload: Payload<'a>,
}

#[derive(Clone)]
pub(super) enum Payload<'a> {
    Value(SmallVec<u8, 48>),
    Buffer(Loan<'a>),
    List(Loan<'a>),
    Flag(Box<FlagLoan<'a>>),
    Channel(Loan<'a>, Ring),
    Image(Loan<'a>, Option<Sampler>),
    Sampler(Sampler),
    /// From [`Uses`].
    Unbound(Loan<'a>),
}

#[derive(Clone, Copy)]
pub struct Loan<'a> {
    pub region: RegionRef<'a>,
    /// The most that the kernel may do.
    pub mode: Mode,
}

/// A flag, as one launch gets it.
#[derive(Clone, Copy)]
pub struct FlagLoan<'a> {
    pub payload: RegionRef<'a>,
    pub words: RegionRef<'a>,
    pub role: FlagRole<'a>,
}

/// The halves of a flag share the number of workgroups in the producer, which is zero until it is launched.
#[derive(Clone, Copy)]
pub enum FlagRole<'a> {
    /// The launch sets the flags and waits for them.
    Whole,
    Producer(&'a AtomicU32),
    Consumer(&'a AtomicU32),
}

/// Passes any plain value: a struct as a push constant, as all of them, or as a uniform block.
#[derive(Clone, Copy, Debug)]
pub struct Value<T>(pub T);

/// Declares a buffer that a kernel reaches through a pointer which is not one of its arguments, so
/// that it is ordered and kept alive like them. It may stand anywhere among them, and binds nothing.
#[derive(Debug)]
pub struct Uses<B>(pub B);

/// The arguments of a launch: a tuple of up to 16, a single one, or a `Vec` of [`Arg`]s.
pub trait Args<'a> {
    /// Calls `visit` with them all, in order.
    fn with_args<R>(self, visit: impl FnOnce(&[Arg<'a>]) -> R) -> R;
}

impl<'a> Arg<'a> {
    fn buffer<T: Pod>(region: RegionRef<'a>, mode: Mode) -> Self {
        Self { ty: HostType::of::<T>(), payload: Payload::Buffer(Loan { region, mode }) }
    }

    fn value<T: Pod>(ty: HostType, value: T) -> Self {
        Self { ty, payload: Payload::Value(bytemuck::bytes_of(&value).into()) }
    }

    /// A value whose type is known only at run time. Only its size can be checked.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let ty = HostType {
            name: "value",
            bytes: bytes.len().try_into().unwrap_or(u32::MAX),
            scalar: None,
        };
        Self { ty, payload: Payload::Value(bytes.into()) }
    }

    /// Binds a view where it lies, by starting the binding early, and returns the index of the view's
    /// first element in it. The kernel must leave the elements before that one alone.
    ///
    /// Otherwise, a view that does not start at a multiple of
    /// [`storage_alignment`](crate::Limits::storage_alignment) is copied for the launch. The binding
    /// is aligned to 16 bytes at least, so an aliased block of vectors lines up with it.
    pub fn in_place(view: impl Into<Self>) -> (Self, u32) {
        let mut arg = view.into();
        let mut first = 0;
        if let Payload::Buffer(loan) = &mut arg.payload {
            let widened = loan.region.bindable();
            let lead = loan.region.offset - widened.offset;
            if lead > 0 && lead.is_multiple_of(arg.ty.bytes.into()) {
                loan.region = widened;
                loan.mode = if loan.mode == Mode::Read { Mode::Read } else { Mode::Update };
                first = lead as u32 / arg.ty.bytes;
            }
        }
        (arg, first)
    }

    /// For a kernel that is known to write every byte.
    pub(crate) fn overwritten<T: Pod>(view: ViewMut<'a, T>) -> Self {
        Self::buffer::<T>(view.region(), Mode::Overwrite)
    }

    pub(crate) fn into_list_of<T: Pod>(self) -> Self {
        let payload = match self.payload {
            Payload::Buffer(loan) => Payload::List(loan),
            other => other,
        };
        Self { ty: HostType::of::<T>(), payload }
    }

    pub(crate) fn flag<T: Pod>(loan: FlagLoan<'a>) -> Self {
        Self { ty: HostType::of::<T>(), payload: Payload::Flag(Box::new(loan)) }
    }

    pub(crate) fn channel<T: Pod>(slots: ViewMut<'a, T>, ring: Ring) -> Self {
        let loan = Loan { region: slots.region(), mode: Mode::Update };
        Self { ty: HostType::of::<T>(), payload: Payload::Channel(loan, ring) }
    }

    pub(crate) fn image(region: RegionRef<'a>, mode: Mode, sampler: Option<Sampler>) -> Self {
        Self { ty: HostType::of::<()>(), payload: Payload::Image(Loan { region, mode }, sampler) }
    }

    pub(crate) fn as_buffer(&self) -> Result<(RegionRef<'a>, Mode)> {
        match self.payload {
            Payload::Buffer(loan) | Payload::List(loan) => Ok((loan.region, loan.mode)),
            _ => Err(Error::NotBuffer { given: self.describe() }),
        }
    }

    /// It is not `Clone`, since a loan for writing is given once.
    pub(crate) fn duplicate(&self) -> Self {
        Self { ty: self.ty, payload: self.payload.clone() }
    }

    /// For messages.
    pub(super) fn describe(&self) -> String {
        let HostType { name, bytes, .. } = self.ty;
        match &self.payload {
            Payload::Value(_) => format!("a {bytes}-byte `{name}`"),
            Payload::List(_) => format!("an append list of {bytes}-byte `{name}`"),
            Payload::Channel(..) => format!("a channel of {bytes}-byte `{name}`"),
            Payload::Sampler(_) => "a sampler".into(),
            Payload::Image(loan, sampler) => {
                let image =
                    loan.region.block.raw.image().map(ToString::to_string).unwrap_or_default();
                format!(
                    "an image, {image}{}",
                    if sampler.is_some() { ", with a sampler" } else { "" }
                )
            }
            Payload::Flag(loan) => {
                let what = match loan.role {
                    FlagRole::Whole => "a whole flag",
                    FlagRole::Producer(_) => "the producer half of a flag",
                    FlagRole::Consumer(_) => "the consumer half of a flag",
                };
                format!("{what} of {bytes}-byte `{name}`")
            }
            Payload::Buffer(loan) | Payload::Unbound(loan) => {
                let RegionRef { offset, bytes: total, .. } = loan.region;
                format!("a buffer of {bytes}-byte `{name}` ({total} bytes at offset {offset})")
            }
        }
    }
}

impl<'a, T: Pod> From<View<'a, T>> for Arg<'a> {
    fn from(view: View<'a, T>) -> Self {
        Self::buffer::<T>(view.region, Mode::Read)
    }
}

impl<'a, T: Pod> From<ViewMut<'a, T>> for Arg<'a> {
    fn from(view: ViewMut<'a, T>) -> Self {
        Self::buffer::<T>(view.region(), Mode::Update)
    }
}

impl<'a, T: Pod, M> From<&'a Buffer<T, M>> for Arg<'a> {
    fn from(buffer: &'a Buffer<T, M>) -> Self {
        buffer.view().into()
    }
}

impl<'a, T: Pod, M> From<&'a mut Buffer<T, M>> for Arg<'a> {
    fn from(buffer: &'a mut Buffer<T, M>) -> Self {
        buffer.view_mut().into()
    }
}

impl<'a, T: Pod> From<&'a mut ViewMut<'_, T>> for Arg<'a> {
    fn from(view: &'a mut ViewMut<'_, T>) -> Self {
        view.view_mut().into()
    }
}

impl<T: Pod> From<Value<T>> for Arg<'_> {
    fn from(Value(value): Value<T>) -> Self {
        Self::value(HostType::of::<T>(), value)
    }
}

impl From<Sampler> for Arg<'_> {
    fn from(sampler: Sampler) -> Self {
        Self { ty: HostType::of::<()>(), payload: Payload::Sampler(sampler) }
    }
}

/// A shader stores a `bool` as a `uint`.
impl From<bool> for Arg<'_> {
    fn from(value: bool) -> Self {
        u32::from(value).into()
    }
}

impl<'a, B: Into<Arg<'a>>> From<Uses<B>> for Arg<'a> {
    fn from(Uses(buffer): Uses<B>) -> Self {
        let mut arg = buffer.into();
        if let Payload::Buffer(loan) | Payload::List(loan) = arg.payload {
            arg.payload = Payload::Unbound(loan);
        }
        arg
    }
}

macro_rules! numbers_are_args {
    ($($number:ty),*) => {$(
        impl From<$number> for Arg<'_> {
            fn from(value: $number) -> Self {
                Value(value).into()
            }
        }

        impl<const N: usize> From<[$number; N]> for Arg<'_> {
            fn from(values: [$number; N]) -> Self {
                Self::value(HostType { scalar: HostType::of::<$number>().scalar, ..HostType::of::<[$number; N]>() }, values)
            }
        }
    )*};
}
numbers_are_args!(u8, i8, u16, i16, half::f16, u32, i32, f32, u64, i64, f64);

impl<'a, A: Into<Arg<'a>>> Args<'a> for A {
    fn with_args<R>(self, visit: impl FnOnce(&[Arg<'a>]) -> R) -> R {
        visit(&[self.into()])
    }
}

impl<'a> Args<'a> for Vec<Arg<'a>> {
    fn with_args<R>(self, visit: impl FnOnce(&[Arg<'a>]) -> R) -> R {
        visit(&self)
    }
}

macro_rules! tuples_are_args {
    (@one $($value:ident: $ty:ident),*) => {
        impl<'a, $($ty: Into<Arg<'a>>),*> Args<'a> for ($($ty,)*) {
            fn with_args<R>(self, visit: impl FnOnce(&[Arg<'a>]) -> R) -> R {
                let ($($value,)*) = self;
                visit(&[$($value.into()),*])
            }
        }
    };
    () => { tuples_are_args!(@one); };
    ($first:ident: $first_ty:ident $(, $value:ident: $ty:ident)*) => {
        tuples_are_args!(@one $first: $first_ty $(, $value: $ty)*);
        tuples_are_args!($($value: $ty),*);
    };
}
tuples_are_args!(a: A, b: B, c: C, d: D, e: E, f: F, g: G, h: H, i: I, j: J, k: K, l: L, m: M, n: N, o: O, p: P);
