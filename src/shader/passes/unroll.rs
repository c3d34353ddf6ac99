//! Unrolls the counted loops that are marked `[[unroll]]`.
//!
//! An array stays in registers only if every index into it is a constant. Drivers take the mark as a
//! hint, and NVIDIA's ignores it on a long body, which puts a tile's whole state in memory.

use std::iter::StepBy;
use std::ops::Range;

use rspirv::spirv::{LoopControl, Op};
use rustc_hash::FxHashMap;

use crate::shader::module::{Id, Instruction, Module};
use crate::shader::types::Types;

/// Unrolling stops once it has added this many instructions, and leaves the rest to the driver.
const MOST_ADDED: usize = 200_000;

/// `for (i = a; i < b; i += c)` as glslang emits it, with no `break` or `continue`.
struct CountedLoop {
    /// From the header's `OpLoopMerge` to the branch back to it.
    whole: Range<usize>,
    /// The body and the increment, from the first label on.
    turn: Range<usize>,
    merge: Id,
    counter: Id,
    /// The counter in each turn.
    values: StepBy<Range<u32>>,
}

pub fn unroll_marked_loops(module: &mut Module, types: &Types) {
    let mut decorations = FxHashMap::<Id, Vec<Instruction>>::default();
    for decoration in module.globals_of(Op::Decorate) {
        decorations.entry(decoration.operands[0]).or_default().push(decoration.clone());
    }
    let (mut room, mut copies) = (MOST_ADDED, Vec::new());
    for mut function in std::mem::take(&mut module.functions) {
        // Going backwards reaches inner loops first, and leaves earlier places as they were.
        for at in (0..function.len()).rev() {
            let Some(CountedLoop { whole, turn, merge, counter, values }) =
                counted_loop(&function, at, types)
            else {
                continue;
            };
            let Some(left) = room.checked_sub(turn.len().saturating_mul(values.len() - 1)) else {
                continue;
            };
            room = left;
            let mut unrolled = Vec::new();
            for (index, value) in values.enumerate() {
                let mut copy = function[turn.clone()].to_vec();
                fix_counter(module, &mut copy, counter, value);
                if index > 0 {
                    for (old, new) in rename(module, &mut copy) {
                        let Some(mut carried) = decorations.get(&old).cloned() else { continue };
                        carried.iter_mut().for_each(|decoration| decoration.operands[0] = new);
                        copies.extend(carried.iter().cloned());
                        decorations.insert(new, carried);
                    }
                }
                unrolled.push(Instruction::statement(Op::Branch, [copy[0].id]));
                unrolled.extend(copy);
            }
            unrolled.push(Instruction::statement(Op::Branch, [merge]));
            // The test goes, since its answers are known.
            function.splice(whole, unrolled);
        }
        module.functions.push(function);
    }
    let after_last = module
        .globals
        .iter()
        .rposition(|global| global.op.is_annotation())
        .map_or(0, |last| last + 1);
    module.globals.splice(after_last..after_last, copies);
}

/// The opposite, for a driver that would take minutes over the unrolled code.
pub fn forbid_unrolling(module: &mut Module) {
    for marks in module.functions.iter_mut().flatten().filter(|marks| marks.op == Op::LoopMerge) {
        marks.operands.splice(2.., [LoopControl::DONT_UNROLL.bits()]);
    }
}

/// Puts a constant wherever the counter is read. Without that, NVIDIA's compiler leaves arrays of doubles in memory.
fn fix_counter(module: &mut Module, code: &mut [Instruction], counter: Id, value: u32) {
    let loads = code.iter().filter(|load| load.op == Op::Load && load.operands[0] == counter);
    let constants =
        loads.map(|load| (load.id, module.declare(Op::Constant, load.ty, [value]))).collect();
    replace_operands(code, &constants);
}

fn replace_operands(code: &mut [Instruction], replacements: &FxHashMap<Id, Id>) {
    for instruction in code {
        for position in instruction.id_positions() {
            let operand = &mut instruction.operands[position];
            *operand = *replacements.get(operand).unwrap_or(operand);
        }
    }
}

/// Gives every result a new id. Returns the old and the new.
fn rename(module: &mut Module, code: &mut [Instruction]) -> FxHashMap<Id, Id> {
    let results = code.iter().map(|instruction| instruction.id).filter(|&id| id != 0);
    let renamed: FxHashMap<Id, Id> = results.map(|id| (id, module.fresh_id())).collect();
    for instruction in code.iter_mut().filter(|instruction| instruction.id != 0) {
        instruction.id = renamed[&instruction.id];
    }
    replace_operands(code, &renamed);
    renamed
}

fn counted_loop(function: &[Instruction], at: usize, types: &Types) -> Option<CountedLoop> {
    use Op::*;
    if function[at].op != LoopMerge {
        return None;
    }
    let ops =
        |code: &[Instruction]| code.iter().map(|instruction| instruction.op).collect::<Vec<_>>();
    let opening = function.get(at.checked_sub(3)?..at + 7)?;
    let [start, _, header, marks, _, _, load, test, branch, first] = opening else { return None };
    let &[merge, increment, control] = &marks.operands[..] else { return None };
    let end = at + function[at..].iter().position(|instruction| instruction.id == merge)?;
    let closing = function.get(end.checked_sub(6)?.max(at + 7)..=end + 1)?;
    let [to_increment, label, reload, add, store, back, ..] = closing else { return None };
    let counter = *start.operands.first()?;
    let is_as_expected = control & LoopControl::UNROLL.bits() != 0
        && matches!(
            ops(opening)[..],
            [
                Store,
                Branch,
                Label,
                LoopMerge,
                Branch,
                Label,
                Load,
                ULessThan | SLessThan,
                BranchConditional,
                Label
            ]
        )
        && matches!(ops(closing)[..], [Branch, Label, Load, IAdd, Store, Branch, Label, after] if after != Phi)
        && (load.operands[0], test.operands[0], &branch.operands[..])
            == (counter, load.id, &[test.id, first.id, merge])
        && (to_increment.operands[0], label.id, back.operands[0])
            == (increment, increment, header.id)
        && (reload.operands[0], add.operands[0], &store.operands[..])
            == (counter, reload.id, &[counter, add.id]);
    // A switch's targets are not among the ids that can be renamed.
    let disturbs = |instruction: &Instruction| {
        let is_the_loops =
            |id: &Id| [merge, increment].contains(id) || (*id == counter && instruction.op != Load);
        instruction.op == Switch || instruction.id_operands().iter().any(is_the_loops)
    };
    // A call could change any other variable.
    let is_local =
        function.iter().any(|variable| variable.op == Variable && variable.id == counter);
    if !is_as_expected || !is_local || function[at + 6..end - 6].iter().any(disturbs) {
        return None;
    }
    // Within this range, signed and unsigned counters agree and neither wraps.
    let small =
        |id: Id| types.constants.bits(id).filter(|&bits| bits < 1 << 30).map(|bits| bits as u32);
    let is_a_word = types.get(load.ty).is_ok_and(|ty| ty.bytes == 4);
    let (from, to, stride) =
        (small(start.operands[1])?, small(test.operands[1])?, small(add.operands[1])?);
    let values =
        (is_a_word && from < to && stride > 0).then(|| (from..to).step_by(stride as usize))?;
    Some(CountedLoop { whole: at..end, turn: at + 6..end - 1, merge, counter, values })
}
