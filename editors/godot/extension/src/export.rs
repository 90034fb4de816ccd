//! An export's manifest, with the lookups that scripts need.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::{Context, Result};
use godot::prelude::*;
use serde::Deserialize;
use serde_json::Value;
use wpd_streaming::Manifest;

use crate::files;
use crate::variants::{affine, or_cause, record, transform, variant};

/// These fields of the manifest are no business of the runtime's.
#[derive(Deserialize)]
struct ManifestExtras {
    #[serde(default)]
    placements: Vec<ActorPose>,
    #[serde(default)]
    landscapes: Vec<Value>,
}

#[derive(Deserialize)]
struct ActorPose {
    guid: String,
    cell: String,
    matrix: [f64; 16],
    extras: Option<Value>,
    light: Option<Value>,
}

#[derive(Default)]
struct Actor {
    label: String,
    cells: Vec<String>,
    placement: Option<ActorPose>,
}

#[derive(GodotClass)]
#[class(no_init, tool)]
pub(crate) struct WpdExport {
    pub(crate) manifest: Arc<Manifest>,
    /// They are by GUID.
    actors: BTreeMap<String, Actor>,
    cells: HashMap<String, usize>,
    /// They are by the URI of the content that has them baked.
    landscapes: HashMap<String, Vec<Value>>,
}

impl WpdExport {
    fn parse(bytes: &[u8]) -> Result<Self> {
        let manifest: Manifest = serde_json::from_slice(bytes)?;
        let game_data: ManifestExtras = serde_json::from_slice(bytes)?;
        let mut actors = BTreeMap::<String, Actor>::new();
        for cell in &manifest.cells {
            for listed in &cell.actors {
                let actor = actors.entry(listed.guid.clone()).or_default();
                actor.label.clone_from(&listed.label);
                actor.cells.push(cell.name.clone());
            }
        }
        for placement in game_data.placements {
            let guid = placement.guid.clone();
            actors.entry(guid).or_default().placement = Some(placement);
        }
        let cells: HashMap<String, usize> = manifest.cells.iter().map(|cell| cell.name.clone()).zip(0..).collect();
        let mut landscapes = HashMap::<String, Vec<Value>>::new();
        for tile in game_data.landscapes {
            let cell = tile["cell"].as_str().and_then(|name| cells.get(name)).context("a landscape has no cell")?;
            let mut parts = manifest.cells[*cell].content.iter();
            if let Some(part) = parts.find(|part| part.hlod.as_deref() == tile["hlod"].as_str()) {
                landscapes.entry(part.model.file.uri.clone()).or_default().push(tile);
            }
        }
        Ok(Self { manifest: Arc::new(manifest), actors, cells, landscapes })
    }

    fn actors_in(&self, cell: &GString) -> impl Iterator<Item = (&String, &Actor)> {
        let listed = self.cells.get(&cell.to_string()).into_iter().flat_map(|&it| &self.manifest.cells[it].actors);
        listed.filter_map(|actor| self.actors.get_key_value(&actor.guid))
    }
}

fn describe((guid, actor): (&String, &Actor)) -> Variant {
    let mut fields = vec![("guid", variant(guid)), ("label", variant(&actor.label)), ("cells", variant(&actor.cells))];
    if let Some(placement) = &actor.placement {
        fields.push(("transform", transform(affine(&placement.matrix))));
        fields.extend(placement.extras.iter().map(|extras| ("extras", variant(extras))));
        fields.extend(placement.light.iter().map(|light| ("light", variant(light))));
    }
    record(fields)
}

#[godot_api]
impl WpdExport {
    /// Gives one of these, or the cause of its failure. Any thread may call it.
    #[func]
    fn open(path: GString) -> Variant {
        let path = path.to_string();
        let parse = |bytes: Vec<u8>| Self::parse(&bytes).with_context(|| format!("{path} is no manifest of wpd's"));
        or_cause(files::read(&path).and_then(parse).map(|export| Gd::from_object(export).to_variant()))
    }

    /// It changes whenever the file does. Godot's own times are whole seconds, in which two saves may fall.
    #[func]
    fn stamp(system_path: GString) -> GString {
        let metadata = std::fs::metadata(system_path.to_string());
        metadata.map_or(GString::new(), |it| format!("{} {:?}", it.len(), it.modified().ok()).as_str().into())
    }

    #[func]
    fn data_layers(&self) -> Variant {
        variant(&self.manifest.data_layers)
    }

    #[func]
    fn actor(&self, guid: GString) -> Variant {
        self.actors.get_key_value(&guid.to_string().to_uppercase()).map_or(record([]), describe)
    }

    #[func]
    fn actors_labelled(&self, pattern: GString) -> VarArray {
        let matches = |(_, actor): &(&String, &Actor)| GString::from(&actor.label).matchn_glob(&pattern);
        self.actors.iter().filter(matches).map(describe).collect()
    }

    #[func]
    fn actors_of_cell(&self, cell: GString) -> VarArray {
        self.actors_in(&cell).map(describe).collect()
    }

    /// An actor that is split has its placement in only one of its cells.
    #[func]
    fn placements_of_cell(&self, cell: GString) -> VarArray {
        let name = cell.to_string();
        let is_placed = |(_, actor): &(&String, &Actor)| actor.placement.as_ref().is_some_and(|it| it.cell == name);
        self.actors_in(&cell).filter(is_placed).map(describe).collect()
    }

    /// Each tile is as in the manifest, with a `transform`.
    #[func]
    fn landscapes_of(&self, uri: GString) -> VarArray {
        let describe = |tile: &Value| {
            let matrix = <[f64; 16]>::deserialize(&tile["matrix"]).unwrap_or_default();
            let fields = tile.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), variant(value)));
            record(fields.chain([("transform", transform(affine(&matrix)))]))
        };
        self.landscapes.get(&uri.to_string()).into_iter().flatten().map(describe).collect()
    }
}
