//! Sorts, against CUB's.

use anyhow::{Result, ensure};
use gridsync::{Numeric, Sort, Stream};

use crate::results::Timing;
use crate::session::{Job, Session, lengths, noise, noise_at};

pub fn rows(session: &mut Session) -> Result<()> {
    // A sort takes ten times as long as a scan.
    let job = |kind, len| Job { count: Job::on(kind, len).count / 10, ..Job::on(kind, len) };
    for (name, len) in lengths() {
        session.row(&format!("sort-keys.{name}"), job("sort-keys-u32", len), |session, job| {
            keys(session, job, noise(job.size))
        })?;
    }
    session.row("sort-keys.2^20-in-turn", job("sort-keys-u32", 1 << 20), |session, job| {
        time_keys(session, job, noise(job.size), |stream| stream.wait(&stream.record()?))
    })?;
    for len in [1_000_003, 16_000_057] {
        session.row(
            &format!("sort-keys.f32-{len}"),
            job("sort-keys-f32", len),
            |session, job| {
                keys(
                    session,
                    job,
                    noise(job.size).into_iter().map(|word| word as i32 as f32).collect(),
                )
            },
        )?;
    }
    for len in [30_011, 300_007, 1_000_003, 16_000_057] {
        session.row(
            &format!("sort-keys.skewed-{len}"),
            job("sort-keys-skewed", len),
            |session, job| keys(session, job, (0..job.size as u32).map(skewed_at).collect()),
        )?;
    }
    for len in [500_009, 16_000_057] {
        session.row(
            &format!("sort-keys.u64-{len}"),
            job("sort-keys-u64", len),
            |session, job| {
                keys(
                    session,
                    job,
                    noise(2 * job.size)
                        .chunks(2)
                        .map(|words| u64::from(words[0]) << 32 | u64::from(words[1]))
                        .collect(),
                )
            },
        )?;
    }
    for (name, len) in lengths() {
        session.row(
            &format!("sort-pairs.{name}"),
            job("sort-pairs-u32", len),
            |session, job| pairs(session, job, noise_at),
        )?;
    }
    session.row(
        "sort-pairs.skewed-1000003",
        job("sort-pairs-skewed", 1_000_003),
        |session, job| pairs(session, job, skewed_at),
    )?;
    session.row("frame.sort", Job::new("frame-sort", 20, 6_000_000, 9), frames)
}

/// Each key has from 1 to 32 bits, so most share their highest digits and many are equal.
fn skewed_at(index: u32) -> u32 {
    noise_at(index) >> (noise_at(!index) % 32)
}

/// The same for any order of the same elements, and otherwise almost surely not.
fn fingerprint<T: Numeric>(elements: &[T]) -> u64 {
    let hash = |element| {
        bytemuck::cast_slice::<T, u32>(element)
            .iter()
            .fold(1, |hash, &word| noise_at(hash ^ word).wrapping_add(1))
    };
    elements.chunks(1).map(|element| u64::from(hash(element))).sum()
}

fn keys<T: Numeric + PartialOrd>(session: &Session, job: Job, data: Vec<T>) -> Result<Timing> {
    time_keys(session, job, data, |_| Ok(()))
}

fn time_keys<T: Numeric + PartialOrd>(
    session: &Session,
    job: Job,
    data: Vec<T>,
    before_each: fn(&Stream) -> gridsync::Result<()>,
) -> Result<Timing> {
    let stream = session.device.stream()?;
    let (keys, mut sorted) = (stream.upload(&data)?, stream.zeros(data.len())?);
    let time = session.time_calls(job, &stream, || {
        before_each(&stream)?;
        stream.sort(Sort::ASCENDING, &keys, &mut sorted)
    })?;
    let sorted = stream.download(&sorted)?;
    ensure!(sorted.is_sorted() && fingerprint(&sorted) == fingerprint(&data), "the sort is wrong");
    Ok(time)
}

/// Each value is the index that gave its key.
fn check_pairs(keys: &[u32], values: &[u32], len: usize, key_at: fn(u32) -> u32) -> Result<()> {
    let is_pair = |(&key, &value): (&u32, &u32)| key_at(value) == key && (value as usize) < len;
    ensure!(
        keys.iter().zip(values).is_sorted_by(|a, b| a < b) && keys.iter().zip(values).all(is_pair),
        "the pairs are wrong"
    );
    Ok(())
}

fn pairs(session: &Session, job: Job, key_at: fn(u32) -> u32) -> Result<Timing> {
    let stream = session.device.stream()?;
    let (keys, values) = (
        stream.upload(&(0..job.size as u32).map(key_at).collect::<Vec<_>>())?,
        stream.upload(&(0..job.size as u32).collect::<Vec<_>>())?,
    );
    let mut sorted = (stream.zeros(job.size)?, stream.zeros(job.size)?);
    let time = session.time_calls(job, &stream, || {
        stream.sort_pairs(Sort::ASCENDING, (&keys, &values), (&mut sorted.0, &mut sorted.1))
    })?;
    check_pairs(&stream.download(&sorted.0)?, &stream.download(&sorted.1)?, job.size, key_at)
        .map(|()| time)
}

/// Two frames, which keep a tenth of the pairs and then all. Each sorts by a count that stays on the device.
fn frames(session: &Session, job: Job) -> Result<Timing> {
    const THRESHOLDS: [u32; 2] = [26, 256];
    let (stream, data) = (session.device.stream()?, noise(job.size));
    let is_below = session.device.predicate(
        "#define Element uint
         layout(set = 1, binding = 0) uniform Frame { uint threshold; };
         bool keep(uint key) { return key % 256 < threshold; }",
    )?;
    let (keys, values) =
        (stream.upload(&data)?, stream.upload(&(0..job.size as u32).collect::<Vec<_>>())?);
    let room = || stream.zeros::<u32>(job.size);
    let (mut kept_keys, mut kept_values, mut sorted_keys, mut sorted_values) =
        (room()?, room()?, room()?, room()?);
    let mut count = stream.zeros::<u32>(1)?;
    let mut frame = |threshold: u32, is_checked: bool| -> Result<()> {
        stream.select_pairs(
            is_below.with(threshold),
            (&keys, &values),
            (&mut kept_keys, &mut kept_values),
            &mut count,
        )?;
        stream.sort_pairs(
            Sort::ASCENDING,
            (kept_keys.view().up_to(&count), &kept_values),
            (&mut sorted_keys, &mut sorted_values),
        )?;
        if is_checked {
            let len = data.iter().filter(|&key| key % 256 < threshold).count();
            let keys = stream.download(sorted_keys.slice(..len)?)?;
            ensure!(keys.iter().all(|key| key % 256 < threshold), "the wrong pairs were kept");
            check_pairs(&keys, &stream.download(sorted_values.slice(..len)?)?, job.size, noise_at)?;
        }
        Ok(())
    };
    THRESHOLDS.into_iter().try_for_each(|threshold| frame(threshold, true))?;
    session.time(job, || {
        THRESHOLDS
            .repeat(job.count)
            .into_iter()
            .try_for_each(|threshold| frame(threshold, false))?;
        Ok(stream.synchronize()?)
    })
}
