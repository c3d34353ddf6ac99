//! Gives shared memory and variables types with no offsets or strides, which Vulkan forbids there.
//!
//! naga uses one type for buffers and shared memory alike. Older glslang does so for any array, if a
//! buffer has one of the same length. Drivers do not mind, but the validation layer does.

use rspirv::spirv::{Capability, Decoration, Op, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::shader::Problem;
use crate::shader::module::{Id, Instruction, Module, version};
use crate::shader::types::Types;

/// Leaves a module alone if it is older than SPIR-V 1.4, which can copy between the two forms of a type.
pub fn strip_stray_layout(module: &mut Module) -> Result<(), Problem> {
    let types = Types::of(module)?;
    let laid_out = laid_out_types(module, &types);
    let strays = stray_pointers(module, &laid_out);
    if strays.is_empty() {
        return Ok(());
    }
    let first_values: FxHashSet<Id> = module
        .instructions()
        .filter(|i| i.op == Op::Variable && strays.contains(&i.ty))
        .filter_map(|variable| variable.operands.get(1).copied())
        .collect();
    let stated = std::mem::take(&mut module.globals);
    let mut twins = Twins {
        laid_out,
        stated: stated.iter().map(|global| (global.id, global)).collect(),
        plain: FxHashMap::default(),
        globals: Vec::new(),
    };
    for mut global in stated.iter().cloned() {
        if global.op == Op::TypePointer && strays.contains(&global.id) {
            global.operands[1] = twins.plain_form(module, global.operands[1])?;
        }
        let id = global.id;
        twins.globals.push(global);
        if first_values.contains(&id) {
            twins.plain_form(module, id)?;
        }
    }
    module.globals = twins.globals;
    let plain = twins.plain;
    let all = module.globals.iter_mut().chain(module.functions.iter_mut().flatten());
    for variable in all.filter(|i| i.op == Op::Variable && strays.contains(&i.ty)) {
        variable.operands[1..]
            .iter_mut()
            .for_each(|first| *first = *plain.get(first).unwrap_or(first));
    }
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

/// The pointer types to change. None, if something depends on them.
fn stray_pointers(module: &Module, laid_out: &FxHashSet<Id>) -> FxHashSet<Id> {
    let is_computed = |global: &Instruction| laid_out.contains(&global.ty);
    if module.version < version(1, 4)
        || module.code().any(|i| i.op == Op::CopyMemory)
        || module.globals_of(Op::SpecConstantOp).any(is_computed)
    {
        return FxHashSet::default();
    }
    let may_lay_out_shared = module
        .globals_of(Op::Capability)
        .any(|stated| stated.operands[0] == Capability::WorkgroupMemoryExplicitLayoutKHR as u32);
    let is_plain = |class| match StorageClass::from_u32(class) {
        Some(StorageClass::Workgroup) => !may_lay_out_shared,
        class => matches!(class, Some(StorageClass::Private | StorageClass::Function)),
    };
    module
        .globals_of(Op::TypePointer)
        .filter(|to| is_plain(to.operands[0]) && laid_out.contains(&to.operands[1]))
        .map(|pointer| pointer.id)
        .collect()
}

/// Types with a layout, and the copies without one that have been made of them and of their constants.
struct Twins<'m> {
    laid_out: FxHashSet<Id>,
    stated: FxHashMap<Id, &'m Instruction>,
    plain: FxHashMap<Id, Id>,
    globals: Vec<Instruction>,
}

impl Twins<'_> {
    /// Adds the copy of a type or constant to the globals if it is new. One with no layout is its own.
    fn plain_form(&mut self, module: &mut Module, id: Id) -> Result<Id, Problem> {
        if let Some(&copy) = self.plain.get(&id) {
            return Ok(copy);
        }
        let stated =
            self.stated.get(&id).ok_or_else(|| Problem::invalid("an id is not declared"))?;
        if !self.laid_out.contains(&id) && !self.laid_out.contains(&stated.ty) {
            return Ok(id);
        }
        let Instruction { op, ty, mut operands, .. } = (*stated).clone();
        for part in &mut operands {
            *part = self.plain_form(module, *part)?;
        }
        let ty = if ty == 0 { 0 } else { self.plain_form(module, ty)? };
        let copy = module.emit(&mut self.globals, op, ty, operands);
        self.plain.insert(id, copy);
        Ok(copy)
    }
}
