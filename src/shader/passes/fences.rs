//! Removes fences, for a driver that takes each for a `barrier()`.
//!
//! Old lavapipe suspends a subgroup at every fence, including the one implied by each coherent
//! access. Where subgroups go round a loop different numbers of times they fall out of step, and some
//! never finish. It emits no fence instruction in any case, and its atomics are sequentially
//! consistent, so all that is lost is a hint to its compiler, which volatile accesses restore.

use rspirv::spirv::{ImageOperands, MemoryAccess, MemorySemantics, Op, Scope};

use super::memory_operands::{
    is_non_private, is_non_private_texel, set_coherence, set_texel_coherence,
};
use crate::shader::module::Module;
use crate::shader::types::Types;

pub fn remove_fences(module: &mut Module, types: &Types) {
    let all_memory = MemorySemantics::ACQUIRE_RELEASE
        | MemorySemantics::UNIFORM_MEMORY
        | MemorySemantics::WORKGROUP_MEMORY
        | MemorySemantics::IMAGE_MEMORY;
    let [workgroup, all_memory, relaxed] =
        [Scope::Workgroup as u32, all_memory.bits(), 0].map(|value| module.uint(value));
    for function in &mut module.functions {
        function.retain_mut(|instruction| {
            match instruction.op {
                Op::MemoryBarrier => return false,
                Op::ControlBarrier
                    if types.constants.bits(instruction.operands[0])
                        != Some(Scope::Workgroup as u64) =>
                {
                    return false;
                }
                // It deletes a barrier of any other memory scope.
                Op::ControlBarrier => instruction.operands = vec![workgroup, workgroup, all_memory],
                _ if is_non_private(instruction) => {
                    set_coherence(instruction, MemoryAccess::VOLATILE, None)
                }
                _ if is_non_private_texel(instruction) => {
                    set_texel_coherence(instruction, ImageOperands::VOLATILE_TEXEL, None)
                }
                _ => instruction.semantics_mut().for_each(|semantics| *semantics = relaxed),
            }
            true
        });
    }
}
