//! Append lists.

use gridsync::*;

use crate::harness::*;

/// Appends each value as many times as its lowest two bits say, so that lanes diverge.
const REPEAT: &str = "
    #include <gridsync/append.glsl>
    layout(local_size_x = 100) in;
    layout(binding = 0) buffer In { uint values[]; };
    GS_LIST(5, uvec2, copies)
    void main() {
        uint value = values[gl_GlobalInvocationID.x];
        for (uint copy = 0; copy < value % 4; copy++) copies_append(uvec2(value, copy));
    }";

fn expected_copies(values: &[u32]) -> Vec<[u32; 2]> {
    sorted(values.iter().flat_map(|&value| (0..value % 4).map(move |copy| [value, copy])).collect())
}

fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}

#[test]
fn every_item_lands_once_and_later_launches_add_to_them() -> Outcome {
    on_device(|device, stream| {
        let kernel = device.kernel(glsl(REPEAT))?;
        for len in [0, 1, 33, 100, 200_001] {
            let data = random::<u32>(len as u64, len);
            let (values, expected) = (stream.upload(&data)?, expected_copies(&data));
            let mut list = stream.append_list::<[u32; 2]>(expected.len())?;
            for _ in 0..2 {
                stream.clear_list(&mut list)?;
                for part in [0..len / 2, len / 2..len] {
                    stream.launch(
                        &kernel,
                        Grid::threads(part.len()),
                        (values.slice(part)?, &mut list),
                    )?;
                }
                assert_same(&sorted(stream.download_list(&list)?), &expected, len);
                assert_eq!(stream.download(list.count())?, [list.capacity() as u32]);
            }
        }
        Ok(())
    })
}

#[test]
fn an_overflow_gives_the_size_needed() -> Outcome {
    on_device(|device, stream| {
        let (kernel, data) =
            (device.kernel(glsl(REPEAT).named("repeat"))?, random::<u32>(1, 50_000));
        let (values, expected) = (stream.upload(&data)?, expected_copies(&data));
        for capacity in [0, 7, expected.len() - 1] {
            let mut list = stream.append_list::<[u32; 2]>(capacity)?;
            stream.launch(&kernel, Grid::threads(data.len()), (&values, &mut list))?;
            let overflow = Error::ListOverflow {
                kernel: "repeat".into(),
                list: "copies".into(),
                capacity,
                needed: expected.len(),
            };
            assert_eq!(stream.download_list(&list), Err(overflow.clone()));
            assert_eq!(stream.recover()?, Some(overflow));
            let kept = stream.download_list(&list)?;
            assert!(
                kept.len() == capacity
                    && kept.iter().all(|item| expected.binary_search(item).is_ok())
            );
        }
        Ok(())
    })
}

#[test]
fn lists_combine_with_each_other_and_with_the_last_workgroup() -> Outcome {
    on_device(|device, stream| {
        let kernel = device.kernel(glsl(
            "#include <gridsync/append.glsl>
             #include <gridsync/last_workgroup.glsl>
             layout(local_size_x = 64) in;
             GS_LIST(0, uint, odd)
             GS_LIST(1, uint, even)
             layout(binding = 2) buffer Out { uint sum; };
             void main() {
                 uint n = gl_GlobalInvocationID.x;
                 if (n % 2 == 1) odd_append(n); else even_append(n);
                 if (!gs_last_workgroup()) return;
                 for (uint i = gl_LocalInvocationIndex; i < odd_size(); i += 64) atomicAdd(sum, odd_at(i));
             }",
        ))?;
        let (mut odd, mut even, mut sum) = (
            stream.append_list::<u32>(3200)?,
            stream.append_list::<u32>(3200)?,
            stream.zeros::<u32>(1)?,
        );
        stream.launch(&kernel, Grid::groups(100), (&mut odd, &mut even, &mut sum))?;
        assert_eq!(stream.download(&sum)?, [3200 * 3200]);

        stream.clear_list(&mut odd)?;
        stream.launch(&kernel, Grid::groups(100), (&mut odd, &mut even, &mut sum))?;
        assert_error::<()>(
            Err(stream.recover()?.unwrap()),
            &["`even`", "holds 3200", "needs 6400"],
        );

        let (mut floats, mut plain) = (stream.append_list::<f32>(1)?, stream.zeros::<u32>(100)?);
        assert_error(
            stream.launch(&kernel, Grid::groups(1), (&mut floats, &mut even, &mut sum)),
            &["`odd`", "`f32`"],
        );
        assert_error(
            stream.launch(&kernel, Grid::groups(1), (&mut plain, &mut even, &mut sum)),
            &["must be an append list"],
        );
        assert_error(
            stream.launch(&kernel, Grid::groups(1), (&odd, &mut even, &mut sum)),
            &["writes to `odd`"],
        );
        assert_error(stream.append_list::<u32>(usize::MAX), &["capacity", "over the limit"]);
        Ok(())
    })
}
