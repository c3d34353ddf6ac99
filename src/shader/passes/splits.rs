//! Lets a pass put a branch or a loop in the middle of a block.

use rspirv::spirv::Op;
use rustc_hash::FxHashMap;

use crate::shader::module::{Id, Instruction, Module};

/// For each block of a function that was split, the label of its last piece.
#[derive(Default)]
pub struct Splits(FxHashMap<Id, Id>);

impl Splits {
    /// Notes that `block` goes on at `label`. Returns the piece that it had reached before.
    pub fn go_on(&mut self, block: Id, label: Id) -> Id {
        self.0.insert(block, label).unwrap_or(block)
    }

    /// For a phi that was there before the splits, whose values now arrive from the last pieces.
    pub fn mend(&self, phi: &mut Instruction) {
        for parent in phi.operands.iter_mut().skip(1).step_by(2) {
            *parent = *self.0.get(parent).unwrap_or(parent);
        }
    }
}

/// Leaves only phis in each loop's header, which cannot be split, since the loop's merge must stay in the block
/// that its back edge reaches. glslang and naga put nothing else there, but an optimiser does.
pub fn empty_loop_headers(module: &mut Module, function: Vec<Instruction>) -> Vec<Instruction> {
    let (mut code, mut splits) = (Vec::<Instruction>::new(), Splits::default());
    let (mut block, mut after_phis) = (0, 0);
    for mut instruction in function {
        match instruction.op {
            Op::Label => (block, after_phis) = (instruction.id, code.len() + 1),
            Op::Phi => after_phis = code.len() + 1,
            Op::LoopMerge if after_phis < code.len() => {
                let (moved, inside) = (code.split_off(after_phis), module.fresh_id());
                // A loop of one block is its own continue target, which is where its back edge must start.
                let latch = (instruction.operands[1] == block).then(|| module.fresh_id());
                instruction.operands[1] = latch.unwrap_or(instruction.operands[1]);
                code.push(instruction);
                code.extend(go_to(inside).into_iter().chain(moved));
                code.extend(latch.into_iter().flat_map(go_to));
                splits.go_on(block, latch.unwrap_or(inside));
                continue;
            }
            _ => {}
        }
        code.push(instruction);
    }
    code.iter_mut().filter(|phi| phi.op == Op::Phi).for_each(|phi| splits.mend(phi));
    code
}

/// Ends a block, and starts the next.
pub fn go_to(label: Id) -> [Instruction; 2] {
    [Instruction::statement(Op::Branch, [label]), Instruction::label(label)]
}
