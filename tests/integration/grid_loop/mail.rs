//! Mailboxes.

use super::*;

const LANES: usize = 48;
const PHASES: u32 = 3;

/// Every invocation holds two words, and mixes in those of a tile that changes with each phase.
const GOSSIP: &str = "
    #define GS_PHASES 3
    #define GS_MAILBOX_WORDS 96
    #include <gridsync/grid_loop.glsl>
    layout(local_size_x = 48) in;
    layout(binding = 0) buffer Pairs { uvec2 pairs[]; };
    uint lane = gl_LocalInvocationIndex;
    uvec2 held;
    #ifdef DOUBLES
    void send() { gs_send(2 * lane, packDouble2x32(held)); }
    uvec2 receive(uint tile, uint word) { return unpackDouble2x32(gs_receive_double(tile, word)); }
    #else
    void send() { gs_send(2 * lane, held.x); gs_send(2 * lane + 1, int(held.y)); }
    uvec2 receive(uint tile, uint word) {
        uvec2 pair;
        do {
            for (uint i = 0; i < 2; i++) pair[i] = gs_peek(tile, word + i);
        } while (gs_mail_is_late());
        return pair;
    }
    #endif
    void gs_begin() { held = pairs[48 * gs_tile() + lane]; send(); }
    void gs_phase(uint phase) {
        uint sender = (7 * gs_tile() + 5 * lane + gs_step() % 16 + phase) % (gs_tiles() + 1);
        held = held * 33 + receive(sender == gs_tiles() ? GS_NO_TILE : sender, 2 * (47 - lane)) + phase;
        send();
    }
    void gs_end() { pairs[48 * gs_tile() + lane] = receive(gs_tile(), 2 * lane); }";

fn gossip_on_host(pairs: &[[u32; 2]], step: u64, phase: u32) -> Vec<[u32; 2]> {
    let tiles = pairs.len() / LANES;
    let mix = |at: usize| {
        let (tile, lane) = (at / LANES, at % LANES);
        let sender = (7 * tile + 5 * lane + (step % 16) as usize + phase as usize) % (tiles + 1);
        let heard = pairs.get(LANES * sender + LANES - 1 - lane).unwrap_or(&[0; 2]);
        [0, 1].map(|i| pairs[at][i].wrapping_mul(33).wrapping_add(heard[i]).wrapping_add(phase))
    };
    (0..pairs.len()).map(mix).collect()
}

fn check_gossip(stream: &Stream, kernel: &Kernel) -> Outcome {
    let steps = scaled(stream.device(), 10, 500);
    // The count of phases wraps half-way through the second, and that of steps through the third.
    for (tiles, middle) in [(1, steps), (2, (1 << 32) / 3), (133, 1 << 32)] {
        let (start, first) = (random(3, LANES * tiles), middle - steps / 2);
        let turns =
            (first..first + steps).flat_map(|step| (0..PHASES).map(move |phase| (step, phase)));
        let expected =
            turns.fold(start.clone(), |pairs, (step, phase)| gossip_on_host(&pairs, step, phase));
        for strategy in strategies(stream.device(), tiles) {
            let (mut gossip, mut pairs) =
                (new_loop(stream, kernel, tiles, strategy)?, stream.upload(&start)?);
            gossip.restart_at(first);
            stream.run_loop(&mut gossip, steps, &mut pairs)?;
            assert_same(&stream.download(&pairs)?, &expected, (tiles, strategy));
        }
    }
    Ok(())
}

#[test]
fn many_words_come_from_any_tile_in_each_of_several_phases() -> Outcome {
    on_device(|device, stream| check_gossip(stream, &device.kernel(glsl(GOSSIP))?))
}

#[test]
fn a_double_takes_two_words() -> Outcome {
    on_device(|device, stream| {
        kernel_needing(device, &[Feature::Float64], glsl(GOSSIP).define("DOUBLES", ""))?
            .map_or(Ok(()), |kernel| check_gossip(stream, &kernel))
    })
}

#[test]
fn an_old_word_is_not_taken_for_a_new_one_with_the_same_tag() -> Outcome {
    const PERIOD: u64 = 1 << 16;
    on_own_device(std::convert::identity, |device, stream| {
        // The word is wanted once in each period, but sent only in the first `sends`.
        let kernel = device.kernel(glsl(
            "#define GS_MAILBOX_WORDS 1
             #include <gridsync/grid_loop.glsl>
             layout(binding = 0) buffer Heard { uint heard[]; };
             layout(push_constant) uniform P { uint sends; };
             uint sum;
             void gs_begin() { sum = 0; }
             void gs_phase(uint phase) {
                 uint period = gs_step() >> 16, within = gs_step() & 0xffff;
                 if (within == 0 && period < sends) gs_send(0, period + 1);
                 if (within == 1) sum += gs_receive((gs_tile() + 1) % gs_tiles(), 0);
             }
             void gs_end() { heard[gs_tile()] = sum; }",
        ))?;
        let tiles = scaled(device, 1, 2);
        let mut heard = stream.zeros::<u32>(tiles)?;
        let mut strategies = vec![quickest(device, tiles)];
        strategies.extend(scaled(device, None, Some(Some(Strategy::Split))));
        for strategy in strategies {
            let sends: u32 =
                if strategy == Some(Strategy::Resident) { 4 } else { scaled(device, 1, 2) };
            let mut rare = new_loop(stream, &kernel, tiles, strategy)?;
            stream.run_loop(&mut rare, u64::from(sends) * PERIOD, (&mut heard, sends))?;
            assert_eq!(stream.download(&heard)?, vec![(1..=sends).sum::<u32>(); tiles]);
            stream.run_loop(&mut rare, 2, (&mut heard, sends))?;
            assert_fails(stream, &["not sent in the phase before"]);
        }
        Ok(())
    })
}
