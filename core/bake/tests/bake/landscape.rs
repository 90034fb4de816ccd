//! Terrain: its detail, its seams and its maps.

use glam::{DAffine3, DVec2, DVec3, IVec2, UVec2, Vec2, Vec3};
use wpd_bake::*;
use wpd_scene::{Field, Material, TextureSlot, Wrap};

use crate::baker::*;

const QUADS: u32 = 32;

/// Of a map of 65 × 33 samples, a metre apart; `value` is from 0 to 65.
pub(crate) fn window(baker: &TestBaker, column: u32, value: impl Fn(f32, f32) -> f32) -> Window {
    let samples = (0..65 * 33).flat_map(|n| ((value((n % 65) as f32, (n / 65) as f32) * 1000.0) as u16).to_le_bytes());
    let request = wpd_scene::FieldRequest { size: Some(UVec2::new(65, 33)), ..Default::default() };
    let map = Field::decode(samples.collect(), "map.r16", request).unwrap().0;
    let field = baker.library.add_record(&map.window(IVec2::ZERO, IVec2::MAX).0).unwrap();
    Window { field, first: Vec2::new((column * QUADS) as f32, 0.0), step: Vec2::ONE, scale: 0.001, offset: 0.0 }
}

pub(crate) fn terrain(baker: &TestBaker, column: u32, height: impl Fn(f32, f32) -> f32) -> Terrain {
    Terrain {
        holes: None,
        quads: UVec2::splat(QUADS),
        spacing: 1.0,
        heights: window(baker, column, height),
        lowest: 0.0,
        highest: 20.0,
        detail: TerrainDetail::Automatic,
        skirt: None,
        neighbours: [true; 4],
        place_in_map: DVec2::new((column * QUADS).into(), 0.0),
        layers: vec![TerrainLayer { weights: None, tile_size: 4.0, material: grey() }],
    }
}

pub(crate) fn placed(baker: &TestBaker, terrain: &Terrain) -> BakeSource {
    let shape = SourceKind::Landscape(baker.library.add_record(terrain).unwrap(), 1.0);
    BakeSource::anonymous(shape, vec![at(terrain.place_in_map.x, 0.0, 0.0)])
}

pub(crate) fn hills(x: f32, z: f32) -> f32 {
    10.0 + 4.0 * (z * 0.4).sin() + 2.0 * (x * 0.2).cos()
}

fn hill_normal(x: f32, z: f32) -> Vec3 {
    Vec3::new(0.4 * (x * 0.2).sin(), 1.0, -1.6 * (z * 0.4).cos()).normalize()
}

#[test]
fn a_flat_map_is_a_handful_of_triangles() {
    let baker = TestBaker::new();
    let report = baker.bake(INSTANCING, &[placed(&baker, &terrain(&baker, 0, |_, _| 5.0))]).baked.report;
    assert_eq!((report.proxy.triangles, report.proxy.texels, report.warnings.len()), (10, 0, 0));
}

#[test]
fn no_ray_finds_a_gap_between_tiles_at_different_detail() {
    let baker = TestBaker::new();
    for detail in [TerrainDetail::Automatic, TerrainDetail::Stride(8), TerrainDetail::Stride(1 << 16)] {
        let tiles = [terrain(&baker, 0, hills), Terrain { detail, ..terrain(&baker, 1, hills) }];
        let proxy = baker.bake(SIMPLIFY, &tiles.each_ref().map(|tile| placed(&baker, tile)));
        for z in (1..64).map(|step| f64::from(step) * 0.5) {
            let [left, right] =
                [31.999, 32.001].map(|x| 30.0 - f64::from(proxy.look([x, 30.0, z], Vec3::NEG_Y).unwrap().distance));
            let (from, way) = if left < right { (31.99, Vec3::X) } else { (32.01, Vec3::NEG_X) };
            let step = proxy.look([from, (left + right) / 2.0, z], way);
            assert!(
                (left - right).abs() < 0.02 || step.is_some_and(|hit| hit.distance < 0.02),
                "{detail:?} at z = {z}"
            );
        }
    }
}

#[test]
fn the_error_follows_the_distance_and_a_cap_is_met() {
    let baker = TestBaker::new();
    let tiles = [0, 1].map(|column| placed(&baker, &terrain(&baker, column, hills)));
    let recipe = baker.recipe(INSTANCING, &tiles);
    let [near, far] = [DISTANCE, 8.0 * DISTANCE].map(|distance| baker.follow(Recipe { distance, ..recipe.clone() }));
    assert!(near.triangles() > 2 * far.triangles() && near.baked.report.proxy.draw_calls == 1);
    for (x, z) in [(3.0, 7.0), (40.0, 21.0), (63.0, 1.0)] {
        assert!(
            (30.0 - near.look([x, 30.0, z], Vec3::NEG_Y).unwrap().distance - hills(x as f32, z as f32)).abs() <= 0.036
        );
    }
    let landscape = recipe.landscape.map(|options| LandscapeOptions { max_triangles: Some(300), ..options });
    assert!((200..=300).contains(&baker.follow(Recipe { landscape, ..recipe }).triangles()));
}

#[test]
fn normals_are_the_heightmaps_even_after_a_parent_bakes_the_artifact_again() {
    let baker = TestBaker::new();
    let coarse = Terrain { detail: TerrainDetail::Stride(4), ..terrain(&baker, 0, hills) };
    let child = baker.bake(SIMPLIFY, &[placed(&baker, &coarse)]);
    let parent = baker.bake(
        Builder::Merge(Some(TEXTURES)),
        &[BakeSource::anonymous(SourceKind::Artifact(child.baked.artifact), vec![])],
    );
    for (x, z) in [(3.3, 7.1), (17.0, 21.5), (29.0, 2.0)] {
        for proxy in [&child, &parent] {
            assert_near(
                proxy.look([x, 30.0, z], Vec3::NEG_Y).unwrap().surface.normal,
                hill_normal(x as f32, z as f32),
                0.07,
            );
        }
    }
    let stretched =
        BakeSource { transforms: vec![DAffine3::from_scale(DVec3::new(2.0, 1.0, 2.0))], ..placed(&baker, &coarse) };
    let normal = baker.bake(SIMPLIFY, &[stretched]).look([34.0, 30.0, 43.0], Vec3::NEG_Y).unwrap().surface.normal;
    assert_near(normal, (hill_normal(17.0, 21.5) * Vec3::new(0.5, 1.0, 0.5)).normalize(), 0.07);
}

#[test]
fn layers_blend_by_their_weights_into_clamped_textures_that_meet_at_the_seam() {
    let baker = TestBaker::new();
    let tiles = [0, 1].map(|column| {
        let mut tile = terrain(&baker, column, |_, _| 1.0);
        tile.layers[0].material = Material::matte([0.0, 1.0, 0.0, 1.0]);
        let weights = Some(window(&baker, column, |x, _| x / 64.0));
        tile.layers.push(TerrainLayer { weights, tile_size: 4.0, material: Material::matte([1.0, 0.0, 0.0, 1.0]) });
        placed(&baker, &tile)
    });
    let proxy = baker.bake(INSTANCING, &tiles);
    for x in [0.01, 16.0, 31.99, 32.01, 63.99] {
        let rock = x as f32 / 64.0;
        assert_near(proxy.look([x, 9.0, 9.0], Vec3::NEG_Y).unwrap().surface.base_color, [rock, 1.0 - rock, 0.0], 0.01);
    }
    assert_eq!(proxy.primitives[0].material.texture(TextureSlot::BaseColor).unwrap().sampler.wrap, [Wrap::Clamp; 2]);
}

#[test]
fn a_road_is_baked_into_the_ground_and_what_is_buried_is_left_out() {
    let baker = TestBaker::new();
    let ground = placed(&baker, &terrain(&baker, 0, hills));
    let mut road = wpd_fixtures::SolidBuilder::default();
    road.surface([32, 4], |along, across| {
        let x = along * 32.0;
        let z = 18.0 - across * 4.0;
        (Vec3::new(x, hills(x, z) + 0.05, z), hill_normal(x, z), Vec2::ZERO)
    });
    let road = baker.source(&[road.with(Material::matte([1.0, 0.0, 0.0, 1.0]))], &[DAffine3::IDENTITY]);
    let cellar = baker.source(&[cuboid([10.0, 0.0, 2.0], [14.0, 3.0, 6.0]).with(grey())], &[DAffine3::IDENTITY]);
    for builder in EVERY_BUILDER.into_iter().filter(|builder| *builder != INSTANCING) {
        let recipe = baker.recipe(builder, &[ground.clone(), road.clone(), cellar.clone()]);
        let proxy = baker.follow(Recipe { distance: 4.0 * DISTANCE, ..recipe });
        let colour_at = |x: f64, z: f64| proxy.look([x, 50.0, z], Vec3::NEG_Y).unwrap().surface.base_color;
        for (x, z) in probes(1.0).take(100) {
            assert_near(colour_at(1.0 + x * 30.0, 14.5 + z * 3.0), Vec3::X, 0.03);
            assert_near(colour_at(1.0 + x * 30.0, 19.0 + z * 3.0), [0.5; 3], 0.03);
        }
        if [SIMPLIFY, APPROXIMATE].contains(&builder) {
            assert_eq!((proxy.primitives.len(), proxy.baked.report.culled), (1, 1));
        }
    }
}

#[test]
fn a_hole_is_open_to_its_rim_and_no_further() {
    let baker = TestBaker::new();
    let is_hole = |x: u32, z: u32| (8..20).contains(&x) && z < 9;
    let mask = (0..QUADS * QUADS).map(|quad| is_hole(quad % QUADS, quad / QUADS).into()).collect();
    let holes = Some(baker.library.add_record(&Field::of_u8(UVec2::splat(QUADS), mask)).unwrap());
    let proxy = baker.bake(SIMPLIFY, &[placed(&baker, &Terrain { holes, ..terrain(&baker, 0, |_, _| 5.0) })]);
    for (x, z) in (0..QUADS).flat_map(|x| (0..QUADS).map(move |z| (x, z))) {
        let hit = proxy.look([f64::from(x) + 0.4, 30.0, f64::from(z) + 0.5], Vec3::NEG_Y);
        assert_eq!(hit.is_none(), is_hole(x, z), "{x} {z}");
    }
    assert!(proxy.look([14.0, 4.9, -1.0], Vec3::Z).is_none_or(|skirt| skirt.distance > 2.0));
}
