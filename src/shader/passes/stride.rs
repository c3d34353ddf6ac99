//! Lets a dispatch of fixed size run a launch whose size is in a buffer. Each of its workgroups stands for
//! several of the kernel's in turn, or for none.

use rspirv::spirv::{Decoration, Op, Scope, StorageClass};

use super::body::Body;
use super::reports::write_fault_function;
use super::seen_grid::SeenGrid;
use crate::shader::module::{Id, Module};
use crate::shader::types::Types;
use crate::shader::usage::Usage;
use crate::shader::{Access, Problem, abi};

/// How a size in a buffer becomes workgroups along x.
#[derive(Clone, Copy)]
pub struct Sizing {
    /// Of the size, for each workgroup.
    pub each: u32,
    /// More workgroups than this are a fault.
    pub most: u32,
}

/// Workgroups that loop can take very unequal times, which only the device's own scheduling evens out. They could also
/// wait for an earlier one, which once strided may have no room to start.
pub fn can_stride(module: &Module) -> bool {
    !module.code().any(|i| matches!(i.op, Op::LoopMerge | Op::ControlBarrier | Op::MemoryBarrier))
}

/// The size is the last word of a new block at `binding`, which the state and the alarm follow.
pub fn stride_grid(
    module: &mut Module,
    entry: Id,
    binding: u32,
    workgroup_size: [u32; 3],
    Sizing { each, most }: Sizing,
) -> Result<(), Problem> {
    let types = Types::of(module)?;
    let to_reset = variables_to_reset(module, &types, entry);
    let has_subgroups = module.uses_subgroups();
    let grid = SeenGrid::new(module, &types, workgroup_size)?;
    let (uint, void) = (module.uint_type(), module.declare(Op::TypeVoid, 0, []));
    let words = module.define(Op::TypeRuntimeArray, 0, [uint]);
    module.require(Op::Decorate, [words, Decoration::ArrayStride as u32, 4]);
    let sizes = super::insert_block(module, binding, &[(words, 0)]);
    let reserved = [(abi::STATE_WORDS, abi::STATE_BINDING), (abi::ALARM_WORDS, abi::ALARM_BINDING)]
        .map(|(words, number)| module.define_words(words, 0, binding + 1 + number));
    let report = write_fault_function(module, &Types::of(module)?, reserved)?;
    let [zero, one, most, fault, workgroup] =
        [0, 1, most, abi::FAULT_GRID_TOO_LARGE, Scope::Workgroup as u32].map(|n| module.uint(n));

    super::wrap_entry(module, entry, |module, call| {
        let mut body = Body::of_new_block(module);
        let len = body.value(Op::ArrayLength, uint, [sizes, 0]);
        let last = body.value(Op::ISub, uint, [len, one]);
        let at = body.word_of(sizes, &[zero, last]);
        let size = body.value(Op::Load, uint, [at]);
        let [whole, rest] = [Op::UDiv, Op::UMod].map(|op| body.with_number(op, size, each));
        let has_rest = body.test(Op::INotEqual, rest, zero);
        let extra = body.value(Op::Select, uint, [has_rest, one, zero]);
        let wanted = body.value(Op::IAdd, uint, [whole, extra]);
        let fits = body.test(Op::ULessThanEqual, wanted, most);
        body.value(Op::FunctionCall, void, [report, fits, fault, wanted, zero]);

        let end = body.value(Op::Select, uint, [fits, wanted, zero]);
        let [first, stride] = grid.real.map(|input| input.load(&mut body)[0]);
        body.count(first, end, stride, |body, id| {
            to_reset.iter().for_each(|&reset| body.statement(Op::Store, reset));
            grid.set(body, [id, zero, zero], [wanted, one, one]);
            body.push(call);
            // The next turn must start with whole subgroups, as a workgroup does.
            if has_subgroups {
                body.statement(Op::ControlBarrier, [workgroup, workgroup, zero]);
            }
        });
        body.into_code()
    });
    Ok(())
}

/// The private variables that the kernel changes, each with the value that it expects to start from.
fn variables_to_reset(module: &Module, types: &Types, entry: Id) -> Vec<[Id; 2]> {
    const PRIVATE: u32 = StorageClass::Private as u32;
    let usage = Usage::of(module, types, entry);
    let variables = module.globals_of(Op::Variable);
    variables
        .filter(|variable| usage.access(variable.id) == Some(Access::Write))
        .filter_map(|variable| match variable.operands[..] {
            [PRIVATE, first] => Some([variable.id, first]),
            _ => None,
        })
        .collect()
}
