//! Finds the variables that make up a tile's state, and gives each a place in the saved copy.

use rspirv::spirv::{Op, StorageClass};

use super::module::{Id, Module};
use super::types::{Shape, Types};
use super::usage::Usage;
use super::{Access, LIBRARY_PREFIX, Problem, Scalar};

/// An author marks with this a variable that carries nothing from one phase to the next.
const SCRATCH_PREFIX: &str = "scratch_";
/// Far more than a kernel has. It keeps deeply nested structs from being expanded.
const MAX_LEAVES: usize = 1 << 12;

/// One level of the way into a variable.
#[derive(Clone, Copy)]
pub enum Level {
    Member(u32),
    /// Each of this many elements.
    Each(u32),
}

/// The scalars of a variable that differ only in their array indices.
pub struct Leaf {
    pub variable: Id,
    pub class: StorageClass,
    pub path: Vec<Level>,
    pub ty: Id,
    pub scalar: Scalar,
    pub count: u32,
    /// Phases write it, and not only `gs_begin`.
    pub changes: bool,
    pub first_row: u64,
}

/// Saved state is rows of one word an invocation, so that neighbouring invocations reach neighbouring words.
pub struct TileState {
    pub leaves: Vec<Leaf>,
    pub rows: u64,
    pub threads: u32,
}

impl Leaf {
    pub fn words_in_scalar(&self) -> u32 {
        self.scalar.bytes().div_ceil(4)
    }
}

impl TileState {
    /// A variable that neither `setters` nor `phase` write is set by its initialiser in every dispatch, so it is left out.
    pub fn of(
        module: &Module,
        types: &Types,
        setters: &[&Usage],
        phase: &Usage,
        threads: u32,
    ) -> Result<Self, Problem> {
        let mut state = Self { leaves: Vec::new(), rows: 0, threads };
        for variable in module.globals_of(Op::Variable).map(|variable| variable.id) {
            let (class, ty) = types.pointee(variable)?;
            let name = types.annotations.name(variable).unwrap_or_default();
            let writes = |usage: &Usage| usage.access(variable) == Some(Access::Write);
            let (is_set, changes) = (setters.iter().any(|usage| writes(usage)), writes(phase));
            if matches!(class, StorageClass::Private | StorageClass::Workgroup)
                && (is_set || changes)
                && ![LIBRARY_PREFIX, SCRATCH_PREFIX].iter().any(|prefix| name.starts_with(prefix))
            {
                state.add(types, (variable, class, changes), ty, &[])?;
            }
        }
        Ok(state)
    }

    fn add(
        &mut self,
        types: &Types,
        of: (Id, StorageClass, bool),
        ty: Id,
        path: &[Level],
    ) -> Result<(), Problem> {
        let too_large = || Problem::unsupported("its tile state is too large to save");
        let deeper = |level| [path, &[level]].concat();
        let scalar = match &types.get(ty)?.shape {
            Shape::Struct(members) => {
                let mut members = (0..).zip(members);
                return members.try_for_each(|(at, &member)| {
                    self.add(types, of, member, &deeper(Level::Member(at)))
                });
            }
            &(Shape::Vector { of: element, len }
            | Shape::Matrix { of: element, len }
            | Shape::Array { of: element, len }) => {
                let each = Level::Each(len.try_into().map_err(|_| too_large())?);
                return self.add(types, of, element, &deeper(each));
            }
            Shape::Scalar(scalar) => *scalar,
            Shape::Pointer { .. } => Scalar::U64,
            Shape::RuntimeArray { .. } | Shape::Opaque(_) => {
                let name = types.annotations.name(of.0).unwrap_or("unnamed");
                return Err(Problem::unsupported(format!(
                    "`{name}` is of a type that cannot be saved as tile state"
                )));
            }
        };
        let count = path.iter().try_fold(1u32, |count, level| match level {
            Level::Member(_) => Some(count),
            Level::Each(len) => count.checked_mul(*len),
        });
        let count = count.filter(|_| self.leaves.len() < MAX_LEAVES).ok_or_else(too_large)?;
        let (variable, class, changes) = of;
        let leaf = Leaf {
            variable,
            class,
            path: path.to_vec(),
            ty,
            scalar,
            count,
            changes,
            first_row: self.rows,
        };
        let words = u64::from(count) * u64::from(leaf.words_in_scalar());
        self.rows += if class == StorageClass::Workgroup {
            words.div_ceil(self.threads.into())
        } else {
            words
        };
        self.leaves.push(leaf);
        match self.rows.saturating_mul(self.threads.into()) <= u32::MAX.into() {
            true => Ok(()),
            false => Err(too_large()),
        }
    }
}
