//! Traces for Perfetto.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::*;

const AWKWARD: &str = "a \"quoted\"\\ name\n, é";

fn events(file: &Path, phase: &str) -> Vec<Value> {
    let all: Vec<Value> = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    all.into_iter().filter(|event| event["ph"] == phase).collect()
}

fn span(slice: &Value) -> [f64; 2] {
    let [start, duration] = ["ts", "dur"].map(|key| slice[key].as_f64().unwrap());
    [start, start + duration]
}

#[test]
fn each_stream_has_a_track_and_each_event_an_arrow() -> Outcome {
    let directory = tempfile::tempdir()?;
    let file = directory.path().join("trace.json");
    on_own_device(
        |options| options.trace(&file),
        |device, a| {
            let named = |name| {
                device.kernel(
                    glsl("layout(binding = 0) buffer X { uint x; }; void main() { x++; }")
                        .named(name),
                )
            };
            let (b, [first, second, third]) =
                (device.stream()?, [AWKWARD, "second", "third"].map(named));
            let (mut x, mut y) = (a.upload(&[0u32])?, b.upload(&[0u32])?);
            a.launch(&first?, Grid::groups([1, 1, 1]), &mut x)?;
            let event = a.record()?;
            a.launch(&second?, one(), &mut x)?;
            b.wait(&event)?;
            b.launch(&third?, one(), &mut y)?;
            let stepping = "#include <gridsync/grid_loop.glsl>\nvoid gs_begin() {} void gs_phase(uint phase) {} void gs_end() {}";
            b.run_loop(
                &mut b.grid_loop(&device.kernel(glsl(stepping).named("loop"))?, one())?,
                3,
                (),
            )?;
            a.synchronize().and(b.synchronize())?;

            // The device is still open.
            let slices = events(&file, "X");
            let [first, second, third, stepped] = [AWKWARD, "second", "third", "loop"]
                .map(|name| slices.iter().find(|slice| slice["name"] == name).unwrap());
            assert!(
                first["tid"] == second["tid"]
                    && first["tid"] != third["tid"]
                    && stepped["tid"] == third["tid"]
            );
            assert!(
                span(first)[0] > 0.0
                    && span(first)[1] <= span(second)[0] + 1e-3
                    && span(first)[1] <= span(third)[0] + 1e-3
            );
            let ends = ["s", "f"].map(|end| events(&file, end));
            for (found, slice) in ends.iter().zip([first, third]) {
                assert!(
                    found.len() == 1
                        && ["tid", "ts", "pid"].iter().all(|key| found[0][key] == slice[key]),
                    "{found:?}"
                );
            }
            assert_eq!(ends[0][0]["id"], ends[1][0]["id"]);
            let names = Vec::from_iter(
                events(&file, "M")
                    .iter()
                    .map(|event| event["args"]["name"].as_str().unwrap().to_owned()),
            );
            assert!(
                [&*device.info().name, "stream 1", "stream 2"]
                    .iter()
                    .all(|name| names.contains(&name.to_string())),
                "{names:?}"
            );
            Ok(())
        },
    )
}

#[test]
fn the_environment_turns_it_on_and_a_bad_path_is_named() -> Outcome {
    let directory = tempfile::tempdir()?;
    let file = directory.path().join("trace.json");
    assert_eq!(run(program("examples/overlap").env("GRIDSYNC_TRACE", &file)).0, Some(0));
    let mut slices = events(&file, "X");
    slices.sort_by(|a, b| {
        (a["tid"].as_u64(), span(a)).partial_cmp(&(b["tid"].as_u64(), span(b))).unwrap()
    });
    assert!(slices.iter().any(|slice| slice["name"] == "copy"));
    assert!(
        slices
            .array_windows()
            .all(|[first, next]| first["tid"] != next["tid"]
                || span(first)[1] <= span(next)[0] + 1e-3)
    );
    assert_error(
        DeviceOptions::from_env()?.trace(file.join("no")).open(),
        &["cannot write", "trace.json/no"],
    );
    Ok(())
}
