//! Moves both halves of a word of mail in one 64-bit atomic, through a pointer.
//!
//! The header cannot offer that itself: merely naming the type would keep it from devices that lack it.
//! A pointer spares each access the range check that NVIDIA's driver gives a binding in any case. It
//! is safe because the address and the bound come from the host, and no GLSL can pass its own.

use rspirv::spirv::{AddressingModel, Capability, GlslStd450Op, Op, Scope, StorageClass};

use super::body::{Body, replace_body};
use crate::shader::grid_loop::find;
use crate::shader::module::{Id, Module, string_operand};
use crate::shader::types::Types;
use crate::shader::{Problem, abi};

pub fn widen_mail(module: &mut Module, types: &Types, pushed: Id) -> Result<(), Problem> {
    for capability in
        [Capability::Int64, Capability::Int64Atomics, Capability::PhysicalStorageBufferAddresses]
    {
        module.require(Op::Capability, [capability as u32]);
    }
    module.require(Op::Extension, string_operand("SPV_KHR_physical_storage_buffer"));
    for model in module.globals.iter_mut().filter(|global| global.op == Op::MemoryModel) {
        model.operands[0] = AddressingModel::PhysicalStorageBuffer64 as u32;
    }
    let (uint, wide) = (module.uint_type(), module.declare(Op::TypeInt, 0, [64, 0]));
    let pair = module.declare(Op::TypeVector, 0, [uint, 2]);
    let void = module.declare(Op::TypeVoid, 0, []);
    let [relaxed, device] = [0, Scope::Device as u32].map(|number| module.uint(number));

    let place_of = |body: &mut Body<'_>, at: Id| {
        let to_word =
            body.module.declare(Op::TypePointer, 0, [StorageClass::StorageBuffer as u32, uint]);
        let [low, high, last] =
            [abi::PUSHED_MAIL_ADDRESS, abi::PUSHED_MAIL_ADDRESS + 1, abi::PUSHED_LAST_MAIL_WORD]
                .map(|word| {
                    let [member, word] = [0, word].map(|number| body.module.uint(number));
                    let pointer = body.value(Op::AccessChain, to_word, [pushed, member, word]);
                    body.value(Op::Load, uint, [pointer])
                });
        let halves = body.value(Op::CompositeConstruct, pair, [low, high]);
        let start = body.value(Op::Bitcast, wide, [halves]);
        let glsl = body.module.declare(Op::ExtInstImport, 0, string_operand("GLSL.std.450"));
        let at = body.value(Op::ExtInst, uint, [glsl, GlslStd450Op::UMin as u32, at, last]);
        let (at, eight) =
            (body.value(Op::UConvert, wide, [at]), body.module.declare(Op::Constant, wide, [8, 0]));
        let offset = body.value(Op::IMul, wide, [at, eight]);
        let address = body.value(Op::IAdd, wide, [start, offset]);
        let pointer = body.module.declare(
            Op::TypePointer,
            0,
            [StorageClass::PhysicalStorageBuffer as u32, wide],
        );
        body.value(Op::ConvertUToPtr, pointer, [address])
    };
    replace_body(module, find(types, "gs_load_halves")?, (pair, [uint]), |body, [at]| {
        let place = place_of(body, at);
        let word = body.value(Op::AtomicLoad, wide, [place, device, relaxed]);
        Some(body.value(Op::Bitcast, pair, [word]))
    })?;
    replace_body(
        module,
        find(types, "gs_store_halves")?,
        (void, [uint, pair]),
        |body, [at, halves]| {
            let (place, word) = (place_of(body, at), body.value(Op::Bitcast, wide, [halves]));
            body.statement(Op::AtomicStore, [place, device, relaxed, word]);
            None
        },
    )
}
