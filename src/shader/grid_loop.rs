//! Reads a grid loop's shape out of its module, by the names that `gridsync/grid_loop.glsl` gives things.

use rspirv::spirv::{Capability, Op, Scope};

use super::interface::Access;
use super::module::{Id, Module};
use super::reflect::{Owner, Reflection};
use super::tile_state::TileState;
use super::types::Types;
use super::usage::Usage;
use super::{ConstantKey, Number, Problem, abi};

/// A set of phases.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Phases(pub u32);

impl Phases {
    pub fn contains(self, phase: u32) -> bool {
        self.0 >> phase & 1 == 1
    }
}

/// What a loop's forms need to know of a device.
#[derive(Clone, Copy, Debug)]
pub struct LoopTarget {
    pub narrowest_subgroup: u32,
    pub miscounts_partial_subgroups: bool,
    pub loses_early_lanes: bool,
    pub is_slow_to_compile: bool,
}

/// What one of a loop's pipelines does. Each has its own, so that it loads only what it uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoopForm {
    SplitPhase(u32),
    /// Whichever stage it is told.
    Stages,
    Resident,
}

/// What the host must know to run a loop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LoopShape {
    pub phases: u32,
    pub mailbox_words: u32,
    /// All-reduces and barriers.
    pub exchanges: u32,
    pub with_totals: Phases,
    pub can_stop: bool,
    /// The saved state of one tile.
    pub state_words: u64,
}

pub struct GridLoop {
    pub shape: LoopShape,
    pub state: TileState,
    /// The functions of `main` that this form never calls.
    pub unused: Vec<Id>,
    has_device_fence: bool,
    phases_write_buffers: bool,
}

/// The id of one of the header's functions or constants.
pub fn find(types: &Types, name: &str) -> Result<Id, Problem> {
    let mut found = types.annotations.named(name);
    found.next().filter(|_| found.next().is_none()).ok_or_else(|| {
        Problem::unsupported(format!(
            "a grid loop needs exactly one `{name}`, so its SPIR-V must keep its names and functions"
        ))
    })
}

impl GridLoop {
    pub fn of(module: &Module, types: &Types, reflection: &Reflection) -> Result<Self, Problem> {
        let constant = |name| {
            let bits = types.constants.bits(find(types, name)?);
            bits.map(|bits| bits as u32)
                .ok_or_else(|| Problem::unsupported(format!("`{name}` cannot be worked out")))
        };
        let usage_of = |name| Ok::<_, Problem>(Usage::of(module, types, find(types, name)?));
        let [begin, phase, end] =
            [usage_of("gs_begin")?, usage_of("gs_phase")?, usage_of("gs_end")?];
        let threads = reflection
            .interface
            .workgroup_size
            .iter()
            .fold(1u32, |all, &axis| all.saturating_mul(axis));
        let runners = [
            find(types, "gs_run_split_phase")?,
            find(types, "gs_run_stage")?,
            find(types, "gs_run_resident")?,
        ];
        let initialisers = Usage::apart_from(module, types, find(types, "main")?, &runners);
        let setters = [
            Some(&begin),
            can_go_stale(&initialisers, types, reflection, module).then_some(&initialisers),
        ];
        let state = TileState::of(
            module,
            types,
            &setters.into_iter().flatten().collect::<Vec<_>>(),
            &phase,
            threads,
        )?;
        let shape = LoopShape {
            phases: constant("gs_phases")?,
            mailbox_words: constant("gs_mailbox_words")?,
            exchanges: constant("gs_exchanges")?,
            with_totals: Phases(constant("gs_phases_with_totals")?),
            can_stop: constant("gs_can_stop")? != 0,
            state_words: state.rows.saturating_mul(threads.into()),
        };
        let with_barriers = constant("gs_phases_with_barriers")?;
        let highest_named = (shape.with_totals.0 | with_barriers).checked_ilog2().unwrap_or(0);
        check(shape, highest_named.max(constant("gs_phases_too_large")?))?;

        let own = reflection.bindings.iter().filter(|binding| binding.owner == Owner::Kernel);
        let writes_binding = own
            .flat_map(|binding| &binding.variables)
            .any(|&block| phase.access(block) == Some(Access::Write));
        let form = constant("gs_form")?;
        let is_used =
            [form < abi::FORM_STAGES, form == abi::FORM_STAGES, form == abi::FORM_RESIDENT];
        let unused = runners
            .into_iter()
            .zip(is_used)
            .filter(|(_, is_used)| !is_used)
            .map(|(runner, _)| runner);
        Ok(Self {
            shape,
            state,
            unused: unused.collect(),
            has_device_fence: [begin, phase, end].iter().any(|usage| usage.has_device_fence)
                || (with_barriers != 0 && form == abi::FORM_RESIDENT),
            phases_write_buffers: writes_binding || has_pointers(module),
        })
    }

    /// The header's specialisation constants, for one form.
    pub fn constants(
        &self,
        form: LoopForm,
        [x, y, z]: [u32; 3],
        target: LoopTarget,
    ) -> [(ConstantKey, Number); 6] {
        let form = match form {
            LoopForm::SplitPhase(phase) => phase,
            LoopForm::Stages => abi::FORM_STAGES,
            LoopForm::Resident => abi::FORM_RESIDENT,
        };
        let rows = y.saturating_mul(z);
        let shuns_subgroups =
            target.miscounts_partial_subgroups && !x.is_multiple_of(target.narrowest_subgroup);
        let narrowest = if shuns_subgroups { 1 } else { target.narrowest_subgroup };
        [
            ("gs_form".into(), form.into()),
            ("gs_threads".into(), x.saturating_mul(rows).into()),
            // Some drivers start a new subgroup with each row.
            ("gs_most_subgroups".into(), x.div_ceil(narrowest).saturating_mul(rows).into()),
            ("gs_shuns_subgroups".into(), shuns_subgroups.into()),
            ("gs_polls_together".into(), target.loses_early_lanes.into()),
            ("gs_phases_write_buffers".into(), self.phases_write_buffers.into()),
        ]
    }

    /// How far buffer accesses must be coherent for a resident phase to see what a split one would.
    pub fn coherence(&self) -> Option<Scope> {
        match self.has_device_fence {
            true => Some(Scope::Device),
            false => self.phases_write_buffers.then_some(Scope::Workgroup),
        }
    }
}

/// Whether the initialisers of globals read something that the loop changes, so that they would not
/// give the same again in a later dispatch.
fn can_go_stale(
    initialisers: &Usage,
    types: &Types,
    reflection: &Reflection,
    module: &Module,
) -> bool {
    let written = reflection
        .bindings
        .iter()
        .filter(|binding| binding.owner == Owner::Kernel && binding.access == Access::Write);
    let mut of_step =
        ["gs_step", "gs_step_in_run"].into_iter().flat_map(|name| types.annotations.named(name));
    written
        .flat_map(|binding| &binding.variables)
        .any(|&block| initialisers.access(block).is_some())
        || of_step.any(|function| initialisers.calls(function))
        || has_pointers(module)
}

/// What is done through one cannot be traced.
fn has_pointers(module: &Module) -> bool {
    module
        .globals_of(Op::Capability)
        .any(|stated| stated.operands[0] == Capability::PhysicalStorageBufferAddresses as u32)
}

fn check(shape: LoopShape, highest_named: u32) -> Result<(), Problem> {
    let reason = if !(1..=abi::MAX_PHASES).contains(&shape.phases) {
        format!("GS_PHASES is {}, but must be from 1 to {}", shape.phases, abi::MAX_PHASES)
    } else if shape.exchanges > abi::MAX_EXCHANGES {
        format!(
            "GS_EXCHANGES lists {}, but may list {} at most",
            shape.exchanges,
            abi::MAX_EXCHANGES
        )
    } else if highest_named >= shape.phases {
        format!(
            "GS_EXCHANGES names phase {} or above, but the last is {}",
            highest_named,
            shape.phases - 1
        )
    } else {
        return Ok(());
    };
    Err(Problem::Unsupported(reason))
}
