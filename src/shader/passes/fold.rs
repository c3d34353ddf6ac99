//! Lets a kernel run on a grid of another shape than the one that it sees, so that it can exceed the device's limits.

use rspirv::spirv::{BuiltIn, Op, StorageClass};

use super::body::Body;
use super::built_ins::Input;
use crate::shader::Problem;
use crate::shader::module::{Id, Instruction, Module};
use crate::shader::types::Types;

/// The kernel sees the three counts in a new block at `binding`. If the dispatch has any others, its workgroups are
/// numbered row by row, and those past the end do nothing.
pub fn fold_grid(
    module: &mut Module,
    entry: Id,
    binding: u32,
    workgroup_size: [u32; 3],
) -> Result<(), Problem> {
    let types = Types::of(module)?;
    let [group, count, global, local] = [
        BuiltIn::WorkgroupId,
        BuiltIn::NumWorkgroups,
        BuiltIn::GlobalInvocationId,
        BuiltIn::LocalInvocationId,
    ]
    .map(|built_in| Input::of(module, &types, built_in));
    let (group, count, global, local) = (group?, count?, global?, local?);
    let seen = [&group, &count, &global].map(|input| stand_in(module, input));
    let counts = super::insert_block(module, binding, 3);
    let (uint, boolean) = (module.uint_type(), module.bool_type());

    super::wrap_entry(module, entry, |module, call| {
        let mut body = Body::of_new_block(module);
        let ([id, real, local], mut is_same) =
            ([&group, &count, &local].map(|input| input.load(&mut body)), None);
        let wanted = [0, 1, 2].map(|axis| {
            let member = body.module.uint(axis);
            let at = body.word_of(counts, &[member]);
            let wanted = body.value(Op::Load, uint, [at]);
            let is_equal = body.test(Op::IEqual, wanted, real[axis as usize]);
            is_same = Some(
                is_same.map_or(is_equal, |so_far| body.test(Op::LogicalAnd, so_far, is_equal)),
            );
            wanted
        });
        let store = |body: &mut Body<'_>, id: [Id; 3]| {
            let first = [0, 1, 2].map(|axis| {
                let start = body.with_number(Op::IMul, id[axis], workgroup_size[axis]);
                body.value(Op::IAdd, uint, [start, local[axis]])
            });
            for ((input, variable), axes) in
                [&group, &count, &global].into_iter().zip(seen).zip([id, wanted, first])
            {
                let value = input.compose(body, axes);
                body.statement(Op::Store, [variable, value]);
            }
        };
        store(&mut body, id);
        let is_folded =
            body.value(Op::LogicalNot, boolean, [is_same.expect("there are three axes")]);
        body.when(is_folded, |body| {
            let before = body.value(Op::IMul, uint, [id[1], real[0]]);
            let number = body.value(Op::IAdd, uint, [before, id[0]]);
            let x = body.value(Op::UMod, uint, [number, wanted[0]]);
            let row = body.value(Op::UDiv, uint, [number, wanted[0]]);
            let [y, z] = [Op::UMod, Op::UDiv].map(|op| body.value(op, uint, [row, wanted[1]]));
            store(body, [x, y, z]);
        });
        let [.., z] = Input { variable: seen[0], ..group }.load(&mut body);
        let is_wanted = body.test(Op::ULessThan, z, wanted[2]);
        body.when(is_wanted, |body| body.push(call));
        body.into_code()
    });
    Ok(())
}

/// Makes all code so far read a private variable in place of the input.
fn stand_in(module: &mut Module, input: &Input) -> Id {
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
    variable
}
