//! Reads `world.toml`.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use schemars::Schema;
use serde::de::DeserializeSeed;
use serde::{Deserialize, Serialize};

use crate::any_case::AnyCase;
use crate::fields::{Fraction, NotNegative, WorldPath, written_table};
use crate::locate::{FailAt, PathStep};
use crate::read_component::WrittenCollision;
use crate::read_exchange::{self, WrittenExport, WrittenScene};
use crate::read_grid::{self, WrittenGrid, name};
use crate::read_layer::{self, WrittenLayer};
use crate::report::{Diagnostics, deserialize_noting_unknown};
use crate::{
    DataLayer, Diagnostic, Grid, Layer, Reading, Result, RuntimeHash, Settings, SpatialHash, did_you_mean, text,
};

const FORMAT: u32 = 1;
const DEFAULT_SPATIAL_HASH: SpatialHash =
    SpatialHash { aligned_levels: false, small_actors_by_location: true, partition_actors_by_location: true };

written_table! {
    pub(crate) struct WrittenSettings {
        format: u32,
        name: String,
        runtime_hash: AnyCase<HashName>,
        spatial_hash: WrittenSpatialHash,
        warn_above_level: u32,
        model_conventions: bool,
        split_large_actors: bool,
        default_collision: AnyCase<WrittenCollision>,
        collision_tolerance: NotNegative,
        default_hlod_layer: String,
        grid: Vec<WrittenGrid>,
        hlod_layer: Vec<WrittenLayer>,
        data_layer: Vec<WrittenDataLayer>,
        scene: Vec<WrittenScene>,
        export: Vec<WrittenExport>,
        stand_ins: BTreeMap<String, WorldPath>,
        landscape_layers: BTreeMap<String, [Fraction; 3]>,
    }
}

#[derive(Clone, Copy, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum HashName {
    HashSet,
    SpatialHash,
}

written_table! {
    pub(crate) struct WrittenSpatialHash {
        aligned_levels: bool,
        small_actors_by_location: bool,
        partition_actors_by_location: bool,
    }
}

written_table! {
    pub(crate) struct WrittenDataLayer needs ["name"] { name: String, runtime: bool }
}

static SCHEMA: LazyLock<Schema> = LazyLock::new(settings_schema);

pub fn settings_schema() -> Schema {
    schemars::schema_for!(WrittenSettings)
}

fn line_of(text: &str, path: &[PathStep]) -> Option<usize> {
    let error = FailAt(path).deserialize(toml::Deserializer::parse(text).ok()?).err()?;
    Diagnostic::at_offset(text, error.span()?.start, "").line
}

fn parse(text: &str) -> Result<(WrittenSettings, Diagnostics<'_>)> {
    let read = toml::Deserializer::parse(text).and_then(deserialize_noting_unknown);
    let (written, unknown): (WrittenSettings, _) = read.map_err(|error| {
        let cause = match error.message() {
            cause if cause.contains("escape") || cause.contains("unicode value") => text::LONE_BACKSLASH,
            cause => cause,
        };
        let diagnostic = Diagnostic::at_offset(text, error.span().map_or(0, |span| span.start), cause);
        let lookalike = diagnostic.line.and_then(|line| text::lookalike_in(text.lines().nth(line - 1)?));
        Diagnostic { message: lookalike.unwrap_or(diagnostic.message), ..diagnostic }
    })?;
    let counts = [
        ("grid", written.grid.as_ref().map(Vec::len), 256),
        ("hlod_layer", written.hlod_layer.as_ref().map(Vec::len), 256),
        ("data_layer", written.data_layer.as_ref().map(Vec::len), 4096),
        ("scene", written.scene.as_ref().map(Vec::len), 4096),
        ("export", written.export.as_ref().map(Vec::len), 4096),
    ];
    let mut report = Diagnostics::new(text, line_of);
    if let Some((table, _, limit)) = counts.into_iter().find(|&(_, count, limit)| count > Some(limit)) {
        return Err(report.at(table, format!("it has more than the limit of {limit} `[[{table}]]`")));
    }
    unknown.iter().for_each(|path| report.warn_of_unknown(path, &SCHEMA));
    Ok((written, report))
}

/// The same for every way of writing one asset's path, such as `StaticMesh'/Game/Wall.Wall'` and `/Game/Wall`.
pub fn stand_in_key(name: &str) -> String {
    let name = name.split('\'').nth(1).filter(|path| path.starts_with('/')).unwrap_or(name);
    if name.starts_with('/') { name.split('.').next().unwrap_or(name) } else { name }.to_lowercase()
}

/// What takes the place of things in an Unreal project.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Substitutes {
    /// glTF files, by the [`stand_in_key`] of what they replace.
    pub stand_ins: BTreeMap<String, String>,
    /// Linear colours, by the names of landscape layers in lower case.
    pub layer_colors: BTreeMap<String, [f32; 3]>,
}

/// They are needed before the rest can be read.
pub fn read_substitutes(bytes: &[u8]) -> Result<Substitutes> {
    let written = parse(&text::decode(bytes)?)?.0;
    let stand_ins = written.stand_ins.into_iter().flatten();
    let colors = written.landscape_layers.into_iter().flatten();
    Ok(Substitutes {
        stand_ins: stand_ins.map(|(name, path)| (stand_in_key(&name), path.0)).collect(),
        layer_colors: colors.map(|(name, color)| (name.to_lowercase(), color.map(|it| it.0 as f32))).collect(),
    })
}

/// They too are needed before the rest can be read.
pub fn read_exports(bytes: &[u8]) -> Result<Vec<crate::Export>> {
    let text = text::decode(bytes)?;
    let (written, mut report) = parse(&text)?;
    read_exchange::exports(written.export.unwrap_or_default(), &mut report)
}

/// Those of `base` first, each replaced by its namesake if it has one.
fn overlay<T: Clone>(base: &[T], written: Vec<T>, name: fn(&T) -> &str) -> Vec<T> {
    let mut all = base.to_vec();
    let mut replaced = vec![false; base.len()];
    for item in written {
        match (0..base.len()).find(|&index| name(&base[index]) == name(&item) && !replaced[index]) {
            Some(index) => {
                all[index] = item;
                replaced[index] = true;
            }
            None => all.push(item),
        }
    }
    all
}

pub fn read_settings(bytes: &[u8]) -> Reading<Settings> {
    read_settings_over(bytes, &Settings { grids: Vec::new(), ..Settings::default() })
}

/// What the file does not say comes from `base`, such as an Unreal map's settings.
pub fn read_settings_over(bytes: &[u8], base: &Settings) -> Reading<Settings> {
    let text = text::decode(bytes)?;
    let (written, mut report) = parse(&text)?;
    if let Some(format) = written.format.filter(|&format| format != FORMAT) {
        return Err(report.at("format", format!("it has format {format}, and this version of wpd reads {FORMAT}")));
    }
    let runtime_hash = runtime_hash(&written, base.runtime_hash, &mut report);
    let substitutes =
        [("stand_ins", written.stand_ins.is_some()), ("landscape_layers", written.landscape_layers.is_some())];
    for (table, _) in substitutes.into_iter().filter(|&(_, is_written)| is_written && base.grids.is_empty()) {
        report.warn(table, format!("`[{table}]` does nothing outside an Unreal project"));
    }

    let names = WrittenNames::of(&written);
    let grids =
        report.each("grid", written.grid.into_iter().flatten(), |it, report| read_grid::read(it, base, report))?;
    let mut grids: Vec<Grid> = overlay(&base.grids, grids.into_iter().flatten().collect(), |grid| &grid.name);
    if runtime_hash != RuntimeHash::HashSet {
        grids.iter_mut().take(base.grids.len()).for_each(|grid| grid.is_3d = None);
    }
    let layers = written.hlod_layer.into_iter().flatten();
    let layers = report.each("hlod_layer", layers, |it, report| read_layer::read(it, base, report))?;
    let layers: Vec<Layer> = overlay(&base.layers, layers.into_iter().flatten().collect(), |layer| layer.name());
    let scenes = read_exchange::scenes(written.scene.unwrap_or_default(), &mut report)?;
    let exports = read_exchange::exports(written.export.unwrap_or_default(), &mut report)?;
    let data_layers = report.each("data_layer", written.data_layer.into_iter().flatten(), |written, report| {
        let name = name(written.name.as_deref(), "data_layer", report)?;
        Ok(DataLayer { name, runtime: written.runtime.unwrap_or(true) })
    })?;
    let default_hlod_layer = written.default_hlod_layer.map(Arc::from).or(base.default_hlod_layer.clone());
    let settings = Settings {
        name: written.name.unwrap_or(base.name.clone()),
        runtime_hash,
        model_conventions: written.model_conventions.unwrap_or(base.model_conventions),
        split_large_actors: written.split_large_actors,
        default_collision: written.default_collision.map(|named| named.0.into()),
        collision_tolerance: written.collision_tolerance.map_or(base.collision_tolerance, |metres| metres.0 as f32),
        warn_above_level: written.warn_above_level.unwrap_or(base.warn_above_level),
        default_hlod_layer: default_hlod_layer.filter(|name| !name.is_empty()),
        grids: if grids.is_empty() { Settings::default().grids } else { grids },
        layers,
        scenes,
        exports,
        data_layers: overlay(&base.data_layers, data_layers, |layer| &layer.name),
    };
    check_names(&settings, &names, &report)?;
    let grids = settings.grids.iter().map(|grid| ("grid", grid));
    let mut grids = grids.chain(settings.layers.iter().map(|layer| ("hlod_layer", &layer.grid)));
    let stacked = grids.find(|(_, grid)| grid.is_3d == Some(true));
    if let Some((table, grid)) = stacked.filter(|_| runtime_hash != RuntimeHash::HashSet) {
        let path = names.path(table, &grid.name, "dimensions");
        return Err(report.at_path(&path, "only the grids of a `hash_set` can have 3 dimensions"));
    }
    if settings.default_hlod_layer.is_none() && !settings.layers.is_empty() {
        report.warn("hlod_layer", "there is no `default_hlod_layer`, so only actors that name a layer get HLODs");
    }
    Ok((settings, report.into_warnings()))
}

fn runtime_hash(written: &WrittenSettings, base: RuntimeHash, report: &mut Diagnostics) -> RuntimeHash {
    let switches = written.spatial_hash.as_ref();
    if written.runtime_hash.map_or(base == RuntimeHash::HashSet, |name| matches!(name.0, HashName::HashSet)) {
        if switches.is_some() {
            report.warn("spatial_hash", "`[spatial_hash]` does nothing without `runtime_hash = \"spatial_hash\"`");
        }
        return RuntimeHash::HashSet;
    }
    let base = if let RuntimeHash::SpatialHash(base) = base { base } else { DEFAULT_SPATIAL_HASH };
    RuntimeHash::SpatialHash(switches.map_or(base, |it| SpatialHash {
        aligned_levels: it.aligned_levels.unwrap_or(base.aligned_levels),
        small_actors_by_location: it.small_actors_by_location.unwrap_or(base.small_actors_by_location),
        partition_actors_by_location: it.partition_actors_by_location.unwrap_or(base.partition_actors_by_location),
    }))
}

/// It has the names in each list of tables as they are written, since the settings also have tables of their base.
struct WrittenNames(BTreeMap<&'static str, Vec<Option<String>>>);

impl WrittenNames {
    fn of(written: &WrittenSettings) -> Self {
        let grids = written.grid.iter().flatten().map(|it| it.name.clone()).collect();
        let layers = written.hlod_layer.iter().flatten().map(|it| it.name.clone()).collect();
        let data_layers = written.data_layer.iter().flatten().map(|it| it.name.clone()).collect();
        Self([("grid", grids), ("hlod_layer", layers), ("data_layer", data_layers)].into())
    }

    /// The path of a field in the last such table that has this name.
    fn path(&self, table: &'static str, name: &str, field: &'static str) -> Vec<PathStep> {
        let found = self.0[table].iter().rposition(|known| known.as_deref() == Some(name));
        found.map_or_else(Vec::new, |index| vec![table.into(), index.into(), field.into()])
    }
}

fn check_names(settings: &Settings, written: &WrittenNames, report: &Diagnostics) -> Result<()> {
    let layers: Vec<&str> = settings.layers.iter().map(|layer| &**layer.name()).collect();
    let grids = settings.grids.iter().map(|grid| &*grid.name).collect();
    let data_layers = settings.data_layers.iter().map(|layer| &*layer.name).collect();
    for (table, names) in [("hlod_layer", &layers), ("grid", &grids), ("data_layer", &data_layers)] {
        if let Some((_, name)) = names.iter().enumerate().find(|&(index, name)| names[..index].contains(name)) {
            let cause = format!("two of `[[{table}]]` are called `{name}`");
            return Err(report.at_path(&written.path(table, name, "name"), cause));
        }
    }
    let parents =
        settings.layers.iter().map(|layer| (&layer.parent, written.path("hlod_layer", layer.name(), "parent")));
    for (name, path) in parents.chain([(&settings.default_hlod_layer, vec!["default_hlod_layer".into()])]) {
        if let Some(unknown) = name.as_deref().filter(|name| !layers.contains(name)) {
            let cause = format!("no HLOD layer is called `{unknown}`{}", did_you_mean(unknown, layers));
            return Err(report.at_path(&path, cause));
        }
    }
    for &first in &layers {
        let chain: Vec<&str> =
            settings.chain(Some(first)).take(layers.len() + 1).map(|layer| &**layer.name()).collect();
        if let Some(back) = chain[1..].iter().position(|&name| name == first) {
            let cause = format!("the layers' parents form a cycle: {}", chain[..back + 2].join(" → "));
            return Err(report.at_path(&written.path("hlod_layer", chain[back], "parent"), cause));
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
    fn choices_may_be_spelled_in_any_case() {
        let with = |hash: &str, kind: &str, policy: &str, channel: &str, format: &str| {
            let layers = WORLD.replace("mesh_simplify", kind);
            let more = format!("rebuild_policy = '{policy}'\nchannels = ['{channel}']\n[[export]]\npath = 'Out'");
            read_settings(format!("runtime_hash = '{hash}'\n{layers}{more}\nformat = '{format}'").as_bytes()).unwrap()
        };
        assert_eq!(
            with("SpatialHash", "MESH-SIMPLIFY", "Image Compare", "baseColor", "3D Tiles"),
            with("spatial_hash", "mesh_simplify", "image_compare", "base_color", "3dtiles")
        );
    }

    #[test]
    fn an_error_gives_its_line_and_cause() {
        for (text, line, cause) in [
            (WORLD.replace("= 128", "= -128"), 6, "not a positive number"),
            (WORLD.replace("= 128", "= nan"), 6, "not a positive number"),
            (WORLD.replace("mesh_simplify", "simplify"), 5, "`mesh_simplify`"),
            (WORLD.replace("parent = \"Far\"", "parent = \"Fra\""), 8, "`Far`"),
            (format!("{WORLD}[[scene]]\npath = \"Scenes\\Town.glb\""), 15, "backslash"),
            (format!("{WORLD}[[scene]]\npath = \"Scenes\\town.glb\""), 15, "backslash"),
            (format!("{WORLD}{}", "[[grid]]\n".repeat(257)), 14, "limit of 256"),
            (WORLD.replace("format = 1", "format = 2"), 1, "format 2"),
            (WORLD.replace("cell_size = 256\n", ""), 10, "needs a `cell_size`"),
            (format!("runtime_hash = \"spatial\"\n{WORLD}"), 1, "`spatial_hash`"),
            (format!("# gutter\n{}gutter = 99", WORLD.replace("parent", "gutter = 2\nparent")), 16, "from 1 to 32"),
            (format!("{WORLD}[[hlod_layer]]\nname = 'Far'\ntype = 'custom'\nspatially_loaded = false"), 15, "two of"),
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
