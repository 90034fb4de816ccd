//! What hierarchies of clusters save over a flight at an equal FLIP, and what they add to a bake.

use std::fs;

use serde_json::json;
use wpd_fixtures::{LANDMARK_FILE, PANEL_FILE, Town, with_cut};
use wpd_streaming::View;

use crate::harness::{World, median, report};
use crate::quality::{Comparison, measure, merged_town};

const CELLS: [(&str, &str); 3] = [
    ("houses", "Near/MainGrid_L0_X0_Y0"),
    ("a modular quarter", "Near/MainGrid_L0_X-1_Y0"),
    ("a wood", "Near/MainGrid_L0_X0_Y-1"),
];
/// The flight leads straight away from the cell, from the first of these distances to the second, in metres.
const FLIGHT: [f64; 2] = [128.0, 2048.0];
/// Each has one cut. With fewer, the result would hang on where the levels happen to change.
const STRETCHES: i32 = 8;
/// Plain proxies are baked under these caps, to find the one that looks as the clusters do.
const CAPS: [u32; 4] = [15_000, 7_000, 3_000, 1_200];

/// They are means over the flight.
#[derive(Clone, Copy)]
struct Flight {
    triangles: f64,
    /// Each view counts by the pixels that the cell has in it.
    flip: f64,
}

fn town_with(settings: &str) -> World {
    let town = World::town(&Town { side: 4, ..Town::default() });
    let text = fs::read_to_string(town.path("world.toml")).unwrap();
    town.save("world.toml", text.replace("max_triangles = 15000", settings));
    town
}

fn fly(label: &str, town: &World, merged: &World) -> Flight {
    let Comparison { world, proxy, proxy_file, source_file } = Comparison::of(label, town, merged);
    assert_eq!(proxy["min_visible_distance"], FLIGHT[0]);
    let artifact = fs::read(world.path(&proxy_file)).unwrap();
    fs::create_dir_all(world.path("Meshes/cut")).unwrap();
    let [start, end] = FLIGHT;
    let border = |number: i32| start * (end / start).powf(f64::from(number) / f64::from(STRETCHES));
    let mut flight = Flight { triangles: 0.0, flip: 0.0 };
    for [near, far] in (0..STRETCHES).map(|number| [border(number), border(number + 1)]) {
        // All of it is cut as its nearest point would be, so a real view has fewer triangles still.
        let distance = (near * far).sqrt();
        let View { error_pixels, focal_pixels, .. } = View::default();
        let file = format!("Meshes/cut/{near:.0}.glb");
        world.save(&file, with_cut(&artifact, |it, _| it.cut_within((error_pixels * distance / focal_pixels) as f32)));
        let (cost, quality) = measure(&world, &source_file, &file, &json!(distance));
        // The error is FLIP, except that what is lost counts in full.
        let [error, lost] = ["error", "lost"].map(|field| quality[field].as_f64().unwrap());
        let flip = (error - lost) / (1.0 - lost);
        flight.triangles += cost["triangles"].as_f64().unwrap() * (far - near) / (end - start);
        flight.flip += flip * (1.0 / near - 1.0 / far) / (1.0 / start - 1.0 / end);
    }
    flight
}

/// It interpolates between the plain proxies, whose FLIP rises.
fn triangles_at(flip: f64, plain: &[Flight]) -> f64 {
    let next = plain.partition_point(|flight| flight.flip < flip).clamp(1, plain.len() - 1);
    let [finer, coarser] = [plain[next - 1], plain[next]];
    let share = ((flip - finer.flip) / (coarser.flip - finer.flip)).clamp(0.0, 1.0);
    finer.triangles * (coarser.triangles / finer.triangles).powf(share)
}

pub(crate) fn over_a_flight() {
    let clustered = town_with(&format!("max_triangles = {}\nclusters = true", CAPS[0]));
    let plain = CAPS.map(|cap| town_with(&format!("max_triangles = {cap}")));
    let merged = merged_town(4);
    println!("  {:20} {:>18} {:>18} {:>26}", "triangles, FLIP", "in full", "with clusters", "plain, at that FLIP");
    for (what, label) in CELLS {
        let with = fly(label, &clustered, &merged);
        let without = plain.each_ref().map(|town| fly(label, town, &merged));
        let equal = triangles_at(with.flip, &without);
        let [full, cut] = [without[0], with].map(|it| format!("{:.0}, {:.3}", it.triangles, it.flip));
        println!("  {what:20} {full:>18} {cut:>18} {equal:>18.0} ({:.2}x)", with.triangles / equal);
    }
}

pub(crate) fn cost() {
    let towns = [(); 2].map(|()| World::town(&Town::default()));
    towns[1].add_to_layers("clusters = true");
    // They take turns, since a machine's speed drifts.
    let runs: Vec<[[f64; 2]; 2]> = (0..9).map(|_| towns.each_ref().map(World::cold_build_with_cpu)).collect();
    let [time, cpu] = [0, 1].map(|kind| median(runs.len(), |run| runs[run][1][kind] / runs[run][0][kind]));
    let mesh_bytes = |town: &World| town.json(&["stats", "--no-measure"])["layers"][0]["proxy"]["mesh_bytes"].as_f64();
    let bytes = mesh_bytes(&towns[1]).unwrap() / mesh_bytes(&towns[0]).unwrap();
    report("the demo town from nothing", median(runs.len(), |run| runs[run][0][0]));
    println!("  with clusters: {time:.2}x the time, {cpu:.2}x the CPU time, and {bytes:.2}x Near's mesh bytes");
    for (what, file) in [("a tower", LANDMARK_FILE), ("a wall panel", PANEL_FILE)] {
        for (town, how) in towns.iter().zip(["", ", with clusters"]) {
            let lift = |step: usize| {
                town.edit(file, |actor| {
                    let height = &mut actor["transform"]["translation"][1];
                    *height = json!(height.as_f64().unwrap() + if step.is_multiple_of(2) { 3.0 } else { -2.99 });
                });
            };
            town.watch(&[]).report_saves(&format!("{what} moved{how}"), 25, lift);
        }
    }
}
