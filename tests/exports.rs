//! What an export holds, and what a second one touches. `tests/clients` shows them to validators and viewers.

use std::fs;

use serde_json::{Value, json};
use wpd_fixtures::{MeshFolder, SolidBuilder, actor_json};
use wpd_scene::{Image, Material};
use wpd_streaming::{ClusterHierarchy, InstanceHandle, Manifest, Settings, Streamer};

use crate::harness::{CHAIN, HUT, Sandbox, files_in, hut, split_glb};

fn manifest(sandbox: &Sandbox) -> Manifest {
    serde_json::from_slice(&fs::read(sandbox.path("Out/manifest.json")).unwrap()).unwrap()
}

fn document(sandbox: &Sandbox, uri: &str) -> Value {
    split_glb(&fs::read(sandbox.path("Out").join(uri)).unwrap()).0
}

fn add_settings(sandbox: &Sandbox, lines: &str) {
    sandbox.write("world.toml", fs::read_to_string(sandbox.path("world.toml")).unwrap() + lines);
}

fn counts(answer: &Value) -> Value {
    json!([answer["written"], answer["removed"]])
}

#[test]
fn the_manifest_holds_all_that_streaming_needs() {
    let sandbox = Sandbox::with_hut();
    sandbox.write("__ExternalActors__/cart.json", hut(2, 30.0).replace("\"guid\"", "\"movable\": true, \"guid\""));
    sandbox.json("export Out", 0);
    let Manifest { grids, cells, hlods, .. } = manifest(&sandbox);
    assert_eq!(
        cells.iter().map(|cell| grids[cell.grid].loading_range.unwrap()).collect::<Vec<_>>(),
        [128.0, 256.0, 512.0, 2048.0]
    );
    assert_eq!(hlods.iter().map(|hlod| hlod.label.as_str()).collect::<Vec<_>>(), CHAIN);
    for (level, hlod) in hlods.iter().enumerate() {
        assert_eq!([&hlod.source_cell, &hlod.cell], [&cells[level].name, &cells[level + 1].name]);
        assert_eq!(
            (hlod.parent.as_ref(), &cells[level + 1].hlods),
            (hlods.get(level + 1).map(|parent| &parent.name), &vec![hlod.name.clone()])
        );
        // A box stays a box, so what is left is a texel: half a pixel, give or take a step.
        assert!((0.3..0.8).contains(&(hlod.geometric_error * 960.0 / hlod.min_visible_distance)), "{hlod:?}");
    }
    assert_eq!((cells[0].square.unwrap().max, cells[0].bounds.max), ([64.0, 4.0, 64.0], [34.0, 4.0, 14.0]));
    let parts: Vec<_> =
        cells[0].content.iter().map(|part| (part.hlod.clone(), part.model.batches[0].actors.clone())).collect();
    let alone = |guid: u32| vec![(Some(format!("{guid:032}")), 1, 0)];
    assert_eq!(cells[0].content[1].model.batches[0].bounds, cells[0].content[1].bounds);
    assert_eq!(parts, [(None, alone(2)), (Some(hlods[0].name.clone()), alone(1))]);
    assert!(sandbox.path("Out").join(&cells[0].collision.as_ref().unwrap().uri).exists());
}

#[test]
fn a_second_export_touches_only_what_changed_and_only_its_own_files() {
    let sandbox = Sandbox::with_hut();
    sandbox.write("__ExternalActors__/far.json", hut(2, 900.0));
    sandbox.write("Out/content/mine.txt", "mine");
    sandbox.json("export Out", 0);
    let names = files_in(&sandbox.path("Out"));
    assert_eq!(counts(&sandbox.json("export Out", 0)), json!([0, 0]));
    sandbox.write(HUT, hut(1, 12.0));
    // Three HLODs, the cell's content and its collision, and the manifest.
    assert_eq!((counts(&sandbox.json("export Out", 0)), files_in(&sandbox.path("Out"))), (json!([6, 0]), names));
    let near = format!("Out/{}", manifest(&sandbox).hlods[0].model.as_ref().unwrap().file.uri);
    sandbox.write(&near, "damaged");
    assert_eq!(counts(&sandbox.json("export Out", 0)), json!([1, 0]));
    fs::remove_file(sandbox.path("__ExternalActors__/far.json")).unwrap();
    assert_eq!(counts(&sandbox.json("export Out", 0)), json!([1, 5]));

    sandbox.json("export Out --server", 0);
    let left = files_in(&sandbox.path("Out"));
    assert_eq!(
        left.iter().map(|path| path.split(['_', '.']).next().unwrap()).collect::<Vec<_>>(),
        ["", "collision/Cell", "content/mine", "manifest", "manifest"]
    );
    assert!(manifest(&sandbox).hlods.is_empty() && manifest(&sandbox).cells[0].content.is_empty());
}

#[test]
fn instances_are_plain_nodes_unless_the_extension_is_asked_for() {
    let sandbox = Sandbox::with_hut();
    let mut trees = serde_json::from_str::<Value>(&hut(1, 10.0)).unwrap();
    trees["components"][0]["instances"] = (0..100).map(|at| json!({ "translation": [at % 10, 0, at / 10] })).collect();
    trees["components"][0]["force_instancing"] = json!(true);
    sandbox.write(HUT, trees.to_string());
    sandbox.json("export Out", 0);
    let model = manifest(&sandbox).hlods[0].model.clone().unwrap();
    let plain = document(&sandbox, &model.file.uri);
    let children = plain["nodes"][model.batches[0].node]["children"].as_array().unwrap();
    assert!(
        children.len() == 100
            && plain["meshes"].as_array().unwrap().len() == 1
            && plain.get("extensionsRequired").is_none()
    );
    assert_eq!(plain["nodes"][children[99].as_u64().unwrap() as usize]["extras"]["wpd"]["actor"], format!("{:032}", 1));
    sandbox.json("export Out --instancing --compress", 0);
    let required = json!(["EXT_mesh_gpu_instancing", "EXT_meshopt_compression", "KHR_mesh_quantization"]);
    assert_eq!(document(&sandbox, &model.file.uri)["extensionsRequired"], required);
}

#[test]
fn clusters_are_counted_and_exported_as_they_are_or_as_lods() {
    let sandbox = Sandbox::with_hut();
    let rock =
        SolidBuilder::default().blob([0.0; 3], [20.0; 3], 0.3, 60).take().with(Material::matte([0.5, 0.5, 0.5, 1.0]));
    MeshFolder::new(&sandbox.path("Meshes")).mesh("hut.glb", &[rock]).unwrap();
    sandbox.write(HUT, actor_json(1, "Rock", "Meshes/hut.glb", [32.0, 0.0, 32.0]).to_string());
    let settings = fs::read_to_string(sandbox.path("world.toml")).unwrap();
    sandbox.write("world.toml", settings.replace("name = \"Near\"", "name = \"Near\"\nclusters = true"));
    sandbox.json("export Out", 0);
    let uri = manifest(&sandbox).hlods[0].model.clone().unwrap().file.uri;
    let extras = document(&sandbox, &uri)["meshes"][0]["primitives"][0]["extras"]["wpd"].clone();
    let hierarchy: ClusterHierarchy = serde_json::from_value(extras["clusters"].clone()).unwrap();
    let stats = sandbox.json("stats", 0);
    assert_eq!(stats["hlods"][0]["clusters"]["clusters"], hierarchy.clusters.len());
    assert!(stats["hlods"][1].get("clusters").is_none() && sandbox.text("stats", 0).contains("clusters in 1 HLOD"));
    let coarse = &document(&sandbox, &uri)["accessors"][extras["coarse_indices"].as_u64().unwrap() as usize];
    assert_eq!(coarse["count"].as_u64().unwrap() / 3, stats["hlods"][0]["clusters"]["coarse_triangles"]);

    sandbox.json("export Out --lods", 0);
    let json = document(&sandbox, &uri);
    let at = |list: &str, index: &Value| json[list][index.as_u64().unwrap() as usize].clone();
    let lods = json["nodes"][0]["extensions"]["MSFT_lod"]["ids"].as_array().unwrap().iter().map(|id| {
        let node = at("nodes", id);
        let error = node["extras"]["wpd"]["error"].as_f64().unwrap() as f32;
        let cut = hierarchy.cut_within(error).into_iter().map(|cluster| 3 * hierarchy.clusters[cluster].count);
        let count = cut.sum::<u32>();
        assert_eq!(at("accessors", &at("meshes", &node["mesh"])["primitives"][0]["indices"])["count"], count);
        count
    });
    let lods: Vec<u32> = lods.collect();
    assert!(lods.len() >= 2 && lods.is_sorted_by(|a, b| a > b), "{lods:?}");
    assert!(json["meshes"][0]["primitives"][0].get("extras").is_none() && json.get("extensionsRequired").is_none());

    sandbox.write(
        "world.toml",
        settings.replace("name = \"Near\"", "name = \"Near\"\nclusters = true\nmerge_materials = false"),
    );
    assert!(sandbox.text("status", 0).contains("`Near` bakes no atlas, so its HLODs get no clusters"));
}

#[test]
fn another_world_replaces_an_export_only_when_told_to() {
    let first = Sandbox::with_hut();
    let second = Sandbox::with_hut();
    second.write(HUT, hut(2, 10.0));
    let export = format!("export {}", first.path("Out").display());
    first.text(&export, 0);
    let before = manifest(&first);
    assert!(second.text(&export, 2).contains("holds another world, \"Hamlet\"") && manifest(&first) == before);
    // A clone is the same world, and so is the world itself with none of its old actors.
    first.fresh_clone().text(&export, 0);
    first.text(&export, 0);
    first.write(HUT, hut(3, 10.0));
    first.text(&export, 0);
    second.text(&format!("{export} --overwrite"), 0);
    assert_eq!(manifest(&first).cells[0].actors[0].guid, format!("{:032}", 2));
}

#[test]
fn unreals_packed_texture_has_its_channels_with_the_factors_in_them() {
    let sandbox = Sandbox::with_hut();
    let mut actor = serde_json::from_str::<Value>(&hut(1, 10.0)).unwrap();
    sandbox.write("packed.png", Image::from_fn(2, 2, |_, _| [255, 200, 100, 255]).encode_png());
    actor["components"][0]["materials"] =
        json!({ "*": { "metallic_roughness_texture": "packed.png", "metallic": 0.5, "roughness": 1 } });
    sandbox.write(HUT, actor.to_string());
    sandbox.json("export Out --unreal-mrs", 0);
    let json = document(&sandbox, &manifest(&sandbox).cells[0].content[0].model.file.uri);
    let texture = json["materials"][0]["extras"]["wpd"]["unreal_mrs_texture"]["index"].as_u64().unwrap() as usize;
    let uri = json["images"][json["textures"][texture]["source"].as_u64().unwrap() as usize]["uri"].as_str().unwrap();
    assert_eq!(
        Image::decode(&fs::read(sandbox.path("Out/content").join(uri)).unwrap()).unwrap().pixels[0],
        [50, 200, 128, 255]
    );
}

#[test]
fn an_export_goes_nowhere_that_it_would_do_harm() {
    let sandbox = Sandbox::with_hut();
    sandbox.write("Site/manifest.json", "{}");
    for (folder, cause) in [
        ("__ExternalActors__/Out", "cannot go inside"),
        ("Meshes/../.wpd", "cannot go inside"),
        ("Site", "is in the way"),
        ("world.toml/Out", "cannot write"),
    ] {
        assert!(sandbox.text(&format!("export {folder}"), 2).contains(cause), "{folder}");
    }
    let outside = Sandbox::empty();
    add_settings(&sandbox, &format!("[[export]]\npath = {}\n", json!(outside.path("Out"))));
    assert!(sandbox.text("rebuild", 1).contains("--allow-folder") && !outside.path("Out").exists());
    assert!(sandbox.command("rebuild --allow-folder").arg(outside.path("")).output().unwrap().status.success());
    assert_eq!(manifest(&outside).hlods.len(), 3);
}

#[test]
fn the_daemon_keeps_an_export_inside_the_world_current_without_chasing_it() {
    let sandbox = Sandbox::with_hut();
    add_settings(&sandbox, "[[export]]\npath = \"Out\"\nformat = \"3d-tiles\"\n");
    let watch = sandbox.watch("watch");
    assert!(sandbox.path("Out/tileset.json").exists());
    for (actor, bakes) in [(hut(1, 12.0), 3), (hut(1, 12.0).replace("\"Hut\"", "\"Shed\""), 0)] {
        sandbox.write("next.tmp", actor);
        sandbox.rename("next.tmp", HUT);
        let kinds: Vec<Value> = watch.until("idle").into_iter().map(|event| event["event"].clone()).collect();
        assert_eq!(kinds, [vec!["built"; bakes], vec!["exported", "idle"]].concat());
    }
    let cell = manifest(&sandbox).cells.remove(0);
    assert_eq!((cell.bounds.min[0], cell.actors[0].label.as_str()), (12.0, "Shed"));
}

#[test]
fn a_world_that_cannot_be_read_does_not_empty_its_export() {
    for broken in ["Meshes/hut.glb", HUT, "world.toml"] {
        let sandbox = Sandbox::with_hut();
        sandbox.json("export Out", 0);
        let files = files_in(&sandbox.path("Out"));
        fs::remove_dir_all(sandbox.path(".wpd")).unwrap();
        sandbox.write(broken, "version https://git-lfs.github.com/spec/v1");
        assert!(sandbox.text("export Out", 2).contains("left as it was"), "{broken}");
        assert_eq!(files_in(&sandbox.path("Out")), files);
    }
}

#[test]
fn an_export_spares_a_strangers_tileset_and_another_exports_folder() {
    let sandbox = Sandbox::with_hut();
    add_settings(&sandbox, "[[export]]\npath = \"Out\"\n[[export]]\npath = \"./Out/\"\nserver = true\n");
    assert!(sandbox.text("rebuild", 1).contains("names the same folder"));
    assert_eq!(manifest(&sandbox).hlods.len(), 3);
    sandbox.write("Out/tileset.json", "mine");
    assert!(sandbox.text("export Out --format 3d-tiles", 2).contains("tileset.json is in the way"));
    assert_eq!(fs::read(sandbox.path("Out/tileset.json")).unwrap(), b"mine");
}

#[test]
fn a_handle_leads_to_its_instance_in_any_cell_of_a_split_actor() {
    let sandbox = Sandbox::with_hut();
    let mut wood: Value = serde_json::from_str(&hut(1, 10.0)).unwrap();
    wood["components"][0]["instances"] = [0, 200, 5, 210].map(|x| json!({ "translation": [x, 0, 0] })).into();
    sandbox.write(HUT, wood.to_string());
    sandbox.text("export Out", 0);
    let mut streamer = Streamer::new(manifest(&sandbox), Settings::default()).unwrap();
    let mut goes_to = |number: usize, x: f64| {
        streamer
            .move_instance(&InstanceHandle::new(wood["guid"].as_str().unwrap(), number), Some([x, 0.0, 10.0]))
            .is_ok()
    };
    assert_eq!([0, 1, 2, 3, 4].map(|number| goes_to(number, 215.0)), [false, true, false, true, false]);
    assert_eq!([0, 1, 2, 3, 4].map(|number| goes_to(number, 12.0)), [true, false, true, false, false]);
}

/// For each batch of each cell: the names of its node, its mesh and its materials.
fn names(sandbox: &Sandbox) -> Vec<String> {
    let mut names = Vec::new();
    for part in manifest(sandbox).cells.iter().flat_map(|cell| &cell.content) {
        let json = document(sandbox, &part.model.file.uri);
        let entry = |list: &str, index: &Value| &json[list][index.as_u64().unwrap() as usize];
        for node in part.model.batches.iter().map(|batch| &json["nodes"][batch.node]) {
            let mesh = entry("meshes", &node["mesh"]);
            let materials = mesh["primitives"].as_array().unwrap().iter().map(|it| entry("materials", &it["material"]));
            let named = [node, mesh].into_iter().chain(materials).map(|it| it["name"].as_str().unwrap());
            names.push(named.collect::<Vec<_>>().join(" "));
        }
    }
    names
}

/// Its two materials differ in nothing but their names. The first covers 0 to 40 m along x, and the second the rest.
fn write_pond(sandbox: &Sandbox, path: &str, second: &str, length: u32) {
    let corners: String = [0, 40, length].map(|x| format!("v {x} 0 1\nv {x} 0 9\n")).concat();
    sandbox.write(path, format!("o Pond\n{corners}usemtl Shore\nf 1 2 4 3\nusemtl {second}\nf 3 4 6 5\n"));
}

#[test]
fn nodes_meshes_and_materials_keep_the_artists_names_through_renames() {
    let sandbox = Sandbox::with_hut();
    let pond = |label: &str| {
        let mut pond = actor_json(1, label, "Meshes/Pond.obj", [0.0; 3]);
        pond["components"][0]["tint"] = json!([0.5, 0.5, 1]);
        sandbox.write(HUT, pond.to_string());
    };
    pond("Mill");
    write_pond(&sandbox, "Meshes/Pond.obj", "Water", 60);
    sandbox.json("export Out --instancing", 0);
    assert_eq!(names(&sandbox), ["Mill Pond Shore Water"]);
    pond("Forge");
    write_pond(&sandbox, "Meshes/Pond.obj", "Lava", 60);
    sandbox.json("export Out --instancing", 0);
    assert_eq!(names(&sandbox), ["Forge Pond Shore Lava"]);

    sandbox.json("export Out", 0);
    let Manifest { cells, hlods, .. } = manifest(&sandbox);
    let model = &cells[0].content[0].model;
    assert_eq!(document(&sandbox, &model.file.uri)["nodes"].as_array().unwrap().last().unwrap()["name"], "Forge");
    let proxy = document(&sandbox, &hlods[0].model.as_ref().unwrap().file.uri);
    assert_eq!([&proxy["meshes"][0]["name"], &proxy["materials"][0]["name"]], [&json!(hlods[0].name); 2]);
}

#[test]
fn names_outlast_an_import_a_watched_scene_and_a_cut_into_cells() {
    for is_watched in [false, true] {
        let sandbox = Sandbox::with_hut();
        fs::remove_file(sandbox.path(HUT)).unwrap();
        write_pond(&sandbox, "lake.obj", "Water", 190);
        if is_watched {
            add_settings(&sandbox, "[[scene]]\npath = 'lake.obj'\n");
        } else {
            sandbox.json("import lake.obj", 0);
        }
        sandbox.json("export Out --instancing", 0);
        assert_eq!(names(&sandbox), ["Pond Pond Shore Water", "Pond Pond Water", "Pond Pond Water"], "{is_watched}");
    }
}

#[test]
fn an_export_for_godot_is_ignored_by_its_importer_and_has_images_in_whole_blocks() {
    let sandbox = Sandbox::with_hut();
    sandbox.write("Meshes/walls.png", Image::from_fn(10, 7, |x, _| [x as u8 * 20, 0, 0, 255]).encode_png());
    sandbox.json("export Out --format godot", 0);
    let json = document(&sandbox, &manifest(&sandbox).cells[0].content[0].model.file.uri);
    assert_eq!(json["extensionsRequired"], json!(["EXT_mesh_gpu_instancing"]));
    assert_eq!(json["images"][0]["mimeType"], "image/png");
    let ktx2 = sandbox.path("Out/content").join(json["images"][0]["extras"]["wpd"]["ktx2"].as_str().unwrap());
    let width_and_height = fs::read(ktx2).unwrap()[20..28].to_vec();
    assert_eq!(width_and_height, [12u32, 8].map(u32::to_le_bytes).concat());
    assert!(sandbox.path("Out/.gdignore").exists());
    sandbox.json("export Out", 0);
    assert!(!sandbox.path("Out/.gdignore").exists());
}

#[test]
fn a_cells_hash_follows_a_detail_of_its_ground_that_is_too_fine_to_bake() {
    let sandbox = Sandbox::with_hut();
    sandbox.write("flat.r16", [0; 18]);
    sandbox.write("grey.png", Image::from_fn(4, 4, |_, _| [128; 4]).encode_png());
    let hashes = [0.25, 0.5].map(|tile_size| {
        let layers = json!([{ "tile_size": tile_size, "material": { "base_color_texture": "grey.png" } }]);
        let components = json!([{ "type": "landscape", "heightmap": "flat.r16", "layers": layers }]);
        sandbox.write(HUT, json!({ "guid": "1".repeat(32), "components": components }).to_string());
        sandbox.json("export Out", 0);
        manifest(&sandbox).cells[0].content[0].model.file.hash.clone()
    });
    assert_ne!(hashes[0], hashes[1]);
}
