//! Hierarchies of clusters, judged by the cuts that the runtime chooses.

use std::collections::HashMap;

use glam::{DAffine3, DVec3, Vec2, Vec3};
use wpd_bake::*;
use wpd_fixtures::{SolidBuilder, with_cut};
use wpd_scene::{Material, Primitive, TextureSlot};
use wpd_streaming::View;

use crate::baker::*;
use crate::foliage::crown;

const MERGE: Builder = Builder::Merge(Some(TEXTURES));

fn clustered<'a>(baker: &'a TestBaker, builder: Builder, sources: &[BakeSource]) -> Proxy<'a> {
    baker.follow(Recipe { clusters: true, ..baker.recipe(builder, sources) })
}

fn cut<'a>(proxy: &Proxy<'a>, view: &View, distance: f64) -> Proxy<'a> {
    proxy.redrawn(&with_cut(&proxy.file(), |hierarchy, origin| hierarchy.cut(view, origin)), distance)
}

/// They are from 30 m to 4 km away, with errors of 1 to 4 pixels.
fn views(count: usize) -> impl Iterator<Item = View> {
    let mut random = fastrand::Rng::with_seed(7);
    (0..count).map(move |_| {
        let direction = Vec3::from([(); 3].map(|()| random.f32() - 0.5)).normalize();
        let mut view = View::from_position((direction * 30.0 * (7.0 * random.f32()).exp2()).as_dvec3().into());
        view.error_pixels = 1.0 + 3.0 * random.f64();
        view
    })
}

/// A rough ball of 20 m, red above and blue below, with a mast and some crates beside it.
fn boulder(baker: &TestBaker) -> Vec<BakeSource> {
    let point = |along: f32, across: f32| {
        // The seam and the poles must have the very same points.
        let turn = (along * 72.0).round() % 72.0 * std::f32::consts::TAU / 72.0;
        let ring = if across % 1.0 == 0.0 { 0.0 } else { (across * std::f32::consts::PI).sin() };
        let way = Vec3::new(ring * turn.cos(), 1.0 - 2.0 * across, ring * turn.sin()).normalize() + 0.0;
        (
            way * (10.0 + (way.x * 9.0).sin() * (way.y * 7.0).cos() + 0.2 * (way.z * 23.0).sin()),
            way,
            Vec2::new(along, across),
        )
    };
    let mut ball = SolidBuilder::default();
    ball.surface([72, 40], point);
    let halves = baker.texture(64, |_, y| if y < 32 { [255, 0, 0, 255] } else { [0, 0, 255, 255] });
    let ball = ball.with(Material::matte([1.0; 4]).with(TextureSlot::BaseColor, halves));
    let crates: Vec<DAffine3> = probes(12.0).take(30).map(|(x, z)| at(14.0 + 2.0 * x, 0.0, 2.0 * z)).collect();
    vec![
        baker.source(&[ball], &[DAffine3::IDENTITY]),
        baker.source(&[cuboid([0.0; 3], [0.1, 15.0, 0.1]).with(grey())], &[at(-14.0, 0.0, 0.0)]),
        baker.source(&[cuboid([0.0; 3], [0.7; 3]).with(grey())], &crates),
    ]
}

/// It has few enough triangles to share its clusters with others.
fn rock() -> Primitive {
    let mut rock = SolidBuilder::default().blob([0.0; 3], [5.0; 3], 0.2, 12).take().with(grey());
    // Its seam and its poles must have the very same points.
    rock.geometry.positions.iter_mut().for_each(|position| *position = (*position * 256.0).round() / 256.0 + 0.0);
    rock
}

fn open_edges(triangles: &[[Vec3; 3]]) -> usize {
    let mut balances: HashMap<[[u32; 3]; 2], i32> = HashMap::new();
    for [from, to] in triangles.iter().flat_map(|&[a, b, c]| [[a, b], [b, c], [c, a]]) {
        let [from, to] = [from, to].map(|point| point.to_array().map(f32::to_bits));
        *balances.entry([from.min(to), from.max(to)]).or_default() += from.cmp(&to) as i32;
    }
    balances.values().filter(|&&balance| balance != 0).count()
}

#[test]
fn a_plain_viewer_draws_the_same_triangles_and_the_hierarchy_is_counted() {
    let baker = TestBaker::new();
    let plain = baker.bake(MERGE, &boulder(&baker));
    let proxy = clustered(&baker, MERGE, &boulder(&baker));
    assert_eq!((proxy.triangles(), plain.baked.clusters), (plain.triangles(), None));
    assert!((proxy.compare().error - plain.compare().error).abs() < 1e-4);
    let counts = proxy.baked.clusters.unwrap();
    let clusters = Vec::from_iter(proxy.detail().hierarchies.into_iter().flat_map(|it| it.clusters));
    assert_eq!(counts.clusters, clusters.len() as u64);
    assert_eq!(counts.coarse_triangles + proxy.triangles(), clusters.iter().map(|it| u64::from(it.count)).sum::<u64>());
    assert!(proxy.baked.report.proxy.mesh_bytes >= plain.baked.report.proxy.mesh_bytes + 6 * counts.coarse_triangles);
    assert!(clusters.iter().all(|cluster| (1..=128).contains(&cluster.count)));
}

#[test]
fn bounds_and_errors_never_shrink_toward_the_root() {
    let baker = TestBaker::new();
    let mut sources = boulder(&baker);
    sources.push(baker.source(&[crown(&baker)], &[at(0.0, 20.0, 0.0), at(9.0, 20.0, 0.0)]));
    let mut steps = 0;
    for hierarchy in clustered(&baker, MERGE, &sources).detail().hierarchies {
        for cluster in &hierarchy.clusters {
            let Some(parent) = cluster.parent.map(|group| hierarchy.groups[group as usize]) else { continue };
            let source = cluster.source.map(|group| hierarchy.groups[group as usize]);
            for inner in source.map(|source| source.bounds).into_iter().chain([cluster.bounds]) {
                assert!(
                    Vec3::from(inner.center).distance(parent.bounds.center.into()) + inner.radius
                        <= parent.bounds.radius
                );
            }
            assert!(source.is_none_or(|source| source.error <= parent.error));
            steps += usize::from(source.is_some());
        }
    }
    assert!(steps > 20, "{steps}");
}

#[test]
fn every_cut_of_a_closed_mesh_is_closed() {
    let baker = TestBaker::new();
    let mut sources = boulder(&baker);
    // In a row they lie at different distances, so cuts mix the levels.
    sources[0].transforms = (0..4).map(|number| at(0.0, 0.0, f64::from(number) * 30.0)).collect();
    let proxy = clustered(&baker, MERGE, &sources);
    assert_eq!(open_edges(&proxy.corners()), 0);
    let mut sizes = Vec::new();
    for view in views(120) {
        let triangles = cut(&proxy, &view, DISTANCE).corners();
        assert_eq!(open_edges(&triangles), 0, "{view:?}");
        sizes.push(triangles.len() as u64);
    }
    sizes.sort_unstable();
    sizes.dedup();
    assert!(sizes.len() > 10 && sizes[0] < proxy.triangles() / 10, "{sizes:?}");
}

#[test]
fn no_crack_opens_between_meshes_that_are_closed_only_together() {
    let baker = TestBaker::new();
    let rock = rock();
    let half = |is_upper: bool, colour: [f32; 4]| {
        let is_own = |triangle: &&[u32; 3]| (rock.geometry.positions[triangle[0] as usize].y > 0.0) == is_upper;
        let indices: Vec<u32> = rock.geometry.triangles().iter().filter(is_own).flatten().copied().collect();
        Primitive { geometry: rock.geometry.subset(&indices), material: Material::matte(colour) }
    };
    let places = [-132.0, -116.0, -100.0, 100.0, 116.0, 132.0].map(|x| at(x, 0.0, 0.0));
    let lower = half(false, [0.0, 0.0, 1.0, 1.0]);
    // The two-sided halves are in another draw. The shifted ones meet the others only once they have been placed.
    for (two_sided, shift) in [(false, 0.0), (true, 0.0), (false, 1e-6)] {
        let mut upper = half(true, [1.0, 0.0, 0.0, 1.0]);
        upper.geometry.positions.iter_mut().for_each(|position| position.x += shift);
        upper.material.two_sided = two_sided;
        let halves = [upper, lower.clone()].map(|half| baker.source(&[half], &places));
        let proxy = clustered(&baker, MERGE, &halves);
        assert_eq!(proxy.primitives.len(), 1 + usize::from(two_sided));
        let cuts: Vec<_> = views(30).map(|view| cut(&proxy, &view, DISTANCE).corners()).collect();
        assert!(cuts.iter().all(|triangles| open_edges(triangles) == 0), "{two_sided}, {shift}");
        assert!(cuts.iter().any(|triangles| (triangles.len() as u64) < proxy.triangles() / 3));
    }
}

#[test]
fn turned_mirrored_and_stretched_copies_keep_their_error_and_face_outward() {
    let baker = TestBaker::new();
    let scales = [[1.0; 3], [2.3; 3], [-1.0, 1.0, 1.0], [1.0, 3.0, 0.7], [0.8, 2.0, -1.0]].map(DVec3::from);
    let place = |(number, scale): (u8, DVec3)| {
        let turn = DAffine3::from_rotation_y(number.into());
        at(f64::from(number) * 25.0, 0.0, 0.0) * turn * DAffine3::from_scale(scale)
    };
    let places: Vec<DAffine3> = (0..).zip(scales).map(place).collect();
    let proxy = clustered(&baker, MERGE, &[baker.source(&[rock()], &places)]);
    let worst_share = worst_share_of_error(&proxy, |_| f32::MAX);
    assert!((0.1..=1.0).contains(&worst_share), "{worst_share}");
    let coarse = proxy.redrawn(&with_cut(&proxy.file(), |it, _| it.cut_within(2.0)), DISTANCE);
    assert!(coarse.corners().len() as u64 <= proxy.triangles() / 2);
    for place in places {
        // With its faces turned inward, the ray would hit the far side.
        let hit = coarse.look(place.translation + DVec3::Y * 50.0, Vec3::NEG_Y).unwrap();
        assert!(hit.distance < 50.0 && hit.surface.normal.y > 0.0, "{place}");
    }
}

#[test]
fn after_edits_that_reuse_its_islands_a_hierarchy_equals_a_clean_one() {
    let scene = |baker: &TestBaker, step: u32| {
        let mut sources = boulder(baker);
        sources[2].transforms[0].translation.y += f64::from(step);
        sources.push(baker.source(&[crown(baker)], &[at(0.0, 20.0, 0.0), at(9.0, 20.0, f64::from(step))]));
        // Its patch moves the others in the atlas.
        let stripes = baker.texture(64, |x, _| [(x % 2 * 255) as u8; 4]);
        let sign = card(1.0 + 9.0 * step as f32).with(Material::matte([1.0; 4]).with(TextureSlot::BaseColor, stripes));
        sources.push(baker.source(&[sign], &[at(-40.0, 0.0, 0.0)]));
        sources
    };
    let baker = TestBaker::new();
    for builder in [MERGE, SIMPLIFY] {
        clustered(&baker, builder, &scene(&baker, 0));
        let clean = TestBaker::new();
        let [edited, fresh] = [&baker, &clean].map(|baker| clustered(baker, builder, &scene(baker, 1)).baked);
        assert_eq!(edited, fresh);
    }
}

#[test]
fn the_error_on_screen_stays_within_what_was_asked() {
    let baker = TestBaker::new();
    let proxy = clustered(&baker, MERGE, &boulder(&baker));
    let worst_share = worst_share_of_error(&proxy, |point| if point.x > 13.0 { 0.7 * 3f32.sqrt() } else { f32::MAX });
    assert!((0.1..=1.0).contains(&worst_share), "{worst_share}");
}

/// A thing may vanish once it fits in the error, so `size_at` gives that of the one at a point.
fn worst_share_of_error(proxy: &Proxy, size_at: impl Fn(Vec3) -> f32) -> f64 {
    let full = proxy.corners();
    let mut random = fastrand::Rng::with_seed(3);
    let mut worst_share = 0f64;
    for view in views(16) {
        let coarse = cut(proxy, &view, DISTANCE).corners();
        for (from, to) in [(&full, &coarse), (&coarse, &full)] {
            for _ in 0..150 {
                let [a, b, c] = from[random.usize(..from.len())];
                let point = a.lerp(b.lerp(c, random.f32()), random.f32());
                let stray = to.iter().map(|&corners| distance_to_triangle(point, corners)).fold(f32::MAX, f32::min);
                let pixel = point.as_dvec3().distance(view.position.into()) / view.focal_pixels;
                worst_share = worst_share.max(f64::from(stray.min(size_at(point))) / pixel / view.error_pixels);
            }
        }
    }
    worst_share
}

#[test]
fn coarse_triangles_keep_the_colours_of_their_places() {
    let baker = TestBaker::new();
    let proxy = clustered(&baker, MERGE, &boulder(&baker));
    let coarse = cut(&proxy, &View::from_position([0.0, 0.0, 600.0]), DISTANCE);
    assert!(coarse.corners().len() as u64 <= proxy.triangles() / 4);
    for (x, y) in probes(1.0).take(60) {
        for (side, colour) in [(1.0, Vec3::X), (-1.0, Vec3::Z)] {
            assert_near(coarse.front(8.0 * x - 4.0, side * (3.0 + 4.0 * y)).unwrap().base_color, colour, 0.05);
        }
    }
}

#[test]
fn a_thin_lawn_stays_on_top_of_its_paving_while_it_is_wider_than_the_error() {
    let baker = TestBaker::new();
    let places: Vec<DAffine3> = (0..16).map(|n| at(f64::from(n % 4) * 20.0, 0.0, f64::from(n / 4) * 20.0)).collect();
    let paving = cuboid([0.0; 3], [18.0, 0.2, 18.0]).with(grey());
    let lawn = cuboid([1.0, 0.0, 1.0], [17.0, 0.4, 17.0]).with(Material::matte([0.0, 1.0, 0.0, 1.0]));
    let mut sources = boulder(&baker);
    sources.iter_mut().flat_map(|it| &mut it.transforms).for_each(|it| it.translation.z -= 40.0);
    sources.push(baker.source(&[paving, lawn], &places));
    let proxy = clustered(&baker, MERGE, &sources);
    let coarse = proxy.redrawn(&with_cut(&proxy.file(), |it, _| it.cut_within(4.0)), DISTANCE);
    assert!(coarse.corners().len() as u64 <= proxy.triangles() / 4);
    for (place, (x, z)) in places.iter().cycle().zip(probes(14.0)).take(160) {
        let hit = coarse.look(place.translation + DVec3::new(2.0 + x, 9.0, 2.0 + z), Vec3::NEG_Y).unwrap();
        assert_near(hit.surface.base_color, Vec3::Y, 0.05);
    }
}

#[test]
fn a_wood_keeps_its_coverage_on_fewer_cards() {
    let baker = TestBaker::new();
    let places: Vec<DAffine3> = probes(120.0).take(150).map(|(x, z)| at(x, (x * z).sin(), z)).collect();
    let builder = Builder::Simplify(capped(6000), Some(TEXTURES));
    let proxy = clustered(&baker, builder, &[baker.source(&[crown(&baker)], &places)]);
    for (metres, most) in [(6.0, 0.6), (12.0, 0.2), (25.0, 0.05), (100.0, 0.01)] {
        let coarse = proxy.redrawn(&with_cut(&proxy.file(), |it, _| it.cut_within(metres)), 1000.0);
        let share = coarse.corners().len() as f32 / proxy.triangles() as f32;
        let weight = coarse.weight() / proxy.redrawn(&proxy.file(), 1000.0).weight();
        assert!(share < most && (0.8..1.25).contains(&weight), "within {metres} m: {share} cover {weight}");
    }
}

#[test]
fn a_seam_to_another_cell_keeps_every_vertex_in_every_cut() {
    let baker = TestBaker::new();
    let point = |x: f32, z: f32| Vec3::new(x, (x * 0.5).sin() + (z * 0.7).cos(), z);
    let mut ground = SolidBuilder::default();
    ground.surface([32, 32], |along, across| (point(32.0 * along, 32.0 - 32.0 * across), Vec3::Y, Vec2::ZERO));
    let seam: Vec<Vec3> = (0..=32u8).map(|z| point(32.0, z.into())).collect();
    let model = baker.library.add_model_with_seams(&[ground.with(grey())], vec![seam.clone()]).unwrap();
    let proxy = clustered(
        &baker,
        SIMPLIFY,
        &[BakeSource::anonymous(SourceKind::Mesh(MeshUse::plain(model)), vec![DAffine3::IDENTITY])],
    );
    let coarsest = proxy.redrawn(&with_cut(&proxy.file(), |it, _| it.cut_within(f32::MAX)), DISTANCE).corners();
    assert!(coarsest.len() as u64 <= proxy.triangles() / 4);
    assert!(seam.iter().all(|point| coarsest.as_flattened().iter().any(|corner| corner.distance(*point) < 1e-4)));
}
