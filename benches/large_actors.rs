//! Actors that are far heavier than the town's: a huge mesh, scans, a carpet of instances, and a landscape.

use std::time::Instant;

use serde_json::json;
use wpd_fixtures::{MeshFolder, SolidBuilder, Town, actor_json};
use wpd_scene::{Image, Material, TextureSlot};

use crate::harness::{World, report};

pub(crate) fn huge_mesh() {
    let world = World::empty();
    world.time(&["init"]);
    let rock = SolidBuilder::default().blob([0.0; 3], [18.0; 3], 0.1, 700).take().with(Material::matte([0.5; 4]));
    let triangles = rock.geometry.triangles().len();
    MeshFolder::new(&world.path("Meshes")).mesh("Rock.glb", &[rock]).unwrap();
    world.save("__ExternalActors__/Rock.json", actor_json(1, "Rock", "Meshes/Rock.glb", [32.0; 3]).to_string());
    let [seconds, cpu] = world.cold_build_with_cpu();
    report(&format!("one mesh of {triangles} triangles, with {:.2} cores busy", cpu / seconds), seconds);
}

/// Each kind of rock has 320,000 triangles and a 4K texture, so together they do not fit in the default `--memory`.
pub(crate) fn scans() {
    const KINDS: u32 = 24;
    const COPIES: u128 = 1000;
    let world = World::empty();
    world.time(&["init"]);
    let mut rng = fastrand::Rng::with_seed(1);
    let mut meshes = MeshFolder::new(&world.path("Meshes"));
    for kind in 0..KINDS {
        let grain = |x: u32, y: u32| {
            let grey = 90 + ((x / 97 * 31 + y / 61 * 17 + kind) % 64) as u8 + rng.u8(..8);
            [grey, grey - 10, grey - 20, u8::MAX]
        };
        let texture = meshes.texture(&format!("Rock{kind}.png"), &Image::from_fn(4096, 4096, grain)).unwrap();
        let material = Material::matte([1.0; 4]).with(TextureSlot::BaseColor, texture);
        let radii = [(); 3].map(|()| 1.0 + 2.0 * rng.f32());
        let rock = SolidBuilder::default().blob([0.0; 3], radii, 0.15, 283).take().with(material);
        meshes.mesh(&format!("Rock{kind}.glb"), &[rock]).unwrap();
    }
    let file = |copy: u128| format!("__ExternalActors__/Rock{copy}.json");
    for copy in 1..=COPIES {
        let place = [10.0 + 236.0 * rng.f64(), 0.0, 10.0 + 236.0 * rng.f64()];
        let mut rock = actor_json(copy, "Rock", &format!("Meshes/Rock{}.glb", rng.u32(..KINDS)), place);
        rock["transform"]["scale"] = json!(vec![(3.0 * rng.f64() - 1.5).exp2(); 3]);
        world.save(&file(copy), rock.to_string());
    }
    world.report_cold_build(&format!("{COPIES} copies of {KINDS} scans"));
    world.watch(&[]).report_saves("one of them scaled, after a restart", 9, |step| {
        world.edit(&file(step as u128 + 1), |actor| actor["transform"]["scale"] = json!([3.0, 3.0, 3.0]));
    });
}

/// They cover a square kilometre.
pub(crate) fn instances() {
    const FILE: &str = "__ExternalActors__/Bushes.json";
    for builders in [["instancing"; 3], Town::default().builders] {
        let world = World::town(&Town { side: 1, builders, ..Town::default() });
        let mut rng = fastrand::Rng::with_seed(1);
        let mut metres = || f64::from(rng.u32(100..102_300)) / 100.0;
        let mut bushes = actor_json(1, "Bushes", "Meshes/Bush.glb", [0.0; 3]);
        bushes["components"][0]["instances"] =
            (0..200_000).map(|_| json!({ "translation": [metres(), 0, metres()] })).collect();
        world.save(FILE, bushes.to_string());
        let what = format!("200,000 instances, {}", builders[0]);
        let started = Instant::now();
        let mut daemon = world.watch(&["--memory", "512"]);
        report(&format!("{what}, from nothing"), started.elapsed().as_secs_f64());
        daemon.report_saves(&format!("{what}, one moved"), 3, |step| {
            world.edit(FILE, |actor| actor["components"][0]["instances"][0]["translation"][1] = json!(step + 1));
        });
        daemon.report_memory(&format!("{what}, the peak with --memory 512"));
    }
}

pub(crate) fn landscape() {
    const SIDE: usize = 8129;
    for (what, quads) in [("in tiles of 254 quads", "254"), ("as one tile", "8128")] {
        let world = World::empty();
        world.time(&["init"]);
        let ridges = |at: usize| {
            (0..6).map(|octave| (at as f32 * 0.002 * 2.3f32.powi(octave)).sin() / 2.1f32.powi(octave)).sum()
        };
        let ridges: Vec<f32> = (0..2 * SIDE).map(ridges).collect();
        let height = |at: usize| ridges[at % SIDE] * ridges[at / SIDE] + ridges[at % SIDE + at / SIDE];
        let samples = (0..SIDE * SIDE).flat_map(|at| ((32_768.0 + 5000.0 * height(at)) as u16).to_le_bytes());
        world.save("map.r16", samples.collect::<Vec<u8>>());
        world.time(&["tile", "map.r16", "--quads", quads]);
        let started = Instant::now();
        let daemon = world.watch(&[]);
        report(&format!("{SIDE}² heights {what}, from nothing"), started.elapsed().as_secs_f64());
        daemon.report_memory(&format!("{SIDE}² heights {what}, the peak"));
    }
}
