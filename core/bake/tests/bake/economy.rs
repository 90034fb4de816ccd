//! Texels, maps and vertices go only where they show.

use std::collections::HashSet;

use glam::{DAffine3, Vec3};
use wpd_bake::*;
use wpd_fixtures::SolidBuilder;
use wpd_scene::{Material, Texture, TextureSlot};

use crate::baker::*;

fn painted(texture: Texture) -> Material {
    Material::matte([1.0; 4]).with(TextureSlot::BaseColor, texture)
}

fn bricks(baker: &TestBaker) -> Texture {
    baker.texture(128, |x, y| if (x / 4 + y / 4) % 2 == 0 { [200, 60, 40, 255] } else { [240, 230, 220, 255] })
}

#[test]
fn a_road_of_plain_colours_takes_a_few_texels_and_keeps_its_colours() {
    let baker = TestBaker::new();
    let road = cuboid([0.0; 3], [40.0, 8.0, 0.5]).with(Material::matte([0.1, 0.1, 0.1, 1.0]));
    let verge = cuboid([0.0, 9.0, 0.0], [40.0, 17.0, 0.5]).with(Material::matte([0.1, 0.6, 0.1, 1.0]));
    for builder in WITH_ATLAS {
        let proxy = baker.bake_one(builder, &[road.clone(), verge.clone()]);
        assert!(proxy.baked.report.proxy.texels <= 64 * 64, "{:?}", proxy.baked.report);
        for (x, y) in probes(1.0).take(30) {
            for (bottom, colour) in [(0.0, [0.1; 3]), (9.0, [0.1, 0.6, 0.1])] {
                let seen = proxy.look_at_footprint([x * 40.0, bottom + y * 8.0, 9.0], Vec3::NEG_Z, 0.4).unwrap();
                assert_near(seen.surface.base_color, colour, 0.01);
            }
        }
    }
}

#[test]
fn a_smooth_wall_gets_a_coarse_grid_and_a_patterned_one_keeps_its_texels() {
    let baker = TestBaker::new();
    let smooth = baker.texture(128, |x, y| [100 + x as u8, 100 + y as u8, 128, 255]);
    for (texture, shares) in [(smooth, 0.0..0.05), (bricks(&baker), 0.9..1.1)] {
        let wall = [card(12.0).with(painted(texture))];
        let [reduced, full] =
            [TEXTURES, EVERY_TEXEL].map(|options| baker.bake_one(Builder::Simplify(UNCAPPED, Some(options)), &wall));
        let share = reduced.baked.report.proxy.texels as f64 / full.baked.report.proxy.texels as f64;
        assert!(shares.contains(&share), "{share}");
        for (x, y) in probes(11.0).take(30).map(|(x, y)| (x + 0.5, y + 0.5)) {
            assert_near(reduced.front(x, y).unwrap().base_color, full.front(x, y).unwrap().base_color, 0.03);
        }
    }
}

#[test]
fn a_map_that_adds_next_to_nothing_is_left_out() {
    let baker = TestBaker::new();
    let has_normal_map = |depth: u8| {
        let bumps = baker.texture(64, |x, _| [if x / 4 % 2 == 0 { 128 - depth } else { 127 + depth }, 128, 240, 255]);
        let wall = card(12.0).with(painted(bricks(&baker)).with(TextureSlot::Normal, bumps));
        let proxy = baker.bake_one(SIMPLIFY, &[wall]);
        let has_map = proxy.primitives[0].material.texture(TextureSlot::Normal).is_some();
        assert_eq!(proxy.primitives[0].geometry.tangents.is_empty(), !has_map);
        has_map
    };
    assert_eq!([3, 60].map(has_normal_map), [false, true]);
}

#[test]
fn walls_that_look_the_same_share_their_texels_though_their_meshes_differ() {
    let baker = TestBaker::new();
    let wall = |number: u32| {
        let mut wall = card(12.0);
        wall.0.uvs[1] = vec![glam::Vec2::splat(number as f32); 4];
        baker.source(&[wall.with(painted(bricks(&baker)))], &[at(f64::from(number) * 20.0, 0.0, 0.0)])
    };
    let texels = |count: u32| baker.bake(SIMPLIFY, &(0..count).map(wall).collect::<Vec<_>>()).baked.report.proxy.texels;
    assert_eq!(texels(4), texels(1));
}

#[test]
fn triangles_stop_at_the_error_however_much_of_the_cap_is_left() {
    let baker = TestBaker::new();
    let ball = [SolidBuilder::default().blob([0.0; 3], [2.0; 3], 0.0, 60).take().with(grey())];
    let triangles = |reduction| baker.bake_one(Builder::Simplify(reduction, Some(TEXTURES)), &ball).triangles();
    assert_eq!(triangles(capped(1_000_000)), triangles(UNCAPPED));
    assert!(
        triangles(UNCAPPED) < 1000 && triangles(Reduction { error_pixels: 2.0, ..UNCAPPED }) < triangles(UNCAPPED) / 2
    );
}

#[test]
fn vertices_are_welded_and_come_in_the_order_of_their_use() {
    let baker = TestBaker::new();
    let rock = [SolidBuilder::default().blob([0.0; 3], [8.0; 3], 0.15, 60).take().with(painted(bricks(&baker)))];
    for builder in EVERY_BUILDER.into_iter().filter(|builder| *builder != INSTANCING) {
        let proxy = baker.bake_one(builder, &rock);
        let geometry = &proxy.primitives[0].geometry;
        let vertex = |n: usize| {
            format!("{:?}", (geometry.positions[n], geometry.normals[n], geometry.uvs[0][n], geometry.tangents.get(n)))
        };
        let distinct = (0..geometry.positions.len()).map(vertex).collect::<HashSet<_>>().len();
        // A few become equal only when their UVs are rounded for the file.
        assert!(1000 * distinct >= 999 * geometry.positions.len(), "{builder:?}: {distinct}");
        let mut next = 0;
        for &index in geometry.triangles().as_flattened() {
            assert!(index <= next);
            next += u32::from(index == next);
        }
        let cost = proxy.baked.report.proxy;
        assert!(cost.mesh_bytes <= 70 * cost.triangles, "{cost:?}");
    }
}

#[test]
fn a_dim_glow_keeps_its_colour_beside_a_very_bright_lamp() {
    let baker = TestBaker::new();
    let lights = [[0.06, 0.03, 0.01], [0.0; 3], [3000.0, 2400.0, 1500.0]];
    let place = |(emissive, x): ([f32; 3], f64)| {
        baker.source(&[card(4.0).with(Material { emissive, ..grey() })], &[at(x, 0.0, 0.0)])
    };
    let sources: Vec<BakeSource> = lights.into_iter().zip([0.0, 5.0, 10.0]).map(place).collect();
    for builder in WITH_ATLAS {
        let proxy = baker.bake(builder, &sources);
        for (light, x) in lights.into_iter().zip([2.0, 7.0, 12.0]) {
            assert_near(proxy.front(x, 2.0).unwrap().emissive, light, 0.03 * light[0]);
        }
    }
    let only_lamps = baker.bake(SIMPLIFY, &sources[1..]);
    assert_eq!(only_lamps.baked.report.proxy.draw_calls, 1);
}

#[test]
fn the_breakdown_adds_up_and_blames_the_costly_mesh() {
    let baker = TestBaker::new();
    let rock = baker.mesh(&[SolidBuilder::default().blob([0.0; 3], [4.0; 3], 0.2, 40).take().with(grey())]);
    let poster = baker.mesh(&[card(12.0).with(painted(bricks(&baker)))]);
    let place =
        |mesh: &MeshUse, transform: DAffine3| BakeSource::anonymous(SourceKind::Mesh(mesh.clone()), vec![transform]);
    let proxy = baker.bake(SIMPLIFY, &[place(&rock, at(-20.0, 0.0, 0.0)), place(&poster, DAffine3::IDENTITY)]);
    let shares = &proxy.baked.analysis.meshes;
    let cost = proxy.baked.report.proxy;
    let most = |of: fn(&MeshShare) -> f64| shares.iter().max_by(|a, b| of(a).total_cmp(&of(b))).unwrap();
    assert_eq!(most(|it| it.texels).triangles, 2.0);
    assert_eq!(most(|it| it.triangles).triangles, cost.triangles as f64 - 2.0);
    assert!((shares.iter().map(|it| it.texels).sum::<f64>() - cost.texels as f64).abs() < 1.0);
}
