//! Choosing among devices.

use std::cmp::Reverse;
use std::fmt;

use crate::{DeviceInfo, DeviceKind};

/// Which device to open. Among several that match, discrete GPUs come first, then more memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Selector {
    /// Any. A software driver is taken only if no GPU will do, with a line on standard error.
    #[default]
    Best,
    /// Any real GPU.
    Gpu,
    /// The one with this [`index`](DeviceInfo::index).
    Index(usize),
    /// One whose name contains this, in any case.
    Name(String),
    /// The one with this [`uuid`](DeviceInfo::uuid), as CUDA gives it.
    Uuid([u8; 16]),
}

/// A longer number is part of a name, as in `4090`.
const MAX_INDEX_DIGITS: usize = 2;

impl From<&str> for Selector {
    /// Reads the form that `GRIDSYNC_DEVICE` takes: `gpu`, an index, or part of a name.
    fn from(text: &str) -> Self {
        match (text.trim(), text.trim().parse()) {
            ("", _) => Self::Best,
            (digits, Ok(index)) if digits.len() <= MAX_INDEX_DIGITS => Self::Index(index),
            (word, _) if word.eq_ignore_ascii_case("gpu") => Self::Gpu,
            (part, _) => Self::Name(part.to_owned()),
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Best => f.write_str("suitable device"),
            Self::Gpu => f.write_str("suitable GPU"),
            Self::Index(index) => write!(f, "suitable device with index {index}"),
            Self::Name(part) => write!(f, "suitable device with \"{part}\" in its name"),
            Self::Uuid(uuid) => {
                write!(f, "suitable device with the UUID {:032x}", u128::from_be_bytes(*uuid))
            }
        }
    }
}

impl Selector {
    pub(super) fn matches(&self, device: &DeviceInfo) -> bool {
        match self {
            Self::Best => true,
            Self::Gpu => device.kind != DeviceKind::Software,
            Self::Index(index) => device.index == *index,
            Self::Uuid(uuid) => device.uuid == *uuid,
            Self::Name(part) => device.name.to_lowercase().contains(&part.to_lowercase()),
        }
    }
}

/// Sorts the best first.
pub(super) fn rank(kind: DeviceKind, memory_bytes: u64) -> impl Ord {
    (kind, Reverse(memory_bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_number_is_an_index_and_a_long_one_is_a_name() {
        assert_eq!(Selector::from("1"), Selector::Index(1));
        assert_eq!(Selector::from("4090"), Selector::Name("4090".into()));
        assert_eq!(Selector::from(" GPU\r"), Selector::Gpu);
        assert_eq!(Selector::from(""), Selector::Best);
    }

    #[test]
    fn any_gpu_outranks_software_and_memory_breaks_ties() {
        use DeviceKind::*;
        let best_first =
            [(Discrete, 80), (Discrete, 8), (Integrated, 64), (Virtual, 96), (Software, 512)];
        assert!(best_first.is_sorted_by_key(|&(kind, memory)| rank(kind, memory)));
    }
}
