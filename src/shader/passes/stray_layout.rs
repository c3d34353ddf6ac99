//! Gives shared memory and variables types with no offsets or strides, which Vulkan forbids there.
//!
//! naga uses one type for buffers and shared memory alike. Older glslang does so for any array, if a
//! buffer has one of the same length. Drivers do not mind, but the validation layer does.

use rspirv::spirv::{Capability, Decoration, Op, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::shader::Problem;
use crate::shader::module::{Id, Instruction, Module, version};
use crate::shader::types::Types;

const SHARED: u32 = StorageClass::Workgroup as u32;

/// Leaves a module alone if it is older than SPIR-V 1.4, which can copy between the two forms of a type.
pub fn strip_stray_layout(module: &mut Module) -> Result<(), Problem> {
    let types = Types::of(module)?;
    let mut twins = Twins { laid_out: laid_out_types(module, &types), plain: FxHashMap::default() };
    let strays = stray_pointers(module, &twins.laid_out);
    if strays.is_empty() {
        return Ok(());
    }
    let mut globals = Vec::new();
    for mut global in std::mem::take(&mut module.globals) {
        match (global.op, &mut global.operands[..]) {
            (Op::TypePointer, [_, to]) if strays.contains(&global.id) => {
                *to = twins.plain_type(module, *to, &mut globals)?
            }
            // Its first value is all zeros.
            (Op::Variable, [SHARED, first]) if strays.contains(&global.ty) => {
                let ty = twins.plain[&types.pointee(global.id)?.1];
                *first = module.emit(&mut globals, Op::ConstantNull, ty, []);
            }
            _ => {}
        }
        globals.push(global);
    }
    module.globals = globals;
    let plain = twins.plain;
    // Old Mesa copies only between structs that have the same names.
    let names =
        module.globals.iter().filter(|global| matches!(global.op, Op::Name | Op::MemberName));
    let names: Vec<_> =
        names.filter_map(|name| Some((name.clone(), *plain.get(&name.operands[0])?))).collect();
    for (mut name, copy) in names {
        name.operands[0] = copy;
        module.add(name);
    }

    let changed = |pointer| {
        types.of_value(pointer).ok().filter(|ty| strays.contains(ty))?;
        plain.get(&types.pointee(pointer).ok()?.1).copied()
    };
    for function in std::mem::take(&mut module.functions) {
        let mut body = Vec::with_capacity(function.len());
        for mut access in function {
            match (access.op, access.operands.first().and_then(|&pointer| changed(pointer))) {
                (Op::Load, Some(ty)) => {
                    let loaded = module.emit(&mut body, Op::Load, ty, access.operands);
                    (access.op, access.operands) = (Op::CopyLogical, vec![loaded]);
                }
                (Op::Store, Some(ty)) => {
                    access.operands[1] =
                        module.emit(&mut body, Op::CopyLogical, ty, [access.operands[1]])
                }
                _ => {}
            }
            body.push(access);
        }
        module.functions.push(body);
    }
    Ok(())
}

/// The arrays and structs that have a stride or an offset anywhere in them.
fn laid_out_types(module: &Module, types: &Types) -> FxHashSet<Id> {
    let mut laid_out = FxHashSet::default();
    for ty in module.globals.iter().filter(|ty| matches!(ty.op, Op::TypeArray | Op::TypeStruct)) {
        if types.annotations.has(ty.id, Decoration::ArrayStride)
            || types.annotations.has((ty.id, 0), Decoration::Offset)
            || ty.operands.iter().any(|part| laid_out.contains(part))
        {
            laid_out.insert(ty.id);
        }
    }
    laid_out
}

/// The pointer types to change. A storage class keeps all of its own if something depends on them.
fn stray_pointers(module: &Module, laid_out: &FxHashSet<Id>) -> FxHashSet<Id> {
    let mut strays = FxHashSet::default();
    if module.version < version(1, 4) || module.code().any(|i| i.op == Op::CopyMemory) {
        return strays;
    }
    let may_lay_out_shared = module
        .globals_of(Op::Capability)
        .any(|stated| stated.operands[0] == Capability::WorkgroupMemoryExplicitLayoutKHR as u32);
    for class in [SHARED, StorageClass::Private as u32, StorageClass::Function as u32] {
        let pointers: FxHashSet<Id> = module
            .globals_of(Op::TypePointer)
            .filter(|to| to.operands[0] == class && laid_out.contains(&to.operands[1]))
            .map(|pointer| pointer.id)
            .collect();
        let has_first_value = |i: &Instruction| {
            i.op == Op::Variable && i.operands.len() > 1 && pointers.contains(&i.ty)
        };
        let is_needed = match class {
            SHARED => may_lay_out_shared,
            _ => !pointers.is_empty() && module.instructions().any(has_first_value),
        };
        if !is_needed {
            strays.extend(pointers);
        }
    }
    strays
}

/// Types with a layout, and the copies without one that have been made of them.
struct Twins {
    laid_out: FxHashSet<Id>,
    plain: FxHashMap<Id, Id>,
}

impl Twins {
    /// Adds the copy to `globals` if it is new. A type with no layout is its own.
    fn plain_type(
        &mut self,
        module: &mut Module,
        ty: Id,
        globals: &mut Vec<Instruction>,
    ) -> Result<Id, Problem> {
        match self.plain.get(&ty) {
            Some(&copy) => return Ok(copy),
            None if !self.laid_out.contains(&ty) => return Ok(ty),
            None => {}
        }
        let stated = globals.iter().rfind(|global| global.id == ty).cloned();
        let Instruction { op, mut operands, .. } =
            stated.ok_or_else(|| Problem::invalid("a type is used before it is declared"))?;
        for part in &mut operands {
            *part = self.plain_type(module, *part, globals)?;
        }
        let copy = module.emit(globals, op, 0, operands);
        self.plain.insert(ty, copy);
        Ok(copy)
    }
}
