//! A kernel's functions as the lints see them.

use rspirv::spirv::{Op, Scope, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use super::flow::Flow;
use crate::shader::location::Locator;
use crate::shader::module::{Id, Instruction};
use crate::shader::{LIBRARY_PREFIX, Shader};

/// The author writes the functions that start so, although they have the library's prefix.
const CALLED_BACK: [&str; 6] =
    ["gs_begin(", "gs_phase(", "gs_end(", "gs_produce(", "gs_consume(", "gs_main_within_"];

pub struct Function<'a> {
    pub id: Id,
    pub parameters: Vec<Id>,
    pub flow: Flow<'a>,
}

pub struct Program<'a> {
    pub shader: &'a Shader,
    /// The author's.
    pub functions: Vec<Function<'a>>,
    pub definitions: FxHashMap<Id, &'a Instruction>,
    /// The variable or parameter that each pointer was derived from.
    roots: FxHashMap<Id, Id>,
    callers: FxHashMap<Id, Vec<Id>>,
}

impl<'a> Program<'a> {
    pub fn new(shader: &'a Shader, locator: &Locator<'_>) -> Self {
        let definitions =
            shader.module.instructions().filter(|i| i.id != 0).map(|i| (i.id, i)).collect();
        let (functions, roots, callers) = Default::default();
        let mut program = Self { shader, functions, definitions, roots, callers };
        for body in shader.module.functions.iter().filter(|body| shader.usage.calls(body[0].id)) {
            let id = body[0].id;
            for instruction in body {
                if instruction.is_access_chain() || instruction.op == Op::CopyObject {
                    program.roots.insert(instruction.id, program.root(instruction.operands[0]));
                }
                callee(instruction)
                    .into_iter()
                    .for_each(|callee| program.callers.entry(callee).or_default().push(id));
            }
            let name = shader.types.annotations.name(id).unwrap_or_default();
            let is_trusted = name.starts_with(LIBRARY_PREFIX)
                && !CALLED_BACK.iter().any(|start| name.starts_with(start))
                || locator.locate(&body[body.len() - 2]).is_in_library();
            if !is_trusted {
                let parameters =
                    body.iter().filter(|i| i.op == Op::FunctionParameter).map(|i| i.id).collect();
                program.functions.push(Function {
                    id,
                    parameters,
                    flow: Flow::of(body, &shader.types),
                });
            }
        }
        program
    }

    /// Without the signature that follows a function's.
    pub fn name(&self, id: Id) -> &'a str {
        self.shader
            .types
            .annotations
            .name(id)
            .and_then(|name| name.split('(').next())
            .unwrap_or("a function")
    }

    pub fn root(&self, pointer: Id) -> Id {
        self.roots.get(&pointer).copied().unwrap_or(pointer)
    }

    pub fn class(&self, pointer: Id) -> Option<StorageClass> {
        self.shader.types.pointee(pointer).ok().map(|(class, _)| class)
    }

    pub fn is_in_buffer(&self, pointer: Id) -> bool {
        use StorageClass::*;
        matches!(self.class(pointer), Some(StorageBuffer | Uniform | PhysicalStorageBuffer))
    }

    pub fn constant(&self, value: Id) -> Option<u64> {
        self.shader.types.constants.bits(value)
    }

    pub fn is_barrier(&self, instruction: &Instruction) -> bool {
        instruction.op == Op::ControlBarrier
            && self.constant(instruction.operands[0]) == Some(Scope::Workgroup as u64)
    }

    /// The functions that have such an instruction, or call one that does, however indirectly.
    pub fn functions_with(&self, is_it: impl Fn(&Instruction) -> bool) -> FxHashSet<Id> {
        let direct = self.shader.module.functions.iter().filter(|body| body.iter().any(&is_it));
        let (mut found, mut to_visit) =
            (FxHashSet::default(), direct.map(|body| body[0].id).collect::<Vec<_>>());
        while let Some(function) = to_visit.pop() {
            if found.insert(function) {
                to_visit.extend(self.callers.get(&function).into_iter().flatten());
            }
        }
        found
    }

    /// The functions with this name, and those that call them.
    pub fn functions_reaching(&self, name: &str) -> FxHashSet<Id> {
        self.functions_with(|instruction| {
            instruction.op == Op::Function && self.name(instruction.id) == name
        })
    }
}

pub fn callee(instruction: &Instruction) -> Option<Id> {
    (instruction.op == Op::FunctionCall).then(|| instruction.operands[0])
}

/// An atomic that both reads and writes.
pub fn is_exchange(op: Op) -> bool {
    (Op::AtomicExchange as u32..=Op::AtomicXor as u32).contains(&(op as u32))
        || matches!(op, Op::AtomicFAddEXT | Op::AtomicFMinEXT | Op::AtomicFMaxEXT)
}
