//! Channels.

use gridsync::*;

use crate::harness::*;

/// Each item is a row of numbers, whose weighted sum the consumer adds to the item's place. The place
/// after the last item's is to stay zero.
const ROWS: &str = "
    #include <gridsync/channel.glsl>
    layout(local_size_x = 48) in;
    GS_CHANNEL(0, uint, ring)
    layout(binding = 1) buffer Sums { uint sums[]; };
    layout(push_constant) uniform P { uint seed; };
    void gs_produce(uint item, uint at) {
        for (uint i = gl_LocalInvocationIndex; i < gs_slot_len(); i += 48) ring.items[at + i] = seed + item * gs_items() + i;
    }
    void gs_consume(uint item, uint at) {
        uint sum = 0;
        for (uint i = 47 - gl_LocalInvocationIndex; i < gs_slot_len(); i += 48) sum += (i + 1) * ring.items[at + i];
        atomicAdd(sums[item], sum);
    }";

struct Rows {
    channel: Channel<u32>,
    slot_len: u32,
}

impl Rows {
    fn new(stream: &Stream, slots: u32, slot_len: u32) -> Result<Self> {
        Ok(Self { channel: stream.channel(slots as usize, slot_len as usize)?, slot_len })
    }

    /// Returns the sums, and what they should come to.
    fn launch(
        &mut self,
        stream: &Stream,
        kernel: &Kernel,
        items: u32,
        seed: u32,
    ) -> Result<(Buffer<u32>, Vec<u32>)> {
        let mut sums = stream.zeros(items as usize + 1)?;
        stream.launch(
            kernel,
            Grid::groups(items as usize),
            (&mut self.channel, &mut sums, seed),
        )?;
        let sum_of = |item: u32| {
            let first = item.wrapping_mul(items).wrapping_add(seed);
            (0..self.slot_len)
                .map(|i| first.wrapping_add(i).wrapping_mul(i + 1))
                .fold(0, u32::wrapping_add)
        };
        Ok((sums, (0..items).map(sum_of).chain([0]).collect()))
    }
}

fn check_every_count(device: &Device, stream: &Stream) -> Outcome {
    let kernel = device.kernel(glsl(ROWS))?;
    for (slots, slot_len) in [(1, 1), (2, 49), (7, 1001), (300, 33)] {
        let mut rows = Rows::new(stream, slots, slot_len)?;
        let many = slots * scaled(device, 5, 300) + 3;
        for (seed, items) in (1..).zip([many, 0, 1, slots - 1, slots, slots + 1, 2 * slots]) {
            let (sums, expected) = rows.launch(stream, &kernel, items, seed)?;
            assert_same(&stream.download(&sums)?, &expected, (slots, slot_len, items));
        }
    }
    Ok(())
}

#[test]
fn every_item_passes_once_through_a_ring_that_is_used_again() -> Outcome {
    on_device(check_every_count)
}

#[test]
fn a_channel_needs_no_promise_of_progress() -> Outcome {
    on_own_device(DeviceOptions::without_progress, check_every_count)
}

#[test]
fn two_streams_run_a_kernel_at_once_and_swap_their_channels() -> Outcome {
    on_device(|device, stream| {
        let (kernel, other) = (device.kernel(glsl(ROWS))?, device.stream()?);
        let mut both = [Rows::new(stream, 16, 100)?, Rows::new(&other, 5, 77)?];
        let mut launched = Vec::new();
        for seed in 0..4 {
            for (stream, rows) in [stream, &other].into_iter().zip(&mut both) {
                launched.push(rows.launch(stream, &kernel, scaled(device, 40, 5000), seed)?);
            }
            both.reverse();
        }
        for (launch, (sums, expected)) in launched.iter().enumerate() {
            assert_same(&stream.download(sums)?, expected, launch);
        }
        Ok(())
    })
}

#[test]
fn bad_sizes_and_arguments_are_refused() -> Outcome {
    on_device(|device, stream| {
        assert_error(stream.channel::<u32>(0, 1), &["at least one"]);
        assert_error(stream.channel::<u32>(1, 0), &["at least one"]);
        assert_error(stream.channel::<u32>(65_536, 1), &["slots", "limit of 65535"]);
        assert_error(stream.channel::<u32>(2, usize::MAX), &["over the limit"]);

        let (kernel, mut sums) = (device.kernel(glsl(ROWS))?, stream.zeros::<u32>(1)?);
        let mut launch = |ring: Arg<'_>, items: usize| {
            stream.launch(&kernel, Grid::groups(items), (ring, &mut sums, 0u32))
        };
        assert_error(
            launch((&mut stream.flag::<u32>(1, 1)?).into(), 1),
            &["a channel for", "a whole flag"],
        );
        assert_error(
            launch((&mut stream.channel::<f32>(1, 1)?).into(), 1),
            &["a channel for", "f32"],
        );
        assert_error(
            launch((&mut stream.channel::<u32>(1, 1)?).into(), usize::MAX),
            &["over the limit"],
        );
        Ok(())
    })
}
