//! The host's side of `gridsync/append.glsl`.

use std::marker::PhantomData;

use bytemuck::Pod;

use crate::shader::abi;
use crate::{Arg, Buffer, Error, Result, Stream, View};

const HEADER_BYTES: usize = abi::LIST_HEADER_BYTES as usize;

/// A list that kernels append to. It is the argument for a `GS_LIST` of `<gridsync/append.glsl>`.
///
/// A launch that appends more than it holds fails with [`Error::ListOverflow`], which gives the
/// capacity that would have done.
#[derive(Debug)]
pub struct AppendList<T> {
    /// The count, padding, and the items.
    bytes: Buffer<u8>,
    item: PhantomData<fn() -> T>,
}

impl<T: Pod> AppendList<T> {
    /// How many items it can hold.
    pub fn capacity(&self) -> usize {
        self.storage().len()
    }

    /// The number of items, as one element in device memory.
    pub fn count(&self) -> View<'_, u32> {
        View::new(self.bytes.view().region.part(0, size_of::<u32>() as u64))
    }

    /// Room for `capacity` items, of which the first [`count`](Self::count) have been appended.
    pub fn storage(&self) -> View<'_, T> {
        View::new(
            self.bytes
                .view()
                .region
                .part(HEADER_BYTES as u64, (self.bytes.len() - HEADER_BYTES) as u64),
        )
    }
}

impl Stream {
    /// An empty list with room for `capacity` items. It must fit one storage binding.
    pub fn append_list<T: Pod>(&self, capacity: usize) -> Result<AppendList<T>> {
        let most = (self.device().info().limits.storage_binding_bytes as usize - HEADER_BYTES)
            / size_of::<T>();
        // A shader sees an array's length as a signed number.
        Error::check_limit(capacity as u64, most.min(i32::MAX as usize) as u64, || {
            "a list's capacity".into()
        })?;
        Ok(AppendList {
            bytes: self.zeros(HEADER_BYTES + capacity * size_of::<T>())?,
            item: PhantomData,
        })
    }

    /// Empties a list.
    pub fn clear_list<T: Pod>(&self, list: &mut AppendList<T>) -> Result<()> {
        self.fill(list.bytes.slice_mut(..HEADER_BYTES)?, 0)
    }

    /// Waits for the stream and returns a list's items.
    pub fn download_list<T: Pod>(&self, list: &AppendList<T>) -> Result<Vec<T>> {
        let count = self.download(list.count())?[0] as usize;
        // The count is over the capacity only after an overflow that the caller has recovered from.
        self.download(list.storage().slice(..count.min(list.capacity()))?)
    }
}

impl<'a, T: Pod> From<&'a AppendList<T>> for Arg<'a> {
    fn from(list: &'a AppendList<T>) -> Self {
        Self::from(&list.bytes).into_list_of::<T>()
    }
}

impl<'a, T: Pod> From<&'a mut AppendList<T>> for Arg<'a> {
    fn from(list: &'a mut AppendList<T>) -> Self {
        Self::from(&mut list.bytes).into_list_of::<T>()
    }
}
