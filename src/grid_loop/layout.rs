//! The sizes of a loop's buffers. The headers in `gridsync/loop` index them by the same rules.

use crate::shader::{LoopShape, abi};

/// Two tagged halves.
const MAIL_WORD_BYTES: u64 = 8;
/// Keeping pace costs a fifth of a microsecond an epoch, which this many steps make negligible.
const LONGEST_EPOCH: u32 = 32;
/// A longer epoch needs a longer ring, which is worth having only while it stays in cache.
const RING_BYTES_IN_CACHE: u64 = 8 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub saved_bytes: u64,
    pub mail_bytes: u64,
    /// The phases of mail that are kept. A power of two.
    pub ring: u32,
    /// The most steps in an epoch for which that is enough.
    pub longest_epoch: u32,
}

impl Layout {
    /// For mail that fits a binding.
    pub fn last_mail_word(self) -> u32 {
        (self.mail_bytes / MAIL_WORD_BYTES - 1) as u32
    }

    pub fn new(shape: LoopShape, tiles: u32, can_reside: bool) -> Self {
        let bytes_of = |words: u32, tiles: u64| {
            (u64::from(words).next_multiple_of(abi::MAIL_LINE.into()) * MAIL_WORD_BYTES)
                .saturating_mul(tiles)
        };
        // A mailbox has one word more, which stands for the tile that is not there.
        let mailbox_words = shape.mailbox_words.saturating_add((shape.mailbox_words > 0).into());
        let phase_bytes = bytes_of(mailbox_words, tiles.into());
        let ring_for = |epoch: u32| (abi::RING_EPOCHS * epoch * shape.phases).next_power_of_two();
        let (ring, longest_epoch) = if !can_reside {
            (2, 1)
        } else if shape.exchanges > 0 {
            // All tiles meet in every step, so none gets further ahead than that and an overlapped phase.
            ((shape.phases + shape.phases.min(2)).next_power_of_two(), LONGEST_EPOCH)
        } else {
            let fits = |&epoch: &u32| {
                phase_bytes.saturating_mul(ring_for(epoch).into()) <= RING_BYTES_IN_CACHE
            };
            let epoch = (0..=LONGEST_EPOCH.ilog2()).map(|log| 1 << log).rfind(fits).unwrap_or(1);
            (ring_for(epoch), epoch)
        };
        let contribution_bytes = bytes_of(2 * shape.exchanges, 2 * (u64::from(tiles) + 1));
        // A binding cannot be empty.
        Self {
            saved_bytes: (4 * shape.state_words).saturating_mul(tiles.into()).max(4),
            mail_bytes: phase_bytes
                .saturating_mul(ring.into())
                .saturating_add(contribution_bytes)
                .max(MAIL_WORD_BYTES),
            ring,
            longest_epoch,
        }
    }
}
