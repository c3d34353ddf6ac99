//! `gridsync run`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use gridsync::{Device, Grid, Interface, KernelKind, Parameter, ParameterKind, Stream};
use tempfile::NamedTempFile;

use crate::array::Shape;
use crate::kernel_options::KernelOptions;
use crate::value::Operand;
use crate::{assignment, npy};

/// Run a kernel on arrays and numbers
#[derive(clap::Args)]
pub struct Run {
    /// A GLSL (.comp) or SPIR-V (.spv) file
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
}

fn groups(text: &str) -> Result<[usize; 3]> {
    match text.split(',').map(|axis| axis.trim().parse()).collect::<Result<Vec<usize>, _>>()?[..] {
        [x] => Ok([x, 1, 1]),
        [x, y] => Ok([x, y, 1]),
        [x, y, z] => Ok([x, y, z]),
        _ => bail!("a grid has three axes at most"),
    }
}

/// A file that takes its name only once every output is complete, so that a failure spoils nothing.
struct Output<'a> {
    parameter: usize,
    path: &'a Path,
    file: NamedTempFile,
}

impl Run {
    pub fn execute(&self) -> Result<()> {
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
        let (kernel, stream) = (device.kernel_from(&shader)?, device.stream()?);
        let mut operands = (interface.parameters.iter().zip(values))
            .map(|(parameter, value)| {
                Operand::new(&stream, parameter, value)
                    .with_context(|| format!("--arg {}", parameter.name))
            })
            .collect::<Result<Vec<_>>>()?;
        for _ in 0..self.repeat {
            let args = operands
                .iter_mut()
                .zip(&interface.parameters)
                .map(|(operand, parameter)| operand.argument(parameter));
            stream.launch(&kernel, grid, args.collect::<gridsync::Result<Vec<_>>>()?)?;
        }
        stream.synchronize()?;

        for Output { parameter, path, file } in &mut outputs {
            let (shape, bytes) =
                contents(&stream, &interface.parameters[*parameter], &operands[*parameter])?;
            npy::write(file, &shape, &bytes).with_context(|| cannot_write(path))?;
        }
        outputs.into_iter().try_for_each(|Output { path, file, .. }| {
            file.persist(path).map(drop).with_context(|| cannot_write(path))
        })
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

    fn open_outputs(&self, interface: &Interface) -> Result<Vec<Output<'_>>> {
        let mut outputs: Vec<Output<'_>> = Vec::new();
        for (name, path) in &self.outputs {
            let (parameter, path) = (index_of(interface, name)?, Path::new(path));
            let is_constant =
                matches!(interface.parameters[parameter].kind, ParameterKind::Value { .. });
            ensure!(!is_constant, "--out {name}: a push constant is not an output");
            ensure!(
                outputs.iter().all(|other| other.path != path),
                "two outputs are both {}",
                path.display()
            );
            ensure!(
                path.is_file() || !path.exists(),
                "{}: it is not a regular file",
                cannot_write(path)
            );
            // Opened as any new file is, so that it does not end up readable by its owner alone.
            let file = tempfile::Builder::new()
                .make_in(path.parent().unwrap_or(path), |path| std::fs::File::create_new(path));
            outputs.push(Output {
                parameter,
                path,
                file: file.with_context(|| cannot_write(path))?,
            });
        }
        Ok(outputs)
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

fn index_of(interface: &Interface, name: &str) -> Result<usize> {
    let names: Vec<&str> = interface.parameters.iter().map(|parameter| &*parameter.name).collect();
    let index = names.iter().position(|known| *known == name);
    index.with_context(|| {
        format!("{} has no parameter `{name}`; it has [{}]", interface.name, names.join(", "))
    })
}

/// A buffer's contents, or a list's items.
fn contents(stream: &Stream, parameter: &Parameter, operand: &Operand) -> Result<(Shape, Vec<u8>)> {
    let Operand::Buffer(shape, buffer) = operand else {
        bail!("`{}` is not a buffer", parameter.name)
    };
    let (ParameterKind::List { .. }, Some(items)) = (parameter.kind, parameter.layout.elements)
    else {
        return Ok((shape.clone(), stream.download(buffer)?));
    };
    let count = stream.download(buffer.slice(..size_of::<u32>())?.cast::<u32>()?)?[0];
    let shape = Shape::rows(count.into(), items.stride, items.scalar);
    let bytes = stream.download(
        buffer.slice(parameter.layout.fixed_bytes as usize..)?.slice(..shape.bytes()?)?,
    )?;
    Ok((shape, bytes))
}
