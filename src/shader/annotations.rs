//! A module's names and decorations, by what they describe.

use rspirv::spirv::{Decoration, Op};
use rustc_hash::FxHashMap;

use super::module::{Id, Module};

/// An id, or one member of a struct type.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Subject(Id, Option<u32>);

impl From<Id> for Subject {
    fn from(id: Id) -> Self {
        Self(id, None)
    }
}

impl From<(Id, usize)> for Subject {
    fn from((id, member): (Id, usize)) -> Self {
        Self(id, Some(member as u32))
    }
}

#[derive(Default)]
pub struct Annotations {
    names: FxHashMap<Subject, String>,
    decorations: FxHashMap<(Subject, u32), u32>,
}

impl Annotations {
    pub fn of(module: &Module) -> Self {
        let mut found = Self::default();
        for instruction in &module.globals {
            let operands = &instruction.operands;
            let (subject, next) = match instruction.op {
                Op::Name | Op::Decorate => (Subject(operands[0], None), 1),
                Op::MemberName | Op::MemberDecorate => (Subject(operands[0], Some(operands[1])), 2),
                _ => continue,
            };
            if matches!(instruction.op, Op::Name | Op::MemberName) {
                found.names.insert(subject, instruction.string(next));
            } else {
                let value = operands.get(next + 1).copied().unwrap_or(0);
                found.decorations.insert((subject, operands[next]), value);
            }
        }
        found
    }

    pub fn name(&self, subject: impl Into<Subject>) -> Option<&str> {
        self.names.get(&subject.into()).map(String::as_str).filter(|name| !name.is_empty())
    }

    /// What has this name in GLSL, where a function's is followed by its signature.
    pub fn named(&self, wanted: &str) -> impl Iterator<Item = Id> {
        let is_wanted = move |name: &str| name.split('(').next() == Some(wanted);
        let found =
            self.names.iter().filter(move |(subject, name)| subject.1.is_none() && is_wanted(name));
        found.map(|(subject, _)| subject.0)
    }

    /// The decoration's first operand, or zero if it has none.
    pub fn get(&self, subject: impl Into<Subject>, decoration: Decoration) -> Option<u32> {
        self.decorations.get(&(subject.into(), decoration as u32)).copied()
    }

    pub fn has(&self, subject: impl Into<Subject>, decoration: Decoration) -> bool {
        self.get(subject, decoration).is_some()
    }
}
