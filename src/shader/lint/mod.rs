//! Finds the mistakes in synchronisation that a compiler accepts.
//!
//! The library's own functions are taken on trust. Where the analysis cannot tell, it mostly says nothing.

mod barriers;
mod divergence;
mod flow;
mod program;
#[cfg(all(test, feature = "glsl"))]
mod tests;
mod waits;

use std::collections::BTreeSet;

use super::location::Locator;
use super::module::Instruction;
use super::{Problem, Shader};
use program::Program;

struct Finding<'a> {
    at: &'a Instruction,
    message: String,
    /// It is wrong whenever it runs.
    is_certain: bool,
}

/// The warnings, a line each. What is certain is an error, unless the source is unchecked.
pub fn run(shader: &Shader, locator: &Locator<'_>) -> Result<String, Problem> {
    let program = Program::new(shader, locator);
    let findings = [barriers::find(&program), waits::ignored(&program), waits::unbounded(&program)];
    let findings: BTreeSet<_> = (findings.into_iter().flatten())
        .map(|Finding { at, message, is_certain }| {
            (locator.locate(at), is_certain && !shader.unchecked, message)
        })
        .collect();
    let lines = findings.iter().map(|(location, is_error, message)| {
        format!("{location}: {}: {message}\n", if *is_error { "error" } else { "warning" })
    });
    let log: String = lines.collect();
    match findings.iter().any(|(_, is_error, _)| *is_error) {
        true => Err(Problem::Mistake(log.trim_end().to_owned())),
        false => Ok(log),
    }
}
