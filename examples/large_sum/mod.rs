//! The job that `split_kernel` and `last_workgroup` both do: its data, its check and its timing.

use gridsync::{Buffer, Kernel, Result, Source, Stream};

/// Enough to fill a large GPU.
pub const WORKGROUPS: usize = 2048;
/// 128 MiB, which every device can bind.
const LEN: u32 = 1 << 25;
const RUNS: u32 = 10;

pub fn kernel(stream: &Stream, glsl: &str) -> Result<Kernel> {
    let header = include_str!("../shaders/workgroup_sum.glsl");
    stream.device().kernel(Source::glsl(glsl).header("workgroup_sum.glsl", header))
}

/// Runs `sum(values, total)` a few times, checks it against the CPU, and prints how long it takes.
pub fn check_and_time(
    name: &str,
    stream: &Stream,
    mut sum: impl FnMut(&Buffer<u32>, &mut Buffer<u32>) -> Result<()>,
) -> Result<()> {
    let data: Vec<u32> = (0..LEN).map(|i| i.wrapping_mul(0x9e37_79b1) >> 7).collect();
    let expected = data.iter().fold(0u32, |sum, &value| sum.wrapping_add(value));
    let (values, mut total) = (stream.upload(&data)?, stream.zeros(1)?);
    sum(&values, &mut total)?;
    assert_eq!(stream.download(&total)?, [expected]);

    let start = stream.record_timed()?;
    (0..RUNS).try_for_each(|_| sum(&values, &mut total))?;
    let each = stream.record_timed()?.elapsed_since(&start)? / RUNS;
    assert_eq!(stream.download(&total)?, [expected]);

    let rate = size_of_val(&data[..]) as f64 / each.as_secs_f64() / 1e9;
    println!(
        "{name}: {LEN} values in {each:.1?} ({rate:.1} GB/s) on {}; the sum matches the CPU",
        stream.device().info()
    );
    Ok(())
}
