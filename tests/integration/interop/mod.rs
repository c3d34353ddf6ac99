//! gridsync in a Vulkan application's own device.

mod application;
mod buffers;
mod recording;
mod semaphores;
