//! Landscape as a renderer draws it: morphed toward its next level, and stitched to its neighbours.

use glam::{DAffine3, Vec3};
use wpd_bake::*;
use wpd_fixtures::with_positions;
use wpd_scene::Material;
use wpd_streaming::stitch;

use crate::baker::*;
use crate::landscape::{hills, placed, terrain, window};

/// Each level is seen from three times as far as the one before.
fn distance_of(level: i32) -> f64 {
    DISTANCE * 3f64.powi(level)
}

fn bake_level<'a>(baker: &'a TestBaker, tile: BakeSource, level: i32, error_pixels: f32) -> Proxy<'a> {
    let recipe = baker.recipe(SIMPLIFY, &[tile]);
    let next_error = Some(error_pixels * distance_of(level + 1) as f32 / FOCAL_PIXELS);
    let landscape = recipe.landscape.map(|options| LandscapeOptions { error_pixels, next_error, ..options });
    baker.follow(Recipe { distance: distance_of(level), landscape, ..recipe })
}

fn posed<'a, const COUNT: usize>(shown: [(&Proxy<'a>, f32); COUNT], distance: f64) -> [Proxy<'a>; COUNT] {
    let terrains = shown.map(|(proxy, _)| proxy.detail().terrain.unwrap());
    let poses = stitch(&terrains.iter().zip(shown).map(|(terrain, (_, morph))| (terrain, morph)).collect::<Vec<_>>());
    std::array::from_fn(|n| {
        shown[n].0.redrawn(&with_positions(&shown[n].0.file(), &terrains[n].positions(&poses[n])), distance)
    })
}

fn height(proxy: &Proxy, x: f64, z: f64) -> f32 {
    30.0 - proxy.look([x, 30.0, z], Vec3::NEG_Y).unwrap().distance
}

/// The widest step between two tiles that meet at x = 32.
fn widest_gap([left, right]: [&Proxy; 2]) -> f32 {
    probes(32.0).take(80).map(|(_, z)| (height(left, 31.9999, z) - height(right, 32.0001, z)).abs()).fold(0.0, f32::max)
}

#[test]
fn no_ray_finds_a_gap_between_any_two_levels_at_any_stage_of_the_morph() {
    let baker = TestBaker::new();
    // Without skirts, only the stitching can close a gap.
    let levels = [0, 1].map(|column| {
        let tile = placed(&baker, &Terrain { skirt: Some(0.0), ..terrain(&baker, column, hills) });
        [0, 1, 2, 3].map(|level| bake_level(&baker, tile.clone(), level, 0.5))
    });
    assert!(widest_gap([&levels[0][0], &levels[1][3]]) > 0.5);
    for left in &levels[0] {
        for right in &levels[1] {
            for morphs in [[0.0, 0.0], [0.3, 0.0], [0.2, 0.9], [1.0, 0.5], [1.0, 1.0]] {
                let gap = widest_gap(posed([(left, morphs[0]), (right, morphs[1])], DISTANCE).each_ref());
                assert!(
                    gap < 2e-3,
                    "{gap} between {} and {} triangles at {morphs:?}",
                    left.triangles(),
                    right.triangles()
                );
            }
        }
    }
}

#[test]
fn a_stitched_side_folds_its_skirt_and_any_other_keeps_it() {
    let baker = TestBaker::new();
    let left = bake_level(&baker, placed(&baker, &terrain(&baker, 0, hills)), 0, 0.5);
    let right = |detail| bake_level(&baker, placed(&baker, &Terrain { detail, ..terrain(&baker, 1, hills) }), 1, 0.5);
    let has_skirt =
        |proxy: &Proxy, x: f64, way: Vec3| proxy.look([x, 10.0, 4.0], way).is_some_and(|hit| hit.distance < 1.1);
    let [stitched, _] = posed([(&left, 0.5), (&right(TerrainDetail::Automatic), 0.0)], DISTANCE);
    assert!(!has_skirt(&stitched, 33.0, Vec3::NEG_X) && has_skirt(&stitched, -1.0, Vec3::X));
    // Neither of these has all of the other's vertices.
    let coarse = bake_level(&baker, placed(&baker, &terrain(&baker, 0, hills)), 2, 0.5);
    let [beside_grid, _] = posed([(&coarse, 0.5), (&right(TerrainDetail::Stride(3)), 0.0)], DISTANCE);
    assert!(has_skirt(&beside_grid, 33.0, Vec3::NEG_X));
}

#[test]
fn a_whole_morph_puts_every_vertex_on_the_next_level_however_the_tile_is_placed() {
    let baker = TestBaker::new();
    let transform =
        at(500.0, -3.0, 40.0) * DAffine3::from_rotation_y(0.7) * DAffine3::from_scale([2.0, 1.5, 2.0].into());
    let tile = BakeSource {
        transforms: vec![transform],
        ..placed(&baker, &Terrain { skirt: Some(0.0), ..terrain(&baker, 0, hills) })
    };
    let [fine, coarse] = [1, 2].map(|level| bake_level(&baker, tile.clone(), level, 0.5));
    let next = coarse.corners();
    let furthest = |proxy: &Proxy| {
        let stray =
            |point: Vec3| next.iter().map(|&corners| distance_to_triangle(point, corners)).fold(f32::MAX, f32::min);
        proxy.corners().into_iter().flatten().map(stray).fold(0.0, f32::max)
    };
    assert!(furthest(&fine) > 0.1);
    assert!(furthest(&posed([(&fine, 1.0)], DISTANCE)[0]) < 1e-3);
}

#[test]
fn the_picture_changes_less_across_a_swap_after_a_morph() {
    let baker = TestBaker::new();
    let tile = placed(&baker, &Terrain { skirt: Some(0.0), ..terrain(&baker, 0, hills) });
    for error_pixels in [0.35, 2.0] {
        let [fine, coarse] = [0, 1].map(|level| bake_level(&baker, tile.clone(), level, error_pixels));
        let next = [BakeSource::anonymous(SourceKind::Artifact(coarse.baked.artifact), Vec::new())];
        let [pop, morphed] =
            [0.0, 1.0].map(|morph| posed([(&fine, morph)], distance_of(1))[0].compare_with(&next).error);
        println!("at {error_pixels} pixels, a swap changes the picture by {pop:.4}, and by {morphed:.4} after a morph");
        assert!(morphed < 0.9 * pop);
    }
}

#[test]
fn normals_and_colours_agree_across_a_side_between_any_two_levels() {
    let baker = TestBaker::new();
    let levels = [0, 1].map(|column| {
        let mut tile = terrain(&baker, column, hills);
        let weights = Some(window(&baker, column, |x, z| (x + z) / 96.0));
        tile.layers.push(TerrainLayer { weights, tile_size: 4.0, material: Material::matte([1.0, 0.0, 0.0, 1.0]) });
        [0, 1].map(|level| bake_level(&baker, placed(&baker, &tile), level, 0.35))
    });
    for (left, right) in levels[0].iter().flat_map(|left| levels[1].iter().map(move |right| (left, right))) {
        for (_, z) in probes(32.0).take(40) {
            let [near, far] = [(left, 31.999), (right, 32.001)]
                .map(|(proxy, x)| proxy.look([x, 30.0, z], Vec3::NEG_Y).unwrap().surface);
            assert_near(near.normal, far.normal, 0.08);
            assert_near(near.base_color, far.base_color, 0.02);
        }
    }
}
