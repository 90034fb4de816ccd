//! The settings of a layer as text for users, made from the tables that the reader fills.

use crate::read_layer::{WrittenBudget, WrittenLayer};
use crate::schema::FieldDoc;

/// A line as it would be written, and what it means.
pub fn layer_settings() -> impl Iterator<Item = (String, &'static str)> {
    let line = |prefix: &str, field: &FieldDoc| {
        (format!("{prefix}{} = {}", field.name(), field.example), field.description.trim())
    };
    let own = WrittenLayer::FIELDS.iter().filter(|field| !field.example.is_empty()).map(move |field| line("", field));
    own.chain(WrittenBudget::FIELDS.iter().map(move |field| line("budget.", field)))
}

pub const BUDGETS: &str = "A budget is for each HLOD of its layer, and `wpd check` fails where it is exceeded.";

/// Comments for the end of a new `world.toml`.
pub fn layer_settings_comment() -> String {
    let advice = "Every setting of an HLOD layer. To use one, copy its line under that layer's name.";
    let heading = format!("\n# {advice}\n# {BUDGETS}\n");
    layer_settings().fold(heading, |text, (line, meaning)| text + &format!("#\n# {meaning}\n#   {line}\n"))
}

/// What a new `world.toml` says. They are no defaults, since they would move an older world's actors and change its collision.
pub const NEW_WORLD_SETTINGS: &str = r#"
# An actor that is wider than two cells is cut into a part for each.
split_large_actors = true
# A mesh that says nothing else collides as its own surface.
default_collision = "auto"
"#;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{read_settings, settings_schema};

    #[test]
    fn every_setting_is_described_and_its_example_is_accepted() {
        let schema = settings_schema().to_value();
        for (table, fields) in [("Layer", WrittenLayer::FIELDS), ("Budget", WrittenBudget::FIELDS)] {
            for field in fields {
                let description = &schema["$defs"][table]["properties"][field.name()]["description"];
                assert!(description.as_str().is_some_and(|text| text.ends_with('.')), "{}", field.name());
            }
        }
        let required = ["name = \"Streets\"", "type = \"mesh_simplify\"", "cell_size = 128", "loading_range = 256"];
        let layer = format!("[[hlod_layer]]\n{}\n", required.join("\n"));
        let world = format!("default_hlod_layer = \"Streets\"\n{}{layer}", layer.replace("Streets", "Districts"));
        for (line, _) in layer_settings().filter(|(line, _)| !required.contains(&line.as_str())) {
            let (_, warnings) = read_settings(format!("{world}{line}{}", layer_settings_comment()).as_bytes()).unwrap();
            assert!(
                warnings.iter().all(|it| it.message.contains("without a `rebuild_policy`")),
                "{line}: {warnings:?}"
            );
        }
    }

    /// A default stands both in `Layer::new` and in the text for users.
    #[test]
    fn a_default_that_the_help_states_is_the_true_one() {
        let world = "[[hlod_layer]]\nname = 'Streets'\ntype = 'mesh_simplify'\ncell_size = 128\nloading_range = 256\n";
        let layers = |line: &str| read_settings(format!("{world}{line}").as_bytes()).unwrap().0.layers;
        for field in WrittenLayer::FIELDS {
            let stated = field.description.rsplit_once("Default ").map(|(_, value)| value.trim_end_matches('.'));
            if let Some(value) = stated.filter(|value| value.parse::<f64>().is_ok() || value.parse::<bool>().is_ok()) {
                assert_eq!(layers(&format!("{} = {value}", field.name())), layers(""), "{}", field.name());
            }
        }
    }
}
