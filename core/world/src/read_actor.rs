//! Reads an actor file.

use std::sync::LazyLock;

use glam::DAffine3;
use schemars::Schema;
use serde_json::{Map, Value};

use crate::actor::{ActorContent, Grouping, RareFields};
use crate::fields::{Anything, WrittenGuid, written_table};
use crate::locate::PathStep;
use crate::read_component::{self, Read, WrittenComponent};
use crate::report::Diagnostics;
use crate::transform::{self, WrittenTransform};
use crate::{Actor, Declared, Diagnostic, GameData, Guid, Reading, Streaming, json, text};

written_table! {
    pub(crate) struct WrittenActor needs ["guid", "components"] {
        guid: WrittenGuid,
        label: String,
        transform: WrittenTransform,
        components: Vec<WrittenComponent>,
        grid: String,
        hlod_layer: String,
        hlod_relevant: bool,
        spatially_loaded: bool,
        data_layers: Vec<String>,
        content_bundle: String,
        references: Vec<WrittenGuid>,
        editor_references: Vec<WrittenGuid>,
        parent: WrittenGuid,
        partition_actor: bool,
        movable: bool,
        scripted: bool,
        replicated: bool,
        interactive: bool,
        editor_only: bool,
        extras: Value,
        light: Map<String, Value>,
        split: bool,
        combined: WrittenCombination,
    }
}

written_table! {
    pub(crate) struct WrittenCombination { parts: Vec<WrittenPart>, referrers: Anything }
}

written_table! {
    pub(crate) struct WrittenPart { guid: WrittenGuid, path: Anything, lines: Anything }
}

/// A copy of a combined actor has another GUID, and so has taken nobody's place.
fn combined_from(guid: Guid, written: Option<WrittenCombination>) -> Vec<Guid> {
    let Some(WrittenCombination { parts, referrers: _for_splitting }) = written else { return Vec::new() };
    let guid_of = |WrittenPart { guid, path: _for_splitting, lines: _also_for_splitting }| Some(guid?.0);
    let parts: Vec<Guid> = parts.into_iter().flatten().filter_map(guid_of).collect();
    if Guid::of_group(parts.iter().copied()) == guid { parts } else { Vec::new() }
}

static SCHEMA: LazyLock<Schema> = LazyLock::new(actor_schema);

pub fn actor_schema() -> Schema {
    schemars::schema_for!(WrittenActor)
}

/// Editors' lock files and macOS's resource forks end in `.json` too.
pub fn is_actor_path(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let is_json = name.rsplit_once('.').is_some_and(|(_, extension)| extension.eq_ignore_ascii_case("json"));
    is_json && ![".#", "._", "~$"].iter().any(|start| name.starts_with(start))
}

/// Reads a file with a landscape's `layers`, and gives them as they are written. A null for a number is an error.
pub fn read_landscape_layers(bytes: &[u8]) -> Reading<Value> {
    let text = text::decode(bytes)?;
    let (layers, unknown): (Vec<read_component::WrittenPaintLayer>, _) = json::parse(&text)?;
    let (written, _) = json::parse(&text)?;
    let schema = schemars::schema_for!(Vec<read_component::WrittenPaintLayer>);
    let mut nulls = Diagnostics::new(&text, json::line_of);
    nulls.warn_of_null_numbers(&written, &schema);
    if let Some(null) = nulls.into_warnings().into_iter().next() {
        return Err(null);
    }
    let mut report = Diagnostics::new(&text, json::line_of);
    for (index, layer) in layers.into_iter().enumerate() {
        report.within([index.into()], |report| read_component::landscape_layer(layer, report))?;
    }
    unknown.iter().for_each(|path| report.warn_of_unknown(path, &schema));
    Ok((written, report.into_warnings()))
}

pub fn read_actor(bytes: &[u8]) -> Reading<Actor> {
    let text = text::decode(bytes)?;
    let (written, mut unknown): (WrittenActor, _) = json::parse(&text)?;
    let mut report = Diagnostics::new(&text, json::line_of);
    let missing = |field: &str| Diagnostic::at_offset("", 0, format!("the required field `{field}` is missing"));
    let WrittenActor { editor_references: _which_join_nothing, .. } = written;

    let guid = written.guid.ok_or_else(|| missing("guid"))?.0;
    let written_components = written.components.ok_or_else(|| missing("components"))?;
    let mut components = Vec::with_capacity(written_components.len());
    let mut levels = Vec::new();
    for (index, read) in report.each("components", written_components, read_component::read)?.into_iter().enumerate() {
        match read {
            Read::Drawn(component) => components.push(component),
            Read::Spline(uses) => components.extend(uses),
            Read::Level(level) => levels.push(level),
            Read::LeftOut => unknown.retain(|path| !path.starts_with(&["components".into(), index.into()])),
        }
    }
    unknown.iter().for_each(|path| report.warn_of_unknown(path, &SCHEMA));
    if text.contains("null") {
        report.warn_of_null_numbers(&json::parse(&text)?.0, &SCHEMA);
    }
    let streaming = Streaming {
        grid: written.grid.filter(|name| !name.is_empty()),
        hlod_layer: written.hlod_layer.filter(|name| !name.is_empty()),
        hlod_relevant: written.hlod_relevant.unwrap_or(true),
        spatially_loaded: written.spatially_loaded.unwrap_or(true),
        data_layers: written.data_layers.unwrap_or_default(),
        content_bundle: written.content_bundle.filter(|name| !name.is_empty()),
        references: written.references.into_iter().flatten().map(|guid| guid.0).collect(),
        parent: written.parent.map(|guid| guid.0),
        partition_actor: written.partition_actor.unwrap_or(false),
        bounds: None,
        declared: Declared {
            movable: written.movable.unwrap_or(false),
            scripted: written.scripted.unwrap_or(false),
            replicated: written.replicated.unwrap_or(false),
            interactive: written.interactive.unwrap_or(false),
            editor_only: written.editor_only.unwrap_or(false),
        },
    };
    let extras = written.extras.map(|extras| extras.to_string().into());
    let game_data = GameData { extras, light: written.light.map(|light| Value::Object(light).to_string().into()) };
    let mut actor = Actor {
        guid,
        label: written.label.filter(|label| !label.trim().is_empty()).map(Into::into),
        transform: transform::read_field(written.transform.as_ref(), &mut report)?,
        content: ActorContent { components: components.into(), levels: levels.into(), rare: RareFields::Default }
            .into(),
    };
    let grouping = Grouping { split: written.split, combined_from: combined_from(guid, written.combined) };
    if game_data == GameData::default() && grouping == Grouping::default() {
        actor.set_streaming(streaming);
    } else {
        actor.rare = RareFields::All(Box::new((streaming, game_data, grouping)));
    }
    if let Err(cause) = actor.check_scale() {
        let path = worst_scale(&text, |transform| transform.matrix3.abs().to_cols_array().iter().sum());
        return Err(report.at_path(&path, cause.to_string()));
    }
    let is_flat = |placed: DAffine3| placed.matrix3.determinant() == 0.0;
    if actor.components.iter().flat_map(|component| actor.placements(component)).any(is_flat) {
        let path = worst_scale(&text, |transform| -transform.matrix3.determinant().abs());
        report.warn_at_path(&path, "a scale of zero flattens the mesh".into());
    }
    Ok((actor, report.into_warnings()))
}

/// The path of the scale that is most to blame, among the actor's, its components' and their instances'.
fn worst_scale(text: &str, badness: fn(&DAffine3) -> f64) -> Vec<PathStep> {
    let Ok((actor, _)) = json::parse::<WrittenActor>(text) else { return Vec::new() };
    let mut transforms: Vec<(Vec<PathStep>, &WrittenTransform)> = Vec::new();
    transforms.extend(actor.transform.iter().map(|own| (vec!["transform".into()], own)));
    for (index, component) in actor.components.iter().flatten().enumerate() {
        let within = |steps: &[PathStep]| [&["components".into(), index.into()], steps].concat();
        transforms.extend(component.transform.iter().map(|own| (within(&["transform".into()]), own)));
        let instances = component.instances.iter().flatten().enumerate();
        transforms.extend(instances.map(|(number, own)| (within(&["instances".into(), number.into()]), own)));
    }
    let report = Diagnostics::new(text, json::line_of);
    let badness = |written| transform::read(written, &report).map_or(f64::MIN, |transform| badness(&transform));
    let worst = transforms.into_iter().rev().max_by(|a, b| badness(a.1).total_cmp(&badness(b.1)));
    worst.into_iter().flat_map(|(path, _)| path).chain(["scale".into()]).collect()
}

#[cfg(test)]
mod tests {
    use glam::DVec3;

    use super::*;

    const ACTOR: &str = r#"{
  "guid": "9F3A6C0E5B7D4E21A8C4D1F07B2E6A55",
  "label": "Bäckerei",
  "transform": { "translation": [12, 0, -40] },
  "components": [{ "type": "static_mesh", "mesh": "Meshes/bakery.glb" }]
}"#;

    fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(bytes).collect()
    }

    #[test]
    fn ordinary_spellings_give_the_same_actor() {
        let marked = format!("\u{feff}{}", ACTOR.replace('\n', "\r\n"));
        for bytes in [
            marked.clone().into_bytes(),
            utf16(&marked, u16::to_le_bytes),
            utf16(&marked, u16::to_be_bytes),
            ACTOR.replace('/', r"\\").into_bytes(),
            ACTOR.replace("9F3A6C0E5B7D", "9f3a6c0e-5b7d-").into_bytes(),
            ACTOR.replace("9F3A6C0E5B7D4E21A8C4D1F07B2E6A55", " {9F3A6C0E-5B7D-4E21-A8C4-D1F07B2E6A55}").into_bytes(),
            ACTOR.replace("static_mesh", "StaticMesh").into_bytes(),
            format!("// für später\n{}/* the\nend */", ACTOR.replace("-40] }", "-40,], /* a */ }")).into_bytes(),
            ACTOR.replace("}]\n", "},], // last\n").into_bytes(),
            ACTOR.replace("12, 0,", "1.2e1, -0.0,").into_bytes(),
            ACTOR.replace("\"mesh\"", "\"extras\": {\"any\": [1]}, \"mesh\"").into_bytes(),
        ] {
            assert_eq!(read_actor(&bytes), read_actor(ACTOR.as_bytes()));
        }
        assert_eq!(read_actor(ACTOR.as_bytes()).unwrap().1, []);
    }

    #[test]
    fn instances_are_placed_by_actor_then_component_then_instance() {
        let component = r#""transform": {"scale": [2, 2, 2]}, "instances": [{}, {"translation": [1, 0, 0]}], "mesh""#;
        let (actor, _) = read_actor(ACTOR.replace("\"mesh\"", component).as_bytes()).unwrap();
        let places: Vec<DVec3> = actor.placements(&actor.components[0]).map(|placed| placed.translation).collect();
        assert_eq!(places, [DVec3::new(12.0, 0.0, -40.0), DVec3::new(14.0, 0.0, -40.0)]);
    }

    #[test]
    fn an_error_gives_its_line_and_cause() {
        let with_data =
            |data: &str| ACTOR.replace("\"mesh\"", &format!(r#""instance_data": {{"layout": {data}}}, "mesh""#));
        for (text, line, cause) in [
            (ACTOR[..60].to_owned(), 3, "ends in the middle"),
            (String::new(), 1, "empty"),
            (format!("/* two\nlines */{}", ACTOR.replace("9F3A", "9F")), 3, "not 32 hex digits"),
            (ACTOR.replace("Meshes/b", r"Meshes\b"), 5, "backslash"),
            (ACTOR.replace("Meshes/b", r"Meshes\B"), 5, "backslash"),
            (ACTOR.replace("[12,", "[Infinity,"), 4, "finite"),
            (ACTOR.replace("[12,", "[1e999,"), 4, "out of range"),
            (
                ACTOR.replace("\"mesh\"", &format!("\"instances\": [{}{{}}], \"mesh\"", "{},".repeat(1 << 20))),
                1,
                "limit",
            ),
            (ACTOR.replace("  \"label", "<<<<<<< ours\n  \"label"), 3, "merge conflict"),
            (ACTOR.replace("[12,", "[NaN,"), 4, "finite"),
            (ACTOR.replace("9F3A", "9F"), 2, "not 32 hex digits"),
            (ACTOR.replace("[12, 0, -40]", "[12, 0]"), 4, "length 2"),
            (ACTOR.replace("[12, 0, -40]", "[1e300, 0, 0]"), 4, "finite"),
            (ACTOR.replace("\"translation\": [12, 0, -40]", "\"rotation\": [0, 0, 0, 0]"), 4, "rotation is zero"),
            (ACTOR.replace("Meshes/", "../"), 5, "out of the world"),
            (ACTOR.replace("\"mesh\"", "\"mseh\""), 5, "needs a `mesh`"),
            (ACTOR.replace("static_mesh", "level_instance"), 5, "needs a `level`"),
            (ACTOR.replace("static_mesh\"", r#"level_instance", "level": "__ExternalActors__/House""#), 5, "outside"),
            (with_data(r#"[{"name": "wear", "width": 2}], "values": [[1]]"#), 5, "a row of 2 numbers for each"),
            (with_data(r#"[{"name": "wear", "width": 1}], "values": []"#), 5, "a row of 1 numbers for each"),
            (with_data(r#"[{"name": "we ar"}], "values": [[1]]"#), 5, "letters, digits"),
            (with_data(r#"[{"name": "wear", "width": 5}]"#), 5, "from 1 to 4"),
            (ACTOR.replace("guid", "id"), 1, "`guid` is missing"),
            ("[".repeat(200_000), 1, "expected an object"),
        ] {
            let error = read_actor(text.as_bytes()).unwrap_err();
            assert!(error.line == Some(line) && error.message.contains(cause), "{error:?} should say {cause}");
        }
    }

    #[test]
    fn a_problem_is_at_its_own_line_and_not_where_its_word_first_stands() {
        let actor = |second: &str| {
            let first = r#"{ "type": "static_mesh", "mesh": "a.glb", "transform": { "scale": [2, 2, 2], "rotation": [0, 0, 0, 1] } }"#;
            ACTOR.replace(r#"[{ "type""#, &format!("[ // label, mesh\n{first},\n{{\n{second}\n}}, {{ \"type\""))
        };
        let mesh = r#""type": "static_mesh", "mesh": "a.glb","#;
        for (second, line, cause) in [
            (format!("{mesh}\n\"label\": 1"), 9, "unknown field `label`"),
            (format!("{mesh} \"instances\": [{{}},\n{{ \"scale\": [1, 0, 1] }}]"), 9, "scale of zero"),
            (format!("{mesh} \"transform\": {{\n\"rotation\": [0, 0, 0, 0] }}"), 9, "rotation is zero"),
            (r#""type": "static_mesh""#.into(), 8, "needs a `mesh`"),
        ] {
            let said = read_actor(actor(&second).as_bytes()).map_or_else(|error| error, |(_, mut all)| all.remove(0));
            assert!(said.line == Some(line) && said.message.contains(cause), "{said:?} should say {cause}");
        }
        let unmarked = read_actor(&utf16(ACTOR, u16::to_le_bytes)).unwrap_err();
        assert!(unmarked.message.contains("byte-order mark"), "{unmarked:?}");
    }

    #[test]
    fn unknown_names_are_warnings_with_the_nearest_known_name() {
        let text = ACTOR.replace("translation", "transaltion").replace("static_mesh", "statc_mesh");
        let warnings = read_actor(text.as_bytes()).unwrap().1;
        let said: Vec<_> = warnings.iter().map(|warning| (warning.line.unwrap(), warning.message.as_str())).collect();
        assert_eq!(
            said,
            [
                (5, "a component of the unknown type `statc_mesh` is left out; did you mean `static_mesh`?"),
                (4, "unknown field `transaltion`; did you mean `translation`?")
            ]
        );
    }
}
