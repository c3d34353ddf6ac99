//! How does B2 wait for A1 on another stream? With an event.
//!
//! ```text
//! stream A:  A1 ──── A2
//!               ╲
//! stream B:  B1 ──── B2
//! ```

mod mix;

use gridsync::{Device, Grid, Source};

const LEN: usize = 4096;
const ROUNDS: u32 = 5000;

fn main() -> anyhow::Result<()> {
    let device = Device::new()?;
    let (a, b) = (device.stream()?, device.stream()?);
    let (kernel, grid) = (device.kernel(Source::glsl(mix::GLSL))?, Grid::threads(LEN));

    let seeds: Vec<u32> = (0..LEN as u32).collect();
    let input = a.upload(&seeds)?;
    let (mut a1, mut a2, mut b_state) =
        (a.zeros::<u32>(LEN)?, a.zeros::<u32>(LEN)?, b.zeros::<u32>(LEN)?);

    a.launch(&kernel, grid, (&input, &mut a1, ROUNDS))?;
    b.launch(&kernel, grid, (&input, &mut b_state, ROUNDS))?;
    let a1_done = a.record()?;
    a.launch(&kernel, grid, (&a1, &mut a2, ROUNDS))?;
    // B2 reads `a1`, so it would wait for A1 anyway. The event says that it need not wait for A2.
    b.wait(&a1_done)?;
    b.launch(&kernel, grid, (&a1, &mut b_state, ROUNDS))?;

    let first: Vec<u32> = seeds.iter().map(|&seed| mix::on_cpu(seed, 0, ROUNDS)).collect();
    assert!(a.download(&a2)?.into_iter().eq(first.iter().map(|&x| mix::on_cpu(x, 0, ROUNDS))));
    assert!(b.download(&b_state)?.into_iter().eq(first.iter().map(|&x| mix::on_cpu(x, x, ROUNDS))));
    println!("A2 and B2 both match the CPU on {}", device.info());
    Ok(())
}
