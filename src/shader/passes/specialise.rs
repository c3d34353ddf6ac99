//! Writes specialisation constants into the module, so that reflection sees their final values.

use rspirv::spirv::{Decoration, Op};

use crate::shader::annotations::Annotations;
use crate::shader::module::Module;
use crate::shader::types::scalar_type;
use crate::shader::{ConstantKey, Number, Problem};

pub fn specialise(module: &mut Module, values: &[(ConstantKey, Number)]) -> Result<(), Problem> {
    let annotations = Annotations::of(module);
    let constants: Vec<(usize, u32, Option<&str>)> = (module.globals.iter().enumerate())
        .filter_map(|(index, global)| {
            Some((
                index,
                annotations.get(global.id, Decoration::SpecId)?,
                annotations.name(global.id),
            ))
        })
        .collect();

    for (key, value) in values {
        let named = constants.iter().find(|&&(_, id, name)| key.names(Some(id), name));
        let Some(&(_, spec_id, _)) = named else {
            return Err(key.is_not_among(
                constants.iter().map(|(_, id, name)| name.map_or(id.to_string(), str::to_owned)),
            ));
        };
        // One id may stand for several constants, as when it also sets the workgroup size.
        for &(index, ..) in constants.iter().filter(|&&(_, id, _)| id == spec_id) {
            let ty = module.globals.iter().find(|global| global.id == module.globals[index].ty);
            let (scalar, bits) = key.encode(*value, ty.and_then(scalar_type))?;
            let constant = &mut module.globals[index];
            match constant.op {
                Op::SpecConstantTrue | Op::SpecConstantFalse if bits == 0 => {
                    constant.op = Op::SpecConstantFalse
                }
                Op::SpecConstantTrue | Op::SpecConstantFalse => constant.op = Op::SpecConstantTrue,
                _ => constant.operands = scalar.literal(bits),
            }
        }
    }
    Ok(())
}
