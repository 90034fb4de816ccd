//! How the cost of a save and of a restart, and the daemon's memory, grow with the world.

use std::process::{Command, Stdio};
use std::time::Instant;

use wpd_fixtures::{Town, actor_json};

use crate::harness::{World, median, report};

/// The blocks along a side of towns of about 4,096, 100,000 and a million actors.
const SMALL: i32 = 10;
const MEDIUM: i32 = 50;
const MILLION: i32 = 158;

/// Five simplifying levels, from cells of 256 m up to those of 4 km.
pub(crate) fn levels() {
    let grid = |size: u32| format!("cell_size = {size}\nloading_range = {}\norigin = [-8192, 0, -8192]\n", 2 * size);
    let layer = |level: u32| {
        let parent = if level < 4 { format!("parent = \"L{}\"\n", level + 1) } else { String::new() };
        let builder = "type = \"mesh_simplify\"\nmax_triangles = 30000";
        format!("[[hlod_layer]]\nname = \"L{level}\"\n{builder}\n{parent}{}", grid(512 << level))
    };
    let layers: String = (0..5).map(layer).collect();
    let settings = format!("format = 1\ndefault_hlod_layer = \"L0\"\n[[grid]]\nname = \"Main\"\n{}{layers}", grid(256));
    for side in [SMALL, MILLION] {
        let world = World::town(&Town { side, ..Town::default() });
        let actors = world.actors;
        world.save("world.toml", &settings);
        let started = Instant::now();
        let mut daemon = world.watch(&["--cache-size", "40000"]);
        report(&format!("{actors} actors, from nothing"), started.elapsed().as_secs_f64());
        daemon.report_saves(&format!("{actors} actors, a move"), 9, |step| world.lift_landmark(step));
        // The farther levels join a lamp into their skins, where the landmark stays a piece.
        daemon.report_saves(&format!("{actors} actors, a move of a lamp"), 9, |step| {
            let lamp = actor_json(1, "Lamp", "Meshes/Lamp.glb", [10.0 + 3.0 * step as f64, 0.0, 20.0]);
            world.save("__ExternalActors__/Lamp.json", lamp.to_string());
        });
        daemon.report_memory(&format!("{actors} actors, the daemon's peak"));
    }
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
