//! Tests each command without a daemon: its output and its exit status.

use serde_json::json;

use crate::harness::{CHAIN, HUT, Sandbox, hut, strings};

#[test]
fn init_makes_a_world_that_is_found_from_below_and_never_overwrites_one() {
    let sandbox = Sandbox::empty();
    assert!(sandbox.json("status", 2)["error"].as_str().unwrap().contains("no world.toml"));
    sandbox.text("init", 0);
    assert!(sandbox.text("init", 2).contains("exists already"));
    let below = sandbox.command("status --json").current_dir(sandbox.path("Meshes")).output().unwrap();
    let status: serde_json::Value = serde_json::from_slice(&below.stdout).unwrap();
    assert_eq!([&status["actors"], &status["daemon"], &status["problems"]], [&json!(0), &json!(false), &json!([])]);
    assert_eq!(std::fs::read_to_string(sandbox.path(".wpd/.gitignore")).unwrap(), "*\n");
}

#[test]
fn only_rebuild_bakes_and_only_once() {
    let sandbox = Sandbox::with_hut();
    let report = sandbox.json("rebuild --report-only", 0);
    assert_eq!((&report["built"], &report["would_build"][0]["label"]), (&json!([]), &json!(CHAIN[0])));
    assert_eq!(sandbox.json("list", 0)["hlods"][0]["artifact"], json!(null));
    assert_eq!(sandbox.json("status", 0)["stale"], 3);

    assert_eq!(strings(&sandbox.json("rebuild", 0)["built"]).len(), 3);
    assert_eq!(sandbox.json("rebuild", 0)["built"], json!([]));
    let near = &sandbox.json("list", 0)["hlods"][0];
    assert!(std::fs::read(sandbox.path(near["artifact"].as_str().unwrap())).unwrap().starts_with(b"glTF"));
    assert_eq!(sandbox.json("rebuild --force --layer Near", 0)["built"], json!([near["name"]]));
    assert_eq!(strings(&sandbox.json("rebuild --force Hut", 0)["built"]).len(), 3);
    assert!(sandbox.text("rebuild Nobody", 2).contains("matches `Nobody`"));
}

#[test]
fn actors_and_cells_have_the_contracts_fields() {
    let sandbox = Sandbox::with_hut();
    let guid = format!("{:032X}", 1);
    let bounds = json!({ "min": [10.0, 0.0, 10.0], "max": [14.0, 4.0, 14.0] });
    let actor = &sandbox.json("actors", 0)["actors"][0];
    assert_eq!(
        json!([actor["guid"], actor["label"], actor["path"], actor["bounds"]]),
        json!([guid, "Hut", HUT, bounds])
    );
    let cell = &sandbox.json("cells", 0)["cells"][0];
    let fields = ["name", "grid", "level", "x", "y", "always_loaded", "actors"].map(|field| &cell[field]);
    assert_eq!(json!(fields), json!(["MainGrid_L0_X0_Y0", "MainGrid", 0, 0, 0, false, [guid]]));
}

#[test]
fn explain_says_why_before_and_after_a_rebuild() {
    let sandbox = Sandbox::with_hut();
    sandbox.text("rebuild", 0);
    sandbox.write(HUT, hut(1, 12.0));
    let explain = format!("explain {}", CHAIN[0]);
    assert!(sandbox.text(&explain, 0).contains("Will rebuild  the transform of Hut changed"));
    sandbox.text("rebuild", 0);
    assert_eq!(
        sandbox.json(&explain, 0)["hlods"][0]["last_changes"],
        json!([{ "field": "transform", "subject": "Hut", "path": HUT, "actor": "Hut" }])
    );
    assert!(CHAIN.iter().all(|label| sandbox.text("explain Hut", 0).contains(label)));
    assert!(sandbox.text("explain Hutt", 2).contains("did you mean `Hut`"));
}

#[test]
fn errors_make_the_exit_status_one_and_warnings_do_not() {
    let sandbox = Sandbox::with_hut();
    sandbox.write(HUT, hut(1, 10.0).replace("label", "lable"));
    assert!(sandbox.text("status", 0).contains("warning  __ExternalActors__/hut.json: line 1: unknown field `lable`"));
    sandbox.write(HUT, "{");
    for command in ["status", "list", "actors", "cells", "rebuild"] {
        assert!(sandbox.json(command, 1).is_object());
    }
    let problem = &sandbox.json("status", 1)["problems"][0];
    assert_eq!([&problem["path"], &problem["severity"]], [HUT, "error"]);
}

#[test]
fn verify_drops_damage_once() {
    let sandbox = Sandbox::with_hut();
    sandbox.text("rebuild", 0);
    sandbox.write(HUT, hut(1, 12.0));
    assert_eq!(sandbox.json("verify", 0)["damaged"], json!([]));
    let artifact = sandbox.json("list", 0)["hlods"][0]["artifact"].clone();
    sandbox.write(artifact.as_str().unwrap(), "cut short");
    assert_eq!(sandbox.json("verify", 1)["damaged"], json!([artifact]));
    sandbox.text("verify", 0);
}

#[test]
fn two_rebuilds_at_once_bake_everything_once() {
    let sandbox = Sandbox::with_hut();
    let rebuild = || strings(&sandbox.json("rebuild", 0)["built"]).len();
    let built =
        std::thread::scope(|scope| [scope.spawn(rebuild), scope.spawn(rebuild)].map(|thread| thread.join().unwrap()));
    assert_eq!(built[0] + built[1], 3);
}

#[test]
fn a_trace_shows_the_bakes() {
    let sandbox = Sandbox::with_hut();
    sandbox.text("rebuild --trace trace.json", 0);
    let trace: Vec<serde_json::Value> =
        serde_json::from_slice(&std::fs::read(sandbox.path("trace.json")).unwrap()).unwrap();
    assert_eq!(trace.iter().filter(|event| event["name"] == "bake" && event["ph"] == "B").count(), 3);
}

#[test]
fn a_damaged_index_is_started_again() {
    let sandbox = Sandbox::with_hut();
    for (command, status) in [("rebuild", 0), ("verify", 1)] {
        sandbox.json("rebuild", 0);
        let mut index = std::fs::read(sandbox.path(".wpd/index.sqlite")).unwrap();
        index[16_384..].fill(7);
        sandbox.write(".wpd/index.sqlite", index);
        sandbox.json(command, status);
        assert_eq!(sandbox.json("status", 0)["actors"], 1);
    }
}

#[test]
fn a_daemon_rebuilds_artifacts_that_were_deleted_under_it() {
    let sandbox = Sandbox::with_hut();
    let _watch = sandbox.watch("watch");
    std::fs::remove_dir_all(sandbox.path(".wpd/objects")).unwrap();
    // The hut's levels bake to the same bytes, so one may find that another has just stored its artifact.
    let rebuilt = sandbox.json("rebuild", 0);
    assert_eq!(strings(&rebuilt["built"]).len() + strings(&rebuilt["restored"]).len(), 3);
    let hlods = sandbox.json("list", 0)["hlods"].take();
    assert!(hlods.as_array().unwrap().iter().all(|hlod| sandbox.path(hlod["artifact"].as_str().unwrap()).exists()));
    sandbox.json("verify", 0);
}

#[test]
fn vector_instructions_change_no_byte() {
    let hashes = |simd: &str| {
        let sandbox = Sandbox::empty();
        wpd_fixtures::Town { side: 1, ..Default::default() }.write(&sandbox.path("")).unwrap();
        assert!(sandbox.command("rebuild --backend cpu").env("WPD_SIMD", simd).output().unwrap().status.success());
        let hlods = sandbox.json("list", 0)["hlods"].take();
        hlods.as_array().unwrap().iter().map(|hlod| hlod["hash"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(hashes("off"), hashes("on"));
}

#[test]
fn completions_know_the_commands_and_need_no_world() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(Sandbox::empty().text(&format!("completions {shell}"), 0).contains("unreal-mrs"), "{shell}");
    }
}
