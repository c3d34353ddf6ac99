//! Images: moving them, reading and writing them, sampling them, and their order.

use gridsync::*;

use crate::harness::*;

/// Adds one to each texel of `from`, moved one to the right and round, and stores that in `to`.
fn shift(device: &Device) -> Result<Kernel> {
    device.kernel(glsl(
        "#extension GL_EXT_samplerless_texture_functions : require
         layout(local_size_x = 8, local_size_y = 8) in;
         layout(binding = 0) uniform utexture2D from;
         layout(binding = 1, r32ui) uniform uimage2D to;
         void main() {
             ivec2 at = ivec2(gl_GlobalInvocationID.xy), size = imageSize(to);
             imageStore(to, at, texelFetch(from, ivec2((at.x + size.x - 1) % size.x, at.y), 0) + 1);
         }",
    ))
}

#[test]
fn every_format_goes_up_and_comes_down_whole() -> Outcome {
    on_device(|device, stream| {
        for (seed, &format) in (0..).zip(Format::ALL) {
            let (size, bytes) = ([37, 5], 37 * 5 * format.bytes() as usize);
            if !device.format_support(format).sampling {
                assert_error(stream.image(size, format), &[&format.to_string(), "not available"]);
                continue;
            }
            let (texels, mut copy) = (random::<u8>(seed, bytes), stream.image(size, format)?);
            assert_same(&stream.download_image(&copy)?, &vec![0u8; bytes], format);
            stream.copy_image(&stream.upload_image(&texels, size, format)?, &mut copy)?;
            assert_same(&stream.download_image(&copy)?, &texels, format);

            let (mut rows, mut again) =
                (stream.zeros::<u8>(bytes + 2)?, stream.image(size, format)?);
            stream.copy_from_image(&copy, rows.slice_mut(1..=bytes)?)?;
            stream.copy_to_image(rows.slice(1..=bytes)?, &mut again)?;
            assert_same(&stream.download(&rows)?, &[&[0], &texels[..], &[0]].concat(), format);
            assert_same(&stream.download_image(&again)?, &texels, format);
        }
        Ok(())
    })
}

#[test]
fn a_kernel_sees_channels_as_their_format_says() -> Outcome {
    on_device(|device, stream| {
        let fetch = device.kernel(Source::wgsl(
            "@group(0) @binding(0) var picture: texture_2d<f32>;
             @group(0) @binding(1) var<storage, read_write> texel: vec4f;
             @compute @workgroup_size(1) fn main() { texel = textureLoad(picture, vec2(0), 0); }",
        ))?;
        let half = |values: [f32; 2]| bytemuck::cast::<_, [u8; 4]>(values.map(f16::from_f32));
        for (format, bytes, expected) in [
            (Format::Rgba8Unorm, [255, 51, 0, 102], [1.0, 0.2, 0.0, 0.4]),
            (Format::Bgra8Unorm, [255, 51, 0, 102], [0.0, 0.2, 1.0, 0.4]),
            (Format::Rgba8UnormSrgb, [255, 188, 0, 102], [1.0, 0.503, 0.0, 0.4]),
            (Format::Bgra8UnormSrgb, [255, 188, 0, 102], [0.0, 0.503, 1.0, 0.4]),
            (Format::Rgba8Snorm, [127, 129, 0, 0], [1.0, -1.0, 0.0, 0.0]),
            (Format::Rgb10a2Unorm, 0xc000_03ffu32.to_le_bytes(), [1.0, 0.0, 0.0, 1.0]),
            (Format::Rg11b10Ufloat, (16u32 << 6).to_le_bytes(), [2.0, 0.0, 0.0, 1.0]),
            (Format::Rg16Float, half([1.5, -3.0]), [1.5, -3.0, 0.0, 1.0]),
            (Format::R32Float, 7.25f32.to_le_bytes(), [7.25, 0.0, 0.0, 1.0]),
        ] {
            let mut texel = stream.zeros::<f32>(4)?;
            stream.launch(
                &fetch,
                Grid::groups(1),
                (&stream.upload_image(&bytes, [1, 1], format)?, &mut texel),
            )?;
            let texel = stream.download(&texel)?;
            assert!(
                texel.iter().zip(expected).all(|(got, expected)| (got - expected).abs() < 0.01),
                "{format}: {texel:?}"
            );
        }
        Ok(())
    })
}

#[test]
fn samplers_blend_and_wrap() -> Outcome {
    let wgsl = Source::wgsl(
        "@group(0) @binding(0) var how: sampler;
         @group(0) @binding(1) var picture: texture_2d<f32>;
         @group(0) @binding(2) var out: texture_storage_2d<r32float, write>;
         @compute @workgroup_size(3) fn main(@builtin(local_invocation_id) id: vec3u) {
             textureStore(out, id.xy, textureSampleLevel(picture, how, vec2f(array(0.375, 1.25, 1.75)[id.x], 0.5), 0));
         }",
    );
    let combined = glsl(
        "layout(local_size_x = 3) in;
         layout(binding = 0) uniform sampler2D picture;
         layout(binding = 1, r32f) writeonly uniform image2D out_;
         void main() {
             uint x = gl_LocalInvocationIndex;
             imageStore(out_, ivec2(x, 0), texture(picture, vec2(float[](0.375, 1.25, 1.75)[x], 0.5)));
         }",
    );
    for hidden in [Feature::Float64, Feature::PushDescriptors] {
        on_own_device(
            |options| options.hide(hidden),
            |device, stream| {
                let (apart, combined) =
                    (device.kernel(wgsl.clone())?, device.kernel(combined.clone())?);
                let picture = stream.upload_image(&[0u8, 255], [2, 1], Format::R8Unorm)?;
                for (sampler, expected) in [
                    (Sampler::NEAREST, [0.0, 1.0, 1.0]),
                    (Sampler::LINEAR, [0.25, 1.0, 1.0]),
                    (Sampler::NEAREST.edge(Edge::Repeat), [0.0, 0.0, 1.0]),
                    (Sampler::LINEAR.edge(Edge::Mirror), [0.25, 1.0, 0.0]),
                ] {
                    let [mut first, mut second] =
                        [(); 2].map(|()| stream.image([3, 1], Format::R32Float).unwrap());
                    stream.launch(&apart, Grid::groups(1), (sampler, &picture, &mut first))?;
                    stream.launch(
                        &combined,
                        Grid::groups(1),
                        (picture.sampled(sampler), &mut second),
                    )?;
                    for got in
                        [stream.download_image::<f32>(&first)?, stream.download_image(&second)?]
                    {
                        assert!(
                            got.iter()
                                .zip(expected)
                                .all(|(got, expected)| (got - expected).abs() < 0.01),
                            "{sampler:?}: {got:?}"
                        );
                    }
                }
                Ok(())
            },
        )?;
    }
    Ok(())
}

#[test]
fn uses_of_an_image_are_ordered_across_streams_and_in_graphs() -> Outcome {
    on_device(|device, stream| {
        let (shift, other, size) =
            (shift(device)?, device.stream()?, scaled(device, [61, 19], [1531, 700]));
        let (start, rounds) = (random::<u32>(1, size[0] * size[1]), scaled(device, 4, 100));
        let (mut even, mut odd) = (
            stream.upload_image(&start, size, Format::R32Uint)?,
            other.image(size, Format::R32Uint)?,
        );
        let mut round = || {
            stream.launch(&shift, Grid::threads(size), (&even, &mut odd))?;
            let mut scratch = other.image(size, Format::R32Uint)?;
            other.launch(&shift, Grid::threads(size), (&odd, &mut scratch))?;
            stream.copy_image(&scratch, &mut even)
        };
        let graph = device.capture(&mut round)?;
        let nested = device.capture(|| stream.replay(&graph))?;
        (0..rounds).try_for_each(|_| {
            round().and_then(|()| other.replay(&graph)).and_then(|()| stream.replay(&nested))
        })?;
        let mut expected: Vec<u32> =
            start.iter().map(|texel| texel.wrapping_add(6 * rounds)).collect();
        expected
            .chunks_mut(size[0])
            .for_each(|row| row.rotate_right(6 * rounds as usize % size[0]));
        assert_same(&other.download_image(&even)?, &expected, "shifted");
        assert!(graph.to_dot()?.contains("(from): read after write"));
        Ok(())
    })
}

#[test]
fn the_last_workgroup_sees_what_others_stored_in_an_image() -> Outcome {
    on_device(|device, stream| {
        let kernel = device.kernel(glsl(
            "#include <gridsync/last_workgroup.glsl>
             layout(local_size_x = 64) in;
             layout(binding = 0, r32ui) uniform uimage2D cells;
             layout(binding = 1) buffer Stale { uint stale; };
             layout(push_constant) uniform P { uint round_; };
             void main() {
                 int x = int(gl_LocalInvocationIndex), rows = int(gl_NumWorkGroups.x);
                 // This puts other rows in the cache before they are written.
                 uint early = 0;
                 for (int y = 0; y < rows; y++) early = max(early, imageLoad(cells, ivec2(x, y)).x);
                 imageStore(cells, ivec2(x, gl_WorkGroupID.x), uvec4(max(early, round_)));
                 if (!gs_last_workgroup()) return;
                 for (int y = 0; y < rows; y++) if (imageLoad(cells, ivec2(x, y)).x != round_) atomicAdd(stale, 1);
             }",
        ))?;
        let (rows, mut stale) = (scaled(device, 9, 250), stream.zeros::<u32>(1)?);
        let mut cells = stream.image([64, rows], Format::R32Uint)?;
        (1..scaled(device, 5u32, 2000)).try_for_each(|round| {
            stream.launch(&kernel, Grid::groups(rows), (&mut cells, &mut stale, round))
        })?;
        assert_eq!(stream.download(&stale)?, [0]);
        Ok(())
    })
}

#[test]
fn atomics_count_and_nothing_lies_past_the_edge() -> Outcome {
    on_device(|device, stream| {
        let kernel = device.kernel(glsl(
            "layout(local_size_x = 8, local_size_y = 8) in;
             layout(binding = 0, r32ui) uniform uimage2D counts;
             void main() {
                 ivec2 at = ivec2(gl_LocalInvocationID.xy);
                 imageAtomicAdd(counts, at - 2, 1 + imageLoad(counts, at + 1000).x);
                 imageStore(counts, at + 3, uvec4(99));
             }",
        ))?;
        let mut counts = stream.image([3, 2], Format::R32Uint)?;
        stream.launch(&kernel, Grid::groups(5), &mut counts)?;
        assert_eq!(stream.download_image::<u32>(&counts)?, [5; 6]);
        Ok(())
    })
}

#[test]
fn misuse_is_named() -> Outcome {
    on_device(|device, stream| {
        let (shift, one) = (shift(device)?, Grid::groups(1));
        let image = |format| stream.image([2, 2], format).unwrap();
        let (words, mut out, mut buffer) =
            (image(Format::R32Uint), image(Format::R32Uint), stream.zeros::<u32>(3)?);
        assert_error(stream.launch(&shift, one, (&words, &out)), &["writes to `to`"]);
        assert_error(
            stream.launch(&shift, one, (&image(Format::R32Float), &mut out)),
            &["`from`", "image of u32", "2 x 2 of R32Float"],
        );
        assert_error(
            stream.launch(&shift, one, (&words, &mut image(Format::R8Uint))),
            &["`to`", "R32Uint", "R8Uint"],
        );
        assert_error(stream.launch(&shift, one, (&buffer, &mut out)), &["`from`", "a buffer"]);
        assert_error(
            stream.launch(&shift, one, (words.sampled(Sampler::NEAREST), &mut out)),
            &["`from`", "with a sampler"],
        );
        assert_error(
            stream.launch(&add_kernel(device)?, one, (&mut out, 1u32)),
            &["`values`", "an image"],
        );

        let blend = device.kernel(glsl(
            "layout(binding = 0) uniform utexture2D whole; layout(binding = 1) uniform sampler used; layout(binding = 2) uniform sampler spare;
             layout(binding = 3) buffer Out { uint result[]; };
             void main() { result[0] = texture(usampler2D(whole, used), vec2(0)).x; }",
        ))?;
        stream.launch(&blend, one, (&words, Sampler::NEAREST, Sampler::LINEAR, &mut buffer))?;
        assert_error(
            stream.launch(&blend, one, (&words, Sampler::LINEAR, Sampler::NEAREST, &mut buffer)),
            &["linear sampling of R32Uint", "`whole`"],
        );

        assert_error(stream.image([0, 1], Format::R8Unorm), &["width must be at least one"]);
        assert_error(stream.image([1, usize::MAX], Format::R8Unorm), &["height", "over the limit"]);
        assert_error(stream.upload_image(&[0u32; 3], [2, 2], Format::R32Uint), &["3", "4"]);
        assert_error(
            stream.download_image::<[u8; 3]>(&words),
            &["4-byte texel of R32Uint", "[u8; 3]"],
        );
        assert_error(stream.copy_from_image(&words, &mut buffer), &["4 element(s)", "has 3"]);
        assert_error(stream.copy_image(&image(Format::R32Sint), &mut out), &["R32Sint", "R32Uint"]);
        assert_error(
            stream.run_if(buffer.slice(..1)?, || stream.copy_image(&words, &mut out)),
            &["copying an image"],
        );
        on_own_device(
            |options| options,
            |_, elsewhere| {
                assert_error(elsewhere.download_image::<u32>(&words), &["another device"]);
                Ok(())
            },
        )
    })
}
