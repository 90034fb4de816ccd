//! What each kind of edit costs.

use serde_json::json;
use wpd_engine::Query;

use crate::world::{Outcome, SIMPLIFIED, World, actor, actor_path, chain, sorted};

#[test]
fn a_move_decodes_no_mesh_and_asks_only_its_old_and_new_cells_and_their_ancestors() {
    let mut world = World::village();
    world.engine().take_query_log();
    world.save(1, &actor(1, "crate", 10.0, 200.0));
    let outcome = world.build();

    let hlods = sorted([chain(0, 0), chain(0, 3)].concat());
    let cells = hlods.iter().map(|label| label.split_once('/').unwrap().1).chain(["HLOD_2_L0_X0_Y0"]);
    let per_hlod =
        hlods.iter().flat_map(|label| [Query::Setup, Query::Recipe, Query::Baked].map(|query| query(label.clone())));
    let per_actor = [Query::Node(actor_path(1)), Query::PlaceActor(actor_path(1))];
    let allowed = sorted(cells.map(|cell| Query::CellSetup(cell.into())).chain(per_hlod).chain(per_actor));
    let ran = sorted(world.engine().take_query_log());
    assert!(ran.iter().all(|query| allowed.contains(query)), "{ran:#?}");
    assert!(hlods.iter().all(|label| ran.contains(&Query::Recipe(label.clone()))), "{ran:#?}");
    assert_eq!(sorted(outcome.baked), hlods);
}

#[test]
fn a_move_within_a_cell_bakes_its_chain_children_first_and_says_why() {
    let mut world = World::village();
    world.save(1, &actor(1, "crate", 12.0, 10.0));
    let outcome = world.build();
    let [near, mid, _] = chain(0, 0);
    assert_eq!(outcome.baked, chain(0, 0));
    assert_eq!(
        outcome.reasons,
        ["the transform of Actor1 changed".into(), format!("{near} changed"), format!("{mid} changed")]
    );
}

#[test]
fn a_new_label_stops_at_the_recipe() {
    let mut world = World::village();
    world.engine().take_query_log();
    world.replace_in(&actor_path(1), "Actor1", "Renamed");
    assert_eq!(world.build(), Outcome::default());
    assert!(!world.engine().take_query_log().iter().any(|query| matches!(query, Query::Baked(_))));
}

#[test]
fn an_undo_and_a_restart_bake_nothing() {
    let mut world = World::village();
    let before = world.artifacts();
    world.save(1, &actor(1, "crate", 12.0, 10.0));
    world.build();
    world.save(1, &actor(1, "crate", 10.0, 10.0));
    let undone = world.build();
    assert_eq!((undone.baked, undone.restored), (vec![], chain(0, 0).to_vec()));
    world.stop();
    assert_eq!(world.build(), Outcome::default());
    assert_eq!(world.artifacts(), before);
}

#[test]
fn an_emptied_cell_loses_its_hlods_also_while_nothing_runs() {
    let mut world = World::village();
    world.stop();
    world.remove(&actor_path(4));
    assert_eq!(sorted(world.build().deleted), sorted(chain(9, 9)));
    assert_eq!(world.artifacts().len(), 4);
}

#[test]
fn an_edited_texture_bakes_only_where_it_is_seen() {
    let mut world = World::village();
    world.make_crate(2.0, 10);
    let outcome = world.build();
    assert_eq!(outcome.baked, chain(0, 0));
    assert_eq!(outcome.reasons[0], "Meshes/planks.png changed");
}

#[test]
fn a_mesh_exported_again_with_the_same_content_bakes_nothing() {
    let mut world = World::village();
    let mut bytes = world.read("Meshes/ball.glb");
    let old = br#"{"generator":"wpd","version":"2.0"}"#;
    let new = br#"{"version":"2.0","generator":"new"}"#;
    let asset = bytes.windows(old.len()).position(|window| window == old).unwrap();
    bytes[asset..][..old.len()].copy_from_slice(new);
    world.write("Meshes/ball.glb", bytes);
    assert_eq!(world.build(), Outcome::default());
}

#[test]
fn a_changed_mesh_places_just_its_own_actors_again_after_others_have_moved_and_gone() {
    let mut world = World::village();
    world.save(2, &actor(2, "crate", 31.0, 30.0));
    world.remove(&actor_path(1));
    world.build();
    world.engine().take_query_log();
    world.make_ball(3.0);
    world.build();
    let placed = world.engine().take_query_log().into_iter().filter(|query| matches!(query, Query::PlaceActor(_)));
    assert_eq!(sorted(placed), sorted([3, 4].map(|number| Query::PlaceActor(actor_path(number)))));
}

#[test]
fn many_actors_that_share_a_mesh_load_it_once() {
    let mut world = World::new(["instancing"; 3]);
    world.engine().take_query_log();
    (1..=10_000).for_each(|number| world.save(number, &actor(number, "ball", number as f64 / 20.0, 0.0)));
    let demand = world.engine().demand(&Default::default(), false).unwrap();
    assert_eq!(
        (world.engine().remaining(&demand), world.build().baked.len(), world.engine().remaining(&demand)),
        (14, 14, 0)
    );
    let loads: Vec<_> =
        world.engine().take_query_log().into_iter().filter(|query| matches!(query, Query::LoadAsset(_))).collect();
    assert_eq!(loads, [Query::LoadAsset("Meshes/ball.glb".into())]);
}

#[test]
fn each_field_of_a_layer_bakes_only_where_its_builder_heeds_it() {
    const ATLAS: &str = "mesh_merge mesh_simplify mesh_approximate";
    for builder in ["instancing", "mesh_merge", "mesh_simplify", "mesh_approximate", "custom"] {
        let mut world = World::new([builder, "mesh_simplify", "mesh_simplify"]);
        world.save(1, &actor(1, "ball", 10.0, 10.0));
        world.replace_in("world.toml", "max_triangles = 15000", "");
        let settings = world.read("world.toml");
        for (line, heeded_by) in [
            ("max_triangles = 50", "mesh_simplify mesh_approximate"),
            ("error_pixels = 2", "mesh_simplify mesh_approximate"),
            ("cull_hidden = false", "mesh_simplify mesh_approximate"),
            ("voxel_size = 0.5", "mesh_approximate"),
            ("merge_materials = false", "mesh_merge mesh_simplify"),
            ("texels_per_pixel = 1", ATLAS),
            ("texels_per_metre = 3", ATLAS),
            ("texture_size = 128", ATLAS),
            ("max_texels = 50000", ATLAS),
            ("gutter = 1", ATLAS),
            ("clusters = true", ATLAS),
            ("channels = [\"normal\"]", ATLAS),
            ("min_extent = 9", "instancing"),
            ("min_area = 1", "instancing"),
            ("min_volume = 1", "instancing"),
            ("max_batch_instances = 9", "instancing custom"),
            ("rebuild_policy = \"image_compare\"", ""),
            ("budget = { triangles = 1 }", ""),
            ("dimensions = 3", ""),
        ] {
            world.write("world.toml", &settings);
            world.build();
            world.set_near(line);
            let outcome = world.build();
            assert_eq!(outcome.baked, chain(0, 0)[..usize::from(heeded_by.contains(builder))], "{line} for {builder}");
            assert!(outcome.reasons.iter().all(|reason| reason.contains(" went from ")), "{:?}", outcome.reasons);
        }
    }
}

#[test]
fn a_range_bakes_the_layer_that_takes_over_there() {
    let [near, _, far] = chain(0, 0);
    for (builders, from, to, baked, reason) in [
        (SIMPLIFIED, "range = 512", "range = 900", vec![far], "min_visible_distance went from 512 to 900"),
        (SIMPLIFIED, "\"mesh_simplify\"", "\"mesh_merge\"", vec![near], "type went from mesh_simplify to mesh_merge"),
        (SIMPLIFIED, "range = 2048", "range = 4096", vec![], ""),
        (SIMPLIFIED, "cell_size = 128", "cell_size = 200", vec![], ""),
        (["instancing"; 3], "range = 128", "range = 100", vec![], ""),
    ] {
        let mut world = World::new(builders);
        world.save(1, &actor(1, "ball", 10.0, 10.0));
        world.build();
        world.replace_in("world.toml", from, to);
        let outcome = world.build();
        assert_eq!((outcome.baked, outcome.reasons.concat().as_str()), (baked, reason), "{to}");
    }
}

#[test]
fn identical_bytes_and_copies_of_artifacts_inside_the_world_bake_nothing() {
    let mut world = World::village();
    for path in [&actor_path(1), "Meshes/crate.glb", "Meshes/planks.png", "world.toml"] {
        world.write(path, world.read(path));
    }
    let artifact = world.hlod(&chain(0, 0)[0]).artifact.unwrap();
    world.write("Meshes/Export/Near.glb", world.read(&artifact));
    world.write("Export/manifest.json", "{}");
    assert_eq!((world.build(), world.problems()), (Outcome::default(), vec![]));
}

#[test]
fn a_mesh_behind_a_proxy_can_change_without_a_bake() {
    let mut world = World::new(SIMPLIFIED);
    let mut ball = actor(1, "ball", 10.0, 10.0);
    ball["components"][0]["proxy_mesh"] = json!("Meshes/crate.glb");
    world.save(1, &ball);
    world.build();
    assert_eq!(world.hlod(&chain(0, 0)[0]).cost.unwrap().source_triangles, 12);
    world.make_ball(1.4);
    assert_eq!(world.build(), Outcome::default());
}
