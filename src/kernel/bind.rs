//! Checks a launch's arguments against its kernel's parameters.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use smallvec::SmallVec;

use super::args::{Arg, FlagLoan, FlagRole, Loan, Payload};
use super::images;
use crate::engine::Program;
use crate::schedule::Mode;
use crate::shader::{Access, Parameter, ParameterKind};
use crate::{Error, Result, Sampler};

/// What a descriptor is to be set to.
pub enum Operand<'a> {
    InPlace(Loan<'a>),
    /// The device cannot bind it where it lies, so the kernel gets a copy.
    Copied(Loan<'a>),
    /// It is not in a buffer yet.
    Uploaded(&'a [u8]),
}

/// Arguments that suit their kernel and its device.
#[derive(Default)]
pub struct Bound<'a> {
    pub descriptors: SmallVec<Operand<'a>, 8>,
    pub samplers: Vec<Sampler>,
    /// Their payloads are among the descriptors, and their words follow those.
    pub flags: Vec<FlagLoan<'a>>,
    /// That of the channel among the descriptors.
    pub ring: Option<super::Ring>,
    /// Reached by pointer.
    pub others: SmallVec<Loan<'a>, 2>,
    pub constants: SmallVec<u8, 128>,
    /// If so, the device's log follows the descriptors.
    pub prints: bool,
}

impl<'a> Bound<'a> {
    pub fn new(program: &Program, args: &'a [Arg<'a>]) -> Result<Self> {
        let mut bound = Self::default();
        bound.bind(program, args).map(|()| bound)
    }

    /// [`Self::new`] for an empty one that is already in place, since moving it is a tenth of a launch.
    pub fn bind(&mut self, program: &Program, args: &'a [Arg<'a>]) -> Result<()> {
        self.prints = !program.lowered.formats.is_empty();
        self.constants.resize(program.push_constant_bytes, 0);
        for arg in args {
            if let Payload::Unbound(loan) = arg.payload {
                check_device(program, loan, || "a buffer in `Uses`".into())?;
                self.others.push(loan);
            }
        }
        let given = args.len() - self.others.len();
        let mut args = args.iter().filter(|arg| !matches!(arg.payload, Payload::Unbound(_)));

        let mut parameters = &program.interface.parameters[..];
        if given != parameters.len() {
            let last = args.next_back().filter(|_| given < parameters.len());
            if !last
                .is_some_and(|last| self.set_all_constants(&parameters[given - 1..], program, last))
            {
                let expected = parameters.iter().map(|parameter| parameter.name.clone()).collect();
                return Err(Error::ArgumentCount {
                    kernel: program.interface.name.clone(),
                    expected,
                    given,
                });
            }
            parameters = &parameters[..given - 1];
        }
        for (parameter, arg) in parameters.iter().zip(args.clone()) {
            self.set(Pairing { program, parameter, arg })?;
        }
        images::check_samplings(program, args)?;
        for flag in &self.flags {
            let words = Loan { region: flag.words, mode: flag_mode(program, flag.role) };
            self.descriptors.push(Operand::InPlace(words));
        }
        Ok(())
    }

    /// The offset and bytes that `arg` gives the push constant of that name. `None` if there is none such.
    pub fn constant(
        program: &Program,
        name: &str,
        arg: &'a Arg<'a>,
    ) -> Result<Option<(usize, &'a [u8])>> {
        let named = program.interface.parameters.iter().find(|parameter| parameter.name == name);
        let Some(parameter @ &Parameter { kind: ParameterKind::Value { offset }, .. }) = named
        else {
            return Ok(None);
        };
        match &arg.payload {
            Payload::Value(bytes)
                if arg.ty.fits_value(parameter.layout.fixed_bytes, parameter.layout.scalar) =>
            {
                Ok(Some((offset as usize, &bytes[..parameter.layout.fixed_bytes as usize])))
            }
            _ => Err(Pairing { program, parameter, arg }.mismatch()),
        }
    }

    /// Takes one struct for the whole block of push constants, if that is what `rest` and `arg` are.
    fn set_all_constants(&mut self, rest: &[Parameter], program: &Program, arg: &Arg<'_>) -> bool {
        let is_value =
            |parameter: &&Parameter| matches!(parameter.kind, ParameterKind::Value { .. });
        let is_pushed = |parameter: &&Parameter| {
            is_value(parameter) || matches!(parameter.kind, ParameterKind::Pointer { .. })
        };
        let pushed = program.interface.parameters.iter().filter(is_pushed).count();
        let Payload::Value(bytes) = &arg.payload else { return false };
        let fits = rest.len() == pushed
            && rest.iter().filter(is_value).count() == pushed
            && arg.ty.scalar.is_none()
            && arg.ty.fits_value(self.constants.len() as u64, None);
        if fits {
            let len = self.constants.len();
            self.constants.copy_from_slice(&bytes[..len]);
        }
        fits
    }

    fn set(&mut self, pairing: Pairing<'_, 'a>) -> Result<()> {
        let Pairing { program, parameter, arg } = pairing;
        let (layout, limits) = (&parameter.layout, &program.pipeline.gpu().info().limits);
        let fits_block = || {
            [layout].into_iter().chain(&parameter.aliases).any(|layout| arg.ty.fits_block(layout))
        };
        let fits_value = || arg.ty.fits_value(layout.fixed_bytes, layout.scalar);
        let mut storage = |loan| {
            let operand =
                pairing.operand(loan, limits.storage_alignment, limits.storage_binding_bytes);
            operand.map(|operand| self.descriptors.push(operand))
        };
        match (parameter.kind, &arg.payload) {
            (ParameterKind::Storage { .. }, &Payload::Buffer(loan)) if fits_block() => {
                storage(loan)?
            }
            (ParameterKind::List { .. }, &Payload::List(loan)) if arg.ty.fits_item(layout) => {
                storage(loan)?
            }
            // Any block can have a list's layout by chance, but only one with patterns is a `GS_LIST`.
            (ParameterKind::List { .. }, &Payload::Buffer(loan))
                if arg.ty.is_raw_bytes() || !program.lowered.has_patterns && fits_block() =>
            {
                storage(loan)?
            }
            (ParameterKind::Channel { .. }, &Payload::Channel(loan, ring)) if fits_block() => {
                storage(loan)?;
                self.ring = Some(ring);
            }
            (_, Payload::Flag(flag)) if fits_block() && pairing.takes(flag.role) => {
                if matches!(flag.role, FlagRole::Consumer(producers) if producers.load(Ordering::Relaxed) == 0)
                {
                    let (kernel, parameter) =
                        (program.interface.name.clone(), parameter.name.clone());
                    return Err(Error::ConsumerFirst { kernel, parameter });
                }
                storage(Loan { region: flag.payload, mode: flag_mode(program, flag.role) })?;
                self.flags.push(**flag);
            }
            (ParameterKind::Uniform { .. }, &Payload::Buffer(loan)) if fits_block() => {
                let region = loan.region.part(0, loan.region.bytes.min(pairing.least_bytes()));
                let operand = pairing.operand(
                    Loan { region, ..loan },
                    limits.uniform_alignment,
                    limits.uniform_binding_bytes,
                )?;
                self.descriptors.push(match operand {
                    Operand::InPlace(loan) if !region.block.raw.can_be_uniform() => {
                        Operand::Copied(loan)
                    }
                    operand => operand,
                });
            }
            (ParameterKind::Uniform { .. }, Payload::Value(bytes))
                if fits_value() && bytes.len() as u64 >= pairing.least_bytes() =>
            {
                pairing.check_size(bytes.len() as u64, limits.uniform_binding_bytes)?;
                self.descriptors.push(Operand::Uploaded(bytes));
            }
            (ParameterKind::Pointer { offset, alignment }, &Payload::Buffer(loan))
                if fits_block() =>
            {
                let loan = pairing.check_loan(loan)?;
                let address = loan
                    .region
                    .address()
                    .filter(|address| address.is_multiple_of(alignment.into()))
                    .ok_or_else(|| pairing.mismatch())?;
                self.push_constant(offset, &address.to_le_bytes());
                self.others.push(loan);
            }
            (ParameterKind::Value { offset }, Payload::Value(bytes)) if fits_value() => {
                self.push_constant(offset, &bytes[..layout.fixed_bytes as usize]);
            }
            (_, &Payload::Image(loan, sampler))
                if loan
                    .region
                    .block
                    .raw
                    .image()
                    .is_some_and(|image| images::fits(image, sampler.is_some(), parameter)) =>
            {
                self.descriptors.push(Operand::InPlace(pairing.check_loan(loan)?));
                self.samplers.extend(sampler);
            }
            (ParameterKind::Sampler { .. }, &Payload::Sampler(sampler)) => {
                self.samplers.push(sampler)
            }
            _ => return Err(pairing.mismatch()),
        }
        Ok(())
    }

    fn push_constant(&mut self, offset: u32, bytes: &[u8]) {
        self.constants[offset as usize..][..bytes.len()].copy_from_slice(bytes);
    }
}

fn flag_mode(program: &Program, role: FlagRole<'_>) -> Mode {
    match role {
        FlagRole::Consumer(_) if program.pipeline.gpu().overlaps_flags() => Mode::Consume,
        FlagRole::Consumer(_) => Mode::Read,
        _ => Mode::Update,
    }
}

fn check_device(program: &Program, loan: Loan<'_>, what: impl FnOnce() -> String) -> Result<()> {
    match Arc::ptr_eq(loan.region.block.raw.gpu(), program.pipeline.gpu()) {
        true => Ok(()),
        false => Err(Error::ForeignDevice { what: what() }),
    }
}

#[derive(Clone, Copy)]
struct Pairing<'p, 'a> {
    program: &'p Program,
    parameter: &'p Parameter,
    arg: &'a Arg<'a>,
}

impl<'a> Pairing<'_, 'a> {
    fn operand(self, loan: Loan<'a>, alignment: u32, most_bytes: u32) -> Result<Operand<'a>> {
        let loan = self.check_loan(loan)?;
        self.check_size(loan.region.bytes, most_bytes)?;
        Ok(match loan.region.bytes {
            0 if self.program.pipeline.gpu().shader_target().robust_bindings => {
                Operand::InPlace(loan)
            }
            // A binding cannot be empty, but one byte holds no element of a larger type.
            0 => Operand::Uploaded(&[0]),
            _ if loan.region.offset.is_multiple_of(alignment.into()) => Operand::InPlace(loan),
            _ => Operand::Copied(loan),
        })
    }

    fn takes(self, role: FlagRole<'_>) -> bool {
        match (self.parameter.kind, role) {
            (ParameterKind::Flag { .. }, FlagRole::Consumer(_)) => {
                self.parameter.access == Access::Read
            }
            (ParameterKind::Flag { .. }, FlagRole::Whole | FlagRole::Producer(_)) => {
                self.parameter.access == Access::Write
            }
            _ => false,
        }
    }

    /// Returns the loan with the mode that the kernel really needs.
    fn check_loan(self, loan: Loan<'a>) -> Result<Loan<'a>> {
        check_device(self.program, loan, || self.name())?;
        if loan.region.bytes < self.least_bytes() {
            return Err(self.mismatch());
        }
        match (self.parameter.access, loan.mode) {
            (Access::Read, Mode::Consume) => Ok(loan),
            (Access::Read, _) => Ok(Loan { mode: Mode::Read, ..loan }),
            (Access::Write, Mode::Read | Mode::Consume) => Err(Error::ArgumentAccess {
                kernel: self.program.interface.name.clone(),
                parameter: self.parameter.name.clone(),
            }),
            (Access::Write, _) => Ok(loan),
        }
    }

    fn check_size(self, bytes: u64, limit: u32) -> Result<()> {
        Error::check_limit(bytes, limit, || format!("the size in bytes of {}", self.name()))
    }

    /// Only a runtime array's elements are checked in the kernel, so all before it must be there.
    fn least_bytes(self) -> u64 {
        self.parameter
            .aliases
            .iter()
            .fold(self.parameter.layout.fixed_bytes, |least, alias| least.max(alias.fixed_bytes))
    }

    fn name(self) -> String {
        format!("argument `{}` of {}", self.parameter.name, self.program.interface.name)
    }

    #[cold]
    fn mismatch(self) -> Error {
        let layout = &self.parameter.layout;
        let ty = &layout.description;
        let size = match (layout.elements, self.least_bytes()) {
            (Some(elements), 0) => format!("{} bytes an element", elements.stride),
            (_, least) => format!("{least} bytes or more"),
        };
        let expected = match self.parameter.kind {
            ParameterKind::Storage { .. } => format!("a buffer for {ty} ({size})"),
            ParameterKind::List { .. } => format!(
                "an append list for {ty} ({} bytes an item)",
                layout.elements.map_or(0, |items| items.stride)
            ),
            ParameterKind::Flag { .. } if self.parameter.access == Access::Read => {
                format!("the consumer half of a flag for {ty} ({size})")
            }
            ParameterKind::Flag { .. } => {
                format!("a flag or its producer half for {ty} ({size}), since the kernel writes it")
            }
            ParameterKind::Channel { .. } => format!("a channel for {ty} ({size})"),
            ParameterKind::Uniform { .. } => format!("a buffer or value for {ty} ({size})"),
            ParameterKind::Pointer { alignment, .. } => {
                format!("a buffer for {ty} ({size}, aligned to {alignment})")
            }
            ParameterKind::StorageImage { format: Some(format), .. } => {
                format!("an image of {format}, on a device that can store that")
            }
            ParameterKind::StorageImage { .. } => format!(
                "an {ty}, in a format that the device can store when the kernel states none"
            ),
            ParameterKind::Texture { .. } => format!("an {ty}"),
            ParameterKind::SampledImage { .. } => {
                format!("an {ty} with a sampler, from `Image::sampled`")
            }
            ParameterKind::Sampler { .. } => "a sampler".into(),
            ParameterKind::Value { .. } => format!("a {}-byte {ty}", layout.fixed_bytes),
        };
        let (kernel, parameter) =
            (self.program.interface.name.clone(), self.parameter.name.clone());
        Error::ArgumentType { kernel, parameter, expected, given: self.arg.describe() }
    }
}
