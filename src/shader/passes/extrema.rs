//! Turns atomic minima and maxima into loops of compare-and-swap, for a driver whose own are not atomic.
//!
//! SwiftShader loads and stores under a lock that only minima, or only maxima, take. So one can undo any other atomic.

use rspirv::spirv::{GlslStd450Op, Op, StorageClass};

use super::splits::{Splits, empty_loop_headers, go_to};
use crate::shader::Problem;
use crate::shader::module::{Id, Instruction, Module, string_operand};
use crate::shader::types::Types;

pub fn swap_for_extrema(module: &mut Module) -> Result<(), Problem> {
    let types = Types::of(module)?;
    let choice_of = |atomic: &Instruction| {
        let choice = match atomic.op {
            Op::AtomicUMin => GlslStd450Op::UMin,
            Op::AtomicUMax => GlslStd450Op::UMax,
            Op::AtomicSMin => GlslStd450Op::SMin,
            Op::AtomicSMax => GlslStd450Op::SMax,
            _ => return None,
        };
        // One thread runs the whole of a workgroup.
        let is_shared =
            matches!(types.pointee(atomic.operands[0]), Ok((StorageClass::Workgroup, _)));
        (!is_shared).then_some(choice)
    };
    for function in std::mem::take(&mut module.functions) {
        let (mut code, mut phis) = (Vec::new(), Vec::new());
        let (mut block, mut splits) = (0, Splits::default());
        for instruction in empty_loop_headers(module, function) {
            match instruction.op {
                Op::Label => block = instruction.id,
                Op::Phi => phis.push(code.len()),
                _ => {}
            }
            match choice_of(&instruction) {
                Some(choice) => {
                    let after = module.fresh_id();
                    let before = splits.go_on(block, after);
                    code.extend(swap_loop(module, &instruction, choice, [before, after]));
                }
                None => code.push(instruction),
            }
        }
        phis.into_iter().for_each(|phi| splits.mend(&mut code[phi]));
        module.functions.push(code);
    }
    Ok(())
}

/// `found = value; do found = swap(guess = found, choice(guess, value)); while (found != guess);`
///
/// The result is the last guess, since that driver keeps only phis for lanes that leave a loop early.
fn swap_loop(
    module: &mut Module,
    atomic: &Instruction,
    choice: GlslStd450Op,
    [before, after]: [Id; 2],
) -> impl Iterator<Item = Instruction> + use<> {
    let [pointer, scope, semantics, value] = std::array::from_fn(|at| atomic.operands[at]);
    let (ty, guess, relaxed, boolean) = (atomic.ty, atomic.id, module.uint(0), module.bool_type());
    let glsl = module.declare(Op::ExtInstImport, 0, string_operand("GLSL.std.450"));
    let [turn, chosen, found, missed] = [(); 4].map(|()| module.fresh_id());
    let swap = [pointer, scope, semantics, relaxed, chosen, guess];
    go_to(turn).into_iter().chain([
        Instruction::new(Op::Phi, ty, guess, [value, before, found, turn]),
        Instruction::new(Op::ExtInst, ty, chosen, [glsl, choice as u32, guess, value]),
        Instruction::new(Op::AtomicCompareExchange, ty, found, swap),
        Instruction::new(Op::INotEqual, boolean, missed, [found, guess]),
        Instruction::statement(Op::LoopMerge, [after, turn, 0]),
        Instruction::statement(Op::BranchConditional, [missed, turn, after]),
        Instruction::label(after),
    ])
}
