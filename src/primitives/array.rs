//! Views as the primitives' kernels take them: as words, bound where they lie.

use bytemuck::Pod;
use smallvec::SmallVec;

use super::Sequence;
use crate::buffer::{Lease, Purpose};
use crate::engine::RegionRef;
use crate::shader::abi;
use crate::{Arg, Error, Result, Stream, View, ViewMut, built_in};

pub use crate::engine::WORD;

/// A launch's arguments. Allocating them would be a tenth of what a small call costs the host.
pub type ArgList<'a> = SmallVec<Arg<'a>, 16>;

/// Elements of the stream's device that are a whole number of words each.
#[derive(Clone, Copy)]
pub struct Array<'a> {
    pub region: RegionRef<'a>,
    /// In one element.
    pub words: u32,
}

/// The word that holds a sequence's length, if the host does not know it.
#[derive(Clone, Copy)]
pub struct Length<'a>(Option<Array<'a>>);

impl Stream {
    pub(super) fn input<'a, T: Pod>(&self, view: View<'a, T>, what: &str) -> Result<Array<'a>> {
        let region = self.own(view.region, what)?;
        if !(size_of::<T>() as u64 | region.offset).is_multiple_of(WORD) {
            return Err(Error::NotWords { element: std::any::type_name::<T>() });
        }
        Ok(Array { region, words: (size_of::<T>() as u64 / WORD) as u32 })
    }

    pub(super) fn sequence<'a, T: Pod>(
        &self,
        sequence: Sequence<'a, T>,
    ) -> Result<(Array<'a>, Length<'a>)> {
        let count = sequence.count.map(|count| {
            Error::check_length("`up_to`", 1, count.len())?;
            self.input(count, "the count")
        });
        Ok((self.input(sequence.view, "the source")?, Length(count.transpose()?)))
    }

    /// The first `len` elements of a view that must have as many.
    pub(super) fn at_least<'a, T: Pod>(
        &self,
        view: View<'a, T>,
        len: u64,
        what: &'static str,
    ) -> Result<Array<'a>> {
        let array = self.input(view, what)?;
        match array.len() < len {
            true => Err(Error::TooShort { what, needed: len as usize, given: view.len() }),
            false => Ok(array.range(0, len)),
        }
    }

    pub(super) fn output<'a, T: Pod>(
        &self,
        view: ViewMut<'a, T>,
        len: u64,
        what: &'static str,
    ) -> Result<Array<'a>> {
        self.at_least(View::<T>::new(view.region()), len, what)
    }

    /// An output of exactly one element.
    pub(super) fn result<'a, T: Pod>(
        &self,
        view: ViewMut<'a, T>,
        operation: &'static str,
    ) -> Result<Array<'a>> {
        Error::check_length(operation, 1, view.len())?;
        self.output(view, 1, "the result")
    }

    /// Memory with unspecified contents, which only kernels see.
    pub(super) fn scratch(&self, words: u64) -> Result<Lease> {
        Lease::new(self.device(), Purpose::Device, words * WORD, self.first_user())
    }
}

impl<'a> Array<'a> {
    pub fn len(self) -> u64 {
        self.region.bytes / self.element_bytes()
    }

    pub fn element_bytes(self) -> u64 {
        u64::from(self.words) * WORD
    }

    /// Up to `len` elements, from one that it has or from its end.
    pub fn range(self, first: u64, len: u64) -> Self {
        let region = self
            .region
            .part(first * self.element_bytes(), len.min(self.len() - first) * self.element_bytes());
        Self { region, ..self }
    }

    /// The most elements of this size that one binding can take.
    pub fn most_bindable(self) -> u64 {
        built_in::bindable_bytes(&self.region.block.raw.gpu().info().limits) / self.element_bytes()
    }

    /// Whether its elements can be moved two words at a time.
    pub fn is_wide(self) -> bool {
        (self.element_bytes() | self.region.offset).is_multiple_of(2 * WORD)
    }

    /// The argument, and the index in it of the first word.
    pub fn read(self) -> (Arg<'a>, u32) {
        Arg::in_place(View::<u32>::new(self.region))
    }

    /// The same, for an array that the caller was lent for writing.
    pub fn written(self) -> (Arg<'a>, u32) {
        Arg::in_place(ViewMut::<u32>::new(self.region))
    }
}

impl<'a> Length<'a> {
    pub fn is_known(self) -> bool {
        self.0.is_none()
    }

    /// For `part.glsl`. The binding must be given something even if it is not read.
    pub fn bind(self, stand_in: Array<'a>) -> (Arg<'a>, u32) {
        self.0.map_or_else(
            || (stand_in.range(0, stand_in.most_bindable()).read().0, abi::NONE),
            Array::read,
        )
    }
}

/// How `arrays.glsl` is to move the elements of some arrays: their units, and whether those are wide.
pub fn cut(arrays: [Array<'_>; 2]) -> [u32; 2] {
    let is_wide = u32::from(arrays.iter().all(|array| array.is_wide()));
    [arrays[0].words >> is_wide, is_wide]
}

/// Adds arrays to a launch's arguments, and returns the value that tells `arrays.glsl` where each starts.
pub fn bind_all<'a>(
    args: &mut ArgList<'a>,
    arrays: impl IntoIterator<Item = (Arg<'a>, u32)>,
) -> Arg<'static> {
    let mut starts = SmallVec::<u64, 4>::new();
    for (arg, start) in arrays {
        args.push(arg);
        starts.push(start.into());
    }
    Arg::from_bytes(bytemuck::cast_slice(&starts))
}
