//! Flags and tickets.

use std::assert_matches;
use std::time::Duration;

use gridsync::*;

use crate::harness::*;

/// Tickets lie in rows. Each is made from the one above and the one `reach` to its left, which both set its flag.
const WAVEFRONT: &str = "
    #include <gridsync/flag.glsl>
    #include <gridsync/ticket.glsl>
    layout(local_size_x = 40) in;
    GS_PRODUCER_FLAG(0, uint, cells)
    layout(push_constant) uniform P { uint width, reach, seed; };
    uint read(uint ticket) { return cells.items[40 * ticket + 39 - gl_LocalInvocationIndex]; }
    void main() {
        uint own = gs_ticket();
        bool has_left = own % width >= reach, has_above = own >= width;
        if (!cells_wait(own, uint(has_left) + uint(has_above))) return;
        uint value = seed + gl_LocalInvocationIndex;
        if (has_left) value += 3 * read(own - reach);
        if (has_above) value += 5 * read(own - width);
        cells.items[40 * own + gl_LocalInvocationIndex] = value;
        if (own % width + reach < width) cells_set(own + reach);
        if (own + width < gs_tickets()) cells_set(own + width);
    }";

fn check_wavefronts(device: &Device, stream: &Stream) -> Outcome {
    let kernel = device.kernel(glsl(WAVEFRONT))?;
    let mut shapes = vec![(1, 1, 1), (scaled(device, 100, 5000), 1, 1), (13, 11, 1)];
    if device.info().progress == Progress::Fair {
        // More than an axis of a dispatch need hold. Software threads are slow to wait for each other.
        shapes.push((1001, 67, scaled(device, 500, 1)));
    }
    for (width, height, reach) in shapes {
        let tickets = width * height;
        let mut flag = stream.flag::<u32>(40 * tickets, tickets)?;
        for seed in [1u32, 2] {
            stream.launch(
                &kernel,
                Grid::groups(tickets),
                (&mut flag, width as u32, reach as u32, seed),
            )?;
            let mut expected = Vec::<u32>::new();
            for (own, lane) in (0..40 * tickets).map(|at| (at / 40, at % 40)) {
                let read = |exists, back: usize| {
                    if exists { expected[40 * (own - back) + 39 - lane] } else { 0 }
                };
                let (left, above) = (read(own % width >= reach, reach), read(own >= width, width));
                expected.push(
                    (seed + lane as u32)
                        .wrapping_add(left.wrapping_mul(3))
                        .wrapping_add(above.wrapping_mul(5)),
                );
            }
            assert_same(&stream.download(flag.payload())?, &expected, (width, height, seed));
        }
    }
    Ok(())
}

#[test]
fn tickets_wait_for_lower_ones_in_chains_and_wavefronts() -> Outcome {
    on_device(check_wavefronts)
}

#[test]
fn without_a_promise_of_progress_tickets_take_turns() -> Outcome {
    on_own_device(DeviceOptions::without_progress, check_wavefronts)
}

#[test]
fn a_kernel_with_tickets_may_not_read_the_launchs_ids() {
    for id in ["gl_WorkGroupID", "gl_GlobalInvocationID", "gl_NumWorkGroups"] {
        let body = format!(
            "#include <gridsync/ticket.glsl>\nshared uint s;\nvoid main() {{ s = {id}.x; }}"
        );
        assert_error(Shader::compile(glsl(&body)), &[id, "gs_ticket()"]);
    }
}

/// Runs a test where consumers are ordered after their producers, and then where they need not be.
fn ordered_and_overlapping(test: impl Fn(&mut Pipeline) -> Outcome) -> Outcome {
    let on = |device: &Device, _: &Stream| test(&mut Pipeline::new(device)?);
    on_own_device(std::convert::identity, on)?;
    on_unvalidated_device(on)
}

const PARTS: u32 = 3;
const MOST_MESSAGES: usize = 1000;

/// How one message is sent.
#[derive(Clone, Copy, Default)]
struct Sending {
    /// The flag that the first stage sets. There are two, and others wait for flag 0.
    flag: u32,
    /// In hundredths of the budget for a wait.
    dawdle: u32,
    is_late: bool,
    is_relayed: bool,
    /// How many more times than once the last stage reads it.
    rereads: u32,
}

/// The three forms of `stage.comp`, each with a stream.
struct Pipeline {
    kernels: [Kernel; 3],
    streams: [Stream; 3],
    flags: [Flag<u32>; 2],
    totals: Buffer<u32>,
    expected: Vec<u32>,
}

impl Pipeline {
    fn new(device: &Device) -> Result<Self> {
        let kernel = |stage| {
            device.kernel(
                Source::glsl(include_str!("shaders/stage.comp")).named(stage).define(stage, ""),
            )
        };
        let streams = [device.stream()?, device.stream()?, device.stream()?];
        let flag = || streams[0].flag(128 * PARTS as usize, 2);
        Ok(Self {
            kernels: [kernel("FIRST")?, kernel("MIDDLE")?, kernel("LAST")?],
            flags: [flag()?, flag()?],
            totals: streams[2].zeros(MOST_MESSAGES)?,
            expected: Vec::new(),
            streams,
        })
    }

    fn device(&self) -> &Device {
        self.streams[0].device()
    }

    fn send(&mut self, how: Sending) -> Result<()> {
        let Self { kernels: [first, middle, last], streams, flags, totals, expected } = self;
        let (message, grid) = (expected.len() as u32, Grid::groups(PARTS as usize));
        let [(producer, mut consumer), (relay, relayed)] = flags.each_mut().map(Flag::arm);
        streams[0].launch(first, grid, (producer, message, PARTS, how.flag, how.dawdle))?;
        if how.is_late {
            streams[0].flush()?;
            std::thread::sleep(Duration::from_millis(1));
        }
        if how.is_relayed {
            streams[1].launch(middle, grid, (consumer, relay, message, PARTS, 0u32, 0u32))?;
            consumer = relayed;
        }
        let readers = Grid::groups(((1 + how.rereads) * PARTS) as usize);
        streams[2].launch(last, readers, (consumer, totals, message, PARTS, 0u32, 0u32))?;

        let sum: u32 = (0..128 * PARTS).map(|at| 1000 * message + at).sum();
        expected.push(sum.wrapping_mul(if how.is_relayed { 3 } else { 1 } * (1 + how.rereads)));
        Ok(())
    }

    /// Checks the messages sent so far, and forgets them.
    fn check(&mut self) -> Outcome {
        let totals = self.streams[2].download(self.totals.slice(..self.expected.len())?)?;
        assert_same(&totals, &self.expected, "the totals of messages");
        self.streams.iter().try_for_each(Stream::synchronize)?;
        Ok(self.forget()?)
    }

    fn forget(&mut self) -> Result<()> {
        self.expected.clear();
        self.streams[2].fill(&mut self.totals, 0)
    }
}

#[test]
fn messages_cross_streams_promptly_or_late_through_two_stages_or_three() -> Outcome {
    ordered_and_overlapping(|pipeline| {
        for (is_late, is_relayed) in [(false, false), (true, false), (false, true), (true, true)] {
            for _ in 0..scaled(pipeline.device(), 20, MOST_MESSAGES / if is_late { 10 } else { 1 })
            {
                pipeline.send(Sending { is_late, is_relayed, ..Sending::default() })?;
            }
            pipeline.check()?;
        }
        Ok(())
    })
}

#[test]
fn a_slow_producer_is_waited_for_and_a_vast_consumer_does_not_starve_it() -> Outcome {
    ordered_and_overlapping(|pipeline| {
        pipeline.send(Sending { dawdle: 20, ..Sending::default() })?;
        let (messages, rereads) = scaled(pipeline.device(), (2, 20), (20, 5000));
        for message in 0..messages {
            // Each producer is held back by the consumer before, so its own is ready to start as soon.
            pipeline.send(Sending {
                rereads,
                is_relayed: message % 2 == 1,
                ..Sending::default()
            })?;
        }
        pipeline.check()
    })
}

#[test]
fn a_flag_that_is_not_set_fails_its_consumer_and_can_be_used_again() -> Outcome {
    ordered_and_overlapping(|pipeline| {
        let start = std::time::Instant::now();
        pipeline.send(Sending { flag: 1, ..Sending::default() })?;
        assert_fails(&pipeline.streams[2], &["LAST timed out", "a flag that was not set"]);
        eprintln!("the unset flag was reported after {:?}", start.elapsed());
        assert_eq!(pipeline.streams[0].recover()?, None);

        pipeline.send(Sending { flag: 2, ..Sending::default() })?;
        // A consumer that had already started can only time out.
        let error = pipeline.streams[2].recover()?;
        assert_matches!(error, Some(Error::PatternMisuse { .. } | Error::WaitTimedOut { .. }));
        assert_fails(&pipeline.streams[0], &["FIRST misused", "a flag number beyond"]);

        pipeline.forget()?;
        pipeline.send(Sending::default())?;
        pipeline.check()
    })
}

#[test]
fn halves_must_be_the_right_ones_in_the_right_order() -> Outcome {
    on_device(|device, stream| {
        let Pipeline { kernels: [first, _, last], flags: [flag, _], totals, .. } =
            &mut Pipeline::new(device)?;
        let grid = Grid::groups(PARTS as usize);
        let produce = |half: Arg<'_>| stream.launch(first, grid, (half, 0u32, PARTS, 0u32, 0u32));
        let mut consume = |half: Arg<'_>, number: u32| {
            stream.launch(last, grid, (half, &mut *totals, 0u32, PARTS, number, 0u32))
        };
        assert_error(
            consume((&mut *flag).into(), 0),
            &["must be the consumer half", "a whole flag"],
        );
        assert_error(
            consume(flag.arm().0.into(), 0),
            &["must be the consumer half", "the producer half"],
        );
        assert_error(produce(flag.arm().1.into()), &["its producer half", "is the consumer half"]);
        assert_error(produce(flag.payload_mut().into()), &["its producer half", "is a buffer"]);
        // An earlier use's producer does not count for a later one.
        for _ in 0..2 {
            let (producer, consumer) = flag.arm();
            let too_soon =
                Error::ConsumerFirst { kernel: "LAST".into(), parameter: "inbox".into() };
            assert_eq!(consume(consumer.into(), 0), Err(too_soon));
            produce(producer.into())?;
            consume(consumer.into(), 2)?;
            assert_fails(stream, &["LAST misused", "a flag number beyond"]);
        }
        assert_error(stream.flag::<u32>(usize::MAX, 1), &["length", "over the limit"]);
        assert_error(stream.flag::<u32>(1, usize::MAX), &["number of flags", "over the limit"]);
        Ok(())
    })
}

/// The consumer echoes the message to an address. The producer listens there for a tenth of a wait's
/// budget, and leaves what it heard in the payload.
const ECHO: &str = "
    #extension GL_EXT_buffer_reference : require
    #extension GL_EXT_buffer_reference_uvec2 : require
    #include <gridsync/flag.glsl>
    layout(buffer_reference) buffer Echo { uint word; };
    layout(push_constant) uniform P { uvec2 address; uint message; };
    #ifdef PRODUCER
    GS_PRODUCER_FLAG(0, uint, box)
    void main() {
        box.items[0] = message;
        box_set(0);
        uint heard = 0;
        for (uint poll = 0; poll < gs_patience() / 10 && heard != message; poll++) {
            heard = atomicLoad(Echo(address).word, GS_RELAXED);
        }
        box.items[1] = heard;
    }
    #else
    GS_CONSUMER_FLAG(0, uint, box)
    void main() {
        if (box_wait(0, 1)) atomicStore(Echo(address).word, box.items[0], GS_RELAXED);
    }
    #endif";

/// Vulkan does not promise that two queues overlap, so that half of this may try a few devices.
#[test]
fn a_consumer_reads_before_its_producer_ends() -> Outcome {
    for _ in 0..4 {
        let mut late_overlapped = true;
        check_overlap(&mut late_overlapped)?;
        if late_overlapped {
            return Ok(());
        }
    }
    anyhow::bail!("a late consumer never overlapped its producer")
}

/// Clears `late_overlapped` if a consumer on another queue should have overlapped its producer, and did not.
fn check_overlap(late_overlapped: &mut bool) -> Outcome {
    on_unvalidated_device(|device, sender| {
        let kernel = |role| {
            // SAFETY: indices are within the payload. The echo is not declared, since that would order
            // the two launches, but both use only atomics on it, and the host waits for them to end.
            let source = unsafe { glsl(ECHO).define(role, "").unchecked() };
            kernel_needing(device, &[Feature::Pointers], source)
        };
        let (Some(produce), Some(consume)) = (kernel("PRODUCER")?, kernel("CONSUMER")?) else {
            return Ok(());
        };
        let (receiver, mut flag, echo) =
            (device.stream()?, sender.flag::<u32>(2, 1)?, sender.zeros::<u32>(1)?);
        let address: [u32; 2] = bytemuck::cast(echo.view().address().unwrap());
        sender.synchronize()?;
        let mut message = 0u32;
        let mut overlaps = |is_late| -> Result<bool> {
            message += 1;
            let (producer, consumer) = flag.arm();
            sender.launch(&produce, Grid::groups(1), (producer, address, message))?;
            if is_late {
                sender.flush()?;
                std::thread::sleep(Duration::from_millis(2));
            }
            receiver.launch(&consume, Grid::groups(1), (consumer, address, message))?;
            receiver.synchronize()?;
            sender.synchronize()?;
            assert_eq!(receiver.download(&echo)?, [message]);
            Ok(sender.download(flag.payload())?[1] == message)
        };
        let can_overlap = device.info().progress == Progress::Fair && !is_software(device);
        for is_late in [false, true] {
            // A busy host may launch the consumer too late, now and then.
            let seen = (0..scaled(device, 1, 10))
                .map(|_| overlaps(is_late))
                .collect::<Result<Vec<_>>>()?;
            if can_overlap && is_late {
                // Whether one submission overlaps the next on a single queue is the driver's choice.
                *late_overlapped =
                    seen.contains(&true) || !device.info().has(Feature::SeveralQueues);
            } else {
                assert_eq!(seen.contains(&true), can_overlap, "late: {is_late}");
            }
        }
        Ok(())
    })
}
