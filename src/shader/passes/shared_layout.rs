//! Gives shared memory types with no offsets or strides.
//!
//! naga uses one type for buffers and shared memory alike, which Vulkan forbids and its validation layer reports.

use rspirv::spirv::{Op, StorageClass};
use rustc_hash::FxHashMap;

use crate::shader::Problem;
use crate::shader::module::{Id, Instruction, Module};
use crate::shader::types::{Shape, Types};

const SHARED: u32 = StorageClass::Workgroup as u32;

/// The module must be SPIR-V 1.4 or later.
pub fn strip_shared_layout(module: &mut Module) -> Result<(), Problem> {
    let (types, mut plain) = (Types::of(module)?, FxHashMap::default());
    let mut globals = Vec::new();
    for mut global in std::mem::take(&mut module.globals) {
        match (global.op, &mut global.operands[..]) {
            (Op::TypePointer, [SHARED, to]) => {
                *to = plain_type(module, &types, *to, &mut plain, &mut globals)?
            }
            // Its first value is all zeros.
            (Op::Variable, [SHARED, first]) => {
                let ty = plain_type(
                    module,
                    &types,
                    types.pointee(global.id)?.1,
                    &mut plain,
                    &mut globals,
                )?;
                *first = module.emit(&mut globals, Op::ConstantNull, ty, []);
            }
            _ => {}
        }
        globals.push(global);
    }
    module.globals = globals;
    // Old Mesa copies only between structs that have the same names.
    let names =
        module.globals.iter().filter(|global| matches!(global.op, Op::Name | Op::MemberName));
    let names: Vec<_> =
        names.filter_map(|name| Some((name.clone(), *plain.get(&name.operands[0])?))).collect();
    for (mut name, copy) in names {
        name.operands[0] = copy;
        module.add(name);
    }

    let changed = |pointer| match types.pointee(pointer) {
        Ok((StorageClass::Workgroup, to)) => plain.get(&to).copied(),
        _ => None,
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

/// A copy of an array or struct, which is added to `globals` if `plain` does not have it. Any other type is its own.
fn plain_type(
    module: &mut Module,
    types: &Types,
    ty: Id,
    plain: &mut FxHashMap<Id, Id>,
    globals: &mut Vec<Instruction>,
) -> Result<Id, Problem> {
    let parts = match &types.get(ty)?.shape {
        _ if plain.contains_key(&ty) => return Ok(plain[&ty]),
        Shape::Array { .. } => 1,
        Shape::Struct(members) => members.len(),
        _ => return Ok(ty),
    };
    let stated = globals.iter().rfind(|global| global.id == ty).cloned();
    let Instruction { op, mut operands, .. } =
        stated.ok_or_else(|| Problem::invalid("a type is used before it is declared"))?;
    for part in &mut operands[..parts] {
        *part = plain_type(module, types, *part, plain, globals)?;
    }
    let copy = module.emit(globals, op, 0, operands);
    plain.insert(ty, copy);
    Ok(copy)
}
