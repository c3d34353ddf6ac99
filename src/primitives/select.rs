//! Keeping some elements, in order.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Pod;

use super::array::{ArgList, Array, Length, bind_all, cut};
use super::ledger::{self, Launch, Tiling};
use super::reduce::check_countable;
use super::snippet::{Form, Snippet};
use super::{Count, Sequence, tuning};
use crate::{Arg, Args, Error, Feature, Result, Stream, View, ViewMut};

/// For one array, and for two.
const FORMS: [Form; 2] = [
    Form { name: "select", file: "select.comp", defines: &[("GS_OUTPUTS", 1)] },
    Form { name: "select_two", file: "select.comp", defines: &[("GS_OUTPUTS", 2)] },
];

/// A test of the user's, from [`Device::predicate`](crate::Device::predicate). Clones share it.
pub struct Predicate<T>(pub(super) Arc<Snippet>, pub(super) PhantomData<fn(T)>);

/// Which elements to keep: by [flags](Self::flagged), or by a reference to a [`Predicate`], perhaps
/// [with](Predicate::with) arguments.
pub struct Keep<'a, T>(Test<'a>, PhantomData<fn(T)>);

enum Test<'a> {
    Flags(View<'a, u32>),
    Predicate(&'a Snippet, Vec<Arg<'a>>),
}

impl<'a, T> Keep<'a, T> {
    /// The elements whose flags are not zero.
    pub fn flagged(flags: impl Into<View<'a, u32>>) -> Self {
        Self(Test::Flags(flags.into()), PhantomData)
    }
}

impl<T> Predicate<T> {
    /// Gives it the buffers or values for its blocks, in order of binding.
    pub fn with<'a>(&'a self, args: impl Args<'a>) -> Keep<'a, T> {
        let args = args.with_args(|args| args.iter().map(Arg::duplicate).collect());
        Keep(Test::Predicate(&self.0, args), PhantomData)
    }
}

impl<'a, T> From<&'a Predicate<T>> for Keep<'a, T> {
    fn from(predicate: &'a Predicate<T>) -> Self {
        predicate.with(())
    }
}

/// An array, and where its chosen elements go.
#[derive(Clone, Copy)]
struct Move<'a> {
    source: Array<'a>,
    target: Array<'a>,
    takes_rest: bool,
}

impl Stream {
    /// Queues copying the elements that are kept to the start of `target`, in order, and their number to
    /// `count`, which has one element. The target must have room for them all, and the rest of it is left alone.
    ///
    /// It is one launch, which reads the source once.
    pub fn select<'a, T: Pod, C: Count>(
        &self,
        keep: impl Into<Keep<'a, T>>,
        source: impl Into<Sequence<'a, T>>,
        target: impl Into<ViewMut<'a, T>>,
        count: impl Into<ViewMut<'a, C>>,
    ) -> Result<()> {
        let (kept, length) = self.kept(source.into(), target.into())?;
        self.select_arrays(keep.into().0, &[kept], length, self.result(count.into(), "a count")?)
    }

    /// The same for keys, which are what a predicate tests, and the values that go with them.
    pub fn select_pairs<'a, K: Pod, V: Pod, C: Count>(
        &self,
        keep: impl Into<Keep<'a, K>>,
        (keys, values): (impl Into<Sequence<'a, K>>, impl Into<View<'a, V>>),
        (kept_keys, kept_values): (impl Into<ViewMut<'a, K>>, impl Into<ViewMut<'a, V>>),
        count: impl Into<ViewMut<'a, C>>,
    ) -> Result<()> {
        let (keys, length) = self.kept(keys.into(), kept_keys.into())?;
        let len = keys.source.len();
        let (source, target) = (
            self.at_least(values.into(), len, "the source of values")?,
            self.output(kept_values.into(), len, "the target for values")?,
        );
        self.select_arrays(
            keep.into().0,
            &[keys, Move { source, target, takes_rest: false }],
            length,
            self.result(count.into(), "a count")?,
        )
    }

    /// A [`select`](Self::select) that also copies the other elements to the start of `rest`, in order.
    pub fn partition<'a, T: Pod, C: Count>(
        &self,
        keep: impl Into<Keep<'a, T>>,
        source: impl Into<Sequence<'a, T>>,
        (kept, rest): (impl Into<ViewMut<'a, T>>, impl Into<ViewMut<'a, T>>),
        count: impl Into<ViewMut<'a, C>>,
    ) -> Result<()> {
        let (kept, length) = self.kept(source.into(), kept.into())?;
        let rest = Move {
            target: self.output(rest.into(), kept.source.len(), "the target for the rest")?,
            takes_rest: true,
            ..kept
        };
        self.select_arrays(
            keep.into().0,
            &[kept, rest],
            length,
            self.result(count.into(), "a count")?,
        )
    }

    fn kept<'a, T: Pod>(
        &self,
        source: Sequence<'a, T>,
        target: ViewMut<'a, T>,
    ) -> Result<(Move<'a>, Length<'a>)> {
        let (source, length) = self.sequence(source)?;
        Ok((
            Move {
                source,
                target: self.output(target, source.len(), "the target")?,
                takes_rest: false,
            },
            length,
        ))
    }

    fn select_arrays(
        &self,
        test: Test<'_>,
        moves: &[Move<'_>],
        length: Length<'_>,
        count: Array<'_>,
    ) -> Result<()> {
        let (first, last, form) = (moves[0], moves[moves.len() - 1], &FORMS[moves.len() - 1]);
        check_countable(first.source, count)?;
        let tiling = Tiling::new(
            &[first.source, last.source],
            tuning::select(self.device().info(), first.source),
            1,
        )
        .leading(self.device().info());
        let [[first_units, first_is_wide], [last_units, last_is_wide]] =
            [first, last].map(|moved| cut([moved.source, moved.target]));
        let [takes_rest, is_robust] =
            [last.takes_rest, self.device().info().has(Feature::RobustBindings)].map(u32::from);
        let own = [first_units, first_is_wide, last_units, last_is_wide, takes_rest, is_robust];
        let constants = ledger::constants(self, tiling, false, &own);
        let (kernel, flags, users_args) = match &test {
            Test::Flags(flags) => (
                self.device().built_in(form.name, &constants)?,
                Some(self.at_least(*flags, first.source.len(), "the source of flags")?),
                &[][..],
            ),
            Test::Predicate(snippet, args) if args.len() != snippet.parameters.len() => {
                return Err(Error::ArgumentCount {
                    kernel: "the predicate".into(),
                    expected: snippet.parameters.clone(),
                    given: args.len(),
                });
            }
            Test::Predicate(snippet, args) => {
                (snippet.kernel(self.device(), form, &constants)?, None, &args[..])
            }
        };
        self.with_ledger(tiling, count, |ledger| {
            let mut launches =
                tiling.parts().flat_map(|part| (0..=part.number).map(move |window| (part, window)));
            launches.try_for_each(|(part, window)| {
                let (
                    Launch { grid, buffers: [words, lengths], part: pushed },
                    (count_arg, count_at),
                ) = (ledger.launch(part, length), count.written());
                let mut args = ArgList::new();
                args.extend([words, lengths, count_arg]);
                let inputs = flags.into_iter().chain(moves.iter().map(|moved| moved.source));
                let inputs_at = bind_all(
                    &mut args,
                    inputs.map(|input| input.range(part.first, part.len).read()),
                );
                let outputs_at = bind_all(
                    &mut args,
                    moves.iter().map(|moved| {
                        moved
                            .target
                            .range(u64::from(window) * tiling.part_len, tiling.part_len)
                            .written()
                    }),
                );
                let places = [count_at, count.words, window, tiling.part_len.ilog2()].into();
                args.extend(users_args.iter().map(Arg::duplicate));
                args.extend([pushed, inputs_at, outputs_at, places]);
                self.launch_with(&kernel, grid, &args)
            })
        })
    }
}

impl<T> Clone for Predicate<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<T> fmt::Debug for Predicate<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Predicate<{}>", std::any::type_name::<T>())
    }
}

impl<T> fmt::Debug for Keep<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Test::Flags(flags) => f.debug_tuple("Keep").field(flags).finish(),
            Test::Predicate(..) => write!(f, "Keep(a predicate)"),
        }
    }
}
