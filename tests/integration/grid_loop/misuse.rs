//! Mistakes in a loop's kernel or its use are named, and leave the device usable.

use super::*;

/// Passes a count round the tiles. From step 3 on, it makes the mistake with the number that it is given.
const CARELESS: &str = "
    #define GS_PHASES 2
    #define GS_MAILBOX_WORDS 2
    #define GS_EXCHANGES GS_SUM(uint, total, 1) GS_ONCE(total)
    #define GS_STOP_WHEN is_done
    #include <gridsync/grid_loop.glsl>
    layout(binding = 0) buffer Result { uint result; };
    layout(push_constant) uniform P { uint mistake; };
    bool errs(uint number) { return mistake == number && gs_step() >= 3; }
    bool is_done() { return errs(1) && gs_tile() == 0; }
    void gs_begin() { gs_send(0, 0u); }
    void gs_phase(uint phase) {
        uint count = gs_receive(errs(2) ? gs_tiles() : (gs_tile() + 1) % gs_tiles(), errs(3) ? 2 : errs(4) ? 1 : 0) + 1;
        gs_send(0, count);
        if (errs(5)) gs_send(2, count);
        if (phase == 1 && !errs(11)) gs_contribute_once(total, count);
        if (errs(6) && phase == 0) gs_contribute(total, count);
        if (errs(7) && phase == 1) gs_contribute(total, count);
        if (errs(8) && phase == 1) gs_contribute_once(total, count);
        if (errs(12)) gs_receive(gs_tile() + 0 * gs_peek(gs_tile(), 0), 0);
        if (errs(9)) gs_peek(gs_tile(), 0);
    }
    void gs_end() {
        if (errs(10)) gs_send(0, 0u);
        if (gs_tile() == 0) result = total();
    }";

/// What is said of each mistake, from the first.
const COMPLAINTS: [&str; 12] = [
    "disagreed on when to stop",
    "a tile that does not exist",
    "beyond GS_MAILBOX_WORDS",
    "not sent in the phase before",
    "beyond GS_MAILBOX_WORDS",
    "in a phase other than its own",
    "gs_contribute_once()",
    "gs_contribute_once()",
    "did not ask gs_mail_is_late()",
    "sent mail from gs_end()",
    "from every invocation",
    "did not ask gs_mail_is_late()",
];

#[test]
fn a_mistake_is_named_and_breaks_the_loop_until_it_is_restarted() -> Outcome {
    on_own_device(std::convert::identity, |device, stream| {
        let (kernel, mut result) =
            (device.kernel(glsl(CARELESS).named("careless"))?, stream.zeros::<u32>(1)?);
        for strategy in [Some(Strategy::Split), quickest(device, 2)] {
            let mut careless = new_loop(stream, &kernel, 2, strategy)?;
            for (mistake, complaint) in (1u32..).zip(COMPLAINTS) {
                let run = stream.run_loop(&mut careless, 5, (&mut result, mistake))?;
                assert_fails(stream, &["careless", complaint]);
                assert_error(run.wait(), &[complaint]);

                stream.run_loop(&mut careless, 5, (&mut result, 0u32))?;
                assert_eq!(
                    stream.recover()?,
                    Some(Error::LoopBroken { kernel: "careless".into() })
                );

                careless.restart_at(0);
                stream.run_loop(&mut careless, 2, (&mut result, 0u32))?;
                assert_eq!(stream.download(&result)?, [8], "after mistake {mistake}");
            }
        }
        Ok(())
    })
}

/// A loop whose phases do this, with these lines before the header and after it.
fn loop_of(before: &str, after: &str, phase: &str) -> Source {
    glsl(&format!(
        "{before}\n#include <gridsync/grid_loop.glsl>\n{after}
         void gs_begin() {{}}
         void gs_phase(uint phase) {{ {phase} }}
         void gs_end() {{}}"
    ))
}

#[test]
fn impossible_shapes_are_refused() {
    let barriers: String = (0..32).map(|phase| format!("GS_BARRIER({phase}) ")).collect();
    let too_many =
        format!("#define GS_PHASES 32\n#define GS_EXCHANGES {barriers} GS_SUM(int, more, 0)");
    for (before, complaint) in [
        ("#define GS_PHASES 0", "GS_PHASES is 0, but must be from 1 to 32"),
        ("#define GS_PHASES 33", "GS_PHASES is 33"),
        ("#define GS_EXCHANGES GS_BARRIER(1)", "names phase 1 or above, but the last is 0"),
        ("#define GS_EXCHANGES GS_MAX(int, most, 31)", "names phase 31"),
        (&too_many, "lists 33, but may list 32 at most"),
    ] {
        assert_error(Shader::compile(loop_of(before, "", "")), &[complaint]);
    }
    let flag = "#include <gridsync/flag.glsl>\nGS_CONSUMER_FLAG(0, uint, box)";
    assert_error(Shader::compile(loop_of("", flag, "box_wait(0, 1);")), &["cannot take a flag"]);
    assert_error(
        Shader::compile(loop_of("", "uint huge[70000][70000];", "huge[0][0] = 1;")),
        &["too large"],
    );
}

#[test]
fn a_phase_too_large_for_a_set_of_phases_is_refused_too() {
    let source = loop_of("#define GS_EXCHANGES GS_SUM(uint, total, 32)", "", "");
    assert_error(Shader::compile(source), &["GS_EXCHANGES names"]);
}

#[test]
fn wrong_calls_and_sizes_are_refused() -> Outcome {
    on_device(|device, stream| {
        let hoarder =
            device.kernel(loop_of("", "shared uint kept[2048];", "kept[gs_step() % 2048]++;"))?;
        let talker = device.kernel(loop_of("#define GS_MAILBOX_WORDS 2048", "", ""))?;
        assert_error(stream.launch(&talker, Grid::groups(1), ()), &["Stream::run_loop"]);
        assert_error(stream.grid_loop(&add_kernel(device)?, Grid::groups(1)), &["not a grid loop"]);
        assert_error(stream.grid_loop(&talker, Grid::resident(2)), &["Grid::groups"]);
        assert_error(stream.grid_loop(&talker, Grid::groups([3, 0])), &["tiles", "at least one"]);
        assert_error(
            stream.grid_loop(&hoarder, Grid::groups([1000, 1000])),
            &["tile state", "over the limit"],
        );
        assert_error(
            stream.grid_loop(&talker, Grid::groups([1000, 1000])),
            &["mail", "over the limit"],
        );

        let mut talking = stream.grid_loop(&talker, Grid::groups(1))?;
        assert_error(stream.run_loop(&mut talking, 1, 7u32), &["takes 0 argument(s)"]);
        on_own_device(std::convert::identity, |_, foreign| {
            assert_error(foreign.grid_loop(&talker, Grid::groups(1)), &["another device"]);
            assert_error(foreign.run_loop(&mut talking, 1, ()), &["another device"]);
            Ok(())
        })?;
        assert_eq!(stream.run_loop(&mut talking, 1, ())?.wait()?.next_step, 1);
        Ok(())
    })
}
