//! Streams: ordered queues of work.

mod callback;
mod copy;
mod event;
mod future;
mod indirect;
mod launch;
mod tape;
mod transfer;
mod workspace;

use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Duration;

pub use event::Event;
pub use future::Pending;
pub use indirect::Indirect;
pub(crate) use indirect::Size;
pub(crate) use tape::{Action, Entry, Node, Scope, Tape, Task, While};

use crate::buffer::FirstUser;
use crate::engine::{Command, Engine, Region, RegionRef};
use crate::schedule::StreamId;
use crate::{Device, Error, Result, Waited};

const WAITING: &str = "waiting for a stream";

/// A queue of work that behaves as if it ran in order.
///
/// Calls return once the work is queued, and it starts without any flush. Commands that touch no
/// common bytes may overlap. Commands on different streams that do are ordered as they were queued.
///
/// An error found on the device sticks to the stream, and to any stream that uses what the failed
/// work wrote, until [`recover`](Self::recover). Dropping a stream does not cancel its work.
pub struct Stream {
    device: Device,
    id: StreamId,
    workspaces: workspace::Workspaces,
}

impl Device {
    /// A new stream. Streams are cheap, and there may be more of them than the device has queues.
    pub fn stream(&self) -> Result<Stream> {
        Ok(Stream {
            device: self.clone(),
            id: self.engine().open_stream()?,
            workspaces: Default::default(),
        })
    }
}

impl Stream {
    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Waits for all work queued so far.
    pub fn synchronize(&self) -> Result<()> {
        Tape::refuse(WAITING)?;
        self.engine().wait_for_stream(self.id, None).map(drop)
    }

    /// Waits for all work queued so far, or until the time is up.
    pub fn synchronize_timeout(&self, timeout: Duration) -> Result<Waited> {
        Tape::refuse(WAITING)?;
        self.engine().wait_for_stream(self.id, Some(timeout))
    }

    /// Submits queued work now. Left alone, a lone command starts within about 200 µs.
    pub fn flush(&self) -> Result<()> {
        self.engine().flush()
    }

    /// Waits for the stream, and makes it usable again if it had failed. Returns that failure.
    ///
    /// Buffers that the failed work wrote hold unspecified values, which can now be read.
    pub fn recover(&self) -> Result<Option<Error>> {
        Tape::refuse(WAITING)?;
        self.engine().recover(self.id)
    }

    /// Makes work queued from now on wait for all that is queued so far, conflict or not.
    pub(crate) fn stop_overlap(&self) -> Result<()> {
        if Tape::is_running() {
            return self.wait(&self.record()?);
        }
        self.engine().join(self.id, self.engine().mark(self.id, Weak::new())?)
    }

    /// Queues a command, or captures it.
    ///
    /// # Safety
    ///
    /// As for [`Engine::enqueue`].
    #[inline(always)]
    pub(crate) unsafe fn enqueue(&self, mut command: Command) -> Result<()> {
        if !Tape::is_running() {
            // SAFETY: the caller makes the same promise.
            return unsafe { self.engine().enqueue(self.id, command) }.map(drop);
        }
        if let Command::Dispatch(dispatch) = &mut command {
            // A graph has pattern states of its own.
            dispatch.state = None;
        }
        self.put_on_tape(None, Action::Command(Arc::new(command)))
    }

    /// The thread must be capturing.
    pub(crate) fn put_on_tape(&self, gate: Option<Region>, action: Action) -> Result<()> {
        Tape::with(|tape| tape.push(self, gate, action)).expect("the thread is capturing")
    }

    /// Who first touches a buffer that the next command is to write.
    pub(crate) fn first_user(&self) -> FirstUser {
        Tape::with(|tape| FirstUser::Capture(tape.id)).unwrap_or(FirstUser::Stream(self.id))
    }

    pub(crate) fn id(&self) -> StreamId {
        self.id
    }

    pub(crate) fn engine(&self) -> &Arc<Engine> {
        self.device.engine()
    }

    /// Refuses a buffer of another device.
    pub(crate) fn own<'a>(&self, region: RegionRef<'a>, what: &str) -> Result<RegionRef<'a>> {
        self.device.check_owns(region.block.raw.gpu(), || what.to_owned()).map(|()| region)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.engine().close_stream(self.id);
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Stream").field(&self.id).finish()
    }
}
