//! Actor fields from a node's `extras`, as editors write custom properties.

use serde_json::{Map, Value, json};
use wpd_world::read_actor;

/// A node's own only.
const OWN: [&str; 4] = ["guid", "label", "references", "editor_references"];
/// These pass from a group to all the nodes under it.
const TEXTS: [&str; 4] = ["grid", "hlod_layer", "content_bundle", "data_layers"];
const FLAGS: [&str; 9] = [
    "split",
    "hlod_relevant",
    "spatially_loaded",
    "partition_actor",
    "movable",
    "scripted",
    "replicated",
    "interactive",
    "editor_only",
];
const OF_COMPONENTS: [&str; 5] = ["tint", "detail", "force_instancing", "cast_shadow", "collision"];
const LISTS: [&str; 3] = ["data_layers", "references", "editor_references"];

#[derive(Clone, Default)]
pub(super) struct Overrides {
    pub(super) actor: Map<String, Value>,
    pub(super) component: Map<String, Value>,
}

impl Overrides {
    /// Those of a child of this node. Each may stand in `extras.wpd`, or in `extras` with or without the prefix `wpd_`.
    /// A bare name may belong to another tool, so a value there that does not suit goes to `unsuited` and is left out.
    pub(super) fn of_child(&self, extras: &Value, mut unsuited: impl FnMut(&str)) -> Self {
        let mut fields = self.clone();
        fields.actor.retain(|name, _| !OWN.contains(&name.as_str()));
        for name in OWN.into_iter().chain(TEXTS).chain(FLAGS).chain(OF_COMPONENTS) {
            let written = [&extras["wpd"][name], &extras[format!("wpd_{name}")], &extras[name]];
            let Some(form) = written.iter().position(|value| !value.is_null()) else { continue };
            let value = tidied(name, written[form]);
            if form == written.len() - 1 && !suits(name, &value) {
                unsuited(name);
                continue;
            }
            let table = if OF_COMPONENTS.contains(&name) { &mut fields.component } else { &mut fields.actor };
            table.insert(name.into(), value);
        }
        fields
    }
}

fn suits(name: &str, value: &Value) -> bool {
    let mut actor = json!({ "guid": "1".repeat(32), "components": [{ "type": "static_mesh", "mesh": "a.glb" }] });
    match name {
        // These may give a node's name.
        "references" | "editor_references" => {
            return value.as_array().is_some_and(|all| all.iter().all(Value::is_string));
        }
        _ if OF_COMPONENTS.contains(&name) => actor["components"][0][name] = value.clone(),
        _ => actor[name] = value.clone(),
    }
    read_actor(actor.to_string().as_bytes()).is_ok()
}

/// Editors often have no lists, and numbers for flags.
fn tidied(name: &str, value: &Value) -> Value {
    let is_flag = FLAGS.contains(&name) || ["force_instancing", "cast_shadow"].contains(&name);
    match value {
        Value::String(text) if LISTS.contains(&name) => {
            text.split(',').map(str::trim).filter(|item| !item.is_empty()).collect()
        }
        Value::String(text) if is_flag => text.trim().to_lowercase().parse().map_or(value.clone(), Value::Bool),
        Value::Number(number) if is_flag => Value::Bool(number.as_f64() != Some(0.0)),
        _ => value.clone(),
    }
}
