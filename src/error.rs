//! Everything that can go wrong.

use std::path::PathBuf;

use crate::{Format, Location};

/// The result of a gridsync call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call, or work queued earlier, failed.
///
/// Only [`DeviceLost`](Self::DeviceLost) and a [`Driver`](Self::Driver) error in a submission
/// leave the device unusable.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message says what its fields are")]
pub enum Error {
    /// Vulkan is missing, or offers no device that is suitable and matches the selection.
    #[error("no usable Vulkan device: {reason}")]
    NoDevice { reason: String },
    /// An environment variable has a value that means nothing.
    #[error("{variable}={value} is not valid: expected {expected}")]
    Setting { variable: &'static str, value: String, expected: String },
    /// A file could not be read.
    #[error("cannot read {}: {reason}", path.display())]
    File { path: PathBuf, reason: String },

    /// A trace or a built kernel could not be written.
    #[error("cannot write {}: {reason}", path.display())]
    Write { path: PathBuf, reason: String },

    /// A source does not compile, or the loader found a certain mistake in it. The log gives file and line.
    #[error("{kernel} does not compile:\n{log}")]
    Compile { kernel: String, log: String },
    /// The bytes are not a well-formed SPIR-V module.
    #[error("{kernel} is not valid SPIR-V: {reason}")]
    InvalidSpirv { kernel: String, reason: String },
    /// The kernel is valid, but uses something that gridsync or this device does not offer.
    #[error("{kernel} is not supported: {reason}")]
    Unsupported { kernel: String, reason: String },
    /// The kernel could reach any memory, so it must be loaded with `unsafe`.
    #[error("{kernel} uses {feature}, which cannot be bounds-checked; load it unchecked")]
    NeedsUnchecked { kernel: String, feature: &'static str },
    /// A specialisation constant does not exist, or cannot take the value.
    #[error("cannot specialise {constant} of {kernel}: {reason}")]
    Specialisation { kernel: String, constant: String, reason: String },

    /// A launch has too few or too many arguments.
    #[error("{kernel} takes {} argument(s) ({}), but got {given}", expected.len(), expected.join(", "))]
    ArgumentCount { kernel: String, expected: Vec<String>, given: usize },
    /// An argument is not of its parameter's type.
    #[error("argument `{parameter}` of {kernel} must be {expected}, but is {given}")]
    ArgumentType { kernel: String, parameter: String, expected: String, given: String },
    /// A kernel writes to a buffer that was lent for reading.
    #[error("{kernel} writes to `{parameter}`, so it must be passed as `&mut` or a mutable view")]
    ArgumentAccess { kernel: String, parameter: String },
    /// A buffer, kernel, event or graph was made by a different [`Device`](crate::Device).
    #[error("{what} belongs to another device")]
    ForeignDevice { what: String },
    /// A range does not lie within its buffer.
    #[error("the range {start}..{end} is not within the buffer's {len} elements")]
    OutOfRange { start: usize, end: usize, len: usize },
    /// The two sides of a copy differ in length, or a result has the wrong number of elements.
    #[error("{operation} needs a target of {expected} element(s), but it has {given}")]
    LengthMismatch { operation: &'static str, expected: usize, given: usize },
    /// A primitive's output, or an input that goes with another, has too few elements.
    #[error("{what} has {given} element(s), but needs {needed}")]
    TooShort { what: &'static str, needed: usize, given: usize },
    /// Primitives move elements as 4-byte words.
    #[error(
        "a primitive cannot take this view of `{element}`: its elements must be whole, aligned 4-byte words"
    )]
    NotWords { element: &'static str },
    /// A view's bytes are not a whole number of aligned elements of another type.
    #[error("{bytes} bytes at offset {offset} cannot be viewed as `{element}`")]
    Cast { offset: u64, bytes: u64, element: &'static str },
    /// An element type does not divide an image's texels.
    #[error("a {}-byte texel of {format} is not a whole number of `{element}`", format.bytes())]
    Texels { format: Format, element: &'static str },
    /// The two sides of a copy differ in size or format.
    #[error("an image that is {from} cannot be copied to one that is {to}")]
    UnlikeImages { from: String, to: String },
    /// The device lacks an optional feature or format.
    #[error("{what} is not available on {device}")]
    Unavailable { what: String, device: String },
    /// A call needs a device that is the application's.
    #[error("{what} needs a device from `Requirements::adopt`")]
    NotAdopted { what: &'static str },
    /// A wrapped buffer was created without a usage that a call needs.
    #[error("the wrapped buffer lacks the usage {usage}, which {purpose} needs")]
    MissingUsage { usage: &'static str, purpose: &'static str },
    /// A buffer or semaphore was not made for sharing.
    #[error("only what `{maker}` made can be exported")]
    NotShared { maker: &'static str },
    /// A signal would not raise its semaphore.
    #[error("a semaphore cannot be signalled with {value} after {reached}: its value must rise")]
    SemaphoreValue { value: u64, reached: u64 },
    /// Something other than a buffer or view was given with a semaphore.
    #[error("only buffers and views can go with a semaphore, and not {given}")]
    NotBuffer { given: String },
    /// A size is beyond what the device or gridsync allows.
    #[error("{what} is {requested}, over the limit of {limit}")]
    Limit { what: String, requested: u64, limit: u64 },
    /// An allocation failed, even after cached memory was released.
    #[error("out of {memory} memory allocating {bytes} bytes")]
    OutOfMemory { memory: &'static str, bytes: u64 },
    /// Only events from [`Stream::record_timed`](crate::Stream::record_timed) can be timed.
    #[error("the event has no time: {reason}")]
    Untimed { reason: &'static str },
    /// A call cannot be part of a graph, or of the application's command buffer. The capture can go on without it.
    #[error("{what} cannot be captured into a graph or a command buffer")]
    NotCapturable { what: &'static str },
    /// A call needs a thread of the host's, which a graph has and the application's command buffer has not.
    #[error("{what} needs the host, so it cannot be recorded into a command buffer")]
    NotRecordable { what: &'static str },
    /// A graph's node cannot be made or changed as asked.
    #[error("node `{node}`: {reason}")]
    Node { node: String, reason: String },
    /// An event or a grid loop's run that was captured stands for no work outside its capture.
    #[error("{what} was captured into a graph; wait for the stream that replays it instead")]
    Captured { what: &'static str },
    /// The result of a host buffer's `read` or `write` is still alive, and a replay would race with it.
    #[error("the graph uses a host buffer that is being read or written; drop that slice first")]
    HeldByHost,

    /// A `gs_assert` failed. `invocation` is the `gl_GlobalInvocationID` of the first to report it.
    #[error("{location}: an assertion of {kernel} failed in invocation {invocation:?}")]
    AssertionFailed { kernel: String, location: Location, invocation: [u32; 3] },
    /// In [checked mode](crate::DeviceOptions::checked), a kernel indexed past the end of an array.
    #[error("{location}: {kernel} used index {} of an array of {len} in invocation {invocation:?}", *index as i32)]
    OutOfBounds { kernel: String, location: Location, invocation: [u32; 3], index: u32, len: u32 },
    /// In checked mode, the validation layer saw a race on shared memory or a bad pointer. `report` is its own.
    #[error("{location}: {kernel} failed a check: {report}")]
    CheckFailed { kernel: String, location: Location, report: String },
    /// A kernel appended more items than its list holds.
    #[error("{kernel} overflowed the list `{list}`: it holds {capacity} items and needs {needed}")]
    ListOverflow { kernel: String, list: String, capacity: usize, needed: usize },
    /// A segment's offset is below the one before, or past the end of the source.
    #[error(
        "offset {index} of the segments is below the one before it, or past the end of the source"
    )]
    BadOffset { index: u32 },
    /// A workgroup waited about a second for others, as when one skips a barrier or never sets a flag.
    #[error("{kernel} timed out: workgroup {workgroup} was waiting for {waiting_for}")]
    WaitTimedOut { kernel: String, workgroup: u32, waiting_for: &'static str },
    /// A launch demanded more workgroups than can run at once. The kernel touched no data.
    #[error("{kernel} needs {demanded} workgroups to run at once, but no more than {resident} can")]
    NotResident { kernel: String, demanded: u32, resident: u32 },
    /// A kernel got a [`Grid`](crate::Grid) or a call that does not suit its [kind](crate::KernelKind).
    #[error("{kernel} must be launched with {expected}")]
    WrongGrid { kernel: String, expected: &'static str },
    /// The consumer half of a flag was launched before the producer half.
    #[error("{kernel} consumes the flag `{parameter}`, so its producer must be launched first")]
    ConsumerFirst { kernel: String, parameter: String },
    /// An earlier run of a grid loop failed part of the way, so its tiles hold no step's state.
    #[error("an earlier run of {kernel} failed, so the loop must be restarted")]
    LoopBroken { kernel: String },
    /// A size that must not be zero is.
    #[error("{what} must be at least one")]
    Zero { what: &'static str },
    /// A kernel broke the contract of a pattern.
    #[error("{kernel} misused a pattern: {reason}")]
    PatternMisuse { kernel: String, reason: &'static str },
    /// The driver ended a kernel's loops early, so its results are wrong.
    #[error(
        "the driver cut short a loop in {kernel}: lavapipe before Mesa 25 allows an invocation \
         65,535 iterations in all; install Mesa 25 or later, or spread the work over more invocations"
    )]
    LoopsCutShort { kernel: String },
    /// A host callback panicked.
    #[error("a stream callback panicked: {message}")]
    CallbackPanicked { message: String },
    /// A host callback waited for work that is itself held back by a callback.
    #[error("a stream callback may not wait for work that is queued behind a callback")]
    WaitInCallback,
    /// The operating system would not start a thread.
    #[error("cannot start a thread: {reason}")]
    Thread { reason: String },

    /// The driver reset or lost the device. Every later call fails at once.
    #[error("the device was lost; the kernels in flight were [{}]", in_flight.join(", "))]
    DeviceLost { in_flight: Vec<String> },
    /// A Vulkan call failed.
    #[error("{call} failed: {reason}")]
    Driver { call: &'static str, reason: String },
}

impl Error {
    pub(crate) fn check_length(
        operation: &'static str,
        expected: usize,
        given: usize,
    ) -> Result<()> {
        if expected == given {
            Ok(())
        } else {
            Err(Self::LengthMismatch { operation, expected, given })
        }
    }

    /// Refuses a size over its limit. `what` is built only then.
    pub(crate) fn check_limit(
        requested: impl Into<u64>,
        limit: impl Into<u64>,
        what: impl FnOnce() -> String,
    ) -> Result<()> {
        let (requested, limit) = (requested.into(), limit.into());
        if requested > limit { Err(Self::Limit { what: what(), requested, limit }) } else { Ok(()) }
    }
}
