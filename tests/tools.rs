//! Previews, landscapes, overrides and back ends, from the user's side.

use std::fs;

use serde_json::{Value, json};
use wpd_scene::Image;

use crate::harness::{CHAIN, HUT, Sandbox, hut, strings};

/// 129 × 65 samples.
fn heightmap(bump: u16) -> Vec<u8> {
    let height = |x: u16, y: u16| 1000 + x * y % 37 * 20 + if (x, y) == (100, 30) { bump } else { 0 };
    (0..65).flat_map(|y| (0..129).flat_map(move |x| height(x, y).to_le_bytes())).collect()
}

const TILE: &str = "-C World tile hills.r16 --size 129 65 --height-range -10 655.35";

fn with_heightmap() -> Sandbox {
    let sandbox = Sandbox::empty();
    sandbox.text("init World", 0);
    sandbox.write("hills.r16", heightmap(0));
    sandbox
}

#[test]
fn a_preview_builds_what_it_needs_and_shows_little_difference() {
    let sandbox = Sandbox::with_hut();
    let preview = sandbox.json("preview Hut", 0);
    assert_eq!(
        json!([preview["label"], preview["distance"], preview["path"]]),
        json!([CHAIN[0], 128.0, "Near_MainGrid_L0_X0_Y0.png"])
    );
    assert!(preview["difference"].as_f64().unwrap() < 0.02 && preview["overlap"].as_f64().unwrap() > 0.99, "{preview}");
    let sheet = Image::decode(&fs::read(sandbox.path("Near_MainGrid_L0_X0_Y0.png")).unwrap()).unwrap();
    let is_hut = |panel: u32| sheet.pixels[(sheet.width * 20 + sheet.width / 6 * (2 * panel + 1)) as usize][0] > 60;
    assert_eq!([0, 1, 2].map(is_hut), [true, true, false]);
    assert_eq!(sandbox.json("status", 0)["stale"], 2);
}

#[test]
fn a_preview_takes_a_cell_several_hlods_or_a_region() {
    let sandbox = Sandbox::with_huts(3);
    let shown = |arguments: &str| {
        let preview = sandbox.json(&format!("preview -o out.png {arguments}"), 0);
        (preview["hlods"].as_array().unwrap().len(), preview["quality"]["seen_parts"].as_u64().unwrap())
    };
    assert_eq!(shown("MainGrid_L0_X1_Y0"), (1, 1));
    assert_eq!(shown(&format!("{} Near/*X2*", CHAIN[0])), (2, 2));
    assert_eq!(shown("*"), (3, 3));
    assert_eq!(shown("--region -5,0,100,64"), (2, 2));
    assert_eq!(shown("--region -5,0,100,64 --layer Mid"), (1, 2));
    assert!(sandbox.text("preview --region 900,900,999,999", 2).contains("lies in that region"));
    assert!(sandbox.text("preview --region 1,2,3", 2).contains("four numbers"));
}

#[test]
fn a_tiled_heightmap_builds_and_an_edit_rebakes_only_its_tile() {
    let sandbox = with_heightmap();
    assert_eq!(sandbox.json(TILE, 0)["added"], 2);
    let bounds = sandbox.json("-C World actors", 0)["actors"][1]["bounds"].clone();
    assert_eq!(json!([bounds["min"][0], bounds["max"][0], bounds["max"][2]]), json!([64.0, 128.0, 64.0]));
    assert!((bounds["min"][1].as_f64().unwrap() - 0.1526).abs() < 1e-3, "{bounds}");
    let rebuilt = sandbox.json("-C World rebuild", 0);
    assert_eq!((strings(&rebuilt["built"]).len(), &rebuilt["problems"]), (4, &json!([])));
    sandbox.write("World/Terrain/hills.r16", heightmap(500));
    let built = sandbox.text("-C World rebuild", 0);
    assert!(built.contains("Near/MainGrid_L0_X1_Y0") && !built.contains("Near/MainGrid_L0_X0_Y0"), "{built}");
    sandbox.write("World/Terrain/hills.r16", "short");
    assert!(sandbox.text("-C World status", 1).contains("Terrain/hills.r16: its 5 bytes are not 129 × 65"));
}

#[test]
fn tiling_again_overwrites_nothing_unasked_and_never_removes_a_strangers_file() {
    let sandbox = with_heightmap();
    sandbox.text(TILE, 0);
    sandbox.write("World/__ExternalActors__/hills/mine.json", hut(1, 0.0));
    let counts = |answer: Value| json!([answer["added"], answer["changed"], answer["removed"]]);
    assert_eq!(counts(sandbox.json(TILE, 0)), json!([0, 0, 0]));
    assert!(sandbox.text(&format!("{TILE} --quads 128"), 2).contains("--overwrite"));
    assert!(sandbox.text(&format!("{TILE} --spacing -1"), 2).contains("not a positive number"));
    assert_eq!(counts(sandbox.json(&format!("{TILE} --quads 128 --overwrite"), 0)), json!([0, 1, 1]));
    assert!(sandbox.path("World/__ExternalActors__/hills/mine.json").exists());

    let map = fs::read_dir(sandbox.path("World/Terrain")).unwrap().next().unwrap().unwrap();
    let namesake = format!("World/South/{}", map.file_name().to_str().unwrap());
    sandbox.write(&namesake, fs::read(map.path()).unwrap());
    let tile_namesake = TILE.replace(map.file_name().to_str().unwrap(), &namesake);
    assert!(sandbox.text(&format!("{tile_namesake} --overwrite"), 2).contains("--name"));
    assert_eq!(sandbox.json(&format!("{tile_namesake} --name south"), 0)["folder"], "__ExternalActors__/south");
}

#[test]
fn a_component_overrides_its_materials_and_a_wrong_name_is_a_warning() {
    let sandbox = Sandbox::with_hut();
    sandbox.write("green.png", Image::from_fn(1, 1, |_, _| [0, 255, 0, 255]).encode_png());
    let mut actor: Value = serde_json::from_str(&hut(1, 10.0)).unwrap();
    actor["components"][0]["materials"] =
        json!({ "*": { "base_color_texture": "green.png", "roughness": 0.2 }, "Roof": {} });
    sandbox.write(HUT, actor.to_string());
    assert!(sandbox.text("rebuild", 0).contains("overrides the material `Roof`"));
    let artifact = fs::read(sandbox.path(sandbox.json("list", 0)["hlods"][0]["artifact"].as_str().unwrap())).unwrap();
    let document: Value = serde_json::Deserializer::from_slice(&artifact[20..]).into_iter().next().unwrap().unwrap();
    let material = &document["materials"][0]["pbrMetallicRoughness"];
    assert_eq!(
        (&material["baseColorFactor"], material["roughnessFactor"].as_f64().unwrap() as f32),
        (&json!([0.0, 1.0, 0.0, 1.0]), 0.2)
    );
}

#[test]
fn the_back_end_is_named_and_a_gpu_that_is_insisted_on_must_be_there() {
    let sandbox = Sandbox::with_hut();
    let without_adapters = |arguments: &str| sandbox.command(arguments).env("WGPU_BACKEND", "noop").output().unwrap();
    let refused = without_adapters("rebuild --backend gpu");
    assert!(
        refused.status.code() == Some(2) && String::from_utf8_lossy(&refused.stderr).contains("no GPU was found"),
        "{refused:?}"
    );
    assert_eq!(without_adapters("daemon start --backend gpu").status.code(), Some(2));
    // No driver is loaded before a trial, so the reason goes by whether the machine has a device for one.
    let reasons = ["on the CPU (no GPU was found)", "on the CPU (no GPU has been measured to be faster yet)"];
    let printed = String::from_utf8(without_adapters("rebuild").stdout).unwrap();
    assert!(reasons.iter().any(|reason| printed.contains(reason)), "{printed}");
    assert_eq!(sandbox.json("rebuild --backend cpu", 0)["built"], json!([]));
    if std::env::var_os("WPD_REQUIRE_GPU").is_some() {
        let of_cpu = sandbox.hashes();
        let baked_on = || sandbox.json("list", 0)["hlods"][0]["cost"]["backend"].clone();
        // The CPU's results serve whichever back end asks, but a GPU's never serve the CPU.
        for has_daemon in [false, true] {
            let _watch = has_daemon.then(|| sandbox.watch("watch"));
            assert_eq!(sandbox.json("rebuild --backend gpu", 0)["built"], json!([]));
            assert_eq!(sandbox.json("rebuild --force --backend gpu", 0)["backend"]["backend"], "gpu");
            assert_eq!(baked_on(), "gpu");
            assert_eq!(sandbox.json("rebuild --backend cpu", 0)["backend"]["backend"], "cpu");
            assert_eq!((baked_on(), &sandbox.hashes()), (json!("cpu"), &of_cpu));
        }
    }
}

#[test]
fn tiling_can_crop_and_cut_holes_and_an_export_has_the_ground_in_full() {
    let sandbox = with_heightmap();
    sandbox.write("caves.png", Image::from_fn(128, 64, |x, y| [255 * u8::from((x, y) == (35, 12)); 4]).encode_png());
    sandbox.write("World/rock.png", Image::from_fn(129, 65, |x, _| [if x < 60 { 0 } else { 255 }; 4]).encode_png());
    let rock = json!({ "name": "rock", "weights": "rock.png", "tile_size": 3, "material": { "base_color_texture": "rock.png" } });
    sandbox.write("layers.json", json!([{ "name": "grass" }, rock]).to_string());
    assert!(sandbox.text(&format!("{TILE} --crop 100 0 64 64"), 2).contains("has 129 × 65 samples"));
    assert_eq!(
        sandbox.json(&format!("{TILE} --crop 32 10 64 40 --holes caves.png --layers layers.json"), 0)["added"],
        1
    );
    sandbox.text("-C World export Out", 0);

    let read = |uri: &Value| fs::read(sandbox.path("Out").join(uri.as_str().unwrap())).unwrap();
    let manifest: Value = serde_json::from_slice(&read(&json!("manifest.json"))).unwrap();
    let tile = &manifest["landscapes"][0];
    assert_eq!([&tile["samples"], &tile["layer_names"]], [&json!([65, 41]), &json!(["grass", "rock"])]);
    let heights = read(&tile["heights"]);
    let height = f32::from_le_bytes(heights.as_chunks().0[(1 + 2) * 67 + 1 + 6]);
    assert!((height - (f32::from(1000 + 38 * 12 % 37 * 20u16) * 665.35 / 65_535.0 - 10.0)).abs() < 1e-3, "{height}");
    let holes = read(&tile["holes"]).into_iter().enumerate().filter(|(_, hole)| *hole == 1);
    assert_eq!(holes.map(|(quad, _)| [quad % 64, quad / 64]).collect::<Vec<_>>(), [[3, 2]]);
    let weights = Image::decode(&read(&tile["weights"][0])).unwrap();
    assert_eq!([weights.pixels[27], weights.pixels[28]], [[255, 0, 0, 0], [0, 255, 0, 0]]);
    assert_eq!(read(&tile["layers"][1]["base_color_texture"]), fs::read(sandbox.path("World/rock.png")).unwrap());
    assert_eq!([&tile["layers"][1]["tile_size"], &tile["uv_origin"]], [&json!(3.0), &json!([32.0, 10.0])]);
    assert_eq!(sandbox.json("-C World export Out", 0)["written"], 0);
}
