//! Grid loops: the host's side of `gridsync/grid_loop.glsl`.
//!
//! A run is a host task. It claims the run's buffers, and its thread then feeds the device one slice
//! after another, since how many there will be is not known ahead.

mod driver;
mod layout;
mod report;
mod run;
mod slicer;
mod tiles;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

pub use report::{Ending, LoopReport, SplitReason, Strategy};
pub use run::LoopRun;

use crate::buffer::{FirstUser, Lease, Purpose};
use crate::engine::{Arguments, Region, RegionRef};
use crate::kernel::Bound;
use crate::schedule::Mode;
use crate::shader::abi;
use crate::stream::{Action, Tape, Task};
use crate::{Args, Error, Grid, Kernel, Result, Stream};
use driver::{Course, Request};
use layout::Layout;
use tiles::{Sink, Tiles};

/// Far below any watchdog, and long enough that the host's part is a few thousandths.
const DEFAULT_SLICE: Duration = Duration::from_millis(25);

/// A loop of dependent steps over a grid of tiles, and where it has got to: its step number, each
/// tile's state, its mail and its totals. Each run goes on from where the one before ended.
///
/// ```
/// # #[cfg(feature = "glsl")] {
/// # use gridsync::{Device, Grid, Source};
/// # let stream = Device::new()?.stream()?;
/// let pass_left = stream.device().kernel(Source::glsl(
///     "#version 450
///      #define GS_MAILBOX_WORDS 1
///      #include <gridsync/grid_loop.glsl>
///      layout(binding = 0) buffer Ring { uint ring[]; };
///      uint held;
///      void gs_begin() { held = ring[gs_tile()]; gs_send(0, held); }
///      void gs_phase(uint phase) { held = gs_receive((gs_tile() + 1) % gs_tiles(), 0); gs_send(0, held); }
///      void gs_end() { ring[gs_tile()] = held; }",
/// ))?;
/// let mut ring = stream.upload(&[10u32, 20, 30])?;
/// let mut passing = stream.grid_loop(&pass_left, Grid::groups(3))?;
/// let report = stream.run_loop(&mut passing, 100, &mut ring)?.wait()?;
/// assert_eq!((report.steps, stream.download(&ring)?), (100, vec![20, 30, 10]));
/// # }
/// # Ok::<(), gridsync::Error>(())
/// ```
pub struct GridLoop {
    tiles: Arc<Tiles>,
    course: Arc<Mutex<Course>>,
    saved: Lease,
    mail: Lease,
    strategy: Option<Strategy>,
    slice: Duration,
    /// The step at which the next run begins afresh.
    restart: Option<u64>,
    /// Shared with the captured run that took the restart, which sets it. If that is dropped first, the restart stands.
    has_replayed: Arc<AtomicBool>,
}

impl GridLoop {
    /// Demands a strategy for runs queued from now on, or with `None`, leaves it to each slice.
    ///
    /// A run that demands [`Strategy::Resident`] and cannot have it fails with [`Error::NotResident`].
    /// The loop is then as its last whole slice left it.
    pub fn set_strategy(&mut self, strategy: Option<Strategy>) {
        self.strategy = strategy;
    }

    /// Sets how long a slice should hold the device: 25 ms by default, and one step at least.
    /// Progress and cancelling take effect between slices.
    pub fn set_slice(&mut self, slice: Duration) {
        self.slice = slice;
    }

    /// Makes the next run start again with `gs_begin`, and number its first step so.
    pub fn restart_at(&mut self, step: u64) {
        (self.restart, self.has_replayed) = (Some(step), Arc::default());
    }

    fn pending_restart(&self) -> Option<u64> {
        self.restart.filter(|_| {
            Arc::strong_count(&self.has_replayed) == 1 && !self.has_replayed.load(Ordering::Relaxed)
        })
    }
}

impl Stream {
    /// A loop of a kernel that includes `<gridsync/grid_loop.glsl>`, with a tile for each workgroup of `grid`.
    ///
    /// The state of all its tiles must fit one storage binding, and so must its mail.
    pub fn grid_loop(&self, Kernel(program): &Kernel, grid: Grid) -> Result<GridLoop> {
        let (device, name) = (self.device(), &program.interface.name);
        device.check_owns(program.pipeline.gpu(), || name.clone())?;
        let Some(forms) = &program.grid_loop else {
            return Err(Error::WrongGrid {
                kernel: name.clone(),
                expected: "Stream::launch, since it is not a grid loop",
            });
        };
        let mut plan = grid
            .plan(program, None)?
            .ok_or(Error::Zero { what: "a grid loop's number of tiles" })?;
        let can_reside = forms.resident.is_some() && plan.workgroups() <= abi::MAX_RESIDENT_TILES;
        let layout = Layout::new(forms.shape, plan.workgroups(), can_reside);
        let lease = |bytes: u64, what: &str| {
            let limit = device.info().limits.storage_binding_bytes;
            Error::check_limit(bytes, limit, || format!("the size in bytes of {name}'s {what}"))?;
            Lease::new(device, Purpose::Device, bytes, FirstUser::Stream(self.id()))
        };
        let (saved, mail) =
            (lease(layout.saved_bytes, "tile state")?, lease(layout.mail_bytes, "mail")?);

        // Slices are ordered by these two, so they never go back to the pool: work that took one from
        // there would be waiting for the run, while the run's slices waited for it.
        let kept = |purpose, words: u32| Region::kept(device, purpose, 4 * u64::from(words));
        let address = mail.region().block.raw.address().unwrap_or(0);
        plan.pushed = (plan.pushed)
            .with(abi::PUSHED_RING_MASK, layout.ring - 1)
            .with(abi::PUSHED_LAST_MAIL_WORD, layout.last_mail_word())
            .with(abi::PUSHED_MAIL_ADDRESS, address as u32)
            .with(abi::PUSHED_MAIL_ADDRESS + 1, (address >> 32) as u32);
        let tiles = Tiles {
            engine: device.engine().clone(),
            states: device.launch_states().clone(),
            stages: program.clone(),
            forms: forms.clone(),
            plan,
            layout,
            control: kept(Purpose::Device, abi::CONTROL_WORDS)?,
            report: kept(Purpose::Pinned, abi::CONTROL_REPORT_WORDS)?,
        };
        let (tiles, course) = (Arc::new(tiles), Arc::default());
        Ok(GridLoop {
            tiles,
            course,
            saved,
            mail,
            strategy: None,
            slice: DEFAULT_SLICE,
            restart: Some(0),
            has_replayed: Arc::default(),
        })
    }

    /// Queues up to `steps` more steps of a loop, and then its `gs_end`. The arguments are as for
    /// [`launch`](Self::launch), and may differ from run to run.
    ///
    /// Later work on this stream, and work on any that uses the arguments, waits for the whole run.
    ///
    /// In a graph, each replay makes the run again: from `gs_begin` if this one would have, and otherwise
    /// from where the loop then is.
    pub fn run_loop<'a>(
        &self,
        grid_loop: &mut GridLoop,
        steps: u64,
        args: impl Args<'a>,
    ) -> Result<LoopRun> {
        let (tiles, course) = (grid_loop.tiles.clone(), grid_loop.course.clone());
        self.device().check_owns(tiles.stages.pipeline.gpu(), || "the grid loop".into())?;
        args.with_args(|args| {
            let mut arguments = Arguments::default();
            let stand_ins = self.stage(&Bound::new(&tiles.stages, args)?, &mut arguments)?;
            let own = [&grid_loop.saved, &grid_loop.mail].map(Lease::region).map(RegionRef::share);
            let after_descriptors = arguments.descriptors..arguments.descriptors;
            arguments.uses.splice(after_descriptors, own.map(|region| (region, Mode::Update)));
            let claimed = arguments.uses.clone();
            arguments.uses.insert(arguments.descriptors + 2, (tiles.control.clone(), Mode::Update));
            arguments.descriptors += 3;

            let (strategy, slice, restart) =
                (grid_loop.strategy, grid_loop.slice, grid_loop.pending_restart());
            let request =
                Request { arguments, steps, strategy, slice, restart, watch: Arc::default() };
            let watch = request.watch.clone();
            let point = if Tape::is_once() {
                let may_be_skipped = Tape::is_conditional();
                if tiles.forms.shape.can_stop
                    || may_be_skipped
                    || strategy == Some(Strategy::Resident)
                {
                    return Err(Error::NotRecordable {
                        what: "a grid loop that can stop, is in an if node, or must be resident,",
                    });
                }
                // Each queued run has a share of the course.
                let course = course.try_lock().filter(|_| Arc::strong_count(&course) == 2);
                let mut course = course.ok_or(Error::NotRecordable {
                    what: "a grid loop that a stream or graph is running",
                })?;
                let request = Request { strategy: Some(Strategy::Split), ..request };
                Tape::within(
                    |_| {},
                    || driver::feed(&tiles, &mut course, &request, Ok(Sink::Recording(self))),
                )?;
                grid_loop.restart = None;
                None
            } else if Tape::is_running() {
                let name = tiles.name();
                let has_replayed = restart.map(|_| grid_loop.has_replayed.clone());
                let run = move || {
                    has_replayed.iter().for_each(|has| has.store(true, Ordering::Relaxed));
                    let request = Request { watch: Arc::default(), ..request.clone() };
                    driver::drive(&tiles, &mut course.lock(), &request, Ok(()))
                };
                let task = Task { name, uses: claimed.into_vec(), run: Box::new(run) };
                self.put_on_tape(None, Action::Task(Arc::new(task)))?;
                None
            } else {
                let task =
                    move |status| driver::drive(&tiles, &mut course.lock(), &request, status);
                let point = self.engine().call_back(self.id(), &claimed, Box::new(task))?;
                grid_loop.restart = None;
                Some(point)
            };
            self.copy_back(stand_ins)?;
            Ok(LoopRun { device: self.device().clone(), point, watch })
        })
    }
}

impl fmt::Debug for GridLoop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GridLoop({}, {} tiles)", self.tiles.name(), self.tiles.count())
    }
}
