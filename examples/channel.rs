//! Can a producer feed a consumer without the whole stream going through memory? Fuse them with a channel.

use gridsync::{Device, Grid, Source};

const ITEMS: u32 = 2000;
const ITEM_WORDS: u32 = 4096;
const SLOTS: usize = 256;

fn noise(x: u32) -> u32 {
    let x = x.wrapping_mul(0x9e37_79b1);
    let x = (x ^ x >> 15).wrapping_mul(0x85eb_ca6b);
    x ^ x >> 13
}

fn main() -> anyhow::Result<()> {
    let device = Device::new()?;
    let stream = device.stream()?;
    let source = Source::glsl(include_str!("shaders/noise_sums.comp"))
        .header("workgroup_sum.glsl", include_str!("shaders/workgroup_sum.glsl"));
    let fused = device.kernel(source.specialise(0, 128))?;

    let mut ring = stream.channel::<[u32; 4]>(SLOTS, ITEM_WORDS as usize / 4)?;
    let mut sums = stream.zeros::<u32>(ITEMS as usize)?;
    stream.launch(&fused, Grid::groups(ITEMS as usize), (&mut ring, &mut sums))?;

    let sum_of =
        |item| (item * ITEM_WORDS..(item + 1) * ITEM_WORDS).map(noise).fold(0, u32::wrapping_add);
    assert!(stream.download(&sums)?.into_iter().eq((0..ITEMS).map(sum_of)));
    println!("{ITEMS} items through {SLOTS} slots on {}; their sums match the CPU", device.info());
    Ok(())
}
