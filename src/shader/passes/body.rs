//! Writes code: a new function, a new body for one that a header left for the loader, or a few more instructions.

use rspirv::spirv::{Op, StorageClass};

use crate::shader::module::{Id, Instruction, Module};
use crate::shader::{Problem, Scalar};

pub struct Body<'m> {
    pub module: &'m mut Module,
    code: Vec<Instruction>,
    /// The label of the block being written.
    block: Id,
}

fn is_not_ours() -> Problem {
    Problem::unsupported("one of the functions of gridsync's headers has been changed")
}

/// The place of a function, which must have this result and these parameters. A kernel could define its own
/// under the header's name, and code written for another signature would be invalid.
pub fn place_of(module: &mut Module, function: Id, signature: &[Id]) -> Result<usize, Problem> {
    let ty = module.declare(Op::TypeFunction, 0, signature);
    let is_it = |body: &Vec<Instruction>| body[0].id == function && body[0].operands[1] == ty;
    module.functions.iter().position(is_it).ok_or_else(is_not_ours)
}

/// Replaces a function's body with what `write` emits, given its parameters. That returns the result, if any.
pub fn replace_body<const N: usize>(
    module: &mut Module,
    function: Id,
    (result, parameters): (Id, [Id; N]),
    write: impl FnOnce(&mut Body<'_>, [Id; N]) -> Option<Id>,
) -> Result<(), Problem> {
    let index = place_of(module, function, &[&[result][..], &parameters].concat())?;
    let code: Vec<Instruction> =
        module.functions[index].iter().take_while(|i| i.op != Op::Label).cloned().collect();
    let parameters = code.iter().filter(|i| i.op == Op::FunctionParameter).map(|i| i.id);
    let parameters = parameters.collect::<Vec<_>>().try_into().map_err(|_| is_not_ours())?;

    let block = module.fresh_id();
    let mut body = Body { module, code, block };
    body.start(block);
    match write(&mut body, parameters) {
        Some(result) => body.statement(Op::ReturnValue, [result]),
        None => body.statement(Op::Return, []),
    }
    body.statement(Op::FunctionEnd, []);
    body.module.functions[index] = body.code;
    Ok(())
}

/// Adds a function with no result, whose body is what `write` emits.
pub fn add_function<const N: usize>(
    module: &mut Module,
    parameters: [Id; N],
    write: impl FnOnce(&mut Body<'_>, [Id; N]),
) -> Id {
    let void = module.declare(Op::TypeVoid, 0, []);
    let signature = module.declare(Op::TypeFunction, 0, [&[void][..], &parameters].concat());
    let mut body = Body::new(module);
    let function = body.value(Op::Function, void, [0, signature]);
    let (parameters, block) =
        (parameters.map(|ty| body.value(Op::FunctionParameter, ty, [])), body.module.fresh_id());
    body.start(block);
    write(&mut body, parameters);
    [Op::Return, Op::FunctionEnd].into_iter().for_each(|op| body.statement(op, []));
    body.module.functions.push(body.code);
    function
}

impl<'m> Body<'m> {
    pub fn new(module: &'m mut Module) -> Self {
        Self { module, code: Vec::new(), block: 0 }
    }

    pub fn of_new_block(module: &'m mut Module) -> Self {
        let (block, mut body) = (module.fresh_id(), Self::new(module));
        body.start(block);
        body
    }

    pub fn into_code(self) -> Vec<Instruction> {
        self.code
    }

    pub fn push(&mut self, instruction: Instruction) {
        self.code.push(instruction);
    }

    pub fn test(&mut self, op: Op, left: Id, right: Id) -> Id {
        let boolean = self.module.bool_type();
        self.value(op, boolean, [left, right])
    }

    /// A pointer to a word of a storage block.
    pub fn word_of(&mut self, buffer: Id, indices: &[Id]) -> Id {
        let uint = self.module.uint_type();
        let pointer =
            self.module.declare(Op::TypePointer, 0, [StorageClass::StorageBuffer as u32, uint]);
        self.value(Op::AccessChain, pointer, [&[buffer], indices].concat())
    }

    /// The bits of a number, once it is 32 bits wide. It must not be a double.
    pub fn word(&mut self, number: Id, scalar: Scalar) -> Id {
        let uint = self.module.uint_type();
        match scalar {
            Scalar::U32 => number,
            Scalar::Bool => {
                let [zero, one] = [0, 1].map(|value| self.module.uint(value));
                self.value(Op::Select, uint, [number, one, zero])
            }
            Scalar::U8 | Scalar::U16 | Scalar::U64 | Scalar::I64 => {
                self.value(Op::UConvert, uint, [number])
            }
            Scalar::I8 | Scalar::I16 => self.value(Op::SConvert, uint, [number]),
            Scalar::F16 => {
                let float = self.module.declare(Op::TypeFloat, 0, [32]);
                let wider = self.value(Op::FConvert, float, [number]);
                self.value(Op::Bitcast, uint, [wider])
            }
            _ => self.value(Op::Bitcast, uint, [number]),
        }
    }

    /// `if (condition) then();`
    pub fn when(&mut self, condition: Id, then: impl FnOnce(&mut Self)) {
        let [inside, after] = [(); 2].map(|()| self.module.fresh_id());
        self.statement(Op::SelectionMerge, [after, 0]);
        self.statement(Op::BranchConditional, [condition, inside, after]);
        self.start(inside);
        then(self);
        self.statement(Op::Branch, [after]);
        self.start(after);
    }

    pub fn value(&mut self, op: Op, ty: Id, operands: impl Into<Vec<u32>>) -> Id {
        self.module.emit(&mut self.code, op, ty, operands)
    }

    pub fn statement(&mut self, op: Op, operands: impl Into<Vec<u32>>) {
        self.code.push(Instruction::statement(op, operands));
    }

    /// An operation on an unsigned value and a number.
    pub fn with_number(&mut self, op: Op, value: Id, number: u32) -> Id {
        let (uint, number) = (self.module.uint_type(), self.module.uint(number));
        self.value(op, uint, [value, number])
    }

    /// `for (uint i = first; i < end; i += stride) turn(i);`
    pub fn count(&mut self, first: Id, end: Id, stride: Id, turn: impl FnOnce(&mut Self, Id)) {
        let (uint, boolean) = (self.module.uint_type(), self.module.bool_type());
        let [header, inside, again, after, index, next] = [(); 6].map(|()| self.module.fresh_id());
        let before = self.block;
        self.statement(Op::Branch, [header]);
        self.start(header);
        self.code.push(Instruction::new(Op::Phi, uint, index, [first, before, next, again]));
        let goes_on = self.value(Op::ULessThan, boolean, [index, end]);
        self.statement(Op::LoopMerge, [after, again, 0]);
        self.statement(Op::BranchConditional, [goes_on, inside, after]);
        self.start(inside);
        turn(self, index);
        self.statement(Op::Branch, [again]);
        self.start(again);
        self.code.push(Instruction::new(Op::IAdd, uint, next, [index, stride]));
        self.statement(Op::Branch, [header]);
        self.start(after);
    }

    fn start(&mut self, block: Id) {
        self.block = block;
        self.code.push(Instruction::new(Op::Label, 0, block, []));
    }
}
