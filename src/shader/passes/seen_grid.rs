//! Gives a kernel ids and counts other than those of its dispatch.

use rspirv::spirv::{BuiltIn, Op, StorageClass};

use super::body::Body;
use super::built_ins::Input;
use crate::shader::Problem;
use crate::shader::module::{Id, Instruction, Module};
use crate::shader::types::Types;

pub struct SeenGrid {
    /// The dispatch's own workgroup id, and number of workgroups.
    pub real: [Input; 2],
    local: Input,
    /// What the kernel reads in place of those two, and of the global invocation id.
    stand_ins: [Input; 3],
    workgroup_size: [u32; 3],
}

impl SeenGrid {
    /// All code so far then reads what [`Self::set`] last stored.
    pub fn new(
        module: &mut Module,
        types: &Types,
        workgroup_size: [u32; 3],
    ) -> Result<Self, Problem> {
        let [group, count, global, local] = [
            BuiltIn::WorkgroupId,
            BuiltIn::NumWorkgroups,
            BuiltIn::GlobalInvocationId,
            BuiltIn::LocalInvocationId,
        ]
        .map(|built_in| Input::of(module, types, built_in));
        let (group, count, global, local) = (group?, count?, global?, local?);
        let stand_ins = [group, count, global].map(|input| stand_in(module, input));
        Ok(Self { real: [group, count], local, stand_ins, workgroup_size })
    }

    pub fn set(&self, body: &mut Body<'_>, id: [Id; 3], counts: [Id; 3]) {
        let (uint, local) = (body.module.uint_type(), self.local.load(body));
        let global = [0, 1, 2].map(|axis| {
            let start = body.with_number(Op::IMul, id[axis], self.workgroup_size[axis]);
            body.value(Op::IAdd, uint, [start, local[axis]])
        });
        for (input, axes) in self.stand_ins.iter().zip([id, counts, global]) {
            let value = input.compose(body, axes);
            body.statement(Op::Store, [input.variable, value]);
        }
    }

    /// The workgroup id that was last set.
    pub fn id(&self, body: &mut Body<'_>) -> [Id; 3] {
        self.stand_ins[0].load(body)
    }
}

/// Makes all code so far read a private variable in place of the input.
fn stand_in(module: &mut Module, input: Input) -> Input {
    let class = StorageClass::Private as u32;
    let (whole, part) = (
        module.declare(Op::TypePointer, 0, [class, input.vector]),
        module.declare(Op::TypePointer, 0, [class, input.component]),
    );
    let variable = module.define_private(whole);
    let is_use = |instruction: &&mut Instruction| {
        (instruction.is_access_chain() || instruction.op == Op::Load)
            && instruction.operands[0] == input.variable
    };
    for instruction in module.functions.iter_mut().flatten().filter(is_use) {
        instruction.operands[0] = variable;
        if instruction.is_access_chain() {
            instruction.ty = if instruction.operands.len() == 1 { whole } else { part };
        }
    }
    Input { variable, ..input }
}
