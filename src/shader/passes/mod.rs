//! The loader's rewrites of a module, a file each.

mod bindings;
mod body;
mod bounds;
mod built_ins;
mod ceilings;
mod coherence;
mod extrema;
mod fences;
mod fold;
mod guard;
mod loop_check;
mod memory_operands;
mod printing;
mod pushed;
mod reports;
mod seen_grid;
mod specialise;
mod splits;
mod state_functions;
mod stray_layout;
mod stride;
mod tables;
mod unroll;
mod wide_mail;

use rspirv::spirv::{Capability, ExecutionMode, Op};

pub use bindings::{RESERVED_BINDINGS, renumber_bindings};
pub use bounds::{bound_accesses, refuse_unbounded_access};
pub use coherence::make_coherent;
pub use extrema::swap_for_extrema;
pub use fences::remove_fences;
pub use fold::fold_grid;
pub use guard::add_guard;
pub use loop_check::detect_cut_loops;
pub use memory_operands::stated_alignment;
pub use printing::{Printing, check_formats, write_printing};
pub use pushed::append_pushed_words;
pub use reports::Reports;
pub use specialise::specialise;
pub use state_functions::write_state_functions;
pub use stray_layout::strip_stray_layout;
pub use stride::{Sizing, can_stride, stride_grid};
pub use tables::share_tables;
pub use unroll::{forbid_unrolling, unroll_marked_loops};
pub use wide_mail::widen_mail;

use super::module::{Id, Instruction, Module, string_operand};
use super::types::Types;
use bindings::insert_block;

/// Patterns elect a leader and then broadcast from it, which assumes that the branch has rejoined.
pub fn reconverge_maximally(module: &mut Module, entry: Id) {
    module.require(Op::Extension, string_operand("SPV_KHR_maximal_reconvergence"));
    module.require(Op::ExecutionMode, [entry, ExecutionMode::MaximallyReconvergesKHR as u32]);
}

/// A broadcast from a lane that is not a constant needs a feature which cannot be added to every application's device.
/// A shuffle takes the same operands.
pub fn shuffle_for_broadcasts(module: &mut Module, types: &Types) {
    let mut is_needed = false;
    for instruction in module.functions.iter_mut().flatten() {
        if instruction.op == Op::GroupNonUniformBroadcast
            && types.constants.bits(instruction.operands[2]).is_none()
        {
            (instruction.op, is_needed) = (Op::GroupNonUniformShuffle, true);
        }
    }
    if is_needed {
        module.require(Op::Capability, [Capability::GroupNonUniformShuffle as u32]);
    }
}

/// For functions with no result. A driver would inline them before it found that they are never reached.
pub fn remove_calls(module: &mut Module, functions: &[Id]) {
    for body in &mut module.functions {
        body.retain(|call| call.op != Op::FunctionCall || !functions.contains(&call.operands[0]));
    }
}

/// Gives the kernel a new entry point. `body` is given the call to the old one.
fn wrap_entry(
    module: &mut Module,
    entry: Id,
    body: impl FnOnce(&mut Module, Instruction) -> Vec<Instruction>,
) {
    let void = module.declare(Op::TypeVoid, 0, []);
    let signature = module.declare(Op::TypeFunction, 0, [void]);
    let [wrapper, call] = [(); 2].map(|()| module.fresh_id());
    let mut function = vec![Instruction::new(Op::Function, void, wrapper, [0, signature])];
    function.extend(body(module, Instruction::new(Op::FunctionCall, void, call, [entry])));
    function.extend([Op::Return, Op::FunctionEnd].map(|op| Instruction::statement(op, [])));
    module.functions.push(function);
    for global in &mut module.globals {
        match (global.op, &mut global.operands[..]) {
            (Op::ExecutionMode | Op::ExecutionModeId, [function, ..])
            | (Op::EntryPoint, [_, function, ..])
                if *function == entry =>
            {
                *function = wrapper
            }
            _ => {}
        }
    }
}
