//! Moving data between the device and ordinary host memory.
//!
//! The device cannot reach that memory, so data passes through pinned chunks. One core copies at a
//! fifth of a modern bus's speed, so several share a large transfer.

use std::sync::Weak;

use bytemuck::Pod;

use super::{Stream, Tape};
use crate::buffer::{FirstUser, Lease, Purpose};
use crate::engine::{Command, LONG_COPY_BYTES, RegionRef};
use crate::parallel::{MAX_THREADS, in_parallel};
use crate::schedule::Mode;
use crate::{Buffer, Error, Result, View, ViewMut};

const LARGEST_CHUNK: usize = 2 << 20;
/// Reading mapped device memory takes over a microsecond for every word. Up to this many,
/// that still beats a copy into host memory.
const MAX_BYTES_READ_IN_PLACE: u64 = 16;

impl Stream {
    /// A new buffer that holds a copy of `data`. The data is taken before this returns.
    pub fn upload<T: Pod>(&self, data: &[T]) -> Result<Buffer<T>> {
        if Tape::is_for_graph() {
            // It can be read before any replay, and starts each one with the data.
            let mut buffer = Tape::paused(|| self.upload(data))?;
            return self.upload_into(data, &mut buffer).map(|()| buffer);
        }
        let mut buffer = self.allocate_to_fill(data.len())?;
        match buffer.lease_mut().idle_mapping() {
            Some(bytes) => bytes.copy_from_slice(bytemuck::cast_slice(data)),
            None => Tape::ungated(|| self.upload_into(data, &mut buffer))?,
        }
        Ok(buffer)
    }

    /// Queues copying `data` into a buffer or view of the same length. The data is taken before this
    /// returns, which waits for the stream only once 128 MiB is on its way.
    pub fn upload_into<'t, T: Pod>(
        &self,
        data: &[T],
        target: impl Into<ViewMut<'t, T>>,
    ) -> Result<()> {
        let target = target.into();
        Error::check_length("upload", data.len(), target.len())?;
        self.write_region(bytemuck::cast_slice(data), self.own(target.region(), "the target")?)
    }

    /// Waits for the stream and returns a buffer's or view's elements.
    pub fn download<'s, T: Pod>(&self, source: impl Into<View<'s, T>>) -> Result<Vec<T>> {
        let source = source.into();
        let out_of_memory = |()| Error::OutOfMemory { memory: "host", bytes: source.region.bytes };
        let mut data = bytemuck::try_zeroed_vec(source.len()).map_err(out_of_memory)?;
        self.download_into(source, &mut data)?;
        Ok(data)
    }

    /// Waits for the stream and copies a buffer or view into a slice of the same length.
    pub fn download_into<'s, T: Pod>(
        &self,
        source: impl Into<View<'s, T>>,
        data: &mut [T],
    ) -> Result<()> {
        Tape::refuse("a download")?;
        let source = source.into();
        Error::check_length("download", source.len(), data.len())?;
        let (source, data) =
            (self.own(source.region, "the source")?, bytemuck::cast_slice_mut::<T, u8>(data));
        if data.is_empty() {
            return self.synchronize();
        }
        let is_quick_to_read = source.is_pinned() || source.bytes <= MAX_BYTES_READ_IN_PLACE;
        // Another thread could replay a graph that writes it, which only volatile loads may meet.
        if is_quick_to_read
            && !(source.is_pinned() && source.block.is_captured())
            && source.block.raw.mapping().is_some()
        {
            // SAFETY: the region is of this device.
            unsafe { self.engine().enqueue(self.id, Command::HostRead(source.share())) }?;
            self.synchronize()?;
            // SAFETY: earlier writes have ended and been exposed, and only a replay can be queued while the view lives.
            unsafe { read_mapped(source, data) };
            return Ok(());
        }
        // Another thread may queue more on this stream meanwhile, which no chunk should wait for.
        let earlier_work = self.engine().mark(self.id, Weak::new())?;
        let chunk_bytes = chunk_bytes(data.len());
        in_parallel(data.chunks_mut(chunk_bytes).enumerate(), |(index, chunk)| {
            let skip = (index * chunk_bytes) as u64;
            let staging = self.staging(chunk.len())?;
            self.copy_region(source.part(skip, chunk.len() as u64), staging.region())?;
            self.engine().wait_for_access(&staging.region().access(Mode::Read))?;
            let _ = self.engine().wait(earlier_work, None)?;
            // SAFETY: the copy has ended, its batch exposed the pinned memory, and the lease is this thread's.
            unsafe { read_mapped(staging.region(), chunk) };
            Ok(())
        })
    }

    /// The region is of this device, and as long as `data`.
    pub(super) fn write_region(&self, data: &[u8], target: RegionRef<'_>) -> Result<()> {
        if Tape::is_for_graph() {
            let kept = Tape::paused(|| self.upload(data))?;
            return self.copy_region(kept.view().region, target);
        } else if Tape::is_running() {
            return (0..).step_by(LARGEST_CHUNK).zip(data.chunks(LARGEST_CHUNK)).try_for_each(
                |(skip, chunk)| {
                    let mut staging = Lease::new(
                        &self.device,
                        Purpose::Pinned,
                        chunk.len() as u64,
                        FirstUser::Host,
                    )?;
                    staging
                        .idle_mapping()
                        .expect("the host is given only idle blocks")
                        .copy_from_slice(chunk);
                    self.copy_region(staging.region(), target.part(skip, chunk.len() as u64))
                },
            );
        }
        let chunk_bytes = chunk_bytes(data.len());
        in_parallel(data.chunks(chunk_bytes).enumerate(), |(index, chunk)| {
            let skip = (index * chunk_bytes) as u64;
            let staging = self.staging(chunk.len())?;
            let region = staging.region();
            self.engine().wait_for_access(&region.access(Mode::Overwrite))?;
            // SAFETY: the mapping holds the chunk, earlier uses of it have ended, and the lease is this thread's.
            unsafe { mapping(region).copy_from_nonoverlapping(chunk.as_ptr(), chunk.len()) };
            self.copy_region(region, target.part(skip, region.bytes))
        })
    }

    fn staging(&self, bytes: usize) -> Result<Lease> {
        Lease::new(&self.device, Purpose::Pinned, bytes as u64, FirstUser::HostFor(self.id))
    }
}

/// Several chunks for each thread, so that the bus and the cores are busy at once.
fn chunk_bytes(total: usize) -> usize {
    (total / (8 * MAX_THREADS)).next_power_of_two().clamp(LONG_COPY_BYTES as usize, LARGEST_CHUNK)
}

fn mapping(region: RegionRef<'_>) -> *mut u8 {
    region.host_elements::<u8>().as_ptr().cast()
}

/// # Safety
///
/// The region must be mapped and as long as `data`. If it is pinned, nothing may be writing it.
unsafe fn read_mapped(region: RegionRef<'_>, data: &mut [u8]) {
    if region.is_pinned() {
        // SAFETY: the caller vouches for the source, which cannot overlap an exclusive borrow.
        return unsafe { mapping(region).copy_to_nonoverlapping(data.as_mut_ptr(), data.len()) };
    }
    // Each load crosses the bus, and memcpy would make two even for four bytes.
    let lead = region.offset as usize % size_of::<u64>();
    let words = mapping(region).wrapping_sub(lead).cast::<u64>();
    // SAFETY: a block is a whole number of aligned words, and these are the ones that hold the region.
    let bytes = (0..).flat_map(|word| unsafe { words.add(word).read_volatile() }.to_ne_bytes());
    data.iter_mut().zip(bytes.skip(lead)).for_each(|(target, byte)| *target = byte);
}
