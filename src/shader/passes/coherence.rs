//! Makes a kernel's accesses to buffers and images take part in the fences of the patterns it uses.
//!
//! A plain access is private, and no fence orders it. Qualifiers could say otherwise, but authors
//! forget them and glslang drops some, so each load and store is marked here.

use rspirv::spirv::{
    Capability, ImageOperands, MemoryAccess, MemoryModel, MemorySemantics, Op, Scope, StorageClass,
};
use rustc_hash::FxHashSet;

use super::memory_operands::{
    is_non_private, is_non_private_texel, set_coherence, set_texel_coherence,
};
use crate::shader::module::{Id, Module};
use crate::shader::reflect::{Binding, Owner};
use crate::shader::types::Types;
use crate::shader::usage::Usage;
use crate::shader::{Access, Descriptor, Problem};

/// Bindings that the kernel never writes are left alone: they hold nothing to hand over.
pub fn make_coherent(
    module: &mut Module,
    types: &Types,
    usage: &Usage,
    bindings: &[Binding],
    scope: Scope,
) -> Result<(), Problem> {
    if !module
        .globals_of(Op::MemoryModel)
        .any(|model| model.operands[1] == MemoryModel::Vulkan as u32)
    {
        return Err(Problem::unsupported(
            "a kernel with a fenced pattern must use the Vulkan memory model",
        ));
    }
    let read_only = bindings
        .iter()
        .filter(|binding| binding.access == Access::Read || binding.owner == Owner::Loop);
    let read_only: FxHashSet<Id> =
        read_only.flat_map(|binding| binding.variables.iter().copied()).collect();
    let is_shared_buffer = |pointer| {
        let (class, _) = types.pointee(pointer)?;
        let is_buffer = matches!(
            class,
            StorageClass::StorageBuffer
                | StorageClass::Uniform
                | StorageClass::PhysicalStorageBuffer
        );
        Ok::<_, Problem>(
            is_buffer && !usage.root(pointer).is_some_and(|root| read_only.contains(&root)),
        )
    };

    module.require(Op::Capability, [Capability::VulkanMemoryModelDeviceScope as u32]);
    let scope_id = module.uint(scope as u32);
    for instruction in module.functions.iter_mut().flatten() {
        let operands = &instruction.operands;
        let operation = match instruction.op {
            // The author may have asked for a wider scope.
            _ if scope != Scope::Device && is_non_private(instruction) => continue,
            Op::Load if is_shared_buffer(operands[0])? => MemoryAccess::MAKE_POINTER_VISIBLE,
            Op::Store if is_shared_buffer(operands[0])? => MemoryAccess::MAKE_POINTER_AVAILABLE,
            Op::CopyMemory if is_shared_buffer(operands[0])? || is_shared_buffer(operands[1])? => {
                return Err(Problem::unsupported(
                    "OpCopyMemory on a buffer cannot be made coherent",
                ));
            }
            _ => continue,
        };
        set_coherence(instruction, operation | MemoryAccess::NON_PRIVATE_POINTER, Some(scope_id));
    }
    if bindings.iter().any(|binding| {
        binding.descriptor == Descriptor::StorageImage && binding.access == Access::Write
    }) {
        include_images(module, types, scope, |image| {
            usage.root(image).is_some_and(|root| read_only.contains(&root))
        });
    }
    Ok(())
}

/// Marks each access to a storage image likewise, and makes whatever orders buffers order images too.
fn include_images(
    module: &mut Module,
    types: &Types,
    scope: Scope,
    is_read_only: impl Fn(Id) -> bool,
) {
    let (scope_id, mut functions) =
        (module.uint(scope as u32), std::mem::take(&mut module.functions));
    for instruction in functions.iter_mut().flatten() {
        for semantics in instruction.semantics_mut() {
            let stated = MemorySemantics::from_bits_retain(
                types.constants.bits(*semantics).unwrap_or(0) as u32,
            );
            if stated.contains(MemorySemantics::UNIFORM_MEMORY) {
                *semantics = module.uint((stated | MemorySemantics::IMAGE_MEMORY).bits());
            }
        }
        let operation = match instruction.op {
            _ if scope != Scope::Device && is_non_private_texel(instruction) => continue,
            Op::ImageRead if !is_read_only(instruction.operands[0]) => {
                ImageOperands::MAKE_TEXEL_VISIBLE
            }
            Op::ImageWrite => ImageOperands::MAKE_TEXEL_AVAILABLE,
            _ => continue,
        };
        set_texel_coherence(
            instruction,
            operation | ImageOperands::NON_PRIVATE_TEXEL,
            Some(scope_id),
        );
    }
    module.functions = functions;
}
