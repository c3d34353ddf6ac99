//! All-reduces. The host works in doubles, which hold a value of any of the types exactly.

use super::*;

/// More than the invocations of 320 tiles, so that some contribute twice.
const MANY: usize = 30_000;

struct Tiling {
    /// A tile's shape on a software driver, and on a GPU.
    size: [[u32; 3]; 2],
    counts: &'static [usize],
}

/// Above 300 tiles, one gathers for all.
const SMALL: Tiling = Tiling { size: [[40, 1, 1]; 2], counts: &[1, 2, 133, 320] };

/// `lowest` and `highest` are the type's extremes, and `is_sum` judges a total of some values.
fn check_totals<T: Pod + Into<f64>>(
    name: &str,
    Tiling { size, counts }: Tiling,
    cases: &[Vec<T>],
    [lowest, highest]: [f64; 2],
    is_sum: impl Fn(f64, &[f64]) -> bool,
) -> Outcome {
    on_device(|device, stream| {
        let source = shaped(include_str!("totals.comp"), scaled(device, size[0], size[1]))
            .define("NUMBER", name);
        let needs = if name == "double" { &[Feature::Float64][..] } else { &[] };
        let Some(kernel) = kernel_needing(device, needs, source)? else { return Ok(()) };
        let starts: Vec<u32> =
            (0..=cases.len()).map(|case| cases[..case].concat().len() as u32).collect();
        let (values, starts) = (stream.upload(&cases.concat())?, stream.upload(&starts)?);
        for &tiles in counts {
            let run = |strategy| -> Result<Vec<[u64; 4]>> {
                let mut noted = stream.zeros::<T>(4 * tiles * cases.len())?;
                let mut reducing = new_loop(stream, &kernel, tiles, strategy)?;
                stream.run_loop(
                    &mut reducing,
                    cases.len() as u64,
                    (&values, &starts, &mut noted),
                )?;
                let noted = stream.download(&noted)?;
                Ok(noted
                    .as_chunks()
                    .0
                    .iter()
                    .map(|four| four.map(|total| bits(total.into())))
                    .collect())
            };
            let noted = run(Some(Strategy::Split))?;
            for (step, (case, of_tiles)) in cases.iter().zip(noted.chunks(tiles)).enumerate() {
                let (case, context) =
                    (Vec::from_iter(case.iter().map(|&value| value.into())), (tiles, step));
                let has_nan = case.iter().any(|value: &f64| value.is_nan());
                let ends = [
                    case.iter().copied().min_by(f64::total_cmp).unwrap_or(highest),
                    case.iter().copied().max_by(f64::total_cmp).unwrap_or(lowest),
                ];
                let [least, most] = ends.map(|end| bits(if has_nan { f64::NAN } else { end }));
                let (sum, once) = (of_tiles[0][0], (step..step + tiles).sum::<usize>() as f64);
                assert!(is_sum(f64::from_bits(sum), &case), "{context:?}: {}", f64::from_bits(sum));
                assert_same(of_tiles, &vec![[sum, least, most, bits(once)]; tiles], context);
            }
            for strategy in strategies(device, tiles) {
                assert_same(&run(strategy)?, &noted, (tiles, strategy));
            }
        }
        Ok(())
    })
}

/// Tells the zeros apart, but not one NaN from another.
fn bits(value: f64) -> u64 {
    if value.is_nan() { f64::NAN } else { value }.to_bits()
}

fn is_wrapped_sum(total: f64, values: &[f64]) -> bool {
    total as i64 as u32 == values.iter().sum::<f64>() as i64 as u32
}

fn is_sum_within(error: f64) -> impl Fn(f64, &[f64]) -> bool {
    move |total, values| {
        let (sum, size): (f64, f64) =
            (values.iter().sum(), values.iter().map(|value| value.abs()).sum());
        if sum.is_finite() { (total - sum).abs() <= error * size } else { bits(total) == bits(sum) }
    }
}

fn float_cases() -> Vec<Vec<f64>> {
    let mut rng = fastrand::Rng::with_seed(5);
    let wild: Vec<f64> =
        (0..MANY).map(|_| (rng.f64() - 0.5) * 2f64.powi(rng.i32(-40..40))).collect();
    let with = |oddities: &[f64]| [&wild[..1000], oddities, &wild[1000..1100]].concat();
    vec![
        with(&[f64::NAN]),
        vec![],
        with(&[-f64::NAN]),
        with(&[f64::INFINITY]),
        with(&[f64::INFINITY, f64::NEG_INFINITY]),
        vec![f64::NEG_INFINITY],
        vec![-0.0],
        vec![0.0, -0.0],
        // As doubles, these differ only in their low words.
        (0..500).map(|i| -1.0 - f64::from(i * 7 % 500) * f64::EPSILON).collect(),
        wild,
    ]
}

#[test]
fn of_unsigned_integers() -> Outcome {
    let cases = [random(6, MANY), vec![], vec![0], vec![u32::MAX; MANY], random(7, 71)];
    check_totals("uint", SMALL, &cases, [0.0, u32::MAX.into()], is_wrapped_sum)
}

#[test]
fn of_signed_integers() -> Outcome {
    let cases = [random(8, MANY), vec![], vec![i32::MIN], vec![i32::MAX], vec![-1; MANY]];
    check_totals("int", SMALL, &cases, [i32::MIN.into(), i32::MAX.into()], is_wrapped_sum)
}

#[test]
fn of_floats() -> Outcome {
    let narrow = |case: Vec<f64>| case.into_iter().map(|value| value as f32).collect();
    let cases: Vec<Vec<f32>> = float_cases().into_iter().map(narrow).collect();
    check_totals("float", SMALL, &cases, [f64::NEG_INFINITY, f64::INFINITY], is_sum_within(1e-6))
}

#[test]
fn of_doubles() -> Outcome {
    check_totals(
        "double",
        SMALL,
        &float_cases(),
        [f64::NEG_INFINITY, f64::INFINITY],
        is_sum_within(1e-13),
    )
}

#[test]
fn in_tiles_whose_subgroups_are_not_full() -> Outcome {
    for size in [[[37, 1, 1], [1000, 1, 1]], [[3, 5, 2], [7, 9, 5]]] {
        let tiling = Tiling { size, counts: &[1, 33] };
        check_totals::<u32>(
            "uint",
            tiling,
            &[random(9, MANY)],
            [0.0, u32::MAX.into()],
            is_wrapped_sum,
        )?;
    }
    Ok(())
}
