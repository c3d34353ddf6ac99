//! Graphs: stream calls that are captured once, and replayed.
//!
//! A capture gives a tape. [`lower`] turns its entries into commands, a [`section`] schedules and
//! records each stretch that the device can run unaided, and a [`script`] says how those follow each other.

mod control;
mod footprint;
mod graphviz;
mod layout;
mod lower;
mod pacer;
mod script;
mod section;
mod update;

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::buffer::Purpose;
use crate::engine::{Command, Region, Replay, Use};
use crate::schedule::Mode;
use crate::stream::{Entry, Scope, Tape};
use crate::{Device, Event, Result, Stream, ViewMut};
pub use control::Branch;
use layout::Layout;
pub(crate) use lower::place;
use script::Script;

/// Stream calls that were [captured](Device::capture), ready to [replay](Stream::replay).
///
/// It keeps alive every buffer and kernel that the calls used.
///
/// ```
/// # #[cfg(feature = "glsl")] {
/// # use gridsync::{Device, Grid, Source};
/// # let device = Device::new()?;
/// # let stream = device.stream()?;
/// # let add = device.kernel(Source::glsl("#version 450
/// #     layout(binding = 0) buffer X { uint x; }; layout(push_constant) uniform P { uint amount; };
/// #     void main() { x += amount; }"))?;
/// let mut x = stream.zeros::<u32>(1)?;
/// let mut graph = device.capture(|| {
///     stream.launch(&add, Grid::groups(1), (&mut x, 1u32))?;
///     stream.node("bonus", || stream.launch(&add, Grid::groups(1), (&mut x, 10u32)))
/// })?;
/// stream.replay(&graph)?;
/// graph.set("bonus", "amount", 100u32)?;
/// stream.replay(&graph)?;
/// assert_eq!(stream.download(&x)?, [112]);
/// # }
/// # Ok::<(), gridsync::Error>(())
/// ```
pub struct Graph {
    /// For the work of setting it up.
    stream: Stream,
    /// Every replay writes this, so they run in turn.
    baton: Region,
    tape: Tape,
    /// What an update has outdated is made again by the next replay, so that several updates share the cost.
    built: Mutex<Built>,
}

#[derive(Default)]
struct Built {
    layout: Option<Layout>,
    script: Option<Arc<Script>>,
    /// What a replay does to buffers.
    uses: Option<Arc<[Use]>>,
}

impl Device {
    /// Makes a graph of all that this thread queues, on any stream, while `calls` runs. None of it runs
    /// until the graph is replayed.
    ///
    /// Calls that wait or involve the host, such as downloads and callbacks, fail with
    /// [`Error::NotCapturable`](crate::Error::NotCapturable). Other threads are not captured.
    pub fn capture(&self, calls: impl FnOnce() -> Result<()>) -> Result<Graph> {
        let mut tape = Tape::of(self, Scope::default(), calls)?;
        let stream = self.stream()?;
        let baton = Region::kept(self, Purpose::Device, size_of::<u32>() as u64)?;
        let awaited = std::mem::take(&mut tape.awaited);
        let graph = Graph { stream, baton, tape, built: Mutex::default() };
        graph.follow(&awaited)?;
        graph.ready().map(|_| graph)
    }
}

impl Graph {
    /// Puts the next replay after these events.
    fn follow(&self, events: &[Event]) -> Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        self.pass_baton(events).map(drop)
    }

    /// Takes the baton after some events, and returns one that follows every earlier holder. The stream is its
    /// own, so that a failure among them does not outlast their recovery.
    fn pass_baton(&self, events: &[Event]) -> Result<Event> {
        Tape::paused(|| {
            let stream = self.stream.device().stream()?;
            events.iter().try_for_each(|event| stream.wait(event))?;
            stream.fill(ViewMut::<u32>::new(self.baton.lend()), 0)?;
            stream.record()
        })
    }

    fn layout<'a>(&self, layout: &'a mut Option<Layout>) -> Result<&'a mut Layout> {
        match layout {
            Some(layout) => Ok(layout),
            None => {
                Ok(layout.insert(Tape::paused(|| Layout::new(&self.stream, &self.tape.entries))?))
            }
        }
    }

    fn ready(&self) -> Result<(Arc<Script>, Arc<[Use]>)> {
        let Built { layout, script, uses } = &mut *self.built.lock();
        let layout = self.layout(layout)?;
        let script = match script {
            Some(script) => script,
            None => script.insert(Arc::new(layout.record(self.stream.device())?)),
        };
        let uses = uses.get_or_insert_with(|| {
            let mut uses = vec![(self.baton.clone(), Mode::Update)];
            layout.add_uses(&mut uses);
            uses.into()
        });
        Ok((script.clone(), uses.clone()))
    }
}

impl Stream {
    /// Queues all of a graph's work. It is ordered against other work by its buffers, as one command would
    /// be, and replays of one graph run in turn, whatever their streams.
    ///
    /// In a capture, the graph's commands as they now stand become part of the new one.
    pub fn replay(&self, graph: &Graph) -> Result<()> {
        self.device().check_owns(graph.tape.device.gpu(), || "the graph".into())?;
        if Tape::is_running() {
            return self.splice(graph);
        }
        let (script, uses) = graph.ready()?;
        let Some(recording) = script.unaided() else {
            let task = move |status: Result<()>| status.and_then(|()| script.play());
            return self.engine().call_back(self.id(), &uses, Box::new(task)).map(drop);
        };
        let replay = Replay::command(recording, &uses, self.device().launch_states())?;
        // SAFETY: the graph is of this device, its commands were checked as they were captured, and
        // `uses` covers theirs and the baton.
        unsafe { self.enqueue(replay) }
    }

    fn splice(&self, graph: &Graph) -> Result<()> {
        Tape::within(
            |_| {},
            || {
                let mut depth = 0;
                for Entry { gate, action, .. } in &graph.tape.entries {
                    // A while node's body is behind the node's gate, and not the scope's.
                    let scope = |scope: &mut Scope| drop(scope.gate.take_if(|_| depth > 0));
                    Tape::within(scope, || match action.command() {
                        // How a copy is made depends on whether it may be skipped.
                        Some(Command::Copy { source, target })
                            if !source.is_image() && !target.is_image() =>
                        {
                            self.copy_region(source.lend(), target.lend())
                        }
                        _ => self.put_on_tape(gate.clone(), action.clone()),
                    })?;
                    depth += action.change_of_depth();
                }
                if !Tape::is_for_graph() {
                    return Ok(());
                }
                // The new graph must follow whatever this one does.
                self.wait(&graph.pass_baton(&[])?)
            },
        )
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let commands = self.tape.entries.iter().filter_map(|entry| entry.action.command());
        write!(f, "Graph({} commands)", commands.count())
    }
}
