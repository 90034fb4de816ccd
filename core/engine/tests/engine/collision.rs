//! Each cell's collision stands apart from its looks.

use serde_json::{Value, json};
use wpd_engine::report;
use wpd_fixtures::{MeshFolder, SolidBuilder};
use wpd_scene::{AlphaMode, Image, Material, TextureSlot};

use crate::world::{SIMPLIFIED, World, actor, guid, instance, with};

/// Gives the first cell's hash and content.
fn collision(world: &mut World) -> (String, Value) {
    let cell = report::collision(&world.snapshot(), &[]).unwrap().cells.remove(0);
    (cell.hash, serde_json::from_slice(&world.read(&cell.artifact)).unwrap())
}

fn colliding(number: u128, mesh: &str, kind: &str) -> Value {
    let mut actor = actor(number, mesh, 10.0, 20.0);
    actor["components"][0]["collision"] = json!(kind);
    actor
}

#[test]
fn it_has_boxes_and_hulls_by_actor_and_names_no_other_file() {
    let mut world = World::new(SIMPLIFIED);
    world.save(1, &with(actor(1, "crate", 10.0, 20.0), json!({ "interactive": true })));
    world.save(2, &colliding(2, "crate", "convex_hull"));
    world.save(3, &colliding(3, "ball", "convex_hull"));
    world.save(4, &colliding(4, "ball", "none"));
    world.save(5, &with(actor(5, "ball", 10.0, 20.0), json!({ "editor_only": true })));
    let (_, file) = collision(&mut world);
    assert_eq!(file["shapes"][0], json!({ "type": "box", "min": [0.0, 0.0, 0.0], "max": [2.0, 2.0, 2.0] }));
    let points =
        |shape: usize| serde_json::from_value::<Vec<[f64; 3]>>(file["shapes"][shape]["points"].clone()).unwrap();
    assert!(points(1).len() == 8 && points(1).as_flattened().iter().all(|value| [0.0, 2.0].contains(value)));
    assert!((30..=128).contains(&points(2).len()));
    let bodies = file["bodies"].as_array().unwrap();
    assert_eq!(bodies.iter().map(|body| body["actor"].as_str().unwrap()).collect::<Vec<_>>(), [1, 2, 3].map(guid));
    assert_eq!(bodies[0]["matrix"].as_array().unwrap()[12..], [10.0, 0.0, 20.0, 1.0]);
    assert!(!file.to_string().contains("../"));
}

#[test]
fn its_hash_and_the_hlods_change_apart() {
    let mut world = World::village();
    let (before, _) = collision(&mut world);
    world.make_crate(2.0, 10);
    assert_eq!((world.build().baked.len(), collision(&mut world).0), (3, before.clone()));
    world.replace_in("__ExternalActors__/1.json", "\"mesh\"", "\"collision\": \"convex_hull\", \"mesh\"");
    assert!(world.build().baked.is_empty() && collision(&mut world).0 != before);
}

#[test]
fn a_packed_object_collides_by_all_its_children_or_by_the_main_one() {
    let mut world = World::new(SIMPLIFIED);
    (1..=3).for_each(|number| world.save_in_level("Cart", number, &actor(number, "crate", number as f64, 0.0)));
    for (main, places, warnings) in
        [(Value::Null, vec![11.0, 12.0, 13.0], 0), (json!(guid(2)), vec![12.0], 0), (json!(guid(9)), vec![11.0], 1)]
    {
        world.save(10, &instance(10, "Cart", 10.0, 10.0, json!({ "packed": true, "main": main })));
        let bodies = collision(&mut world).1["bodies"].as_array().unwrap().clone();
        assert!(bodies.iter().all(|body| body["actor"] == guid(10)));
        assert_eq!(bodies.iter().map(|body| body["matrix"][12].as_f64().unwrap()).collect::<Vec<_>>(), places);
        assert_eq!(world.problems().len(), warnings);
    }
}

#[test]
fn landscape_is_a_heightfield() {
    let mut world = World::new(SIMPLIFIED);
    world.write("map.r16", [0u16, 65_535, 65_535, 0].map(u16::to_le_bytes).concat());
    let tile = json!({ "type": "landscape", "heightmap": "map.r16", "spacing": 8, "height_range": [1, 5] });
    world.save(1, &with(actor(1, "", 0.0, 0.0), json!({ "components": [tile] })));
    let shape = collision(&mut world).1["shapes"][0].take();
    assert_eq!([&shape["samples"], &shape["spacing"]], [&json!([2, 2]), &json!(8.0)]);
    let heights = world.read(&shape["heights"].as_str().unwrap().replace("..", ".wpd/objects"));
    assert_eq!(heights, [1f32, 5.0, 5.0, 1.0].map(f32::to_le_bytes).concat());
}

#[test]
fn by_default_a_shape_fits_its_mesh_and_what_moves_is_convex() {
    let mut world = World::new(SIMPLIFIED);
    let mut tree =
        vec![SolidBuilder::default().cuboid([-0.2, 0.0, -0.2], [0.2, 3.0, 0.2]).take().with(Material::matte([1.0; 4]))];
    let mut folder = MeshFolder::new(&world.path("Meshes"));
    let leaf = folder
        .texture("leaf.png", &Image::from_fn(8, 8, |x, y| [0, 200, 0, 255 * ((x / 4 + y / 4) % 2) as u8]))
        .unwrap();
    let leaves = Material {
        alpha: AlphaMode::Mask { cutoff: 0.5 },
        ..Material::matte([1.0; 4]).with(TextureSlot::BaseColor, leaf)
    };
    tree.push(SolidBuilder::default().blob([0.0, 5.0, 0.0], [3.0; 3], 0.0, 4).take().with(leaves));
    folder.mesh("tree.glb", &tree).unwrap();
    let kind =
        |shape: &Value| if shape["triangle_mesh"].is_null() { shape["type"].clone() } else { json!("triangles") };
    for (mesh, is_movable, expected) in
        [("crate", false, "box"), ("ball", false, "triangles"), ("ball", true, "convex_hull"), ("tree", false, "box")]
    {
        world.save(1, &with(actor(1, mesh, 10.0, 20.0), json!({ "movable": is_movable })));
        assert_eq!(kind(&collision(&mut world).1["shapes"][0]), expected, "{mesh}");
    }
    assert_eq!(collision(&mut world).1["shapes"][0]["max"][1], 3.0, "a tree collides by its trunk alone");
}
