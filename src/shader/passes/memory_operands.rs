//! The optional operands of a load or store.

use rspirv::spirv::{MemoryAccess, Op};

use crate::shader::module::{Id, Instruction};

/// Where they start, and their mask. `None` for any other instruction.
fn locate(instruction: &Instruction) -> Option<(usize, MemoryAccess)> {
    let at = match instruction.op {
        Op::Load => 1,
        Op::Store => 2,
        _ => return None,
    };
    Some((at, MemoryAccess::from_bits_retain(instruction.operands.get(at).copied().unwrap_or(0))))
}

/// The alignment that a load or store claims for its pointer.
pub fn stated_alignment(instruction: &Instruction) -> Option<u32> {
    let (at, mask) = locate(instruction)?;
    instruction.operands.get(at + 1).copied().filter(|_| mask.contains(MemoryAccess::ALIGNED))
}

pub fn is_non_private(instruction: &Instruction) -> bool {
    locate(instruction).is_some_and(|(_, mask)| mask.contains(MemoryAccess::NON_PRIVATE_POINTER))
}

/// Replaces what a load or store says of availability and visibility with `flags` and their scope.
pub fn set_coherence(instruction: &mut Instruction, flags: MemoryAccess, scope: Option<Id>) {
    let Some((at, stated)) = locate(instruction) else { return };
    let alignment = stated_alignment(instruction);
    let kept =
        stated & (MemoryAccess::VOLATILE | MemoryAccess::ALIGNED | MemoryAccess::NONTEMPORAL);
    instruction.operands.truncate(at);
    instruction.operands.push((kept | flags).bits());
    instruction.operands.extend(alignment.into_iter().chain(scope));
}
