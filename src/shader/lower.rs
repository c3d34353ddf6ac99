//! Runs the loader's passes for one device.

use rspirv::spirv::{Op, Scope};

use super::images::Sampling;
use super::location::Locator;
use super::module::{Id, Module};
use super::passes::{self, Printing, Reports, Sizing};
use super::reflect::{self, Binding, Owner, Reflection};
use super::reserved::Reserved;
use super::types::Types;
use super::{Access, Interface, Location, PrintFormat, Problem, Shader, abi};
use crate::Result;

/// What lowering needs to know of a device.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Target {
    /// The driver itself discards accesses past the end of a binding.
    pub robust_bindings: bool,
    pub maximal_reconvergence: bool,
    pub cuts_long_loops: bool,
    pub fences_are_barriers: bool,
    pub extrema_are_not_atomic: bool,
    pub swaps_past_images: bool,
    /// It has 64-bit atomics, and pointers that are safe in divergent code.
    pub has_wide_mail: bool,
    /// An index past the end of its array is an error.
    pub is_checked: bool,
    /// For the validation layer's messages.
    pub keeps_source: bool,
}

/// A shader ready for the driver, with all its buffers in set 0, numbered from 0.
#[derive(Clone)]
pub(crate) struct Lowered {
    pub words: Vec<u32>,
    pub entry_point: String,
    /// As reflected, with the log before any of a grid loop's. Then the pattern state and the alarm if `uses_state`.
    pub bindings: Vec<BindingLayout>,
    /// With the words of `gridsync/pushed.glsl` at the end, if `is_pushed_to`.
    pub push_constant_bytes: u64,
    pub is_pushed_to: bool,
    /// The arrays and variables of one invocation.
    pub private_bytes: u64,
    pub uses_state: bool,
    /// It includes the header of any.
    pub has_patterns: bool,
    pub workgroup_width: u32,
    pub uses_subgroups: bool,
    pub capabilities: Vec<u32>,
    pub extensions: Vec<String>,
    /// Where it can fail an assertion or a check.
    pub sites: Vec<Location>,
    /// What it prints, by number. If there are any, it takes the device's log.
    pub formats: Vec<(u32, PrintFormat)>,
    /// Its push constants are not the user's to change, since it trusts them.
    pub is_built_in: bool,
    pub samplings: Vec<Sampling>,
    pub grid: SeenGrid,
    /// One of its workgroups can stand for several in turn.
    pub can_stride: bool,
}

/// Where the grid that a kernel sees comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SeenGrid {
    Dispatched,
    /// A binding holds its three counts, and the dispatch has as many workgroups in another shape.
    Folded,
    /// A binding ends with its size, and the dispatch has any number of workgroups.
    Strided,
}

impl Lowered {
    /// The form that takes one more binding, and does nothing if that holds zero.
    pub fn guarded(&self, interface: &Interface) -> Result<Self> {
        self.with_binding(interface, |module, entry, binding| {
            passes::add_guard(module, entry, binding);
            Ok(())
        })
    }

    /// The form that takes one more binding, which holds the three counts of the grid that it is to see.
    pub fn folded(&self, interface: &Interface) -> Result<Self> {
        let fold = |module: &mut _, entry, binding| {
            passes::fold_grid(module, entry, binding, interface.workgroup_size)
        };
        Ok(Self { grid: SeenGrid::Folded, ..self.with_binding(interface, fold)? })
    }

    /// The form that takes one more binding, whose last word is the size that it is to see along x.
    pub fn strided(&self, interface: &Interface, sizing: Sizing) -> Result<Self> {
        let mut strided = self.with_binding(interface, |module, entry, binding| {
            passes::stride_grid(module, entry, binding, interface.workgroup_size, sizing)
        })?;
        if !std::mem::replace(&mut strided.uses_state, true) {
            strided.bindings.extend([BindingLayout::BUFFER; passes::RESERVED_BINDINGS]);
        }
        Ok(Self { grid: SeenGrid::Strided, ..strided })
    }

    /// `add` is given the entry point and the new binding's number, which is the last before the pattern state.
    fn with_binding(
        &self,
        interface: &Interface,
        add: impl FnOnce(&mut Module, Id, u32) -> Result<(), Problem>,
    ) -> Result<Self> {
        let number =
            self.bindings.len() - if self.uses_state { passes::RESERVED_BINDINGS } else { 0 };
        let rewrite = || {
            let mut module = Module::parse(&self.words)?;
            let entry = reflect::entry_point(&module, Some(&self.entry_point))?;
            add(&mut module, entry.function, number as u32).map(|()| module.assemble())
        };
        let words = rewrite().map_err(|problem| problem.in_kernel(&interface.name))?;
        let mut changed = Self { words, ..self.clone() };
        changed.bindings.insert(number, BindingLayout::BUFFER);
        Ok(changed)
    }
}

/// What a binding takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Descriptor {
    Storage,
    Uniform,
    StorageImage,
    Texture,
    Sampler,
    /// A texture and a sampler in one.
    SampledImage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BindingLayout {
    pub descriptor: Descriptor,
    pub count: u32,
}

impl BindingLayout {
    pub const BUFFER: Self = Self { descriptor: Descriptor::Storage, count: 1 };
}

impl Shader {
    pub(crate) fn lower(&self, target: Target) -> Result<Lowered> {
        self.run_passes(target).map_err(|problem| problem.in_kernel(&self.interface().name))
    }

    fn run_passes(&self, target: Target) -> Result<Lowered, Problem> {
        let mut module = self.module.clone();
        module.keep_entry_point(self.entry.function, &self.entry.name);
        let Reflection { bindings, reserved: Reserved { state, pushed, is_declared, .. }, .. } =
            &self.reflection;
        let (mut reserved, mut push_constant_bytes) =
            (state.clone(), self.reflection.push_constant_bytes.next_multiple_of(4));
        if let Some(grid_loop) = &self.grid_loop {
            passes::remove_calls(&mut module, &grid_loop.unused);
            passes::write_state_functions(&mut module, &self.types, &grid_loop.state)?;
            if let Some(pushed) = pushed.filter(|_| target.has_wide_mail) {
                passes::widen_mail(&mut module, &self.types, pushed)?;
            }
        }
        if let Some(pushed) = *pushed {
            let types = Types::of(&module)?;
            passes::append_pushed_words(&mut module, &types, pushed, push_constant_bytes)?;
            push_constant_bytes += 4 * u64::from(abi::PUSHED_WORDS);
        }
        // Those passes add code that the rest must see.
        let types = &Types::of(&module)?;
        // Its own use of the fences needs no state.
        if !reserved.is_empty() || *is_declared && self.usage.has_device_fence {
            let scope = match &self.grid_loop {
                Some(grid_loop) => grid_loop.coherence(),
                None if self.usage.has_device_fence => Some(Scope::Device),
                None => (self.interface().kind == super::KernelKind::Channel)
                    .then_some(Scope::Workgroup),
            };
            if let Some(scope) = scope {
                passes::make_coherent(&mut module, types, &self.usage, bindings, scope)?;
            }
            if target.maximal_reconvergence {
                passes::reconverge_maximally(&mut module, self.entry.function);
            }
        }
        let mut reports = Reports::new(Locator::new(&module, &self.interface().name));
        let is_checked = target.is_checked && !self.is_built_in;
        if !self.unchecked || is_checked {
            passes::bound_accesses(
                &mut module,
                types,
                self.interface()
                    .workgroup_size
                    .iter()
                    .fold(1, |all, &axis| axis.saturating_mul(all)),
                target,
                is_checked.then_some(&mut reports),
            )?;
        }
        let (mut bindings, mut formats) = (bindings.clone(), Vec::new());
        if let Some(Printing { log, formats: printed }) =
            passes::write_printing(&mut module, types, &mut reports)?
        {
            let log = Binding {
                variables: vec![log],
                descriptor: Descriptor::Storage,
                count: 1,
                access: Access::Write,
                owner: Owner::Kernel,
            };
            bindings.insert(bindings.partition_point(|binding| binding.owner != Owner::Loop), log);
            formats = printed;
        }
        reserved.append(&mut reports.reserved);
        if target.extrema_are_not_atomic {
            passes::swap_for_extrema(&mut module)?;
        }
        if target.fences_are_barriers {
            passes::remove_fences(&mut module, types);
        }
        passes::shuffle_for_broadcasts(&mut module, types);
        if target.cuts_long_loops && self.usage.has_loop {
            reserved.push((
                abi::ALARM_BINDING,
                passes::detect_cut_loops(&mut module, self.entry.function),
            ));
        }
        passes::strip_stray_layout(&mut module)?;
        let bindings = passes::renumber_bindings(&mut module, &bindings, &reserved);
        if !target.keeps_source {
            module.forget_source();
        }
        Ok(Lowered {
            words: module.assemble(),
            entry_point: self.entry.name.clone(),
            bindings,
            push_constant_bytes,
            is_pushed_to: pushed.is_some(),
            sites: reports.sites,
            formats,
            is_built_in: self.is_built_in,
            samplings: self.reflection.samplings.clone(),
            grid: SeenGrid::Dispatched,
            can_stride: self.interface().shared_bytes == 0 && passes::can_stride(&self.module),
            uses_subgroups: module.uses_subgroups(),
            private_bytes: self.reflection.private_bytes,
            workgroup_width: self.interface().workgroup_size[0],
            has_patterns: *is_declared,
            uses_state: !reserved.is_empty(),
            capabilities: module
                .globals_of(Op::Capability)
                .map(|stated| stated.operands[0])
                .collect(),
            extensions: module.globals_of(Op::Extension).map(|stated| stated.string(0)).collect(),
        })
    }
}
