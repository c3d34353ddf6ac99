//! The optional operands of a load or store, of a buffer or an image.

use rspirv::spirv::{ImageOperands, MemoryAccess, Op};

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

/// The same as `locate`, for a read or write of a storage image.
fn locate_for_texel(instruction: &Instruction) -> Option<(usize, ImageOperands)> {
    let at = match instruction.op {
        Op::ImageRead => 2,
        Op::ImageWrite => 3,
        _ => return None,
    };
    Some((at, ImageOperands::from_bits_retain(instruction.operands.get(at).copied().unwrap_or(0))))
}

pub fn is_non_private_texel(instruction: &Instruction) -> bool {
    locate_for_texel(instruction)
        .is_some_and(|(_, mask)| mask.contains(ImageOperands::NON_PRIVATE_TEXEL))
}

/// The same as `set_coherence`. No other operand of a plain 2D image has an id.
pub fn set_texel_coherence(instruction: &mut Instruction, flags: ImageOperands, scope: Option<Id>) {
    let Some((at, stated)) = locate_for_texel(instruction) else { return };
    let replaced = ImageOperands::MAKE_TEXEL_AVAILABLE
        | ImageOperands::MAKE_TEXEL_VISIBLE
        | ImageOperands::NON_PRIVATE_TEXEL;
    instruction.operands.truncate(at);
    instruction.operands.push((stated.difference(replaced) | flags).bits());
    instruction.operands.extend(scope);
}
