//! The host's side of `gridsync/state.glsl`: a launch's pattern state, and the faults it reports.

use std::ptr::NonNull;
use std::sync::Arc;

use super::Dispatch;
use super::slots::{SLOTS_IN_PAGE, Slot};
use crate::shader::{ParameterKind, abi};
use crate::vulkan::{Gpu, Memory, Patience, RawBuffer, Span};
use crate::{Error, Result};

const SLOT_BYTES: u64 = RawBuffer::ALIGNMENT;

type State = [u32; abi::STATE_WORDS as usize];
type Alarm = [u32; abi::ALARM_WORDS as usize];

/// A page of slots. What kernels write in a slot is zero whenever no launch holds it.
pub struct LaunchState {
    /// Fast for the device's atomics, and slow for the host to read.
    states: RawBuffer,
    /// The other way round.
    alarms: RawBuffer,
}

impl LaunchState {
    pub fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        let bytes = SLOT_BYTES * u64::from(SLOTS_IN_PAGE);
        let zeroed = |memory| {
            let buffer = RawBuffer::new(gpu, memory, bytes)?;
            // SAFETY: the mapping is `bytes` long, and nothing else knows of the buffer yet.
            unsafe { mapping(&buffer).write_bytes(0, bytes as usize) };
            Ok(buffer)
        };
        // A full mapped heap, which may be only 256 MiB, should cost speed and no more.
        let states = zeroed(Memory::Mapped).or_else(|_: Error| zeroed(Memory::Pinned))?;
        Ok(Self { states, alarms: zeroed(Memory::Pinned)? })
    }
}

fn mapping(buffer: &RawBuffer) -> NonNull<u8> {
    buffer.mapping().expect("launch state is in mapped or pinned memory")
}

impl Slot<LaunchState> {
    /// The two reserved bindings.
    pub fn spans(&self) -> [Span<'_>; 2] {
        let span = |buffer| Span {
            buffer,
            offset: SLOT_BYTES * u64::from(self.index()),
            bytes: SLOT_BYTES,
        };
        let mut spans = [span(&self.page().states); 2];
        spans[abi::ALARM_BINDING as usize] = span(&self.page().alarms);
        spans
    }

    /// Tells a kernel with a grid barrier how many workgroups to expect, and how long to wait.
    pub fn describe_grid(&mut self, launched: u32, least: u32, patience: Patience) {
        let words = self.words::<u32>(abi::STATE_BINDING);
        for (word, value) in [
            (abi::STATE_PATIENCE, patience.budget),
            (abi::STATE_GRID_LAUNCHED, launched),
            (abi::STATE_GRID_LEAST, least),
            (abi::STATE_GRID_LULL, patience.lull),
        ] {
            // SAFETY: the word is within the slot. A command owns its slot, so none has this one yet.
            unsafe { words.add(word as usize).write_volatile(value) };
        }
    }

    fn words<T>(&self, binding: u32) -> NonNull<T> {
        let span = self.spans()[binding as usize];
        // SAFETY: a slot's span is within its buffer's mapping.
        unsafe { mapping(span.buffer).add(span.offset as usize).cast() }
    }
}

impl Dispatch {
    /// The fault that the launch reported, if any. Leaves its slot clean.
    ///
    /// # Safety
    ///
    /// The launch's batch must have ended.
    pub unsafe fn take_fault(&self) -> Option<Error> {
        let slot = self.state.as_ref()?;
        let (state_at, alarm_at) =
            (slot.words::<State>(abi::STATE_BINDING), slot.words::<Alarm>(abi::ALARM_BINDING));
        // SAFETY: the slot is this launch's alone and is aligned, and the device has finished with it.
        let (state, alarm) = unsafe {
            let alarm = alarm_at.read_volatile();
            if alarm == Alarm::default() {
                return None;
            }
            let state = state_at.read_volatile();
            state_at.write_volatile(State::default());
            alarm_at.write_volatile(Alarm::default());
            (state, alarm)
        };

        let kernel = self.program.interface.name.clone();
        let fault = state[abi::STATE_FAULT as usize];
        let (code, detail) =
            (fault & ((1 << abi::FAULT_DETAIL_SHIFT) - 1), fault >> abi::FAULT_DETAIL_SHIFT);
        let value = state[abi::STATE_FAULT_VALUE as usize];
        let reason = match code {
            _ if alarm[abi::ALARM_LOOPS_CUT as usize] != 0 => {
                return Some(Error::LoopsCutShort { kernel });
            }
            0 if state[abi::STATE_ARRIVALS as usize] == 0 => return None,
            0 => "some workgroups called gs_last_workgroup() and others did not",
            abi::FAULT_ARRIVED_TWICE => "it called gs_last_workgroup() more than once",
            abi::FAULT_NOT_JOINED => {
                "every workgroup must call gs_grid_join() once, and return if that is false"
            }
            abi::FAULT_NOT_RESIDENT => {
                let demanded = state[abi::STATE_GRID_LEAST as usize];
                return Some(Error::NotResident { kernel, demanded, resident: value });
            }
            abi::FAULT_TIMED_OUT => {
                let waiting_for = if detail == abi::WAIT_GRID_JOIN {
                    "the grid to form"
                } else {
                    "the others at the grid barrier"
                };
                return Some(Error::WaitTimedOut { kernel, workgroup: value, waiting_for });
            }
            abi::FAULT_LIST_OVERFLOW if self.list_at(detail).is_some() => {
                let (list, capacity) = self.list_at(detail)?;
                let needed = value as usize;
                return Some(Error::ListOverflow {
                    kernel,
                    list: list.to_owned(),
                    capacity,
                    needed,
                });
            }
            _ => "it reported a fault that gridsync does not know",
        };
        Some(Error::PatternMisuse { kernel, reason })
    }

    /// The name and capacity of the list at a binding.
    fn list_at(&self, binding: u32) -> Option<(&str, usize)> {
        let mut parameters = self.program.interface.parameters.iter().zip(&self.uses);
        let (parameter, (region, _)) = parameters
            .find(|(parameter, _)| parameter.kind == ParameterKind::List { set: 0, binding })?;
        let capacity =
            (region.bytes - parameter.layout.fixed_bytes) / parameter.layout.elements?.stride;
        Some((&parameter.name, capacity as usize))
    }
}
