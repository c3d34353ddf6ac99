//! Lets a kernel run on a grid of another shape than the one that it sees, so that it can exceed the device's limits.

use rspirv::spirv::Op;

use super::body::Body;
use super::seen_grid::SeenGrid;
use crate::shader::Problem;
use crate::shader::module::{Id, Module};
use crate::shader::types::Types;

/// The kernel sees the three counts in a new block at `binding`. If the dispatch has any others, its workgroups are
/// numbered row by row, and those past the end do nothing.
pub fn fold_grid(
    module: &mut Module,
    entry: Id,
    binding: u32,
    workgroup_size: [u32; 3],
) -> Result<(), Problem> {
    let grid = SeenGrid::new(module, &Types::of(module)?, workgroup_size)?;
    let (uint, boolean) = (module.uint_type(), module.bool_type());
    let counts = super::insert_block(module, binding, &[(uint, 0), (uint, 4), (uint, 8)]);

    super::wrap_entry(module, entry, |module, call| {
        let mut body = Body::of_new_block(module);
        let ([id, real], mut is_same) = (grid.real.map(|input| input.load(&mut body)), None);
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
        grid.set(&mut body, id, wanted);
        let is_folded =
            body.value(Op::LogicalNot, boolean, [is_same.expect("there are three axes")]);
        body.when(is_folded, |body| {
            let before = body.value(Op::IMul, uint, [id[1], real[0]]);
            let number = body.value(Op::IAdd, uint, [before, id[0]]);
            let x = body.value(Op::UMod, uint, [number, wanted[0]]);
            let row = body.value(Op::UDiv, uint, [number, wanted[0]]);
            let [y, z] = [Op::UMod, Op::UDiv].map(|op| body.value(op, uint, [row, wanted[1]]));
            grid.set(body, [x, y, z], wanted);
        });
        let [.., z] = grid.id(&mut body);
        let is_wanted = body.test(Op::ULessThan, z, wanted[2]);
        body.when(is_wanted, |body| body.push(call));
        body.into_code()
    });
    Ok(())
}
