//! The host's side of `gridsync/flag.glsl`.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use bytemuck::Pod;

use crate::kernel::{FlagLoan, FlagRole};
use crate::shader::abi;
use crate::stream::Tape;
use crate::{Arg, Buffer, Error, Result, Stream, View, ViewMut};

/// A payload, and the flags by which running workgroups hand it over. See `<gridsync/flag.glsl>`.
///
/// Within one kernel, pass `&mut flag`. From one kernel to another, pass the halves that
/// [`arm`](Self::arm) gives. Either way, the flags start each use at zero.
#[derive(Debug)]
pub struct Flag<T> {
    payload: Buffer<T>,
    /// Uses take these in turn, so that clearing one need not wait for the use before.
    words: [Buffer<u32>; 2],
    side: AtomicUsize,
    producers: AtomicU32,
}

/// The argument for a `GS_PRODUCER_FLAG`. It is spent by its launch.
#[derive(Debug)]
pub struct FlagProducer<'a, T>(&'a Flag<T>);

/// The argument for a `GS_CONSUMER_FLAG`. Any number of launches may take it, after the producer's.
/// They do not wait for the producer to end, unless they conflict with it on another buffer.
#[derive(Clone, Copy, Debug)]
pub struct FlagConsumer<'a, T>(&'a Flag<T>);

impl<T: Pod> Flag<T> {
    /// The two halves for one hand-off.
    pub fn arm(&mut self) -> (FlagProducer<'_, T>, FlagConsumer<'_, T>) {
        self.start_use();
        (FlagProducer(self), FlagConsumer(self))
    }

    /// The payload, which keeps its contents from one use to the next.
    pub fn payload(&self) -> View<'_, T> {
        self.payload.view()
    }

    /// The payload, for writing.
    pub fn payload_mut(&mut self) -> ViewMut<'_, T> {
        self.payload.view_mut()
    }

    fn start_use(&mut self) {
        *self.producers.get_mut() = 0;
        *self.side.get_mut() ^= 1;
    }

    fn lend<'a>(&'a self, role: FlagRole<'a>) -> Arg<'a> {
        // A node that is captured again must still match the other half.
        if Tape::is_running() && !matches!(role, FlagRole::Consumer(_)) {
            self.side.store(0, Ordering::Relaxed);
        }
        Arg::flag::<T>(FlagLoan {
            payload: self.payload.view().region,
            words: self.words[self.side.load(Ordering::Relaxed)].view().region,
            role,
        })
    }
}

impl Stream {
    /// A zeroed payload of `len` elements with `flags` flags, numbered from zero. Each must fit one storage binding.
    pub fn flag<T: Pod>(&self, len: usize, flags: usize) -> Result<Flag<T>> {
        let most_bytes = self.device().info().limits.storage_binding_bytes;
        Error::check_limit(flags as u64, most_bytes / 4 - abi::FLAGS_FIRST, || {
            "the number of flags".into()
        })?;
        Error::check_limit(len as u64, u64::from(most_bytes) / size_of::<T>() as u64, || {
            "a payload's length".into()
        })?;
        let words = abi::FLAGS_FIRST as usize + flags;
        let words = [self.zeros(words)?, self.zeros(words)?];
        Ok(Flag {
            payload: self.zeros(len)?,
            words,
            side: AtomicUsize::new(0),
            producers: AtomicU32::new(0),
        })
    }
}

impl<'a, T: Pod> From<&'a mut Flag<T>> for Arg<'a> {
    fn from(flag: &'a mut Flag<T>) -> Self {
        flag.start_use();
        flag.lend(FlagRole::Whole)
    }
}

impl<'a, T: Pod> From<FlagProducer<'a, T>> for Arg<'a> {
    fn from(FlagProducer(flag): FlagProducer<'a, T>) -> Self {
        flag.lend(FlagRole::Producer(&flag.producers))
    }
}

impl<'a, T: Pod> From<FlagConsumer<'a, T>> for Arg<'a> {
    fn from(FlagConsumer(flag): FlagConsumer<'a, T>) -> Self {
        flag.lend(FlagRole::Consumer(&flag.producers))
    }
}
