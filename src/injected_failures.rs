//! Makes each Vulkan call fail in turn, and checks that this gives an error, with no leak, hang or panic.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak, mpsc};
use std::time::Duration;

use parking_lot::Mutex;

use crate::vulkan::Gpu;
use crate::vulkan::injection::{FUNCTIONS, PLAN, Plan};
use crate::*;

/// A run that takes this long has hung.
const PATIENCE: Duration = Duration::from_secs(120);
/// Not every device takes these paths.
const MAY_GO_UNCALLED: [&str; 3] = ["vkCreateFence", "vkQueueBindSparse", "vkWaitSemaphores"];

const ADD: &str = "#version 450
    #include <gridsync/debug.glsl>
    layout(binding = 0) buffer X { uint x; };
    layout(binding = 1) buffer Again { uint again; };
    void main() { again = uint(++x % 2 == 1); gs_assert(x < 99); gs_printf(\"%u\", x); }";
const COUNT: &str = "#version 450
    #include <gridsync/grid_loop.glsl>
    layout(binding = 0) buffer X { uint x; };
    void gs_begin() {}
    void gs_phase(uint phase) { x++; }
    void gs_end() {}";

const LOOK: &str = "#version 450
    layout(binding = 0) uniform sampler2D picture;
    void main() {}";

/// Uses each kind of Vulkan object, through each kind of queueing.
fn work(device: &Device, [add, count, look]: &[Shader; 3]) -> Result<()> {
    let (stream, other, add) = (device.stream()?, device.stream()?, device.kernel_from(add)?);
    let (mut x, mut again, one) =
        (stream.upload(&[1u32])?, stream.zeros::<u32>(1)?, Grid::groups(1));
    let start = stream.record_timed()?;
    stream.launch(&add, one, (&mut x, &mut again))?;
    other.wait(&stream.record()?)?;
    other.callback(drop)?;
    other.do_while(&mut again, 9, |again| other.launch(&add, one, (&mut x, again)))?;
    let mut counting = stream.grid_loop(&device.kernel_from(count)?, one)?;
    stream.run_loop(&mut counting, 3, &mut x)?;
    let (pinned, mut long) = (device.pinned::<u32>(1 << 19)?, stream.zeros::<u32>(1 << 19)?);
    stream.copy(&pinned, &mut long)?;
    let (picture, semaphore) = (stream.image([2, 2], Format::R8Unorm)?, device.semaphore()?);
    stream.launch(&device.kernel_from(look)?, one, picture.sampled(Sampler::LINEAR))?;
    stream.signal_semaphore(&semaphore, 1, ())?;
    pollster::block_on(stream.download_async(&x)?)?;
    stream.record_timed()?.elapsed_since(&start)?;
    assert_eq!((stream.download(&x)?, stream.download(&long)?.len()), (vec![7], 1 << 19));
    other.synchronize()
}

/// The first error, and the device, which is dropped.
fn run(options: &DeviceOptions, shaders: &[Shader; 3]) -> (Result<()>, Weak<Gpu>) {
    let device = match options.open() {
        Ok(device) => device,
        Err(error) => return (Err(error), Weak::new()),
    };
    let spare = device.stream();
    let outcome = work(&device, shaders);
    if let (Err(Error::DeviceLost { .. }), Ok(stream)) = (&outcome, spare) {
        let later = [
            device.stream().map(drop),
            device.kernel_from(&shaders[0]).map(drop),
            device.pinned::<u8>(1).map(drop),
            device.capture(|| Ok(())).map(drop),
            stream.upload(&[1u8]).map(drop),
            stream.record().map(drop),
            stream.image([1, 1], Format::R8Unorm).map(drop),
            stream.callback(drop),
            stream.flush(),
            stream.synchronize(),
        ];
        assert!(
            later.iter().all(|later| matches!(later, Err(Error::DeviceLost { .. }))),
            "{later:?}"
        );
    }
    (outcome, Arc::downgrade(device.gpu()))
}

/// The functions that were failed, and the errors that came of it.
fn fail_each_call(loses_device: bool) -> (BTreeSet<&'static str>, Vec<Error>) {
    let (directory, leaks) = (tempfile::tempdir().unwrap(), Arc::new(Mutex::new(Vec::new())));
    let (shaders, noted) = (
        [ADD, COUNT, LOOK]
            .map(|glsl| Shader::compile(Source::glsl(glsl).named("suspect")).unwrap()),
        leaks.clone(),
    );
    let options =
        (DeviceOptions::from_env().unwrap().hide(Feature::PushDescriptors).print_to(|_| {}))
            .trace(directory.path().join("trace.json"))
            .validate(move |message| noted.lock().push(message.to_owned()));
    *PLAN.lock() = Some(Plan { loses_device, ..Plan::default() });
    let (mut functions, mut errors) = (BTreeSet::new(), Vec::new());
    for number in 0.. {
        let (outcome, gpu) = run(
            &options.clone().cache_directory(Some(directory.path().join(number.to_string()))),
            &shaders,
        );
        let failed = PLAN.lock().as_mut().unwrap().failed.take();
        assert_eq!(gpu.strong_count(), 0, "{failed:?} kept the device open");
        assert_eq!(*leaks.lock(), [""; 0], "after {failed:?}");
        let Some(failed) = failed else {
            outcome.unwrap();
            break;
        };
        functions.insert(failed);
        errors.extend(outcome.err());
    }
    (functions, errors)
}

/// One test, since there is one plan.
#[test]
fn every_failure_of_a_vulkan_call_is_an_error_or_is_overcome() {
    let (done, has_ended) = mpsc::channel();
    std::thread::spawn(move || done.send([false, true].map(fail_each_call)));
    let mut tried = 0;
    let [(failed, errors), (_, losses)] = loop {
        match has_ended.recv_timeout(PATIENCE) {
            Err(mpsc::RecvTimeoutError::Timeout) => {
                let now = PLAN.lock().as_ref().unwrap().tried.len();
                assert_ne!(std::mem::replace(&mut tried, now), now, "it has hung");
            }
            ended => break ended.expect("it has panicked"),
        }
    };
    let missed = FUNCTIONS
        .iter()
        .filter(|function| !failed.contains(*function) && !MAY_GO_UNCALLED.contains(function));
    assert_eq!(Vec::from_iter(missed), [&""; 0]);
    let is_apt = |error: &Error| {
        matches!(error, Error::Driver { .. } | Error::OutOfMemory { .. } | Error::NoDevice { .. })
    };
    assert!(errors.len() > FUNCTIONS.len() && errors.iter().all(is_apt), "{errors:?}");
    assert!(losses.iter().all(|error| matches!(error, Error::DeviceLost { .. })), "{losses:?}");
    assert!(
        losses.iter().any(|error| error.to_string().contains("in flight were [suspect")),
        "{losses:?}"
    );
}
