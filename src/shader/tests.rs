//! What the loader emits, checked on the SPIR-V itself: software drivers cannot show a lost qualifier.

use rspirv::spirv::{MemoryAccess, Op, StorageClass};

use super::*;

fn compile(body: &str) -> Shader {
    let source = Source::glsl(format!("#version 450\n{body}"));
    if !body.contains("buffer_reference") {
        return Shader::compile(source).unwrap();
    }
    // SAFETY: these shaders are never launched.
    let source = unsafe { source.unchecked() };
    Shader::compile(source).unwrap()
}

fn lower(body: &str, target: Target) -> Module {
    Module::parse(&compile(body).lower(target).unwrap().words).unwrap()
}

const ROBUST: Target = Target {
    robust_bindings: true,
    maximal_reconvergence: false,
    is_checked: false,
    keeps_source: false,
    cuts_long_loops: false,
    fences_are_barriers: false,
    extrema_are_not_atomic: false,
    swaps_past_images: false,
    has_wide_mail: true,
};

/// Each load and store of a buffer in order, and whether it is coherent.
fn buffer_accesses(module: &Module) -> Vec<(Op, bool)> {
    let types = Types::of(module).unwrap();
    let is_buffer = |pointer| {
        matches!(
            types.pointee(pointer),
            Ok((StorageClass::StorageBuffer | StorageClass::PhysicalStorageBuffer, _))
        )
    };
    let accesses =
        module.code().filter(|i| matches!(i.op, Op::Load | Op::Store) && is_buffer(i.operands[0]));
    let judge = |access: &module::Instruction| {
        let (at, needed) = match access.op {
            Op::Load => (1, MemoryAccess::MAKE_POINTER_VISIBLE),
            _ => (2, MemoryAccess::MAKE_POINTER_AVAILABLE),
        };
        let mask = MemoryAccess::from_bits_retain(*access.operands.get(at).unwrap_or(&0));
        let scope = types.constants.bits(*access.operands.last().unwrap());
        (
            access.op,
            mask.contains(needed | MemoryAccess::NON_PRIVATE_POINTER)
                && scope == Some(rspirv::spirv::Scope::Device as u64),
        )
    };
    accesses.map(judge).collect()
}

#[test]
fn a_fenced_pattern_makes_written_buffers_coherent_and_leaves_inputs_alone() {
    let module = lower(
        "#include <gridsync/last_workgroup.glsl>
         layout(binding = 0) buffer In { uint source[]; };
         layout(binding = 1) buffer Out { uint target[]; };
         void main() { target[1] = source[0]; if (gs_last_workgroup()) target[0] = target[1]; }",
        ROBUST,
    );
    assert_eq!(
        buffer_accesses(&module),
        [(Op::Load, false), (Op::Store, true), (Op::Load, true), (Op::Store, true)]
    );
}

#[test]
fn the_fences_alone_do_so_too_but_not_an_ordinary_shader_s_own() {
    let body = "layout(binding = 0) buffer B { uint b[]; }; void main() { b[0] = 1; FENCE(); }";
    let ours =
        lower(&format!("#include <gridsync/fence.glsl>\n#define FENCE gs_release\n{body}"), ROBUST);
    assert_eq!(buffer_accesses(&ours), [(Op::Store, true)]);
    let ordinary = lower(&format!("#define FENCE memoryBarrierBuffer\n{body}"), ROBUST);
    assert_eq!(buffer_accesses(&ordinary), [(Op::Store, false)]);
}

#[test]
fn pointers_become_coherent_and_keep_their_alignment() {
    let module = lower(
        "#extension GL_EXT_buffer_reference : require
         #include <gridsync/last_workgroup.glsl>
         layout(buffer_reference, buffer_reference_align = 8) devicecoherent buffer Words { uint at[]; };
         layout(push_constant) uniform P { Words words; };
         void main() { words.at[0] = 1; if (gs_last_workgroup()) words.at[0] += 1; }",
        ROBUST,
    );
    assert_eq!(buffer_accesses(&module), [(Op::Store, true), (Op::Load, true), (Op::Store, true)]);
    assert_eq!(module.code().filter_map(passes::stated_alignment).collect::<Vec<_>>(), [4, 4, 4]);
}

#[test]
fn kernels_without_a_fenced_pattern_are_left_alone() {
    let plain = "layout(binding = 0) buffer B { uint b[]; }; void main() { b[0] = b[1]; }";
    let appending =
        "#include <gridsync/append.glsl>\nGS_LIST(0, uint, list) void main() { list_append(1); }";
    for body in [plain, appending] {
        let accesses = buffer_accesses(&lower(body, ROBUST));
        assert!(!accesses.is_empty() && accesses.iter().all(|&(_, coherent)| !coherent), "{body}");
    }
}

#[test]
fn the_last_workgroup_releases_before_it_arrives_and_acquires_after() {
    let module = lower(
        "#include <gridsync/last_workgroup.glsl>\nvoid main() { gs_last_workgroup(); }",
        ROBUST,
    );
    let names = annotations::Annotations::of(&module);
    let function =
        |name| module.functions.iter().find(|body| names.name(body[0].id) == Some(name)).unwrap();
    let steps: Vec<&str> = (function("gs_last_workgroup(").iter())
        .filter_map(|i| match i.op {
            Op::FunctionCall => names.name(i.operands[0]),
            op => (op == Op::AtomicIAdd).then_some("arrive"),
        })
        .collect();
    assert_eq!(
        steps,
        [
            "gs_begin_arrival(",
            "gs_workgroup_sync(",
            "gs_release(",
            "arrive",
            "gs_acquire(",
            "gs_workgroup_sync("
        ]
    );
}

#[test]
fn the_loop_check_is_added_only_where_a_loop_could_be_cut() {
    let looping =
        "layout(binding = 0) buffer B { uint b[]; }; void main() { while (b[0] < 9) b[0]++; }";
    let capped = Target { cuts_long_loops: true, ..ROBUST };
    let uses_state = |body, target| compile(body).lower(target).unwrap().uses_state;
    assert_eq!(
        [
            uses_state(looping, capped),
            uses_state(looping, ROBUST),
            uses_state("void main() {}", capped)
        ],
        [true, false, false]
    );
}

#[test]
fn array_lengths_follow_specialisation() {
    let source = Source::glsl(
        "#version 450
         layout(local_size_x_id = 0, local_size_y = 2) in;
         layout(constant_id = 1) const int PAD = 1;
         const uvec2 TILE = gl_WorkGroupSize.xy * 2u;
         shared float tile[TILE.y][TILE.x + uint(PAD > 2 ? PAD % 3 : -PAD / 2) + (1u << PAD)];
         void main() { tile[0][0] = 1.0; }",
    );
    let shader = Shader::compile(source.specialise(0, 8).specialise("PAD", 5)).unwrap();
    assert_eq!(shader.interface().workgroup_size, [8, 2, 1]);
    assert_eq!(shader.interface().shared_bytes, 4 * 4 * (16 + 2 + 32));
}

#[test]
fn damaged_spirv_is_an_error_or_a_module_and_never_a_panic() {
    let intact = compile(
        "#extension GL_EXT_buffer_reference : require
         #include <gridsync/last_workgroup.glsl>
         #include <gridsync/append.glsl>
         #include <gridsync/debug.glsl>
         layout(local_size_x_id = 0) in;
         layout(buffer_reference) buffer Node;
         layout(buffer_reference) buffer Node { Node next; mat3 m; };
         layout(push_constant) uniform P { Node head; float scale[2]; };
         layout(binding = 0) uniform U { vec4 u[3]; } many[2];
         GS_LIST(1, vec2, list)
         shared float tile[gl_WorkGroupSize.x * 2];
         void main() {
             for (int i = 0; i < 3; i++) tile[i] = head.next.m[i][i] * many[1].u[i].x;
             if (gs_last_workgroup()) list_append(vec2(tile[0], scale[1]));
             gs_assert(scale[0] > 0);
             while (list.count == 0) gs_printf(\"%u %v3f\", gl_LocalInvocationIndex, head.m[0]);
         }",
    )
    .module
    .assemble();
    let mut random = fastrand::Rng::with_seed(2);
    let mut refused = 0;
    for _ in 0..20_000 {
        let mut words = intact.clone();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..words.len());
            match random.u32(..5) {
                0 => words[at] = random.u32(..),
                1 => words[at] ^= 1 << random.u32(..32),
                2 => words[at] = words[random.usize(..words.len())],
                3 => words[at] = words[at].wrapping_add_signed(random.i32(-3..=3)),
                _ if random.u32(..10) == 0 => words.truncate(at + 1),
                _ => words[at] = 0,
            }
        }
        // SAFETY: the shader is never launched.
        let source = unsafe { Source::spirv(bytemuck::cast_slice(&words).to_vec()) };
        let target = Target {
            has_wide_mail: true,
            robust_bindings: false,
            maximal_reconvergence: true,
            is_checked: random.bool(),
            keeps_source: random.bool(),
            cuts_long_loops: true,
            fences_are_barriers: true,
            extrema_are_not_atomic: true,
            swaps_past_images: true,
        };
        refused +=
            usize::from(Shader::compile(source).and_then(|shader| shader.lower(target)).is_err());
    }
    assert!((5_000..20_000).contains(&refused), "{refused} were refused");
}

const LOOP: &str = "
    #define GS_MAILBOX_WORDS 1
    #include <gridsync/grid_loop.glsl>
    layout(binding = 0) buffer Cells { uint cells[]; };
    void gs_begin() {}
    void gs_phase(uint phase) { gs_send(0, cells[0]++); }
    void gs_end() {}";

fn lower_resident(exchanges: &str, target: Target) -> Module {
    let of_loop = LoopTarget {
        narrowest_subgroup: 32,
        miscounts_partial_subgroups: false,
        loses_early_lanes: false,
        is_slow_to_compile: false,
    };
    let form = compile(&format!("#define GS_EXCHANGES {exchanges}\n{LOOP}"))
        .loop_form(LoopForm::Resident, of_loop);
    Module::parse(&form.unwrap().lower(target).unwrap().words).unwrap()
}

#[test]
fn a_loops_buffers_are_coherent_across_the_device_only_if_it_has_a_barrier() {
    for (exchanges, coherent) in [("GS_BARRIER(0)", 2), ("GS_SUM(uint, total, 0)", 0)] {
        let accesses = buffer_accesses(&lower_resident(exchanges, ROBUST));
        assert_eq!(
            accesses.iter().filter(|(_, is_coherent)| *is_coherent).count(),
            coherent,
            "{exchanges}"
        );
    }
}

#[test]
fn mail_uses_wide_atomics_only_where_the_device_has_them() {
    for has_wide_mail in [false, true] {
        let module = lower_resident("", Target { has_wide_mail, ..ROBUST });
        let wide = rspirv::spirv::Capability::Int64Atomics as u32;
        assert_eq!(
            module.globals_of(Op::Capability).any(|stated| stated.operands[0] == wide),
            has_wide_mail
        );
    }
}

#[test]
fn a_function_that_the_loader_writes_must_have_the_headers_signature() {
    // The macro renames the header's function, which leaves its name to one of the kernel's own.
    let impostor =
        LOOP.replace("#include", "#define gs_save_changed_state renamed\n#include").replace(
            "void gs_end() {}",
            "#undef gs_save_changed_state
         void gs_save_changed_state(const float x) {}
         void gs_end() { gs_save_changed_state(1.0); }",
        );
    let error = compile(&impostor).lower(ROBUST).err().unwrap().to_string();
    assert!(error.contains("has been changed"), "{error}");
}

#[test]
fn an_index_is_left_unclamped_only_if_it_is_sure_to_fit() {
    let with_index = |index: &str| {
        let body = format!(
            "layout(local_size_x = 8) in;
             layout(push_constant) uniform P {{ uint wild; }};
             shared uint tile[24];
             uint unset, kept[2];
             uint at(uint row) {{ return row * 8 + gl_LocalInvocationIndex; }}
             void main() {{ kept[0] = wild & 7; kept[1] = at(1); tile[{index}] = 1; }}"
        );
        lower(&body, ROBUST)
    };
    let is_clamped = |index: &str| with_index(index).code().any(|code| code.op == Op::ExtInst);
    for index in ["at(2)", "kept[1] + 8", "wild % 24", "wild >> 28", "wild / 0x10000000", "unset"] {
        assert!(!is_clamped(index), "{index}");
    }
    for index in ["at(2) + 1", "kept[0] + 9", "wild % 25", "wild >> 27", "wild % wild", "at(0) - 1"]
    {
        assert!(is_clamped(index), "{index}");
    }
    let module = with_index("unset");
    let mut private = module.globals_of(Op::Variable).map(|variable| &variable.operands);
    assert!(private.all(|operands| operands[..] != [StorageClass::Private as u32]), "one is unset");
}

#[test]
fn shared_memory_and_variables_do_not_take_the_stride_of_a_buffers_array() {
    let module = lower(
        "layout(local_size_x = 5) in;
        layout(binding = 0) buffer Counts { uint counts[5]; };
        shared uint near[5];
        void main() {
            uint first = counts[0], own[5];
            const uint primes[5] = uint[](2, 3, 5, 7, 11);
            for (uint i = 0; i < first; i++) own[i] = counts[i] * primes[i];
            near[gl_LocalInvocationIndex] = own[counts[1]];
            barrier();
            counts = near;
        }",
        ROBUST,
    );
    let types = Types::of(&module).unwrap();
    let (mut arrays, mut tables) = (0, 0);
    for variable in module.instructions().filter(|instruction| instruction.op == Op::Variable) {
        let (class, ty) = types.pointee(variable.id).unwrap();
        if class != StorageClass::StorageBuffer && types.get(ty).unwrap().bytes == 20 {
            assert_eq!(types.annotations.get(ty, rspirv::spirv::Decoration::ArrayStride), None);
            assert!(
                variable.operands[1..].iter().all(|&first| types.of_value(first).ok() == Some(ty))
            );
            (arrays, tables) = (arrays + 1, tables + variable.operands.len() - 1);
        }
    }
    assert_eq!((arrays, tables), (3, 1));
}

#[test]
fn only_a_kernel_whose_invocations_neither_loop_nor_meet_can_stride() {
    for (body, can_stride) in [
        ("void main() { if (x[1] != 0) x[atomicAdd(x[0], 1)] = 1; }", true),
        ("void main() { x[0]++; barrier(); }", false),
        ("shared uint near; void main() { x[0] = atomicAdd(near, 1); }", false),
        ("void main() { x[0]++; memoryBarrierBuffer(); x[1]++; }", false),
        (
            "void back() { for (uint j = 9; j > 0;) j -= atomicOr(x[j], 0); } void main() { back(); }",
            false,
        ),
    ] {
        let shader = compile(&format!("layout(binding = 0) buffer X {{ uint x[]; }}; {body}"));
        assert_eq!(shader.lower(ROBUST).unwrap().can_stride, can_stride, "{body}");
    }
}

#[cfg(feature = "wgsl")]
#[test]
fn a_strided_kernel_has_its_subgroups_rejoin_between_turns() {
    for (value, barriers) in [("1u", 0), ("subgroupAdd(1u)", 1)] {
        let shader = Shader::compile(Source::wgsl(format!(
            "@group(0) @binding(0) var<storage, read_write> x: u32;
             @compute @workgroup_size(64) fn main() {{ x = {value}; }}"
        )))
        .unwrap();
        let (lowered, sizing) = (shader.lower(ROBUST).unwrap(), Sizing { each: 1, most: 9 });
        let strided =
            Module::parse(&lowered.strided(shader.interface(), sizing).unwrap().words).unwrap();
        assert_eq!(strided.code().filter(|i| i.op == Op::ControlBarrier).count(), barriers);
    }
}
