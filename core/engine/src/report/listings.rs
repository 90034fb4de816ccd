//! The lists of HLODs, actors and cells.

use serde::{Deserialize, Serialize};
use wpd_base::{Bounds, CompactSort};
use wpd_cache::FileStore;
use wpd_partition::{Reason, Representation};

use super::stats::Quality;
use crate::backend::Backend;
use crate::graph::{Cell, CellId, Hlod, RecipeState, State};
use crate::placement::Member;
use crate::snapshot::Snapshot;

#[derive(Debug, Serialize, Deserialize)]
pub struct HlodList {
    pub hlods: Vec<HlodEntry>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct HlodEntry {
    pub name: String,
    pub label: String,
    pub layer: String,
    pub level: u32,
    pub state: State,
    pub kept: bool,
    pub blocked_by: Vec<String>,
    pub min_visible_distance: f64,
    pub bounds: Bounds,
    pub sources: Vec<String>,
    pub children: Vec<String>,
    pub parent: Option<String>,
    pub artifact: Option<String>,
    pub hash: Option<String>,
    pub cost: Option<ArtifactCost>,
    /// None unless it is fresh and has been measured.
    pub quality: Option<Quality>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ArtifactCost {
    pub source_triangles: u64,
    pub triangles: u64,
    pub draw_calls: u64,
    pub texels: u64,
    pub culled: u64,
    pub backend: Backend,
    pub seconds: f32,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ActorList {
    pub actors: Vec<ActorEntry>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ActorEntry {
    pub guid: String,
    pub label: String,
    pub path: String,
    pub bounds: Option<Bounds>,
    pub cell: Option<String>,
    /// A split actor has several, of which `cell` is the first.
    pub cells: Vec<String>,
    pub hlod_layer: Option<String>,
    pub representation: Representation,
    pub reason: Reason,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CellList {
    pub cells: Vec<CellEntry>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CellEntry {
    pub name: String,
    pub grid: String,
    pub level: u32,
    pub x: i64,
    pub y: i64,
    pub z: i64,
    pub always_loaded: bool,
    pub data_layers: Vec<String>,
    pub content_bundle: Option<String>,
    pub actors: Vec<String>,
    /// The HLODs that stream in it.
    pub hlods: Vec<String>,
}

pub fn hlods(snapshot: &Snapshot) -> HlodList {
    let hlods = snapshot.hierarchy.sorted_hlods(|_| true);
    HlodList { hlods: hlods.into_iter().map(|hlod| hlod_entry(snapshot, hlod)).collect() }
}

pub fn actors(snapshot: &Snapshot) -> ActorList {
    let entries = snapshot.hierarchy.members().map(|(member, cell)| actor_entry(snapshot, member, cell));
    let mut actors: Vec<ActorEntry> = entries.collect();
    actors.compact_sort_by(|a, b| (&a.path, &a.guid).cmp(&(&b.path, &b.guid)));
    ActorList { actors }
}

pub fn cells(snapshot: &Snapshot) -> CellList {
    let entries = snapshot.hierarchy.sorted_cells().into_iter().map(|Cell { key, members, streamed, .. }| {
        let square = key.square.unwrap_or_default();
        CellEntry {
            name: key.name(snapshot.settings()),
            grid: key.grid_name(snapshot.settings()),
            level: square.level,
            x: square.x,
            y: square.y,
            z: square.z,
            always_loaded: key.square.is_none(),
            data_layers: key.data_layers.iter().map(|layer| layer.to_string()).collect(),
            content_bundle: key.content_bundle.as_deref().map(String::from),
            actors: members.iter().map(|member| member.actor.guid.to_string()).collect(),
            hlods: streamed.keys().map(|name| name.to_string()).collect(),
        }
    });
    CellList { cells: entries.collect() }
}

pub(super) fn hlod_entry(snapshot: &Snapshot, hlod: &Hlod) -> HlodEntry {
    let result = hlod.last_result();
    HlodEntry {
        name: hlod.name.to_string(),
        label: hlod.label.clone(),
        layer: hlod.layer.to_string(),
        level: hlod.level,
        state: snapshot.state_of(hlod),
        kept: hlod.is_kept,
        blocked_by: match &hlod.recipe {
            RecipeState::Blocked(paths) => paths.iter().cloned().collect(),
            _ => Vec::new(),
        },
        min_visible_distance: hlod.min_visible_distance,
        bounds: hlod.bounds,
        sources: hlod.members.iter().map(|member| member.actor.guid.to_string()).collect(),
        children: snapshot.hierarchy.children(hlod).map(|child| child.name.to_string()).collect(),
        parent: snapshot.hierarchy.parent(hlod).map(|parent| parent.name.to_string()),
        artifact: result.map(|result| FileStore::path_in_world(&snapshot.world.cache, result.artifact)),
        hash: result.map(|result| result.artifact.digest.to_string()),
        quality: hlod.measurement().map(Quality::from),
        cost: result.map(|result| ArtifactCost {
            source_triangles: result.report.source.triangles,
            triangles: result.report.proxy.triangles,
            draw_calls: result.report.proxy.draw_calls,
            texels: result.report.proxy.texels,
            culled: result.report.culled,
            backend: if result.report.on_gpu { Backend::Gpu } else { Backend::Cpu },
            seconds: result.seconds,
        }),
    }
}

pub(super) fn actor_entry(snapshot: &Snapshot, member: &Member, cell: Option<CellId>) -> ActorEntry {
    let cell = cell.map(|id| snapshot.hierarchy.cell(id));
    ActorEntry {
        guid: member.actor.guid.to_string(),
        label: member.label().into(),
        path: member.path().to_string(),
        bounds: member.bounds(),
        cell: cell.map(|cell| cell.key.name(snapshot.settings())),
        cells: snapshot.cells_of(member, cell).iter().map(|cell| cell.key.name(snapshot.settings())).collect(),
        representation: member.reason().representation(),
        reason: member.reason(),
        hlod_layer: member.layer().map(ToString::to_string),
    }
}
