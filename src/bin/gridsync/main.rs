//! The `gridsync` program.

mod array;
mod check;
mod kernel_options;
mod npy;
mod run;
mod value;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Compile, inspect and run Vulkan compute kernels.
#[derive(Parser)]
#[command(
    version,
    after_help = "GRIDSYNC_DEVICE selects a device: by index, by part of its name, or as `gpu`.\n\
                                 Exit status: 0 success, 1 an error, 2 wrong usage."
)]
struct Program {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Check(check::Check),
    Run(run::Run),
}

fn main() -> ExitCode {
    let outcome = match Program::parse().command {
        Command::Check(check) => check.execute(),
        Command::Run(run) => run.execute(),
    };
    outcome.inspect_err(report).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn report(error: &anyhow::Error) {
    eprintln!("gridsync: {error:#}");
}

/// Splits `NAME=VALUE` at its first `=`.
fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) =
        text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("expected NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}
