//! Reads `world.toml`.

use std::sync::Arc;

use serde::Deserialize;

use crate::fields::{Report, written_table};
use crate::read_exchange::{self, WrittenExport, WrittenScene};
use crate::read_grid::{self, WrittenGrid, name};
use crate::read_layer::{self, WrittenLayer};
use crate::{DataLayer, Diagnostic, Grid, Layer, Reading, RuntimeHash, Settings, SpatialHash, did_you_mean, text};

const FORMAT: u32 = 1;

written_table! {
    pub(crate) struct WrittenSettings {
        format: u32,
        name: String,
        runtime_hash: HashName,
        spatial_hash: WrittenSpatialHash,
        warn_above_level: u32,
        default_hlod_layer: String,
        grid: Vec<WrittenGrid>,
        hlod_layer: Vec<WrittenLayer>,
        data_layer: Vec<WrittenDataLayer>,
        scene: Vec<WrittenScene>,
        export: Vec<WrittenExport>,
    }
}

#[derive(Clone, Copy, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
enum HashName {
    HashSet,
    SpatialHash,
}

written_table! {
    struct WrittenSpatialHash {
        aligned_levels: bool,
        small_actors_by_location: bool,
        partition_actors_by_location: bool,
    }
}

written_table! {
    struct WrittenDataLayer needs ["name"] { name: String, runtime: bool }
}

pub fn read_settings(bytes: &[u8]) -> Reading<Settings> {
    let text = text::decode(bytes)?;
    let written: WrittenSettings = toml::from_str(&text)
        .map_err(|error| Diagnostic::at_offset(&text, error.span().map_or(0, |span| span.start), error.message()))?;
    let mut report = Report { text: &text, warnings: Vec::new() };
    if let Some(format) = written.format.filter(|&format| format != FORMAT) {
        return Err(report.at("format", format!("it has format {format}, and this version of wpd reads {FORMAT}")));
    }
    written.warn_of_unknown(&mut report);
    let runtime_hash = runtime_hash(&written, &mut report);

    let defaults = Settings::default();
    let grids = written.grid.into_iter().flatten().map(|written| read_grid::read(written, &mut report));
    let grids: Vec<Grid> = grids.collect::<Result<_, _>>()?;
    let layers = written.hlod_layer.into_iter().flatten().map(|written| read_layer::read(written, &mut report));
    let layers: Vec<Layer> = layers.collect::<Result<_, _>>()?;
    let scenes = read_exchange::scenes(written.scene.unwrap_or_default(), &mut report)?;
    let exports = read_exchange::exports(written.export.unwrap_or_default(), &mut report)?;
    let data_layers = written.data_layer.into_iter().flatten().map(|written| {
        written.warn_of_unknown(&mut report);
        Ok(DataLayer { name: name(written.name, "data_layer", &report)?, runtime: written.runtime.unwrap_or(true) })
    });
    let settings = Settings {
        name: written.name.unwrap_or(defaults.name),
        runtime_hash,
        warn_above_level: written.warn_above_level.unwrap_or(defaults.warn_above_level),
        default_hlod_layer: written.default_hlod_layer.filter(|name| !name.is_empty()).map(Arc::from),
        grids: if grids.is_empty() { defaults.grids } else { grids },
        layers,
        scenes,
        exports,
        data_layers: data_layers.collect::<Result<_, _>>()?,
    };
    check_names(&settings, &report)?;
    let mut grids = settings.grids.iter().chain(settings.layers.iter().map(|layer| &layer.grid));
    if runtime_hash != RuntimeHash::HashSet && grids.any(|grid| grid.is_3d == Some(true)) {
        return Err(report.at("dimensions", "only the grids of a `hash_set` can have 3 dimensions"));
    }
    if settings.default_hlod_layer.is_none() && !settings.layers.is_empty() {
        report.warn("hlod_layer", "there is no `default_hlod_layer`, so only actors that name a layer get HLODs");
    }
    Ok((settings, report.warnings))
}

fn runtime_hash(written: &WrittenSettings, report: &mut Report) -> RuntimeHash {
    let switches = written.spatial_hash.as_ref().inspect(|switches| switches.warn_of_unknown(report));
    if !matches!(written.runtime_hash, Some(HashName::SpatialHash)) {
        if switches.is_some() {
            report.warn("spatial_hash", "`[spatial_hash]` does nothing without `runtime_hash = \"spatial_hash\"`");
        }
        return RuntimeHash::HashSet;
    }
    RuntimeHash::SpatialHash(SpatialHash {
        aligned_levels: switches.and_then(|it| it.aligned_levels).unwrap_or(false),
        small_actors_by_location: switches.and_then(|it| it.small_actors_by_location).unwrap_or(true),
        partition_actors_by_location: switches.and_then(|it| it.partition_actors_by_location).unwrap_or(true),
    })
}

fn check_names(settings: &Settings, report: &Report) -> Result<(), Diagnostic> {
    let layers: Vec<&str> = settings.layers.iter().map(|layer| &**layer.name()).collect();
    let grids = settings.grids.iter().map(|grid| &*grid.name).collect();
    let data_layers = settings.data_layers.iter().map(|layer| &*layer.name).collect();
    for (table, names) in [("hlod_layer", &layers), ("grid", &grids), ("data_layer", &data_layers)] {
        if let Some((_, name)) = names.iter().enumerate().find(|&(index, name)| names[..index].contains(name)) {
            return Err(report.at(&format!("name = \"{name}\""), format!("two of `[[{table}]]` are called `{name}`")));
        }
    }
    let mut named = settings
        .layers
        .iter()
        .filter_map(|layer| layer.parent.as_deref())
        .chain(settings.default_hlod_layer.as_deref());
    if let Some(unknown) = named.find(|name| !layers.contains(name)) {
        return Err(report.at(unknown, format!("no HLOD layer is called `{unknown}`{}", did_you_mean(unknown, layers))));
    }
    for &first in &layers {
        let chain: Vec<&str> =
            settings.chain(Some(first)).take(layers.len() + 1).map(|layer| &**layer.name()).collect();
        if let Some(back) = chain[1..].iter().position(|&name| name == first) {
            let cycle = chain[..back + 2].join(" → ");
            return Err(
                report.at(&format!("parent = \"{first}\""), format!("the layers' parents form a cycle: {cycle}"))
            );
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const WORLD: &str = r#"format = 1
default_hlod_layer = "Near"
[[hlod_layer]]
name = "Near"
type = "mesh_simplify"
cell_size = 128
loading_range = 256
parent = "Far"
[[hlod_layer]]
name = "Far"
type = "instancing"
cell_size = 256
loading_range = 512.5
"#;

    #[test]
    fn layers_chain_through_their_parents() {
        let (settings, warnings) = read_settings(WORLD.as_bytes()).unwrap();
        let ranges: Vec<f64> = settings.chain(Some("Near")).map(|layer| layer.grid.loading_range).collect();
        assert_eq!((ranges, warnings), (vec![256.0, 512.5], vec![]));
    }

    #[test]
    fn an_error_gives_its_line_and_cause() {
        for (text, line, cause) in [
            (WORLD.replace("= 128", "= -128"), 6, "not a positive number"),
            (WORLD.replace("= 128", "= nan"), 6, "not a positive number"),
            (WORLD.replace("mesh_simplify", "simplify"), 5, "`mesh_simplify`"),
            (WORLD.replace("parent = \"Far\"", "parent = \"Fra\""), 8, "`Far`"),
            (WORLD.replace("format = 1", "format = 2"), 1, "format 2"),
            (WORLD.replace("cell_size = 256\n", ""), 10, "needs a `cell_size`"),
            (format!("runtime_hash = \"spatial\"\n{WORLD}"), 1, "`spatial_hash`"),
            (format!("{WORLD}dimensions = 4"), 14, "2 or 3 dimensions"),
            (format!("runtime_hash = \"spatial_hash\"\n{WORLD}dimensions = 3"), 15, "only the grids of a `hash_set`"),
            (format!("{WORLD}rebuild_policy = \"command\""), 14, "needs a `rebuild_command`"),
            (format!("{WORLD}parent = \"Near\""), 14, "Near → Far → Near"),
            (format!("{WORLD}texture_size = 512\ntexels_per_metre = 4"), 14, "only one of"),
        ] {
            let error = read_settings(text.as_bytes()).unwrap_err();
            assert!(error.line == Some(line) && error.message.contains(cause), "{error:?} should say {cause}");
        }
    }

    #[test]
    fn an_unknown_field_is_a_warning_with_the_nearest_name() {
        let warnings = read_settings(format!("{WORLD}max_triangle = 5").as_bytes()).unwrap().1;
        let message = "unknown field `max_triangle`; did you mean `max_triangles`?".into();
        assert_eq!(warnings, [Diagnostic { line: Some(14), message }]);
    }
}
