//! Stand-in work for the examples that are about ordering.

pub const GLSL: &str = include_str!("../shaders/mix.comp");

/// What the kernel leaves in an element of its target.
pub fn on_cpu(source: u32, target: u32, rounds: u32) -> u32 {
    (0..rounds).fold(target.wrapping_add(source), |x, _| {
        (x ^ x >> 15).wrapping_mul(0x85eb_ca6b).wrapping_add(1)
    })
}
