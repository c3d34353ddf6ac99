//! The loader's unrolling of loops.

use super::*;

#[test]
fn marking_a_loop_for_unrolling_does_not_change_what_it_does() -> Outcome {
    const LANES: usize = 8;
    const FORMS: usize = 16;
    on_device(|device, stream| {
        let hashes_with = |mark| -> Result<Vec<u32>> {
            let kernel =
                device.kernel(Source::glsl(include_str!("unroll.comp")).define("MARK", mark))?;
            let mut hashes = stream.zeros::<u32>(LANES * FORMS)?;
            stream.run_loop(&mut new_loop(stream, &kernel, 1, None)?, 1, &mut hashes)?;
            stream.download(&hashes)
        };
        let (plain, marked) = (hashes_with("")?, hashes_with("[[unroll]]")?);
        assert_eq!(plain[0], (2..12).step_by(3).fold(0, |hash, i| hash * 31 + i + 1));
        let differs =
            |&form: &usize| (form..plain.len()).step_by(FORMS).any(|at| plain[at] != marked[at]);
        assert_eq!(Vec::from_iter((0..FORMS).filter(differs)), [0; 0], "the forms that differ");
        Ok(())
    })
}
