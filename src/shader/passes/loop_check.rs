//! Detects a driver that ends long loops early.
//!
//! Old lavapipe gives all of an invocation's loops 65,535 iterations between them. Once those are
//! spent, every loop ends after one turn. So a short loop after `main` shows whether they were.

use rspirv::spirv::{Op, StorageClass};

use crate::shader::abi;
use crate::shader::module::{Id, Instruction, Module};

/// More than two, since the compiler may rotate the loop and so count a turn that never ran.
const TURNS: u32 = 8;

/// Wraps the entry point in the check. Returns the variable through which it raises the alarm.
pub fn detect_cut_loops(module: &mut Module, entry: Id) -> Id {
    let alarm = module.define_words(abi::ALARM_WORDS, abi::RESERVED_SET, abi::ALARM_BINDING);
    wrap(module, entry, alarm);
    alarm
}

/// `main(); turns = 0; do turns++; while (turns < TURNS + zero); if (turns < TURNS) alarm.loops_cut = 1;`
fn wrap(module: &mut Module, entry: Id, alarm: Id) {
    let (uint, boolean) = (module.uint_type(), module.bool_type());
    let word = module.declare(Op::TypePointer, 0, [StorageClass::StorageBuffer as u32, uint]);
    let [zero, one, enough, zero_word, cut_word] =
        [0, 1, TURNS, abi::ALARM_ALWAYS_ZERO, abi::ALARM_LOOPS_CUT].map(|value| module.uint(value));
    let [start, turn, after, report, end] = [(); 5].map(|()| module.fresh_id());
    let [zero_at, opaque_zero, wanted, done, turns, again, cut, cut_at] =
        [(); 8].map(|()| module.fresh_id());

    let label = Instruction::label;
    super::wrap_entry(module, entry, |_, call| {
        vec![
            label(start),
            call,
            // The count comes from memory, or the compiler would unroll the loop.
            Instruction::new(Op::AccessChain, word, zero_at, [alarm, zero_word]),
            Instruction::new(Op::Load, uint, opaque_zero, [zero_at]),
            Instruction::new(Op::IAdd, uint, wanted, [opaque_zero, enough]),
            Instruction::statement(Op::Branch, [turn]),
            label(turn),
            Instruction::new(Op::Phi, uint, done, [zero, start, turns, turn]),
            Instruction::new(Op::IAdd, uint, turns, [done, one]),
            Instruction::new(Op::ULessThan, boolean, again, [turns, wanted]),
            Instruction::statement(Op::LoopMerge, [after, turn, 0]),
            Instruction::statement(Op::BranchConditional, [again, turn, after]),
            label(after),
            Instruction::new(Op::ULessThan, boolean, cut, [turns, enough]),
            Instruction::statement(Op::SelectionMerge, [end, 0]),
            Instruction::statement(Op::BranchConditional, [cut, report, end]),
            label(report),
            Instruction::new(Op::AccessChain, word, cut_at, [alarm, cut_word]),
            Instruction::statement(Op::Store, [cut_at, one]),
            Instruction::statement(Op::Branch, [end]),
            label(end),
        ]
    });
}
