//! What an entry point really does with each global variable.
//!
//! Most shaders declare nothing `readonly`. Looking at the code lets their launches overlap anyway.

use rspirv::spirv::{Op, Scope, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Access;
use super::module::{Id, Instruction, Module};
use super::types::Types;

#[derive(Default)]
pub struct Usage {
    /// The global variable that each pointer or image was derived from, where that is plain to see.
    roots: FxHashMap<Id, Id>,
    accesses: FxHashMap<Id, Access>,
    reached: FxHashSet<Id>,
    pub has_loop: bool,
    pub has_device_fence: bool,
}

impl Usage {
    pub fn of(module: &Module, types: &Types, entry: Id) -> Self {
        Self::apart_from(module, types, entry, &[])
    }

    /// The same, without following calls to the `skipped` functions.
    pub fn apart_from(module: &Module, types: &Types, entry: Id, skipped: &[Id]) -> Self {
        let mut usage = Self {
            roots: module
                .globals_of(Op::Variable)
                .map(|variable| (variable.id, variable.id))
                .collect(),
            ..Self::default()
        };
        let functions: FxHashMap<Id, &[Instruction]> =
            module.functions.iter().map(|body| (body[0].id, &body[..])).collect();
        let (mut reached, mut to_visit) = (FxHashSet::from_iter([entry]), vec![entry]);
        reached.extend(skipped);
        while let Some(function) = to_visit.pop() {
            for instruction in functions.get(&function).copied().unwrap_or_default() {
                usage.visit(instruction, types);
                if instruction.op == Op::FunctionCall && reached.insert(instruction.operands[0]) {
                    to_visit.push(instruction.operands[0]);
                }
            }
        }
        Self { reached, ..usage }
    }

    pub fn calls(&self, function: Id) -> bool {
        self.reached.contains(&function)
    }

    /// `None` if the variable is never used.
    pub fn access(&self, variable: Id) -> Option<Access> {
        self.accesses.get(&variable).copied()
    }

    pub fn root(&self, pointer: Id) -> Option<Id> {
        self.roots.get(&pointer).copied()
    }

    fn visit(&mut self, instruction: &Instruction, types: &Types) {
        let op = instruction.op;
        self.has_loop |= op == Op::LoopMerge;
        self.has_device_fence |= op == Op::MemoryBarrier
            && types.constants.bits(instruction.operands[0]) == Some(Scope::Device as u64);
        for (position, operand) in instruction.id_operands().into_iter().enumerate() {
            let Some(root) = self.root(operand) else { continue };
            let derives = instruction.is_access_chain()
                || op == Op::CopyObject
                || op == Op::Load
                    && matches!(types.pointee(operand), Ok((StorageClass::UniformConstant, _)));
            if derives {
                self.roots.insert(instruction.id, root);
            }
            // A pointer that goes anywhere else, such as into a call, may be written through.
            let only_reads = derives
                || matches!(
                    op,
                    Op::Load
                        | Op::AtomicLoad
                        | Op::ArrayLength
                        | Op::ImageRead
                        | Op::ImageQuerySize
                )
                || (op == Op::CopyMemory && position == 1);
            let access = self.accesses.entry(root).or_insert(Access::Read);
            if !only_reads {
                *access = Access::Write;
            }
        }
    }
}
