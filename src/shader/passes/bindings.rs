//! Moves every block into set 0, since only one set's descriptors can be pushed.

use rspirv::spirv::{Decoration, Op};
use rustc_hash::FxHashMap;

use crate::shader::module::{Id, Module};
use crate::shader::reflect::{Binding, Owner};
use crate::shader::{Access, BindingLayout, Descriptor, abi};

/// The state and the alarm.
pub const RESERVED_BINDINGS: usize = 2;

/// All but the alarm are names for the state.
fn descriptor_of(reserved_binding: u32) -> u32 {
    if reserved_binding == abi::ALARM_BINDING { abi::ALARM_BINDING } else { abi::STATE_BINDING }
}

/// Numbers the user's bindings from zero, and puts the reserved ones after them.
pub fn renumber_bindings(
    module: &mut Module,
    bindings: &[Binding],
    reserved: &[(u32, Id)],
) -> Vec<BindingLayout> {
    let mut numbers: FxHashMap<Id, u32> = reserved
        .iter()
        .map(|&(binding, variable)| (variable, bindings.len() as u32 + descriptor_of(binding)))
        .collect();
    for (number, binding) in (0..).zip(bindings) {
        numbers.extend(binding.variables.iter().map(|&variable| (variable, number)));
    }

    // Some drivers look up even an unused variable in the pipeline's layout.
    let mut unused = Vec::new();
    for decoration in module.globals.iter_mut().filter(|global| global.op == Op::Decorate) {
        let [variable, kind, value] = &mut decoration.operands[..] else { continue };
        match (Decoration::from_u32(*kind), numbers.get(variable)) {
            (Some(Decoration::DescriptorSet), Some(_)) => *value = 0,
            (Some(Decoration::Binding), Some(&number)) => *value = number,
            (Some(Decoration::Binding), None) => unused.push(*variable),
            _ => {}
        }
    }
    module.remove_unreferenced(unused);

    // The scheduler lets such launches overlap, so the driver and its validation must know too.
    for binding in bindings.iter().filter(|binding| {
        binding.access == Access::Read
            && matches!(binding.descriptor, Descriptor::Storage | Descriptor::StorageImage)
            && binding.owner == Owner::Kernel
    }) {
        for &variable in &binding.variables {
            module.require(Op::Decorate, [variable, Decoration::NonWritable as u32]);
        }
    }

    let layouts = bindings
        .iter()
        .map(|binding| BindingLayout { descriptor: binding.descriptor, count: binding.count });
    let reserved_count = if reserved.is_empty() { 0 } else { RESERVED_BINDINGS };
    layouts.chain(std::iter::repeat_n(BindingLayout::BUFFER, reserved_count)).collect()
}

/// Adds a block to read, of these types at these offsets, once bindings are numbered. Those from `binding` on move up one.
pub fn insert_block(module: &mut Module, binding: u32, members: &[(Id, u32)]) -> Id {
    for decoration in module.globals.iter_mut().filter(|global| global.op == Op::Decorate) {
        if let [_, kind, number] = &mut decoration.operands[..] {
            *number += u32::from(*kind == Decoration::Binding as u32 && *number >= binding);
        }
    }
    let block = module.define_buffer(members, 0, binding);
    module.require(Op::Decorate, [block, Decoration::NonWritable as u32]);
    block
}
