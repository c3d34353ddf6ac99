//! Sequences too long for one storage binding, which are made and checked on the device.
//!
//! A GPU with room takes over 2^32 elements. Any other device takes more than the smallest limit on a binding.

use super::*;

/// Element `i` of each sequence is a formula in the low word of `i`, which is `first` plus its place in the view.
const FORMULAS: &str = "
    layout(local_size_x = 256) in;
    layout(binding = 0) buffer Values { uint values[]; };
    layout(binding = 1) buffer Wrong { uint wrong; };
    layout(push_constant) uniform P { uint first, len, checks; };
    void main() {
        for (uint at = gl_GlobalInvocationID.x; at < len; at += gl_NumWorkGroups.x * 256) {
            uint i = first + at;
            if (checks == 0) values[at] = FORMULA;
            else if (values[at] != (FORMULA)) wrong = 1;
        }
    }";
const PIECE: usize = 1 << 24;

/// Writes a formula, or checks that a view holds it.
fn apply(stream: &Stream, formula: &str, mut values: ViewMut<'_, u32>, checks: bool) -> Outcome {
    let (kernel, mut wrong) = (
        stream.device().kernel(glsl(FORMULAS).define("FORMULA", formula))?,
        stream.zeros::<u32>(1)?,
    );
    for first in (0..values.len()).step_by(PIECE) {
        let len = PIECE.min(values.len() - first);
        stream.launch(
            &kernel,
            Grid::groups(2048),
            (
                values.view_mut().slice(first..first + len)?,
                &mut wrong,
                first as u32,
                len as u32,
                checks,
            ),
        )?;
    }
    assert_eq!(stream.download(&wrong)?, [0], "{formula} over {} elements", values.len());
    Ok(())
}

fn has_room(device: &Device) -> bool {
    !is_software(device)
        && device.info().memory_bytes.min(4 * device.info().limits.buffer_bytes) > 70 << 30
}

/// One test, since together they would not fit.
#[test]
fn every_primitive_takes_more_than_a_binding_holds() -> Outcome {
    on_own_device(
        |options| options,
        |device, stream| {
            let len =
                if has_room(device) { (1 << 32) + (1 << 26) + 12_345 } else { (1 << 25) + 12_345 };
            let (mut a, mut b) = (stream.zeros::<u32>(len + 1)?, stream.zeros::<u32>(len)?);
            reduce_and_scan(stream, a.slice_mut(1..)?, &mut b)?;
            select(stream, a.slice_mut(1..)?, &mut b)?;
            let len = len.min((1 << 30) + (1 << 27) + 777);
            sort(stream, a.slice_mut(1..=len)?, b.slice_mut(..len)?)
        },
    )
}

fn reduce_and_scan(
    stream: &Stream,
    mut source: ViewMut<'_, u32>,
    target: &mut Buffer<u32>,
) -> Outcome {
    let (len, mut index) = (source.len(), stream.zeros::<u64>(1)?);
    stream.fill(&mut source, 3)?;
    assert_eq!(stream.reduce_to_host(Reduce::Sum, &source)?, (3 * len) as u32);
    stream.inclusive_scan(Reduce::Sum, &source, &mut *target)?;
    apply(stream, "3 * (i + 1)", target.view_mut(), true)?;

    let offsets =
        [5, 5, len / 5, len / 5 + 1, len - 9000, len - 9000, len - 1].map(|offset| offset as u64);
    stream.reduce_segments(Reduce::Sum, &source, &stream.upload(&offsets)?, &mut *target)?;
    let sums: Vec<u32> =
        offsets.array_windows().map(|[start, end]| (3 * (end - start)) as u32).collect();
    assert_eq!(stream.download(target.slice(..sums.len())?)?, sums);

    stream.fill(source.view_mut().slice(len - 99..)?, 4)?;
    stream.arg_max(&source, &mut index)?;
    assert_eq!(stream.download(&index)?, [len as u64 - 99]);
    stream.exclusive_scan_in_place(Reduce::Sum, &mut source)?;
    apply(stream, "3 * i", source.slice(..len - 99)?, true)
}

/// Keeps all but one in 128, so that the count passes 2^32 too.
fn select(stream: &Stream, mut source: ViewMut<'_, u32>, target: &mut Buffer<u32>) -> Outcome {
    let (len, mut count) = (source.len(), stream.zeros::<u64>(1)?);
    let (mut rest, keep) = (
        stream.zeros::<u32>(len)?,
        stream
            .device()
            .predicate("#define Element uint\nbool keep(uint x) { return x % 128 != 127; }")?,
    );
    apply(stream, "i", source.view_mut(), false)?;
    if len > u32::MAX as usize {
        assert_error(
            stream.select(&keep, &source, &mut *target, &mut stream.zeros::<u32>(1)?),
            &["counted in u32"],
        );
    }
    stream.partition(&keep, &source, (&mut *target, &mut rest), &mut count)?;
    let kept = len - len / 128;
    assert_eq!(stream.download(&count)?, [kept as u64]);
    apply(stream, "i * 128 + 127", rest.slice_mut(..len / 128)?, true)?;
    // The kept elements repeat after 2^32 of the source's.
    let period = kept.min((1 << 32) / 128 * 127);
    let (first, again) = target.slice_mut(..kept)?.split_at(period)?;
    [first, again].into_iter().try_for_each(|view| apply(stream, "i + i / 127", view, true))
}

/// The keys are a permutation of their places, by a multiplication that is undone by another.
fn sort(stream: &Stream, mut keys: ViewMut<'_, u32>, mut sorted: ViewMut<'_, u32>) -> Outcome {
    let (len, info) = (keys.len(), stream.device().info());
    let scramble =
        |factor: u32| format!("i < {0}u ? i * {factor}u % {0}u : i", 1u32 << len.ilog2());
    apply(stream, &scramble(0x9e37_79b1), keys.view_mut(), false)?;
    let outcome = stream.sort(Sort::ASCENDING, &keys, &mut sorted);
    if 4 * len as u64 > info.limits.storage_binding_bytes.into()
        && !(info.has(Feature::Pointers) && info.has(Feature::Int64))
    {
        assert_error(outcome, &["keys to sort without pointers"]);
        return Ok(());
    }
    outcome?;
    apply(stream, "i", sorted.view_mut(), true)?;
    stream.argsort(Sort::ASCENDING, &keys, &mut sorted)?;
    apply(stream, &scramble(0x0e8b_2f51), sorted, true)
}
