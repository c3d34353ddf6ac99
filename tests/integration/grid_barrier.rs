//! The grid barrier, and the budget on its waits.

use std::assert_matches;

use gridsync::*;

use crate::harness::*;

/// In each round every invocation writes a cell, meets the others, and checks the next workgroup's.
/// Workgroup `odd_one` dawdles before its first write, and skips its last `skipped` barriers.
const RELAY: &str = "
    #include <gridsync/grid_sync.glsl>
    layout(local_size_x_id = 0) in;
    layout(binding = 0) buffer Tally { uint members, finished, stale, noise; };
    layout(binding = 1) buffer Cells { uint cells[]; };
    layout(push_constant) uniform P { uint rounds, odd_one, dawdle, skipped; };
    void main() {
        if (!gs_grid_join()) return;
        uint thread = gl_LocalInvocationIndex, len = gs_grid_size() * gl_WorkGroupSize.x;
        uint own = gs_grid_rank() * gl_WorkGroupSize.x + thread, neighbour = (own + gl_WorkGroupSize.x + 1) % len;
        bool is_odd_one = gs_grid_rank() == odd_one;
        if (own == 0) members = gs_grid_size();
        if (is_odd_one && thread == 0) {
            for (uint poll = 0; poll < gs_patience() / 100 * dawdle; poll++) {
                if (atomicLoad(noise, GS_RELAXED) != 0) break;
            }
        }
        barrier();
        for (uint round = 1; round <= rounds - (is_odd_one ? skipped : 0); round++) {
            cells[round % 2 * len + own] = round;
            if (!gs_grid_sync()) return;
            if (cells[round % 2 * len + neighbour] != round) atomicAdd(stale, 1);
        }
        if (thread == 0) atomicAdd(finished, 1);
    }";

const MOST: usize = 1024;

struct Relay {
    kernel: Kernel,
    tally: Buffer<u32>,
    cells: Buffer<u32>,
}

impl Relay {
    fn new(stream: &Stream, threads: u32) -> Result<Self> {
        let threads = threads.min(stream.device().info().limits.workgroup_size[0]);
        let kernel = stream.device().kernel(glsl(RELAY).named("relay").specialise(0, threads))?;
        Ok(Self {
            kernel,
            tally: stream.zeros(4)?,
            cells: stream.zeros(2 * MOST * threads as usize)?,
        })
    }

    /// `dawdle` is in hundredths of the budget for a wait.
    fn launch(
        &mut self,
        stream: &Stream,
        grid: Grid,
        rounds: u32,
        [dawdle, skipped]: [u32; 2],
    ) -> Result<()> {
        stream.fill(&mut self.tally, 0)?;
        stream.launch(
            &self.kernel,
            grid,
            (&mut self.tally, &mut self.cells, rounds, 1u32, dawdle, skipped),
        )
    }

    /// Checks that every member finished and saw nothing stale, and returns how many there were.
    fn members(&self, stream: &Stream) -> Result<usize> {
        let tally = stream.download(&self.tally)?;
        assert!(
            tally[0] > 0 && tally[1..] == [tally[0], 0, 0],
            "members, finished, stale and noise: {tally:?}"
        );
        Ok(tally[0] as usize)
    }
}

/// On a GPU, enough for the barrier's word to wrap.
fn rounds(device: &Device) -> u32 {
    if device.info().kind == DeviceKind::Software { 50 } else { 10_000 }
}

/// Demands two workgroups and checks the outcome. False if they could not run at once, which is
/// always so without a promise of progress, and on a software driver depends on its threads.
fn check_pair(
    stream: &Stream,
    relay: &mut Relay,
    oddities: [u32; 2],
    expected: Option<Error>,
) -> Result<bool> {
    let refusal = relay.launch(stream, Grid::exactly_resident(2), 3, oddities).err();
    let (outcome, info) = (refusal.or(stream.recover()?), stream.device().info());
    if outcome == Some(Error::NotResident { kernel: "relay".into(), demanded: 2, resident: 1 }) {
        assert!(info.progress == Progress::None || info.kind == DeviceKind::Software);
        return Ok(false);
    }
    assert_eq!(outcome, expected);
    if outcome.is_none() {
        assert_eq!(relay.members(stream)?, 2);
    }
    Ok(true)
}

#[test]
fn however_many_are_asked_for_those_that_join_all_see_each_other() -> Outcome {
    on_own_device(std::convert::identity, |device, stream| {
        for (threads, most) in [(1, 1), (32, 2), (256, 133), (1024, 512), (64, MOST)] {
            let mut relay = Relay::new(stream, threads)?;
            // The second launch takes the slot that the first left.
            for _ in 0..2 {
                relay.launch(stream, Grid::resident(most), rounds(device), [0, 0])?;
                assert!(relay.members(stream)? <= most);
            }
        }
        Ok(())
    })
}

#[test]
fn launches_on_several_streams_share_the_device() -> Outcome {
    on_device(|device, _| {
        let streams = [(); 4].map(|()| device.stream().unwrap());
        let mut relays =
            streams.iter().map(|stream| Relay::new(stream, 1024)).collect::<Result<Vec<_>>>()?;
        for _ in 0..3 {
            for (stream, relay) in streams.iter().zip(&mut relays) {
                relay.launch(stream, Grid::resident(200), rounds(device) / 10, [0, 0])?;
            }
            streams
                .iter()
                .zip(&relays)
                .try_for_each(|(stream, relay)| relay.members(stream).map(drop))?;
        }
        Ok(())
    })
}

#[test]
fn without_a_promise_of_progress_one_workgroup_does_it_all() -> Outcome {
    on_own_device(DeviceOptions::without_progress, |_, stream| {
        let mut relay = Relay::new(stream, 64)?;
        assert!(!check_pair(stream, &mut relay, [0, 0], None)?);
        relay.launch(stream, Grid::resident(usize::MAX), 100, [0, 0])?;
        assert_eq!(relay.members(stream)?, 1);
        Ok(())
    })
}

#[test]
fn a_slow_workgroup_is_waited_for_and_a_missing_one_is_an_error() -> Outcome {
    on_own_device(std::convert::identity, |_, stream| {
        let mut relay = Relay::new(stream, 32)?;
        let waiting_for = "the others at the grid barrier";
        let timed_out = Error::WaitTimedOut { kernel: "relay".into(), workgroup: 0, waiting_for };
        check_pair(stream, &mut relay, [10, 0], None)?;
        check_pair(stream, &mut relay, [0, 1], Some(timed_out))?;
        check_pair(stream, &mut relay, [0, 0], None)?;
        Ok(())
    })
}

#[test]
fn demanding_too_many_fails_before_any_data_is_touched() -> Outcome {
    on_own_device(std::convert::identity, |_, stream| {
        let mut relay = Relay::new(stream, 1024)?;
        let launched = relay.launch(stream, Grid::exactly_resident(60_000), 1, [0, 0]);
        let error = launched.err().or(stream.recover()?).unwrap();
        assert_matches!(error, Error::NotResident { demanded: 60_000, resident: 1..60_000, .. });
        assert_eq!(stream.download(&relay.tally)?, [0; 4]);
        assert_eq!(stream.reduce_to_host(Reduce::Max, &relay.cells)?, 0);

        relay.launch(stream, Grid::resident(4), 3, [0, 0])?;
        Ok(relay.members(stream).map(drop)?)
    })
}

#[test]
fn misuse_is_named() -> Outcome {
    on_device(|device, stream| {
        let kernel = |body: &str| {
            device.kernel(glsl(&format!(
                "#include <gridsync/grid_sync.glsl>\nshared uint s;\nvoid main() {{ {body} }}"
            )))
        };
        for id in ["gl_WorkGroupID", "gl_GlobalInvocationID", "gl_NumWorkGroups"] {
            assert_error(
                kernel(&format!("if (gs_grid_join()) s = {id}.x;")),
                &[id, "gs_grid_rank()"],
            );
        }
        let unjoined = kernel("gs_grid_sync();")?;
        assert_error(stream.launch(&unjoined, Grid::groups(2), ()), &["Grid::resident"]);
        assert_error(
            stream.launch(&device.kernel(glsl("void main() {}"))?, Grid::resident(2), ()),
            &["no grid barrier"],
        );
        stream.launch(&unjoined, Grid::resident(0), ())?;
        assert_eq!(stream.recover()?, None);
        for body in [
            "gs_grid_sync();",
            "for (uint i = gs_grid_rank(); i < 16; i += gs_grid_size()) s = i;",
            "if (gs_grid_join() && gs_grid_sync() && gs_grid_join()) s = 1;",
        ] {
            stream.launch(&kernel(body)?, Grid::resident(2), ())?;
            assert_error::<()>(Err(stream.recover()?.unwrap()), &["must call gs_grid_join() once"]);
        }
        Ok(())
    })
}

#[test]
fn striding_by_the_grid_covers_every_tile_at_any_workgroup_size() -> Outcome {
    on_device(|device, stream| {
        let source = glsl(
            "#include <gridsync/grid_sync.glsl>
             layout(local_size_x_id = 0) in;
             layout(binding = 0) buffer Visits { uint visits[]; };
             void main() {
                 if (!gs_grid_join()) return;
                 for (uint tile = gs_grid_rank(); tile < visits.length(); tile += gs_grid_size()) {
                     atomicAdd(visits[tile], 1);
                 }
             }",
        );
        for threads in [1, 12, 100] {
            let (kernel, mut visits) =
                (device.kernel(source.clone().specialise(0, threads))?, stream.zeros::<u32>(1000)?);
            stream.launch(&kernel, Grid::resident(300), &mut visits)?;
            assert_eq!(stream.download(&visits)?, [threads; 1000]);
        }
        Ok(())
    })
}
