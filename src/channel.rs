//! The host's side of `gridsync/channel.glsl`.

use bytemuck::Pod;

use crate::kernel::{FlagRole, Ring};
use crate::shader::abi;
use crate::{Arg, Error, Flag, Result, Stream};

/// A lap of the ring must fit one axis of a dispatch on any device.
const MAX_SLOTS: u32 = 65_535;

/// The ring between the producer and the consumer of one kernel. `&mut channel` is the argument for
/// a `GS_CHANNEL` of `<gridsync/channel.glsl>`.
#[derive(Debug)]
pub struct Channel<T> {
    slots: Flag<T>,
    ring: Ring,
}

impl Stream {
    /// A ring of `slots` slots (65,535 at most), each of which holds an item of `slot_len` elements.
    ///
    /// No more items than it has slots are worked on at once, so give it a few hundred on a large GPU.
    pub fn channel<T: Pod>(&self, slots: usize, slot_len: usize) -> Result<Channel<T>> {
        if slots == 0 || slot_len == 0 {
            return Err(Error::Zero { what: "a channel's number of slots, and their length," });
        }
        Error::check_limit(slots as u64, MAX_SLOTS, || "a channel's number of slots".into())?;
        Ok(Channel {
            slots: self
                .flag(slots.saturating_mul(slot_len), slots * abi::CHANNEL_FLAG_STRIDE as usize)?,
            ring: Ring { slots: slots as u32, slot_len: slot_len as u32 },
        })
    }
}

impl<'a, T: Pod> From<&'a mut Channel<T>> for Arg<'a> {
    fn from(channel: &'a mut Channel<T>) -> Self {
        channel.slots.start_use();
        channel.slots.lend(FlagRole::Channel(channel.ring))
    }
}
