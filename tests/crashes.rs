//! Kills, damage, and a cache that cannot be written.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{CHAIN, HUT, Sandbox, hut, strings};

#[test]
fn a_kill_loses_nothing_that_was_announced() {
    let sandbox = Sandbox::with_huts(24);
    let mut announced = Vec::new();
    for bakes in [1, 2, 3] {
        let watch = sandbox.start("watch --jobs 1");
        announced.extend((0..bakes).map(|_| watch.until("built").pop().unwrap()["name"].clone()));
        drop(watch);
        sandbox.text("verify", 0);
        if sandbox.json("status", 0)["stale"].as_u64() < Some(3) {
            break;
        }
    }
    let rebuilt = sandbox.json("rebuild", 0);
    assert!(!rebuilt["built"].as_array().unwrap().iter().any(|name| announced.contains(name)));
    sandbox.assert_equals_a_clean_build();
}

#[test]
fn a_damaged_artifact_is_noticed_unasked_and_baked_again() {
    let sandbox = Sandbox::with_hut();
    sandbox.text("rebuild", 0);
    let artifact = sandbox.json("list", 0)["hlods"][0]["artifact"].as_str().unwrap().to_owned();
    let damage = || {
        sandbox
            .write(&artifact, fs::read(sandbox.path(&artifact)).unwrap().iter().map(|byte| !byte).collect::<Vec<_>>())
    };
    damage();
    assert!(!strings(&sandbox.json("rebuild", 0)["built"]).is_empty());
    let watch = sandbox.watch("watch --sweep 1");
    damage();
    assert_eq!(watch.baked()[0], CHAIN[0]);
    sandbox.assert_equals_a_clean_build();
}

#[test]
fn an_index_that_is_damaged_anywhere_is_never_believed() {
    let sandbox = Sandbox::with_hut();
    sandbox.text("rebuild", 0);
    let hashes = sandbox.hashes();
    let index = fs::read(sandbox.path(".wpd/index.sqlite")).unwrap();
    // Most of a small index is empty.
    let used: Vec<usize> = (0..index.len()).filter(|&at| index[at] != 0).collect();
    for &at in used.iter().step_by(used.len() / 24) {
        let mut damaged = index.clone();
        damaged[at] ^= 0x55;
        sandbox.write(".wpd/index.sqlite", damaged);
        sandbox.text("rebuild", 0);
        let now: Vec<Value> =
            sandbox.json("list", 0)["hlods"].as_array().unwrap().iter().map(|it| it["hash"].clone()).collect();
        assert_eq!(now, hashes, "byte {at}");
    }
}

#[test]
fn a_cache_that_cannot_be_written_is_named_and_the_daemon_recovers_by_itself() {
    let sandbox = Sandbox::with_hut();
    let watch = sandbox.watch("watch");
    let folder = sandbox.path(".wpd/tmp");
    // The last bake's files may still be on their way through it.
    let block = || {
        while fs::write(&folder, "").is_err() {
            let _ = fs::remove_dir(&folder);
        }
    };
    let saves: [&dyn Fn(); 2] = [&|| sandbox.write(HUT, hut(1, 20.0)), &|| sandbox.make_hut(10)];
    for save in saves {
        block();
        save();
        let problem = watch.until("problem").pop().unwrap();
        assert!(problem["message"].as_str().unwrap().contains("cannot write to the cache"), "{problem}");
        fs::remove_file(sandbox.path(".wpd/tmp")).unwrap();
        assert_eq!(watch.baked(), CHAIN);
    }
    sandbox.assert_equals_a_clean_build();
    drop(watch);
    block();
    assert!(sandbox.text("rebuild", 2).contains("tmp"));
}

#[test]
fn commands_at_once_bake_each_hlod_once() {
    let sandbox = Sandbox::with_huts(4);
    let baked: usize = std::thread::scope(|scope| {
        let others = ["gc", "status", "verify"].map(|command| scope.spawn(|| sandbox.text(command, 0)));
        let rebuilds = [(); 3].map(|()| scope.spawn(|| strings(&sandbox.json("rebuild", 0)["built"]).len()));
        others.into_iter().for_each(|other| drop(other.join().unwrap()));
        rebuilds.into_iter().map(|rebuild| rebuild.join().unwrap()).sum()
    });
    assert_eq!(baked, 7);
    sandbox.assert_equals_a_clean_build();
}

#[test]
fn a_daemon_of_another_version_is_named_and_can_be_stopped() {
    let sandbox = Sandbox::with_hut();
    let _watch = sandbox.watch("watch");
    let mut address: Value = serde_json::from_slice(&fs::read(sandbox.path(".wpd/daemon.json")).unwrap()).unwrap();
    address["version"] = json!("0.0.1");
    sandbox.write(".wpd/daemon.json", address.to_string());
    assert!(sandbox.text("status", 2).contains("the daemon is wpd 0.0.1 and this is"));
    assert_eq!(sandbox.json("daemon stop", 0)["stopped"], true);
}

#[test]
fn a_daemon_of_the_first_release_is_asked_to_stop_in_its_own_way() {
    let sandbox = Sandbox::with_hut();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    sandbox
        .write(".wpd/daemon.json", json!({ "version": "0.1.0", "pid": 1, "port": port, "token": "old" }).to_string());
    let lock = fs::File::create(sandbox.path(".wpd/daemon.lock")).unwrap();
    lock.lock().unwrap();
    let daemon = std::thread::spawn(move || {
        let line = std::io::read_to_string(listener.accept().unwrap().0).unwrap();
        drop(lock);
        serde_json::from_str::<Value>(&line).unwrap()
    });
    assert_eq!(sandbox.json("daemon stop", 0)["stopped"], true);
    assert_eq!(daemon.join().unwrap(), json!({ "token": "old", "request": null }));
}

#[test]
fn gc_waits_for_a_daemons_bakes() {
    let sandbox = Sandbox::with_huts(8);
    let _watch = sandbox.watch("watch");
    sandbox.make_hut(10);
    let collection = sandbox.json("gc", 0);
    assert!(collection["freed_bytes"].as_u64() > Some(0) && collection["bytes"] == collection["current_bytes"]);
    assert_eq!(sandbox.json("status", 0)["stale"], 0);
    sandbox.assert_equals_a_clean_build();
}
