//! Makes a kernel do nothing when a word in memory is zero.
//!
//! That is the cheapest way for the device to skip a small launch: an indirect one costs twice as much.

use rspirv::spirv::Op;

use super::body::Body;
use crate::shader::module::{Id, Module};

/// Wraps the entry point in `if (gate != 0)`. The gate is a new block at `binding`.
pub fn add_guard(module: &mut Module, entry: Id, binding: u32) {
    let (uint, zero) = (module.uint_type(), module.uint(0));
    let gate = super::insert_block(module, binding, &[(uint, 0)]);
    super::wrap_entry(module, entry, |module, call| {
        let mut body = Body::of_new_block(module);
        let at = body.word_of(gate, &[zero]);
        let value = body.value(Op::Load, uint, [at]);
        let is_open = body.test(Op::INotEqual, value, zero);
        body.when(is_open, |body| body.push(call));
        body.into_code()
    });
}
