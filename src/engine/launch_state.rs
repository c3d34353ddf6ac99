//! The host's side of `gridsync/state.glsl`: a launch's pattern state.

use std::ptr::NonNull;
use std::sync::Arc;

use super::slots::{SLOTS_IN_PAGE, Slot};
use super::{Command, faults};
use crate::shader::abi;
use crate::vulkan::{Gpu, Memory, RawBuffer, Resource, Span};
use crate::{Error, Result};

pub(super) const SLOT_BYTES: u64 = 4 * abi::SLOT_WORDS as u64;

pub(super) type State = [u32; abi::STATE_WORDS as usize];
pub(super) type Alarm = [u32; abi::ALARM_WORDS as usize];

/// A page of slots. What kernels write in a slot is zero whenever no launch holds it.
pub struct LaunchState {
    /// Fast for the device's atomics, and slow for the host to read.
    states: Resource,
    /// The other way round.
    alarms: Resource,
}

impl LaunchState {
    pub fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        let bytes = SLOT_BYTES * u64::from(SLOTS_IN_PAGE);
        let zeroed = |memory| {
            let buffer = Resource::Buffer(RawBuffer::new(gpu, memory, bytes)?);
            // SAFETY: the mapping is `bytes` long, and nothing else knows of the buffer yet.
            unsafe { mapping(&buffer).write_bytes(0, bytes as usize) };
            Ok(buffer)
        };
        // A full mapped heap, which may be only 256 MiB, should cost speed and no more.
        let states = zeroed(Memory::Mapped).or_else(|_: Error| zeroed(Memory::Pinned))?;
        Ok(Self { states, alarms: zeroed(Memory::Pinned)? })
    }
}

fn mapping(buffer: &Resource) -> NonNull<u8> {
    buffer.mapping().expect("launch state is in mapped or pinned memory")
}

impl Slot<LaunchState> {
    /// The two reserved bindings.
    pub fn spans(&self) -> [Span<'_>; 2] {
        let span =
            |of| Span { of, offset: SLOT_BYTES * u64::from(self.index()), bytes: SLOT_BYTES };
        let mut spans = [span(&self.page().states); 2];
        spans[abi::ALARM_BINDING as usize] = span(&self.page().alarms);
        spans
    }

    fn words<T>(&self, binding: u32) -> NonNull<T> {
        let span = self.spans()[binding as usize];
        // SAFETY: a slot's span is within its buffer's mapping.
        unsafe { mapping(span.of).add(span.offset as usize).cast() }
    }
}

impl Command {
    /// The fault that it reported, if any. Leaves its slot clean.
    ///
    /// # Safety
    ///
    /// Its batch must have ended.
    pub unsafe fn take_fault(&self) -> Option<Error> {
        let (reporter, replay) = match self {
            Self::Dispatch(dispatch) => (dispatch, None),
            Self::Replay(replay) => (replay.collect.as_ref()?, Some(replay)),
            _ => return None,
        };
        // SAFETY: the caller makes the same promise.
        let (state, alarm) = unsafe { reporter.state.as_ref()?.take_state() }?;
        let collected_from = state[abi::STATE_COLLECTED_FROM as usize] as usize;
        let culprit = replay.and_then(|replay| replay.recording.launch_with_state(collected_from));
        faults::decode(culprit.unwrap_or(reporter), &state, &alarm)
    }
}

impl Slot<LaunchState> {
    /// `None` if its alarm was not raised.
    ///
    /// # Safety
    ///
    /// The launch that has it must have ended.
    pub(super) unsafe fn take_state(&self) -> Option<(State, Alarm)> {
        let (state_at, alarm_at) =
            (self.words::<State>(abi::STATE_BINDING), self.words::<Alarm>(abi::ALARM_BINDING));
        // SAFETY: the slot is this launch's alone and is aligned, and the device has finished with it.
        unsafe {
            let alarm = alarm_at.read_volatile();
            if alarm == Alarm::default() {
                return None;
            }
            let state = state_at.read_volatile();
            state_at.write_volatile(State::default());
            alarm_at.write_volatile(Alarm::default());
            Some((state, alarm))
        }
    }
}
