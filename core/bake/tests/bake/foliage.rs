//! Crowns, and woods of them.

use glam::{DAffine3, Vec3};
use wpd_bake::*;
use wpd_fixtures::SolidBuilder;
use wpd_scene::{AlphaMode, Material, Primitive, TextureSlot};

use crate::baker::*;

const GREEN: [f32; 3] = [0.1, 0.4, 0.05];

/// Leaves of this half side all through a ball of 2.5 m.
fn leaves(count: u32, half: f32) -> SolidBuilder {
    let mut leaves = SolidBuilder::default();
    for n in (0..count).map(|n| n as f32) {
        let spread = |a: f32, b: f32, c: f32| (Vec3::new(a, b, c) * n).fract() * 2.0 - 1.0;
        let centre =
            spread(0.819_172_5, 0.671_043_6, 0.549_700_5).normalize_or(Vec3::Y) * 2.5 * (n / count as f32).cbrt();
        let (across, up) = spread(0.414_213_6, 0.732_050_8, 0.236_068).normalize_or(Vec3::Y).any_orthonormal_pair();
        leaves.card([-across - up, across - up, across + up, up - across].map(|corner| centre + corner * half));
    }
    leaves
}

fn green() -> Material {
    Material { two_sided: true, ..Material::matte([GREEN[0], GREEN[1], GREEN[2], 1.0]) }
}

pub(crate) fn crown(baker: &TestBaker) -> Primitive {
    let is_leaf = |x: u32, y: u32| x.abs_diff(8).pow(2) + y.abs_diff(8).pow(2) < 50;
    let disc = baker.texture(16, |x, y| [255, 255, 255, if is_leaf(x, y) { 255 } else { 0 }]);
    leaves(200, 0.5)
        .with(Material { alpha: AlphaMode::Mask { cutoff: 0.5 }, ..green() }.with(TextureSlot::BaseColor, disc))
}

#[test]
fn a_crown_of_cut_out_or_of_modelled_leaves_keeps_its_weight_on_a_few_cards() {
    let baker = TestBaker::new();
    for crown in [crown(&baker), leaves(3000, 0.09).with(green())] {
        let proxy = baker.bake_one(Builder::Simplify(capped(40), Some(TEXTURES)), &[crown]);
        assert!(proxy.triangles() <= 40 && (0.85..1.15).contains(&proxy.weight()), "{}", proxy.weight());
        assert_near(proxy.front(0.3, 0.2).unwrap().base_color, GREEN, 0.02);
    }
}

#[test]
fn a_wood_too_large_for_the_cap_becomes_masses_and_loses_no_tree() {
    let baker = TestBaker::new();
    let places: Vec<DAffine3> = probes(80.0).map(|(x, z)| at(x, (x * z).sin(), z)).collect();
    let wood = [baker.source(&[crown(&baker)], &places)];
    let builder = Builder::Simplify(capped(500), Some(TEXTURES));
    let proxy = baker.follow(Recipe { distance: 600.0, ..baker.recipe(builder, &wood) });
    assert!(proxy.triangles() <= 500 && proxy.baked.report.culled == 0);
    assert!(proxy.compare().overlap > 0.85 && (0.9..1.1).contains(&proxy.weight()), "{}", proxy.compare().overlap);
    let is_covered = |place: &&DAffine3| proxy.look(place.translation + glam::DVec3::Y * 20.0, Vec3::NEG_Y).is_some();
    assert!(places.iter().filter(is_covered).count() > 580);
}
