//! Proves that an index cannot pass some value, so that it needs no clamp.
//!
//! NVIDIA's compiler neither drops a needless clamp nor lifts it out of a loop. The proof ignores the order of the code: a
//! variable's ceiling is the highest of all that is ever stored in it. Every ceiling starts as the largest number, and
//! each round lowers some, so they hold after any round.

use rspirv::spirv::{BuiltIn, Decoration, GlslStd450Op, Op, StorageClass};
use rustc_hash::FxHashMap;

use crate::shader::Scalar;
use crate::shader::module::{Id, Instruction, Module};
use crate::shader::types::Types;

const ANY: u32 = u32::MAX;
/// A ceiling passes through one variable or call in a round.
const ROUNDS: usize = 8;
/// A variable with a ceiling must start at zero, which would cost time if it were larger.
const MOST_VARIABLE_BYTES: u64 = 256;

/// For 32-bit integers, read as unsigned.
pub struct Ceilings<'a> {
    types: &'a Types,
    invocations: u32,
    glsl: Option<Id>,
    parameters: FxHashMap<Id, Vec<Id>>,
    /// Pointers that may reach the same memory lead to one of their number.
    aliases: FxHashMap<Id, Id>,
    /// Of what is behind each such pointer, of parameters, and of what each function returns.
    cells: FxHashMap<Id, u32>,
    values: FxHashMap<Id, u32>,
}

impl<'a> Ceilings<'a> {
    /// It also zeroes the variables that they rest on, which could otherwise start as anything.
    pub fn establish(module: &mut Module, types: &'a Types, invocations: u32) -> Self {
        let parameters_of = |function: &Vec<Instruction>| {
            let own = function.iter().filter(|own| own.op == Op::FunctionParameter);
            (function[0].id, own.map(|parameter| parameter.id).collect())
        };
        let glsl = module.globals_of(Op::ExtInstImport).find(|set| set.string(0) == "GLSL.std.450");
        let mut ceilings = Self {
            types,
            invocations,
            glsl: glsl.map(|set| set.id),
            parameters: module.functions.iter().map(parameters_of).collect(),
            aliases: FxHashMap::default(),
            cells: FxHashMap::default(),
            values: FxHashMap::default(),
        };
        module.code().for_each(|instruction| ceilings.note_aliases(instruction));
        for _ in 0..ROUNDS {
            let cells = ceilings.round(module);
            if std::mem::replace(&mut ceilings.cells, cells) == ceilings.cells {
                break;
            }
        }
        ceilings.zero_variables(module);
        ceilings
    }

    pub fn of(&self, value: Id) -> Option<u64> {
        let proved = self.values.get(&value).map(|&ceiling| ceiling.into());
        self.types.constants.lanes(value).map_or(proved, |lanes| lanes.iter().max().copied())
    }

    fn highest(&self, value: Id) -> u32 {
        self.of(value).and_then(|ceiling| ceiling.try_into().ok()).unwrap_or(ANY)
    }

    fn leader(&self, pointer: Id) -> Id {
        let mut leader = pointer;
        while let Some(&next) = self.aliases.get(&leader) {
            leader = next;
        }
        leader
    }

    fn in_cell(&self, id: Id) -> u32 {
        self.cells.get(&self.leader(id)).copied().unwrap_or(ANY)
    }

    fn is_pointer(&self, id: Id) -> bool {
        self.types.pointee(id).is_ok()
    }

    fn is_word(&self, ty: Id) -> bool {
        self.types.get(ty).is_ok_and(|ty| matches!(ty.scalar, Some(Scalar::U32 | Scalar::I32)))
    }

    /// Each parameter of a call, with its argument.
    fn passed(&self, call: &Instruction) -> Vec<(Id, Id)> {
        let parameters = self.parameters.get(&call.operands[0]).into_iter().flatten();
        parameters.copied().zip(call.operands[1..].iter().copied()).collect()
    }

    fn note_aliases(&mut self, instruction: &Instruction) {
        let pairs = match instruction.op {
            Op::FunctionCall => self.passed(instruction),
            _ if instruction.is_access_chain() => vec![(instruction.operands[0], instruction.id)],
            _ => return,
        };
        for (one, other) in pairs {
            let [one, other] = [one, other].map(|pointer| self.leader(pointer));
            if one != other && self.is_pointer(other) {
                self.aliases.insert(one.max(other), one.min(other));
            }
        }
    }

    fn round(&mut self, module: &Module) -> FxHashMap<Id, u32> {
        let (mut cells, mut function) = (FxHashMap::<Id, u32>::default(), 0);
        for instruction in module.globals_of(Op::Variable).chain(module.code()) {
            let Instruction { op, id, ty, ref operands, .. } = *instruction;
            let mut raise = |cell: Id, to: u32| {
                let ceiling = cells.entry(self.leader(cell)).or_default();
                *ceiling = to.max(*ceiling);
            };
            match op {
                Op::Function => function = id,
                Op::Variable => raise(id, self.at_start(instruction)),
                Op::Store => raise(operands[0], self.highest(operands[1])),
                Op::ReturnValue => raise(function, self.highest(operands[0])),
                Op::FunctionCall => {
                    let passed = self.passed(instruction).into_iter();
                    let values = passed.filter(|&(_, argument)| !self.is_pointer(argument));
                    values
                        .for_each(|(parameter, argument)| raise(parameter, self.highest(argument)));
                }
                Op::Load | Op::FunctionParameter | Op::AccessChain | Op::InBoundsAccessChain => {}
                // It may write through them.
                _ => (instruction.id_operands().into_iter())
                    .filter(|&operand| self.is_pointer(operand))
                    .for_each(|pointer| raise(pointer, ANY)),
            }
            let is_traced =
                matches!(op, Op::Variable | Op::FunctionParameter) || instruction.is_access_chain();
            if !is_traced && self.is_pointer(id) {
                raise(id, ANY);
            }
            if op != Op::Function && self.is_word(ty) {
                self.values.insert(id, self.of_result(instruction).unwrap_or(ANY));
            }
        }
        cells
    }

    fn at_start(&self, variable: &Instruction) -> u32 {
        let built_in = self.types.annotations.get(variable.id, Decoration::BuiltIn);
        match (self.types.pointee(variable.id), built_in.and_then(BuiltIn::from_u32)) {
            (_, Some(BuiltIn::LocalInvocationIndex | BuiltIn::LocalInvocationId)) => {
                self.invocations.wrapping_sub(1)
            }
            (Ok((StorageClass::Function | StorageClass::Private, ty)), _)
                if self.is_word(ty)
                    && self.types.get(ty).is_ok_and(|ty| ty.bytes <= MOST_VARIABLE_BYTES) =>
            {
                variable.operands.get(1).map_or(0, |&initial| self.highest(initial))
            }
            _ => ANY,
        }
    }

    fn of_result(&self, Instruction { op, id, operands, .. }: &Instruction) -> Option<u32> {
        let of = |position: usize| self.highest(operands[position]);
        let constant = |position: usize| match self.types.constants.lanes(operands[position])? {
            &[scalar] => u32::try_from(scalar).ok(),
            _ => None,
        };
        match op {
            Op::Load | Op::FunctionCall => Some(self.in_cell(operands[0])),
            Op::FunctionParameter => Some(self.in_cell(*id)),
            Op::Select => Some(of(1).max(of(2))),
            Op::BitwiseAnd => Some(of(0).min(of(1))),
            Op::IAdd => of(0).checked_add(of(1)),
            Op::IMul => of(0).checked_mul(of(1)),
            Op::UDiv => of(0).checked_div(constant(1)?),
            Op::UMod => constant(1)?.checked_sub(1),
            Op::ShiftRightLogical => of(0).checked_shr(constant(1)?),
            Op::ExtInst => match operands[..] {
                [set, which, first, second]
                    if Some(set) == self.glsl && which == GlslStd450Op::UMin as u32 =>
                {
                    Some(self.highest(first).min(self.highest(second)))
                }
                _ => None,
            },
            _ => None,
        }
    }

    fn zero_variables(&self, module: &mut Module) {
        let type_to_zero = |variable: &Instruction| {
            let is_unset = variable.op == Op::Variable && variable.operands.len() == 1;
            let (class, ty) = is_unset.then(|| self.types.pointee(variable.id).ok())??;
            (class != StorageClass::Input && self.in_cell(variable.id) != ANY).then_some(ty)
        };
        // A constant must come before the variable that starts as it.
        for mut global in std::mem::take(&mut module.globals) {
            if let Some(ty) = type_to_zero(&global) {
                let zero = module.fresh_id();
                module.globals.push(Instruction::new(Op::ConstantNull, ty, zero, []));
                global.operands.push(zero);
            }
            module.globals.push(global);
        }
        let mut functions = std::mem::take(&mut module.functions);
        for instruction in functions.iter_mut().flatten() {
            if let Some(ty) = type_to_zero(instruction) {
                instruction.operands.push(module.declare(Op::ConstantNull, ty, []));
            }
        }
        module.functions = functions;
    }
}
