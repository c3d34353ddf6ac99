//! Tests through the public API, on the device that `Device::new` would open.
//!
//! No test is skipped. Where a device lacks something, its test checks the error that says so. Only a
//! race in checked mode may go unseen, under a validation layer that cannot see races.

mod append;
mod arguments;
mod atomics;
mod buffers;
mod callbacks;
mod channel;
mod command_line;
mod debugging;
mod devices;
mod events;
mod examples;
mod failures;
mod fences;
mod flags;
mod folding;
mod futures;
mod graph;
mod grid_barrier;
mod grid_loop;
mod harness;
mod images;
mod indirect;
mod interop;
mod kernels;
mod last_workgroup;
mod primitives;
mod random_programs;
mod safety;
mod sources;
mod wgsl;
