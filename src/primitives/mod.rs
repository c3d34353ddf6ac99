//! Device-wide algorithms. They are ordinary kernels, launched as a user's are.

mod reduce;
mod tuning;

pub use reduce::{Reduce, Reducible};
