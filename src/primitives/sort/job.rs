//! A sort's arrays, and how its kernels are given them.

use std::ops::Range;

use smallvec::SmallVec;

use super::tuning::{self, Load, Way};
use crate::buffer::Lease;
use crate::device::Constants;
use crate::engine::RegionRef;
use crate::primitives::array::{ArgList, Array, Length, bind_all, cut};
use crate::primitives::tuning::Shape;
use crate::shader::abi;
use crate::{Arg, Error, Feature, Grid, Kernel, Result, Stream, Uses, ViewMut};

#[derive(Clone, Copy)]
pub enum Values<'a> {
    None,
    /// A source and a target.
    Moved([Array<'a>; 2]),
    /// Only the target, for an argsort.
    Indices(Array<'a>),
}

pub struct Job<'a> {
    pub stream: &'a Stream,
    pub key_type: u32,
    pub bits: Range<u32>,
    pub is_descending: bool,
    /// A source and a target, as long as each other and as any values.
    pub keys: [Array<'a>; 2],
    pub values: Values<'a>,
    pub length: Length<'a>,
    pub is_in_place: bool,
}

/// Keys, then any values.
type Set<'a> = SmallVec<Array<'a>, 2>;

/// Scratch memory for a set.
pub struct Room(SmallVec<(Lease, u32), 2>);

impl Room {
    pub fn like(stream: &Stream, set: &[Array<'_>]) -> Result<Self> {
        let lease = |array: &Array<'_>| stream.scratch(array.len() * u64::from(array.words));
        set.iter().map(|array| Ok((lease(array)?, array.words))).collect::<Result<_>>().map(Self)
    }

    pub fn arrays(&self) -> Set<'_> {
        self.0
            .iter()
            .map(|(lease, words)| Array { region: lease.region(), words: *words })
            .collect()
    }
}

/// A job with its memory. Passes write the spares and the targets in turn, and end in the targets.
pub struct Passes<'a> {
    pub job: &'a Job<'a>,
    pub count: usize,
    pub by_pointer: bool,
    value_cut: [u32; 2],
    sources: &'a [Array<'a>],
    pub spares: &'a [Array<'a>],
    pub targets: &'a [Array<'a>],
}

/// One launch of a kernel that includes `sort_keys.glsl`.
pub struct Launch<'a> {
    pub inputs: &'a [Array<'a>],
    pub outputs: &'a [Array<'a>],
    /// The kernel's own buffers.
    pub others: &'a [RegionRef<'a>],
    pub bits: Range<u32>,
    pub group_len: u32,
    pub groups: u32,
    pub is_first: bool,
}

impl Job<'_> {
    pub fn len(&self) -> u64 {
        self.keys[0].len()
    }

    /// The bits of each pass of a radix sort, none of which crosses from one word into the next.
    pub fn digits(&self) -> impl Iterator<Item = Range<u32>> {
        let digit_from = |bit: u32| {
            (bit < self.bits.end)
                .then(|| bit..(bit + abi::DIGIT_BITS).min(self.bits.end).min((bit | 31) + 1))
        };
        std::iter::successors(digit_from(self.bits.start), move |digit| digit_from(digit.end))
    }

    pub fn run(&self) -> Result<()> {
        if self.len() == 0 {
            return Ok(());
        }
        let values = match self.values {
            Values::None => None,
            Values::Moved(arrays) => Some(arrays),
            // The keys stand in for a source, which goes unused.
            Values::Indices(indices) => {
                Some([Array { words: 1, ..self.keys[0] }.range(0, self.len()), indices])
            }
        };
        let [sources, targets]: [Set<'_>; 2] = [0, 1]
            .map(|side| [self.keys].into_iter().chain(values).map(|pair| pair[side]).collect());
        let (value_cut, by_pointer) =
            (values.map_or([1, 0], cut), self.needs_pointers(&sources, &targets)?);
        let load = Load {
            len: self.len(),
            digits: self.digits().count(),
            has_values: values.is_some(),
            is_wide: self.keys[0].words > 1 || value_cut[1] != 0,
            by_pointer,
        };
        let way = tuning::way(self.stream.device().gpu(), load);
        let count = match way {
            Way::Rows(_) => 1,
            Way::Sample(_) => 2,
            Way::Digits { .. } => load.digits,
        };

        let needs_spares = count > 1 || self.is_in_place;
        let room = needs_spares.then(|| Room::like(self.stream, &targets)).transpose()?;
        let spares = room.as_ref().map(Room::arrays);
        let spares = spares.as_deref().unwrap_or(&targets);
        // The first pass would otherwise write what it reads.
        let is_copied = self.is_in_place && count % 2 == 1;
        if is_copied {
            sources.iter().zip(spares).try_for_each(|(source, spare)| {
                self.stream.copy_region(source.region, spare.region)
            })?;
        }
        let sources = if is_copied { spares } else { &sources };
        Passes { job: self, count, by_pointer, value_cut, sources, spares, targets: &targets }
            .run(way)
    }

    fn needs_pointers(&self, sources: &[Array<'_>], targets: &[Array<'_>]) -> Result<bool> {
        let most_bindable =
            targets.iter().map(|array| array.most_bindable()).fold(u64::MAX, u64::min);
        let has_pointers = self.stream.device().info().has(Feature::Int64)
            && sources.iter().chain(targets).all(|array| array.region.address().is_some());
        if !has_pointers {
            Error::check_limit(self.len(), most_bindable, || {
                "the number of keys to sort without pointers and 64-bit integers".into()
            })?;
        }
        Ok(self.len() > most_bindable)
    }
}

impl Passes<'_> {
    /// `names` are for keys alone and for pairs.
    pub fn kernel(
        &self,
        names: [&'static str; 2],
        shape: Shape,
        own: &[(u32, u32)],
    ) -> Result<Kernel> {
        let (device, [units, is_wide]) = (self.job.stream.device(), self.value_cut);
        let is_robust = device.info().has(Feature::RobustBindings).into();
        let shared = (0..).zip([shape.threads, shape.items, self.job.key_type, units, is_wide]);
        let constants: Constants =
            shared.chain([(9, is_robust)]).chain(own.iter().copied()).collect();
        device.built_in(names[self.targets.len() - 1], &constants)
    }

    /// What a pass reads and writes, with all the job's bits.
    pub fn pass(&self, number: usize) -> Launch<'_> {
        let written_by =
            |pass: usize| if (self.count - pass) % 2 == 1 { self.targets } else { self.spares };
        Launch {
            inputs: number.checked_sub(1).map_or(self.sources, written_by),
            outputs: written_by(number),
            others: &[],
            bits: self.job.bits.clone(),
            group_len: 0,
            groups: 0,
            is_first: number == 0,
        }
    }

    pub fn launch(&self, kernel: &Kernel, grid: Grid, launch: &Launch<'_>) -> Result<()> {
        let Launch { inputs, outputs, others, ref bits, group_len, groups, is_first } = *launch;
        let (job, mut args) = (self.job, ArgList::new());
        let (lengths, length_at) = job.length.bind(inputs[0]);
        args.push(lengths);
        let inputs_at = self.bind(&mut args, inputs, Array::read);
        let outputs_at =
            (!outputs.is_empty()).then(|| self.bind(&mut args, outputs, Array::written));
        args.extend(others.iter().map(|&region| Arg::from(ViewMut::<u32>::new(region))));
        args.extend([inputs_at].into_iter().chain(outputs_at));
        let numbers_values = u32::from(is_first && matches!(job.values, Values::Indices(_)));
        let mask = u64::MAX >> (64 - bits.len()) << bits.start;
        let flip = if job.is_descending { u32::MAX } else { 0 };
        args.extend(
            [
                job.len() as u32,
                length_at,
                flip,
                bits.start,
                bits.end,
                (mask >> 32) as u32,
                mask as u32,
                numbers_values,
                group_len,
                groups,
            ]
            .map(Arg::from),
        );
        job.stream.launch_with(kernel, grid, &args)
    }

    fn bind<'a>(
        &self,
        args: &mut ArgList<'a>,
        arrays: &[Array<'a>],
        lend: fn(Array<'a>) -> (Arg<'a>, u32),
    ) -> Arg<'static> {
        if !self.by_pointer {
            return bind_all(args, arrays.iter().copied().map(lend));
        }
        args.extend(arrays.iter().map(|&array| Arg::from(Uses(lend(array).0))));
        let addresses: Vec<u64> =
            arrays.iter().filter_map(|array| array.region.address()).collect();
        Arg::from_bytes(bytemuck::cast_slice(&addresses))
    }
}
