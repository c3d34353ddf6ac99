//! Copying and filling on the device.
//!
//! Kernels do most of this. On an H100 the driver's own copy moves device memory at under a third
//! of their speed, and doubles the cost of the barriers on either side of it.

use bytemuck::Pod;

use super::{Stream, Tape};
use crate::buffer::{FirstUser, Purpose};
use crate::engine::{Block, Command, LONG_COPY_BYTES, RegionRef, WORD};
use crate::{Arg, Buffer, Error, Grid, Kernel, Result, View, ViewMut, built_in};

/// What one invocation moves: a `uvec4` or a `uint`. Single bytes are left to the driver.
const VECTOR: u64 = 16;
/// Below this, one launch of words beats three that do the middle in vectors.
const MIN_BYTES_TO_SPLIT: u64 = 64 << 10;
/// A value that does not repeat every 16 bytes is uploaded for this many, and then doubled.
const SEED_BYTES: usize = 64 << 10;

impl Stream {
    /// A new buffer of zeros.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        if Tape::is_for_graph() {
            // It can be read before any replay, and starts each one at zero.
            let mut buffer = Tape::paused(|| self.zeros(len))?;
            return self.fill(buffer.view_mut().cast::<u8>()?, 0).map(|()| buffer);
        }
        let mut buffer = self.allocate_to_fill(len)?;
        match buffer.lease_mut().idle_mapping() {
            Some(bytes) => bytes.fill(0),
            None => Tape::ungated(|| self.fill(buffer.view_mut().cast::<u8>()?, 0))?,
        }
        Ok(buffer)
    }

    /// The caller must set its contents. In the application's command buffer it is an idle one, which the host may then fill.
    pub(super) fn allocate_to_fill<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let user = if Tape::is_once() { FirstUser::Host } else { self.first_user() };
        Buffer::allocate(&self.device, Purpose::Device, len, user)
    }

    /// A new buffer that holds whatever its memory last did, which saves filling it.
    ///
    /// # Safety
    ///
    /// Each element must be written before the host reads it.
    pub unsafe fn uninitialised<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        Buffer::allocate(&self.device, Purpose::Device, len, self.first_user())
    }

    /// Queues a copy between two buffers or views of the same length, of any kind of memory.
    pub fn copy<'s, 't, T: Pod>(
        &self,
        source: impl Into<View<'s, T>>,
        target: impl Into<ViewMut<'t, T>>,
    ) -> Result<()> {
        let (source, target) = (source.into(), target.into());
        Error::check_length("copy", source.len(), target.len())?;
        self.copy_region(
            self.own(source.region, "the source")?,
            self.own(target.region(), "the target")?,
        )
    }

    /// Queues setting every element to `value`.
    pub fn fill<'t, T: Pod>(&self, target: impl Into<ViewMut<'t, T>>, value: T) -> Result<()> {
        let target = self.own(target.into().region(), "the target")?;
        let value = bytemuck::bytes_of(&value);
        let repeats_in_vector =
            (0..value.len()).all(|at| value[at] == value[(at + VECTOR as usize) % value.len()]);
        if !repeats_in_vector {
            return self.fill_by_doubling(target, value);
        }
        self.for_each_piece(target, VECTOR, |skip, bytes, unit| {
            let pattern: [u8; VECTOR as usize] =
                std::array::from_fn(|at| value[(skip as usize + at) % value.len()]);
            let target = target.part(skip, bytes);
            if unit < WORD {
                return self.write_region(&pattern[..bytes as usize], target);
            }
            let kernel = self.unit_kernel(unit, ["fill_uint", "fill_uvec4"])?;
            let (target, target_start) =
                in_units(Arg::overwritten(ViewMut::<u32>::new(target)), unit);
            let (pattern, count) = (bytemuck::cast::<_, [u32; 4]>(pattern), (bytes / unit) as u32);
            self.launch(
                &kernel,
                Grid::threads(count as usize),
                (target, pattern, target_start, count),
            )
        })
    }

    fn fill_by_doubling(&self, target: RegionRef<'_>, value: &[u8]) -> Result<()> {
        // A multiple of 16 values keeps the copies aligned with each other.
        let seed_values = (SEED_BYTES / value.len()).max(1).next_multiple_of(VECTOR as usize);
        let seed = value.repeat(seed_values.min(target.bytes as usize / value.len()));
        let mut done = seed.len() as u64;
        self.write_region(&seed, target.part(0, done))?;
        while done < target.bytes {
            let bytes = done.min(target.bytes - done);
            self.copy_region(target.part(0, bytes), target.part(done, bytes))?;
            done += bytes;
        }
        Ok(())
    }

    /// The regions are of this device, are equally long, and do not overlap.
    pub(crate) fn copy_region(&self, source: RegionRef<'_>, target: RegionRef<'_>) -> Result<()> {
        self.assert_copyable(source, target);
        let driver_can_copy = source.block.raw.can_copy_to(&target.block.raw);
        let crosses_bus = source.bytes >= LONG_COPY_BYTES
            && (source.is_pinned() || target.is_pinned())
            && driver_can_copy;
        if !driver_can_copy && !(source.offset | target.offset | source.bytes).is_multiple_of(WORD)
        {
            return Err(Error::MissingUsage {
                usage: "TRANSFER_SRC or TRANSFER_DST",
                purpose: "a copy that is not of whole 4-byte words",
            });
        }
        let widest = if crosses_bus && !Tape::is_conditional() {
            1
        } else {
            widest_unit(source.offset.abs_diff(target.offset))
        };
        self.for_each_piece(target, widest, |skip, bytes, unit| {
            let (source, target) = (source.part(skip, bytes), target.part(skip, bytes));
            if unit < WORD {
                // SAFETY: the regions were checked above, and a piece is never empty.
                return unsafe {
                    self.enqueue(Command::Copy { source: source.share(), target: target.share() })
                };
            }
            let kernel = self.unit_kernel(unit, ["copy_uint", "copy_uvec4"])?;
            let (source, source_start) = in_units(View::<u32>::new(source).into(), unit);
            let (target, target_start) =
                in_units(Arg::overwritten(ViewMut::<u32>::new(target)), unit);
            let count = (bytes / unit) as u32;
            self.launch(
                &kernel,
                Grid::threads(count as usize),
                (source, target, source_start, target_start, count),
            )
        })
    }

    /// Callers have made sure of this with errors or by borrowing, and a copy that broke it would be unsound.
    pub(crate) fn assert_copyable(&self, source: RegionRef<'_>, target: RegionRef<'_>) {
        let is_own = |region| self.own(region, "").is_ok();
        let are_apart = !std::ptr::eq::<Block>(&**source.block, &**target.block)
            || source.offset.abs_diff(target.offset) >= source.bytes;
        assert!(is_own(source) && is_own(target) && source.bytes == target.bytes && are_apart);
    }

    /// Visits pieces that cover the region, each as its distance from the start, its size, and a unit
    /// no wider than `widest` that it is aligned to. A piece of words or vectors fits one launch.
    fn for_each_piece(
        &self,
        region: RegionRef<'_>,
        widest: u64,
        mut visit: impl FnMut(u64, u64, u64) -> Result<()>,
    ) -> Result<()> {
        let limits = &self.device.info().limits;
        let is_small = region.bytes < MIN_BYTES_TO_SPLIT
            && !(region.offset | region.bytes).is_multiple_of(VECTOR);
        let widest = if is_small { widest.min(WORD) } else { widest };
        let mut skip = 0;
        while skip < region.bytes {
            let (offset, left) = (region.offset + skip, region.bytes - skip);
            let unit = [VECTOR, WORD]
                .into_iter()
                .find(|&unit| unit <= widest.min(left) && offset.is_multiple_of(unit))
                .unwrap_or(1);
            let mut bytes = left - left % unit;
            if unit < widest {
                let wider = if unit == 1 { WORD } else { VECTOR };
                bytes = bytes.min(wider - offset % wider);
            }
            if unit >= WORD {
                let units = u64::from(limits.workgroup_count[0])
                    * u64::from(built_in::stream_threads(limits));
                bytes = bytes
                    .min((units * unit).min(built_in::bindable_bytes(limits)) / VECTOR * VECTOR);
            }
            visit(skip, bytes, unit)?;
            skip += bytes;
        }
        Ok(())
    }

    fn unit_kernel(
        &self,
        unit: u64,
        [for_words, for_vectors]: [&'static str; 2],
    ) -> Result<Kernel> {
        let threads = built_in::stream_threads(&self.device.info().limits);
        self.device.built_in(if unit == VECTOR { for_vectors } else { for_words }, &[(0, threads)])
    }
}

fn widest_unit(distance: u64) -> u64 {
    [VECTOR, WORD].into_iter().find(|&unit| distance.is_multiple_of(unit)).unwrap_or(1)
}

/// Binds words in place, and gives the first one's index in units.
fn in_units(words: Arg<'_>, unit: u64) -> (Arg<'_>, u32) {
    let (arg, first_word) = Arg::in_place(words);
    (arg, first_word / (unit / WORD) as u32)
}
