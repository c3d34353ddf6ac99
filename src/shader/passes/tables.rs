//! Shares one copy of a constant table within a function.
//!
//! glslang makes a local copy for every place that indexes a table by a variable. An unrolled cipher
//! has hundreds, which a software driver takes minutes to compile.

use rspirv::spirv::{Decoration, Op};
use rustc_hash::FxHashMap;

use crate::shader::annotations::Annotations;
use crate::shader::module::{Id, Module};

pub fn share_tables(module: &mut Module) {
    let annotations = Annotations::of(module);
    let mut copies = Vec::new();
    for function in &mut module.functions {
        let mut first_with = FxHashMap::<(Id, Id), Id>::default();
        let mut originals = FxHashMap::<Id, Id>::default();
        for instruction in function {
            let (id, is_chain) = (instruction.id, instruction.is_access_chain());
            match (instruction.op, &mut instruction.operands[..]) {
                (Op::Variable, &mut [_, contents])
                    if annotations.has(id, Decoration::NonWritable) =>
                {
                    let original = *first_with.entry((instruction.ty, contents)).or_insert(id);
                    originals.insert(id, original);
                }
                (_, [base, ..]) if is_chain => *base = *originals.get(base).unwrap_or(base),
                _ => {}
            }
        }
        copies.extend(originals.into_keys());
    }
    module.remove_unreferenced(copies);
}
