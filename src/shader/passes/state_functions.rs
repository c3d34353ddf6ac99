//! Writes the functions that load and save a tile's state.
//!
//! GLSL cannot list a kernel's variables, and copying one struct would leave each invocation's words
//! far from its neighbour's.

use rspirv::spirv::{Op, StorageClass};

use super::body::{Body, place_of, replace_body};
use crate::shader::grid_loop::find;
use crate::shader::module::{Id, Module};
use crate::shader::tile_state::{Leaf, Level, TileState};
use crate::shader::types::Types;
use crate::shader::usage::Usage;
use crate::shader::{Problem, Scalar};

/// An array that is indexed by a variable cannot stay in registers, but one this long would not fit them anyway.
const MOST_UNROLLED: u32 = 256;

pub fn write_state_functions(
    module: &mut Module,
    types: &Types,
    state: &TileState,
) -> Result<(), Problem> {
    let (load_word, save_word) = (find(types, "gs_load_word")?, find(types, "gs_save_word")?);
    let (uint, rows) = (module.uint_type(), module.uint(state.rows as u32));
    let void = module.declare(Op::TypeVoid, 0, []);

    for (helper, signature) in [(load_word, &[uint; 3][..]), (save_word, &[void, uint, uint, uint])]
    {
        place_of(module, helper, signature)?;
        let usage = Usage::of(module, types, helper);
        for name in ["gs_load_state", "gs_save_all_state", "gs_save_changed_state"] {
            if usage.calls(find(types, name)?) {
                return Err(Problem::unsupported(format!("`{name}` would call itself")));
            }
        }
    }

    replace_body(module, find(types, "gs_load_state")?, (void, [uint]), |body, [invocation]| {
        for leaf in &state.leaves {
            for_each_scalar(body, state, leaf, invocation, |body, pointer, places| {
                let words: Vec<Id> = places
                    .iter()
                    .map(|&at| body.value(Op::FunctionCall, uint, [load_word, rows, at]))
                    .collect();
                let value = from_words(body, leaf, &words);
                body.statement(Op::Store, [pointer, value]);
            });
        }
        None
    })?;
    for (name, saves_all) in [("gs_save_all_state", true), ("gs_save_changed_state", false)] {
        replace_body(module, find(types, name)?, (void, [uint]), |body, [invocation]| {
            for leaf in state.leaves.iter().filter(|leaf| saves_all || leaf.changes) {
                for_each_scalar(body, state, leaf, invocation, |body, pointer, places| {
                    let value = body.value(Op::Load, leaf.ty, [pointer]);
                    for (word, &at) in to_words(body, leaf, value).into_iter().zip(places) {
                        body.value(Op::FunctionCall, void, [save_word, rows, at, word]);
                    }
                });
            }
            None
        })?;
    }
    Ok(())
}

/// Visits an invocation's part of a leaf: a pointer to each scalar, and the places of its words in the saved state.
fn for_each_scalar(
    body: &mut Body<'_>,
    state: &TileState,
    leaf: &Leaf,
    invocation: Id,
    visit: impl Fn(&mut Body<'_>, Id, &[Id]),
) {
    let is_shared = leaf.class == StorageClass::Workgroup;
    let stride = if is_shared { 1 } else { state.threads };
    let visit_at = |body: &mut Body<'_>, index: Id, known: Option<u32>| {
        let mut place = body.with_number(Op::IMul, index, stride);
        if !is_shared {
            let uint = body.module.uint_type();
            place = body.value(Op::IAdd, uint, [place, invocation]);
        }
        let starts = (0..leaf.words_in_scalar())
            .map(|word| leaf.first_row as u32 * state.threads + word * leaf.count * stride);
        let places: Vec<Id> =
            starts.map(|start| body.with_number(Op::IAdd, place, start)).collect();
        let pointer = pointer_to(body, leaf, index, known);
        visit(body, pointer, &places);
    };
    if is_shared {
        let [end, stride] = [leaf.count, state.threads].map(|number| body.module.uint(number));
        body.count(invocation, end, stride, |body, index| visit_at(body, index, None));
    } else if leaf.count > MOST_UNROLLED {
        let zero = body.module.uint(0);
        let [end, one] = [leaf.count, 1].map(|number| body.module.uint(number));
        body.count(zero, end, one, |body, index| visit_at(body, index, None));
    } else {
        for known in 0..leaf.count {
            let index = body.module.uint(known);
            visit_at(body, index, Some(known));
        }
    }
}

/// `known` is the index's value, if it is a constant.
fn pointer_to(body: &mut Body<'_>, leaf: &Leaf, index: Id, known: Option<u32>) -> Id {
    if leaf.path.is_empty() {
        return leaf.variable;
    }
    let (mut chain, mut within) = (vec![leaf.variable], leaf.count);
    for level in &leaf.path {
        chain.push(match *level {
            Level::Member(member) => body.module.uint(member),
            Level::Each(len) => {
                within /= len;
                match known {
                    Some(known) => body.module.uint(known / within % len),
                    None => {
                        let outer = body.with_number(Op::UDiv, index, within);
                        body.with_number(Op::UMod, outer, len)
                    }
                }
            }
        });
    }
    let ty = body.module.declare(Op::TypePointer, 0, [leaf.class as u32, leaf.ty]);
    body.value(Op::AccessChain, ty, chain)
}

fn to_words(body: &mut Body<'_>, leaf: &Leaf, value: Id) -> Vec<Id> {
    let uint = body.module.uint_type();
    let word = match leaf.scalar {
        Scalar::U32 => value,
        Scalar::I32 | Scalar::F32 => body.value(Op::Bitcast, uint, [value]),
        Scalar::U8 | Scalar::I8 | Scalar::U16 | Scalar::I16 => {
            body.value(Op::SConvert, uint, [value])
        }
        Scalar::Bool => {
            let [one, zero] = [1, 0].map(|number| body.module.uint(number));
            body.value(Op::Select, uint, [value, one, zero])
        }
        Scalar::F16 => {
            let pair = body.module.declare(Op::TypeVector, 0, [leaf.ty, 2]);
            let twice = body.value(Op::CompositeConstruct, pair, [value, value]);
            body.value(Op::Bitcast, uint, [twice])
        }
        Scalar::U64 | Scalar::I64 | Scalar::F64 => {
            let pair = body.module.declare(Op::TypeVector, 0, [uint, 2]);
            let both = body.value(Op::Bitcast, pair, [value]);
            return [0, 1].map(|half| body.value(Op::CompositeExtract, uint, [both, half])).into();
        }
    };
    vec![word]
}

fn from_words(body: &mut Body<'_>, leaf: &Leaf, words: &[Id]) -> Id {
    match leaf.scalar {
        Scalar::U32 => words[0],
        Scalar::I32 | Scalar::F32 => body.value(Op::Bitcast, leaf.ty, words),
        Scalar::U8 | Scalar::I8 | Scalar::U16 | Scalar::I16 => {
            body.value(Op::SConvert, leaf.ty, words)
        }
        Scalar::Bool => {
            let zero = body.module.uint(0);
            body.value(Op::INotEqual, leaf.ty, [words[0], zero])
        }
        Scalar::F16 => {
            let pair = body.module.declare(Op::TypeVector, 0, [leaf.ty, 2]);
            let twice = body.value(Op::Bitcast, pair, words);
            body.value(Op::CompositeExtract, leaf.ty, [twice, 0])
        }
        Scalar::U64 | Scalar::I64 | Scalar::F64 => {
            let uint = body.module.uint_type();
            let pair = body.module.declare(Op::TypeVector, 0, [uint, 2]);
            let both = body.value(Op::CompositeConstruct, pair, words);
            body.value(Op::Bitcast, leaf.ty, [both])
        }
    }
}
