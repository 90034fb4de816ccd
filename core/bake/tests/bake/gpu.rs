//! The wgpu back end against the CPU's. Without an adapter these are skipped, unless `WPD_REQUIRE_GPU` is set.

use glam::{DAffine3, DVec3, Vec2, Vec3};
use wpd_bake::*;
use wpd_fixtures::SolidBuilder;
use wpd_scene::{AlphaMode, Material, Primitive, Sampler, Texture, TextureSlot, Wrap};

use crate::baker::*;

/// The first is a mean over each map, in bytes. The second is the share of bytes that may differ by more than 2, where a sample falls on
/// the other side of an edge.
const MEAN_TOLERANCE: f64 = 0.25;
const OUTLIER_TOLERANCE: f64 = 0.01;

fn baker_with_gpu() -> Option<TestBaker> {
    let mut baker = TestBaker::new();
    baker.gpu = Some(Gpu::for_test()?.for_every_patch());
    Some(baker)
}

/// Every feature that the shader has.
fn scene(baker: &TestBaker) -> Vec<BakeSource> {
    let waves = baker.texture(64, |x, y| [(x * 4) as u8, (y * 4) as u8, 200 + (x * y % 50) as u8, (x * 3 + y) as u8]);
    let sampled = |wrap, nearest| Texture {
        sampler: Sampler { wrap, nearest },
        rotation: 0.3,
        offset: Vec2::splat(-0.4),
        ..waves
    };
    let rich = TextureSlot::ALL.into_iter().fold(
        Material { emissive: [3.0, 1.0, 0.5], ..Material::default() },
        |material, slot| {
            material.with(
                slot,
                Texture {
                    scale: Vec2::splat(0.1 + slot as u8 as f32 * 0.2),
                    ..sampled([Wrap::Repeat, Wrap::Mirror], false)
                },
            )
        },
    );
    let mut painted = card(5.0);
    painted.0.colors = vec![[1.0, 0.2, 0.2, 1.0], [0.2, 1.0, 0.2, 1.0], [0.2, 0.2, 1.0, 1.0], [1.0; 4]];
    painted.0.tangents = vec![[1.0, 0.0, 0.0, -1.0]; 4];
    painted.0.uvs[1] = painted.0.uvs[0].iter().map(|uv| *uv * 1.5).collect();
    let leaf = Material { alpha: AlphaMode::Mask { cutoff: 0.4 }, two_sided: true, ..grey() };
    let primitives = [
        SolidBuilder::default().blob([0.0; 3], [3.0; 3], 0.15, 24).take().with(rich),
        painted.with(
            leaf.with(TextureSlot::BaseColor, Texture { uv_set: 1, ..sampled([Wrap::Clamp; 2], true) })
                .with(TextureSlot::Normal, waves),
        ),
        cuboid([0.0; 3], [2.0, 3.0, 4.0]).with(Material { unlit: true, ..grey() }.with(TextureSlot::BaseColor, waves)),
    ];
    let place = |(primitive, x): (&Primitive, f64)| baker.source(std::slice::from_ref(primitive), &[at(x, 0.0, 0.0)]);
    let mut sources: Vec<BakeSource> = primitives.iter().zip([0.0, 8.0, 16.0]).map(place).collect();
    // An assembly of stretched and mirrored copies, with a soft stain on it and a screen of rods before it.
    let stretched =
        |n: i32| at(f64::from(n), 9.0, 0.0) * DAffine3::from_scale(DVec3::new(1.0, 2.0, f64::from(n % 2 * 2 - 1)));
    let bumpy = cuboid([0.0, 0.0, -0.5], [1.0, 1.0, 0.5]).with(grey().with(TextureSlot::Normal, waves));
    sources.push(baker.source(&[bumpy], &(0..8).map(stretched).collect::<Vec<_>>()));
    let stain = Material { alpha: AlphaMode::Blend, ..grey() }.with(TextureSlot::BaseColor, waves);
    sources.push(baker.source(&[card(1.5).with(stain)], &[at(2.0, 9.2, 0.52), at(2.5, 9.3, 0.53)]));
    let rods: Vec<DAffine3> = (0..12).map(|n| at(f64::from(n) * 0.1, 9.0, 3.0)).collect();
    sources.push(baker.source(&[cuboid([0.0; 3], [0.03, 2.0, 0.03]).with(grey())], &rods));
    sources
}

#[test]
fn the_gpu_paints_what_the_cpu_does() {
    let Some(gpu) = baker_with_gpu() else { return };
    let cpu = TestBaker::new();
    for builder in [Builder::Merge(Some(EVERY_TEXEL)), Builder::Simplify(capped(250), Some(EVERY_TEXEL))] {
        let ours = cpu.bake(builder, &scene(&cpu));
        let theirs = gpu.bake(builder, &scene(&gpu));
        assert_eq!(
            (ours.baked.report.on_gpu, theirs.baked.report.on_gpu),
            (false, true),
            "{:?}",
            gpu.gpu.as_ref().unwrap().loss()
        );
        assert_eq!((&ours.primitives[0].geometry, theirs.baked.references.len()), (&theirs.primitives[0].geometry, 4));
        for (&our_map, &their_map) in ours.baked.references.iter().zip(&theirs.baked.references) {
            let our_map = cpu.library.image(our_map).unwrap();
            let their_map = gpu.library.image(their_map).unwrap();
            let apart =
                our_map.pixels.as_flattened().iter().zip(their_map.pixels.as_flattened()).map(|(a, b)| a.abs_diff(*b));
            let count = apart.len() as f64;
            let mean = apart.clone().map(f64::from).sum::<f64>() / count;
            let outliers = apart.filter(|&apart| apart > 2).count() as f64 / count;
            assert!(
                mean <= MEAN_TOLERANCE && outliers <= OUTLIER_TOLERANCE,
                "a mean of {mean}, and {outliers} outliers"
            );
        }
    }
}

#[test]
fn a_lost_device_leaves_the_job_to_the_cpu() {
    let Some(lost) = baker_with_gpu() else { return };
    let cpu = TestBaker::new();
    lost.gpu.as_ref().unwrap().destroy();
    assert_eq!(lost.bake(SIMPLIFY, &scene(&lost)).baked, cpu.bake(SIMPLIFY, &scene(&cpu)).baked);
    assert!(lost.gpu.as_ref().unwrap().loss().is_some());
}

#[test]
fn a_gpu_takes_the_cpus_patches_and_the_cpu_none_of_a_gpus() {
    let Some(mut baker) = baker_with_gpu() else { return };
    let clean = TestBaker::new();
    let of_cpu = clean.bake(SIMPLIFY, &scene(&clean)).baked;
    assert!(baker.bake(SIMPLIFY, &scene(&baker)).baked.report.on_gpu);

    let gpu = baker.gpu.take();
    assert_eq!(baker.bake(SIMPLIFY, &scene(&baker)).baked, of_cpu);
    baker.gpu = gpu;
    assert_eq!(baker.bake(SIMPLIFY, &scene(&baker)).baked, of_cpu, "back on the GPU");
}

#[test]
fn both_back_ends_keep_the_coverage_of_a_large_texture_of_wires_and_holes() {
    let alpha = |x: u32, y: u32| if x < 1024 { x % 4 == 1 } else { y < 1024 };
    for baker in baker_with_gpu().into_iter().chain([TestBaker::new()]) {
        let texture = baker.texture(2048, |x, y| [90, 90, 90, if alpha(x, y) { 255 } else { 0 }]);
        let material =
            Material { alpha: AlphaMode::Mask { cutoff: 0.5 }, ..grey() }.with(TextureSlot::BaseColor, texture);
        let proxy = baker.bake_one(Builder::Merge(Some(EVERY_TEXEL)), &[card(6.0).with(material)]);
        assert_eq!(proxy.baked.report.on_gpu, baker.gpu.is_some());
        let coverage = |left: f64, bottom: f64| {
            let hits = probes(2.0).filter_map(|(x, y)| proxy.look([left + x, bottom + y, 1.0], Vec3::NEG_Z));
            hits.map(|hit| hit.coverage).sum::<f32>() / probes(2.0).count() as f32
        };
        assert_near([coverage(0.5, 0.5), coverage(3.5, 3.5), coverage(3.5, 0.5)], [0.25, 1.0, 0.0], 0.04);
    }
}
