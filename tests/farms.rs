//! Plan, build and finalize, as a CI matrix would, with a folder as the shared cache.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{CHAIN, HUT, Sandbox, baked_and_restored, hut};

struct Farm {
    world: Sandbox,
    team: Sandbox,
}

impl Farm {
    fn of(world: Sandbox) -> Self {
        Self { world, team: Sandbox::empty() }
    }

    fn run(&self, arguments: &str, status: i32) -> Value {
        self.world.json(&format!("{arguments} {}", self.team.as_shared()), status)
    }

    fn build(&self, index: usize, more: &str) -> [usize; 2] {
        baked_and_restored(
            &self.run(format!("rebuild --manifest wpd-plan.json --builder-index {index} {more}").trim(), 0),
        )
    }
}

fn labels(hlods: &Value) -> Vec<&str> {
    hlods.as_array().unwrap().iter().map(|hlod| hlod["label"].as_str().unwrap()).collect()
}

#[test]
fn three_builders_equal_a_local_build_and_can_be_run_again() {
    let farm = Farm::of(Sandbox::with_huts(12));
    let plan = farm.run("plan --builders 3", 0);
    assert_eq!((&plan["stages"], labels(&plan["workloads"][2]["hlods"]).len()), (&json!(1), 7));
    std::thread::scope(|scope| {
        let builders = [0, 1].map(|index| {
            scope.spawn({
                let farm = &farm;
                move || farm.build(index, "")
            })
        });
        assert_eq!(builders.map(|builder| builder.join().unwrap()), [[7, 0]; 2]);
    });
    let finalized = farm.run("finalize", 1);
    assert_eq!(labels(&finalized["missing"]), labels(&plan["workloads"][2]["hlods"]));
    let first = &finalized["missing"][0];
    let last = &finalized["missing"][6];
    assert_eq!([&first["builder"], &first["cause"], &last["cause"]], [&json!(2), &json!("absent"), &json!("child")]);

    assert_eq!([farm.build(2, ""), farm.build(2, "")], [[7, 0], [0, 7]]);
    assert_eq!(farm.run("finalize", 0)["adopted"], 21);
    assert_eq!(baked_and_restored(&farm.world.json("rebuild", 0)), [0, 0]);
    farm.world.assert_equals_a_clean_build();
    let clone = Farm { world: farm.world.fresh_clone(), ..farm };
    assert_eq!(baked_and_restored(&clone.run("rebuild", 0)), [0, 21]);
}

#[test]
fn one_root_is_planned_in_stages() {
    let farm = Farm::of(Sandbox::with_huts(4));
    let plan = farm.run("plan --builders 2", 0);
    assert_eq!((&plan["stages"], labels(&plan["workloads"][2]["hlods"])), (&json!(2), CHAIN[2..].into()));
    assert_eq!([0, 1].map(|index| farm.build(index, "--stage 0")), [[3, 0]; 2]);
    assert_eq!([0, 1].map(|index| farm.build(index, "--stage 1")), [[0, 0], [1, 6]]);
    farm.run("finalize", 0);
    farm.world.assert_equals_a_clean_build();
}

#[test]
fn only_what_no_cache_has_is_planned_even_if_a_policy_has_kept_it() {
    let farm = Farm::of(Sandbox::with_huts(8));
    let settings = fs::read_to_string(farm.world.path("world.toml")).unwrap();
    let lenient = "name = \"Near\"\nrebuild_policy = \"image_compare\"\nrebuild_threshold = 1";
    farm.world.write("world.toml", settings.replace("name = \"Near\"", lenient));
    farm.world.text("rebuild", 0);
    assert_eq!(farm.run("plan --builders 2", 0)["workloads"], json!([]));
    farm.world.write(HUT, hut(1, 10.01));
    assert_eq!(farm.world.json("rebuild", 0)["kept"].as_array().unwrap().len(), 1);
    assert_eq!(labels(&farm.run("plan --builders 2", 0)["workloads"][0]["hlods"]), CHAIN);
    assert_eq!(farm.build(0, ""), [3, 4]);
    farm.run("finalize", 0);
    farm.world.assert_equals_a_clean_build();
}

#[test]
fn finalize_passes_only_if_the_shared_cache_has_the_whole_world() {
    let farm = Farm::of(Sandbox::with_hut());
    farm.run("plan --builders 1", 0);
    farm.world.text("rebuild", 0);
    farm.run("finalize", 0);
    assert_eq!(farm.build(0, ""), [0, 3]);
    farm.run("plan --builders 1", 0);
    farm.world.write(HUT, hut(1, 20.0));
    let missing = &farm.run("finalize", 1)["missing"];
    assert_eq!((labels(missing), &missing[0]["cause"]), (CHAIN.into(), &json!("unplanned")));
}

#[test]
fn a_daemon_with_the_same_shared_cache_plans_and_finalizes() {
    let farm = Farm::of(Sandbox::with_hut());
    let _watch = farm.world.watch(&format!("watch {} --shared-write", farm.team.as_shared()));
    farm.world.text("pause", 0);
    farm.world.write(HUT, hut(1, 20.0));
    farm.run("plan --builders 1", 0);
    farm.build(0, "");
    assert_eq!(farm.run("finalize", 0)["complete"], true);
    farm.world.assert_equals_a_clean_build();
}

#[test]
fn what_would_waste_a_farms_time_is_refused_with_its_cause() {
    let farm = Farm::of(Sandbox::with_hut());
    let refusal = |arguments: &str| farm.run(arguments, 2)["error"].to_string();
    let builder = "rebuild --manifest wpd-plan.json --builder-index";
    assert!(farm.world.text("plan --builders 2", 2).contains("needs a shared cache"));
    assert!(farm.world.text("plan --builders 2 --shared-cache=not/mounted", 2).contains("the shared cache"));
    assert!(refusal("finalize").contains("cannot read the manifest wpd-plan.json"));
    farm.run("plan --builders 2", 0);
    assert!(refusal(&format!("{builder} 2")).contains("no index 2"));
    assert!(farm.world.text(&format!("{builder} 0 --shared-cache=not/mounted"), 2).contains("the shared cache"));

    farm.world.write(HUT, hut(1, 20.0));
    assert!(refusal(&format!("{builder} 0")).contains("run `wpd plan` again"));
    assert_eq!(farm.run("finalize", 1)["missing"][0]["cause"], "changed");
    farm.world.write(HUT, "{");
    assert_eq!(farm.run("plan --builders 2", 1)["problems"][0]["path"], HUT);
    farm.world.write("wpd-plan.json", r#"{ "format": 2 }"#);
    assert!(refusal("finalize").contains("format 2"));
}

#[test]
fn a_builder_reads_only_its_own_part_of_the_world_and_what_that_depends_on() {
    let world = Sandbox::with_hut();
    let actor = |guid: u128, x: f64, more: Value| {
        let mut actor: Value = serde_json::from_str(&hut(guid, x)).unwrap();
        actor.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        world.write(&format!("__ExternalActors__/{guid}.json"), actor.to_string());
    };
    // All of these but the last decide what the first cell holds, and lie elsewhere themselves.
    actor(2, 3000.0, json!({ "components": [] }));
    actor(3, -2980.0, json!({ "parent": format!("{:032X}", 2) }));
    world.write("Levels/Yard/hut.json", hut(9, -3960.0));
    actor(4, 4000.0, json!({ "components": [{ "type": "level_instance", "level": "Levels/Yard" }] }));
    actor(5, 5000.0, json!({ "hlod_relevant": false }));
    let farm = Farm::of(world);
    let mut plan = farm.run("plan --builders 1", 0);
    let unrelated = "__ExternalActors__/5.json";
    let intact = fs::read(farm.world.path(unrelated)).unwrap();
    farm.world.write(unrelated, "{");
    let builder = "rebuild --manifest wpd-plan.json --builder-index 0";
    let rebuilt = farm.run(builder, 0);
    assert_eq!((baked_and_restored(&rebuilt), &rebuilt["problems"]), ([3, 0], &json!([])));

    // Without its list, as after a trimming of the shared cache, it reads everything.
    plan["workloads"][0]["part"] = json!("0".repeat(64));
    farm.world.write("wpd-plan.json", plan.to_string());
    assert_eq!(farm.run(builder, 1)["problems"][0]["path"], unrelated);
    farm.world.write(unrelated, intact);
    farm.run("finalize", 0);
    farm.world.assert_equals_a_clean_build();
}

#[test]
fn builders_that_share_a_landscape_and_a_road_each_read_what_shapes_their_tiles() {
    let world = Sandbox::empty();
    let town =
        wpd_fixtures::Town { side: 1, builders: ["instancing"; 3], has_surroundings: true, ..Default::default() };
    town.write(&world.path("")).unwrap();
    let farm = Farm::of(world);
    let plan = farm.run("plan --builders 3", 0);
    // A builder that fell back to the whole world would find it, and fail.
    farm.world.write("__ExternalActors__/broken.json", "{");
    for workload in plan["workloads"].as_array().unwrap() {
        farm.build(workload["builder"].as_u64().unwrap() as usize, &format!("--stage {}", workload["stage"]));
    }
    fs::remove_file(farm.world.path("__ExternalActors__/broken.json")).unwrap();
    farm.run("finalize", 0);
}
