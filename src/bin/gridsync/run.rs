//! `gridsync run`.

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use gridsync::{
    Access, Buffer, Device, DeviceInfo, Elements, Grid, Interface, KernelKind, Parameter,
    ParameterKind, Stream,
};

use crate::array::{Array, Shape};
use crate::expect::Tolerance;
use crate::guard::{Guard, GuardOptions};
use crate::kernel_options::KernelOptions;
use crate::output::OutputFile;
use crate::results::{Results, Row, Timing};
use crate::status::Status;
use crate::value::Operand;
use crate::{assignment, npy, timing};

/// Run a kernel on arrays and numbers
#[derive(clap::Args)]
#[command(mut_arg("json", |arg| arg.requires("time")), mut_arg("baseline", |arg| arg.requires("time")))]
pub struct Run {
    /// A GLSL (.comp), WGSL (.wgsl) or SPIR-V (.spv) file
    kernel: PathBuf,
    #[command(flatten)]
    options: KernelOptions,
    /// Workgroups along each axis; for a kernel with a grid barrier, the most that may take part
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = groups)]
    groups: [usize; 3],
    /// Set a parameter to numbers (separated by commas), FILE.npy or zeros:COUNT
    #[arg(long = "arg", value_name = "NAME=VALUE", value_parser = assignment)]
    args: Vec<(String, String)>,
    /// Save a buffer afterwards
    #[arg(long = "out", value_name = "NAME=FILE.npy", value_parser = assignment)]
    outputs: Vec<(String, String)>,
    /// Launch this many times, in stream order
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    repeat: u64,
    /// Fail unless a buffer then holds this array
    #[arg(long = "expect", value_name = "NAME=FILE.npy", value_parser = assignment)]
    expected: Vec<(String, String)>,
    #[command(flatten)]
    tolerance: Tolerance,
    /// Then time a launch on the device, starting each time from the same arguments
    #[arg(long)]
    time: bool,
    #[command(flatten)]
    guard: GuardOptions,
}

fn groups(text: &str) -> Result<[usize; 3]> {
    match text.split(',').map(|axis| axis.trim().parse()).collect::<Result<Vec<usize>, _>>()?[..] {
        [x] => Ok([x, 1, 1]),
        [x, y] => Ok([x, y, 1]),
        [x, y, z] => Ok([x, y, z]),
        _ => bail!("a grid has three axes at most"),
    }
}

impl Run {
    pub fn execute(&self) -> Result<Status> {
        let shader = self.options.compile(&self.kernel)?;
        let interface = shader.interface();
        let values = self.values(interface)?;
        let grid = match self.groups {
            [most, 1, 1] if interface.kind == KernelKind::GridBarrier => Grid::resident(most),
            _ if interface.kind == KernelKind::GridBarrier => {
                bail!("a kernel with a grid barrier takes one number of --groups")
            }
            axes => Grid::groups(axes),
        };
        let mut outputs = self.open_outputs(interface)?;

        let device = Device::new()?;
        let guard = self.guard.open(&device.info().name)?;
        let expected = self.read_expected(interface, device.info().memory_bytes)?;
        let (kernel, stream) = (device.kernel_from(&shader)?, device.stream()?);
        let operand = |(parameter, value): (&Parameter, &str)| {
            Operand::new(&stream, parameter, value)
                .with_context(|| format!("--arg {}", parameter.name))
        };
        let mut operands =
            interface.parameters.iter().zip(values).map(operand).collect::<Result<Vec<_>>>()?;
        let originals =
            if self.time { copy_written(&stream, interface, &operands)? } else { Vec::new() };
        let launch = |operands: &mut Vec<Operand>| {
            (0..self.repeat).try_for_each(|_| {
                let args = operands
                    .iter_mut()
                    .zip(&interface.parameters)
                    .map(|(operand, parameter)| operand.argument(parameter));
                Ok(stream.launch(&kernel, grid, args.collect::<gridsync::Result<Vec<_>>>()?)?)
            })
        };
        launch(&mut operands)?;
        stream.synchronize()?;

        for (index, output) in &mut outputs {
            let (shape, bytes) =
                contents(&stream, &interface.parameters[*index], &operands[*index])?;
            output.write(|file| npy::write(file, &shape, &bytes))?;
        }
        let mut mistakes = Vec::new();
        for ((name, path), (index, array)) in self.expected.iter().zip(&expected) {
            let (parameter, (_, got)) = (
                &interface.parameters[*index],
                contents(&stream, &interface.parameters[*index], &operands[*index])?,
            );
            let item_bytes = items_of(parameter).map(|items| items.stride as usize);
            mistakes.extend(
                self.tolerance
                    .compare(name, &got, array, item_bytes)
                    .with_context(|| format!("--expect {name}={path}"))?,
            );
        }
        outputs.into_iter().try_for_each(|(_, output)| output.finish(|_| Ok(())))?;
        mistakes.iter().for_each(|mistake| eprintln!("gridsync: {mistake}"));
        if !mistakes.is_empty() || !self.time {
            return Ok(if mistakes.is_empty() { Status::Success } else { Status::WrongResult });
        }

        let restore = |operands: &mut Vec<Operand>| {
            originals.iter().try_for_each(|(index, original)| match &mut operands[*index] {
                Operand::Buffer(_, buffer) => Ok(stream.copy(original, buffer)?),
                Operand::Constant(_) => Ok(()),
            })
        };
        let timing = timing::measure(&stream, (&mut operands, self.repeat), restore, launch)?;
        self.report(timing, device.info(), guard)
    }

    fn report(&self, timing: Timing, device: &DeviceInfo, guard: Guard<'_>) -> Result<Status> {
        let (file, [x, y, z], Timing { median, range: [low, high] }) =
            (self.kernel.file_name().unwrap_or_default(), self.groups, timing);
        let name = format!("{} on {x} x {y} x {z}", file.to_string_lossy());
        writeln!(stdout(), "{name}: {median:.2} µs a launch ({low:.2} to {high:.2}) on {device}")?;
        let mut results = Results::new(device);
        results.rows.push(Row::new(name, timing));
        Ok(if guard.judge(&results)? { Status::Success } else { Status::TooSlow })
    }

    /// Each with its parameter's index.
    fn read_expected(&self, interface: &Interface, max_bytes: u64) -> Result<Vec<(usize, Array)>> {
        let read = |name, path| {
            let (index, array) =
                (buffer_named(interface, name)?, npy::read(Path::new(path), max_bytes)?);
            let mut layout = interface.parameters[index].layout.clone();
            if let Some(items) = items_of(&interface.parameters[index]) {
                (layout.fixed_bytes, layout.scalar) = (0, items.scalar);
            }
            array.0.check(&layout).map(|()| (index, array))
        };
        self.expected
            .iter()
            .map(|(name, path)| read(name, path).with_context(|| format!("--expect {name}={path}")))
            .collect()
    }

    /// Each parameter's value, in the kernel's order.
    fn values(&self, interface: &Interface) -> Result<Vec<&str>> {
        let mut values = vec![None; interface.parameters.len()];
        for (name, value) in &self.args {
            ensure!(
                values[index_of(interface, name)?].replace(&**value).is_none(),
                "--arg {name} is given twice"
            );
        }
        let missing = interface.parameters.iter().zip(&values).filter(|(_, value)| value.is_none());
        let missing: Vec<String> =
            missing.map(|(parameter, _)| format!("\n  {parameter}")).collect();
        ensure!(missing.is_empty(), "{} needs an --arg for:{}", interface.name, missing.concat());
        Ok(values.into_iter().flatten().collect())
    }

    /// Each with its parameter's index.
    fn open_outputs(&self, interface: &Interface) -> Result<Vec<(usize, OutputFile<'_>)>> {
        let mut outputs: Vec<(usize, OutputFile<'_>)> = Vec::new();
        for (name, path) in &self.outputs {
            let (index, path) = (
                buffer_named(interface, name).with_context(|| format!("--out {name}"))?,
                Path::new(path),
            );
            ensure!(
                outputs.iter().all(|(_, other)| other.path != path),
                "two outputs are both {}",
                path.display()
            );
            outputs.push((index, OutputFile::create(path)?));
        }
        Ok(outputs)
    }
}

/// Copies of the buffers that the kernel writes, each with its parameter's index.
fn copy_written(
    stream: &Stream,
    interface: &Interface,
    operands: &[Operand],
) -> Result<Vec<(usize, Buffer<u8>)>> {
    let mut copies = Vec::new();
    for (index, (parameter, operand)) in interface.parameters.iter().zip(operands).enumerate() {
        if let (Access::Write, Operand::Buffer(_, buffer)) = (parameter.access, operand) {
            let mut copy = stream.zeros(buffer.len())?;
            stream.copy(buffer, &mut copy)?;
            copies.push((index, copy));
        }
    }
    Ok(copies)
}

fn buffer_named(interface: &Interface, name: &str) -> Result<usize> {
    let index = index_of(interface, name)?;
    ensure!(
        !matches!(interface.parameters[index].kind, ParameterKind::Value { .. }),
        "a push constant is not an output"
    );
    Ok(index)
}

/// `None` unless it is an append list.
fn items_of(parameter: &Parameter) -> Option<Elements> {
    parameter.layout.elements.filter(|_| matches!(parameter.kind, ParameterKind::List { .. }))
}

fn index_of(interface: &Interface, name: &str) -> Result<usize> {
    let names: Vec<&str> = interface.parameters.iter().map(|parameter| &*parameter.name).collect();
    let index = names.iter().position(|known| *known == name);
    index.with_context(|| {
        format!("{} has no parameter `{name}`; it has [{}]", interface.name, names.join(", "))
    })
}

/// A buffer's contents, or a list's items.
fn contents(stream: &Stream, parameter: &Parameter, operand: &Operand) -> Result<Array> {
    let Operand::Buffer(shape, buffer) = operand else {
        bail!("`{}` is not a buffer", parameter.name)
    };
    let Some(items) = items_of(parameter) else {
        return Ok((shape.clone(), stream.download(buffer)?));
    };
    let count = stream.download(buffer.slice(..size_of::<u32>())?.cast::<u32>()?)?[0];
    let shape = Shape::rows(count.into(), items.stride, items.scalar);
    let bytes = stream.download(
        buffer.slice(parameter.layout.fixed_bytes as usize..)?.slice(..shape.bytes()?)?,
    )?;
    Ok((shape, bytes))
}
