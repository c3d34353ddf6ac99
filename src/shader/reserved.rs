//! The blocks that the patterns' headers declare, and what they say about a kernel.

use rspirv::spirv::{BuiltIn, Decoration, Op};

use super::interface::{Access, KernelKind, Layout, Parameter, ParameterKind};
use super::module::Id;
use super::reflect::{Binding, Owner, Reflector};
use super::usage::Usage;
use super::{Descriptor, Problem, abi};

#[derive(Default)]
pub struct Reserved {
    /// Whether the kernel includes a pattern's header, even one that leaves the state unused.
    pub is_declared: bool,
    /// The pattern state and alarm, by reserved binding, where the code uses them.
    pub state: Vec<(u32, Id)>,
    pub pushed: Option<Id>,
    /// The words of each flag and the mark of each channel, by set and binding.
    flags: Vec<((u32, u32), Id)>,
    /// A grid loop's buffers, by reserved binding.
    of_loop: Vec<(u32, Id)>,
}

fn is_taken(set: u32) -> Problem {
    Problem::unsupported(format!("set {set} is reserved for gridsync's patterns"))
}

impl Reserved {
    /// Takes note of a block in a reserved set, which must be as a header declares it.
    pub fn add(
        &mut self,
        (set, binding): (u32, u32),
        variable: Id,
        layout: Option<Layout>,
        access: Option<Access>,
    ) -> Result<(), Problem> {
        let is_used = access.is_some();
        self.is_declared = true;
        // No number of words means an array of them as long as the buffer.
        let has_words = |words: Option<u32>| {
            layout.as_ref().is_some_and(|layout| {
                layout.fixed_bytes == 4 * u64::from(words.unwrap_or(0))
                    && layout.elements.map(|elements| elements.stride)
                        == words.is_none().then_some(4)
            })
        };
        match binding {
            _ if set != abi::RESERVED_SET && has_words(None) => {
                self.flags.push(((set, binding), variable))
            }
            _ if set != abi::RESERVED_SET => return Err(is_taken(set)),
            abi::STATE_BINDING | abi::GRID_BINDING | abi::TICKET_BINDING
                if has_words(Some(abi::STATE_WORDS)) =>
            {
                self.state.extend(is_used.then_some((binding, variable)))
            }
            abi::ALARM_BINDING if has_words(Some(abi::ALARM_WORDS)) => {
                self.state.extend(is_used.then_some((binding, variable)))
            }
            abi::PUSHED_BINDING
                if has_words(None) && self.pushed.is_none() && access != Some(Access::Write) =>
            {
                self.pushed = is_used.then_some(variable)
            }
            abi::SAVED_BINDING | abi::MAIL_BINDING if has_words(None) => {
                self.of_loop.push((binding, variable))
            }
            abi::CONTROL_BINDING if has_words(Some(abi::CONTROL_WORDS)) => {
                self.of_loop.push((binding, variable))
            }
            _ => return Err(is_taken(set)),
        }
        Ok(())
    }

    /// Turns the parameters that have flags into what they are, and appends the bindings that take no argument.
    pub fn add_bindings(
        &mut self,
        usage: &Usage,
        parameters: &mut [Parameter],
        bindings: &mut Vec<Binding>,
    ) -> Result<(), Problem> {
        let hidden = |variable, access, owner| Binding {
            variables: vec![variable],
            descriptor: Descriptor::Storage,
            count: 1,
            access,
            owner,
        };
        self.flags.sort_by_key(|&((_, binding), _)| binding);
        for &((set, binding), words) in &self.flags {
            let payload = ParameterKind::Storage { set: 0, binding };
            let at = parameters
                .iter()
                .position(|parameter| parameter.kind == payload)
                .ok_or_else(|| is_taken(set))?;
            let mut descriptors = 0;
            let payload = bindings.iter_mut().find(|binding| {
                descriptors += binding.count as usize;
                descriptors > at
            });
            payload.filter(|payload| payload.count == 1).ok_or_else(|| is_taken(set))?.owner =
                Owner::Flag;

            let parameter = &mut parameters[at];
            if set == abi::CHANNEL_SET {
                if usage.access(words).is_some() {
                    return Err(is_taken(set));
                }
                parameter.kind = ParameterKind::Channel { binding };
                continue;
            }
            parameter.access = parameter.access.max(usage.access(words).unwrap_or(Access::Read));
            parameter.kind = ParameterKind::Flag { binding };
            bindings.push(hidden(words, parameter.access, Owner::Flag));
        }

        self.of_loop.sort_unstable();
        let expected = [abi::SAVED_BINDING, abi::MAIL_BINDING, abi::CONTROL_BINDING];
        if !self.of_loop.is_empty()
            && !self.of_loop.iter().map(|&(binding, _)| binding).eq(expected)
        {
            return Err(is_taken(abi::RESERVED_SET));
        }
        bindings.extend(
            self.of_loop.iter().map(|&(_, variable)| hidden(variable, Access::Write, Owner::Loop)),
        );
        Ok(())
    }

    pub fn kind(&self, reflector: &Reflector<'_>) -> Result<KernelKind, Problem> {
        let uses = |wanted| self.state.iter().any(|&(binding, _)| binding == wanted);
        let channels = self.flags.iter().filter(|((set, _), _)| *set == abi::CHANNEL_SET).count();
        match (
            uses(abi::GRID_BINDING),
            uses(abi::TICKET_BINDING),
            channels,
            !self.of_loop.is_empty(),
        ) {
            (false, false, 0, false) => Ok(KernelKind::Plain),
            (true, false, 0, false) => refuse_launch_ids(
                reflector,
                KernelKind::GridBarrier,
                "gs_grid_rank() and gs_grid_size()",
            ),
            (false, true, 0, false) => {
                refuse_launch_ids(reflector, KernelKind::Tickets, "gs_ticket() and gs_tickets()")
            }
            (false, true, 1, false) => {
                refuse_launch_ids(reflector, KernelKind::Channel, "the item and gs_items()")
            }
            (false, false, 0, true) if self.flags.is_empty() => Ok(KernelKind::GridLoop),
            (false, false, 0, true) => Err(Problem::unsupported("a grid loop cannot take a flag")),
            _ => Err(Problem::unsupported(
                "it may have only one of a grid barrier, tickets, a channel and a grid loop",
            )),
        }
    }
}

/// These kinds number workgroups for themselves, so one that divided its work by the launch's ids would skip some.
fn refuse_launch_ids(
    reflector: &Reflector<'_>,
    kind: KernelKind,
    instead: &str,
) -> Result<KernelKind, Problem> {
    let Reflector { module, types, usage } = reflector;
    for variable in
        module.globals_of(Op::Variable).filter(|variable| usage.access(variable.id).is_some())
    {
        let name = match types
            .annotations
            .get(variable.id, Decoration::BuiltIn)
            .and_then(BuiltIn::from_u32)
        {
            Some(BuiltIn::WorkgroupId) => "gl_WorkGroupID",
            Some(BuiltIn::GlobalInvocationId) => "gl_GlobalInvocationID",
            Some(BuiltIn::NumWorkgroups) => "gl_NumWorkGroups (as the last-workgroup patterns do)",
            _ => continue,
        };
        return Err(Problem::unsupported(format!(
            "it has {kind} and reads {name}, so it could skip work; use {instead}"
        )));
    }
    Ok(kind)
}
