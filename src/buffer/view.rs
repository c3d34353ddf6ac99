//! Borrowed ranges of a buffer.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};

use bytemuck::Pod;

use super::Buffer;
use crate::engine::RegionRef;
use crate::{Error, Result};

/// A range of a buffer, lent for reading. Commands on ranges that do not overlap can run at once.
///
/// A view cannot outlive its buffer:
///
/// ```compile_fail,E0505
/// # fn example(buffer: gridsync::Buffer<u32>) {
/// let view = buffer.view();
/// drop(buffer);
/// view.len();
/// # }
/// ```
#[derive(Clone, Copy)]
pub struct View<'a, T> {
    pub(crate) region: RegionRef<'a>,
    element: PhantomData<fn() -> T>,
}

/// A range of a buffer, lent for writing.
///
/// One command cannot both read and write the same bytes through two arguments:
///
/// ```compile_fail,E0502
/// # fn example(stream: gridsync::Stream, mut buffer: gridsync::Buffer<u32>) {
/// stream.copy(&buffer, &mut buffer);
/// # }
/// ```
pub struct ViewMut<'a, T>(View<'a, T>);

impl<'a, T: Pod> View<'a, T> {
    pub(crate) fn new(region: RegionRef<'a>) -> Self {
        const { assert!(size_of::<T>() > 0, "a view's elements must have a size") };
        Self { region, element: PhantomData }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.region.bytes as usize / size_of::<T>()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.region.bytes == 0
    }

    /// A range of this view.
    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len(),
        };
        if start > end || end > self.len() {
            return Err(Error::OutOfRange { start, end, len: self.len() });
        }
        let bytes = |elements: usize| (elements * size_of::<T>()) as u64;
        Ok(Self::new(self.region.part(bytes(start), bytes(end - start))))
    }

    /// The same bytes as another type.
    pub fn cast<U: Pod>(self) -> Result<View<'a, U>> {
        let RegionRef { offset, bytes, .. } = self.region;
        if !offset.is_multiple_of(align_of::<U>() as u64)
            || !bytes.is_multiple_of(size_of::<U>() as u64)
        {
            return Err(Error::Cast { offset, bytes, element: std::any::type_name::<U>() });
        }
        Ok(View::new(self.region))
    }

    /// The device address of the first element, for building structures of pointers. `None` without
    /// [`Pointers`](crate::Feature::Pointers). A launch that follows it must say so with [`Uses`](crate::Uses).
    pub fn address(&self) -> Option<u64> {
        self.region.address()
    }
}

impl<'a, T: Pod> ViewMut<'a, T> {
    pub(crate) fn new(region: RegionRef<'a>) -> Self {
        Self(View::new(region))
    }

    pub(crate) fn region(&self) -> RegionRef<'a> {
        self.0.region
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Lends it for reading.
    pub fn view(&self) -> View<'_, T> {
        self.0
    }

    /// Lends it for writing, so that it can be used again afterwards.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut(self.0)
    }

    /// A range of this view.
    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        self.0.slice(range).map(Self)
    }

    /// The elements before `middle`, and the rest.
    pub fn split_at(self, middle: usize) -> Result<(Self, Self)> {
        Ok((Self(self.0.slice(..middle)?), Self(self.0.slice(middle..)?)))
    }

    /// The same bytes as another type.
    pub fn cast<U: Pod>(self) -> Result<ViewMut<'a, U>> {
        self.0.cast().map(ViewMut)
    }
}

impl<'a, T: Pod, M> From<&'a Buffer<T, M>> for View<'a, T> {
    fn from(buffer: &'a Buffer<T, M>) -> Self {
        buffer.view()
    }
}

impl<'a, T: Pod> From<&'a ViewMut<'_, T>> for View<'a, T> {
    fn from(view: &'a ViewMut<'_, T>) -> Self {
        view.view()
    }
}

impl<'a, T: Pod, M> From<&'a mut Buffer<T, M>> for ViewMut<'a, T> {
    fn from(buffer: &'a mut Buffer<T, M>) -> Self {
        buffer.view_mut()
    }
}

impl<'a, T: Pod> From<&'a mut ViewMut<'_, T>> for ViewMut<'a, T> {
    fn from(view: &'a mut ViewMut<'_, T>) -> Self {
        view.view_mut()
    }
}

impl<T> fmt::Debug for View<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let RegionRef { offset, bytes, .. } = self.region;
        write!(f, "View<{}>(bytes {offset}..{})", std::any::type_name::<T>(), offset + bytes)
    }
}

impl<T> fmt::Debug for ViewMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Mut").field(&self.0).finish()
    }
}
