//! An error on the device sticks to its stream and to whatever depends on it.

use std::assert_matches;

use gridsync::*;

use crate::harness::*;

/// Queues a launch that writes `output` and fails.
fn fail(stream: &Stream, output: ViewMut<'_, u32>) -> Result<()> {
    let kernel = stream.device().kernel(glsl(
        "#include <gridsync/append.glsl>
         GS_LIST(0, uint, list)
         layout(binding = 1) buffer Out { uint written[]; };
         void main() { written[0] = 13; list_append(1); }",
    ))?;
    stream.launch(&kernel, Grid::groups(1), (&mut stream.append_list::<u32>(0)?, output))
}

#[track_caller]
fn assert_failed<T>(result: Result<T>) {
    assert_error(result, &["overflowed"]);
}

#[test]
fn a_failure_sticks_until_the_stream_recovers() -> Outcome {
    on_device(|_, stream| {
        let (mut output, untouched) =
            (stream.zeros::<u32>(1)?, stream.upload(&vec![5u32; 1 << 20])?);
        let before = stream.record()?;
        fail(stream, output.view_mut())?;
        let after = stream.record()?;
        assert_failed(stream.download(&untouched));
        assert_failed(stream.download(&output));
        assert_failed(stream.synchronize());
        assert_failed(stream.fill(&mut output, 1));
        assert_failed(after.synchronize());
        assert_failed(after.is_complete());
        before.synchronize()?;

        assert_matches!(stream.recover()?, Some(Error::ListOverflow { .. }));
        assert_eq!(stream.recover()?, None);
        assert_eq!(stream.download(&output)?, [13]);
        Ok(())
    })
}

#[test]
fn a_failure_spreads_through_data_and_events_whenever_it_is_found() -> Outcome {
    on_device(|device, clean| {
        for found_first in [false, true] {
            let [source, by_data, at_second_hand, by_event] =
                [(); 4].map(|()| device.stream().unwrap());
            let (mut output, mut copy, mut host) =
                (clean.zeros::<u32>(128)?, clean.zeros::<u32>(64)?, device.pinned::<u32>(64)?);
            let gate = Gate::close(&source)?;
            fail(&source, output.slice_mut(..64)?)?;
            let gate = if found_first {
                drop(gate);
                assert_failed(source.synchronize());
                None
            } else {
                Some(gate)
            };
            by_data.copy(output.slice(..64)?, &mut copy)?;
            at_second_hand.copy(&copy, &mut host)?;
            by_event.wait(&source.record()?)?;
            drop((gate, source));

            assert_failed(host.read());
            [by_data, at_second_hand, by_event]
                .iter()
                .for_each(|stream| assert_failed(stream.synchronize()));
            assert_eq!(clean.download(output.slice(64..)?)?, [0; 64]);
            clean.fill(&mut output, 2)?;
            assert_eq!(clean.download(&output)?, [2; 128]);
        }
        Ok(())
    })
}

#[test]
fn a_new_buffer_does_not_inherit_a_failure_with_its_memory() -> Outcome {
    on_own_device(std::convert::identity, |device, clean| {
        let failed = device.stream()?;
        fail(&failed, failed.zeros::<u32>(1)?.view_mut())?;
        assert_failed(failed.synchronize());
        let buffers = (0..4).map(|_| clean.upload(&[1u32])).collect::<Result<Vec<_>>>()?;
        buffers.iter().try_for_each(|buffer| {
            clean.reduce_to_host(Reduce::Sum, buffer).map(|sum| assert_eq!(sum, 1))
        })?;
        Ok(())
    })
}
