//! The `gridsync` program.

mod array;
mod check;
mod doctor;
mod expect;
mod guard;
mod kernel_options;
mod npy;
mod output;
mod results;
mod run;
mod selftest;
mod status;
mod timing;
mod value;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use status::Status;

/// Compile, run and test Vulkan compute kernels, and test the driver.
#[derive(Parser)]
#[command(
    version,
    after_help = "GRIDSYNC_DEVICE selects a device: by index, by part of its name, or as `gpu`.\n\
                                 Exit status: 0 success, 1 an error, 2 wrong usage, 3 a wrong result, 4 too slow."
)]
struct Program {
    #[command(subcommand)]
    command: Command,
    /// Log what the library does to standard error: error, warn, info, debug or trace
    #[arg(long, global = true, value_name = "LEVEL")]
    log: Option<tracing::Level>,
}

#[derive(Subcommand)]
enum Command {
    Doctor(doctor::Doctor),
    Selftest(selftest::Selftest),
    Check(check::Check),
    Run(Box<run::Run>),
}

fn main() -> ExitCode {
    let Program { command, log } = Program::parse();
    if let Some(level) = log {
        tracing_subscriber::fmt().with_max_level(level).with_writer(std::io::stderr).init();
    }
    let outcome = match command {
        Command::Doctor(doctor) => doctor.execute(),
        Command::Selftest(selftest) => selftest.execute(),
        Command::Check(check) => check.execute().map(|()| Status::Success),
        Command::Run(run) => run.execute(),
    };
    ExitCode::from(outcome.inspect_err(report).unwrap_or(Status::Error) as u8)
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
