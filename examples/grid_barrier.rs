//! How do I synchronise all workgroups? Ask for those that fit, and meet at the grid barrier.

use gridsync::{Device, Grid, Source};

const ROUNDS: u32 = 16;
const LEN: usize = 1 << ROUNDS;
/// Odd, so that stepping by it visits every node once.
const STEP: usize = 40_503;

fn main() -> anyhow::Result<()> {
    let device = Device::new()?;
    let stream = device.stream()?;
    let rank_list = device.kernel(Source::glsl(include_str!("shaders/rank_list.comp")))?;

    // The node at each distance from the end, scattered through memory.
    let at_distance = |distance: usize| distance * STEP % LEN;
    let (mut list, mut expected) = (vec![[0u32; 2]; 2 * LEN], vec![0; LEN]);
    for distance in 1..LEN {
        list[at_distance(distance)] = [at_distance(distance - 1) as u32, 1];
        expected[at_distance(distance)] = distance as u32;
    }

    let mut nodes = stream.upload(&list)?;
    stream.launch(&rank_list, Grid::resident(LEN / 128), (&mut nodes, LEN as u32, ROUNDS))?;

    // An even number of rounds ends in the first copy.
    let ranked = stream.download(nodes.slice(..LEN)?)?;
    assert!(ranked.iter().map(|[_, distance]| distance).eq(&expected));
    println!("{LEN} nodes ranked in one launch on {}; the ranks match the CPU", device.info());
    Ok(())
}
