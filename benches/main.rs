//! Times the real binary on generated worlds: `cargo bench -p wpd --bench worlds -- [NAME...]`.

mod clusters;
mod farm;
mod harness;
mod large_actors;
mod quality;
mod responsiveness;
mod scale;

use std::fs;

use serde_json::json;
use wpd_fixtures::{LANDMARK_FILE, PANEL_FILE, Town, actor_json};

use harness::{World, median, report, report_latencies};

const BENCHMARKS: [(&str, fn()); 24] = [
    ("cold", cold),
    ("builders", builders),
    ("saves", saves),
    ("unique", unique),
    ("materials", materials),
    ("districts", districts),
    ("backends", backends),
    ("levels", scale::levels),
    ("wide-levels", scale::wide_levels),
    ("split", split),
    ("quality", quality::beside_gltfpack),
    ("clusters", clusters::over_a_flight),
    ("cluster-cost", clusters::cost),
    ("restart", scale::restart),
    ("largest", scale::largest),
    ("huge-mesh", large_actors::huge_mesh),
    ("scans", large_actors::scans),
    ("instances", large_actors::instances),
    ("responsiveness", responsiveness::beside_other_work),
    ("memory", memory),
    ("landscape", large_actors::landscape),
    ("soak", soak),
    ("estimates", farm::estimates),
    ("farm", farm::million),
];

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    for (name, run) in
        BENCHMARKS.into_iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name))
    {
        println!("{name}");
        run();
    }
}

fn cold() {
    let world = World::town(&Town::default());
    let [one, all] = [&["--jobs", "1"][..], &[]].map(|jobs| median(3, |_| world.cold_build(jobs)));
    report("the demo town, one thread", one);
    report(&format!("the demo town, every core ({:.2}x)", one / all), all);
}

fn builders() {
    for builder in ["instancing", "mesh_merge", "mesh_simplify", "mesh_approximate"] {
        let world = World::town(&Town { side: 1, builders: [builder; 3], ..Town::default() });
        report(&format!("one cell from nothing, {builder}"), median(3, |_| world.cold_build(&["--layer", "Near"])));
    }
}

fn materials() {
    for count in [1_000, 10_000] {
        let world = World::town(&Town { side: 1, builders: ["instancing"; 3], ..Town::default() });
        let mesh = world.a_house_in_use();
        for number in 0..count {
            let mut actor = actor_json(1 + number as u128, "House", &mesh, [32.0, 0.0, 32.0]);
            actor["components"][0]["materials"] = json!({ "*": { "base_color": [f64::from(number) / 1e4, 0.5, 0.5] } });
            world.save(&format!("__ExternalActors__/{number}.json"), actor.to_string());
        }
        world.watch(&[]).report_saves(&format!("a move among {count} materials"), 7, |step| world.lift_landmark(step));
    }
}

fn saves() {
    let world = World::town(&Town::default());
    let mut daemon = world.watch(&[]);
    daemon.report_saves("a move", 9, |step| world.lift_landmark(step));
    daemon.report_saves("a move into another cell", 9, |step| world.move_landmark_across_cells(step));
    daemon.report_saves("a rescaled actor", 3, |step| {
        world.edit(LANDMARK_FILE, |actor| actor["transform"]["scale"] = json!(vec![[0.45, 0.22, 1.3][step]; 3]));
    });
    daemon.report_saves("a mesh new to the world", 3, |step| world.give_landmark_a_new_mesh(step));
    let textures =
        ["stone", "plaster", "asphalt"].map(|name| fs::read(world.path(&format!("Meshes/{name}.png"))).unwrap());
    daemon.report_saves("a texture that every cell uses", 3, |step| world.save("Meshes/shingles.png", &textures[step]));
}

/// Every save is new: mostly a move, and now and then an actor that comes or goes, or a mesh that is edited.
fn soak() {
    const VISITOR: &str = "__ExternalActors__/Visitor.json";
    let world = World::town(&Town { side: 1, ..Town::default() });
    let mut daemon = world.watch(&["--cache-size", "256", "--memory", "64"]);
    let house = world.a_house_in_use();
    for save in 1..=10_000 {
        match save % 500 {
            0 => world.save(&house, fs::read(world.path(&world.add_house(save))).unwrap()),
            step if step % 20 == 1 => world.save(
                VISITOR,
                actor_json(save as u128, "Visitor", "Meshes/Car0.glb", [save as f64 / 200.0, 0.0, 9.0]).to_string(),
            ),
            step if step % 20 == 11 => fs::remove_file(world.path(VISITOR)).unwrap(),
            _ => world.edit(LANDMARK_FILE, |actor| actor["transform"]["translation"][1] = json!(save as f64 / 1000.0)),
        }
        daemon.wait_for("idle");
        if save % 1000 == 0 {
            daemon.report_holdings(&format!("after {save} saves"), &world);
        }
    }
}

fn unique() {
    let world = World::town(&Town { side: 1, unique_houses: true, ..Town::default() });
    report("one cell in which no house repeats", median(3, |_| world.cold_build(&["--layer", "Near"])));
    let mut daemon = world.watch(&[]);
    let house = world.a_house_in_use();
    daemon.report_saves("one of its meshes edited", 3, |step| {
        world.save(&house, fs::read(world.path(&world.add_house(step))).unwrap())
    });
    for (merged_tenements, what) in [(false, "of parts"), (true, "each one mesh")] {
        let town = Town { side: 4, district_period: Some(1), merged_tenements, ..Town::default() };
        World::town(&town).report_cold_build(&format!("16 cells of buildings, {what}"));
    }
}

fn districts() {
    let world = World::town(&Town { side: 4, district_period: Some(2), ..Town::default() });
    report(&format!("{} actors, half the blocks modular or wooded, from nothing", world.actors), world.cold_build(&[]));
    let mut daemon = world.watch(&[]);
    daemon.report_saves("a moved wall panel", 9, |step| move_panel(&world, step));
    daemon.report_memory("the daemon's peak");
    drop(daemon);
    report_latencies("the first after a restart", 9, |step| {
        world.watch(&[]).latencies(|| move_panel(&world, 9 + step))
    });
}

/// It needs an adapter. A software one takes many minutes, so it runs only when it is named.
fn backends() {
    if !std::env::args().any(|argument| argument == "backends") {
        return println!("  skipped, unless it is named");
    }
    let world = World::town(&Town { side: 4, district_period: Some(2), ..Town::default() });
    for backend in ["cpu", "gpu"] {
        let arguments = ["--backend", backend];
        report(&format!("{backend}, from nothing"), median(3, |_| world.cold_build(&arguments)));
        let mut daemon = world.watch(&arguments);
        daemon.report_saves(&format!("{backend}, a moved wall panel"), 9, |step| move_panel(&world, step));
    }
}

fn move_panel(world: &World, step: usize) {
    world.edit(PANEL_FILE, |panel| panel["transform"]["translation"][1] = json!(13.5 + step as f64 / 4.0));
}

/// The demo's hills, whose landscape, road and wood are each one actor.
fn split() {
    let world = World::town(&Town { side: 1, has_surroundings: true, ..Town::default() });
    let mut daemon = world.watch(&[]);
    for (what, file, pointer) in [
        ("one tree of a split wood", "HillWood", "/components/0/instances/0/translation/2"),
        ("one point of a road that shapes the landscape", "Road", "/components/0/points/5/2"),
    ] {
        let path = format!("__ExternalActors__/Hills/{file}.json");
        daemon.report_saves(what, 5, |_| {
            world.edit(&path, |actor| {
                let coordinate = actor.pointer_mut(pointer).unwrap();
                *coordinate = json!(coordinate.as_f64().unwrap() + 0.5);
            });
        });
    }
}

fn memory() {
    let houses = Town { side: 10, unique_houses: true, ..Town::default() };
    let city = Town { side: 4, district_period: Some(1), ..Town::default() };
    for (what, town) in [("100 cells of unique houses", houses), ("16 cells of modular buildings", city)] {
        for (budget, jobs) in [("64", "1"), ("64", "2"), ("64", "4"), ("1024", "2")] {
            let world = World::town(&town);
            let daemon = world.watch(&["--memory", budget, "--jobs", jobs]);
            daemon.report_memory(&format!("{what}, --memory {budget} --jobs {jobs}"));
        }
    }
}
