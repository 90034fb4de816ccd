//! How the cost of a save and of a restart, and the daemon's memory, grow with the world.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};
use wpd_fixtures::{LANDMARK_FILE, Town, actor_json};

use crate::harness::{World, median, report, report_latencies};

/// The blocks along a side of towns of about 4,096, 100,000 and a million actors.
const SMALL: i32 = 10;
const MEDIUM: i32 = 50;
const MILLION: i32 = 158;
/// The smallest town that fills the farthest cell of [`levels`], as the largest does.
const FILLING: i32 = 22;

/// The corner of the small town, in metres. The grids start there, so that all of it lies in their first large cell.
const CORNER: i32 = -32 * SMALL;

/// Five simplifying levels, the first of them over cells of this size, and an instancing layer beside them.
fn five_levels(cell_size: i32, default_layer: &str) -> String {
    let grid =
        |size: i32| format!("cell_size = {size}\nloading_range = {}\norigin = [{CORNER}, 0, {CORNER}]\n", 2 * size);
    let layer = |level: i32| {
        let parent = if level < 4 { format!("parent = \"L{}\"\n", level + 1) } else { String::new() };
        let builder = "type = \"mesh_simplify\"\nmax_triangles = 30000";
        format!("[[hlod_layer]]\nname = \"L{level}\"\n{builder}\n{parent}{}", grid((2 * cell_size) << level))
    };
    let layers: String = (0..5).map(layer).collect();
    let instanced = format!("[[hlod_layer]]\nname = \"Instanced\"\ntype = \"instancing\"\n{}", grid(2 * cell_size));
    let main = format!("[[grid]]\nname = \"Main\"\n{}", grid(cell_size));
    format!("format = 1\ndefault_hlod_layer = \"{default_layer}\"\n{main}{layers}{instanced}")
}

/// The levels run from the demo's cells of 64 m up to those of 1 km.
///
/// A million actors in such cells would take 150 GB, so those beyond the farthest cell of the saves are only instanced.
pub(crate) fn levels() {
    let worlds = [SMALL, FILLING, MILLION].map(|side| {
        let world = World::town(&Town { side, ..Town::default() });
        world.save("world.toml", five_levels(64, "Instanced"));
        let simplify = |actor: &mut Value| actor["hlod_layer"] = json!("L0");
        world.edit(LANDMARK_FILE, simplify);
        let blocks = CORNER / 64..(CORNER + 1024) / 64;
        for (x, z) in blocks.clone().flat_map(|x| blocks.clone().map(move |z| (x, z))) {
            let folder = format!("__ExternalActors__/Block_{x}_{z}");
            for file in fs::read_dir(world.path(&folder)).into_iter().flatten() {
                world.edit(&format!("{folder}/{}", file.unwrap().file_name().display()), simplify);
            }
        }
        world
    });
    compare_saves(&worlds);
}

/// The levels run from cells of 256 m up to those of 4 km, and every actor is simplified.
pub(crate) fn wide_levels() {
    compare_saves(&[SMALL, MILLION].map(|side| {
        let world = World::town(&Town { side, ..Town::default() });
        world.save("world.toml", five_levels(256, "L0"));
        world
    }));
}

/// The worlds take turns, so that the machine's changes of pace fall on both.
fn compare_saves<const COUNT: usize>(worlds: &[World; COUNT]) {
    let mut daemons = worlds.each_ref().map(|world| {
        let started = Instant::now();
        let daemon = world.watch(&["--cache-size", "40000"]);
        report(&format!("{} actors, from nothing", world.actors), started.elapsed().as_secs_f64());
        daemon
    });
    // Every level keeps the landmark as a piece, where a crowded one joins the lamp into its skin.
    let saves: [fn(&World, usize); 4] =
        [World::lift_landmark, World::move_landmark_across_cells, move_lamp, World::give_landmark_a_new_mesh];
    for (what, save) in ["a landmark", "a landmark across cells", "a lamp", "a new mesh"].into_iter().zip(saves) {
        let round = |step| std::array::from_fn(|it| daemons[it].latencies(|| save(&worlds[it], step)));
        let rounds: Vec<[[f64; 2]; COUNT]> = (0..21).map(round).collect();
        for (number, world) in worlds.iter().enumerate() {
            report_latencies(&format!("{} actors, {what}", world.actors), rounds.len(), |step| rounds[step][number]);
        }
    }
    for (world, daemon) in worlds.iter().zip(&daemons) {
        daemon.report_memory(&format!("{} actors, the daemon's peak", world.actors));
    }
}

fn move_lamp(world: &World, step: usize) {
    let mut lamp = actor_json(1, "Lamp", "Meshes/Lamp.glb", [10.0 + 2.5 * step as f64, 0.0, 20.0]);
    lamp["hlod_layer"] = json!("L0");
    world.save("__ExternalActors__/Lamp.json", lamp.to_string());
}

pub(crate) fn restart() {
    growth(MEDIUM);
}

/// `WPD_BENCH_ACTORS` says about how many. Each takes 4 KiB of most disks.
pub(crate) fn largest() {
    let actors = std::env::var("WPD_BENCH_ACTORS").map_or(1e6, |text| text.parse::<f64>().unwrap());
    growth((f64::from(MILLION) * (actors / 1e6).sqrt()) as i32);
}

/// Compares an instanced town of this side with a small one.
fn growth(side: i32) {
    let [small, large] = [SMALL, side].map(|side| {
        let world = World::town(&Town { side, builders: ["instancing"; 3], ..Town::default() });
        let actors = world.actors;
        report(&format!("{actors} actors, instanced, from nothing"), world.cold_build(&[]));
        let stat = median(3, |_| stat_all(&world));
        let restart = median(3, |_| world.time(&["rebuild"]));
        report(&format!("{actors} actors, a restart ({:.2}x a stat of the files)", restart / stat), restart);
        let mut daemon = world.watch(&[]);
        daemon.report_saves(&format!("{actors} actors, a move"), 9, |step| world.lift_landmark(step));
        report(&format!("{actors} actors, status"), median(9, |_| world.time(&["status"])));
        daemon.report_memory(&format!("{actors} actors, the daemon's peak"));
        daemon.report_idle(&format!("{actors} actors, CPU time in three idle seconds"));
        [actors as f64, daemon.bytes("VmHWM:").map_or(f64::NAN, |bytes| bytes as f64)]
    });
    println!("  each further actor takes {:.0} bytes", (large[1] - small[1]) / (large[0] - small[0]));
}

/// It needs GNU's `find`.
fn stat_all(world: &World) -> f64 {
    let started = Instant::now();
    let mut find = Command::new("find");
    let found = find.arg(world.path("__ExternalActors__")).args(["-printf", "%T@ %s\n"]).stdout(Stdio::null()).status();
    if found.is_ok_and(|status| status.success()) { started.elapsed().as_secs_f64() } else { f64::NAN }
}
