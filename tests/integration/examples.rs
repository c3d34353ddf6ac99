//! Every example runs, and passes its own check against the CPU.

use crate::harness::{program, run};

#[test]
fn examples_match_the_cpu() {
    for name in [
        "hello",
        "split_kernel",
        "x_pattern",
        "last_workgroup",
        "append",
        "grid_barrier",
        "overlap",
    ] {
        let (status, out, errors) = run(&mut program(&format!("examples/{name}")));
        assert!(
            status == Some(0) && out.contains("match") && out.contains("the CPU"),
            "{name}: {out}{errors}"
        );
    }
}

#[test]
fn hello_has_25_lines_at_most() {
    assert!(include_str!("../../examples/hello.rs").lines().count() <= 25);
}
