//! The same wave, plainly.

use anyhow::{Result, ensure};

use super::solver::{STIFFNESS, Survey};

/// Checks the first rows of `traces` against a run of the whole wavelet.
pub fn check_traces(survey: Survey, wavelet: &[f32], traces: &[f32]) -> Result<()> {
    // A layer of cells that stay at zero stands for the walls.
    let [width, height, depth] = survey.size.map(|axis| axis as usize + 2);
    let index =
        |[x, y, z]: [u32; 3]| ((z as usize + 1) * height + y as usize + 1) * width + x as usize + 1;
    let (mut now, mut before) =
        (vec![0.0f32; width * height * depth], vec![0.0f32; width * height * depth]);
    let (line, mut expected) = (survey.size[0] as usize, Vec::new());
    for push in wavelet {
        for (y, z) in (0..survey.size[2]).flat_map(|z| (0..survey.size[1]).map(move |y| (y, z))) {
            for at in index([0, y, z])..index([0, y, z]) + line {
                let around: f32 = [1, width, width * height]
                    .iter()
                    .map(|apart| now[at - apart] + now[at + apart])
                    .sum();
                before[at] = 2.0 * now[at] - before[at] + STIFFNESS * (around - 6.0 * now[at]);
            }
        }
        std::mem::swap(&mut now, &mut before);
        now[index(survey.source)] += push;
        expected.extend_from_slice(
            &now[index([0, survey.receivers[0], survey.receivers[1]])..][..line],
        );
    }
    let loudest = expected.iter().fold(0.0f32, |loudest, heard| loudest.max(heard.abs()));
    let wrong = expected
        .iter()
        .zip(traces)
        .position(|(expected, got)| !(0.0..=1e-3 * loudest).contains(&(expected - got).abs()));
    ensure!(wrong.is_none(), "the traces differ from the CPU's, first at {wrong:?}");
    Ok(())
}
