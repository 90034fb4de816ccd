//! The reports, as people, scripts and spreadsheets get them.

use serde_json::json;

use crate::harness::{CHAIN, HUT, Sandbox, hut, strings};

fn edit_settings(sandbox: &Sandbox, from: &str, to: &str) {
    sandbox.write("world.toml", std::fs::read_to_string(sandbox.path("world.toml")).unwrap().replace(from, to));
}

#[test]
fn a_check_exits_with_one_until_all_is_fresh_and_within_budget() {
    let sandbox = Sandbox::with_hut();
    assert_eq!(strings(&sandbox.json("check", 1)["stale"]), CHAIN);
    sandbox.json("rebuild", 0);
    assert!(sandbox.text("check", 0).contains("passed"));
    edit_settings(&sandbox, "parent = \"Mid\"", "parent = \"Mid\"\nbudget.triangles = 5");
    let text = sandbox.text("check", 1);
    assert!(text.contains("over its budget of 5") && text.contains("Hut") && text.contains(HUT), "{text}");
}

#[test]
fn setup_and_delete_work_with_and_without_a_daemon() {
    let sandbox = Sandbox::with_hut();
    assert!(sandbox.text("setup", 0).contains("3 to create, 0 to reuse"));
    sandbox.json("rebuild", 0);
    assert_eq!(strings(&sandbox.json("delete --layer Far", 0)["deleted"]).len(), 1);
    assert!(sandbox.text("setup", 0).contains("1 to create, 2 to reuse"));
    assert!(sandbox.text("delete Nothing", 2).contains("matches `Nothing`"));
    let watch = sandbox.watch("watch");
    assert_eq!(sandbox.json("delete", 0)["rebuilding"], true);
    assert_eq!(watch.baked(), CHAIN);
    assert_eq!(sandbox.json("collision", 0)["cells"][0]["bodies"], 1);
}

#[test]
fn labels_stay_text_in_a_spreadsheet() {
    let sandbox = Sandbox::with_hut();
    edit_settings(&sandbox, "\"Near\"", "\"=SUM(1,2)\"");
    sandbox.json("rebuild", 0);
    let (csv, stats) = (sandbox.text("stats --csv", 0), sandbox.json("stats", 0));
    let lines: Vec<&str> = csv.lines().collect();
    assert!(lines.len() == 4 && lines[0].starts_with("name,label,layer,level,state,source_triangles,proxy_triangles,"));
    assert!(lines[1].contains(r#","'=SUM(1,2)/MainGrid_L0_X0_Y0","'=SUM(1,2)",0,fresh,12,"#), "{csv}");
    assert_eq!(
        json!([stats["hlods"][0]["layer"], stats["layers"][2]["source"]["triangles"]]),
        json!(["=SUM(1,2)", 12])
    );
}

#[test]
fn explain_prints_the_chain_and_the_tree() {
    let sandbox = Sandbox::with_hut();
    sandbox.json("rebuild", 0);
    sandbox.write(HUT, hut(1, 12.0));
    let text = sandbox.text(&format!("explain {}", CHAIN[2]), 0);
    assert!(text.contains(&format!("{HUT} → transform → Hut → {}", CHAIN.join(" → "))), "{text}");
    assert!(text.contains(&format!("   └─ {} (stale)", CHAIN[0])), "{text}");
}
