//! Waits whose failure would go unheeded, and waits that cannot fail.

use rspirv::spirv::{Decoration, Op, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Finding;
use super::program::{Function, Program, callee, is_exchange};
use crate::shader::Scalar;
use crate::shader::module::{Id, Instruction};

/// A loop with more instructions than this does more than wait. Leaving those keeps the time linear.
const LONGEST_SPIN: usize = 1000;

pub fn ignored<'a>(program: &Program<'a>) -> Vec<Finding<'a>> {
    let (waits, types) = (program.functions_reaching("gs_time_out"), &program.shader.types);
    let (mut used, mut stored_in) = (FxHashSet::default(), FxHashMap::default());
    for instruction in program.shader.module.code() {
        match (instruction.op, &instruction.operands[..]) {
            (Op::Store, &[variable, value, ..])
                if program.definitions[&variable].op == Op::Variable =>
            {
                _ = stored_in.insert(value, variable)
            }
            (Op::Phi, operands) => used.extend(operands),
            _ => used.extend(instruction.id_operands()),
        }
    }
    let calls = program
        .functions
        .iter()
        .flat_map(|function| &function.flow.blocks)
        .flat_map(|block| block.code);
    let finding = |at: &'a Instruction| {
        let called = callee(at).filter(|called| waits.contains(called))?;
        let is_heeded = used.contains(&at.id)
            || stored_in.get(&at.id).is_some_and(|variable| used.contains(variable));
        let message = format!(
            "the result of {}() is ignored; false means that the kernel must return",
            program.name(called)
        );
        (!is_heeded && types.get(at.ty).ok()?.scalar == Some(Scalar::Bool)).then_some(Finding {
            at,
            message,
            is_certain: false,
        })
    };
    calls.filter_map(finding).collect()
}

pub fn unbounded<'a>(program: &Program<'a>) -> Vec<Finding<'a>> {
    let writes_buffer = |i: &Instruction| is_write(i) && program.is_in_buffer(i.operands[0]);
    let writers = program.functions_with(writes_buffer);
    let mut pollers =
        program.functions_with(|i| i.op == Op::AtomicLoad && program.is_in_buffer(i.operands[0]));
    let changers = program.functions_with(|i| {
        is_write(i) && program.class(i.operands[0]) != Some(StorageClass::Function)
    });
    pollers.retain(|function| !changers.contains(function));
    let is_coherent = |stated: &Instruction| {
        let kind =
            stated.operands.get(if stated.op == Op::MemberDecorate { 2 } else { 1 }).copied();
        stated.op.is_annotation()
            && matches!(
                kind.and_then(Decoration::from_u32),
                Some(Decoration::Coherent | Decoration::Volatile)
            )
    };
    let may_be_coherent = program.shader.usage.has_device_fence
        || program.shader.module.globals.iter().any(is_coherent);

    let mut findings = Vec::new();
    for function in &program.functions {
        let headers = function
            .flow
            .blocks
            .iter()
            .enumerate()
            .filter(|(_, block)| block.merge(Op::LoopMerge).is_some());
        let len = |inside: &FxHashSet<usize>| {
            inside.iter().map(|&block| function.flow.blocks[block].code.len()).sum::<usize>()
        };
        for inside in headers
            .map(|(header, _)| function.flow.loop_at(header))
            .filter(|inside| len(inside) <= LONGEST_SPIN)
        {
            let spin = Loop::new(program, function, inside);
            let Some(polls) = spin.polls(&pollers, &writers) else { continue };
            let is_plain = |poll: &&Instruction| poll.op == Op::Load && poll.operands.len() == 1;
            let is_fenced = spin.code.iter().any(|(_, i)| {
                matches!(i.op, Op::MemoryBarrier | Op::ControlBarrier | Op::FunctionCall)
            });
            let is_certain = polls.iter().all(is_plain) && !is_fenced && !may_be_coherent;
            let message = match is_certain {
                true => {
                    "this loop waits for a buffer to change, which plain loads may never see; use a flag or a grid barrier"
                }
                false => {
                    "this loop waits on a buffer with no bound, which can hang the device; count its turns, or use a flag"
                }
            };
            findings.extend(polls.into_iter().min_by_key(|poll| poll.id).map(|at| Finding {
                at,
                message: message.into(),
                is_certain,
            }));
        }
    }
    findings
}

fn is_write(instruction: &Instruction) -> bool {
    matches!(instruction.op, Op::Store | Op::AtomicStore) || is_exchange(instruction.op)
}

struct Loop<'p, 'a> {
    program: &'p Program<'a>,
    function: &'p Function<'a>,
    inside: FxHashSet<usize>,
    /// Each with its block.
    code: Vec<(usize, &'a Instruction)>,
    defined: FxHashMap<Id, &'a Instruction>,
    /// What the loop stores in each variable outside buffers, and the conditions under which it does.
    sources: FxHashMap<Id, Vec<Id>>,
}

impl<'p, 'a> Loop<'p, 'a> {
    fn new(program: &'p Program<'a>, function: &'p Function<'a>, inside: FxHashSet<usize>) -> Self {
        let blocks = &function.flow.blocks;
        let code: Vec<_> = inside
            .iter()
            .flat_map(|&block| blocks[block].code.iter().map(move |i| (block, i)))
            .collect();
        let defined = code.iter().filter(|(_, i)| i.id != 0).map(|&(_, i)| (i.id, i)).collect();
        let mut this =
            Self { program, function, inside, code, defined, sources: FxHashMap::default() };
        for (block, instruction) in this.code.clone() {
            let (targets, value) = match (instruction.op, &instruction.operands[..]) {
                (Op::Store, [target, value, ..]) => (std::slice::from_ref(target), *value),
                (Op::FunctionCall, [_, arguments @ ..]) => (arguments, instruction.id),
                (op, [target, ..]) if is_exchange(op) => {
                    (std::slice::from_ref(target), instruction.id)
                }
                _ => continue,
            };
            let guards = blocks[block]
                .deciders
                .iter()
                .filter(|&&decider| this.inside.contains(&decider) && !this.is_exit(decider));
            let sources: Vec<Id> =
                guards.filter_map(|&decider| blocks[decider].condition()).chain([value]).collect();
            for &target in targets.iter().filter(|&&target| !program.is_in_buffer(target)) {
                this.sources.entry(program.root(target)).or_default().extend(&sources);
            }
        }
        this
    }

    fn is_exit(&self, block: usize) -> bool {
        self.function.flow.blocks[block].successors.iter().any(|next| !self.inside.contains(next))
    }

    /// The loop's instructions that these values come from.
    fn slice(&self, mut to_visit: Vec<Id>) -> Vec<&'a Instruction> {
        let (mut seen, mut slice) = (FxHashSet::default(), Vec::new());
        while let Some(value) = to_visit.pop() {
            if !seen.insert(value) {
                continue;
            }
            to_visit.extend(self.sources.get(&value).into_iter().flatten());
            if let Some(&instruction) = self.defined.get(&value) {
                to_visit.extend(if instruction.op == Op::Phi {
                    instruction.operands.clone()
                } else {
                    instruction.id_operands()
                });
                slice.push(instruction);
            }
        }
        slice
    }

    /// Whether a variable or a phi is worked out from its own earlier value, as a count is.
    fn feeds_itself(&self, instruction: &Instruction) -> bool {
        let earlier = match instruction.op {
            Op::Load => self
                .sources
                .get(&self.program.root(instruction.operands[0]))
                .cloned()
                .unwrap_or_default(),
            Op::Phi => instruction.operands.clone(),
            _ => return false,
        };
        self.slice(earlier).iter().any(|source| source.id == instruction.id)
    }

    /// The reads of a buffer that the loop goes round on, if nothing that it does itself could end it.
    fn polls(
        &self,
        pollers: &FxHashSet<Id>,
        writers: &FxHashSet<Id>,
    ) -> Option<Vec<&'a Instruction>> {
        let (program, blocks) = (self.program, &self.function.flow.blocks);
        let exits = self.inside.iter().filter(|&&block| self.is_exit(block));
        let deciding = exits
            .flat_map(|&exit| blocks[exit].deciders.iter().copied().chain([exit]))
            .filter(|block| self.inside.contains(block));
        let slice = self.slice(deciding.filter_map(|block| blocks[block].condition()).collect());
        let reads = |i: &Instruction| {
            (matches!(i.op, Op::Load | Op::AtomicLoad) || is_exchange(i.op))
                && program.is_in_buffer(i.operands[0])
        };
        let is_poll =
            |i: &Instruction| reads(i) || callee(i).is_some_and(|called| pollers.contains(&called));
        let polls: Vec<&Instruction> = slice.iter().copied().filter(|i| is_poll(i)).collect();

        let makes_progress = |i: &&Instruction| match i.op {
            Op::ReadClockKHR | Op::AtomicIIncrement | Op::AtomicIDecrement => true,
            Op::AtomicIAdd | Op::AtomicISub => program.constant(i.operands[3]) != Some(0),
            // One that tries again with what it found is lock-free.
            op if is_exchange(op)
                && self.slice(i.operands[1..].to_vec()).into_iter().any(reads) =>
            {
                true
            }
            Op::FunctionCall => !is_poll(i),
            _ => self.feeds_itself(i),
        };
        let is_polled = |pointer| {
            polls
                .iter()
                .any(|poll| !reads(poll) || program.root(poll.operands[0]) == program.root(pointer))
        };
        let changes_polled = |&(_, i): &(usize, &Instruction)| match callee(i) {
            Some(called) => writers.contains(&called),
            None => {
                is_write(i)
                    && program.is_in_buffer(i.operands[0])
                    && !polls.contains(&i)
                    && is_polled(i.operands[0])
            }
        };
        (!polls.is_empty()
            && !self.code.iter().any(changes_polled)
            && !slice.iter().any(makes_progress))
        .then_some(polls)
    }
}
