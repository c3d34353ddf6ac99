//! Events, downloads and grid loops as futures.

use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};

use gridsync::*;
use pollster::block_on;

use crate::harness::*;

/// Tells a channel its number, and holds whatever else it is given.
struct Bell<T>(mpsc::Sender<u32>, u32, T);

impl<T: Send + Sync + 'static> Wake for Bell<T> {
    fn wake(self: Arc<Self>) {
        self.0.send(self.1).unwrap();
    }
}

fn poll<F: Future + Unpin>(
    future: &mut F,
    bell: Bell<impl Send + Sync + 'static>,
) -> Poll<F::Output> {
    pin!(future).poll(&mut Context::from_waker(&Waker::from(Arc::new(bell))))
}

#[test]
fn a_download_holds_the_elements_as_they_stood() -> Outcome {
    on_device(|device, stream| {
        let add = add_kernel(device)?;
        for len in [0, 1, 1001, (16 << 20) + 5] {
            let data = random::<u32>(len as u64, len + 3);
            let mut buffer = stream.upload(&data)?;
            let before = stream.download_async(buffer.slice(3..)?)?;
            stream.launch(&add, Grid::threads(3), (buffer.slice_mut(..3)?, 1u32))?;
            let after = stream.download_async(buffer.slice(..1)?)?;
            stream.fill(&mut buffer, 0)?;
            drop(buffer);
            assert_eq!(block_on(after)?, [data[0].wrapping_add(1)]);
            assert_same(&std::thread::spawn(|| block_on(before)).join().unwrap()?, &data[3..], len);
        }
        Ok(())
    })
}

#[test]
fn only_the_latest_waker_is_woken_and_only_once_the_work_has_ended() -> Outcome {
    on_device(|device, stream| {
        let (sender, woken) = mpsc::channel();
        let bell = |number| Bell(sender.clone(), number, ());
        let other = device.stream()?;
        let (gate, other_gate) = (Gate::close(stream)?, Gate::close(&other)?);
        let (mut slow, mut abandoned) =
            (stream.record()?.into_future(), stream.record()?.into_future());
        let mut quick = other.record()?.into_future();
        for (future, number) in [(&mut slow, 1), (&mut abandoned, 2), (&mut quick, 3)] {
            assert!(poll(future, bell(10)).is_pending() && poll(future, bell(number)).is_pending());
        }
        drop((abandoned, other_gate));
        assert_eq!(woken.recv_timeout(PATIENCE), Ok(3));
        assert_eq!(
            (poll(&mut quick, bell(10)), woken.try_recv().ok()),
            (Poll::Ready(Ok(())), None)
        );
        drop(gate);
        assert_eq!(woken.recv_timeout(PATIENCE), Ok(1));
        assert_eq!((poll(&mut slow, bell(10)), woken.try_recv().ok()), (Poll::Ready(Ok(())), None));
        Ok(())
    })
}

#[test]
fn a_failure_reaches_the_future() -> Outcome {
    on_device(|device, stream| {
        let fail = device
            .kernel(glsl("#include <gridsync/debug.glsl>\nvoid main() { gs_assert(false); }"))?;
        let (buffer, gate) = (stream.zeros::<u32>(1)?, Gate::close(stream)?);
        stream.launch(&fail, Grid::groups(1), ())?;
        let (download, event) = (stream.download_async(&buffer)?, stream.record()?);
        let late = stream.download_async(&buffer)?;
        drop(gate);
        assert_error(block_on(download), &["assertion"]);
        assert_error(block_on(event.into_future()), &["assertion"]);
        assert_fails(stream, &["assertion"]);
        assert_error(block_on(late), &["assertion"]);
        assert_eq!(block_on(stream.download_async(&buffer)?)?, [0]);

        let mut captured = None;
        device.capture(|| {
            assert_error(stream.download_async(&buffer), &["cannot be captured"]);
            stream.record().map(|event| captured = Some(event))
        })?;
        assert_error(block_on(captured.unwrap().into_future()), &["was captured"]);
        Ok(())
    })
}

#[test]
fn a_grid_loop_can_be_awaited() -> Outcome {
    on_device(|device, stream| {
        let count = device.kernel(glsl(
            "#include <gridsync/grid_loop.glsl>
             layout(binding = 0) buffer X { uint x; };
             void gs_begin() {} void gs_phase(uint phase) { x++; } void gs_end() {}",
        ))?;
        let (mut counting, mut x) =
            (stream.grid_loop(&count, Grid::groups(1))?, stream.zeros::<u32>(1)?);
        let report = block_on(stream.run_loop(&mut counting, 50, &mut x)?.into_future())?;
        assert_eq!((report.steps, stream.download(&x)?), (50, vec![50]));
        Ok(())
    })
}

/// As when an executor has shut down, and its task is all that is left.
#[test]
fn a_waker_may_hold_the_last_of_the_device() -> Outcome {
    struct Task(std::sync::Mutex<Option<Pending<()>>>, mpsc::Sender<()>);
    impl Wake for Task {
        fn wake(self: Arc<Self>) {
            drop(self.0.lock().unwrap().take());
            self.1.send(()).unwrap();
        }
    }
    let stream = DeviceOptions::from_env()?.open()?.stream()?;
    let (gate, (sender, dropped)) = (Gate::close(&stream)?, mpsc::channel());
    let task = Arc::new(Task(Some(stream.record()?.into_future()).into(), sender));
    let waker = Waker::from(task.clone());
    assert!(
        pin!(task.0.lock().unwrap().as_mut().unwrap())
            .poll(&mut Context::from_waker(&waker))
            .is_pending()
    );
    drop((stream, task, waker, gate));
    Ok(dropped.recv_timeout(PATIENCE)?)
}
