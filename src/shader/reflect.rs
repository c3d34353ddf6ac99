//! Reads a kernel's interface out of its module.

use std::collections::BTreeMap;

use rspirv::spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass};

use super::fields::Fields;
use super::images::Sampling;
use super::interface::{Access, Constant, Elements, Interface, Layout, Parameter, ParameterKind};
use super::module::{Id, Module};
use super::reserved::Reserved;
use super::types::{Shape, Types};
use super::usage::Usage;
use super::{Descriptor, LIBRARY_PREFIX, Problem, abi};

/// More than any device binds at once. It keeps a huge array of blocks from being expanded.
const MAX_BLOCKS_IN_ARRAY: u64 = 1 << 12;

#[derive(Clone)]
pub struct EntryPoint {
    pub function: Id,
    pub name: String,
}

/// The blocks that share one set and binding.
#[derive(Clone, Debug)]
pub struct Binding {
    pub variables: Vec<Id>,
    pub descriptor: Descriptor,
    /// More than one for an array of blocks.
    pub count: u32,
    pub access: Access,
    pub owner: Owner,
}

/// Whose a binding is, which decides what the loader may assume of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// Only this launch writes it meanwhile, if any does.
    Kernel,
    /// A flag's payload or words, which another launch may be writing.
    Flag,
    /// A grid loop's own, whose accesses need no help.
    Loop,
}

pub struct Reflection {
    pub interface: Interface,
    /// In the order of the parameters that they take, then the words of each flag, then a grid loop's.
    pub bindings: Vec<Binding>,
    pub push_constant_bytes: u64,
    /// The arrays and variables of one invocation.
    pub private_bytes: u64,
    pub reserved: Reserved,
    pub samplings: Vec<Sampling>,
}

/// The place among `names` of the one that is wanted, or else of the only one, or else of `main`.
pub fn choose_entry_point(names: &[&str], wanted: Option<&str>) -> Result<usize, Problem> {
    let chosen = match (wanted, names.len()) {
        (_, 0) => return Err(Problem::unsupported("it has no compute entry point")),
        (None, 1) => Some(0),
        _ => names.iter().position(|&name| name == wanted.unwrap_or("main")),
    };
    chosen.ok_or_else(|| {
        Problem::unsupported(format!("choose one of its entry points: {}", names.join(", ")))
    })
}

pub fn entry_point(module: &Module, wanted: Option<&str>) -> Result<EntryPoint, Problem> {
    let mut found: Vec<EntryPoint> = module
        .globals_of(Op::EntryPoint)
        .filter(|entry| entry.operands[0] == ExecutionModel::GLCompute as u32)
        .map(|entry| EntryPoint { function: entry.operands[1], name: entry.string(2) })
        .collect();
    let names: Vec<&str> = found.iter().map(|entry| &*entry.name).collect();
    let entry = found.swap_remove(choose_entry_point(&names, wanted)?);
    match module.functions.iter().any(|body| body[0].id == entry.function) {
        true => Ok(entry),
        false => Err(Problem::invalid("its entry point is not a function")),
    }
}

pub struct Reflector<'a> {
    pub module: &'a Module,
    pub types: &'a Types,
    pub usage: &'a Usage,
}

impl Reflector<'_> {
    pub fn reflect(&self, name: &str, entry: Id) -> Result<Reflection, Problem> {
        let annotations = &self.types.annotations;
        // A lone entry point owns every block, so commenting out a line does not change its arguments.
        let owns_all = self.module.globals_of(Op::EntryPoint).count() == 1;
        let mut blocks = BTreeMap::<(u32, u32), Vec<Id>>::new();
        let (mut reserved, mut push_block) = (Reserved::default(), None);
        let (mut shared_bytes, mut private_bytes) = (0u64, 0u64);

        for variable in self.module.instructions().filter(|i| i.op == Op::Variable).map(|i| i.id) {
            let (class, ty) = self.types.pointee(variable)?;
            let used = self.usage.access(variable).is_some();
            let bytes = self.types.get(ty)?.bytes;
            match class {
                StorageClass::Private | StorageClass::Function => {
                    private_bytes = private_bytes.saturating_add(bytes)
                }
                _ if !used && !owns_all => {}
                StorageClass::Workgroup => shared_bytes = shared_bytes.saturating_add(bytes),
                StorageClass::PushConstant => push_block = Some((variable, ty)),
                StorageClass::StorageBuffer
                | StorageClass::Uniform
                | StorageClass::UniformConstant => {
                    let set = annotations.get(variable, Decoration::DescriptorSet);
                    match (set, annotations.get(variable, Decoration::Binding)) {
                        (Some(set @ abi::CHANNEL_SET..=abi::RESERVED_SET), Some(binding)) => {
                            reserved.add(
                                (set, binding),
                                variable,
                                self.layout(ty).ok(),
                                self.usage.access(variable),
                            )?
                        }
                        (Some(set), Some(binding)) => {
                            blocks.entry((set, binding)).or_default().push(variable)
                        }
                        _ => {
                            return Err(Problem::invalid("a block or image has no set or binding"));
                        }
                    }
                }
                _ => {}
            }
        }

        let (mut parameters, mut bindings) = (Vec::new(), Vec::new());
        for (place, variables) in blocks {
            let is_opaque = |&variable: &Id| {
                matches!(self.types.pointee(variable), Ok((StorageClass::UniformConstant, _)))
            };
            if variables.iter().any(is_opaque) {
                let (parameter, binding) = self.opaque_binding(place, variables)?;
                parameters.push(parameter);
                bindings.push(binding);
            } else {
                bindings.push(self.binding(place, variables, &mut parameters)?);
            }
        }
        self.check_image_operations()?;
        let samplings = self.samplings(&bindings);
        reserved.add_bindings(self.usage, &mut parameters, &mut bindings)?;
        let mut push_constant_bytes = 0;
        if let Some((variable, block)) = push_block {
            let mut constants = self.push_constants(variable, block)?;
            for constant in constants
                .iter_mut()
                .filter(|constant| parameters.iter().any(|block| block.name == constant.name))
            {
                constant.name.insert_str(0, "push.");
            }
            parameters.extend(constants);
            push_constant_bytes = self.types.get(block)?.bytes;
        }
        let interface = Interface {
            kind: reserved.kind(self)?,
            name: name.to_owned(),
            workgroup_size: self.workgroup_size(entry)?,
            shared_bytes,
            parameters,
            constants: self.constants(),
        };
        Ok(Reflection {
            interface,
            bindings,
            push_constant_bytes,
            private_bytes,
            reserved,
            samplings,
        })
    }

    /// A variable's block type, and its length if it is an array of blocks.
    fn block_of(&self, variable: Id) -> Result<(Id, Option<u64>), Problem> {
        let (_, ty) = self.types.pointee(variable)?;
        match self.types.get(ty)?.shape {
            Shape::Array { of, len } if len <= MAX_BLOCKS_IN_ARRAY => Ok((of, Some(len))),
            Shape::Array { .. } | Shape::RuntimeArray { .. } => Err(Problem::unsupported(format!(
                "the array of blocks `{}` must have a stated length of {MAX_BLOCKS_IN_ARRAY} at most",
                self.types.annotations.name(variable).unwrap_or("unnamed")
            ))),
            _ => Ok((ty, None)),
        }
    }

    fn binding(
        &self,
        (set, binding): (u32, u32),
        variables: Vec<Id>,
        parameters: &mut Vec<Parameter>,
    ) -> Result<Binding, Problem> {
        let annotations = &self.types.annotations;
        let form = |variable| {
            let (block, len) = self.block_of(variable)?;
            let uniform = self.types.pointee(variable)?.0 == StorageClass::Uniform
                && !annotations.has(block, Decoration::BufferBlock);
            Ok::<_, Problem>((block, (uniform, len)))
        };
        let (block, (uniform, len)) = form(variables[0])?;
        let mut aliases = Vec::new();
        for &alias in &variables[1..] {
            let (alias, alias_form) = form(alias)?;
            if alias_form != (uniform, len) {
                return Err(Problem::unsupported(format!(
                    "blocks of different kinds share binding {binding}"
                )));
            }
            aliases.push(self.layout(alias)?);
        }

        let members = self.members(block)?.len();
        let layout = self.layout(block)?;
        let is_list = members == 2
            && layout.elements.is_some()
            && layout.fixed_bytes == u64::from(abi::LIST_HEADER_BYTES)
            && self.types.get(self.members(block)?[0])?.bytes == 4;
        let kind = match (uniform, is_list) {
            (true, _) => ParameterKind::Uniform { set, binding },
            (false, true) => ParameterKind::List { set, binding },
            (false, false) => ParameterKind::Storage { set, binding },
        };
        let name = (annotations.name(variables[0]))
            .or_else(|| annotations.name((block, 0)).filter(|_| members == 1))
            .or_else(|| annotations.name(block))
            .map_or_else(|| format!("binding{set}_{binding}"), str::to_owned);
        let access = variables.iter().filter_map(|&variable| self.usage.access(variable)).max();
        let access = access.filter(|_| !uniform).unwrap_or(Access::Read);
        let parameter = |name| Parameter {
            name,
            kind,
            access,
            layout: layout.clone(),
            aliases: aliases.clone(),
        };
        match len {
            Some(len) => {
                parameters.extend((0..len).map(|index| parameter(format!("{name}[{index}]"))))
            }
            None => parameters.push(parameter(name)),
        }
        Ok(Binding {
            variables,
            descriptor: if uniform { Descriptor::Uniform } else { Descriptor::Storage },
            count: len.unwrap_or(1) as u32,
            access,
            owner: Owner::Kernel,
        })
    }

    fn members(&self, block: Id) -> Result<&[Id], Problem> {
        match &self.types.get(block)?.shape {
            Shape::Struct(members) if !members.is_empty() => Ok(members),
            _ => Err(Problem::invalid("a block is not a struct with members")),
        }
    }

    fn layout(&self, block: Id) -> Result<Layout, Problem> {
        let (ty, members) = (self.types.get(block)?, self.members(block)?);
        let last = members[members.len() - 1];
        let elements = match self.types.get(last)?.shape {
            Shape::RuntimeArray { of } => match self.types.stride(last, of)? {
                0 => return Err(Problem::invalid("an array's stride is zero")),
                stride => Some(Elements { stride, scalar: self.types.get(of)?.scalar }),
            },
            _ => None,
        };
        let fields = Fields::of(self.types, block, members.iter().copied().enumerate());
        let members: Vec<String> =
            members.iter().map(|&member| self.types.describe(member)).collect();
        let description = match &members[..] {
            [only] => only.clone(),
            _ => format!("{{{}}}", members.join(", ")),
        };
        Ok(Layout { description, fixed_bytes: ty.bytes, scalar: ty.scalar, elements, fields })
    }

    fn push_constants(&self, variable: Id, block: Id) -> Result<Vec<Parameter>, Problem> {
        let annotations = &self.types.annotations;
        // naga wraps a variable in a block whose one member has no name.
        let is_wrapper = self.members(block)?.len() == 1
            && annotations.name((block, 0)).is_none()
            && annotations.get((block, 0), Decoration::Offset) == Some(0);
        let (block, own_name) = match self.members(block)?[0] {
            inner if is_wrapper && self.members(inner).is_ok() => (inner, None),
            _ => (block, annotations.name(variable).filter(|_| is_wrapper)),
        };
        let mut by_offset = BTreeMap::new();
        for (index, &member) in self.members(block)?.iter().enumerate() {
            let offset = annotations.get((block, index), Decoration::Offset);
            let offset = offset.ok_or_else(|| Problem::invalid("a push constant has no offset"))?;
            let ty = self.types.get(member)?;
            let (kind, access, layout) = match ty.shape {
                Shape::Pointer { to, .. } => {
                    let read_only = (0..self.members(to)?.len())
                        .all(|m| annotations.has((to, m), Decoration::NonWritable));
                    let access = if read_only { Access::Read } else { Access::Write };
                    (
                        ParameterKind::Pointer { offset, alignment: self.alignment(to) },
                        access,
                        self.layout(to)?,
                    )
                }
                _ => {
                    let fixed_bytes = self.types.member_bytes(block, index, member)?;
                    let description = self.types.describe(member);
                    let mut fields =
                        Fields::of(self.types, block, std::iter::once((index, member)));
                    fields.iter_mut().for_each(|field| field.offset -= u64::from(offset));
                    let layout = Layout {
                        description,
                        fixed_bytes,
                        scalar: ty.scalar,
                        elements: None,
                        fields,
                    };
                    (ParameterKind::Value { offset }, Access::Read, layout)
                }
            };
            let name = annotations
                .name((block, index))
                .or(own_name)
                .map_or_else(|| format!("push{index}"), str::to_owned);
            by_offset.insert(offset, Parameter { name, kind, access, layout, aliases: Vec::new() });
        }
        Ok(by_offset.into_values().collect())
    }

    /// The alignment that the code assumes of pointers to `block`. SPIR-V states it only at each access.
    fn alignment(&self, block: Id) -> u32 {
        let mut within = rustc_hash::FxHashSet::default();
        let mut alignment = 1;
        for instruction in self.module.code() {
            let Some(&base) = instruction.operands.first() else { continue };
            let inside = || {
                within.contains(&base) || self.types.pointee(base).is_ok_and(|(_, to)| to == block)
            };
            if instruction.is_access_chain() && inside() {
                within.insert(instruction.id);
            } else if let Some(stated) =
                super::passes::stated_alignment(instruction).filter(|_| inside())
            {
                alignment = alignment.max(stated);
            }
        }
        alignment
    }

    fn workgroup_size(&self, entry: Id) -> Result<[u32; 3], Problem> {
        let constants = &self.types.constants;
        let built_in = self.module.globals.iter().find(|global| {
            self.types.annotations.get(global.id, Decoration::BuiltIn)
                == Some(BuiltIn::WorkgroupSize as u32)
        });
        let from_mode = |mode: ExecutionMode| {
            self.module.globals.iter().find_map(|global| match (global.op, &global.operands[..]) {
                (Op::ExecutionMode | Op::ExecutionModeId, &[of, stated, x, y, z]) => {
                    (of == entry && stated == mode as u32).then_some([x, y, z])
                }
                _ => None,
            })
        };
        let size = match (built_in, from_mode(ExecutionMode::LocalSizeId)) {
            (Some(constant), _) => constants.lanes(constant.id).map(<[u64]>::to_vec),
            (None, Some(ids)) => ids.iter().map(|&id| constants.bits(id)).collect(),
            (None, None) => {
                from_mode(ExecutionMode::LocalSize).map(|size| size.map(u64::from).to_vec())
            }
        };
        match size.as_deref() {
            Some(&[x, y, z]) if x.min(y).min(z) > 0 => Ok([x, y, z].map(|axis| axis as u32)),
            Some(_) => Err(Problem::unsupported("its workgroup size is zero")),
            None => Err(Problem::invalid("it states no workgroup size")),
        }
    }

    fn constants(&self) -> Vec<Constant> {
        let mut by_id = BTreeMap::<u32, Constant>::new();
        for global in &self.module.globals {
            let Some(id) = self.types.annotations.get(global.id, Decoration::SpecId) else {
                continue;
            };
            let scalar = self.types.get(global.ty).ok().and_then(|ty| ty.scalar);
            let Some((scalar, bits)) = scalar.zip(self.types.constants.bits(global.id)) else {
                continue;
            };
            let name = self.types.annotations.name(global.id).map(str::to_owned);
            if name.as_ref().is_some_and(|name| name.starts_with(LIBRARY_PREFIX)) {
                continue;
            }
            if name.is_some() || !by_id.contains_key(&id) {
                by_id.insert(
                    id,
                    Constant { id: Some(id), name, scalar, value: scalar.decode(bits) },
                );
            }
        }
        by_id.into_values().collect()
    }
}
