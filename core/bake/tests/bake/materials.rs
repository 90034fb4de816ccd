//! What the atlas makes of each feature of a material.

use glam::{DAffine3, DVec3, Vec2, Vec3};
use wpd_bake::*;
use wpd_fixtures::SolidBuilder;
use wpd_scene::{AlphaMode, Geometry, Material, Primitive, Texture, TextureSlot};

use crate::baker::*;

const RED: [u8; 4] = [255, 0, 0, 255];
const BLUE: [u8; 4] = [0, 0, 255, 255];

fn white() -> Material {
    Material::matte([1.0; 4])
}

fn cut_out(texture: Texture) -> Material {
    Material { alpha: AlphaMode::Mask { cutoff: 0.5 }, two_sided: true, ..white() }
        .with(TextureSlot::BaseColor, texture)
}

#[test]
fn repeats_finer_than_a_texel_average_in_linear_light_without_moire() {
    let baker = TestBaker::new();
    let checks = Texture {
        scale: Vec2::splat(64.0),
        ..baker.texture(8, |x, y| if (x / 2 + y / 2) % 2 == 0 { RED } else { BLUE })
    };
    for builder in WITH_ATLAS {
        let proxy = baker.bake_one(builder, &[card(4.1).with(white().with(TextureSlot::BaseColor, checks))]);
        probes(4.0)
            .take(40)
            .for_each(|(x, y)| assert_near(proxy.front(x, y).unwrap().base_color, [0.5, 0.0, 0.5], 0.02));
    }
}

#[test]
fn transforms_second_uv_sets_vertex_colours_and_tints_all_count() {
    let baker = TestBaker::new();
    let mut wall = card(4.0);
    wall.0.uvs[1] = std::mem::replace(&mut wall.0.uvs[0], vec![Vec2::ZERO; 4]);
    wall.0.colors = vec![[1.0, 1.0, 0.5, 1.0]; 4];
    let halves = baker.texture(32, |x, _| if x < 16 { RED } else { BLUE });
    let material = white().with(
        TextureSlot::BaseColor,
        Texture { uv_set: 1, scale: Vec2::splat(2.0), offset: Vec2::new(0.5, 0.0), ..halves },
    );
    let shape = SourceKind::Mesh(MeshUse { tint: [0.25, 1.0, 1.0], ..baker.mesh(&[wall.with(material)]) });
    for builder in EVERY_BUILDER {
        let proxy = baker.bake(builder, &[BakeSource::anonymous(shape.clone(), vec![DAffine3::IDENTITY])]);
        for (x, expected) in
            [(0.5, [0.0, 0.0, 0.5]), (1.5, [0.25, 0.0, 0.0]), (2.5, [0.0, 0.0, 0.5]), (3.5, [0.25, 0.0, 0.0])]
        {
            assert_near(proxy.front(x, 2.0).unwrap().base_color, expected, 0.01);
        }
    }
}

#[test]
fn a_normal_map_leans_the_same_way_with_or_without_tangents_and_when_mirrored() {
    let baker = TestBaker::new();
    let bumpy = white().with(TextureSlot::Normal, baker.texture(2, |_, _| [189, 209, 204, 255]));
    let mut with_tangents = card(4.0);
    with_tangents.0.tangents = vec![[1.0, 0.0, 0.0, 1.0]; 4];
    for (wall, flip) in [(card(4.0), 1.0), (card(4.0), -1.0), (with_tangents.clone(), 1.0), (with_tangents, -1.0)] {
        let source = baker.source(&[wall.with(bumpy.clone())], &[DAffine3::from_scale(DVec3::new(flip, 1.0, 1.0))]);
        for builder in WITH_ATLAS {
            let normal = baker.bake(builder, std::slice::from_ref(&source)).front(2.0 * flip, 2.0).unwrap().normal;
            assert_near(normal, [0.48 * flip as f32, 0.64, 0.6], 0.02);
        }
    }
}

#[test]
fn detail_that_the_mesh_loses_lives_on_in_the_maps() {
    let baker = TestBaker::new();
    let ball = SolidBuilder::default().blob([0.0; 3], [3.0; 3], 0.0, 40).take().with(grey());
    let sign = cuboid([-0.6, -0.6, 2.9], [0.6, 0.6, 3.05]).with(Material::matte([1.0, 0.0, 0.0, 1.0]));
    let proxy = baker.bake_one(Builder::Simplify(capped(50), Some(TEXTURES)), &[ball, sign]);
    assert_near(proxy.front(0.0, 0.0).unwrap().base_color, Vec3::X, 0.02);
    for (x, y) in [(1.5, 0.2), (-1.0, 1.3), (0.3, -1.6)] {
        assert_near(
            proxy.front(x, y).unwrap().normal,
            Vec3::new(x as f32, y as f32, (9.0 - x * x - y * y).sqrt() as f32) / 3.0,
            0.12,
        );
    }
}

#[test]
fn a_leaf_card_beside_a_wall_keeps_its_coverage_and_both_sides() {
    let baker = TestBaker::new();
    // Dots coarser and finer than a texel, each covering about a quarter.
    for period in [32, 6] {
        let dots = baker
            .texture(256, |x, y| [0, 200, 0, if x % period < period / 2 && y % period < period / 2 { 255 } else { 0 }]);
        let scene = [card(4.0).with(cut_out(dots)), cuboid([5.0, 0.0, -1.0], [9.0, 4.0, 0.0]).with(grey())];
        for builder in WITH_ATLAS {
            let proxy = baker.bake_one(builder, &scene);
            let coverage = |z: f64| {
                let hits = probes(4.0).filter_map(|(x, y)| proxy.look([x, y, z], Vec3::NEG_Z * z as f32));
                hits.map(|hit| hit.coverage).sum::<f32>() / 600.0
            };
            assert!([9.0, -9.0].iter().all(|&z| (coverage(z) - 0.25).abs() < 0.07), "{period}: {}", coverage(9.0));
            assert!(
                probes(4.0).all(|(x, y)| proxy.front(x + 5.0, y).is_some()) && proxy.baked.report.proxy.draw_calls == 2
            );
        }
    }
}

#[test]
fn a_blended_material_keeps_its_alpha_unless_it_is_as_good_as_opaque() {
    let baker = TestBaker::new();
    let blended = |alpha: f32| Material { alpha: AlphaMode::Blend, ..Material::matte([1.0, 1.0, 1.0, alpha]) };
    let fading = blended(1.0).with(TextureSlot::BaseColor, baker.texture(32, |x, _| [255, 255, 255, x as u8 * 8]));
    for (material, expected) in [(blended(0.99), [1.0; 2]), (blended(0.2), [0.2; 2]), (fading, [0.24, 0.74])] {
        let proxy = baker.bake_one(SIMPLIFY, &[card(4.0).with(material)]);
        let [left, right] = [1.0, 3.0].map(|x| proxy.look([x, 2.0, 9.0], Vec3::NEG_Z).unwrap().coverage);
        assert!((left - expected[0]).abs() < 0.02 && (right - expected[1]).abs() < 0.02, "{left} and {right}");
        assert_eq!(proxy.primitives[0].material.alpha == AlphaMode::Opaque, expected == [1.0; 2]);
    }
}

#[test]
fn emission_unlit_metal_roughness_specular_and_occlusion_share_one_material() {
    let baker = TestBaker::new();
    let shaded = grey().with(TextureSlot::Occlusion, baker.texture(1, |_, _| [102, 0, 0, 255]));
    let materials = [
        Material { emissive: [8.0, 2.0, 0.0], ..grey() },
        Material { unlit: true, ..Material::matte([0.2, 0.6, 1.0, 1.0]) },
        Material { metallic: 1.0, roughness: 0.2, specular: 0.6, ..shaded },
    ];
    let place = |(material, x): (&Material, f64)| baker.source(&[card(4.0).with(material.clone())], &[at(x, 0.0, 0.0)]);
    let proxy = baker.bake(SIMPLIFY, &materials.iter().zip([0.0, 5.0, 10.0]).map(place).collect::<Vec<_>>());
    let [lamp, unlit, metal] = [2.0, 7.0, 12.0].map(|x| proxy.front(x, 2.0).unwrap());
    assert_near(lamp.emissive, [8.0, 2.0, 0.0], 0.05);
    assert_near(unlit.emissive, [0.2, 0.6, 1.0], 0.03);
    assert_near(unlit.base_color + unlit.packed.w + metal.emissive, Vec3::ZERO, 0.0);
    assert!(
        metal.packed.abs_diff_eq([0.4, 0.2, 1.0, 0.6].into(), 0.01) && proxy.primitives.len() == 1,
        "{}",
        metal.packed
    );
}

#[test]
fn constant_channels_become_factors() {
    let baker = TestBaker::new();
    let plain = Material { roughness: 0.4, emissive: [0.0, 2.0, 0.0], ..Material::matte([0.2, 0.4, 0.6, 1.0]) };
    let proxy = baker.bake_one(SIMPLIFY, &[cuboid([0.0; 3], [3.0; 3]).with(plain)]);
    let material = &proxy.primitives[0].material;
    assert_eq!((proxy.baked.report.proxy.texels, material.roughness, material.metallic), (0, 0.4, 0.0));
    assert_near(Vec3::from_slice(&material.base_color) + Vec3::from(material.emissive), [0.2, 2.4, 0.6], 0.01);
}

#[test]
fn mips_show_no_seam_between_faces_of_different_colours() {
    let baker = TestBaker::new();
    let cube = |x: f32, color: [f32; 4]| cuboid([x, 0.0, 0.0], [x + 4.0, 4.0, 4.0]).with(Material::matte(color));
    let proxy = baker.bake_one(SIMPLIFY, &[cube(0.0, [1.0, 0.0, 0.0, 1.0]), cube(6.0, [0.0, 0.0, 1.0, 1.0])]);
    // Texels are 5 cm, so these are the first three mips.
    for footprint in [0.05, 0.1, 0.2] {
        for (x, y) in [(0.001, 0.001), (3.999, 2.0), (2.0, 3.999), (6.001, 3.999), (9.999, 0.001)] {
            let seen = proxy.look_at_footprint([x, y, 9.0], Vec3::NEG_Z, footprint).unwrap().surface.base_color;
            assert_near(seen, if x < 5.0 { Vec3::X } else { Vec3::Z }, 0.02);
        }
    }
}

#[test]
fn texture_settings_decide_the_maps() {
    let baker = TestBaker::new();
    let noise = baker.texture(16, |x, y| [(x * y) as u8, 128, 230, 255]);
    let wall: [Primitive; 1] =
        [card(10.0).with(white().with(TextureSlot::BaseColor, noise).with(TextureSlot::Normal, noise))];
    let sides = |options: TextureOptions| {
        let material = baker.bake_one(Builder::Simplify(UNCAPPED, Some(options)), &wall).primitives.remove(0).material;
        [TextureSlot::BaseColor, TextureSlot::Normal]
            .map(|slot| material.texture(slot).map_or(0, |texture| texture.image.width.min(texture.image.height)))
    };
    assert_eq!(sides(EVERY_TEXEL), [224; 2]);
    assert_eq!(sides(TextureOptions { size: TextureSize::PerMetre(8.0), ..EVERY_TEXEL }), [96; 2]);
    assert_eq!(sides(TextureOptions { size: TextureSize::PerMetre(8.0), gutter: 10, ..EVERY_TEXEL }), [128; 2]);
    assert_eq!(sides(TextureOptions { size: TextureSize::Fixed(512), ..EVERY_TEXEL }), [512; 2]);
    assert_eq!(sides(TextureOptions { max_texels: 10_000, ..EVERY_TEXEL }), [64; 2]);
    assert_eq!(
        sides(TextureOptions { channels: Channels { normal: false, ..TEXTURES.channels }, ..EVERY_TEXEL }),
        [224, 0]
    );
}

#[test]
fn a_photographs_finest_mips_are_decoded_for_a_magnified_mesh_and_not_for_a_stray_triangle() {
    let decoded_mebibytes = |uv_span: f32| {
        let baker = TestBaker::new();
        let mut rng = fastrand::Rng::with_seed(1);
        let photograph = baker.texture(1024, |_, _| (rng.u32(..) | 0xFF << 24).to_le_bytes());
        let mut wall = Geometry::default();
        for (x, y) in (0..20).flat_map(|x| (0..20).map(move |y| (f64::from(x), f64::from(y)))) {
            wall.append(&card(0.2).0, &at(0.2 * x, 0.2 * y, 0.0));
        }
        wall.uvs[0] = wall.positions.iter().map(|at| at.truncate() / 4.0 * uv_span).collect();
        wall.uvs[0][..4].fill(Vec2::ZERO);
        let material = white().with(TextureSlot::BaseColor, photograph);
        baker.bake_one(SIMPLIFY, &[Primitive { geometry: wall, material }]);
        baker.library.memory.weight() >> 20
    };
    assert!(decoded_mebibytes(1.0) < 4);
    assert!(decoded_mebibytes(0.08) >= 5);
}
