//! Allocating, filling, copying and transferring.

use std::assert_matches;

use gridsync::*;

use crate::harness::*;

/// Around each point where a transfer changes path: read in place, mapped, queue, chunk, threads.
const BYTE_SIZES: [usize; 13] = [
    0,
    1,
    3,
    16,
    17,
    65_536,
    65_537,
    (1 << 20) - 1,
    1 << 20,
    2 << 20,
    (2 << 20) + 1,
    (9 << 20) + 5,
    33 << 20,
];

#[test]
fn data_survives_a_round_trip_at_every_size() -> Outcome {
    on_device(|_, stream| {
        for len in BYTE_SIZES {
            let data = random::<u8>(len as u64, len);
            let buffer = stream.upload(&data)?;
            assert_eq!((buffer.len(), buffer.is_empty()), (len, len == 0));
            assert_same(&stream.download(&buffer)?, &data, len);
            assert_same(&stream.download(buffer.slice(len / 3..)?)?, &data[len / 3..], len);
        }
        Ok(())
    })
}

#[test]
fn copies_at_any_offset_touch_their_own_bytes_alone() -> Outcome {
    on_device(|_, stream| {
        const LEN: usize = 200_000;
        let (source_data, mut expected) = (random::<u8>(1, LEN), random::<u8>(2, LEN));
        let (source, mut target) = (stream.upload(&source_data)?, stream.upload(&expected)?);
        let mut rng = fastrand::Rng::with_seed(3);
        for round in 0..300 {
            let len = rng.usize(..[40, 150_000][round % 2]);
            let (from, apart) = (rng.usize(..1000), rng.usize(..100) * [1, 4, 16][round % 3]);
            stream.copy(
                source.slice(from..from + len)?,
                target.slice_mut(from + apart..from + apart + len)?,
            )?;
            expected[from + apart..][..len].copy_from_slice(&source_data[from..][..len]);
            assert_same(&stream.download(&target)?, &expected, (from, apart, len));
        }
        Ok(())
    })
}

fn check_fills<T: Pod + PartialEq + std::fmt::Debug>(stream: &Stream) -> Outcome {
    let mut expected = random::<T>(4, 100_000);
    let mut buffer = stream.upload(&expected)?;
    let ranges = [0..0, 0..1, 1..2, 3..10, 5..99_998, 16..80_016, 0..100_000];
    for (range, value) in ranges.into_iter().zip(random::<T>(5, 7)) {
        stream.fill(buffer.slice_mut(range.clone())?, value)?;
        expected[range.clone()].fill(value);
        assert_same(&stream.download(&buffer)?, &expected, (std::any::type_name::<T>(), range));
    }
    Ok(())
}

#[test]
fn a_fill_takes_a_value_of_any_size() -> Outcome {
    on_device(|_, stream| {
        let checks = [
            check_fills::<u8>,
            check_fills::<u16>,
            check_fills::<[u8; 3]>,
            check_fills::<u32>,
            check_fills::<u64>,
        ];
        let wider = [
            check_fills::<[u32; 3]>,
            check_fills::<[u32; 4]>,
            check_fills::<[u32; 5]>,
            check_fills::<[u64; 4]>,
        ];
        checks.iter().chain(&wider).try_for_each(|check| check(stream))
    })
}

#[test]
fn halves_of_one_buffer_can_be_copied_between() -> Outcome {
    on_device(|_, stream| {
        let mut buffer = stream.upload(&[1u32, 2, 3, 0, 0, 0])?;
        let (front, back) = buffer.view_mut().split_at(3)?;
        stream.copy(&front, back)?;
        assert_eq!(stream.download(buffer.view().cast::<[u32; 3]>()?)?, [[1, 2, 3]; 2]);
        Ok(())
    })
}

#[test]
fn host_buffers_wait_for_the_device_by_themselves() -> Outcome {
    on_device(|device, stream| {
        let add = add_kernel(device)?;
        for len in [0, 5, 400_000] {
            for mut host in [device.pinned::<u32>(len)?, device.mapped::<u32>(len)?] {
                assert_same(&host.read()?, &vec![0; len], len);
                let mut on_device = stream.zeros(len)?;
                host.write()?.fill(1);
                stream.launch(&add, Grid::threads(len), (&mut host, 2u32))?;
                stream.copy(&host, &mut on_device)?;
                host.write()?.fill(100);
                stream.launch(&add, Grid::threads(len), (&mut on_device, 4u32))?;
                assert_same(&stream.download(&host)?, &vec![100; len], len);
                stream.copy(&on_device, &mut host)?;
                assert_same(&host.read()?, &vec![7; len], len);
            }
        }
        Ok(())
    })
}

#[test]
fn buffers_kernels_and_streams_may_be_dropped_while_their_work_is_queued() -> Outcome {
    on_device(|device, stream| {
        const LEN: usize = 100_000;
        let (worker, mut results) = (device.stream()?, stream.zeros::<u32>(20 * LEN)?);
        let gate = Gate::close(&worker)?;
        for round in 0..20 {
            let mut temporary = worker.upload(&[round as u32; LEN])?;
            worker.launch(&add_kernel(device)?, Grid::threads(LEN), (&mut temporary, 1u32))?;
            worker.copy(&temporary, results.slice_mut(round * LEN..(round + 1) * LEN)?)?;
        }
        drop((worker, gate));
        assert_same(
            &stream.download(&results)?,
            &(0..20 * LEN).map(|i| (i / LEN) as u32 + 1).collect::<Vec<_>>(),
            (),
        );
        Ok(())
    })
}

#[test]
fn allocating_in_a_loop_reuses_memory_and_never_shows_what_it_held() -> Outcome {
    on_own_device(std::convert::identity, |device, stream| {
        for (len, most_buffers) in [(10, 65), (1 << 16, 65), (1 << 24, 2)] {
            let (rounds, mut firsts) =
                (most_buffers * 4, stream.upload(&vec![1u32; most_buffers * 4])?);
            device.trim();
            assert_eq!(device.cached_bytes(), 0);
            let gate = Gate::close(stream)?;
            for round in 0..rounds {
                let mut buffer = stream.zeros::<u32>(len)?;
                stream.copy(buffer.slice(..1)?, firsts.slice_mut(round..=round)?)?;
                stream.fill(buffer.slice_mut(..4)?, 0xdead)?;
            }
            assert!(
                (1..=most_buffers * (len * 4).max(256)).contains(&(device.cached_bytes() as usize)),
                "{len}"
            );
            drop(gate);
            assert_eq!(stream.download(&firsts)?, vec![0; rounds]);
            assert_eq!(stream.download(stream.zeros::<u32>(len)?.slice(..4)?)?, [0; 4]);
        }
        Ok(())
    })
}

#[test]
fn bad_ranges_and_sizes_are_errors() -> Outcome {
    on_own_device(std::convert::identity, |device, stream| {
        let (mut three, five) = (stream.upload(&[1u32, 2, 3])?, stream.zeros::<u32>(5)?);
        assert_eq!(three.slice(2..4).unwrap_err(), Error::OutOfRange { start: 2, end: 4, len: 3 });
        assert_error(three.slice(4..), &["4..3"]);
        assert_error(three.slice(..=usize::MAX), &["not within"]);
        assert_error(three.view().cast::<u64>(), &["12 bytes", "u64"]);
        assert_error(three.view().cast::<u8>()?.slice(1..5)?.cast::<u32>(), &["offset 1"]);
        assert_error(stream.copy(&five, &mut three), &["copy", "5", "3"]);
        assert_error(stream.upload_into(&[0], &mut three), &["upload", "1", "3"]);
        assert_error(stream.download_into(&three, &mut [0]), &["download", "3", "1"]);
        assert_error(stream.zeros::<u64>(usize::MAX), &["length", "over the limit"]);
        assert_error(
            stream.zeros::<u8>(device.info().memory_bytes as usize + 1),
            &["out of device memory"],
        );
        assert_error(device.pinned::<u8>(1 << 50), &["out of pinned host memory"]);
        assert_eq!(stream.download(&three)?, [1, 2, 3]);
        Ok(())
    })
}

#[test]
fn running_out_of_memory_releases_the_cache_and_then_is_an_error() -> Outcome {
    on_own_device(std::convert::identity, |device, stream| {
        drop(stream.zeros::<u8>(1 << 20)?);
        assert!(device.cached_bytes() > 0);
        assert_matches!(
            stream.zeros::<u8>(1 << 50),
            Err(Error::OutOfMemory { memory: "device", .. })
        );
        assert_eq!(device.cached_bytes(), 0);
        assert_eq!(stream.download(&stream.upload(&[1, 2])?)?, [1, 2]);
        Ok(())
    })
}

#[test]
fn a_buffer_may_exceed_4_gib_where_the_device_allows() -> Outcome {
    on_device(|device, stream| {
        const LEN: usize = (1 << 30) + (1 << 20) + 3;
        let (info, bytes) = (device.info(), LEN as u64 * 4);
        if info.limits.buffer_bytes < bytes || info.memory_bytes < bytes {
            assert_matches!(
                stream.zeros::<u32>(LEN),
                Err(Error::Limit { .. } | Error::OutOfMemory { .. })
            );
            return Ok(());
        }
        let (mut buffer, add) = (stream.zeros::<u32>(LEN)?, add_kernel(device)?);
        assert_error(
            stream.launch(&add, Grid::threads(1), (&mut buffer, 1u32)),
            &["`values`", "over the limit"],
        );
        stream.fill(&mut buffer, 3)?;
        stream.launch(&add, Grid::threads(1 << 20), (buffer.slice_mut(1 << 30..)?, 1u32))?;
        let across = random::<u32>(6, 1 << 20);
        stream.upload_into(
            &across,
            buffer.slice_mut((1 << 30) - (1 << 19)..(1 << 30) + (1 << 19))?,
        )?;
        assert_eq!(stream.download(buffer.slice(LEN - 5..)?)?, [4, 4, 3, 3, 3]);

        let rest = ((LEN - across.len()) as u32).wrapping_mul(3) + (1 << 19);
        let expected = across.iter().fold(rest, |sum, &value| sum.wrapping_add(value));
        assert_eq!(stream.reduce_to_host(Reduce::Sum, &buffer)?, expected);
        if info.memory_bytes > 4 * bytes {
            let mut copy = stream.zeros(LEN)?;
            stream.copy(&buffer, &mut copy)?;
            assert_eq!(stream.reduce_to_host(Reduce::Sum, &copy)?, expected);
        }
        Ok(())
    })
}
