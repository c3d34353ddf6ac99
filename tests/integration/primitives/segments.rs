//! Reducing segments.

use super::*;

/// Offsets that cover some of `len` elements, with lengths that the seed spreads in one of several ways.
fn offsets(seed: u64, len: usize) -> Vec<usize> {
    let mut rng = Rng::with_seed(seed);
    let (start, end) =
        if seed % 4 == 1 { (rng.usize(..=len / 2), rng.usize(len / 2..=len)) } else { (0, len) };
    let mut offsets = vec![start];
    while offsets[offsets.len() - 1] < end {
        let last = offsets[offsets.len() - 1];
        let next = match seed % 7 {
            0 => 1,
            1 => rng.usize(..3),
            2 => len,
            3 => 2 * TILE_UNIT,
            4 if rng.u32(..=len as u32 / 200 + 3) == 0 => {
                // More empty segments in one place than a tile has elements.
                offsets.extend([last].repeat(9000));
                0
            }
            4 => rng.usize(..200),
            _ => (1 << 20) / rng.usize(1..=1 << 20),
        };
        offsets.push(end.min(last + next));
    }
    offsets.extend([end].repeat(rng.usize(..3)));
    offsets
}

fn check<T: Pod, O: Count + TryFrom<usize, Error: Debug>>(
    stream: &Stream,
    operator: impl Combine<T>,
    seed: u64,
    data: &[T],
    total: impl Fn(std::ops::Range<usize>) -> T,
) -> Outcome {
    let offsets = offsets(seed, data.len());
    let typed: Vec<O> = offsets.iter().map(|&offset| offset.try_into().unwrap()).collect();
    let (source, on_device) =
        (Placed::new(stream, seed, data)?, Placed::new(stream, seed + 1, &typed)?);
    let mut results = Placed::room(stream, seed + 2, offsets.len())?;
    stream.reduce_segments(operator, source.view(), on_device.view(), results.view_mut())?;
    results.check(
        stream,
        &offsets.array_windows().map(|&[start, end]| total(start..end)).collect::<Vec<_>>(),
        (seed, data.len()),
    );
    Ok(())
}

#[test]
fn sums_match_at_every_boundary() -> Outcome {
    on_device(|device, stream| {
        (0..).zip(all_lengths(device)).try_for_each(|(seed, len)| {
            let data = random::<u32>(seed, len);
            check::<_, u32>(stream, Reduce::Sum, seed, &data, |range| {
                data[range].iter().fold(0, |sum, &x| x.wrapping_add(sum))
            })
        })
    })
}

#[test]
fn other_types_and_an_operator_that_does_not_commute_match() -> Outcome {
    on_device(|device, stream| {
        let join = device.operator(JOIN)?;
        (0..).zip(some_lengths(device, 2)).try_for_each(|(seed, len)| {
            check::<_, u64>(stream, &join, seed, &intervals(len), joined)?;
            let wide = data(seed, len, i64::cmp);
            check::<_, u32>(stream, Reduce::Min, seed + 1, &wide, |range| {
                wide[range].iter().copied().fold(i64::MAX, i64::min)
            })?;
            let steps: Vec<f32> =
                random::<u8>(seed, len).into_iter().map(|byte| f32::from(byte % 3) - 1.0).collect();
            check::<_, u64>(stream, Reduce::Sum, seed + 2, &steps, |range| {
                steps[range].iter().fold(0.0, |a, b| a + b)
            })
        })
    })
}

#[test]
fn the_first_bad_offset_is_named() -> Outcome {
    on_device(|_, stream| {
        let (source, mut results) = (stream.zeros::<u32>(50_000)?, stream.zeros::<u32>(20_000)?);
        let scrambled: Vec<u32> = [0, 9]
            .into_iter()
            .chain(random::<u32>(1, 19_000).into_iter().map(|word| word % 60_000))
            .collect();
        let first_bad =
            (1..).find(|&at| scrambled[at] < scrambled[at - 1] || scrambled[at] > 50_000).unwrap();
        for (offsets, index) in [
            (&[0, 10, 9, 3][..], 2),
            (&[0, 50_000, 50_001], 2),
            (&[u32::MAX, u32::MAX], 0),
            (&scrambled, first_bad),
        ] {
            stream.reduce_segments(Reduce::Sum, &source, &stream.upload(offsets)?, &mut results)?;
            assert_eq!(stream.recover()?, Some(Error::BadOffset { index: index as u32 }));
        }
        stream.reduce_segments(
            Reduce::Min,
            &source,
            &stream.upload(&[0u32, 0, 50_000])?,
            &mut results,
        )?;
        assert_eq!(stream.download(results.slice(..2)?)?, [u32::MAX, 0]);
        Ok(())
    })
}
