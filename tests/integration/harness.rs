//! Devices whose every validation message fails a test, and other things that tests share.

use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::time::Duration;

use gridsync::{Device, DeviceKind, DeviceOptions, Feature, Kernel, Pod, Source, Stream};

pub type Outcome = anyhow::Result<()>;

/// Long enough for the slowest machine. Only a test that is failing waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub fn is_validated() -> bool {
    std::env::var_os("GRIDSYNC_TEST_UNVALIDATED").is_none()
}

/// Fails the test when dropped, if the validation layer has said anything.
#[derive(Default)]
struct Messages(Arc<Mutex<Vec<String>>>);

impl Messages {
    fn check(&self) {
        let messages = std::mem::take(&mut *self.0.lock().unwrap());
        assert!(
            messages.is_empty() || std::thread::panicking(),
            "{} validation messages, first: {}",
            messages.len(),
            messages[0]
        );
    }
}

impl Drop for Messages {
    fn drop(&mut self) {
        self.check();
    }
}

/// The device is dropped first, so that objects it leaks are reported too.
struct Fixture {
    device: Device,
    messages: Messages,
}

impl Fixture {
    fn open(configure: impl FnOnce(DeviceOptions) -> DeviceOptions) -> anyhow::Result<Self> {
        let (mut options, messages) =
            (DeviceOptions::from_env()?.cache_directory(None), Messages::default());
        if is_validated() {
            let sink = messages.0.clone();
            options =
                options.validate(move |message| sink.lock().unwrap().push(message.to_owned()));
        }
        Ok(Self { device: configure(options).open()?, messages })
    }

    fn run(&self, test: impl FnOnce(&Device, &Stream) -> Outcome) -> Outcome {
        let stream = self.device.stream()?;
        let outcome = test(&self.device, &stream).and_then(|()| Ok(stream.synchronize()?));
        self.messages.check();
        outcome
    }
}

/// Runs a test on a device that it shares with the tests running beside it.
pub fn on_device(test: impl FnOnce(&Device, &Stream) -> Outcome) -> Outcome {
    static SHARED: Mutex<Weak<Fixture>> = Mutex::new(Weak::new());
    let mut shared = SHARED.lock().unwrap();
    let fixture =
        shared.upgrade().map_or_else(|| Fixture::open(|options| options).map(Arc::new), Ok)?;
    *shared = Arc::downgrade(&fixture);
    drop(shared);
    fixture.run(test)
}

pub fn on_own_device(
    configure: impl FnOnce(DeviceOptions) -> DeviceOptions,
    test: impl FnOnce(&Device, &Stream) -> Outcome,
) -> Outcome {
    Fixture::open(configure)?.run(test)
}

/// Only without the validation layer may a flag's consumer run beside its producer.
pub fn on_unvalidated_device(test: impl FnOnce(&Device, &Stream) -> Outcome) -> Outcome {
    let device = DeviceOptions::from_env()?.cache_directory(None).open()?;
    Fixture { device, messages: Messages::default() }.run(test)
}

pub fn is_software(device: &Device) -> bool {
    device.info().kind == DeviceKind::Software
}

/// Chooses how much work a test does.
pub fn scaled<T>(device: &Device, on_software: T, on_gpu: T) -> T {
    if is_software(device) { on_software } else { on_gpu }
}

/// Waits for a stream that is to fail, and makes it usable again.
#[track_caller]
pub fn assert_fails(stream: &Stream, parts: &[&str]) {
    assert_error(stream.recover().unwrap().map_or(Ok(()), Err), parts);
}

pub fn glsl(body: &str) -> Source {
    Source::glsl(format!("#version 450\n{body}"))
}

/// Adds its push constant to every element of its buffer.
pub fn add_kernel(device: &Device) -> gridsync::Result<Kernel> {
    device.kernel(glsl(
        "layout(local_size_x = 64) in;
         layout(binding = 0) buffer Values { uint values[]; };
         layout(push_constant) uniform P { uint amount; };
         void main() { values[gl_GlobalInvocationID.x] += amount; }",
    ))
}

/// The kernel, or `None` after checking that a device which lacks what it needs says so.
pub fn kernel_needing(
    device: &Device,
    features: &[Feature],
    source: Source,
) -> anyhow::Result<Option<Kernel>> {
    if features.iter().all(|&feature| device.info().has(feature)) {
        return Ok(Some(device.kernel(source)?));
    }
    assert_error(device.kernel(source), &["is not supported", "capability"]);
    Ok(None)
}

pub fn random<T: Pod>(seed: u64, len: usize) -> Vec<T> {
    let mut values = vec![T::zeroed(); len];
    fastrand::Rng::with_seed(seed).fill(bytemuck::cast_slice_mut(&mut values));
    values
}

#[track_caller]
pub fn assert_error<T>(result: gridsync::Result<T>, parts: &[&str]) {
    let message = result.map(drop).expect_err("this should fail").to_string();
    assert!(
        parts.iter().all(|part| message.contains(part)),
        "`{message}` should mention all of {parts:?}"
    );
}

/// Like `assert_eq`, without printing millions of elements.
#[track_caller]
pub fn assert_same<T: PartialEq + std::fmt::Debug>(
    got: &[T],
    expected: &[T],
    context: impl std::fmt::Debug,
) {
    assert_eq!(got.len(), expected.len(), "{context:?}");
    if got != expected {
        let at = got.iter().zip(expected).position(|(got, expected)| got != expected).unwrap();
        panic!("{context:?}: element {at} is {:?}, not {:?}", got[at], expected[at]);
    }
}

/// Holds a stream back until it is dropped.
pub struct Gate(#[expect(dead_code, reason = "dropping it is the signal")] mpsc::Sender<()>);

impl Gate {
    pub fn close(stream: &Stream) -> gridsync::Result<Self> {
        let (sender, receiver) = mpsc::channel();
        stream.callback(move |_| {
            assert_eq!(receiver.recv_timeout(PATIENCE), Err(mpsc::RecvTimeoutError::Disconnected))
        })?;
        Ok(Self(sender))
    }
}

/// A program that was built with the tests. Any validation message goes to its standard error.
pub fn program(path: &str) -> Command {
    // Read at run time, since a bundle moves the programs.
    let gridsync = std::env::var_os("CARGO_BIN_EXE_gridsync")
        .expect("cargo or a bundle's `run` starts the tests");
    let mut command = Command::new(PathBuf::from(gridsync).with_file_name(path));
    command
        .env("GRIDSYNC_VALIDATE", if is_validated() { "1" } else { "0" })
        .env("GRIDSYNC_CACHE_DIR", "off");
    command
}

/// Runs it, and returns its exit status, standard output and standard error.
pub fn run(command: &mut Command) -> (Option<i32>, String, String) {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}; `cargo test` builds it"));
    let [out, errors] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    assert!(
        !errors.contains("gridsync: validation") && !errors.contains("panicked"),
        "{command:?}: {errors}"
    );
    (output.status.code(), out, errors)
}
