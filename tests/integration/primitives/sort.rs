//! Sorting.

use std::ops::Range;

use super::*;

/// A key's place in its type, as an unsigned number.
trait Key: Numeric {
    fn place(self) -> u64;
}

macro_rules! keys {
    ($($ty:ty: $place:expr;)*) => {$(
        impl Key for $ty {
            fn place(self) -> u64 {
                let place: fn(Self) -> u64 = $place;
                place(self)
            }
        }
    )*};
}
keys! {
    u32: u64::from;
    u64: |key| key;
    i32: |key| key.abs_diff(i32::MIN).into();
    i64: |key| key.abs_diff(i64::MIN);
    f32: |key| if key.is_sign_negative() { !key.to_bits() } else { key.to_bits() | 1 << 31 }.into();
    f64: |key| if key.is_sign_negative() { !key.to_bits() } else { key.to_bits() | 1 << 63 };
}

fn check<K: Key, V: Pod>(
    stream: &Stream,
    seed: u64,
    len: usize,
    bits: Option<Range<u32>>,
) -> Outcome {
    check_keys::<K, V>(stream, seed, data(seed, len, |a: &K, b| a.place().cmp(&b.place())), bits)
}

/// Sorts in one of the five ways, as the seed says.
fn check_keys<K: Key, V: Pod>(
    stream: &Stream,
    seed: u64,
    keys: Vec<K>,
    bits: Option<Range<u32>>,
) -> Outcome {
    let len = keys.len();
    let values = random::<V>(seed + 9, len);
    let is_descending = seed % 3 == 1;
    let order = if is_descending { Sort::DESCENDING } else { Sort::ASCENDING };
    let (order, bits) =
        bits.map_or((order, 0..8 * size_of::<K>() as u32), |bits| (order.bits(bits.clone()), bits));
    let mut ranked: Vec<(u64, u32)> = keys
        .iter()
        .map(|key| {
            (key.place() ^ if is_descending { !0 } else { 0 }) << (64 - bits.end)
                >> (64 - bits.len())
        })
        .zip(0..)
        .collect();
    ranked.sort_unstable();
    let indices: Vec<u32> = ranked.into_iter().map(|(_, index)| index).collect();
    let (sorted_keys, sorted_values): (Vec<K>, Vec<V>) =
        indices.iter().map(|&at| (keys[at as usize], values[at as usize])).unzip();

    let context = (seed, &bits);
    let (mut from, mut to) =
        (Placed::new(stream, seed, &keys)?, Placed::room(stream, seed + 1, len + 1)?);
    let (mut values_from, mut values_to) =
        (Placed::new(stream, seed + 2, &values)?, Placed::room(stream, seed + 3, len)?);
    let way = seed % 5;
    match way {
        0 => stream.sort(order, from.view(), to.view_mut())?,
        1 => stream.sort_pairs(
            order,
            (from.view(), values_from.view()),
            (to.view_mut(), values_to.view_mut()),
        )?,
        2 => stream.sort_in_place(order, from.view_mut())?,
        3 => stream.sort_pairs_in_place(order, from.view_mut(), values_from.view_mut())?,
        _ => {
            let mut places = Placed::room(stream, seed + 4, len)?;
            stream.argsort(order, from.view(), places.view_mut())?;
            places.check(stream, &indices, context);
        }
    }
    for (placed, ways) in [(&mut to, 0..2), (&mut from, 2..4)] {
        placed.check(stream, if ways.contains(&way) { &sorted_keys } else { &[] }, context);
    }
    for (placed, own_way) in [(&mut values_to, 1), (&mut values_from, 3)] {
        placed.check(stream, if way == own_way { &sorted_values } else { &[] }, context);
    }
    Ok(())
}

/// Besides the usual ones: where one way or size of tile gives way to the next, on a large GPU or a small one.
fn sort_lengths(device: &Device) -> Vec<usize> {
    let most = scaled(device, 1 << 16, 1 << 22);
    let doubling = (12..)
        .flat_map(|log| [1 << log, 3 << (log - 1), 33 << (log - 5)])
        .take_while(|&len| len <= most);
    let usual = all_lengths(device)
        .into_iter()
        .filter(|&len| !is_software(device) || len < LARGE / 2 || len % 7 == 0 && len < 2 * LARGE);
    usual.chain(doubling.chain([3600, 6144, 16_896]).flat_map(around)).collect()
}

#[test]
fn u32_matches_at_every_boundary() -> Outcome {
    in_both_classes(|device, stream| {
        (0..)
            .zip(sort_lengths(device))
            .try_for_each(|(seed, len)| check::<u32, u32>(stream, seed, len, None))
    })
}

fn check_type<K: Key, V: Pod>(stream: &Stream, seed: u64) -> Outcome {
    (seed..)
        .zip(some_lengths(stream.device(), seed))
        .try_for_each(|(seed, len)| check::<K, V>(stream, seed, len, None))
}

#[test]
fn narrow_keys_match() -> Outcome {
    on_device(|_, stream| {
        check_type::<i32, u64>(stream, 100).and(check_type::<f32, [u32; 3]>(stream, 201))
    })
}

#[test]
fn wide_keys_match() -> Outcome {
    on_device(|_, stream| {
        check_type::<u64, u32>(stream, 302)?;
        check_type::<i64, [u32; 4]>(stream, 403)?;
        check_type::<f64, u32>(stream, 504)
    })
}

#[test]
fn any_range_of_bits_matches() -> Outcome {
    in_both_classes(|device, stream| {
        let mut rng = Rng::with_seed(6);
        for seed in 0..scaled(device, 15, 150) {
            let len = [700, 12_345, scaled(device, 40_000, 1_300_000)][seed as usize / 5 % 3];
            let mut bits = |all| {
                let start = rng.u32(..all);
                Some(start..rng.u32(start + 1..=all))
            };
            check::<u32, u32>(stream, seed, len, bits(32))?;
            check::<f64, u32>(stream, seed, len, bits(64))?;
        }
        Ok(())
    })
}

/// Crowds of equal keys span buckets, at either end of the type too. Crowds of close ones make long bins.
#[test]
fn crowded_keys_match() -> Outcome {
    on_device(|device, stream| {
        let len = scaled(device, 30_011, 900_001);
        let crowds = std::iter::successors(Some(len / 2), |crowd| Some(crowd / 3));
        let centres = [0, u32::MAX, 0x6c00_0000].into_iter().cycle();
        let mut seeds = 0..;
        for (crowd, centre) in crowds.zip(centres).take(scaled(device, 6, 12)) {
            for (spread, seed) in [0, 0, 0, 0xf, 0xff0f].into_iter().zip(&mut seeds) {
                let (mut keys, mut rng) = (random::<u32>(seed, len), Rng::with_seed(seed));
                keys[..crowd].iter_mut().for_each(|key| *key = centre ^ *key & spread);
                rng.shuffle(&mut keys);
                check_keys::<u32, u32>(stream, seed, keys, None)?;
            }
        }
        Ok(())
    })
}

/// Whether `sort_sample.comp` may look at each index, whatever the size of its sample.
fn sampled(len: usize) -> Vec<bool> {
    let shader = include_str!("../../../shaders/primitives/sort_sample.comp");
    assert!(
        shader.contains("pair << 32u - stretch_bits | pair * pair * 0x9e3779b1u >> stretch_bits")
    );
    let mut is_sampled = vec![false; len];
    for (bits, pair) in (9..12).flat_map(|bits| (0..1u32 << bits).map(move |pair| (bits, pair))) {
        let fraction = pair << (32 - bits) | (pair * pair).wrapping_mul(0x9e37_79b1) >> bits;
        let index = (u64::from(fraction) * len as u64) >> 32;
        is_sampled.iter_mut().skip(index as usize & !1).take(2).for_each(|at| *at = true);
    }
    is_sampled
}

/// The hidden keys all fall in one bucket, which is then from two to hundreds of pieces.
#[test]
fn keys_that_hide_from_the_sample_match() -> Outcome {
    on_device(|device, stream| {
        let (len, mut seeds) = (scaled(device, 40_009, 600_011), 0..);
        for (one_in, spread) in [(1, 0x3f_ffff), (3, 0xff), (7, 0xf_ff00), (19, 0), (61, 0xffff)] {
            for seed in seeds.by_ref().take(3) {
                let mut keys = random::<u32>(seed, len);
                let unseen = keys.iter_mut().zip(sampled(len)).filter(|(_, is_seen)| !is_seen);
                unseen.step_by(one_in).for_each(|(key, _)| *key = 0x5000_0000 | *key & spread);
                let wide = keys.iter().map(|&key| u64::from(key) << 20).collect();
                check_keys::<u32, u32>(stream, seed, keys, None)?;
                check_keys::<u64, u32>(stream, seed, wide, None)?;
            }
        }
        Ok(())
    })
}

/// The bits are in either word or both, and are many, too few for bins, or one digit.
#[test]
fn buckets_of_wide_keys_match_for_any_bits() -> Outcome {
    on_device(|device, stream| {
        let len = scaled(device, 20_011, 300_007);
        (0..).zip([0..64, 30..34, 20..37, 5..60, 3..30, 31..40, 40..48]).try_for_each(
            |(seed, bits)| check_keys::<u64, u32>(stream, seed, random(seed, len), Some(bits)),
        )
    })
}

#[test]
fn floats_take_the_total_order() -> Outcome {
    on_device(|_, stream| {
        let mut floats = [
            0.0,
            f32::NAN,
            -1.0,
            f32::INFINITY,
            -0.0,
            -f32::NAN,
            f32::MIN_POSITIVE / 4.0,
            f32::NEG_INFINITY,
        ]
        .repeat(2000);
        let mut keys = Placed::new(stream, 0, &floats)?;
        stream.sort_in_place(Sort::ASCENDING, keys.view_mut())?;
        floats.sort_by(f32::total_cmp);
        keys.check(stream, &floats, ());
        Ok(())
    })
}
