//! Lets any kernel fail its launch from a line of its source, whether or not it includes a pattern.

use rspirv::spirv::{BuiltIn, Capability, MemoryModel, Op, Scope};

use super::body::{Body, add_function};
use super::built_ins::Input;
use crate::shader::location::Locator;
use crate::shader::module::{Id, Instruction, Module};
use crate::shader::types::Types;
use crate::shader::{Location, Problem, abi};

/// A fault's detail has room for this many.
const MAX_SITES: usize = 1 << (32 - abi::FAULT_DETAIL_SHIFT);

pub struct Reports<'a> {
    pub locator: Locator<'a>,
    /// A fault's detail is an index into these.
    pub sites: Vec<Location>,
    /// The state and the alarm, once there are any sites.
    pub reserved: Vec<(u32, Id)>,
    function: Option<Id>,
}

/// The scope and semantics of a relaxed atomic that every workgroup observes.
pub fn relaxed(module: &mut Module) -> [Id; 2] {
    if module
        .globals_of(Op::MemoryModel)
        .any(|stated| stated.operands[1] == MemoryModel::Vulkan as u32)
    {
        module.require(Op::Capability, [Capability::VulkanMemoryModelDeviceScope as u32]);
    }
    [Scope::Device as u32, 0].map(|value| module.uint(value))
}

impl<'a> Reports<'a> {
    pub fn new(locator: Locator<'a>) -> Self {
        Self { locator, sites: Vec::new(), reserved: Vec::new(), function: None }
    }

    /// A call that reports the fault `code` at the line of `site`, unless `is_well`. `values` are unsigned.
    pub fn call(
        &mut self,
        module: &mut Module,
        types: &Types,
        (code, site): (u32, &Instruction),
        is_well: Id,
        values: [Id; 2],
    ) -> Result<Instruction, Problem> {
        let function = match self.function {
            Some(function) => function,
            None => {
                let state =
                    module.define_words(abi::STATE_WORDS, abi::RESERVED_SET, abi::STATE_BINDING);
                let alarm =
                    module.define_words(abi::ALARM_WORDS, abi::RESERVED_SET, abi::ALARM_BINDING);
                self.reserved = vec![(abi::STATE_BINDING, state), (abi::ALARM_BINDING, alarm)];
                *self.function.insert(write_fault_function(module, types, [state, alarm])?)
            }
        };
        let location = self.locator.locate(site);
        if self.sites.last() != Some(&location) {
            self.sites.push(location);
        }
        let detail = (self.sites.len() - 1).min(MAX_SITES - 1) as u32;
        let (fault, void) = (
            module.uint(code | detail << abi::FAULT_DETAIL_SHIFT),
            module.declare(Op::TypeVoid, 0, []),
        );
        Ok(Instruction::new(
            Op::FunctionCall,
            void,
            module.fresh_id(),
            [function, is_well, fault, values[0], values[1]],
        ))
    }
}

/// Adds `void report(bool is_well, uint fault, uint value, uint bound)`. It is as `gs_fault`, except that the first
/// to come also leaves its invocation.
pub fn write_fault_function(
    module: &mut Module,
    types: &Types,
    [state, alarm]: [Id; 2],
) -> Result<Id, Problem> {
    let (uint, boolean, [scope, semantics]) =
        (module.uint_type(), module.bool_type(), relaxed(module));
    let invocation = Input::of(module, types, BuiltIn::GlobalInvocationId)?;
    let [zero, one] = [0, 1].map(|value| module.uint(value));
    let store = |body: &mut Body<'_>, buffer, word, value| {
        let word = body.module.uint(word);
        let at = body.word_of(buffer, &[word]);
        body.statement(Op::AtomicStore, [at, scope, semantics, value]);
    };
    Ok(add_function(module, [boolean, uint, uint, uint], |body, [is_well, fault, value, bound]| {
        let is_ill = body.value(Op::LogicalNot, boolean, [is_well]);
        body.when(is_ill, |body| {
            let word = body.module.uint(abi::STATE_FAULT);
            let at = body.word_of(state, &[word]);
            let earlier = body.value(
                Op::AtomicCompareExchange,
                uint,
                [at, scope, semantics, semantics, fault, zero],
            );
            let is_first = body.value(Op::IEqual, boolean, [earlier, zero]);
            body.when(is_first, |body| {
                for (axis, along) in (0..).zip(invocation.load(body)) {
                    store(body, state, abi::STATE_INVOCATION + axis, along);
                }
                store(body, state, abi::STATE_FAULT_VALUE, value);
                store(body, state, abi::STATE_FAULT_BOUND, bound);
                store(body, alarm, abi::ALARM_INSPECT_STATE, one);
            });
        });
    }))
}
