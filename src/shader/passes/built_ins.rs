//! The ids and counts that a kernel is given, for code that the loader writes.

use rspirv::spirv::{BuiltIn, Decoration, Op, StorageClass};

use super::body::Body;
use crate::shader::Problem;
use crate::shader::module::{Id, Module};
use crate::shader::types::{Shape, Types};

/// A variable of three integers, which a kernel may have declared as signed.
#[derive(Clone, Copy)]
pub struct Input {
    pub variable: Id,
    pub vector: Id,
    pub component: Id,
}

impl Input {
    /// Declares it, unless the kernel has.
    pub fn of(module: &mut Module, types: &Types, built_in: BuiltIn) -> Result<Self, Problem> {
        let is_it = |variable: &Id| {
            types.annotations.get(*variable, Decoration::BuiltIn) == Some(built_in as u32)
        };
        let declared = module.interfaces().find(is_it);
        let input = match declared {
            Some(variable) => {
                let (_, vector) = types.pointee(variable)?;
                let Shape::Vector { of: component, len: 3 } = types.get(vector)?.shape else {
                    return Err(Problem::invalid(format!("{built_in:?} is not three integers")));
                };
                Self { variable, vector, component }
            }
            None => {
                let (component, class) = (module.uint_type(), StorageClass::Input as u32);
                let vector = module.declare(Op::TypeVector, 0, [component, 3]);
                let pointer = module.declare(Op::TypePointer, 0, [class, vector]);
                let variable = module.define(Op::Variable, pointer, [class]);
                module
                    .require(Op::Decorate, [variable, Decoration::BuiltIn as u32, built_in as u32]);
                Self { variable, vector, component }
            }
        };
        module.add_to_interfaces(input.variable);
        Ok(input)
    }

    /// Its axes, unsigned.
    pub fn load(&self, body: &mut Body<'_>) -> [Id; 3] {
        let (uint, vector) =
            (body.module.uint_type(), body.value(Op::Load, self.vector, [self.variable]));
        [0, 1, 2].map(|axis| {
            let along = body.value(Op::CompositeExtract, self.component, [vector, axis]);
            self.convert(body, along, uint)
        })
    }

    /// A value of its type, from unsigned axes.
    pub fn compose(&self, body: &mut Body<'_>, axes: [Id; 3]) -> Id {
        let axes = axes.map(|along| self.convert(body, along, self.component));
        body.value(Op::CompositeConstruct, self.vector, axes)
    }

    fn convert(&self, body: &mut Body<'_>, value: Id, to: Id) -> Id {
        if self.component == body.module.uint_type() {
            value
        } else {
            body.value(Op::Bitcast, to, [value])
        }
    }
}
