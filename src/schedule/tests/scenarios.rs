//! The shapes that speed depends on, each with the exact submissions it should get.

use std::ops::Range;
use std::sync::{Arc, Weak};

use super::{TestBuffer, TestWork};
use crate::Error;
use crate::schedule::{Mode, Point, Route, Scheduler, Stage, Stages, StreamId, Topology};

struct Scene {
    scheduler: Scheduler<TestWork>,
    commands: usize,
}

/// A batch as its lane, the lanes it waits for, and its commands.
type Shape = (usize, Vec<usize>, Vec<usize>);

impl Scene {
    fn new<const STREAMS: usize>() -> (Self, [StreamId; STREAMS]) {
        let mut scheduler = Scheduler::new(Topology { compute: 4, transfer: 2 });
        let streams = std::array::from_fn(|_| scheduler.open_stream());
        (Self { scheduler, commands: 0 }, streams)
    }

    fn push(
        &mut self,
        stream: StreamId,
        route: Route,
        buffer: &TestBuffer,
        range: Range<u64>,
        mode: Mode,
    ) -> Point {
        self.push_work(stream, route, false, vec![(buffer.clone(), range, mode)])
    }

    fn push_work(
        &mut self,
        stream: StreamId,
        route: Route,
        is_producer: bool,
        accesses: Vec<(TestBuffer, Range<u64>, Mode)>,
    ) -> Point {
        self.commands += 1;
        self.scheduler.push_command(
            stream,
            TestWork { number: self.commands - 1, route, is_producer, accesses },
        )
    }

    /// Clears a flag, and launches its producer.
    fn produce(&mut self, stream: StreamId, flag: &TestBuffer) {
        self.launch(stream, flag);
        self.push_work(stream, Route::Compute, true, vec![(flag.clone(), 0..4, Mode::Update)]);
    }

    fn consume(&mut self, stream: StreamId, flag: &TestBuffer) {
        self.push(stream, Route::Compute, flag, 0..4, Mode::Consume);
    }

    fn launch(&mut self, stream: StreamId, buffer: &TestBuffer) -> Point {
        self.push(stream, Route::Compute, buffer, 0..4, Mode::Update)
    }

    fn hand_over(&mut self, from: StreamId, to: StreamId) {
        let marker = self.scheduler.push_marker(from, Weak::new());
        self.scheduler.push_join(to, marker);
    }

    fn shapes(&mut self) -> Vec<Shape> {
        let batches = self.scheduler.take_batches().into_iter();
        batches
            .map(|b| {
                (
                    b.lane,
                    b.waits.iter().map(|w| w.lane).collect(),
                    b.steps.iter().map(|s| s.work.number).collect(),
                )
            })
            .collect()
    }

    fn barriers(&mut self) -> Vec<Option<(Stages, Stages)>> {
        let steps = self.scheduler.take_batches().into_iter().flat_map(|batch| batch.steps);
        steps.map(|step| step.barrier.map(|barrier| (barrier.after, barrier.flush))).collect()
    }
}

fn only(stage: Stage) -> Stages {
    [stage].into_iter().collect()
}

#[test]
fn independent_launches_share_one_barrier_with_what_follows() {
    let ((mut scene, [stream]), buffer) = (Scene::new(), TestBuffer::default());
    for round in [Mode::Update, Mode::Read] {
        for part in 0..3 {
            scene.push(stream, Route::Compute, &buffer, part * 4..part * 4 + 4, round);
        }
    }
    let compute = only(Stage::Compute);
    assert_eq!(scene.barriers(), [None, None, None, Some((compute, compute)), None, None]);
}

#[test]
fn a_write_after_a_read_flushes_nothing() {
    let ((mut scene, [stream]), buffer) = (Scene::new(), TestBuffer::default());
    scene.push(stream, Route::InlineCopy, &buffer, 0..4, Mode::Read);
    scene.launch(stream, &buffer);
    assert_eq!(scene.barriers(), [None, Some((only(Stage::Transfer), Stages::default()))]);
}

#[test]
fn the_x_pattern_overlaps_and_b2_waits_for_a1_alone() {
    let ((mut scene, [a, b]), [x, y]) = (Scene::new(), <[TestBuffer; 2]>::default());
    scene.launch(a, &x);
    scene.launch(b, &y);
    scene.hand_over(a, b);
    scene.launch(a, &x);
    scene.launch(b, &y);
    assert_eq!(
        scene.shapes(),
        [(0, vec![], vec![0]), (1, vec![], vec![1]), (0, vec![], vec![2]), (1, vec![0], vec![3])]
    );
}

#[test]
fn streams_that_take_turns_stay_on_one_queue() {
    let ((mut scene, [a, b]), [x, y]) = (Scene::new(), <[TestBuffer; 2]>::default());
    for _ in 0..3 {
        scene.launch(a, &x);
        scene.hand_over(a, b);
        scene.launch(b, &y);
        scene.hand_over(b, a);
    }
    assert_eq!(scene.shapes(), [(0, vec![], vec![0, 1, 2, 3, 4]), (0, vec![], vec![5])]);
}

#[test]
fn a_stream_that_was_followed_goes_on_without_waiting_for_its_follower() {
    let ((mut scene, [a, b]), [x, y]) = (Scene::new(), <[TestBuffer; 2]>::default());
    scene.launch(a, &x);
    scene.hand_over(a, b);
    scene.launch(b, &y);
    assert_eq!(scene.shapes(), [(0, vec![], vec![0]), (0, vec![], vec![1])]);
    scene.launch(a, &x);
    assert_eq!(scene.shapes(), [(1, vec![0], vec![2])]);
}

#[test]
fn only_a_live_event_ends_a_batch() {
    let ((mut scene, [stream]), buffer) = (Scene::new(), TestBuffer::default());
    let kept = Arc::new(());
    for token in [Arc::new(()), kept.clone(), Arc::new(())] {
        scene.launch(stream, &buffer);
        scene.scheduler.push_marker(stream, Arc::downgrade(&token));
    }
    assert_eq!(scene.shapes(), [(0, vec![], vec![0, 1]), (0, vec![], vec![2])]);
}

#[test]
fn long_copies_take_the_transfer_queues_and_overlap_their_own_stream() {
    let ((mut scene, [stream]), [x, y, z]) = (Scene::new(), <[TestBuffer; 3]>::default());
    scene.push(stream, Route::Upload, &x, 0..4, Mode::Overwrite);
    scene.launch(stream, &y);
    scene.push(stream, Route::Download, &z, 0..4, Mode::Read);
    assert_eq!(scene.shapes(), [(4, vec![], vec![0]), (0, vec![], vec![1]), (5, vec![], vec![2])]);
}

#[test]
fn a_host_task_holds_its_dependents_and_nothing_else() {
    let ((mut scene, [a, b, c]), [x, y]) = (Scene::new(), <[TestBuffer; 2]>::default());
    let task = scene.scheduler.push_host_task(a, None);
    scene.launch(a, &x);
    scene.launch(b, &x);
    scene.launch(c, &y);
    assert_eq!(scene.shapes(), [(0, vec![], vec![2])]);
    assert_eq!(scene.scheduler.take_host_task().unwrap().0, task);
    scene.scheduler.finish_host_task(task);
    assert_eq!(
        scene.shapes().into_iter().flat_map(|(_, _, commands)| commands).collect::<Vec<_>>(),
        [0, 1]
    );
}

#[test]
fn a_closed_stream_still_spoils_what_it_wrote() {
    let ((mut scene, [a, b]), buffer) = (Scene::new(), TestBuffer::default());
    let faulty = scene.launch(a, &buffer);
    scene.scheduler.close_stream(a);
    scene.scheduler.fail(faulty, &Error::WaitInCallback);
    scene.scheduler.advance([(0, 1)]);
    let reader = scene.launch(b, &buffer);
    assert_eq!(scene.scheduler.failure(reader), Some(&Error::WaitInCallback));
}

#[test]
fn a_history_forgets_finished_commands() {
    let ((mut scene, [stream]), buffer) = (Scene::new(), TestBuffer::default());
    for part in 0..10_000 {
        scene.push(stream, Route::Compute, &buffer, part..part + 1, Mode::Update);
        scene.scheduler.take_batches();
        scene.scheduler.advance([(0, part + 1)]);
    }
    assert!(buffer.lock().span_count() <= 64);
}

#[test]
fn reading_many_unfinished_slices_merges_them_and_keeps_every_writer() {
    let ((mut scene, [a, b, reader]), buffer) = (Scene::new(), TestBuffer::default());
    for part in 0..1000 {
        scene.push(
            [a, b][part as usize % 2],
            Route::Compute,
            &buffer,
            part..part + 1,
            Mode::Update,
        );
    }
    scene.push(a, Route::InlineCopy, &buffer, 0..1000, Mode::Read);
    assert_eq!(buffer.lock().span_count(), 1);
    scene.shapes();
    scene.push(reader, Route::Download, &buffer, 0..1000, Mode::Read);
    assert_eq!(scene.shapes(), [(5, vec![0, 1], vec![1001])]);
}

#[test]
fn recovering_keeps_a_failure_that_comes_after() {
    let ((mut scene, [stream]), buffer) = (Scene::new(), TestBuffer::default());
    let first = scene.launch(stream, &buffer);
    let end = scene.scheduler.end_of(stream);
    assert_eq!(scene.scheduler.end_of(stream), end);
    let second = scene.launch(stream, &buffer);
    scene.scheduler.fail(first, &Error::WaitInCallback);
    scene.scheduler.fail(second, &Error::WaitInCallback);
    assert_eq!(scene.scheduler.take_failure(end), Some(Error::WaitInCallback));
    assert_eq!(scene.scheduler.failure(second), Some(&Error::WaitInCallback));
}

#[test]
fn prompt_consumers_follow_their_producer_in_one_batch_with_no_barrier() {
    let (mut scene, [a, b, c]) = Scene::new();
    let flag = TestBuffer::default();
    scene.produce(a, &flag);
    scene.consume(b, &flag);
    scene.consume(c, &flag);
    let [batch] = &scene.scheduler.take_batches()[..] else { panic!("there should be one batch") };
    let delays: Vec<_> =
        batch.steps.iter().map(|step| (step.barrier.is_some(), step.is_gated)).collect();
    assert_eq!(delays, [(false, false), (true, false), (false, false), (false, false)]);
}

#[test]
fn a_late_consumer_takes_another_lane_and_waits_only_for_what_precedes_the_producer() {
    let (mut scene, [a, b]) = Scene::new();
    let flag = TestBuffer::default();
    scene.produce(a, &flag);
    assert_eq!(scene.shapes(), [(0, vec![], vec![0]), (0, vec![], vec![1])]);
    scene.consume(b, &flag);
    let [batch] = &scene.scheduler.take_batches()[..] else { panic!("there should be one batch") };
    let waits: Vec<_> = batch.waits.iter().map(|wait| (wait.lane, wait.seq)).collect();
    assert_eq!((batch.lane, waits, batch.steps[0].is_gated), (1, vec![(0, 1)], true));
}

#[test]
fn a_command_that_reads_and_writes_one_range_follows_its_earlier_readers() {
    for modes in [[Mode::Read, Mode::Update], [Mode::Update, Mode::Read]] {
        let ((mut scene, [stream]), buffer) = (Scene::new(), TestBuffer::default());
        scene.push(stream, Route::Compute, &buffer, 0..4, Mode::Read);
        scene.push_work(
            stream,
            Route::Compute,
            false,
            modes.map(|mode| (buffer.clone(), 0..4, mode)).into(),
        );
        assert_eq!(scene.barriers(), [None, Some((only(Stage::Compute), Stages::default()))]);
    }
}

#[test]
fn hazards_may_be_skipped_only_with_nothing_unfinished_and_nothing_failed() {
    let ((mut scene, [stream]), buffer) = (Scene::new(), TestBuffer::default());
    assert!(scene.scheduler.is_clear());
    let faulty = scene.launch(stream, &buffer);
    assert!(!scene.scheduler.is_clear());
    scene.scheduler.fail(faulty, &Error::WaitInCallback);
    scene.scheduler.advance([(0, 1)]);
    assert!(scene.scheduler.is_idle() && !scene.scheduler.is_clear());
    scene.scheduler.take_failure(faulty);
    assert!(scene.scheduler.is_clear());
}
