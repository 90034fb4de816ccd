//! The daemon, with the saves that real editors and tools make.

use std::fs;

use serde_json::json;

use crate::harness::{CHAIN, HUT, Sandbox, hut, strings};

#[test]
fn a_save_through_a_temporary_and_a_backup_is_one_bake() {
    let sandbox = Sandbox::with_hut();
    let watch = sandbox.watch("watch");
    sandbox.write(&format!("{HUT}.tmp"), hut(1, 12.0));
    sandbox.rename(HUT, &format!("{HUT}~"));
    sandbox.rename(&format!("{HUT}.tmp"), HUT);
    assert_eq!(watch.baked(), CHAIN);
    assert_eq!(sandbox.json("status", 0)["actors"], 1);
}

#[test]
fn textures_and_settings_are_followed() {
    let sandbox = Sandbox::with_hut();
    let watch = sandbox.watch("watch");
    sandbox.make_hut(10);
    assert_eq!(watch.baked(), CHAIN);
    let settings = fs::read_to_string(sandbox.path("world.toml")).unwrap();
    sandbox.write("world.tmp", settings.replace("loading_range = 512", "loading_range = 600"));
    sandbox.rename("world.tmp", "world.toml");
    assert_eq!(watch.baked(), CHAIN[2..]);
}

#[test]
fn a_buffer_that_arrives_after_its_gltf_is_named_and_then_heals() {
    let sandbox = Sandbox::with_hut();
    let watch = sandbox.watch("watch");
    let gltf = json!({
        "asset": { "version": "2.0" }, "scenes": [{ "nodes": [0] }], "nodes": [{ "mesh": 0 }],
        "meshes": [{ "primitives": [{ "attributes": { "POSITION": 0 } }] }],
        "accessors": [{ "bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3" }],
        "bufferViews": [{ "buffer": 0, "byteLength": 36 }], "buffers": [{ "uri": "../Data/sail.bin", "byteLength": 36 }],
    });
    sandbox.write("Meshes/sail.gltf", gltf.to_string());
    sandbox.write(HUT, hut(1, 10.0).replace("hut.glb", "sail.gltf"));
    assert_eq!(sandbox.json("status", 1)["problems"][0]["path"], "Data/sail.bin");
    sandbox.write("Data/sail.bin", [0f32, 0., 0., 5., 0., 0., 0., 5., 0.].map(f32::to_le_bytes).concat());
    assert_eq!(watch.baked(), CHAIN);
}

#[test]
fn new_and_renamed_folders_are_followed() {
    let sandbox = Sandbox::with_hut();
    let _watch = sandbox.watch("watch");
    (2..22).for_each(|guid| sandbox.write(&format!("__ExternalActors__/{guid}/a/b/hut.json"), hut(guid, 20.0)));
    assert_eq!(sandbox.json("status", 0)["actors"], 21);
    sandbox.rename("__ExternalActors__/2", "__ExternalActors__/two");
    sandbox.rename("__ExternalActors__/3", "outside");
    assert_eq!(sandbox.json("status", 0)["actors"], 20);

    sandbox.rename("Meshes", "Old");
    assert_eq!(sandbox.json("status", 1)["problems"][0]["path"], "Meshes/hut.glb");
    sandbox.rename("Old", "Meshes");
    sandbox.text("status", 0);
    sandbox.write("Meshes/hut.glb", "broken");
    sandbox.text("status", 1);
}

#[test]
fn a_save_in_a_renamed_folder_is_followed() {
    let sandbox = Sandbox::with_hut();
    let _watch = sandbox.watch("watch");
    sandbox.write("__ExternalActors__/2/a/b/hut.json", hut(2, 20.0));
    assert_eq!(sandbox.json("status", 0)["actors"], 2);
    sandbox.rename("__ExternalActors__/2", "__ExternalActors__/two");
    assert_eq!(sandbox.json("status", 0)["actors"], 2);
    sandbox.write("__ExternalActors__/two/a/b/more.json", hut(3, 20.0));
    assert_eq!(sandbox.json("status", 0)["actors"], 3);
}

#[test]
fn an_answer_covers_every_earlier_save() {
    let sandbox = Sandbox::with_hut();
    let _watch = sandbox.watch("watch");
    for x in 20..40 {
        sandbox.write(HUT, hut(1, x.into()));
        assert_eq!(sandbox.json("actors", 0)["actors"][0]["bounds"]["min"][0], f64::from(x));
    }
    sandbox.text("rebuild", 0);
    let status = sandbox.json("status", 0);
    assert_eq!([&status["daemon"], &status["fresh"]], [&json!(true), &json!(3)]);
    assert_eq!(strings(&sandbox.json("rebuild --force", 0)["built"]).len(), 3);
}

#[test]
fn there_is_one_daemon_a_world_and_a_killed_one_leaves_nothing_in_the_way() {
    let sandbox = Sandbox::with_hut();
    let watch = sandbox.watch("watch");
    assert!(sandbox.text("watch", 2).contains("already watches"));
    drop(watch);
    assert_eq!(sandbox.json("status", 0)["daemon"], false);
    let _again = sandbox.watch("watch");
    assert_eq!(sandbox.json("status", 0)["daemon"], true);
}

#[test]
fn the_cache_can_be_deleted_under_a_running_daemon() {
    let sandbox = Sandbox::with_hut();
    let watch = sandbox.watch("watch");
    sandbox.rename(".wpd", ".deleted");
    assert_eq!(watch.baked(), CHAIN);
    assert_eq!(sandbox.json("status", 0)["daemon"], true);
}

#[test]
fn the_background_daemon_starts_logs_and_stops() {
    let sandbox = Sandbox::with_hut();
    let [first, second] = [(); 2].map(|()| sandbox.json("daemon start", 0));
    sandbox.text("rebuild", 0);
    let logs = sandbox.text("daemon logs", 0);
    let stopped = sandbox.json("daemon stop", 0);
    assert_eq!((first["started"].clone(), second), (json!(true), json!({ "started": false, "pid": first["pid"] })));
    assert!(CHAIN.iter().all(|label| logs.contains(label)), "{logs}");
    assert_eq!([stopped, sandbox.json("daemon stop", 0)], [true, false].map(|stopped| json!({ "stopped": stopped })));
    assert_eq!(sandbox.json("status", 0)["daemon"], false);
}

#[test]
fn the_demo_builds_cleanly_and_its_landmark_and_a_wall_panel_refresh() {
    let sandbox = Sandbox::empty();
    let watch = sandbox.watch("demo");
    assert_eq!(sandbox.json("-C wpd-demo status", 0)["problems"], json!([]));
    let landmark = format!("wpd-demo/{}", wpd_fixtures::LANDMARK_FILE);
    sandbox.write(&landmark, fs::read_to_string(sandbox.path(&landmark)).unwrap().replacen("32.0", "35.0", 1));
    assert_eq!(watch.baked(), CHAIN);
    let panel = format!("wpd-demo/{}", wpd_fixtures::PANEL_FILE);
    sandbox.write(&panel, fs::read_to_string(sandbox.path(&panel)).unwrap().replacen("13.05", "14.05", 1));
    assert_eq!(watch.baked(), ["Near/MainGrid_L0_X-1_Y0", "Mid/HLOD_0_L0_X-1_Y0", "Far/HLOD_1_L0_X-1_Y0"]);
    assert!(sandbox.text("demo . --once", 2).contains("something other than the demo"));
}

#[test]
fn a_level_is_followed_from_before_its_folder_exists() {
    let sandbox = Sandbox::with_hut();
    let instance = serde_json::json!({ "guid": "7".repeat(32), "components": [{ "type": "level_instance", "level": "Levels/Yard" }] });
    sandbox.write("__ExternalActors__/yard.json", instance.to_string());
    let watch = sandbox.watch("watch");
    assert_eq!(sandbox.json("status", 1)["problems"][0]["path"], "Levels/Yard");
    for (file, guid) in [("first", 1), ("deeper/second", 2)] {
        sandbox.write(&format!("Levels/Yard/{file}.json"), hut(guid, 20.0 * guid as f64));
        assert_eq!(watch.baked(), CHAIN);
    }
    assert_eq!(sandbox.json("status", 0)["actors"], 4);
}
