//! Moves both halves of a word of mail in one 64-bit atomic.
//!
//! The header cannot offer that itself: merely naming the type would keep it from devices that lack it.

use rspirv::spirv::{Capability, Decoration, Op, Scope, StorageClass};

use super::body::replace_body;
use crate::shader::grid_loop::find;
use crate::shader::module::Module;
use crate::shader::reflect::{Binding, Owner};
use crate::shader::types::Types;
use crate::shader::{Problem, abi};

pub fn widen_mail(
    module: &mut Module,
    types: &Types,
    bindings: &mut [Binding],
) -> Result<(), Problem> {
    for capability in [Capability::Int64, Capability::Int64Atomics] {
        module.require(Op::Capability, [capability as u32]);
    }
    let (uint, wide) = (module.uint_type(), module.declare(Op::TypeInt, 0, [64, 0]));
    let pair = module.declare(Op::TypeVector, 0, [uint, 2]);
    let array = module.define(Op::TypeRuntimeArray, 0, [wide]);
    module.require(Op::Decorate, [array, Decoration::ArrayStride as u32, 8]);
    let mail = module.define_buffer(&[(array, 0)], abi::RESERVED_SET, abi::MAIL_BINDING);
    let is_mail = |binding: &&mut Binding| {
        binding.owner == Owner::Loop
            && types.annotations.get(binding.variables[0], Decoration::Binding)
                == Some(abi::MAIL_BINDING)
    };
    bindings.iter_mut().filter(is_mail).for_each(|binding| binding.variables.push(mail));

    let pointer = module.declare(Op::TypePointer, 0, [StorageClass::StorageBuffer as u32, wide]);
    let [member, relaxed, device] = [0, 0, Scope::Device as u32].map(|number| module.uint(number));
    replace_body(module, find(types, "gs_load_halves")?, |body, [at]| {
        let place = body.value(Op::AccessChain, pointer, [mail, member, at]);
        let word = body.value(Op::AtomicLoad, wide, [place, device, relaxed]);
        Some(body.value(Op::Bitcast, pair, [word]))
    })?;
    replace_body(module, find(types, "gs_store_halves")?, |body, [at, halves]| {
        let place = body.value(Op::AccessChain, pointer, [mail, member, at]);
        let word = body.value(Op::Bitcast, wide, [halves]);
        body.statement(Op::AtomicStore, [place, device, relaxed, word]);
        None
    })
}
