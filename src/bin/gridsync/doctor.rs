//! `gridsync doctor`.

use std::io::{Write, stdout};

use anyhow::Result;
use gridsync::{DeviceInfo, DeviceOptions, Feature, Limits, Survey};
use serde_json::{Value, json};

use crate::status::Status;

/// Raise it whenever a script that reads the output would go wrong.
const FORMAT: u32 = 1;

/// List the devices and what they offer; if Vulkan cannot see an NVIDIA GPU, say why
#[derive(clap::Args)]
pub struct Doctor {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Doctor {
    pub fn execute(&self) -> Result<Status> {
        let options = DeviceOptions::from_env()?;
        let (survey, tried) =
            (options.survey(), try_device(&options).map_err(|error| format!("{error:#}")));
        let is_well = survey.obstacles.is_empty() && tried.is_ok();
        let report = if self.json {
            format!("{:#}\n", to_json(&survey, &tried, is_well))
        } else {
            to_text(&survey, &tried)
        };
        stdout().write_all(report.as_bytes())?;
        Ok(if is_well { Status::Success } else { Status::Error })
    }
}

/// Opens the device that a program would, and runs a kernel on it. Returns its index.
fn try_device(options: &DeviceOptions) -> Result<usize> {
    let stream = options.open()?.stream()?;
    let sum = stream.reduce_to_host(gridsync::Reduce::Sum, &stream.upload(&[1u32, 2, 3])?)?;
    anyhow::ensure!(sum == 6, "{} added 1, 2 and 3 to make {sum}", stream.device().info());
    Ok(stream.device().info().index)
}

pub fn class_of(info: &DeviceInfo) -> String {
    format!("{:?}", info.progress).to_lowercase()
}

fn features(info: &DeviceInfo, are_on: bool) -> Vec<&'static str> {
    Feature::ALL
        .iter()
        .copied()
        .filter(|&(feature, _)| info.has(feature) == are_on)
        .map(|(_, name)| name)
        .collect()
}

fn limits(limits: &Limits) -> Vec<(String, Value)> {
    macro_rules! named {
        ($($field:ident),*) => { vec![$((stringify!($field).to_owned(), json!(limits.$field))),*] };
    }
    named!(
        workgroup_count,
        workgroup_size,
        workgroup_invocations,
        subgroup_size,
        shared_bytes,
        push_constant_bytes,
        storage_bindings,
        uniform_bindings,
        storage_images,
        sampled_images,
        samplers,
        image_side,
        buffer_bytes,
        storage_binding_bytes,
        uniform_binding_bytes,
        storage_alignment,
        uniform_alignment
    )
}

fn to_json(survey: &Survey, tried: &Result<usize, String>, is_well: bool) -> Value {
    let device = |info: &DeviceInfo| {
        json!({
            "index": info.index, "name": info.name, "driver": info.driver, "vendor": info.vendor,
            "kind": format!("{:?}", info.kind).to_lowercase(), "memory_bytes": info.memory_bytes, "compute_units": info.compute_units,
            "progress": class_of(info), "compute_queues": info.compute_queues, "transfer_queues": info.transfer_queues,
            "features": features(info, true), "quirks": info.quirks, "limits": Value::from_iter(limits(&info.limits)),
        })
    };
    let obstacles = survey.obstacles.iter().map(
        |obstacle| json!({"code": obstacle.code, "cause": obstacle.cause, "fix": obstacle.fix}),
    );
    json!({
        "format": FORMAT, "ok": is_well, "selected": tried.as_ref().ok(), "error": tried.as_ref().err(),
        "devices": Value::from_iter(survey.devices.iter().map(device)), "unsuitable": survey.unsuitable, "obstacles": Value::from_iter(obstacles),
    })
}

fn to_text(survey: &Survey, tried: &Result<usize, String>) -> String {
    let mut lines = Vec::new();
    for info in &survey.devices {
        let units =
            info.compute_units.map_or(String::new(), |units| format!(", {units} multiprocessors"));
        let rows = [
            ("kind", format!("{:?}, {} MiB{units}", info.kind, info.memory_bytes >> 20)),
            (
                "queues",
                format!("{} for kernels, {} for copies", info.compute_queues, info.transfer_queues),
            ),
            ("progress class", class_of(info)),
            ("features", features(info, true).join(" ")),
            ("without", features(info, false).join(" ")),
        ];
        let (limits, quirks) =
            (limits(&info.limits), info.quirks.iter().map(|&quirk| ("quirk", quirk.to_owned())));
        let rows = rows
            .into_iter()
            .chain(quirks)
            .chain(limits.iter().map(|(name, value)| (&**name, value.to_string())));
        lines.push(format!("{}: {info}", info.index));
        lines.extend(
            rows.filter(|(_, value)| !value.is_empty())
                .map(|(name, value)| format!("  {name:<24}{value}")),
        );
        lines.push(String::new());
    }
    let is_news = |why: &&String| !tried.as_ref().is_err_and(|error| error.contains(*why));
    lines.extend(survey.unsuitable.iter().filter(is_news).map(|why| format!("Not usable: {why}")));
    match tried {
        Ok(index) => lines.push(format!("Programs will use device {index}, which ran a kernel.")),
        // The rest of the error is the obstacles.
        Err(error) => {
            lines.push(format!("Programs will fail: {}", error.lines().next().unwrap_or_default()))
        }
    }
    lines.extend(survey.obstacles.iter().map(ToString::to_string));
    lines.join("\n") + "\n"
}
