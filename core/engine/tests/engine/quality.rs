//! Measurements, the budgets and warnings that rest on them, and the advice that comes with those.

use serde_json::json;
use wpd_engine::report;
use wpd_engine::report::{Advice, Measure, SortKey, StatsRequest};
use wpd_fixtures::{MeshFolder, SolidBuilder};
use wpd_scene::{Image, Material, TextureSlot};

use crate::world::{SIMPLIFIED, World, actor, actor_path, chain, with};

/// Twelve textured boulders in square (0, 0), under the layer `Near` alone.
fn boulders(builder: &str, lines: &str) -> World {
    let mut world = World::new([builder; 3]);
    let mut bench = MeshFolder::new(&world.path("Meshes"));
    let strata = Image::from_fn(64, 64, |x, y| [60 + (x * y % 13 * 14) as u8, 80 + (y % 8 * 20) as u8, 90, 255]);
    let material =
        Material::matte([1.0; 4]).with(TextureSlot::BaseColor, bench.texture("strata.png", &strata).unwrap());
    bench
        .mesh("boulder.glb", &[SolidBuilder::default().blob([0.0; 3], [3.0; 3], 0.25, 24).take().with(material)])
        .unwrap();
    for number in 0..12 {
        let [x, z] = [number % 4, number / 4].map(|step| 8.0 + 8.0 * step as f64);
        world.save(number + 1, &actor(number + 1, "boulder", x, z));
    }
    world.replace_in("world.toml", "parent = \"Mid\"", "");
    if lines.contains("max_triangles") {
        world.replace_in("world.toml", "max_triangles = 15000", "");
    }
    world.set_near(lines);
    world.build();
    world.measure();
    world
}

/// Sets the layer `Near` as the advice says, in place of what it had.
fn follow(world: &mut World, advice: &[Advice]) {
    for Advice { setting, value } in advice {
        let text = String::from_utf8(world.read("world.toml")).unwrap();
        let near = text.split("[[hlod_layer]]").nth(1).unwrap();
        if let Some(line) = near.lines().find(|line| line.starts_with(&format!("{setting} ="))) {
            world.replace_in("world.toml", line, "");
        }
        world.set_near(&format!("{setting} = {value}"));
    }
    world.build();
    world.measure();
}

fn settings(advice: &[Advice]) -> Vec<&str> {
    advice.iter().map(|it| it.setting.as_str()).collect()
}

#[test]
fn a_save_is_fresh_before_it_is_measured_and_a_measurement_outlives_a_restart() {
    let mut world = World::village();
    let near = &chain(0, 0)[0];
    assert!(world.hlod(near).quality.is_none() && world.engine().awaits_quiet());
    assert_eq!(world.measure(), 7);
    let error = world.hlod(near).quality.unwrap().error;
    world.stop();
    assert_eq!((world.hlod(near).quality.unwrap().error, world.measure()), (error, 0));

    world.save(1, &actor(1, "crate", 12.0, 10.0));
    world.build();
    world.engine().measure_while_quiet().unwrap();
    world.save(1, &actor(1, "crate", 14.0, 10.0));
    assert_eq!(world.build().baked, chain(0, 0));
    assert!(world.hlod(near).quality.is_none());
    assert_eq!(world.measure(), 3);
}

#[test]
fn instances_of_the_sources_have_no_error_and_need_no_pictures() {
    let mut world = World::new(["instancing"; 3]);
    world.save(1, &actor(1, "ball", 10.0, 10.0));
    world.build();
    assert_eq!((world.measure(), world.hlod(&chain(0, 0)[2]).quality.unwrap().error), (0, 0.0));
}

#[test]
fn an_artists_proxy_is_measured_against_what_it_replaces() {
    let mut world = World::new(["custom", "instancing", "instancing"]);
    let content = json!({ "type": "static_mesh", "mesh": "Meshes/crate.glb" });
    let proxy = json!({ "type": "custom_hlod", "mesh": "Meshes/ball.glb" });
    world.save(1, &with(actor(1, "", 10.0, 10.0), json!({ "components": [content, proxy] })));
    world.build();
    assert_eq!(world.measure(), 3);
    assert!(world.hlod(&chain(0, 0)[2]).quality.unwrap().error > 0.25);

    world.write("Meshes/crate.glb", world.read("Meshes/ball.glb"));
    assert_eq!((world.build().baked.len(), world.measure()), (0, 3));
    assert!(world.hlod(&chain(0, 0)[2]).quality.unwrap().error < 0.001);
}

#[test]
fn a_kept_proxy_is_measured_against_its_actors_as_they_are_now() {
    let mut world = World::new(["instancing"; 3]);
    world.set_near("rebuild_policy = \"image_compare\"\nrebuild_threshold = 1");
    world.save(1, &actor(1, "crate", 10.0, 10.0));
    world.build();
    world.save(1, &actor(1, "crate", 20.0, 10.0));
    assert_eq!((world.build().kept.len(), world.measure()), (1, 3));
    assert_eq!(world.hlod(&chain(0, 0)[0]).quality.unwrap().lost_parts, 1);
}

#[test]
fn stats_put_the_worst_first_and_name_the_meshes() {
    let mut world = World::village();
    world.measure();
    let mut stats = |key| {
        report::stats(&world.snapshot(), &StatsRequest { sort: Some(key), by_mesh: true, ..StatsRequest::default() })
    };
    let by_error = stats(SortKey::Error).unwrap().hlods;
    assert!(by_error.is_sorted_by(|a, b| a.quality.unwrap().error >= b.quality.unwrap().error));
    let by_triangles = stats(SortKey::Cost(Measure::Triangles)).unwrap().hlods;
    assert!(by_triangles.is_sorted_by(|a, b| a.proxy.triangles >= b.proxy.triangles));
    let mid = by_triangles.iter().find(|hlod| hlod.label == chain(0, 0)[1]).unwrap();
    let meshes = mid.meshes.as_ref().unwrap();
    let names: Vec<_> = meshes.iter().map(|mesh| [&mesh.path, &mesh.actor].map(|it| it.as_deref().unwrap())).collect();
    assert_eq!(names, [["Meshes/ball.glb", "Actor3"], ["Meshes/crate.glb", "Actor1"]]);
    assert_eq!(meshes.iter().map(|mesh| mesh.triangles).sum::<u64>(), mid.proxy.triangles);
}

#[test]
fn following_the_advice_of_a_finding_meets_the_budget() {
    for (builder, lines, expected) in [
        ("mesh_simplify", "budget.triangles = 900", &["max_triangles"][..]),
        ("mesh_simplify", "budget.mesh_mib = 0.02", &["max_triangles"]),
        ("mesh_simplify", "budget.mesh_mib = 0.05", &["max_triangles"]),
        ("mesh_simplify", "budget.mesh_mib = 0.2", &["max_triangles"]),
        ("mesh_simplify", "budget.texture_mib = 0.1", &["max_texels"]),
        ("mesh_simplify", "budget.texture_mib = 1\ntexture_size = 1024", &["texture_size"]),
        ("mesh_simplify", "budget.error = 0.12\nmax_triangles = 150", &["max_triangles"]),
        ("mesh_simplify", "budget.error = 0.1\nerror_pixels = 6", &["error_pixels"]),
        ("mesh_merge", "budget.triangles = 900", &["type", "max_triangles"]),
        ("instancing", "budget.error = 0.1\nmin_extent = 20", &["min_extent"]),
    ] {
        let mut world = boulders(builder, lines);
        let check = world.check();
        let [excess] = &check.over_budget[..] else { panic!("{lines}: {check:?}") };
        assert_eq!((check.passed, &settings(&excess.advice)[..]), (false, expected), "{lines}");
        follow(&mut world, &excess.advice);
        assert!(world.check().passed, "{lines}, then {:?}: {:?}", excess.advice, world.check());
    }
}

#[test]
fn a_budget_that_steers_is_met_with_no_other_setting() {
    let usual = boulders("mesh_simplify", "").hlod(&chain(0, 0)[0]).cost.unwrap();
    for budget in ["texture_mib = 0.1", "mesh_mib = 0.05", "triangles = 900", "error = 0.16"] {
        let mut world = boulders("mesh_simplify", &format!("budget = {{ {budget}, steer = true }}"));
        assert!(world.check().passed, "{budget}: {:?}", world.check());
        let cost = world.hlod(&chain(0, 0)[0]).cost.unwrap();
        assert!(cost.triangles < usual.triangles || cost.texels < usual.texels, "{budget}");
    }
}

#[test]
fn a_budget_for_error_fails_a_check_until_the_error_is_known() {
    let mut world = World::village();
    world.set_near("budget.error = 0.2");
    assert_eq!((world.build().baked.len(), world.check().unmeasured.len(), world.check().passed), (0, 3, false));
    world.measure();
    assert!(world.check().passed);
}

#[test]
fn a_proxy_that_is_visibly_wrong_is_a_warning_unless_its_budget_accepts_it() {
    assert_eq!(boulders("mesh_simplify", "").messages(), [""; 0]);
    let mut world = boulders("mesh_simplify", "max_triangles = 24");
    let [message] = &world.messages()[..] else { panic!("{:?}", world.messages()) };
    assert!(message.contains("visibly wrong") && message.contains("`Near`, set max_triangles = "), "{message}");
    world.set_near("budget.error = 1");
    world.build();
    assert_eq!(world.messages(), [""; 0]);
}

#[test]
fn only_a_proxy_that_really_outweighs_its_sources_is_a_warning_and_it_names_the_actor() {
    let mut world = World::new(SIMPLIFIED);
    let height = |at: u32| (30_000 + at % 33 * (at / 33) % 7 * 40) as u16;
    world.write("hill.r16", (0..33 * 33).flat_map(|at| height(at).to_le_bytes()).collect::<Vec<u8>>());
    let landscape = json!({ "type": "landscape", "heightmap": "hill.r16" });
    world.save(1, &with(actor(1, "", 10.0, 10.0), json!({ "components": [landscape] })));
    world.build();
    assert_eq!(world.messages(), [""; 0]);

    // One small texture, repeated over a wall, becomes a large atlas.
    let mut bench = MeshFolder::new(&world.path("Meshes"));
    let tile =
        bench.texture("tile.png", &Image::from_fn(8, 8, |x, y| [(x / 4 + y / 4) as u8 % 2 * 255, 0, 0, 255])).unwrap();
    let tile = wpd_scene::Texture { scale: glam::Vec2::splat(2.0), ..tile };
    let wall = SolidBuilder::default().cuboid([0.0; 3], [40.0, 40.0, 1.0]).take();
    bench.mesh("wall.glb", &[wall.with(Material::matte([1.0; 4]).with(TextureSlot::BaseColor, tile))]).unwrap();
    world.save(2, &actor(2, "wall", 600.0, 600.0));
    world.build();
    let problem = world.problems().remove(0);
    assert_eq!(problem.path, actor_path(2));
    assert!(problem.message.contains("outweighs its sources") && problem.message.contains("`Actor2`"), "{problem:?}");
}
