//! Memory as commands see it, and who may use it next.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use parking_lot::Mutex;
use slotmap::Key;

use crate::schedule::{Access, History, Mode, StreamId};
use crate::vulkan::{Memory, Resource, Span};

/// Tells one capture from any other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CaptureId(u64);

impl CaptureId {
    const NONE: u64 = 0;
    const ANY: u64 = u64::MAX;
    const LODGED: u64 = u64::MAX - 1;

    /// Those that run once are even, as `LODGED` is.
    pub fn fresh(is_once: bool) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(2);
        Self(NEXT.fetch_add(2, Relaxed) + u64::from(!is_once))
    }
}

/// Memory, and the record of who is using it.
pub struct Block {
    pub raw: Resource,
    pub history: Mutex<History>,
    /// The host reads it directly, so every batch that writes it ends by exposing it.
    pub shared_with_host: bool,
    /// The stream that used it last, as a hint for the pool.
    last_stream: AtomicU64,
    /// The capture whose scratch it is, `ANY` if a graph relies on its contents, or `LODGED` if only the application's
    /// command buffers have.
    captured_by: AtomicU64,
    /// The slices of it that the host holds, for reading and for writing.
    host_loans: [AtomicUsize; 2],
}

impl Block {
    pub fn new(raw: Resource, shared_with_host: bool) -> Self {
        let (history, last_stream, captured_by, host_loans) = Default::default();
        Self { raw, history, shared_with_host, last_stream, captured_by, host_loans }
    }

    /// For a block that passes to a new buffer, which may be a capture's scratch.
    pub fn change_owner(&self, capture: Option<CaptureId>) {
        self.history.lock().disown_contents();
        self.captured_by.store(capture.map_or(CaptureId::NONE, |capture| capture.0), Relaxed);
        self.host_loans.iter().for_each(|loans| loans.store(0, Relaxed));
    }

    pub fn note_use_by(&self, stream: StreamId) {
        self.last_stream.store(stream.data().as_ffi(), Relaxed);
    }

    /// Whether the stream may reuse it while it is busy. A graph could be replayed after that.
    pub fn is_reusable_by(&self, stream: StreamId) -> bool {
        !self.is_captured() && self.last_stream.load(Relaxed) == stream.data().as_ffi()
    }

    pub fn note_capture_by(&self, capture: CaptureId) {
        if !self.is_scratch_of(capture) {
            self.note_capture();
        }
    }

    /// The same for a capture that runs once. Once that is over, the block may go back to the pool.
    pub fn note_lodging_by(&self, capture: CaptureId) {
        if !self.is_scratch_of(capture) && !self.holds_data_of_graph() {
            self.captured_by.store(CaptureId::LODGED, Relaxed);
        }
    }

    /// Keeps it from any new buffer while a graph holds it.
    pub fn note_capture(&self) {
        self.captured_by.store(CaptureId::ANY, Relaxed);
    }

    pub fn is_captured(&self) -> bool {
        self.captured_by.load(Relaxed) != CaptureId::NONE
    }

    /// Whether it was last captured for the application's command buffer, and so will soon be idle.
    pub fn is_lodged(&self) -> bool {
        self.is_captured() && self.captured_by.load(Relaxed).is_multiple_of(2)
    }

    pub fn is_scratch_of(&self, capture: CaptureId) -> bool {
        self.captured_by.load(Relaxed) == capture.0
    }

    /// Whether it is for a graph to keep, once its buffer is dropped.
    pub fn holds_data_of_graph(&self) -> bool {
        self.captured_by.load(Relaxed) == CaptureId::ANY
    }

    pub fn host_loans(&self, mode: Mode) -> &AtomicUsize {
        &self.host_loans[usize::from(mode.writes())]
    }

    /// Whether the host holds a slice that such a use would race with.
    pub fn is_lent_against(&self, mode: Mode) -> bool {
        let is_lent = |mode| self.host_loans(mode).load(Acquire) > 0;
        self.shared_with_host && (is_lent(Mode::Update) || mode.writes() && is_lent(Mode::Read))
    }
}

/// A range within a block. `B` is a reference in views and an `Arc` in commands.
#[derive(Clone, Copy)]
pub struct Region<B = Arc<Block>> {
    pub block: B,
    pub offset: u64,
    pub bytes: u64,
}

pub type RegionRef<'a> = Region<&'a Arc<Block>>;

impl Region {
    pub fn lend(&self) -> RegionRef<'_> {
        Region { block: &self.block, offset: self.offset, bytes: self.bytes }
    }
}

impl RegionRef<'_> {
    /// The range that starts `skip` bytes into this one, which must hold it.
    pub fn part(self, skip: u64, bytes: u64) -> Self {
        assert!(skip + bytes <= self.bytes, "a part must lie within its region");
        Self { offset: self.offset + skip, bytes, ..self }
    }

    /// The same, from the last place at or before its start where a binding of vectors can start.
    pub fn bindable(self) -> Self {
        let alignment = self.block.raw.gpu().info().limits.storage_alignment.max(16);
        let lead = self.offset % u64::from(alignment);
        Self { offset: self.offset - lead, bytes: self.bytes + lead, ..self }
    }

    pub fn address(self) -> Option<u64> {
        Some(self.block.raw.address()? + self.offset)
    }

    pub fn share(self) -> Region {
        Region { block: self.block.clone(), offset: self.offset, bytes: self.bytes }
    }
}

impl<B: AsRef<Block>> Region<B> {
    pub fn access(&self, mode: Mode) -> Access<'_> {
        Access { history: &self.block.as_ref().history, range: self.range(), mode }
    }

    pub fn range(&self) -> Range<u64> {
        self.offset..self.offset + self.bytes
    }

    pub fn span(&self) -> Span<'_> {
        Span { of: &self.block.as_ref().raw, offset: self.offset, bytes: self.bytes }
    }

    /// The region as the host sees it. It must be in mapped or pinned memory, and aligned for `T`.
    pub fn host_elements<T>(&self) -> NonNull<[T]> {
        let mapping = self
            .block
            .as_ref()
            .raw
            .mapping()
            .map(|start| start.as_ptr().wrapping_add(self.offset as usize));
        let first = mapping
            .and_then(|first| NonNull::new(first.cast::<T>()))
            .filter(|first| first.is_aligned());
        NonNull::slice_from_raw_parts(
            first.expect("the region is mapped, and aligned"),
            self.bytes as usize / size_of::<T>(),
        )
    }

    pub fn is_image(&self) -> bool {
        self.block.as_ref().raw.image().is_some()
    }

    pub fn is_pinned(&self) -> bool {
        self.block.as_ref().raw.memory() == Memory::Pinned
    }
}

/// A region, and what a command does to it.
pub type Use = (Region, Mode);
