//! A SPIR-V module as a list of instructions that passes can edit.
//!
//! rspirv supplies the grammar only. Its parser rejects valid modules (`ExecutionModeId`, swizzled
//! specialisation constants) and panics on some invalid ones.

use std::sync::LazyLock;

use rspirv::grammar::{self, OperandKind, OperandQuantifier};
use rspirv::spirv::{Capability, Decoration, MAGIC_NUMBER, Op, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Problem;

pub type Id = u32;

const HEADER_WORDS: usize = 5;
/// The specification's universal limit.
const MAX_BOUND: u32 = 0x3f_ffff;
const NEWEST_VERSION: u32 = version(1, 6);

pub const fn version(major: u32, minor: u32) -> u32 {
    major << 16 | minor << 8
}

static GRAMMAR: LazyLock<FxHashMap<u32, &grammar::Instruction>> = LazyLock::new(|| {
    grammar::INSTRUCTION_TABLE.iter().map(|entry| (entry.opcode as u32, entry)).collect()
});

/// Parsing guarantees that `operands` holds at least the ones that the grammar requires.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub op: Op,
    /// The result's type, or zero.
    pub ty: Id,
    /// The result, or zero.
    pub id: Id,
    pub operands: Vec<u32>,
    /// Its file's string and its line, or zeros. Passes so see no `OpLine`, and copies keep their lines.
    pub place: [u32; 2],
}

impl Instruction {
    pub fn new(op: Op, ty: Id, id: Id, operands: impl Into<Vec<u32>>) -> Self {
        Self { op, ty, id, operands: operands.into(), place: [0; 2] }
    }

    /// An instruction with no result.
    pub fn statement(op: Op, operands: impl Into<Vec<u32>>) -> Self {
        Self::new(op, 0, 0, operands)
    }

    pub fn label(id: Id) -> Self {
        Self::new(Op::Label, 0, id, [])
    }

    fn parse(opcode: u32, words: &[u32]) -> Result<Self, Problem> {
        let entry = GRAMMAR
            .get(&opcode)
            .ok_or_else(|| Problem::invalid(format!("unknown opcode {opcode}")))?;
        let required = entry.operands.iter().filter(|o| o.quantifier == OperandQuantifier::One);
        if words.len() < required.count() {
            return Err(Problem::invalid(format!("Op{} lacks operands", entry.opname)));
        }
        let mut words = words.iter().copied();
        let mut take = |kind| match entry.operands.iter().any(|operand| operand.kind == kind) {
            true => {
                words.next().filter(|&id| id != 0).ok_or_else(|| Problem::invalid("an id is zero"))
            }
            false => Ok(0),
        };
        let (ty, id) = (take(OperandKind::IdResultType)?, take(OperandKind::IdResult)?);
        Ok(Self::new(entry.opcode, ty, id, words.collect::<Vec<_>>()))
    }

    /// The operands that are ids, up to the first whose width varies. That covers every pointer.
    pub fn id_operands(&self) -> Vec<Id> {
        self.id_positions().into_iter().map(|position| self.operands[position]).collect()
    }

    /// Where those are among the operands.
    pub fn id_positions(&self) -> Vec<usize> {
        use OperandKind::*;
        let mut ids = Vec::new();
        let mut words = 0..self.operands.len();
        for operand in GRAMMAR[&(self.op as u32)].operands {
            let count =
                if operand.quantifier == OperandQuantifier::ZeroOrMore { usize::MAX } else { 1 };
            match operand.kind {
                IdResultType | IdResult => {}
                IdRef | IdScope | IdMemorySemantics | PairIdRefIdRef => {
                    ids.extend(words.by_ref().take(count));
                }
                LiteralInteger
                | LiteralExtInstInteger
                | StorageClass
                | GroupOperation
                | FunctionControl
                | ExecutionModel => words.by_ref().take(count).for_each(drop),
                _ => break,
            }
        }
        ids
    }

    /// The memory semantics of an atomic or barrier.
    pub fn semantics_mut(&mut self) -> impl Iterator<Item = &mut Id> {
        let kinds = GRAMMAR[&(self.op as u32)].operands.iter().map(|operand| operand.kind);
        let kinds =
            kinds.filter(|kind| !matches!(kind, OperandKind::IdResultType | OperandKind::IdResult));
        kinds
            .zip(&mut self.operands)
            .filter(|(kind, _)| *kind == OperandKind::IdMemorySemantics)
            .map(|(_, id)| id)
    }

    /// The string that starts at operand `index`.
    pub fn string(&self, index: usize) -> String {
        let bytes = self.operands.iter().skip(index).flat_map(|word| word.to_le_bytes());
        String::from_utf8_lossy_owned(bytes.take_while(|&byte| byte != 0).collect())
    }

    /// For an entry point, whose interface follows its name. That ends in a word whose last byte is zero.
    fn interface_start(&self) -> usize {
        let name_words = self.operands[2..].iter().take_while(|&&word| word >> 24 != 0).count() + 1;
        (2 + name_words).min(self.operands.len())
    }

    pub fn is_access_chain(&self) -> bool {
        matches!(self.op, Op::AccessChain | Op::InBoundsAccessChain)
    }

    /// Which part of a module the instruction belongs in, if it is outside any function.
    fn section(&self) -> u8 {
        match self.op {
            Op::Capability => 0,
            Op::Extension => 1,
            Op::ExtInstImport => 2,
            Op::MemoryModel => 3,
            Op::EntryPoint => 4,
            Op::ExecutionMode | Op::ExecutionModeId => 5,
            Op::String | Op::Source | Op::SourceExtension | Op::SourceContinued => 6,
            Op::Name | Op::MemberName => 7,
            Op::ModuleProcessed => 8,
            op if op.is_annotation() => 9,
            _ => 10,
        }
    }
}

pub fn string_operand(text: &str) -> Vec<u32> {
    let mut words = vec![0; text.len() / 4 + 1];
    for (index, byte) in text.bytes().enumerate() {
        words[index / 4] |= u32::from(byte) << (index % 4 * 8);
    }
    words
}

#[derive(Clone, Debug)]
pub struct Module {
    pub version: u32,
    bound: u32,
    /// Everything before the first function.
    pub globals: Vec<Instruction>,
    /// Each from its `OpFunction` to its `OpFunctionEnd`.
    pub functions: Vec<Vec<Instruction>>,
    /// The types and constants that [`Self::declare`] has been asked for.
    declared: FxHashMap<(Op, Id, Vec<u32>), Id>,
}

impl Module {
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Problem> {
        let (words, rest) = bytes.as_chunks::<4>();
        if !rest.is_empty() {
            return Err(Problem::invalid("its size is not a whole number of words"));
        }
        let swapped = words.first() == Some(&MAGIC_NUMBER.to_be_bytes());
        let decode = if swapped { u32::from_be_bytes } else { u32::from_le_bytes };
        Self::parse(&words.iter().copied().map(decode).collect::<Vec<_>>())
    }

    pub fn parse(words: &[u32]) -> Result<Self, Problem> {
        let Some((&[MAGIC_NUMBER, stated, _, bound, _], mut rest)) =
            words.split_first_chunk::<HEADER_WORDS>()
        else {
            return Err(Problem::invalid("it does not start with a SPIR-V header"));
        };
        if !(version(1, 0)..=NEWEST_VERSION).contains(&stated) || bound > MAX_BOUND {
            return Err(Problem::invalid("the header's version or id bound is out of range"));
        }
        let (globals, functions, declared) = Default::default();
        let mut module = Self { version: stated, bound, globals, functions, declared };
        let mut function: Option<Vec<Instruction>> = None;
        let mut place = [0; 2];
        while let Some(&first) = rest.first() {
            let Some(([_, operands @ ..], after)) = rest.split_at_checked(first as usize >> 16)
            else {
                let at = words.len() - rest.len();
                return Err(Problem::invalid(format!("the instruction at word {at} is cut short")));
            };
            rest = after;
            let instruction = Instruction::parse(first & 0xffff, operands)?;
            match (instruction.op, &mut function) {
                (Op::Line, _) => place = [instruction.operands[0], instruction.operands[1]],
                (Op::NoLine, _) => place = [0; 2],
                (Op::Function, None) => function = Some(vec![instruction]),
                (Op::FunctionEnd, Some(body)) => {
                    body.push(instruction);
                    module.functions.extend(function.take());
                }
                (Op::Function, Some(_)) | (Op::FunctionEnd, None) => {
                    return Err(Problem::invalid("functions do not begin and end in pairs"));
                }
                (_, Some(body)) => body.push(Instruction { place, ..instruction }),
                (_, None) if module.functions.is_empty() => module.globals.push(instruction),
                // Debug information may stand between functions.
                (Op::ExtInst, None) => {}
                (op, None) => {
                    return Err(Problem::invalid(format!("Op{op:?} is outside a function")));
                }
            }
        }
        if function.is_some() {
            return Err(Problem::invalid("it ends inside a function"));
        }
        module.check_ids()?;
        Ok(module)
    }

    fn check_ids(&self) -> Result<(), Problem> {
        let mut defined = FxHashSet::default();
        for id in self.instructions().map(|instruction| instruction.id).filter(|&id| id != 0) {
            if id >= self.bound || !defined.insert(id) {
                return Err(Problem::invalid(format!(
                    "%{id} is defined twice or is over the bound"
                )));
            }
        }
        for instruction in self.instructions() {
            let ty = Some(instruction.ty).filter(|&ty| ty != 0);
            if let Some(id) =
                instruction.id_operands().into_iter().chain(ty).find(|id| !defined.contains(id))
            {
                return Err(Problem::invalid(format!(
                    "Op{:?} uses the undefined %{id}",
                    instruction.op
                )));
            }
        }
        Ok(())
    }

    pub fn assemble(&self) -> Vec<u32> {
        let mut words = vec![MAGIC_NUMBER, self.version, 0, self.bound, 0];
        let (mut place, mut previous) = ([0; 2], Op::Nop);
        for instruction in self.instructions() {
            // A line lasts to the end of its block, and nothing may come between a merge and its branch.
            match (std::mem::replace(&mut previous, instruction.op), instruction.op) {
                (_, Op::Label | Op::Function | Op::FunctionParameter | Op::FunctionEnd) => {
                    place = [0; 2]
                }
                (Op::SelectionMerge | Op::LoopMerge, _) => {}
                _ if instruction.place == place || instruction.place[0] == 0 => {}
                _ => {
                    place = instruction.place;
                    words.extend([4 << 16 | Op::Line as u32, place[0], place[1], 0]);
                }
            }
            let start = words.len();
            words.push(instruction.op as u32);
            words.extend([instruction.ty, instruction.id].into_iter().filter(|&id| id != 0));
            words.extend(&instruction.operands);
            words[start] |= ((words.len() - start) as u32) << 16;
        }
        words
    }

    /// Leaves out the source and its lines, so that a new comment does not make a new pipeline.
    pub fn forget_source(&mut self) {
        self.functions.iter_mut().flatten().for_each(|instruction| instruction.place = [0; 2]);
        self.globals.retain(|global| {
            !matches!(global.op, Op::Source | Op::SourceContinued | Op::ModuleProcessed)
        });
        let used: FxHashSet<Id> = self
            .instructions()
            .filter(|i| i.op == Op::ExtInst)
            .flat_map(Instruction::id_operands)
            .collect();
        self.globals.retain(|global| global.op != Op::String || used.contains(&global.id));
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.globals.iter().chain(self.code())
    }

    /// The instructions of all functions.
    pub fn code(&self) -> impl Iterator<Item = &Instruction> {
        self.functions.iter().flatten()
    }

    pub fn globals_of(&self, op: Op) -> impl Iterator<Item = &Instruction> {
        self.globals.iter().filter(move |instruction| instruction.op == op)
    }

    /// naga states only the capability of each kind of operation, and not the one that they all imply.
    pub fn uses_subgroups(&self) -> bool {
        let stated =
            self.globals_of(Op::Capability).filter_map(|i| Capability::from_u32(i.operands[0]));
        stated.map(|capability| format!("{capability:?}")).any(|name| {
            ["Group", "Subgroup", "Cooperative"].iter().any(|start| name.starts_with(start))
        })
    }

    pub fn fresh_id(&mut self) -> Id {
        self.bound += 1;
        self.bound - 1
    }

    /// Adds a global instruction at the end of its section.
    pub fn add(&mut self, instruction: Instruction) {
        let section = instruction.section();
        let after = self.globals.iter().rposition(|other| other.section() <= section);
        self.globals.insert(after.map_or(0, |index| index + 1), instruction);
    }

    /// Adds a global with no result, such as a capability, that may be there already.
    pub fn require(&mut self, op: Op, operands: impl Into<Vec<u32>>) {
        let instruction = Instruction::statement(op, operands);
        if !self.globals.contains(&instruction) {
            self.add(instruction);
        }
    }

    /// Adds a global that has a result.
    pub fn define(&mut self, op: Op, ty: Id, operands: impl Into<Vec<u32>>) -> Id {
        let id = self.fresh_id();
        self.add(Instruction::new(op, ty, id, operands));
        id
    }

    /// Adds a storage block of these types at these offsets, which the entry points may then use.
    pub fn define_buffer(&mut self, members: &[(Id, u32)], set: u32, binding: u32) -> Id {
        if self.version < version(1, 3) {
            self.require(Op::Extension, string_operand("SPV_KHR_storage_buffer_storage_class"));
        }
        let class = StorageClass::StorageBuffer as u32;
        let block =
            self.define(Op::TypeStruct, 0, members.iter().map(|&(ty, _)| ty).collect::<Vec<_>>());
        let pointer = self.define(Op::TypePointer, 0, [class, block]);
        let buffer = self.define(Op::Variable, pointer, [class]);
        for (member, &(_, offset)) in (0..).zip(members) {
            self.require(Op::MemberDecorate, [block, member, Decoration::Offset as u32, offset]);
        }
        self.require(Op::Decorate, [block, Decoration::Block as u32]);
        self.require(Op::Decorate, [buffer, Decoration::DescriptorSet as u32, set]);
        self.require(Op::Decorate, [buffer, Decoration::Binding as u32, binding]);
        if self.version >= version(1, 4) {
            self.add_to_interfaces(buffer);
        }
        buffer
    }

    /// Adds a private variable with this pointer type.
    pub fn define_private(&mut self, pointer: Id) -> Id {
        let variable = self.define(Op::Variable, pointer, [StorageClass::Private as u32]);
        if self.version >= version(1, 4) {
            self.add_to_interfaces(variable);
        }
        variable
    }

    /// Adds a storage block of this many words.
    pub fn define_words(&mut self, words: u32, set: u32, binding: u32) -> Id {
        let uint = self.uint_type();
        self.define_buffer(
            &(0..words).map(|word| (uint, 4 * word)).collect::<Vec<_>>(),
            set,
            binding,
        )
    }

    /// Leaves the module with just this entry point.
    pub fn keep_entry_point(&mut self, function: Id, name: &str) {
        self.globals.retain(|global| match global.op {
            Op::EntryPoint => global.operands[1] == function && global.string(2) == name,
            Op::ExecutionMode | Op::ExecutionModeId => global.operands[0] == function,
            _ => true,
        });
    }

    /// The variables that entry points list, which include all their inputs.
    pub fn interfaces(&self) -> impl Iterator<Item = Id> {
        self.globals_of(Op::EntryPoint)
            .flat_map(|entry| entry.operands[entry.interface_start()..].iter().copied())
    }

    pub fn add_to_interfaces(&mut self, variable: Id) {
        for entry_point in self.globals.iter_mut().filter(|global| global.op == Op::EntryPoint) {
            if !entry_point.operands[entry_point.interface_start()..].contains(&variable) {
                entry_point.operands.push(variable);
            }
        }
    }

    /// Finds a type, constant or import, adding it if need be.
    pub fn declare(&mut self, op: Op, ty: Id, operands: impl Into<Vec<u32>>) -> Id {
        let key = (op, ty, operands.into());
        if let Some(&id) = self.declared.get(&key) {
            return id;
        }
        let found = self.globals_of(op).find(|i| i.ty == ty && i.operands == key.2).map(|i| i.id);
        let id = found.unwrap_or_else(|| self.define(op, ty, key.2.clone()));
        self.declared.insert(key, id);
        id
    }

    /// Removes those of `variables` that no function or debug record mentions.
    pub fn remove_unreferenced(&mut self, variables: Vec<Id>) {
        let mut variables = FxHashSet::from_iter(variables);
        for instruction in self.code().chain(self.globals_of(Op::ExtInst)) {
            for id in instruction.id_operands() {
                variables.remove(&id);
            }
        }
        for function in &mut self.functions {
            function.retain(|local| local.op != Op::Variable || !variables.contains(&local.id));
        }
        self.globals.retain_mut(|global| match global.op {
            Op::Variable => !variables.contains(&global.id),
            Op::Name | Op::Decorate => !variables.contains(&global.operands[0]),
            Op::EntryPoint => {
                let interface = global.operands.split_off(global.interface_start());
                global.operands.extend(interface.into_iter().filter(|id| !variables.contains(id)));
                true
            }
            _ => true,
        });
    }

    pub fn uint_type(&mut self) -> Id {
        self.declare(Op::TypeInt, 0, [32, 0])
    }

    pub fn bool_type(&mut self) -> Id {
        self.declare(Op::TypeBool, 0, [])
    }

    pub fn uint(&mut self, value: u32) -> Id {
        let ty = self.uint_type();
        self.declare(Op::Constant, ty, [value])
    }

    /// Appends an instruction with a new result to `body`.
    pub fn emit(
        &mut self,
        body: &mut Vec<Instruction>,
        op: Op,
        ty: Id,
        operands: impl Into<Vec<u32>>,
    ) -> Id {
        let id = self.fresh_id();
        body.push(Instruction::new(op, ty, id, operands));
        id
    }
}
