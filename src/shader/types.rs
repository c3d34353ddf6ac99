//! A module's types, with their sizes, and the type of every value.

use rspirv::spirv::{Decoration, Op, StorageClass};
use rustc_hash::FxHashMap;

use super::annotations::Annotations;
use super::constants::Constants;
use super::module::{Id, Instruction, Module};
use super::{Problem, Scalar};

/// The specification's limit on nesting. It also bounds recursion over a type.
const MAX_DEPTH: u32 = 255;
const POINTER_BYTES: u64 = 8;

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    Scalar(Scalar),
    Vector {
        of: Id,
        len: u64,
    },
    Matrix {
        of: Id,
        len: u64,
    },
    Array {
        of: Id,
        len: u64,
    },
    RuntimeArray {
        of: Id,
    },
    Struct(Vec<Id>),
    Pointer {
        class: StorageClass,
        to: Id,
    },
    /// Images, samplers, functions and `void`.
    Opaque(Op),
}

#[derive(Clone, Debug)]
pub struct Type {
    pub shape: Shape,
    /// As decorated, or tightly packed if it is not. A runtime array counts for nothing.
    pub bytes: u64,
    /// The scalar that the whole type is made of, if there is just one.
    pub scalar: Option<Scalar>,
    depth: u32,
}

pub struct Types {
    pub annotations: Annotations,
    pub constants: Constants,
    types: FxHashMap<Id, Type>,
    value_types: FxHashMap<Id, Id>,
}

impl Types {
    pub fn of(module: &Module) -> Result<Self, Problem> {
        let mut this = Self {
            annotations: Annotations::of(module),
            constants: Constants::default(),
            types: FxHashMap::default(),
            value_types: module
                .instructions()
                .filter(|i| i.ty != 0)
                .map(|i| (i.id, i.ty))
                .collect(),
        };
        for instruction in &module.globals {
            if instruction.op == Op::TypeForwardPointer {
                let shape = Shape::Pointer { class: StorageClass::PhysicalStorageBuffer, to: 0 };
                if !this.types.contains_key(&instruction.operands[0]) {
                    this.insert(instruction.operands[0], shape)?;
                }
            } else if instruction.op.is_type() {
                let shape = this.shape_of(instruction)?;
                this.insert(instruction.id, shape)?;
            } else if let Some(Type { shape, scalar: Some(scalar), .. }) =
                this.types.get(&instruction.ty)
            {
                match *shape {
                    Shape::Scalar(_) => this.constants.evaluate(instruction, *scalar, 1),
                    Shape::Vector { len, .. } => {
                        this.constants.evaluate(instruction, *scalar, len as usize)
                    }
                    _ => {}
                }
            }
        }
        Ok(this)
    }

    pub fn get(&self, ty: Id) -> Result<&Type, Problem> {
        self.types.get(&ty).ok_or_else(|| Problem::invalid(format!("%{ty} is not a declared type")))
    }

    /// The id of a value's type.
    pub fn of_value(&self, value: Id) -> Result<Id, Problem> {
        let ty = self.value_types.get(&value).copied();
        ty.ok_or_else(|| Problem::invalid(format!("%{value} is not a value")))
    }

    /// Where a pointer value points, and at which type.
    pub fn pointee(&self, pointer: Id) -> Result<(StorageClass, Id), Problem> {
        match self.get(self.of_value(pointer)?)?.shape {
            Shape::Pointer { class, to } => Ok((class, to)),
            _ => Err(Problem::invalid(format!("%{pointer} is not a pointer"))),
        }
    }

    /// The distance between the elements of an array type.
    pub fn stride(&self, array: Id, element: Id) -> Result<u64, Problem> {
        let decorated = self.annotations.get(array, Decoration::ArrayStride);
        Ok(decorated.map_or(self.get(element)?.bytes, u64::from))
    }

    /// A member's size, which for a matrix depends on the member's decorations.
    pub fn member_bytes(&self, parent: Id, index: usize, member: Id) -> Result<u64, Problem> {
        let member = self.get(member)?;
        let stride = self.annotations.get((parent, index), Decoration::MatrixStride);
        let (&Shape::Matrix { of, len: columns }, Some(stride)) = (&member.shape, stride) else {
            return Ok(member.bytes);
        };
        let lines = match self.get(of)?.shape {
            Shape::Vector { len, .. }
                if self.annotations.has((parent, index), Decoration::RowMajor) =>
            {
                len
            }
            _ => columns,
        };
        Ok(lines * u64::from(stride))
    }

    /// Spells a type for people.
    pub fn describe(&self, ty: Id) -> String {
        match self.get(ty).map(|ty| &ty.shape) {
            Ok(Shape::Scalar(scalar)) => scalar.to_string(),
            Ok(Shape::Vector { of, len }) => format!("vec{len}<{}>", self.describe(*of)),
            Ok(Shape::Matrix { of, len } | Shape::Array { of, len }) => {
                format!("[{}; {len}]", self.describe(*of))
            }
            Ok(Shape::RuntimeArray { of }) => format!("[{}]", self.describe(*of)),
            Ok(Shape::Pointer { .. }) => "pointer".to_owned(),
            _ => self.annotations.name(ty).unwrap_or("struct").to_owned(),
        }
    }

    fn shape_of(&self, instruction: &Instruction) -> Result<Shape, Problem> {
        if let Some(scalar) = scalar_type(instruction) {
            return Ok(Shape::Scalar(scalar));
        }
        match (instruction.op, &instruction.operands[..]) {
            (Op::TypeInt | Op::TypeFloat, _) => {
                Err(Problem::unsupported("it has a scalar type that Vulkan 1.3 lacks"))
            }
            (Op::TypeVector, &[of, len]) => Ok(Shape::Vector { of, len: len.into() }),
            (Op::TypeMatrix, &[of, len]) => Ok(Shape::Matrix { of, len: len.into() }),
            (Op::TypeArray, &[of, len]) => Ok(Shape::Array { of, len: self.array_length(len)? }),
            (Op::TypeRuntimeArray, &[of]) => Ok(Shape::RuntimeArray { of }),
            (Op::TypeStruct, members) => Ok(Shape::Struct(members.to_vec())),
            (Op::TypePointer, &[class, to]) => StorageClass::from_u32(class)
                .map(|class| Shape::Pointer { class, to })
                .ok_or_else(|| Problem::invalid(format!("unknown storage class {class}"))),
            (op, _) => Ok(Shape::Opaque(op)),
        }
    }

    fn array_length(&self, constant: Id) -> Result<u64, Problem> {
        let scalar = self.get(self.of_value(constant)?)?.scalar;
        match (self.constants.bits(constant), scalar) {
            (Some(len), Some(scalar)) if (1..=scalar.highest()).contains(&len.into()) => Ok(len),
            (Some(_), _) => Err(Problem::unsupported("an array's length is zero or negative")),
            (None, _) => Err(Problem::unsupported("an array's length cannot be worked out")),
        }
    }

    fn insert(&mut self, id: Id, shape: Shape) -> Result<(), Problem> {
        let (bytes, scalar, depth) = match &shape {
            Shape::Scalar(scalar) => (scalar.bytes().into(), Some(*scalar), 0),
            Shape::Pointer { .. } => (POINTER_BYTES, Some(Scalar::U64), 0),
            Shape::Opaque(_) => (0, None, 0),
            &Shape::RuntimeArray { of } => (0, self.get(of)?.scalar, self.get(of)?.depth + 1),
            &(Shape::Vector { of, len } | Shape::Matrix { of, len } | Shape::Array { of, len }) => {
                (
                    self.stride(id, of)?.saturating_mul(len),
                    self.get(of)?.scalar,
                    self.get(of)?.depth + 1,
                )
            }
            Shape::Struct(members) => self.measure_struct(id, members)?,
        };
        self.check_layout(id, &shape)?;
        if depth > MAX_DEPTH {
            return Err(Problem::invalid("types nest too deeply"));
        }
        // Only a forward pointer is declared twice; anything else could close a cycle.
        let is_pointer = matches!(shape, Shape::Pointer { .. });
        match self.types.insert(id, Type { shape, bytes, scalar, depth }) {
            Some(_) if !is_pointer => {
                Err(Problem::invalid(format!("%{id} is not the pointer it was declared as")))
            }
            _ => Ok(()),
        }
    }

    /// Offsets and strides are fixed when GLSL is compiled, so they do not follow a specialised length.
    fn check_layout(&self, id: Id, shape: &Shape) -> Result<(), Problem> {
        let overlaps = match shape {
            &(Shape::Array { of, .. } | Shape::RuntimeArray { of }) => {
                self.stride(id, of)? < self.get(of)?.bytes
            }
            Shape::Struct(members) => {
                let mut extents = Vec::new();
                for (index, &member) in members.iter().enumerate() {
                    let offset =
                        self.annotations.get((id, index), Decoration::Offset).map(u64::from);
                    extents.extend(offset.zip(Some(self.member_bytes(id, index, member)?)));
                }
                extents.sort_unstable();
                extents
                    .array_windows()
                    .any(|&[(start, size), (next, _)]| start.saturating_add(size) > next)
            }
            _ => false,
        };
        match overlaps {
            true => Err(Problem::unsupported(
                "an array in a block overlaps what follows it; specialising its length moves nothing, so set it with a define",
            )),
            false => Ok(()),
        }
    }

    fn measure_struct(
        &self,
        id: Id,
        members: &[Id],
    ) -> Result<(u64, Option<Scalar>, u32), Problem> {
        let (mut bytes, mut scalar, mut depth) = (0u64, None, 0);
        for (index, &member) in members.iter().enumerate() {
            let offset =
                self.annotations.get((id, index), Decoration::Offset).map_or(bytes, u64::from);
            bytes = bytes.max(offset.saturating_add(self.member_bytes(id, index, member)?));
            let member = self.get(member)?;
            scalar = member.scalar.filter(|_| index == 0 || scalar == member.scalar);
            depth = depth.max(member.depth + 1);
        }
        Ok((bytes, scalar, depth))
    }
}

/// The scalar that an instruction declares, if it declares one.
pub fn scalar_type(instruction: &Instruction) -> Option<Scalar> {
    Some(match (instruction.op, &instruction.operands[..]) {
        (Op::TypeBool, _) => Scalar::Bool,
        (Op::TypeInt, [8, 0]) => Scalar::U8,
        (Op::TypeInt, [8, 1]) => Scalar::I8,
        (Op::TypeInt, [16, 0]) => Scalar::U16,
        (Op::TypeInt, [16, 1]) => Scalar::I16,
        (Op::TypeInt, [32, 0]) => Scalar::U32,
        (Op::TypeInt, [32, 1]) => Scalar::I32,
        (Op::TypeInt, [64, 0]) => Scalar::U64,
        (Op::TypeInt, [64, 1]) => Scalar::I64,
        (Op::TypeFloat, [16]) => Scalar::F16,
        (Op::TypeFloat, [32]) => Scalar::F32,
        (Op::TypeFloat, [64]) => Scalar::F64,
        _ => return None,
    })
}
