//! Draws a graph's schedule in Graphviz's DOT language.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Graph;
use super::layout::Layout;
use super::script::Part;
use super::section::Step;
use crate::Result;
use crate::engine::{Command, Decision, Groups};
use crate::schedule::{Hazard, hazards_between};

impl Graph {
    /// Its schedule, for Graphviz's `dot`: each level's commands, and between levels, a barrier with
    /// the buffers that caused it. Dashed commands can be skipped. A while node shows one iteration.
    pub fn to_dot(&self) -> Result<String> {
        let mut built = self.built.lock();
        let layout = self.layout(&mut built.layout)?;
        let mut names = vec![None; self.tape.entries.len()];
        for (name, &index) in &self.tape.node_names {
            names[self.tape.nodes[index].entries.clone()].fill(Some(&**name));
        }
        let mut drawing = Drawing {
            graph: self,
            layout,
            names,
            buffers: FxHashMap::default(),
            text: String::new(),
            shapes: 0,
            ends: Vec::new(),
        };
        drawing.parts(&layout.parts);
        Ok(format!("digraph gridsync {{\n  node [shape=box];\n{}}}\n", drawing.text))
    }
}

struct Drawing<'a> {
    graph: &'a Graph,
    layout: &'a Layout,
    /// For each entry, the name of its node.
    names: Vec<Option<&'a str>>,
    /// Numbered as they are first mentioned.
    buffers: FxHashMap<usize, usize>,
    text: String,
    shapes: usize,
    /// The shapes that the next ones follow.
    ends: Vec<usize>,
}

const BARRIER: &str = "shape=octagon, style=filled, fillcolor=lightgrey";
const DECISION: &str = "shape=diamond";

impl Drawing<'_> {
    fn parts(&mut self, parts: &[Part]) {
        for (index, part) in parts.iter().enumerate() {
            if index > 0 {
                self.after_all(&["barrier".into(), "end of section".into()], BARRIER);
            }
            self.part(part);
        }
    }

    fn part(&mut self, part: &Part) {
        match part {
            &Part::Section(index) => {
                let levels: Vec<Vec<&Step>> = self.layout.sections[index].levels().collect();
                for (number, level) in levels.iter().enumerate() {
                    if number > 0 {
                        self.barrier(&levels[number - 1], level);
                    }
                    self.ends = level.iter().map(|step| self.step(step)).collect();
                }
            }
            Part::Task(task) => {
                self.after_all(&["grid loop".into(), task.name.clone()], "shape=box3d");
            }
            Part::If(parts) => {
                let decision = self.after_all(&["if".into()], DECISION);
                self.part(&parts[1]);
                self.ends.push(decision);
            }
            Part::While(looping) => {
                let first = self.after_all(&["do".into()], DECISION);
                self.parts(&looping.rounds[0]);
                let last = self.after_all(
                    &["while".into(), format!("at most {} times", looping.limit)],
                    DECISION,
                );
                self.text += &format!("  n{last} -> n{first} [constraint=false];\n");
            }
        }
    }

    fn step(&mut self, step: &Step) -> usize {
        let entry = step.source.map(|(_, at)| at);
        let mut lines: Vec<String> =
            entry.and_then(|at| self.names[at]).map(str::to_owned).into_iter().collect();
        lines.extend(match &*step.command {
            Command::Dispatch(dispatch) => {
                let name = dispatch.program.interface.name.clone();
                match &dispatch.groups {
                    Groups::Direct([x, y, z]) if !dispatch.program.is_strided() => {
                        [name, format!("{x} x {y} x {z}")]
                    }
                    Groups::Direct(_) | Groups::Indirect => [name, "indirect".into()],
                    Groups::Deciding(Decision::Size(launched)) => {
                        ["size of".into(), launched.interface.name.clone()]
                    }
                    Groups::Deciding(Decision::Branch) => ["if".into(), "else".into()],
                }
            }
            copy => [
                if matches!(copy, Command::Clear(_)) { "clear" } else { "copy" }.into(),
                format!(
                    "{} bytes",
                    copy.regions().map(|(region, _)| region.bytes).max().unwrap_or(0)
                ),
            ],
        });
        let is_gated = entry.is_some_and(|at| self.graph.tape.entries[at].gate.is_some());
        self.shape(&lines, if is_gated { "style=dashed" } else { "style=solid" })
    }

    fn barrier(&mut self, before: &[&Step], after: &[&Step]) {
        let mut causes = BTreeSet::new();
        for (command, index, hazard) in hazards_between(
            before.iter().map(|step| &*step.command),
            after.iter().map(|step| &*step.command),
        ) {
            let Some((region, _)) = command.regions().nth(index) else { continue };
            let next = self.buffers.len() + 1;
            let buffer = *self.buffers.entry(Arc::as_ptr(&region.block).addr()).or_insert(next);
            causes.insert((buffer, parameter_name(command, index), hazard));
        }
        let mut lines = vec!["barrier".to_owned()];
        lines.extend(causes.iter().map(|(buffer, name, hazard)| {
            let hazard = match hazard {
                Hazard::ReadAfterWrite => "read after write",
                Hazard::WriteAfterRead => "write after read",
                Hazard::WriteAfterWrite => "write after write",
            };
            format!(
                "buffer {buffer}{}: {hazard}",
                name.map_or(String::new(), |name| format!(" ({name})"))
            )
        }));
        if causes.is_empty() {
            lines.push("an event".into());
        }
        self.after_all(&lines, BARRIER);
    }

    /// Draws a shape that all later ones follow.
    fn after_all(&mut self, lines: &[String], attributes: &str) -> usize {
        let shape = self.shape(lines, attributes);
        self.ends = vec![shape];
        shape
    }

    fn shape(&mut self, lines: &[String], attributes: &str) -> usize {
        self.shapes += 1;
        let label = lines.iter().map(|line| escape(line)).collect::<Vec<_>>().join("\\n");
        self.text += &format!("  n{} [label=\"{label}\", {attributes}];\n", self.shapes);
        self.text.extend(self.ends.iter().map(|end| format!("  n{end} -> n{};\n", self.shapes)));
        self.shapes
    }
}

/// The name of the block that a dispatch binds one of its uses to.
fn parameter_name(command: &Command, index: usize) -> Option<&str> {
    let Command::Dispatch(dispatch) = command else { return None };
    let parameters = dispatch.program.interface.parameters.iter();
    Some(&parameters.filter(|parameter| parameter.kind.binds_memory()).nth(index)?.name)
}

/// Within a label, Graphviz reads backslashes as commands and `&` as the start of an entity.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        match character {
            '"' | '\\' => escaped.extend(['\\', character]),
            '&' => escaped += "&amp;",
            '\n' => escaped += "\\n",
            _ if character.is_control() => escaped.push(char::REPLACEMENT_CHARACTER),
            _ => escaped.push(character),
        }
    }
    escaped
}
