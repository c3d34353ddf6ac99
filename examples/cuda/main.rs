//! How do a CUDA kernel and a gridsync kernel take turns on one buffer? Each imports or exports the buffer and a
//! semaphore. The host only queues the turns, and never waits between them.

#[cfg(unix)]
mod timeline;

#[cfg(not(unix))]
fn main() -> anyhow::Result<()> {
    anyhow::bail!("sharing by file descriptor needs Linux")
}

#[cfg(unix)]
fn main() -> anyhow::Result<()> {
    use cudarc::driver::{CudaContext, DevicePtr, LaunchConfig, PushKernelArg};
    use gridsync::{DeviceOptions, Grid, Selector, Source};

    const LEN: u32 = 1 << 20;
    const ROUNDS: u32 = 1000;
    const STIR: &str = "
        @group(0) @binding(0) var<storage, read_write> values: array<u32>;
        @compute @workgroup_size(256)
        fn stir(@builtin(global_invocation_id) id: vec3u) { values[id.x] = 3 * values[id.x] + id.x; }";

    // SAFETY: this loads the system's CUDA driver, which any CUDA program trusts.
    anyhow::ensure!(unsafe { cudarc::driver::sys::is_culib_present() }, "there is no CUDA driver");
    let context = CudaContext::new(0)?;
    let cuda = context.new_stream()?;
    let add = context.load_module(include_str!("add.ptx").into())?.load_function("add")?;

    let device = DeviceOptions::from_env()?
        .select(Selector::Uuid(bytemuck::cast(context.uuid()?.bytes)))
        .open()?;
    let (stream, stir) = (device.stream()?, device.kernel(Source::wgsl(STIR))?);
    let (mut values, turn) =
        (stream.shared_zeros::<u32>(LEN as usize)?, device.shared_semaphore()?);

    let memory = values.export()?;
    // SAFETY: that is the size of the memory.
    let imported =
        unsafe { context.import_external_memory(memory.fd.into(), memory.bytes) }?.map_all()?;
    let ((address, _in_use), cudas_turn) =
        (imported.device_ptr(&cuda), timeline::Timeline::import(&turn, &cuda)?);

    let start = std::time::Instant::now();
    for round in 0..ROUNDS {
        let [theirs, ours] = [1, 2].map(|half| u64::from(2 * round + half));
        stream.launch(&stir, Grid::threads(values.len()), &mut values)?;
        stream.signal_semaphore(&turn, theirs, &mut values)?;

        cudas_turn.wait(theirs)?;
        // SAFETY: these are the kernel's parameters, and it keeps within `LEN` elements.
        unsafe {
            cuda.launch_builder(&add)
                .arg(&address)
                .arg(&LEN)
                .arg(&round)
                .launch(LaunchConfig::for_num_elems(LEN))
        }?;
        cudas_turn.signal(ours)?;

        stream.wait_semaphore(&turn, ours, &mut values)?;
    }
    stream.synchronize()?;
    let each = start.elapsed() / ROUNDS;

    // Every element goes through the same affine steps, so two of them give the rest.
    let on_cpu = |index: u32| {
        (0..ROUNDS).fold(0u32, |value, round| value.wrapping_mul(3).wrapping_add(index + round))
    };
    let (first, step) = (on_cpu(0), on_cpu(1).wrapping_sub(on_cpu(0)));
    assert!(
        stream
            .download(&values)?
            .into_iter()
            .eq((0..LEN).map(|index| first.wrapping_add(step.wrapping_mul(index))))
    );
    println!(
        "{ROUNDS} rounds of two turns, {each:.1?} each, on {}; the result matches the CPU",
        device.info()
    );
    Ok(())
}
