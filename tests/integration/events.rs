//! Events, waiting, and work that starts by itself.

use std::time::{Duration, Instant};

use gridsync::*;

use crate::harness::*;

#[test]
fn an_event_orders_streams_that_share_no_buffer() -> Outcome {
    on_device(|device, first| {
        let (second, bystander, add) = (device.stream()?, device.stream()?, add_kernel(device)?);
        let [mut a, mut b, mut c] = [(); 3].map(|()| bystander.zeros::<u32>(1).unwrap());
        bystander.synchronize()?;
        let before_gate = first.record()?;
        let gate = Gate::close(first)?;
        first.launch(&add, Grid::threads(1), (&mut a, 1u32))?;
        let event = first.record()?;
        second.wait(&event)?;
        second.launch(&add, Grid::threads(1), (&mut b, 2u32))?;
        bystander.wait(&before_gate)?;
        bystander.launch(&add, Grid::threads(1), (&mut c, 3u32))?;

        assert_eq!(bystander.download(&c)?, [3]);
        assert!(before_gate.is_complete()? && !event.is_complete()?);
        assert_eq!(event.synchronize_timeout(Duration::from_millis(5))?, Waited::TimedOut);
        assert_eq!(second.synchronize_timeout(Duration::from_millis(5))?, Waited::TimedOut);
        drop(gate);
        assert_eq!(second.synchronize_timeout(Duration::MAX)?, Waited::Finished);
        assert!(event.is_complete()?);
        assert_eq!([second.download(&a)?, second.download(&b)?], [[1], [2]]);
        Ok(())
    })
}

#[test]
fn an_event_orders_memory_that_the_scheduler_cannot_see() -> Outcome {
    on_device(|device, first| {
        let source = glsl(
            "#extension GL_EXT_buffer_reference_uvec2 : require
             #extension GL_EXT_buffer_reference : require
             layout(local_size_x = 64) in;
             layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint at[]; };
             layout(push_constant) uniform P { uvec2 address; uint turns; };
             void main() {
                 uint x = Words(address).at[gl_GlobalInvocationID.x];
                 for (uint i = 0; i < turns; i++) x = x * 5 + (x >> 9) + 1;
                 Words(address).at[gl_GlobalInvocationID.x] = x;
             }",
        );
        // SAFETY: the buffer outlives the launches, covers their grid, and events order every use of it.
        let Some(kernel) =
            kernel_needing(device, &[Feature::Pointers], unsafe { source.unchecked() })?
        else {
            return Ok(());
        };
        let (second, values, mut busywork) =
            (device.stream()?, first.zeros::<u32>(256)?, first.zeros::<u32>(1 << 18)?);
        let address: [u32; 2] = bytemuck::cast(values.view().address().unwrap());
        for (turn, [from, to]) in
            [[first, &second], [&second, first]].into_iter().cycle().take(100).enumerate()
        {
            // Work of its own keeps a stream on its own queue, so both kinds of hand-over are tried.
            if turn % 3 == 0 {
                to.fill(&mut busywork, 1)?;
            }
            to.wait(&from.record()?)?;
            to.launch(&kernel, Grid::threads(256), (address, 2000u32))?;
        }
        first.wait(&second.record()?)?;
        first.synchronize()?;
        let mut copy = first.zeros(256)?;
        first.copy(&values, &mut copy)?;
        let expected =
            (0..200_000).fold(0u32, |x, _| x.wrapping_mul(5).wrapping_add(x >> 9).wrapping_add(1));
        assert_eq!(first.download(&copy)?, [expected; 256]);
        Ok(())
    })
}

#[test]
fn timed_events_lie_within_the_hosts_own_measurement() -> Outcome {
    on_device(|_, stream| {
        let mut buffer = stream.zeros::<u32>(1 << 20)?;
        let host_start = Instant::now();
        let start = stream.record_timed()?;
        let mut marks = Vec::new();
        // More than a page of timestamps.
        for value in 0..300 {
            stream.fill(buffer.slice_mut(..if value == 0 { 1 << 20 } else { 4 })?, value)?;
            marks.push(stream.record_timed()?);
        }
        let times =
            marks.iter().map(|mark| mark.elapsed_since(&start)).collect::<Result<Vec<_>>>()?;
        assert!(
            times.is_sorted() && times[0] > Duration::ZERO && times[299] <= host_start.elapsed(),
            "{times:?}"
        );
        assert_eq!(start.elapsed_since(&marks[0])?, Duration::ZERO);
        assert_error(stream.record()?.elapsed_since(&start), &["record_timed"]);
        Ok(())
    })
}

#[test]
fn a_launch_starts_with_no_flush_or_wait() -> Outcome {
    on_own_device(std::convert::identity, |device, stream| {
        let (add, mut flag) = (add_kernel(device)?, device.pinned::<u32>(1)?);
        // The second round finds the device's thread asleep.
        for round in 1..=2 {
            let watched = flag.write()?.as_mut_ptr();
            stream.launch(&add, Grid::threads(1), (&mut flag, 1u32))?;
            let start = Instant::now();
            // SAFETY: the buffer is alive. Any call that could observe the launch would also submit it.
            while unsafe { watched.read_volatile() } != round {
                assert!(start.elapsed() < PATIENCE, "the launch never started");
                std::thread::yield_now();
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(())
    })
}

#[test]
fn a_chain_longer_than_the_backlog_counts_right() -> Outcome {
    on_device(|device, stream| {
        let (add, mut count) = (add_kernel(device)?, stream.zeros::<u32>(1)?);
        (0..20_000).try_for_each(|_| stream.launch(&add, Grid::threads(1), (&mut count, 1u32)))?;
        assert_eq!(stream.download(&count)?, [20_000]);
        Ok(())
    })
}

#[test]
fn a_time_limit_holds_however_full_or_often_polled_the_stream_is() -> Outcome {
    on_device(|_, stream| {
        let gate = Gate::close(stream)?;
        let poll = || {
            stream
                .synchronize_timeout(Duration::ZERO)
                .map(|waited| assert_eq!(waited, Waited::TimedOut))
        };
        (0..20_000).try_for_each(|_| poll())?;
        // With the callback and the polls' one marker, these fill the backlog.
        (0..16_382).try_for_each(|_| stream.record().map(drop))?;
        poll()?;
        drop(gate);
        Ok(())
    })
}
