//! Writes the code for `gs_assert` and `gs_printf`, which reach the loader as calls of `debugPrintfEXT`.
//!
//! A line is appended to the device's log as its format's number and then its arguments' words.

use std::hash::BuildHasher;

use rspirv::spirv::{Decoration, GlslStd450Op, Op};
use rustc_hash::FxBuildHasher;

use super::body::Body;
use super::reports::{Reports, relaxed};
use crate::shader::location::Locator;
use crate::shader::module::{Id, Instruction, Module, string_operand};
use crate::shader::types::{Shape, Types};
use crate::shader::{PrintFormat, Problem, Scalar, abi};

const INSTRUCTION_SET: &str = "NonSemantic.DebugPrintf";
/// The format that `debug.glsl` gives an assertion.
const ASSERTION: &str = "gs_assert";
/// The log's count of words stops here, so that it cannot wrap.
const FAR_PAST_THE_END: u32 = 1 << 30;

/// What a kernel that prints needs.
pub struct Printing {
    pub log: Id,
    pub formats: Vec<(u32, PrintFormat)>,
}

fn instruction_set(module: &Module) -> Option<Id> {
    module
        .globals_of(Op::ExtInstImport)
        .find(|set| set.string(0) == INSTRUCTION_SET)
        .map(|set| set.id)
}

fn is_call(instruction: &Instruction, set: Id) -> bool {
    instruction.op == Op::ExtInst && instruction.operands[0] == set
}

/// Refuses a format that does not suit its arguments.
pub fn check_formats(module: &Module, types: &Types, locator: &Locator<'_>) -> Result<(), Problem> {
    let Some(set) = instruction_set(module) else { return Ok(()) };
    module
        .code()
        .filter(|call| is_call(call, set))
        .try_for_each(|call| format_of(call, types, locator).map(drop))
}

/// `None` for an assertion.
fn format_of(
    call: &Instruction,
    types: &Types,
    locator: &Locator<'_>,
) -> Result<Option<PrintFormat>, Problem> {
    let refuse = |why: &str| {
        Problem::Mistake(format!("{}: error: in the format, {why}", locator.locate(call)))
    };
    let text = call.operands.get(2).and_then(|&string| locator.string(string));
    let text = text.ok_or_else(|| Problem::invalid("a call of debugPrintfEXT has no format"))?;
    if text == ASSERTION {
        return Ok(None);
    }
    let argument = |&value: &Id| {
        let (scalar, lanes) = shape_of(value, types)?
            .ok_or_else(|| refuse("an argument is not a scalar or a vector"))?;
        Ok((widened(scalar), lanes))
    };
    let arguments = call.operands[3..].iter().map(argument).collect::<Result<Vec<_>, Problem>>()?;
    let format = PrintFormat::parse(text, &arguments).map_err(|why| refuse(&why))?;
    match format.words() < abi::LONGEST_LINE_WORDS as usize {
        true => Ok(Some(format)),
        false => {
            Err(refuse(&format!("the arguments take {} words or more", abi::LONGEST_LINE_WORDS)))
        }
    }
}

fn shape_of(value: Id, types: &Types) -> Result<Option<(Scalar, u32)>, Problem> {
    let ty = types.get(types.of_value(value)?)?;
    Ok(match ty.shape {
        Shape::Scalar(scalar) => Some((scalar, 1)),
        Shape::Vector { len: len @ 2..=4, .. } => ty.scalar.map(|scalar| (scalar, len as u32)),
        _ => None,
    })
}

fn widened(scalar: Scalar) -> Scalar {
    match scalar {
        Scalar::Bool | Scalar::U8 | Scalar::U16 => Scalar::U32,
        Scalar::I8 | Scalar::I16 => Scalar::I32,
        Scalar::F16 => Scalar::F32,
        wide => wide,
    }
}

/// `None` if the kernel prints nothing.
pub fn write_printing(
    module: &mut Module,
    types: &Types,
    reports: &mut Reports<'_>,
) -> Result<Option<Printing>, Problem> {
    let Some(set) = instruction_set(module) else { return Ok(None) };
    let mut printing: Option<Printing> = None;
    for index in 0..module.functions.len() {
        let function = std::mem::take(&mut module.functions[index]);
        let mut body = Body::new(module);
        for instruction in function {
            if !is_call(&instruction, set) {
                body.push(instruction);
            } else if let Some(format) = format_of(&instruction, types, &reports.locator)? {
                let printing = printing.get_or_insert_with(|| Printing {
                    log: define_log(body.module),
                    formats: Vec::new(),
                });
                // Every process gives a format the same number, so its pipeline can be cached.
                let number = (FxBuildHasher.hash_one(&format) >> 32) as u32;
                let mut words = vec![body.module.uint(number)];
                for &argument in &instruction.operands[3..] {
                    words.extend(words_of(&mut body, argument, types)?);
                }
                append(&mut body, printing.log, &words);
                printing.formats.push((number, format));
            } else {
                let boolean = body.module.bool_type();
                let (never, zero) =
                    (body.module.declare(Op::ConstantFalse, boolean, []), body.module.uint(0));
                let call = reports.call(
                    body.module,
                    types,
                    (abi::FAULT_ASSERTION, &instruction),
                    never,
                    [zero; 2],
                )?;
                body.push(call);
            }
        }
        module.functions[index] = body.into_code();
    }
    module.globals.retain(|global| global.id != set);
    Ok(printing)
}

fn define_log(module: &mut Module) -> Id {
    let uint = module.uint_type();
    let words = module.define(Op::TypeRuntimeArray, 0, [uint]);
    module.require(Op::Decorate, [words, Decoration::ArrayStride as u32, 4]);
    module.define_buffer(&[(uint, 0), (words, 4)], abi::RESERVED_SET, 0)
}

fn words_of(body: &mut Body<'_>, value: Id, types: &Types) -> Result<Vec<Id>, Problem> {
    let (ty, uint) = (types.of_value(value)?, body.module.uint_type());
    let (scalar, lanes) =
        shape_of(value, types)?.ok_or_else(|| Problem::invalid("an argument cannot be printed"))?;
    let mut words = Vec::new();
    for lane in 0..lanes {
        let number = match types.get(ty)?.shape {
            Shape::Vector { of, .. } => body.value(Op::CompositeExtract, of, [value, lane]),
            _ => value,
        };
        if scalar.bytes() == 8 {
            let pair = body.module.declare(Op::TypeVector, 0, [uint, 2]);
            let halves = body.value(Op::Bitcast, pair, [number]);
            words.extend([0, 1].map(|half| body.value(Op::CompositeExtract, uint, [halves, half])));
        } else {
            words.push(body.word(number, scalar));
        }
    }
    Ok(words)
}

/// Lines that do not fit all go to the room after the log's end, which needs no branch.
fn append(body: &mut Body<'_>, log: Id, words: &[Id]) {
    let (uint, [scope, semantics]) = (body.module.uint_type(), relaxed(body.module));
    let [count, lines, len, far, end] =
        [0, 1, words.len() as u32, FAR_PAST_THE_END, abi::LOG_WORDS]
            .map(|value| body.module.uint(value));
    let count = body.word_of(log, &[count]);
    let start = body.value(Op::AtomicIAdd, uint, [count, scope, semantics, len]);
    body.value(Op::AtomicUMin, uint, [count, scope, semantics, far]);
    let glsl = body.module.declare(Op::ExtInstImport, 0, string_operand("GLSL.std.450"));
    let start = body.value(Op::ExtInst, uint, [glsl, GlslStd450Op::UMin as u32, start, end]);
    // A line that starts before the end runs on into that room, so it is kept apart from theirs.
    let is_lost = body.test(Op::IEqual, start, end);
    let apart = body.with_number(Op::IAdd, end, abi::LONGEST_LINE_WORDS);
    let start = body.value(Op::Select, uint, [is_lost, apart, start]);
    for (offset, &word) in (0..).zip(words) {
        let index = body.with_number(Op::IAdd, start, offset);
        let at = body.word_of(log, &[lines, index]);
        body.statement(Op::AtomicStore, [at, scope, semantics, word]);
    }
}
