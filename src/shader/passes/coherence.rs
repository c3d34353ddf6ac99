//! Makes a kernel's buffer accesses take part in the fences of the patterns it uses.
//!
//! A plain access is private, and no fence orders it. Qualifiers could say otherwise, but authors
//! forget them and glslang drops some, so each load and store is marked here.

use rspirv::spirv::{Capability, MemoryAccess, MemoryModel, Op, Scope, StorageClass};
use rustc_hash::FxHashSet;

use super::memory_operands::{is_non_private, set_coherence};
use crate::shader::module::{Id, Module};
use crate::shader::reflect::{Binding, Owner};
use crate::shader::types::Types;
use crate::shader::usage::Usage;
use crate::shader::{Access, Problem};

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
    Ok(())
}
