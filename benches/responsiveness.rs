//! Times a save and `status` while the daemon does something slow, and the change of one layer's setting.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde_json::json;
use wpd_fixtures::{LANDMARK_FILE, MeshFolder, SolidBuilder, Town, actor_json};
use wpd_scene::Material;

use crate::harness::{Daemon, World, median, report};

const SAMPLES: usize = 41;

pub(crate) fn beside_other_work() {
    let world = World::town(&Town { side: 31, builders: ["instancing"; 3], ..Town::default() });
    let rocks = [7.0f32, 8.0].map(|radius| {
        let rock = SolidBuilder::default().blob([0.0; 3], [radius; 3], 0.1, 700).take().with(Material::matte([0.5; 4]));
        MeshFolder::new(&world.path("Meshes")).mesh("Rock.glb", &[rock]).unwrap();
        fs::read(world.path("Meshes/Rock.glb")).unwrap()
    });
    let mut rock = actor_json(1, "Rock", "Meshes/Rock.glb", [500.0, 0.0, 500.0]);
    rock["hlod_relevant"] = json!(false);
    world.save("__ExternalActors__/Rock.json", rock.to_string());
    let mut daemon = world.watch(&[]);
    let command = |arguments: &[&str]| _ = world.time(arguments);
    let work: [(&str, &(dyn Fn(usize) + Sync)); 7] = [
        ("nothing", &|_| std::thread::sleep(Duration::from_millis(50))),
        ("a sweep", &|_| command(&["rebuild", "--rescan", "--report-only"])),
        ("verify", &|_| command(&["verify"])),
        ("gc", &|_| command(&["gc"])),
        ("an export", &|round| command(&["export", &format!("Out{round}")])),
        ("actors --json", &|_| command(&["actors"])),
        ("the load of a large mesh", &|round| {
            world.save("Meshes/Rock.glb", &rocks[round % 2]);
            command(&["setup"]);
        }),
    ];
    println!("  {:32} {:>28} {:>28}", format!("{} actors, during", world.actors), "a save: median, 90%", "status");
    for (number, (what, work)) in work.into_iter().enumerate() {
        let is_over = AtomicBool::new(false);
        let [save, status] = std::thread::scope(|scope| {
            scope.spawn(|| (0..).take_while(|_| !is_over.load(Ordering::Relaxed)).for_each(work));
            let figures = sample(&world, &mut daemon, number * SAMPLES);
            is_over.store(true, Ordering::Relaxed);
            figures
        });
        println!("  {what:32} {save:>28} {status:>28}");
    }
    let settings = fs::read_to_string(world.path("world.toml")).unwrap();
    let change = median(5, |step| {
        world.save(
            "world.toml",
            settings.replace("name = \"Far\"", &format!("name = \"Far\"\nbudget.triangles = {step}")),
        );
        world.time(&["status"])
    });
    report("a setting of the last layer, until status has it", change);
}

fn sample(world: &World, daemon: &mut Daemon, first_step: usize) -> [String; 2] {
    let mut landmark: serde_json::Value =
        serde_json::from_slice(&fs::read(world.path(LANDMARK_FILE)).unwrap()).unwrap();
    let mut seconds = [Vec::new(), Vec::new()];
    for step in first_step..first_step + SAMPLES {
        std::thread::sleep(Duration::from_millis(37));
        landmark["transform"]["translation"][1] = json!(1.0 + step as f64 / 100.0);
        world.save(LANDMARK_FILE, landmark.to_string());
        let started = Instant::now();
        daemon.wait_for("built");
        seconds[0].push(started.elapsed().as_secs_f64());
        for _ancestor in 0..2 {
            daemon.wait_for("built");
        }
        seconds[1].push(world.time(&["status"]));
    }
    seconds.map(|mut all| {
        all.sort_by(f64::total_cmp);
        format!("{:.1} ms, {:.1} ms", 1000.0 * all[SAMPLES / 2], 1000.0 * all[SAMPLES * 9 / 10])
    })
}
