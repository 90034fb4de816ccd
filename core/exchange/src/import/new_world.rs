//! A `world.toml` whose grid and layers suit a scene's size.

use std::collections::BTreeSet;
use std::fmt::Write;

use serde_json::json;
use wpd_base::Bounds;

use super::Split;

const LAYERS: [(&str, &str, u32); 3] =
    [("Near", "mesh_simplify", 15_000), ("Mid", "mesh_simplify", 30_000), ("Far", "mesh_approximate", 50_000)];

const MAX_TYPICAL_METRES: u64 = 64;

pub(super) fn settings(name: &str, split: &Split) -> String {
    let mut sizes: Vec<f64> =
        split.actors.iter().filter_map(|actor| Some(actor.bounds?.size().max_element())).collect();
    sizes.sort_by(f64::total_cmp);
    let whole = Bounds::around(split.actors.iter().filter_map(|actor| actor.bounds));
    let span = whole.map_or(0.0, |bounds| bounds.size().x.max(bounds.size().z)).ceil() as u64;
    // About eight cells across, within what engines stream well, but no smaller than a typical actor that is not split.
    let typical = sizes.get(sizes.len() / 2).map_or(0, |size| size.ceil() as u64).min(MAX_TYPICAL_METRES);
    let mut cell = (span / 8).clamp(16, 128).max(typical).next_power_of_two();
    let growth = if span > 16 * cell { 4 } else { 2 };

    let mut text = format!("format = 1\nname = {}\ndefault_hlod_layer = \"Near\"\n", json!(name));
    text += wpd_world::NEW_WORLD_SETTINGS;
    let _ = write!(text, "\n[[grid]]\nname = \"MainGrid\"\ncell_size = {cell}\nloading_range = {}\n", 2 * cell);
    for (number, (layer, kind, cap)) in LAYERS.into_iter().enumerate() {
        cell *= growth;
        let parent = LAYERS.get(number + 1).map(|(parent, ..)| parent);
        // The last layer is seen from anywhere in the scene.
        let range = if parent.is_some() { 2 * cell } else { (2 * span).max(4 * cell).next_power_of_two() };
        let _ = write!(text, "\n[[hlod_layer]]\nname = \"{layer}\"\ntype = \"{kind}\"\nmax_triangles = {cap}\n");
        let _ = write!(text, "cell_size = {cell}\nloading_range = {range}\n");
        text.extend(parent.map(|parent| format!("parent = \"{parent}\"\n")));
    }
    let data_layers: BTreeSet<&String> =
        split.actors.iter().flat_map(|split| &split.actor.streaming().data_layers).collect();
    let is_valid =
        |name: &&String| !name.is_empty() && !name.contains(['/', '\\', ':']) && !name.contains(char::is_control);
    let table = |name: &String| format!("\n[[data_layer]]\nname = {}\n", json!(name));
    text.extend(data_layers.into_iter().filter(is_valid).map(table));
    text + &wpd_world::layer_settings_comment()
}
