//! Turns the block of `gridsync/pushed.glsl` into push constants, after the author's own.

use rspirv::spirv::{Decoration, Op, StorageClass};

use crate::shader::module::{Id, Instruction, Module};
use crate::shader::types::{Shape, Types};
use crate::shader::{Problem, abi};

const PUSH_CONSTANT: u32 = StorageClass::PushConstant as u32;

/// `pushed` becomes the kernel's one block of push constants, with its words at `offset`.
pub fn append_pushed_words(
    module: &mut Module,
    types: &Types,
    pushed: Id,
    offset: u64,
) -> Result<(), Problem> {
    let members_of = |variable| {
        let (_, block) = types.pointee(variable)?;
        match &types.get(block)?.shape {
            Shape::Struct(members) => Ok((block, members.clone())),
            _ => Err(Problem::invalid("a block is not a struct")),
        }
    };
    let authors = module
        .globals_of(Op::Variable)
        .find(|variable| variable.operands[0] == PUSH_CONSTANT)
        .map(|variable| variable.id);
    let (old_block, mut members) = authors.map(members_of).transpose()?.unwrap_or_default();
    let appended = members.len() as u32;
    let (uint, len) = (module.uint_type(), module.uint(abi::PUSHED_WORDS));
    let words = module.define(Op::TypeArray, 0, [uint, len]);
    module.require(Op::Decorate, [words, Decoration::ArrayStride as u32, 4]);
    members.push(words);

    let block = module.define(Op::TypeStruct, 0, members);
    let carried_over = module
        .globals_of(Op::MemberDecorate)
        .filter(|decoration| decoration.operands[0] == old_block);
    for mut decoration in carried_over.cloned().collect::<Vec<_>>() {
        decoration.operands[0] = block;
        module.add(decoration);
    }
    module.require(Op::MemberDecorate, [block, appended, Decoration::Offset as u32, offset as u32]);
    module.require(Op::Decorate, [block, Decoration::Block as u32]);
    let pointer = module.define(Op::TypePointer, 0, [PUSH_CONSTANT, block]);
    module.globals.retain(|global| {
        global.id != pushed && (global.op, global.operands.first()) != (Op::Decorate, Some(&pushed))
    });
    module.add(Instruction::new(Op::Variable, pointer, pushed, [PUSH_CONSTANT]));

    let appended = module.uint(appended);
    let word = module.declare(Op::TypePointer, 0, [PUSH_CONSTANT, uint]);
    let is_a_word = |index: Id| {
        types.constants.bits(index).is_some_and(|index| index < abi::PUSHED_WORDS.into())
    };
    for instruction in module.functions.iter_mut().flatten() {
        let (is_chain, uses_it) =
            (instruction.is_access_chain(), instruction.id_operands().contains(&pushed));
        match &mut instruction.operands[..] {
            [_, member, index] if is_chain && uses_it && is_a_word(*index) => {
                (*member, instruction.ty) = (appended, word)
            }
            _ if uses_it => {
                return Err(Problem::unsupported("gs_pushed may be read only at a constant index"));
            }
            [base, ..] if is_chain && Some(*base) == authors => *base = pushed,
            _ => {}
        }
    }
    module.remove_unreferenced(authors.into_iter().collect());
    Ok(())
}
