//! Which values, and which blocks' running, may differ between invocations or between workgroups.
//!
//! A variable counts as all that is ever stored in it. Shared memory and buffers are taken to be free of races,
//! so what is loaded from them differs only if its address does.

use rspirv::spirv::{BuiltIn, Decoration, GroupOperation, Op, StorageClass};
use rustc_hash::FxHashMap;

use super::program::{Function, Program, is_exchange};
use crate::shader::module::{Id, Instruction};

/// The ways in which something may differ. Within a function, each higher bit stands for "as that parameter does".
pub type Ways = u64;
pub const BETWEEN_WORKGROUPS: Ways = 1;
pub const BETWEEN_INVOCATIONS: Ways = 2;
const ANY_WAY: Ways = BETWEEN_WORKGROUPS | BETWEEN_INVOCATIONS;
/// Real kernels settle in a few. This keeps the time linear for any.
const MOST_ROUNDS: usize = 64;

fn as_parameter(index: usize) -> Ways {
    if index < 62 { 4 << index } else { 0 }
}

/// In a caller's terms, given how its arguments differ.
fn given(ways: Ways, arguments: impl Iterator<Item = Ways>) -> Ways {
    arguments
        .enumerate()
        .filter(|(index, _)| ways & as_parameter(*index) != 0)
        .fold(ways & ANY_WAY, |all, (_, own)| all | own)
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Subject {
    /// For a pointer, its address. For a label, whether its block runs. For a function, its result.
    Value(Id),
    /// What is stored in a variable, or through a parameter.
    Stored(Id),
    /// Over all calls: what a parameter is given, or whether a function is called.
    Given(Id),
}

pub struct Divergence<'a> {
    program: &'a Program<'a>,
    functions: FxHashMap<Id, &'a Function<'a>>,
    ways: FxHashMap<Subject, Ways>,
    has_changed: bool,
}

impl<'a> Divergence<'a> {
    pub fn of(program: &'a Program<'a>) -> Self {
        let functions = program.functions.iter().map(|function| (function.id, function)).collect();
        let mut this = Self { program, functions, ways: FxHashMap::default(), has_changed: true };
        for _ in 0..MOST_ROUNDS {
            if std::mem::take(&mut this.has_changed) {
                program.functions.iter().for_each(|function| this.visit(function));
            }
        }
        this
    }

    /// How the running of a block may differ, among invocations that all called its function.
    pub fn of_block(&self, function: &Function<'_>, block: usize) -> Ways {
        self.in_any_call(function, self.control(function, block))
    }

    pub fn of_value(&self, function: &Function<'_>, value: Id) -> Ways {
        self.in_any_call(function, self.get(Subject::Value(value)))
    }

    fn get(&self, subject: Subject) -> Ways {
        self.ways.get(&subject).copied().unwrap_or(0)
    }

    fn add(&mut self, subject: Subject, ways: Ways) {
        if ways & !self.get(subject) != 0 {
            *self.ways.entry(subject).or_default() |= ways;
            self.has_changed = true;
        }
    }

    fn in_any_call(&self, function: &Function<'_>, ways: Ways) -> Ways {
        given(
            ways,
            function.parameters.iter().map(|&parameter| self.get(Subject::Given(parameter))),
        )
    }

    fn control(&self, function: &Function<'_>, block: usize) -> Ways {
        self.get(Subject::Value(function.flow.blocks[block].code[0].id))
    }

    /// How the way out of a block may differ.
    fn leaving(&self, function: &Function<'_>, block: usize) -> Ways {
        let condition = function.flow.blocks[block].condition();
        self.control(function, block)
            | condition.map_or(0, |condition| self.get(Subject::Value(condition)))
    }

    /// A value, or what a pointer points at.
    fn through(&self, value: Id) -> Ways {
        self.get(Subject::Value(value))
            | self.get(Subject::Stored(self.program.root(value)))
            | self.built_in(value)
    }

    fn built_in(&self, pointer: Id) -> Ways {
        let (program, root) = (self.program, self.program.root(pointer));
        let chain = program.definitions.get(&pointer).filter(|chain| chain.is_access_chain());
        let axis = chain.and_then(|chain| program.constant(*chain.operands.get(1)?));
        // The width is often left to be specialised later.
        let is_flat = matches!(axis, Some(axis @ 1..=2) if program.shader.interface().workgroup_size[axis as usize] == 1);
        match program.shader.types.annotations.get(root, Decoration::BuiltIn).map(BuiltIn::from_u32)
        {
            None
            | Some(Some(
                BuiltIn::NumWorkgroups
                | BuiltIn::WorkgroupSize
                | BuiltIn::SubgroupSize
                | BuiltIn::NumSubgroups,
            )) => 0,
            Some(Some(BuiltIn::LocalInvocationId)) if is_flat => 0,
            Some(Some(BuiltIn::GlobalInvocationId)) if is_flat => BETWEEN_WORKGROUPS,
            Some(Some(BuiltIn::WorkgroupId)) => BETWEEN_WORKGROUPS,
            _ => BETWEEN_INVOCATIONS,
        }
    }

    fn visit(&mut self, function: &Function<'_>) {
        for (index, &parameter) in function.parameters.iter().enumerate() {
            self.add(Subject::Value(parameter), as_parameter(index));
        }
        for block in &function.flow.blocks {
            let control = block
                .deciders
                .iter()
                .fold(0, |all, &decider| all | self.leaving(function, decider));
            self.add(Subject::Value(block.code[0].id), control);
            for instruction in &block.code[1..] {
                let ways = self.evaluate(function, instruction, control);
                if instruction.id != 0 {
                    self.add(Subject::Value(instruction.id), ways);
                }
            }
        }
    }

    fn evaluate(
        &mut self,
        function: &Function<'_>,
        instruction: &Instruction,
        control: Ways,
    ) -> Ways {
        let operands = &instruction.operands[..];
        match instruction.op {
            Op::Load | Op::AtomicLoad => return self.through(operands[0]),
            Op::Store | Op::CopyMemory => {
                self.store(function, operands[0], self.through(operands[1]) | control)
            }
            Op::ReturnValue => {
                self.add(Subject::Value(function.id), self.through(operands[0]) | control)
            }
            Op::FunctionCall => return self.call(function, operands[0], &operands[1..], control),
            Op::Phi => {
                let from = |label| {
                    function.flow.labelled(label).map_or(0, |block| self.leaving(function, block))
                };
                let (pairs, _) = operands.as_chunks();
                return pairs
                    .iter()
                    .fold(0, |all, &[value, label]| all | self.through(value) | from(label));
            }
            op if is_exchange(op) || matches!(op, Op::GroupNonUniformElect | Op::ReadClockKHR) => {
                return BETWEEN_INVOCATIONS;
            }
            Op::GroupNonUniformIAdd | Op::GroupNonUniformBallotBitCount
                if operands[1] != GroupOperation::Reduce as u32 =>
            {
                return BETWEEN_INVOCATIONS;
            }
            _ => {}
        }
        instruction
            .id_operands()
            .into_iter()
            .fold(0, |all, operand| all | self.get(Subject::Value(operand)))
    }

    fn store(&mut self, function: &Function<'_>, pointer: Id, ways: Ways) {
        let root = self.program.root(pointer);
        // A parameter's own bit says how its contents differ, and not its address.
        let ways = ways | self.get(Subject::Value(pointer)) & !self.get(Subject::Value(root));
        match self.program.class(pointer) {
            Some(StorageClass::Function) => self.add(Subject::Stored(root), ways),
            Some(StorageClass::Private) => self.add(
                Subject::Stored(root),
                self.in_any_call(function, ways) | self.get(Subject::Given(function.id)),
            ),
            _ => {}
        }
    }

    fn call(&mut self, caller: &Function<'_>, callee: Id, arguments: &[Id], control: Ways) -> Ways {
        let passed: Vec<Ways> = arguments.iter().map(|&argument| self.through(argument)).collect();
        let Some(&function) = self.functions.get(&callee) else {
            return match self.program.name(callee) {
                "gs_assume_uniform" => 0,
                "gs_rank" => BETWEEN_INVOCATIONS,
                "gs_grid_rank" | "gs_ticket" | "gs_tile" | "gs_last_workgroup" => {
                    BETWEEN_WORKGROUPS
                }
                _ => passed.iter().fold(0, |all, ways| all | ways),
            };
        };
        self.add(
            Subject::Given(callee),
            self.in_any_call(caller, control) | self.get(Subject::Given(caller.id)),
        );
        for ((&parameter, &argument), &ways) in
            function.parameters.iter().zip(arguments).zip(&passed)
        {
            self.add(Subject::Given(parameter), self.in_any_call(caller, ways));
            self.store(
                caller,
                argument,
                given(self.get(Subject::Stored(parameter)), passed.iter().copied()),
            );
        }
        given(self.get(Subject::Value(callee)), passed.into_iter())
    }
}
