//! Named nodes, and changing them between replays.

use std::mem::discriminant;
use std::sync::Arc;

use super::control::check_loops_around;
use super::lower::with_constant;
use super::section::Change;
use super::{Built, Graph};
use crate::engine::Command;
use crate::kernel::Bound;
use crate::stream::{Action, Entry, Node, Scope, Tape};
use crate::{Arg, Error, Result, Stream};

impl Stream {
    /// Makes the calls, on any stream. In a [capture](crate::Device::capture) they become a node, which
    /// [`Graph::set`] and [`Graph::update`] can change. Nodes have different names, and do not nest.
    pub fn node(&self, name: &str, calls: impl FnOnce() -> Result<()>) -> Result<()> {
        let begin = |tape: &mut Tape| match tape.scope.is_in_node {
            true => Err(Error::NotCapturable { what: "a node within a node or an update" }),
            false if tape.node_names.contains_key(name) => {
                Err(node_error(name, "the name is taken".into()))
            }
            false => Ok(tape.entries.len()),
        };
        let Some(start) = Tape::with(begin).transpose()? else { return calls() };
        Tape::within(|scope| scope.is_in_node = true, calls)?;
        Tape::with(|tape| {
            tape.node_names.insert(name.to_owned(), tape.nodes.len());
            tape.nodes.push(Node { entries: start..tape.entries.len(), scope: tape.scope.clone() });
        });
        Ok(())
    }
}

fn node_error(node: &str, reason: String) -> Error {
    Error::Node { node: node.to_owned(), reason }
}

impl Graph {
    /// Changes a push constant, in each launch of a [node](Stream::node) whose kernel has one of that name.
    ///
    /// Replays that are already queued stay as they were. After an error, so does the graph.
    pub fn set<'a>(
        &mut self,
        node: &str,
        parameter: &str,
        value: impl Into<Arg<'a>>,
    ) -> Result<()> {
        let (index, value) = (self.find(node)?, value.into());
        let mut entries = self.tape.entries[self.tape.nodes[index].entries.clone()].to_vec();
        let mut is_found = false;
        for entry in &mut entries {
            let Action::Command(command) = &mut entry.action else { continue };
            let Command::Dispatch(dispatch) = &**command else { continue };
            if dispatch.program.lowered.is_built_in {
                continue;
            } else if let Some((offset, bytes)) =
                Bound::constant(&dispatch.program, parameter, &value)?
            {
                *command = Arc::new(Command::Dispatch(with_constant(dispatch, offset, bytes)));
                is_found = true;
            }
        }
        if !is_found {
            return Err(node_error(
                node,
                format!(
                    "none of its launches has a push constant `{parameter}`; to change a buffer, use `update`"
                ),
            ));
        }
        self.replace(index, entries);
        Ok(())
    }

    /// Replaces a [node](Stream::node) with the calls that `calls` makes, which are captured as its own were.
    /// They may differ in anything: values, buffers, grids, kernels or their number.
    ///
    /// Replays that are already queued stay as they were. After an error, so does the graph.
    pub fn update(&mut self, node: &str, calls: impl FnOnce() -> Result<()>) -> Result<()> {
        let index = self.find(node)?;
        let Node { entries: old, scope } = &self.tape.nodes[index];
        let scope = Scope { is_in_node: true, ..scope.clone() };
        let may_be_in_loop = scope.is_conditional;
        let Tape { entries, awaited, .. } = Tape::of(self.stream.device(), scope, calls)?;
        if may_be_in_loop {
            check_loops_around(&self.tape.entries, old.clone(), &entries)?;
        }
        Tape::check_len(self.tape.entries.len() - old.len() + entries.len())?;
        self.follow(&awaited)?;
        self.replace(index, entries);
        Ok(())
    }

    fn find(&self, node: &str) -> Result<usize> {
        self.tape
            .node_names
            .get(node)
            .copied()
            .ok_or_else(|| node_error(node, "the graph has no node of that name".into()))
    }

    fn replace(&mut self, index: usize, entries: Vec<Entry>) {
        let (old, built) = (self.tape.nodes[index].entries.clone(), self.built.get_mut());
        let kind = |entry: &Entry| (discriminant(&entry.action), entry.stream);
        let tape = &self.tape.entries;
        let is_alike = tape[old.clone()].iter().map(kind).eq(entries.iter().map(kind));
        let in_place = built.layout.as_mut().filter(|_| is_alike).map(|layout| {
            let mut changed = old.clone().zip(&entries).filter(|(at, entry)| !tape[*at].is(entry));
            changed.try_fold(Change::Values, |most, (at, entry)| match most {
                Change::Hazards => Ok(most),
                _ => Tape::paused(|| layout.replace(&self.stream, at, entry))
                    .map(|change| change.max(most)),
            })
        });
        // What cannot be done in place is done afresh by the next replay, which reports any error that lasts.
        match in_place {
            Some(Ok(Change::Values)) => built.script = None,
            Some(Ok(Change::Buffers)) => (built.script, built.uses) = (None, None),
            _ => *built = Built::default(),
        }

        let end = old.start + entries.len();
        if end != old.end {
            for Node { entries, .. } in &mut self.tape.nodes[index + 1..] {
                *entries = entries.start - old.end + end..entries.end - old.end + end;
            }
        }
        self.tape.nodes[index].entries.end = end;
        self.tape.entries.splice(old, entries);
    }
}
