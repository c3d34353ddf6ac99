//! WGSL to SPIR-V, through naga.

use naga::back::{PipelineConstants, pipeline_constants, spv};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{ValidationFlags, Validator};
use naga::{Expression, Literal, Override, ScalarKind, ShaderStage};

use super::reflect::choose_entry_point;
use super::{Constant, ConstantKey, Number, Problem, Scalar, Source};

/// naga finds each statement's line by reading the source from its start, so a longer one gets no lines.
const MOST_BYTES_WITH_LINES: usize = 256 << 10;
/// naga recurses once for each operator or `else` in a chain of them, with frames of up to these sizes.
const STACK_FOR_ELSE: usize = 128 << 10;
const STACK_FOR_OPERATOR: usize = 16 << 10;
const LEAST_STACK: usize = 16 << 20;

/// One entry point with the bindings that it uses, and its overrides, which SPIR-V no longer shows.
pub fn compile(source: &Source, text: &str) -> Result<(Vec<u32>, Vec<Constant>), Problem> {
    let text = text.trim_start_matches('\u{feff}');
    let is_operator = |character: &char| "+-*/%&|^<>=!~.[(".contains(*character);
    let operators = text.split(';').map(|statement| statement.chars().filter(is_operator).count());
    let stack = LEAST_STACK
        + operators.max().unwrap_or(0) * STACK_FOR_OPERATOR
        + text.matches("else").count() * STACK_FOR_ELSE;
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(stack);
        let compiling = thread.spawn_scoped(scope, || translate(source, text));
        let compiling = compiling
            .map_err(|error| Problem::unsupported(format!("naga could not start: {error}")))?;
        compiling.join().unwrap_or_else(|_| Err(Problem::unsupported("naga panicked on it")))
    })
}

fn translate(source: &Source, text: &str) -> Result<(Vec<u32>, Vec<Constant>), Problem> {
    // A NUL would end a string of the module early.
    let name = source.name.replace('\0', " ");
    let mistake = |log: String| Problem::Mistake(log.trim_end().to_owned());
    let module = naga::front::wgsl::parse_str(text)
        .map_err(|error| mistake(error.emit_to_string_with_path(text, &name)))?;
    let info = Validator::new(ValidationFlags::all(), spv::supported_capabilities())
        .validate(&module)
        .map_err(|error| mistake(error.emit_to_string_with_path(text, &name)))?;

    let kernels = module.entry_points.iter().filter(|entry| entry.stage == ShaderStage::Compute);
    let kernels: Vec<&str> = kernels.map(|entry| &*entry.name).collect();
    let entry_point = kernels[choose_entry_point(&kernels, source.entry_point.as_deref())?];
    let values = override_values(&module, &source.constants)?;
    let stage = Some((ShaderStage::Compute, entry_point));
    let (settled, info) = pipeline_constants::process_overrides(&module, &info, stage, &values)
        .map_err(|error| mistake(format!("{name}: error: {}", with_causes(&error))))?;

    // The loader checks indices, as it does for GLSL, and the device checks coordinates.
    let unchecked = BoundsCheckPolicy::Unchecked;
    let source_code = text.replace('\0', " ");
    let options = spv::Options {
        // From 1.5, the strides that naga gives local arrays are invalid.
        lang_version: (1, 4),
        flags: spv::WriterFlags::DEBUG,
        bounds_check_policies: BoundsCheckPolicies {
            index: unchecked,
            buffer: unchecked,
            image_load: unchecked,
            binding_array: unchecked,
        },
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::Native,
        // Without it, naga packs bytes in a way that every device can.
        capabilities: Some(
            (0..=u16::MAX.into())
                .filter_map(spv::Capability::from_u32)
                .filter(|&known| known != spv::Capability::Int8)
                .collect(),
        ),
        force_loop_bounding: false,
        use_storage_input_output_16: false,
        debug_info: (text.len() <= MOST_BYTES_WITH_LINES).then_some(spv::DebugInfo {
            source_code: &source_code,
            file_name: &name,
            language: spv::SourceLanguage::Unknown,
        }),
        ..Default::default()
    };
    let pipeline = spv::PipelineOptions {
        shader_stage: ShaderStage::Compute,
        entry_point: entry_point.to_owned(),
    };
    let words = spv::write_vec(&settled, &info, &options, Some(&pipeline))
        .map_err(|error| Problem::unsupported(with_causes(&error)))?;
    let overrides =
        module.overrides.iter().filter_map(|(_, stated)| describe(stated, &module, &settled));
    Ok((words, overrides.collect()))
}

fn with_causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

fn scalar_of(stated: &Override, module: &naga::Module) -> Option<Scalar> {
    let naga::Scalar { kind, width } = module.types[stated.ty].inner.scalar()?;
    Some(match (kind, width) {
        (ScalarKind::Bool, _) => Scalar::Bool,
        (ScalarKind::Uint, 2) => Scalar::U16,
        (ScalarKind::Sint, 2) => Scalar::I16,
        (ScalarKind::Float, 2) => Scalar::F16,
        (ScalarKind::Uint, 4) => Scalar::U32,
        (ScalarKind::Sint, 4) => Scalar::I32,
        (ScalarKind::Float, 4) => Scalar::F32,
        (ScalarKind::Uint, 8) => Scalar::U64,
        (ScalarKind::Sint, 8) => Scalar::I64,
        (ScalarKind::Float, 8) => Scalar::F64,
        _ => return None,
    })
}

fn override_values(
    module: &naga::Module,
    values: &[(ConstantKey, Number)],
) -> Result<PipelineConstants, Problem> {
    let overrides = || module.overrides.iter().map(|(_, stated)| stated);
    let name_of = |stated: &Override| stated.name.clone().unwrap_or_default();
    let convert = |(key, value): &(ConstantKey, Number)| {
        let stated =
            overrides().find(|stated| key.names(stated.id.map(u32::from), stated.name.as_deref()));
        let stated = stated.ok_or_else(|| key.is_not_among(overrides().map(name_of)))?;
        let scalar = scalar_of(stated, module);
        key.encode(*value, scalar)?;
        // naga takes every value as a double.
        let double = match *value {
            Number::Bool(value) => f64::from(u8::from(value)),
            Number::Integer(whole) if whole as f64 as i128 == whole => whole as f64,
            Number::Integer(whole) => {
                return Err(Problem::Specialisation(
                    key.clone(),
                    format!("{whole} has more than the 53 bits that an override can take"),
                ));
            }
            Number::Float(value) => value,
        };
        Ok((stated.id.map_or_else(|| name_of(stated), |id| id.to_string()), double))
    };
    values.iter().map(convert).collect()
}

/// `None` if the entry point does not use it.
fn describe(stated: &Override, module: &naga::Module, settled: &naga::Module) -> Option<Constant> {
    let (_, constant) =
        settled.constants.iter().find(|(_, constant)| constant.name == stated.name)?;
    let Expression::Literal(literal) = settled.global_expressions[constant.init] else {
        return None;
    };
    let value = match literal {
        Literal::Bool(value) => value.into(),
        Literal::U16(value) => value.into(),
        Literal::I16(value) => value.into(),
        Literal::U32(value) => value.into(),
        Literal::I32(value) => value.into(),
        Literal::U64(value) => value.into(),
        Literal::I64(value) | Literal::AbstractInt(value) => value.into(),
        Literal::F16(value) => value.to_f64().into(),
        Literal::F32(value) => value.into(),
        Literal::F64(value) | Literal::AbstractFloat(value) => value.into(),
    };
    Some(Constant {
        id: stated.id.map(u32::from),
        name: stated.name.clone(),
        scalar: scalar_of(stated, module)?,
        value,
    })
}
