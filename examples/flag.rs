//! Can a running kernel hand data to one on another stream? Through a flag, which lets the two overlap.

use gridsync::{Device, Grid, Source};

const WORDS: u32 = 1024;
const MESSAGES: u32 = 100;

fn main() -> anyhow::Result<()> {
    let device = Device::new()?;
    let kernel = |glsl: &str| {
        let source = Source::glsl(glsl)
            .header("workgroup_sum.glsl", include_str!("shaders/workgroup_sum.glsl"));
        device.kernel(source.specialise(0, 128))
    };
    let produce = kernel(include_str!("shaders/flag_producer.comp"))?;
    let consume = kernel(include_str!("shaders/flag_consumer.comp"))?;
    let (sender, receiver) = (device.stream()?, device.stream()?);
    let mut message = sender.flag::<u32>(WORDS as usize, 1)?;
    let mut total = receiver.zeros::<u32>(1)?;

    for first in 0..MESSAGES {
        // The next producer waits for this consumer, as any writer waits for a reader.
        let (producer, consumer) = message.arm();
        sender.launch(&produce, Grid::groups(1), (producer, first))?;
        receiver.launch(&consume, Grid::groups(1), (consumer, &mut total))?;
    }

    let expected: u32 = (0..MESSAGES).flat_map(|first| first..first + WORDS).sum();
    assert_eq!(receiver.download(&total)?, [expected]);
    println!("{MESSAGES} messages handed over on {}; their sum matches the CPU", device.info());
    Ok(())
}
