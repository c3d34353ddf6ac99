//! Keeps a kernel inside its own memory, which is what makes loading it safe.
//!
//! An index into anything of known length is clamped, unless it is sure to fit. An access past the end of a buffer must read
//! zero and write nothing, since a clamped write would spoil the last element. Most drivers can do
//! that themselves; for the rest each such access is put behind a branch. In checked mode, either is also reported.

use rspirv::spirv::{Capability, GlslStd450Op, Op, SelectionControl, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Reports;
use super::body::Body;
use super::ceilings::Ceilings;
use super::splits::{Splits, empty_loop_headers};
use crate::shader::lower::Target;
use crate::shader::module::{Id, Instruction, Module, string_operand};
use crate::shader::types::{Shape, Types};
use crate::shader::{Problem, Scalar, abi};

/// Refuses the ways in which GLSL can reach memory without an index that could be checked.
pub fn refuse_unbounded_access(module: &Module, warnings: &str) -> Result<(), Problem> {
    // Under `#extension all : warn`, a warning is the only trace of an extension.
    const INTRINSICS: &str = "GL_EXT_spirv_intrinsics";
    if warnings.contains(INTRINSICS)
        || module.globals_of(Op::SourceExtension).any(|used| used.string(0) == INTRINSICS)
    {
        return Err(Problem::NeedsUnchecked("SPIR-V intrinsics"));
    }
    for stated in module.globals_of(Op::Capability) {
        let feature = match Capability::from_u32(stated.operands[0]) {
            Some(Capability::PhysicalStorageBufferAddresses) => "pointers (buffer_reference)",
            Some(Capability::VariablePointers | Capability::VariablePointersStorageBuffer) => {
                "variable pointers"
            }
            Some(Capability::CooperativeMatrixKHR) => "cooperative matrices",
            _ => continue,
        };
        return Err(Problem::NeedsUnchecked(feature));
    }
    Ok(())
}

pub fn bound_accesses(
    module: &mut Module,
    types: &Types,
    invocations: u32,
    target: Target,
    mut reports: Option<&mut Reports<'_>>,
) -> Result<(), Problem> {
    let ceilings = &Ceilings::establish(module, types, invocations);
    for function in std::mem::take(&mut module.functions) {
        let function = empty_loop_headers(module, function);
        let rewriter = Rewriter {
            reports: reports.as_deref_mut(),
            site: Instruction::statement(Op::Nop, []),
            module,
            types,
            ceilings,
            target,
            body: Vec::with_capacity(function.len()),
            in_range: FxHashMap::default(),
            to_arrays: FxHashMap::default(),
            block: 0,
            splits: Splits::default(),
        };
        let function = rewriter.rewrite(function)?;
        module.functions.push(function);
    }
    Ok(())
}

struct Rewriter<'a, 'r> {
    reports: Option<&'a mut Reports<'r>>,
    /// It has the place of the instruction being rewritten.
    site: Instruction,
    module: &'a mut Module,
    types: &'a Types,
    ceilings: &'a Ceilings<'a>,
    target: Target,
    body: Vec<Instruction>,
    /// For each pointer into a runtime array or an image, the boolean that says it may be used.
    in_range: FxHashMap<Id, Id>,
    /// The operands of each chain that stops at a runtime array, as naga's do.
    to_arrays: FxHashMap<Id, Vec<Id>>,
    /// The label that the block being rewritten had.
    block: Id,
    splits: Splits,
}

impl Rewriter<'_, '_> {
    fn rewrite(mut self, function: Vec<Instruction>) -> Result<Vec<Instruction>, Problem> {
        let is_dead_end =
            |[first, next]: &&[Instruction; 2]| (first.op, next.op) == (Op::Label, Op::Unreachable);
        let dead_ends: FxHashSet<Id> =
            function.array_windows().filter(is_dead_end).map(|[label, _]| label.id).collect();
        let mut phis = Vec::new();
        for mut instruction in function {
            self.site.place = instruction.place;
            match instruction.op {
                Op::Label => self.block = instruction.id,
                // naga picks some matrices' columns by a switch that has no case for a bad index.
                Op::Switch if dead_ends.contains(&instruction.operands[1]) => {
                    instruction.operands[1] = instruction.operands[instruction.operands.len() - 1]
                }
                Op::Phi => phis.push(self.body.len()),
                Op::VectorExtractDynamic | Op::VectorInsertDynamic => {
                    self.clamp_component(&mut instruction)?
                }
                Op::ImageTexelPointer if self.target.swaps_past_images => {
                    self.bound_texel(&instruction)?
                }
                _ if instruction.is_access_chain() => self.bound_chain(&mut instruction)?,
                _ if self.in_range.is_empty() => {}
                _ => {
                    let ids = instruction.id_operands();
                    let conditions: Vec<Id> =
                        ids.iter().filter_map(|id| self.in_range.get(id).copied()).collect();
                    if let Some(condition) =
                        conditions.into_iter().reduce(|a, b| self.test(Op::LogicalAnd, a, b))
                    {
                        self.guard(instruction, condition);
                        continue;
                    }
                }
            }
            self.body.push(instruction);
        }
        phis.into_iter().for_each(|phi| self.splits.mend(&mut self.body[phi]));
        Ok(self.body)
    }

    fn clamp_component(&mut self, instruction: &mut Instruction) -> Result<(), Problem> {
        let vector = self.types.get(self.types.of_value(instruction.operands[0])?)?;
        if let (&Shape::Vector { len, .. }, Some(index)) =
            (&vector.shape, instruction.operands.last_mut())
        {
            *index = self.clamp(*index, len)?;
        }
        Ok(())
    }

    fn bound_texel(&mut self, pointer: &Instruction) -> Result<(), Problem> {
        let (variable, at) = (pointer.operands[0], pointer.operands[1]);
        let (image_type, at_type) = (self.types.pointee(variable)?.1, self.types.of_value(at)?);
        self.module.require(Op::Capability, [Capability::ImageQuery as u32]);
        let boolean = self.module.bool_type();
        let booleans = self.module.declare(Op::TypeVector, 0, [boolean, 2]);
        let mut code = Body::new(self.module);
        let image = code.value(Op::Load, image_type, [variable]);
        let size = code.value(Op::ImageQuerySize, at_type, [image]);
        let axes = code.value(Op::ULessThan, booleans, [at, size]);
        self.in_range.insert(pointer.id, code.value(Op::All, boolean, [axes]));
        self.body.extend(code.into_code());
        Ok(())
    }

    fn bound_chain(&mut self, chain: &mut Instruction) -> Result<(), Problem> {
        // The length is to be had only from the block, so the chain starts again there.
        if let Some(to_array) = self.to_arrays.get(&chain.operands[0]) {
            chain.operands.splice(..1, to_array.iter().copied());
        }
        if matches!(
            self.types.get(self.types.pointee(chain.id)?.1)?.shape,
            Shape::RuntimeArray { .. }
        ) {
            self.to_arrays.insert(chain.id, chain.operands.clone());
        }
        let base = chain.operands[0];
        let (class, mut ty) = self.types.pointee(base)?;
        let mut condition = self.in_range.get(&base).copied();
        // The struct that was last indexed, how many operands lead to it, and the member taken.
        let mut block = None;
        for position in 1..chain.operands.len() {
            let index = chain.operands[position];
            ty = match &self.types.get(ty)?.shape {
                Shape::Struct(members) => {
                    let member = self
                        .types
                        .constants
                        .bits(index)
                        .filter(|&member| member < members.len() as u64);
                    let member =
                        member.ok_or_else(|| Problem::invalid("a struct has no such member"))?;
                    block = Some((ty, position, member as u32));
                    members[member as usize]
                }
                &(Shape::Vector { of, len }
                | Shape::Matrix { of, len }
                | Shape::Array { of, len }) => {
                    chain.operands[position] = self.clamp(index, len)?;
                    of
                }
                // What a pointer reaches has no length.
                &Shape::RuntimeArray { of } if class == StorageClass::PhysicalStorageBuffer => of,
                &Shape::RuntimeArray { of }
                    if self.target.robust_bindings && self.reports.is_none() =>
                {
                    let start = block.map_or(Ok(0), |(block, ..)| {
                        self.types.get(block).map(|block| block.bytes)
                    })?;
                    chain.operands[position] =
                        self.keep_from_wrapping(index, start, self.types.stride(ty, of)?)?;
                    of
                }
                &Shape::RuntimeArray { of } => {
                    let (block, path, member) = block.ok_or_else(|| {
                        Problem::unsupported("a runtime array is reached outside its block")
                    })?;
                    let pointer = match path {
                        1 => base,
                        _ => {
                            let ty = self.module.declare(Op::TypePointer, 0, [class as u32, block]);
                            self.module.emit(
                                &mut self.body,
                                Op::AccessChain,
                                ty,
                                &chain.operands[..path],
                            )
                        }
                    };
                    condition = Some(self.is_within(index, pointer, member)?);
                    of
                }
                _ => return Err(Problem::invalid("an access chain has too many indices")),
            };
        }
        self.in_range.extend(condition.map(|condition| (chain.id, condition)));
        Ok(())
    }

    fn index_type(&self, index: Id) -> Result<(Id, Scalar), Problem> {
        let ty = self.types.of_value(index)?;
        let scalar = self
            .types
            .get(ty)?
            .scalar
            .ok_or_else(|| Problem::invalid("an index is not a scalar"))?;
        Ok((ty, scalar))
    }

    fn cannot_pass(&self, index: Id, last: u64) -> bool {
        self.ceilings.of(index).is_some_and(|ceiling| ceiling <= last)
    }

    fn clamp(&mut self, index: Id, len: u64) -> Result<Id, Problem> {
        let (ty, scalar) = self.index_type(index)?;
        // SPIR-V reads an index as signed, whatever its type.
        let last = len.saturating_sub(1).min(scalar.truncate(u64::MAX) >> 1);
        if self.cannot_pass(index, last) {
            return Ok(index);
        }
        let last = self.module.declare(Op::Constant, ty, scalar.literal(last));
        if self.reports.is_some() {
            let (is_within, len) =
                (self.test(Op::ULessThanEqual, index, last), self.module.uint(len as u32));
            self.report_unless(is_within, index, len)?;
        }
        Ok(self.least_of(ty, index, last))
    }

    /// Drivers check a byte offset of 32 bits, so a large index would come round to the start of the buffer.
    fn keep_from_wrapping(&mut self, index: Id, start: u64, stride: u64) -> Result<Id, Problem> {
        let ((ty, scalar), last) = (
            self.index_type(index)?,
            ((1u64 << 32).saturating_sub(start) / stride.max(1)).saturating_sub(1),
        );
        if scalar.bytes() < 4 || self.cannot_pass(index, last) {
            return Ok(index);
        }
        let last = self.module.declare(Op::Constant, ty, scalar.literal(last));
        Ok(self.least_of(ty, index, last))
    }

    fn least_of(&mut self, ty: Id, first: Id, second: Id) -> Id {
        let glsl = self.module.declare(Op::ExtInstImport, 0, string_operand("GLSL.std.450"));
        self.module.emit(
            &mut self.body,
            Op::ExtInst,
            ty,
            [glsl, GlslStd450Op::UMin as u32, first, second],
        )
    }

    /// Whether `index` is within the runtime array that is `member` of the block at `pointer`.
    fn is_within(&mut self, index: Id, pointer: Id, member: u32) -> Result<Id, Problem> {
        let uint = self.module.uint_type();
        let len = self.module.emit(&mut self.body, Op::ArrayLength, uint, [pointer, member]);
        let (compared, bound) = match self.index_type(index)?.1.bytes() {
            4 => (index, len),
            8 => {
                let wide = self.module.declare(Op::TypeInt, 0, [64, 0]);
                (index, self.module.emit(&mut self.body, Op::UConvert, wide, [len]))
            }
            _ => (self.module.emit(&mut self.body, Op::SConvert, uint, [index]), len),
        };
        let is_within = self.test(Op::ULessThan, compared, bound);
        self.report_unless(is_within, index, len).map(|()| is_within)
    }

    /// The library's own headers overrun arrays on purpose.
    fn report_unless(&mut self, is_within: Id, index: Id, len: Id) -> Result<(), Problem> {
        let (_, scalar) = self.index_type(index)?;
        let Some(reports) = self
            .reports
            .as_mut()
            .filter(|reports| !reports.locator.locate(&self.site).is_in_library())
        else {
            return Ok(());
        };
        let mut code = Body::new(self.module);
        let index = code.word(index, scalar);
        self.body.extend(code.into_code());
        let fault = (abi::FAULT_OUT_OF_BOUNDS, &self.site);
        self.body.push(reports.call(self.module, self.types, fault, is_within, [index, len])?);
        Ok(())
    }

    fn test(&mut self, op: Op, left: Id, right: Id) -> Id {
        let boolean = self.module.bool_type();
        self.module.emit(&mut self.body, op, boolean, [left, right])
    }

    /// Runs `access` only if `condition` holds. Otherwise its result is zero.
    fn guard(&mut self, access: Instruction, condition: Id) {
        let [taken, merge] = [(); 2].map(|()| self.module.fresh_id());
        let before = self.splits.go_on(self.block, merge);
        let (ty, result) = (access.ty, access.id);
        let value = if result == 0 { 0 } else { self.module.fresh_id() };
        self.body.extend([
            Instruction::statement(Op::SelectionMerge, [merge, SelectionControl::NONE.bits()]),
            Instruction::statement(Op::BranchConditional, [condition, taken, merge]),
            Instruction::new(Op::Label, 0, taken, []),
            Instruction { id: value, ..access },
            Instruction::statement(Op::Branch, [merge]),
            Instruction::new(Op::Label, 0, merge, []),
        ]);
        if result != 0 {
            // A shader that only loads and stores a narrow type has not yet asked to compute with it.
            let arithmetic = match self.types.get(ty).ok().and_then(|ty| ty.scalar) {
                Some(Scalar::U8 | Scalar::I8) => Capability::Int8,
                Some(Scalar::U16 | Scalar::I16) => Capability::Int16,
                Some(Scalar::F16) => Capability::Float16,
                _ => Capability::Shader,
            };
            self.module.require(Op::Capability, [arithmetic as u32]);
            let zero = self.module.declare(Op::ConstantNull, ty, []);
            self.body.push(Instruction::new(Op::Phi, ty, result, [value, taken, zero, before]));
        }
    }
}
