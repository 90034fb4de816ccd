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
    let csv = sandbox.text("stats --csv", 0);
    let stats = sandbox.json("stats", 0);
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

#[test]
fn a_finding_says_what_to_change_and_has_no_empty_list() {
    let sandbox = Sandbox::with_huts(3);
    edit_settings(&sandbox, "parent = \"Mid\"", "parent = \"Mid\"\nbudget = { triangles = 5, error = 0 }");
    sandbox.json("rebuild", 0);
    let text = sandbox.text("check", 1);
    assert_eq!(text.matches("So are 2 more").count(), 2, "{text}");
    assert!(text.contains("in the layer `Near`, set max_triangles = 5"), "{text}");
    assert_eq!(text.matches("Its heaviest sources:\n    Hut").count(), text.matches("heaviest").count(), "{text}");
    let finding = &sandbox.json("check", 1)["over_budget"][0];
    assert_eq!(finding["advice"], json!([{ "setting": "max_triangles", "value": "5" }]));
}

#[test]
fn a_rebuild_warns_of_lost_parts_once_for_all_like_cells() {
    let sandbox = Sandbox::with_huts(4);
    sandbox.write("world.toml", wpd_fixtures::settings_text("Hamlet", ["instancing"; 3]));
    edit_settings(&sandbox, "parent = \"Mid\"", "min_extent = 5");
    let text = sandbox.text("rebuild", 0);
    assert_eq!(text.matches("visibly wrong").count(), 1, "{text}");
    assert!(text.contains("set min_extent = 0") && text.contains("and 3 more like it"), "{text}");
    assert_eq!(sandbox.json("status", 0)["problems"].as_array().unwrap().len(), 4);
}

#[test]
fn a_report_is_one_page_with_pictures_in_which_names_stay_text() {
    let sandbox = Sandbox::with_huts(2);
    edit_settings(&sandbox, "Hamlet", "<script>alert(1)</script>");
    sandbox.write(HUT, hut(1, 10.0).replace("\"Hut\"", "\"<b>Hut</b>\""));
    let report = sandbox.json("report --worst 4 -o out.html", 0);
    let page = std::fs::read_to_string(sandbox.path("out.html")).unwrap();
    assert_eq!(
        json!([report["hlods"], report["passed"], page.matches("src=\"data:image/png").count()]),
        json!([4, true, 4])
    );
    assert!(page.contains("&lt;script&gt;") && page.contains("&lt;b&gt;Hut") && page.contains("Costs by layer"));
    assert!(["<script", "<b>", "href=", "http"].iter().all(|text| !page.contains(text)));
    assert_eq!(report["worst"][0], sandbox.json("stats --sort error", 0)["hlods"][0]["name"]);
}

#[test]
fn a_daemon_measures_for_stats_and_again_after_a_save() {
    let sandbox = Sandbox::with_hut();
    let watch = sandbox.watch("watch");
    assert!(sandbox.json("stats", 0)["hlods"][2]["quality"]["error"].as_f64().unwrap() < 0.2);
    sandbox.write(HUT, hut(1, 12.0));
    assert_eq!(watch.baked(), CHAIN);
    assert_eq!(sandbox.json("check", 0)["passed"], true);
    assert_eq!(sandbox.json("list", 0)["hlods"][0]["quality"]["lost_parts"], 0);
}

#[test]
fn the_help_and_a_new_world_describe_budgets_and_settings() {
    let sandbox = Sandbox::empty();
    sandbox.text("init", 0);
    for text in [sandbox.text("--help", 0), std::fs::read_to_string(sandbox.path("world.toml")).unwrap()] {
        assert!(
            ["budget.error", "budget.texture_mib", "texture_error", "min_extent"].iter().all(|it| text.contains(it))
        );
    }
}

#[test]
fn buildings_that_were_merged_into_one_mesh_each_look_as_good_as_their_parts_do() {
    let [of_parts, merged] = [false, true].map(|merged_tenements| {
        let sandbox = Sandbox::empty();
        wpd_fixtures::Town { side: 2, merged_tenements, ..Default::default() }.write(&sandbox.path("")).unwrap();
        let settings = std::fs::read_to_string(sandbox.path("world.toml")).unwrap();
        sandbox.write("world.toml", settings.replace("max_triangles = 15000", "max_triangles = 4000"));
        sandbox.text("rebuild Near/MainGrid_L0_X-1_Y0", 0);
        sandbox.json("stats Near/MainGrid_L0_X-1_Y0", 0)["hlods"][0]["quality"]["error"].as_f64().unwrap()
    });
    assert!(merged < 1.15 * of_parts, "{merged} against {of_parts}");
}
