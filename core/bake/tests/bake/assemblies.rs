//! Cells of many small parts: what joins, what is hidden, and what lies on what.

use glam::{DAffine3, DVec3, Vec3};
use wpd_bake::*;
use wpd_fixtures::SolidBuilder;
use wpd_scene::{AlphaMode, Material, Primitive, TextureSlot};

use crate::baker::*;

const BOTH: [Builder; 2] = [SIMPLIFY, APPROXIMATE];

fn red() -> Material {
    Material::matte([1.0, 0.0, 0.0, 1.0])
}

/// Facing up, at this height.
fn sheet(half: f32, height: f32) -> SolidBuilder {
    let corners = [(-half, half), (half, half), (half, -half), (-half, -half)];
    SolidBuilder::default().face(&corners.map(|(x, z)| Vec3::new(x, height, z))).take()
}

fn ball() -> Primitive {
    SolidBuilder::default().blob([0.0; 3], [1.0; 3], 0.0, 12).take().with(red())
}

/// A closed hut from the origin to (6, 6, 6), of panels with 4 cm between them.
pub(crate) fn hut(baker: &TestBaker, place: DAffine3) -> BakeSource {
    let middle = place * at(3.0, 3.0, 3.0);
    let turns = [0.0, 90.0, 180.0, 270.0].map(|it: f64| DAffine3::from_rotation_y(it.to_radians())).into_iter();
    let turns = turns.chain([90.0, -90.0].map(|it: f64| DAffine3::from_rotation_x(it.to_radians())));
    let panels = turns.flat_map(|turn| {
        (0..16).map(move |n| middle * turn * at(f64::from(n % 4) * 1.5 - 2.25, f64::from(n / 4) * 1.5 - 2.25, 3.0))
    });
    baker.source(&[cuboid([-0.73, -0.73, -0.4], [0.73, 0.73, 0.0]).with(grey())], &panels.collect::<Vec<_>>())
}

#[test]
fn panels_with_gaps_become_flat_walls_with_sharp_corners_at_any_angle() {
    let baker = TestBaker::new();
    for (builder, yaw) in [(SIMPLIFY, 0.0), (APPROXIMATE, 0.5), (SIMPLIFY, 2.2)] {
        let place = at(7.0, 0.0, -9.0) * DAffine3::from_rotation_y(yaw);
        let proxy = baker.bake(builder, &[hut(&baker, place)]);
        let inward = place.transform_vector3(DVec3::NEG_Z).as_vec3();
        // Every fifteenth step falls in a gap, and the first and last are a pixel from a corner.
        for (x, y) in (1..60).flat_map(|x| [0.1, 1.5, 4.0, 5.9].map(|y| (f64::from(x) / 10.0, y))) {
            let hit = proxy.look(place.transform_point3(DVec3::new(x, y, 16.0)), inward);
            let distance = hit.map_or(f32::NAN, |hit| hit.distance);
            assert!((distance - 10.0).abs() < 0.06, "{distance} at ({x}, {y}), turned by {yaw}");
        }
        assert!(proxy.triangles() < 96 * 12 / 2, "{}", proxy.triangles());
        assert!(proxy.look(place.transform_point3(DVec3::splat(3.0)), inward).is_none(), "it has no inside");
    }
}

#[test]
fn a_heap_has_no_crack_under_any_cap() {
    let baker = TestBaker::new();
    let crate_at = |n: u32| {
        let [x, y, z] = [n % 12, n / 12 % 3, n / 36].map(|it| f64::from(it) * 2.0);
        at(x, y, z) * DAffine3::from_rotation_y(f64::from(n)) * DAffine3::from_rotation_x(f64::from(n) * 0.7)
    };
    let heap = [baker.source(&[cuboid([-1.8; 3], [1.8; 3]).with(grey())], &(0..144).map(crate_at).collect::<Vec<_>>())];
    for cap in [150, 3000] {
        let proxy = baker.bake(Builder::Simplify(capped(cap), Some(TEXTURES)), &heap);
        let overlap = proxy.compare().overlap;
        assert!(proxy.triangles() <= cap as u64 && overlap > if cap > 150 { 0.98 } else { 0.7 }, "{cap}: {overlap}");
        for (x, z) in probes(1.0).take(200) {
            let hit = proxy.look([x * 22.0, 20.0, z * 6.0], Vec3::NEG_Y);
            assert!(hit.is_some_and(|hit| hit.distance < 17.0), "a hole at ({x}, {z}) under a cap of {cap}");
        }
    }
}

#[test]
fn a_roof_of_tiles_smaller_than_a_voxel_stays_a_roof() {
    let baker = TestBaker::new();
    let slope = DAffine3::from_rotation_x(0.5);
    let places: Vec<_> = (0..900).map(|n| slope * at(f64::from(n % 30) * 0.2, 0.0, f64::from(n / 30) * 0.2)).collect();
    let tile = cuboid([0.0; 3], [0.19, 0.02, 0.19]);
    let mut whole = SolidBuilder::default();
    places.iter().for_each(|place| whole.0.append(&tile.0, place));
    let as_actors = baker.source(&[tile.with(red())], &places);
    for roof in [as_actors, baker.source(&[whole.with(red())], &[DAffine3::IDENTITY])] {
        let proxy = baker.bake(Builder::Simplify(capped(200), Some(TEXTURES)), &[roof]);
        let seen = probes(4.6).filter(|&(x, z)| proxy.look([x + 0.5, 9.0, z + 0.3], Vec3::NEG_Y).is_some());
        let seen = seen.count();
        assert!(seen > 570 && proxy.triangles() <= 200, "{seen} of 600, by {} triangles", proxy.triangles());
    }
}

#[test]
fn a_house_with_much_trim_is_joined_only_under_a_cap_that_it_half_fills() {
    let baker = TestBaker::new();
    let mut house = SolidBuilder::default();
    house.cuboid([0.0; 3], [12.0; 3]);
    for number in 0..450u16 {
        let corner = Vec3::new(f32::from(number % 25) * 0.45 + 0.3, f32::from(number / 25) * 0.6 + 0.5, 12.0);
        house.cuboid(corner, corner + 0.3);
    }
    let street: Vec<DAffine3> = (0..6).map(|number| at(f64::from(number) * 20.0, 0.0, 0.0)).collect();
    let houses = [baker.source(&[house.with(grey())], &street)];
    let is_joined = |cap: usize| {
        let proxy = baker.bake(Builder::Simplify(capped(cap), Some(TEXTURES)), &houses);
        let stored = baker.library.record::<BakeSources>(proxy.baked.sources).unwrap();
        stored.own.iter().any(|source| matches!(source.shape, SourceKind::StandIn(_)))
    };
    assert_eq!([15_000, 5_000].map(is_joined), [false, true]);
}

#[test]
fn furniture_costs_nothing_unless_the_layer_says_so() {
    let baker = TestBaker::new();
    let furnished = [hut(&baker, DAffine3::IDENTITY), baker.source(&[ball()], &[at(3.0, 3.0, 3.0)])];
    for builder in BOTH {
        let proxy = baker.bake(builder, &furnished);
        assert_eq!(
            (proxy.triangles(), proxy.baked.report.culled),
            (baker.bake(builder, &furnished[..1]).triangles(), 1)
        );
    }
    let proxy = baker.bake(Builder::Simplify(Reduction { cull_hidden: false, ..UNCAPPED }, Some(TEXTURES)), &furnished);
    for (direction, distance) in [(Vec3::NEG_Z, 1.0), (Vec3::Z, 0.6)] {
        assert!((proxy.look([3.0, 3.0, 5.0], direction).unwrap().distance - distance).abs() < 0.1);
    }
}

#[test]
fn a_room_that_a_missing_panel_shows_is_drawn_but_takes_few_texels() {
    let baker = TestBaker::new();
    let exact = TextureOptions { tolerance: 0.0, ..TEXTURES };
    let bake = |missing: Option<usize>| {
        let mut walls = hut(&baker, DAffine3::IDENTITY);
        missing.inspect(|&panel| _ = walls.transforms.remove(panel));
        let sign = baker.source(&[card(1.2).with(red())], &[at(4.5, 4.5, 6.02)]);
        baker.bake(Builder::Simplify(UNCAPPED, Some(exact)), &[walls, sign])
    };
    let [closed, open] = [None, Some(5)].map(bake);
    let back_wall = open.look([2.25, 2.25, 10.0], Vec3::NEG_Z).unwrap();
    assert!((back_wall.distance - 9.6).abs() < 0.1, "{}", back_wall.distance);
    assert_near(back_wall.surface.base_color, [0.5; 3], 0.03);
    let [closed, open] = [closed, open].map(|proxy| proxy.baked.report.proxy.texels as f32);
    assert!(closed > 0.0 && open < 1.4 * closed, "{open} texels, and {closed} without the room");
}

#[test]
fn what_lies_under_a_ground_mesh_is_left_out_but_not_what_holds_up_a_roof() {
    let baker = TestBaker::new();
    let ground = baker.source(&[sheet(20.0, 0.0).with(grey())], &[DAffine3::IDENTITY]);
    let rocks = baker.source(&[ball()], &[at(0.0, -3.0, 0.0), at(18.0, -2.0, 0.0), at(5.0, 0.0, 0.0)]);
    let pillar = [cuboid([-0.5, -8.0, -0.5], [0.5, 0.0, 0.5]).with(red())];
    let pillars = baker.source(&pillar, &[at(0.0, 0.0, 0.0), at(9.0, 0.0, 9.0)]);
    for builder in BOTH {
        let proxy = baker.bake(builder, &[ground.clone(), rocks.clone()]);
        assert_eq!(proxy.baked.report.culled, 2);
        assert!(proxy.look([5.0, 9.0, 0.0], Vec3::NEG_Y).unwrap().distance < 8.1);
        assert!(proxy.look([5.0, -9.0, 0.0], Vec3::Y).is_none(), "the buried half is gone");
        assert!(baker.bake(builder, &[ground.clone(), pillars.clone()]).look([0.0, -4.0, 30.0], Vec3::NEG_Z).is_some());
    }
}

#[test]
fn a_lattice_keeps_its_weight_from_every_side_at_every_distance() {
    let baker = TestBaker::new();
    let rod = cuboid([-0.04, 0.0, -0.04], [0.04, 6.0, 0.04]);
    let upright = (0..16).map(|n| at(f64::from(n % 4) * 2.0, 0.0, f64::from(n / 4) * 2.0));
    let level =
        (0..16).map(|n| at(6.0, f64::from(n % 4) * 2.0, f64::from(n / 4) * 2.0) * DAffine3::from_rotation_z(1.57));
    let places: Vec<DAffine3> = upright.chain(level).collect();
    let mut whole = SolidBuilder::default();
    places.iter().for_each(|place| whole.0.append(&rod.0, place));
    for lattice in
        [baker.source(&[rod.with(red())], &places), baker.source(&[whole.with(red())], &[DAffine3::IDENTITY])]
    {
        for distance in [DISTANCE, 4.0 * DISTANCE] {
            let recipe = Recipe { distance, ..baker.recipe(SIMPLIFY, std::slice::from_ref(&lattice)) };
            let proxy = baker.follow(recipe);
            assert!((0.7..1.3).contains(&proxy.weight()), "{} from {distance} m", proxy.weight());
            assert!(distance > DISTANCE || proxy.triangles() <= 32 * 4, "a rod takes two cards at most");
        }
    }
}

#[test]
fn glass_stays_glass_in_one_more_draw() {
    let baker = TestBaker::new();
    let glass = Material { alpha: AlphaMode::Blend, two_sided: true, ..Material::matte([0.2, 0.5, 0.8, 0.3]) };
    for count in [1, 9] {
        let places: Vec<_> = (0..count).map(|n| at(f64::from(n % 3) * 2.0, f64::from(n / 3) * 2.0, 0.0)).collect();
        let panes = baker.source(&[card(2.0).with(glass.clone())], &places);
        let behind = baker.source(&[ball()], &[at(1.0, 1.0, -4.0)]);
        for builder in WITH_ATLAS {
            let proxy = baker.bake(builder, &[panes.clone(), behind.clone()]);
            let hit = proxy.look([1.0, 1.0, 9.0], Vec3::NEG_Z).unwrap();
            assert!((hit.coverage - 0.3).abs() < 0.02 && proxy.baked.report.proxy.draw_calls == 2, "{}", hit.coverage);
            assert_near(hit.surface.base_color, [0.2, 0.5, 0.8], 0.02);
            assert!(proxy.look([1.0, 1.0, -1.0], Vec3::NEG_Z).is_some(), "glass hides nothing");
        }
    }
}

#[test]
fn signs_and_soft_stains_are_baked_into_a_piece_and_into_an_assembly() {
    let baker = TestBaker::new();
    let stain = Material { alpha: AlphaMode::Blend, ..Material::matte([0.0, 0.0, 0.0, 0.5]) };
    let block = baker.source(&[cuboid([0.0; 3], [6.0; 3]).with(grey())], &[DAffine3::IDENTITY]);
    let sign = baker.source(&[card(1.2).with(red())], &[at(0.9, 0.9, 6.02)]);
    let stain = baker.source(&[card(1.2).with(stain)], &[at(3.9, 3.9, 6.02)]);
    for host in [block, hut(&baker, DAffine3::IDENTITY)] {
        let proxy = baker.bake(SIMPLIFY, &[host, sign.clone(), stain.clone()]);
        for (at, expected) in [(1.2, [1.0, 0.0, 0.0]), (4.2, [0.25; 3]), (2.6, [0.5; 3])] {
            assert_near(proxy.front(at, at).unwrap().base_color, expected, 0.03);
            assert!(proxy.look([at, at, 5.9], Vec3::NEG_Z).is_none() && proxy.primitives.len() == 1);
        }
    }
}

#[test]
fn a_sign_is_baked_into_its_wall_only_while_that_lies_behind_it() {
    let baker = TestBaker::new();
    let sign = baker.source(&[card(1.2).with(red())], &[at(0.9, 0.9, 6.02)]);
    // These keep the HLOD's origin, and so the sign's place in it, as it is.
    let posts = baker.source(&[cuboid([0.0; 3], [1.0; 3]).with(grey())], &[at(-9.0, 0.0, -9.0), at(15.0, 0.0, 15.0)]);
    for (depth, z, is_baked_in) in [(6.0, 0.0, true), (6.0, -0.15, false), (5.85, 0.0, false), (6.0, 0.0, true)] {
        let wall = baker.source(&[cuboid([0.0; 3], [6.0, 6.0, depth]).with(grey())], &[at(0.0, 0.0, z)]);
        let proxy = baker.bake(SIMPLIFY, &[wall, sign.clone(), posts.clone()]);
        assert_near(proxy.front(1.2, 1.2).unwrap().base_color, [1.0, 0.0, 0.0], 0.03);
        let meets_the_wall = proxy.look([1.2, 1.2, 6.03], Vec3::NEG_Z).unwrap().distance > 0.02;
        assert_eq!(meets_the_wall, is_baked_in, "{depth} {z}");
    }
}

#[test]
fn a_wire_fence_finer_than_a_texel_keeps_its_coverage() {
    let baker = TestBaker::new();
    let wires = baker.texture(16, |x, y| [255, 255, 255, if x < 2 || y < 2 { 255 } else { 0 }]);
    let wires = wpd_scene::Texture { scale: glam::Vec2::splat(50.0), ..wires };
    let fence = Material { alpha: AlphaMode::Mask { cutoff: 0.5 }, two_sided: true, ..grey() }
        .with(TextureSlot::BaseColor, wires);
    for builder in WITH_ATLAS {
        let proxy = baker.bake_one(builder, &[card(4.0).with(fence.clone())]);
        // It looks through a mip, as it is seen from farther off.
        let coverage = |(x, y)| proxy.look_at_footprint([x, y, 9.0], Vec3::NEG_Z, 0.3).map_or(0.0, |hit| hit.coverage);
        let coverage = probes(4.0).map(coverage).sum::<f32>() / 600.0;
        assert!((coverage - 0.234).abs() < 0.03, "{builder:?}: {coverage}");
    }
}
