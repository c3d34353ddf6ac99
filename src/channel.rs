//! The host's side of `gridsync/channel.glsl`.

use bytemuck::Pod;

use crate::kernel::Ring;
use crate::{Arg, Buffer, Error, Result, Stream};

/// A lap of the ring must fit one axis of a dispatch on any device.
const MAX_SLOTS: u32 = 65_535;

/// The ring between the producer and the consumer of one kernel. `&mut channel` is the argument for
/// a `GS_CHANNEL` of `<gridsync/channel.glsl>`.
#[derive(Debug)]
pub struct Channel<T> {
    slots: Buffer<T>,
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
        let len = slots.saturating_mul(slot_len);
        let most =
            self.device().info().limits.storage_binding_bytes as usize / size_of::<T>().max(1);
        Error::check_limit(len as u64, most as u64, || "the length of a channel's ring".into())?;
        Ok(Channel {
            slots: self.zeros(len)?,
            ring: Ring { slots: slots as u32, slot_len: slot_len as u32 },
        })
    }
}

impl<'a, T: Pod> From<&'a mut Channel<T>> for Arg<'a> {
    fn from(channel: &'a mut Channel<T>) -> Self {
        Arg::channel(channel.slots.view_mut(), channel.ring)
    }
}
