//! Meshes along a curve, and what that does to the landscape.

use glam::vec3;
use serde_json::{Value, json};
use wpd_engine::Severity;
use wpd_fixtures::SolidBuilder;
use wpd_scene::Material;

use crate::surfaces::{height_at, hills, open_edges};
use crate::world::{SIMPLIFIED, World, actor, chain, guid, sorted, with};

/// It has a `road`, which is 8 m long and 6 m wide.
fn with_road(builders: [&str; 3]) -> World {
    let mut world = World::new(builders);
    let corners = [vec3(0.0, 0.0, 3.0), vec3(8.0, 0.0, 3.0), vec3(8.0, 0.0, -3.0), vec3(0.0, 0.0, -3.0)];
    world.make_mesh(
        "road",
        &[SolidBuilder::default().face(&corners).take().with(Material::matte([0.1, 0.1, 0.1, 1.0]))],
    );
    world
}

fn spline(points: Value, fields: Value) -> Value {
    let component = json!({ "type": "spline", "points": points, "meshes": [{ "mesh": "Meshes/road.glb" }] });
    with(actor(1, "", 0.0, 0.0), json!({ "components": [with(component, fields)] }))
}

/// It has a point every 64 m along x, in the middle of a row of cells.
fn long_road(count: usize, bent_at: usize, fields: Value) -> Value {
    let point = |number: usize| json!([2 + 64 * number, 0, if number == bent_at { 40 } else { 32 }]);
    spline((0..count).map(point).collect(), fields)
}

/// It covers eight cells in a row, with ridges across them that are 8 m high.
fn add_landscape(world: &mut World) {
    let height = |x: u32| (32_767.0 + 32_767.0 * (f64::from(x) / 4.0).sin()) as u16;
    world.write("map.r16", (0..33).flat_map(|_| (0..257).flat_map(|x| height(x).to_le_bytes())).collect::<Vec<u8>>());
    let layer = |name: &str, color: [f32; 3]| json!({ "name": name, "material": { "base_color": color } });
    let map = json!({
        "type": "landscape", "heightmap": "map.r16", "size": [257, 33], "spacing": 2, "height_range": [-4, 4],
        "layers": [layer("grass", [0.0, 1.0, 0.0]), layer("clay", [1.0, 0.0, 0.0])],
    });
    world.save(2, &with(actor(2, "", 0.0, 0.0), json!({ "components": [map] })));
}

#[test]
fn a_bent_mesh_follows_its_curve_as_one_surface() {
    let mut world = with_road(["mesh_merge"; 3]);
    world.save(1, &spline(json!([[10, 0, 10], [100, 5, 60], [190, 0, 10]]), json!({})));
    world.build();
    assert_eq!(world.actor("Actor1").cells.len(), 3);
    for road in [world.triangles_of_layer("Near"), world.colliding_meshes()] {
        assert!((height_at(&road, 100.0, 62.5).unwrap() - 5.0).abs() < 0.06);
        assert_eq!([(100.0, 63.5), (100.0, 10.0)].map(|(x, z)| height_at(&road, x, z)), [None, None]);
        let length = |[from, to]: &[[i64; 3]; 2]| {
            glam::I64Vec3::from(*from).as_dvec3().distance(glam::I64Vec3::from(*to).as_dvec3())
        };
        let outline: f64 = open_edges(&road).iter().map(length).sum::<f64>() / 1000.0;
        let area: f64 = road.iter().map(|&[a, b, c]| (b - a).cross(c - a).length() / 2.0).sum();
        // Each joint that is open would add 12 m.
        assert!((outline - (2.0 * area / 6.0 + 12.0)).abs() < 2.0, "{outline} m around {area} m²");
    }
}

#[test]
fn a_repeated_mesh_stands_at_its_spacing_and_its_offset() {
    let mut world = with_road(["instancing"; 3]);
    let posts = json!({ "mesh": "Meshes/crate.glb", "mode": "repeat", "spacing": 25, "offset": [5, 1] });
    world.save(1, &spline(json!([[10, 0, 10], [60, 0, 10], [110, 0, 10]]), json!({ "meshes": [posts] })));
    let places = world.bodies().into_iter().map(|(_, matrix)| matrix.w_axis.truncate().round().as_i64vec3().to_array());
    assert_eq!(sorted(places), [10, 35, 60, 85, 110].map(|x| [x, 1, 15]));
}

#[test]
fn a_cable_sags_between_its_points() {
    let mut world = with_road(["instancing"; 3]);
    world.save(1, &spline(json!([[10, 9, 10], [50, 9, 10], [90, 9, 10]]), json!({ "sag": 2 })));
    let cable = world.colliding_meshes();
    assert_eq!([30.0, 50.0, 70.0].map(|x| height_at(&cable, x, 10.0).unwrap().round()), [7.0, 9.0, 7.0]);
}

#[test]
fn a_road_lies_on_a_mesh_and_follows_its_edits() {
    let mut world = with_road(["instancing"; 3]);
    world.save(2, &actor(2, "ground", 0.0, 0.0));
    world.replace_in("__ExternalActors__/2.json", "\"mesh\"", "\"collision\": \"box\", \"mesh\"");
    world.save(1, &long_road(4, 9, json!({ "on_ground": true })));
    for lift in [0.0, 3.0] {
        world.make_ground([250.0, 60.0], |x, z| hills(x, z) + lift);
        let road = world.colliding_meshes();
        for x in [5.0, 64.0, 100.0, 190.0] {
            assert!((height_at(&road, x, 33.0).unwrap() - hills(x, 33.0) - lift).abs() < 0.25, "at {x}");
        }
    }
    assert_eq!(world.messages(), [""; 0]);
    world.remove("__ExternalActors__/2.json");
    assert!(world.messages()[0].contains("leaves the ground"));
}

#[test]
fn a_spline_raises_lowers_and_paints_the_landscape() {
    let mut world = with_road(SIMPLIFIED);
    add_landscape(&mut world);
    // A ridge lies at x = 12, and a hollow at 38.
    let heights = |world: &mut World, z: f64| {
        let ground = world.colliding_landscape();
        [12.0, 38.0].map(|x| height_at(&ground, x, z).unwrap().round())
    };
    for (edit, under) in
        [(json!({}), [0.0, 0.0]), (json!({ "raise": false }), [0.0, -4.0]), (json!({ "lower": false }), [4.0, 0.0])]
    {
        world.save(1, &long_road(3, 9, json!({ "landscape": with(edit, json!({ "width": 8 })) })));
        assert_eq!([heights(&mut world, 34.0), heights(&mut world, 56.0)], [under, [4.0, -4.0]]);
    }
    let clay = |world: &mut World, paint: &str| {
        world.save(1, &long_road(3, 9, json!({ "meshes": [], "landscape": { "width": 8, "paint": paint } })));
        world.build();
        let document = world.document(&chain(0, 0)[0]).0;
        let Some(texture) = document["materials"][0].pointer("/pbrMetallicRoughness/baseColorTexture/index") else {
            return 0.0;
        };
        let image = &document["images"]
            [document["textures"][texture.as_u64().unwrap() as usize]["source"].as_u64().unwrap() as usize];
        let image =
            wpd_scene::Image::decode(&world.read(&image["uri"].as_str().unwrap().replace("..", ".wpd/objects")))
                .unwrap();
        image.pixels.iter().filter(|[red, green, ..]| red > green).count() as f64 / image.pixels.len() as f64
    };
    assert!((0.1..0.2).contains(&clay(&mut world, "clay")));
    assert_eq!(clay(&mut world, "cly"), 0.0);
    assert!(world.messages()[0].contains("no layer `cly` to paint; did you mean `clay`"), "{:?}", world.messages());
    world.remove("__ExternalActors__/1.json");
    assert_eq!((heights(&mut world, 34.0), world.messages()), ([4.0, -4.0], vec![]));
}

#[test]
fn moving_one_point_rebakes_only_the_cells_near_it() {
    let mut world = with_road(SIMPLIFIED);
    add_landscape(&mut world);
    let fields = json!({ "on_ground": true, "landscape": { "width": 8, "paint": "clay" } });
    world.save(1, &long_road(8, 9, fields.clone()));
    world.build();
    world.save(1, &long_road(8, 0, fields));
    let near = world.build().baked.into_iter().filter(|label| label.starts_with("Near"));
    assert_eq!(sorted(near), [0, 1, 2].map(|x| chain(x, 0)[0].clone()));
    world.stop();
    assert!(world.build().baked.is_empty());
    assert!(world.artifacts() == world.clean_build().artifacts());
}

#[test]
fn a_bad_spline_is_an_error_that_names_its_file_and_the_cause() {
    let mut world = with_road(["instancing"; 3]);
    let line = || json!([[0, 0, 0], [5000, 0, 0]]);
    for (bad, cause) in [
        (spline(json!([[1, 2, 3], [1, 2, 3]]), json!({})), "at least two different"),
        (spline(json!([[0, 0], [9, 9]]), json!({})), "a point is [x, y, z]"),
        (spline(line(), json!({ "closed": true })), "at least three different"),
        (spline(json!([[0, 0, 0], [20_000, 0, 0]]), json!({})), "20000 m long, over the limit of 10000"),
        (spline(line(), json!({ "mesh": "Meshes/road.glb" })), "a list of `meshes`"),
        (spline(line(), json!({ "landscape": {} })), "needs a `width`"),
        (spline(line(), json!({ "meshes": [{ "mesh": "Meshes/road.glb", "spacing": 1 }] })), "takes 5000 copies"),
    ] {
        world.save(1, &bad);
        let problems = world.problems();
        let error = problems.iter().find(|problem| problem.severity == Severity::Error).expect(cause);
        assert!(error.path == "__ExternalActors__/1.json" && error.message.contains(cause), "{error:?}");
    }
}

fn ground_at(world: &mut World, x: f64, z: f64) -> f64 {
    height_at(&world.colliding_landscape(), x, z).unwrap()
}

#[test]
fn the_narrower_of_two_splines_wins_and_one_for_the_editor_does_nothing() {
    let mut world = with_road(["instancing"; 3]);
    add_landscape(&mut world);
    let river = spline(json!([[30, -3, 2], [30, -3, 62]]), json!({ "landscape": { "width": 12 } }));
    let road = spline(json!([[2, 2, 32], [62, 2, 32]]), json!({ "landscape": { "width": 6 } }));
    for [first, second] in [[&river, &road], [&road, &river]] {
        world.save(1, first);
        world.save(3, &with(second.clone(), json!({ "guid": guid(3) })));
        assert_eq!(ground_at(&mut world, 30.0, 32.0).round(), 2.0);
    }
    world.save(1, &with(road, json!({ "editor_only": true })));
    assert_eq!(ground_at(&mut world, 30.0, 32.0).round(), -3.0);
}

#[test]
fn the_falloff_of_a_small_spline_runs_on_into_the_next_tile() {
    let mut world = with_road(["instancing"; 3]);
    add_landscape(&mut world);
    let point = |z: u32| json!({ "position": [30, 20, z], "scale": 0.1 });
    world.save(1, &spline(json!([point(10), point(50)]), json!({ "landscape": { "width": 4, "falloff": 80 } })));
    assert!((ground_at(&mut world, 63.99, 30.0) - ground_at(&mut world, 64.01, 30.0)).abs() < 0.05);
}

#[test]
fn a_road_stays_above_a_sea_that_is_buried_or_does_not_collide() {
    let mut world = with_road(["instancing"; 3]);
    add_landscape(&mut world);
    world.make_ground([100.0, 60.0], |_, _| 0.0);
    world.save(1, &long_road(2, 9, json!({ "on_ground": true })));
    // A ridge lies at x = 12, and a hollow at 38.
    for (collision, heights) in [("box", [4.0, 0.0]), ("none", [4.0, -4.0])] {
        let mut sea = actor(3, "ground", 0.0, 0.0);
        sea["components"][0]["collision"] = json!(collision);
        world.save(3, &sea);
        let road = world.colliding_meshes();
        assert_eq!([12.0, 38.0].map(|x| height_at(&road, x, 32.5).unwrap().round()), heights);
    }
}

#[test]
fn a_moved_point_is_not_blamed_on_a_file() {
    let mut world = with_road(["instancing"; 3]);
    world.save(1, &long_road(2, 9, json!({})));
    world.build();
    world.save(1, &long_road(2, 0, json!({})));
    world.build();
    let changes = json!(world.explain(&chain(0, 0)[0]))["hlods"][0]["last_changes"].to_string();
    assert!(changes.contains("1.json") && !changes.contains("road.glb"), "{changes}");
}

#[test]
fn a_misspelt_or_misplaced_field_is_a_warning() {
    let mut world = with_road(["instancing"; 3]);
    world.save(1, &spline(json!([[0, 0, 0], { "position": [9, 0, 0], "rol": 5 }]), json!({ "collision": "none" })));
    let messages = world.messages().concat();
    assert!(
        messages.contains("unknown field `rol`") && messages.contains("belongs in each of its `meshes`"),
        "{messages}"
    );
}
