//! Evaluates integer and boolean constants, on which array lengths and the workgroup size depend.

use rspirv::spirv::Op;
use rustc_hash::FxHashMap;

use super::Scalar;
use super::module::{Id, Instruction};

/// The components of a scalar or vector constant.
#[derive(Clone)]
struct Value {
    scalar: Scalar,
    lanes: Vec<u64>,
}

const MAX_LANES: usize = 16;

#[derive(Default)]
pub struct Constants(FxHashMap<Id, Value>);

impl Constants {
    pub fn lanes(&self, id: Id) -> Option<&[u64]> {
        Some(&self.0.get(&id)?.lanes)
    }

    /// The bits of a scalar constant, zero-extended.
    pub fn bits(&self, id: Id) -> Option<u64> {
        self.lanes(id)?.first().copied()
    }

    /// Notes the value of a constant of `width` components, if it can be worked out.
    pub fn evaluate(&mut self, instruction: &Instruction, scalar: Scalar, width: usize) {
        let operands = &instruction.operands[..];
        let lanes = match instruction.op {
            Op::ConstantTrue | Op::SpecConstantTrue => Some(vec![1]),
            Op::ConstantFalse | Op::SpecConstantFalse => Some(vec![0]),
            Op::ConstantNull => Some(vec![0; width.min(MAX_LANES)]),
            Op::Constant | Op::SpecConstant => {
                Some(vec![u64::from(operands[0]) | u64::from(*operands.get(1).unwrap_or(&0)) << 32])
            }
            Op::ConstantComposite | Op::SpecConstantComposite => {
                operands.iter().map(|&part| self.bits(part)).collect()
            }
            Op::SpecConstantOp => {
                Op::from_u32(operands[0]).and_then(|op| self.apply(op, &operands[1..]))
            }
            _ => None,
        };
        if let Some(lanes) = lanes.filter(|lanes| lanes.len() == width && width <= MAX_LANES) {
            let lanes = lanes.into_iter().map(|bits| scalar.truncate(bits)).collect();
            self.0.insert(instruction.id, Value { scalar, lanes });
        }
    }

    fn apply(&self, op: Op, operands: &[u32]) -> Option<Vec<u64>> {
        match (op, operands) {
            (Op::CompositeExtract, &[vector, index]) => {
                Some(vec![*self.lanes(vector)?.get(index as usize)?])
            }
            (Op::VectorShuffle, &[first, second, ref picks @ ..]) => {
                let both = [self.lanes(first)?, self.lanes(second)?].concat();
                picks.iter().map(|&pick| both.get(pick as usize).copied()).collect()
            }
            (Op::Select, &[condition, yes, no]) => {
                let choices = self.lanes(yes)?.iter().zip(self.lanes(no)?);
                let conditions = self.lanes(condition)?.iter().cycle();
                Some(
                    choices
                        .zip(conditions)
                        .map(|((&yes, &no), &c)| if c != 0 { yes } else { no })
                        .collect(),
                )
            }
            (_, &[first, ref rest @ ..]) => {
                let left = self.0.get(&first)?;
                let right = self.lanes(*rest.first().unwrap_or(&first))?;
                left.lanes
                    .iter()
                    .zip(right)
                    .map(|(&a, &b)| arithmetic(op, left.scalar, a, b))
                    .collect()
            }
            _ => None,
        }
    }
}

/// One lane of an operation; a unary one ignores `b`. `None` where SPIR-V leaves it undefined.
fn arithmetic(op: Op, scalar: Scalar, a: u64, b: u64) -> Option<u64> {
    let (signed_a, signed_b) = (scalar.sign_extend(a), scalar.sign_extend(b));
    let shift = (b < u64::from(8 * scalar.bytes())).then_some(b);
    Some(match op {
        Op::UConvert => a,
        Op::SConvert => signed_a as u64,
        Op::SNegate => a.wrapping_neg(),
        Op::Not => !a,
        Op::LogicalNot => (a == 0).into(),
        Op::IAdd => a.wrapping_add(b),
        Op::ISub => a.wrapping_sub(b),
        Op::IMul => a.wrapping_mul(b),
        Op::UDiv => a.checked_div(b)?,
        Op::UMod => a.checked_rem(b)?,
        Op::SDiv => signed_a.checked_div(signed_b)? as u64,
        Op::SRem => signed_a.checked_rem(signed_b)? as u64,
        Op::SMod => {
            signed_a.checked_rem(signed_b)?.checked_add(signed_b)?.checked_rem(signed_b)? as u64
        }
        Op::ShiftLeftLogical => a << shift?,
        Op::ShiftRightLogical => a >> shift?,
        Op::ShiftRightArithmetic => (signed_a >> shift?) as u64,
        Op::BitwiseAnd | Op::LogicalAnd => a & b,
        Op::BitwiseOr | Op::LogicalOr => a | b,
        Op::BitwiseXor => a ^ b,
        Op::IEqual | Op::LogicalEqual => (a == b).into(),
        Op::INotEqual | Op::LogicalNotEqual => (a != b).into(),
        Op::ULessThan => (a < b).into(),
        Op::ULessThanEqual => (a <= b).into(),
        Op::UGreaterThan => (a > b).into(),
        Op::UGreaterThanEqual => (a >= b).into(),
        Op::SLessThan => (signed_a < signed_b).into(),
        Op::SLessThanEqual => (signed_a <= signed_b).into(),
        Op::SGreaterThan => (signed_a > signed_b).into(),
        Op::SGreaterThanEqual => (signed_a >= signed_b).into(),
        _ => return None,
    })
}
