//! Primitives one after another, with lengths that only the device knows.

use super::*;

const IS_BELOW: &str = "
    #define Element uint
    layout(set = 1, binding = 0) uniform Bound { uint bound; };
    bool keep(uint x) { return x < bound; }";

/// Selects, sorts and scans, and reduces the result.
struct Chain {
    data: Vec<u32>,
    source: Buffer<u32>,
    bound: Buffer<u32>,
    count: Buffer<u32>,
    kept: Buffer<u32>,
    sums: Buffer<u32>,
    extremes: Buffer<u32>,
}

impl Chain {
    fn new(stream: &Stream, seed: u64, len: usize) -> Result<Self> {
        let (data, zeros) = (random(seed, len), |len| stream.zeros(len));
        Ok(Self {
            source: stream.upload(&data)?,
            data,
            bound: zeros(1)?,
            count: zeros(1)?,
            kept: zeros(len)?,
            sums: zeros(len)?,
            extremes: zeros(2)?,
        })
    }

    fn queue(&mut self, stream: &Stream, is_below: &Predicate<u32>) -> Result<()> {
        let Self { source, bound, count, kept, sums, extremes, .. } = self;
        stream.fill(&mut *sums, 7)?;
        stream.select(is_below.with(&*bound), &*source, &mut *kept, &mut *count)?;
        stream.sort_in_place(Sort::DESCENDING, kept.view_mut().up_to(&*count))?;
        stream.inclusive_scan(Reduce::Sum, kept.view().up_to(&*count), &mut *sums)?;
        stream.reduce(Reduce::Min, kept.view().up_to(&*count), extremes.slice_mut(..1)?)?;
        stream.arg_min(kept.view().up_to(&*count), extremes.slice_mut(1..)?)?;
        stream.exclusive_scan_in_place(Reduce::Max, sums.view_mut().up_to(&*count))
    }

    fn check(&self, stream: &Stream, bound: u32) -> Outcome {
        let mut kept: Vec<u32> = self.data.iter().copied().filter(|&x| x < bound).collect();
        kept.sort_unstable_by(|a, b| b.cmp(a));
        let (mut sum, mut highest, mut expected) = (0u32, 0, vec![7; self.data.len()]);
        for (place, &element) in expected.iter_mut().zip(&kept) {
            sum = sum.wrapping_add(element);
            (*place, highest) = (highest, highest.max(sum));
        }
        let least = kept.iter().copied().zip(0..).min().unwrap_or((u32::MAX, u32::MAX));
        assert_same(&stream.download(&self.sums)?, &expected, (self.data.len(), bound));
        assert_same(
            &stream.download(self.kept.slice(..kept.len())?)?,
            &kept,
            (self.data.len(), bound),
        );
        assert_eq!(stream.download(&self.extremes)?, [least.0, least.1]);
        Ok(())
    }
}

const BOUNDS: [u32; 5] = [u32::MAX, 0, 1 << 31, 1 << 22, 3 << 30];

#[test]
fn a_chain_runs_on_streams_and_in_graphs_with_any_count() -> Outcome {
    in_both_classes(|device, stream| {
        let is_below = device.predicate(IS_BELOW)?;
        for len in
            scaled(device, vec![3000, 30_000, 100_000], vec![3000, 30_000, 300_000, 3_000_000])
        {
            let (mut chain, yes) = (Chain::new(stream, 1, len)?, stream.upload(&[1u32, 0])?);
            let plain = device.capture(|| chain.queue(stream, &is_below))?;
            let gated = device.capture(|| {
                (0..2).try_for_each(|at| {
                    stream.run_if(yes.slice(at..=at)?, || chain.queue(stream, &is_below))
                })
            })?;
            for (turn, &bound) in BOUNDS.iter().cycle().take(scaled(device, 8, 15)).enumerate() {
                stream.fill(&mut chain.bound, bound)?;
                match turn % 3 {
                    0 => chain.queue(stream, &is_below)?,
                    1 => stream.replay(&plain)?,
                    _ => stream.replay(&gated)?,
                }
                chain.check(stream, bound)?;
            }
        }
        Ok(())
    })
}

#[test]
fn chains_run_on_four_streams_at_once() -> Outcome {
    let test = |device: &Device, _: &Stream| {
        let is_below = &device.predicate(IS_BELOW)?;
        let play = |seed: u64, len: usize| -> Outcome {
            let stream = device.stream()?;
            let mut chain = Chain::new(&stream, seed, len)?;
            for &bound in BOUNDS.iter().cycle().skip(seed as usize).take(scaled(device, 2, 10)) {
                stream.fill(&mut chain.bound, bound)?;
                (0..scaled(device, 1, 30)).try_for_each(|_| chain.queue(&stream, is_below))?;
                chain.check(&stream, bound)?;
            }
            Ok(())
        };
        let lens = scaled(
            device,
            [2000, 20_000, 30_000, 100_000],
            [50_000, 1_000_000, 1_000_000, 5_000_000],
        );
        std::thread::scope(|scope| {
            let players: Vec<_> =
                (0..).zip(lens).map(|(seed, len)| scope.spawn(move || play(seed, len))).collect();
            players.into_iter().try_for_each(|player| player.join().unwrap())
        })
    };
    on_device(test).and_then(|()| on_unvalidated_device(test))
}

#[test]
fn a_list_and_a_count_of_offsets_set_the_length() -> Outcome {
    on_device(|device, stream| {
        let append = device.kernel(glsl("#include <gridsync/append.glsl>\nGS_LIST(0, uint, found)\nvoid main() { found_append(gl_WorkGroupID.x * 10); }"))?;
        let (mut list, mut offsets, mut results) =
            (stream.append_list::<u32>(99)?, stream.zeros(99)?, stream.upload(&[7u32; 98])?);
        stream.launch(&append, Grid::groups(4), &mut list)?;
        stream.sort(Sort::ASCENDING, &list, &mut offsets)?;
        stream.reduce_segments(
            Reduce::Sum,
            &stream.upload(&[2; 30])?,
            offsets.view().up_to(list.count()),
            &mut results,
        )?;
        assert_eq!(stream.download(results.slice(..4)?)?, [20, 20, 20, 7]);
        assert_eq!(
            stream.reduce_to_host(Reduce::Sum, results.slice(..2)?.up_to(list.count()))?,
            40
        );
        Ok(())
    })
}

#[test]
fn short_outputs_and_other_mistakes_are_refused_before_anything_is_queued() -> Outcome {
    on_device(|_, stream| {
        let (five, mut four, mut count) =
            (stream.upload(&[3u32; 5])?, stream.zeros::<u32>(4)?, stream.zeros::<u32>(1)?);
        let (mut other, mut bytes, all) =
            (stream.zeros::<u32>(5)?, stream.zeros::<[u8; 2]>(5)?, || Keep::flagged(&five));
        let short = "has 4 element(s), but needs 5";
        for (refused, message) in [
            (stream.inclusive_scan(Reduce::Sum, &five, &mut four), &["the target", short][..]),
            (stream.select(all(), &five, &mut four, &mut count), &["the target", short]),
            (stream.select(Keep::flagged(&four), &five, &mut other, &mut count), &["flags", short]),
            (stream.select(all(), &five, &mut other, &mut four), &["a count", "1 element"]),
            (
                stream.partition(all(), &five, (&mut other, &mut four), &mut count),
                &["the rest", short],
            ),
            (stream.sort(Sort::ASCENDING, &five, &mut four), &["the target", short]),
            (stream.argsort(Sort::ASCENDING, &five, &mut four), &["the target", short]),
            (
                stream.sort_pairs(Sort::ASCENDING, (&five, &five), (&mut other, &mut four)),
                &["values", short],
            ),
            (
                stream.sort_pairs_in_place(Sort::ASCENDING, &mut other, &mut bytes),
                &["[u8; 2]", "4-byte words"],
            ),
            (
                stream.sort(Sort::ASCENDING.bits(8..33), &five, &mut other),
                &["bits to sort by", "33", "32"],
            ),
            (
                stream.sort(Sort::ASCENDING.bits(8..8), &five, &mut other),
                &["bits to sort by", "at least one"],
            ),
            (
                stream.sort(Sort::ASCENDING, five.view().up_to(&five), &mut other),
                &["`up_to`", "1 element"],
            ),
            (
                stream.reduce_segments(Reduce::Sum, &five, &five, &mut count),
                &["the target has 1 element(s), but needs 4"],
            ),
        ] {
            assert_error(refused, message);
        }
        assert_eq!(
            [stream.download(&four)?, stream.download(&other)?, stream.download(&count)?].concat(),
            [0; 10]
        );
        Ok(())
    })
}
