//! Tests that slow work stays off the engine's thread, and that a change reaches no more than it must.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;
use wpd_engine::{EngineError, ExportOptions, Query, Selection, export, report, tasks};
use wpd_fixtures::{MeshFolder, SolidBuilder};
use wpd_scene::Material;

use crate::world::{World, actor, chain, sorted, with};

#[test]
fn a_layers_setting_places_no_actor_and_asks_only_for_that_layers_recipes() {
    for (from, to) in [("max_triangles = 50000", "max_triangles = 40"), ("cell_size = 512", "cell_size = 1024")] {
        let mut world = World::village();
        world.engine().take_query_log();
        world.replace_in("world.toml", from, to);
        world.build();
        let log = world.engine().take_query_log();
        let recipes = log.iter().filter_map(|query| if let Query::Recipe(label) = query { Some(label) } else { None });
        assert_eq!(sorted(recipes), [&chain(0, 0)[2], &chain(9, 9)[2]], "{to}");
        assert!(!log.iter().any(|query| matches!(query, Query::PlaceActor(_) | Query::Node(_))), "{log:?}");
        assert_eq!(world.artifacts(), world.clean_build().artifacts());
    }
}

#[test]
fn a_snapshot_stays_as_it_was() {
    let mut world = World::village();
    let snapshot = world.snapshot();
    let before = json!([report::actors(&snapshot), report::hlods(&snapshot)]);
    world.save(1, &actor(1, "ball", 300.0, 10.0));
    world.build();
    assert_eq!(json!([report::actors(&snapshot), report::hlods(&snapshot)]), before);
    assert_ne!(json!(report::actors(&world.snapshot())), before[0]);
}

#[test]
fn a_save_and_the_status_go_ahead_of_a_large_mesh_and_what_is_attached_follows_later() {
    let mut world = World::village();
    let rock = SolidBuilder::default().blob([0.0; 3], [2.0; 3], 0.1, 220).take().with(Material::matte([0.5; 4]));
    MeshFolder::new(&world.path("Meshes")).mesh("rock.glb", &[rock]).unwrap();
    world.save(5, &with(actor(5, "rock", 0.0, 0.0), json!({ "parent": crate::world::guid(4) })));
    world.save(4, &actor(4, "ball", 610.0, 600.0));
    let runner = world.runner();
    // The first message of the load says that it is large.
    runner.take_next(&crossbeam_channel::never::<()>(), None).unwrap();
    let status = report::status(&runner.engine().snapshot().unwrap());
    assert_eq!((status.loading, status.actors, status.stale), (vec!["Meshes/rock.glb".into()], 4, 3));

    world.save(4, &actor(4, "ball", 620.0, 600.0));
    assert_eq!(world.actor("Actor5").bounds.unwrap().centre().x.round(), 620.0);
}

#[test]
fn eviction_ends_although_saves_never_do_and_takes_nothing_that_they_need() {
    let mut world = World::village();
    let is_done = Arc::new(AtomicBool::new(false));
    let link = world.runner().link();
    let flag = is_done.clone();
    let evictions = std::thread::spawn(move || {
        let freed: u64 = (0..8).map(|_| tasks::collect(&link, 0).unwrap().freed_bytes).sum();
        flag.store(true, Ordering::Relaxed);
        freed
    });
    for step in (0..).take_while(|_| !is_done.load(Ordering::Relaxed)) {
        // Some saves are undone, so that old results come back while they are being evicted.
        world.save(1, &actor(1, "crate", 10.0 + f64::from(step % 5), 10.0));
        world.save(3, &actor(3, "ball", 80.0 + f64::from(step) / 1000.0, 10.0));
        world.begin(&Selection::default(), false);
        let revision = world.engine().revision();
        world.run_until(|engine| engine.revision() > revision + 2);
    }
    assert!(evictions.join().unwrap() > 0);
    world.build();
    assert_eq!((world.task(tasks::verify).damaged, world.messages()), (vec![], vec![]));
    assert_eq!(world.artifacts(), world.clean_build().artifacts());
}

#[test]
fn an_engine_ends_only_after_its_exports_and_lets_none_start_later() {
    let mut world = World::village();
    let snapshot = world.snapshot();
    let link = world.runner().link();
    let folder = world.path("Out");
    let has_ended = Arc::new(AtomicBool::new(false));
    let flag = has_ended.clone();
    std::thread::spawn(move || {
        // This call returns once the engine has begun to stop.
        let refusal = link.call(|_| Ok(()));
        let _ = export::export(&snapshot, &folder, ExportOptions::default());
        flag.store(matches!(refusal, Err(EngineError::Stopped)), Ordering::Relaxed);
    });
    world.stop();
    assert!(has_ended.load(Ordering::Relaxed));
}
