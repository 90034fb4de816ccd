//! Shapes, places and triangle counts.

use std::sync::atomic::Ordering;

use glam::{DAffine3, DVec3, Vec3};
use wpd_bake::*;
use wpd_fixtures::SolidBuilder;
use wpd_scene::{Primitive, TextureSlot};

use crate::baker::*;

fn ball(radius: f32, rings: u32) -> Primitive {
    SolidBuilder::default().blob([0.0; 3], [radius; 3], 0.0, rings).take().with(grey())
}

fn distance(proxy: &Proxy, from: impl Into<DVec3>, direction: Vec3) -> f32 {
    proxy.look(from, direction).map_or(f32::NAN, |hit| hit.distance)
}

#[test]
fn mirrored_copies_face_outward_and_are_batched_apart() {
    let baker = TestBaker::new();
    let copies = [(0.0, 1.0), (5.0, -1.0), (10.0, 1.0)]
        .map(|(x, flip)| at(x, 0.0, 0.0) * DAffine3::from_scale(DVec3::new(flip, 1.0, 1.0)));
    let cubes = [baker.source(&[cuboid([0.0; 3], [2.0; 3]).with(grey())], &copies)];
    for builder in EVERY_BUILDER {
        let proxy = baker.bake(builder, &cubes);
        for x in [1.0, 4.0, 11.0] {
            let hit = proxy.look([x, 1.0, 10.0], Vec3::NEG_Z).unwrap();
            assert_near(hit.surface.normal * hit.distance, [0.0, 0.0, 8.0], 0.1);
        }
        assert_eq!(proxy.baked.report.proxy.draw_calls, if builder == INSTANCING { 2 } else { 1 });
    }
}

#[test]
fn a_shear_survives() {
    let baker = TestBaker::new();
    let sheared = DAffine3::from_scale(DVec3::new(3.0, 1.0, 1.0)) * DAffine3::from_rotation_z(45f64.to_radians());
    for builder in EVERY_BUILDER {
        let proxy = baker.bake(builder, &[baker.source(&[cuboid([-1.0; 3], [1.0; 3]).with(grey())], &[sheared])]);
        let hit = proxy.look([3.0, 10.0, 0.0], Vec3::NEG_Y).unwrap();
        assert!((hit.distance - (11.0 - 2f32.sqrt())).abs() < 0.02, "{builder:?}");
        assert_near(hit.surface.normal, Vec3::new(1.0, 3.0, 0.0).normalize(), 0.03);
    }
}

#[test]
fn a_huge_plane_and_a_tiny_prop_both_stay_put_far_from_the_origin() {
    let baker = TestBaker::new();
    let far = 100_000.0;
    let plane = baker.source(&[cuboid([-500.0, -1.0, -500.0], [500.0, 0.0, 500.0]).with(grey())], &[at(far, 0.0, far)]);
    let prop = baker.source(&[cuboid([0.0; 3], [0.1; 3]).with(grey())], &[at(far + 400.003, 0.0, far)]);
    for builder in EVERY_BUILDER {
        let proxy = baker.bake(builder, &[plane.clone(), prop.clone()]);
        assert!((distance(&proxy, [far + 399.0, 0.05, far + 0.05], Vec3::X) - 1.003).abs() < 0.035, "{builder:?}");
        assert!((distance(&proxy, [far - 499.9, 1.0, far + 499.9], Vec3::NEG_Y) - 1.0).abs() < 0.035, "{builder:?}");
    }
}

#[test]
fn a_flat_shaded_sphere_without_shared_vertices_is_welded_and_reduced() {
    let baker = TestBaker::new();
    let smooth = ball(2.0, 48).geometry;
    let mut faceted = SolidBuilder::default();
    smooth
        .triangles()
        .iter()
        .for_each(|triangle| _ = faceted.face(&triangle.map(|index| smooth.positions[index as usize])));
    faceted.0.uvs[0].clear();
    for builder in [SIMPLIFY, APPROXIMATE, Builder::Simplify(UNCAPPED, None)] {
        let proxy = baker.bake_one(builder, &[faceted.clone().with(grey())]);
        assert!(
            proxy.triangles() < smooth.triangles().len() as u64 / 5 && proxy.compare().overlap > 0.96,
            "{builder:?}: {}",
            proxy.triangles()
        );
    }
}

#[test]
fn under_any_cap_something_is_kept_or_the_cull_is_recorded() {
    let baker = TestBaker::new();
    let bench =
        [baker.source(&[cuboid([0.0; 3], [12.0, 0.05, 0.3]).with(grey())], &[at(0.0, 0.0, 0.0), at(0.0, 0.0, 3.0)])];
    for cap in [1, 5, 16, 24] {
        for builder in [
            Builder::Simplify(capped(cap), Some(TEXTURES)),
            Builder::Simplify(capped(cap), None),
            Builder::Approximate(capped(cap), TEXTURES),
        ] {
            let report = baker.bake(builder, &bench).baked.report;
            assert!(
                report.proxy.triangles <= cap as u64 && (report.proxy.triangles > 0 || report.culled == 2),
                "{builder:?}: {report:?}"
            );
        }
    }
}

#[test]
fn the_error_follows_the_distance_and_the_wish_for_detail() {
    let baker = TestBaker::new();
    let triangles = |distance: f64, detail: f32| {
        let source = BakeSource {
            actor: wpd_bake::Attribution::Anonymous,
            batching: None,
            shape: SourceKind::Mesh(MeshUse { detail, ..baker.mesh(&[ball(5.0, 40)]) }),
            transforms: vec![at(0.0, 0.0, 0.0)],
        };
        let proxy = baker.follow(Recipe { distance, ..baker.recipe(SIMPLIFY, &[source]) });
        let radius = 10.0 - self::distance(&proxy, [0.0, 0.1, 10.0], Vec3::NEG_Z);
        assert!((radius - 5.0).abs() < distance as f32 / 960.0, "{radius} from {distance} m");
        proxy.triangles()
    };
    assert!(triangles(100.0, 1.0) > 2 * triangles(400.0, 1.0));
    assert_eq!(triangles(400.0, 4.0), triangles(100.0, 1.0));
}

#[test]
fn a_voxelised_box_is_flat_again_and_tiny_voxels_are_clamped() {
    let baker = TestBaker::new();
    let exact = Reduction { error_pixels: 0.001, voxel_size: Some(0.01), ..UNCAPPED };
    let proxy =
        baker.bake_one(Builder::Approximate(exact, TEXTURES), &[cuboid([0.0; 3], [6.0, 0.4, 0.5]).with(grey())]);
    assert_eq!(proxy.triangles(), 12);
    assert!(proxy.baked.report.warnings[0].contains("voxel_size is clamped"));
}

#[test]
fn voxels_join_a_heap_of_parts_that_collapsing_cannot_and_thin_parts_stay() {
    let baker = TestBaker::new();
    let mut tower = SolidBuilder::default();
    for brick in 0..360 {
        let corner = Vec3::new((brick % 6) as f32, (brick / 36) as f32, (brick / 6 % 6) as f32);
        tower.cuboid(corner, corner + 0.97);
    }
    tower.cuboid([2.9, 10.0, 0.0], [2.95, 16.0, 6.0]);
    let tower = [tower.with(grey())];
    let [collapsed, voxelised] =
        [Builder::Simplify(capped(80), Some(TEXTURES)), Builder::Approximate(capped(80), TEXTURES)]
            .map(|builder| baker.bake_one(builder, &tower));
    assert!(voxelised.compare().overlap > collapsed.compare().overlap.max(0.93), "{}", voxelised.compare().overlap);
    assert!(
        [(-7.0, Vec3::X), (13.0, Vec3::NEG_X)]
            .iter()
            .all(|&(x, way)| (distance(&voxelised, [x, 13.0, 3.0], way) - 10.0).abs() < 0.3)
    );
}

#[test]
fn what_other_actors_shut_in_is_dropped_but_not_what_a_door_shows() {
    let baker = TestBaker::new();
    let wall = |min, max| baker.source(&[cuboid(min, max).with(grey())], &[DAffine3::IDENTITY]);
    let mut room = vec![baker.source(&[ball(1.0, 12)], &[at(4.0, 4.0, 4.0)])];
    for (axis, side) in [(0, 0.0), (0, 8.0), (1, 0.0), (1, 8.0), (2, 0.0), (2, 8.0)] {
        let mut min = [0.0; 3];
        let mut max = [8.5; 3];
        min[axis] = side;
        max[axis] = side + 0.5;
        room.push(wall(min, max));
    }
    let closed = baker.bake(APPROXIMATE, &room);
    assert!(
        closed.baked.report.culled == 1 && closed.triangles() <= 72 && closed.compare().overlap > 0.999,
        "{:?}",
        closed.baked.report
    );
    room[6] = wall([1.5, 0.0, 8.0], [8.5; 3]);
    assert!(distance(&baker.bake(APPROXIMATE, &room), [4.0, 4.0, 7.0], Vec3::NEG_Z) < 2.1);
}

#[test]
fn tiles_keep_the_border_that_they_share() {
    let baker = TestBaker::new();
    let height = |x: f32, z: f32| (z * 1.3).sin() + (x * std::f32::consts::TAU / 10.0).cos() * 0.5;
    let mut tile = SolidBuilder::default();
    tile.surface([24, 24], |x, z| {
        (Vec3::new(x * 10.0, height(x * 10.0, z * 10.0), -z * 10.0), Vec3::Y, glam::Vec2::ZERO)
    });
    let tiles = [baker.source(&[tile.with(grey())], &[at(0.0, 0.0, 0.0), at(10.0, 0.0, 0.0)])];
    let proxy = baker.bake(Builder::Simplify(capped(400), Some(TEXTURES)), &tiles);
    for z in (1..40).map(|step| f64::from(step) * -0.25) {
        let [left, right] = [9.999, 10.001].map(|x| distance(&proxy, [x, 9.0, z], Vec3::NEG_Y));
        assert!((left - right).abs() < 0.01, "a crack at z = {z}: {left} and {right}");
    }
}

#[test]
fn instancing_shares_the_mesh_and_drops_what_is_too_small() {
    let baker = TestBaker::new();
    let sizes =
        [[4.0, 4.0, 4.0], [4.0, 4.0, 0.1], [4.0, 0.1, 0.1], [0.1; 3]].map(|size| DAffine3::from_scale(size.into()));
    let cubes = [baker.source(&[cuboid([0.0; 3], [1.0; 3]).with(grey())], &sizes)];
    let none = MinimumSize::default();
    for (minimum, kept) in [
        (none, 4),
        (MinimumSize { extent: 1.0, ..none }, 3),
        (MinimumSize { area: 1.0, ..none }, 2),
        (MinimumSize { volume: 2.0, ..none }, 1),
    ] {
        let Baked { report, references, .. } = baker.bake(Builder::Instancing(minimum), &cubes).baked;
        assert_eq!(
            (report.proxy.triangles, report.culled, report.proxy.draw_calls, references.len()),
            (12 * kept, 4 - kept, 1, 1)
        );
    }
}

#[test]
fn forced_instances_and_an_artists_lods_are_heeded() {
    let baker = TestBaker::new();
    let fine = ball(2.0, 30);
    let coarse = baker.mesh(&[ball(2.0, 3)]).model;
    let use_of = |mesh: MeshUse| [BakeSource::anonymous(SourceKind::Mesh(mesh), vec![DAffine3::IDENTITY])];
    let count = fine.geometry.triangles().len() as u64;
    let mesh = baker.mesh(&[fine]);
    assert_eq!(baker.bake(SIMPLIFY, &use_of(MeshUse { force_instancing: true, ..mesh.clone() })).triangles(), count);
    for (distance, expected) in [(DISTANCE, 24), (DISTANCE + 1.0, count)] {
        let with_lod = use_of(MeshUse { lods: vec![SourceLod { model: coarse, distance }], ..mesh.clone() });
        assert_eq!(baker.bake(Builder::Merge(Some(TEXTURES)), &with_lod).triangles(), expected);
    }
}

#[test]
fn a_move_keeps_the_textures_and_copies_share_them() {
    let baker = TestBaker::new();
    let stripes = grey().with(TextureSlot::BaseColor, baker.texture(8, |x, _| [x as u8 * 30, 0, 0, 255]));
    let cube = [cuboid([0.0; 3], [3.0; 3]).with(stripes)];
    let [one, moved] = [&[at(0.0, 0.0, 0.0)][..], &[at(7.0, 1.0, 0.0), at(20.0, 0.0, 0.0)]]
        .map(|places| baker.bake(SIMPLIFY, &[baker.source(&cube, places)]).baked);
    assert!(one.artifact != moved.artifact && one.references.len() == 1 && one.references == moved.references);
}

#[test]
fn nothing_to_draw_is_an_empty_file_and_a_cancelled_bake_stops() {
    let baker = TestBaker::new();
    let flattened = baker.source(&[ball(1.0, 4)], &[DAffine3::from_scale(DVec3::ZERO)]);
    for builder in EVERY_BUILDER {
        assert_eq!(baker.bake_one(builder, &[]).triangles(), 0);
        assert!(baker.bake(builder, std::slice::from_ref(&flattened)).look([0.0, 0.0, 5.0], Vec3::NEG_Z).is_none());
    }
    baker.cancelled.store(true, Ordering::Relaxed);
    assert_eq!(bake(&baker.recipe(SIMPLIFY, &[flattened]), &baker.context()), Err(BakeError::Cancelled));
}

#[test]
fn a_mirrored_seam_keeps_each_sides_tangents() {
    let baker = TestBaker::new();
    let mut mirrored = wpd_scene::Geometry::default();
    for side in [1.0, -1.0] {
        let mut half = wpd_fixtures::SolidBuilder::default();
        half.surface([12, 12], |x, y| {
            (Vec3::new(4.0 * x, 4.0 * y, 0.3 * (x * x + y * y)), Vec3::Z, glam::Vec2::new(x, y))
        });
        let mut half = half.with(grey()).geometry;
        half.tangents = vec![[1.0, 0.0, 0.0, 1.0]; half.positions.len()];
        mirrored.append(&half, &DAffine3::from_scale([side, 1.0, 1.0].into()));
    }
    let material = grey().with(wpd_scene::TextureSlot::Normal, baker.texture(2, |_, _| [160, 128, 250, 255]));
    let proxy =
        baker.bake_one(Builder::Simplify(UNCAPPED, None), &[wpd_scene::Primitive { geometry: mirrored, material }]);
    let geometry = &proxy.primitives[0].geometry;
    assert!(proxy.triangles() < 200);
    for (triangle, corners) in geometry.triangles().iter().zip(proxy.corners()) {
        let side = corners.iter().sum::<Vec3>().x.signum();
        assert_eq!(triangle.map(|vertex| geometry.tangents[vertex as usize][3]), [side; 3], "{corners:?}");
    }
}
