//! Puts the manifest together, with a way to make each file that it names.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use wpd_bake::{Cost, FOCAL_PIXELS, Recipe, SourceKind};
use wpd_base::{Blob, Bounds, CompactSort, Digest};
use wpd_exchange::{ActorPose, ArtifactInfo, ExportPlan, ManifestPlace, NamesByGuid, Naming, PendingTile, PlannedFile};
use wpd_partition::{CellKey, hlod_name};
use wpd_streaming::{self as manifest, FORMAT, Manifest};
use wpd_world::Settings;

use super::names::names_of;
use crate::graph::{Cell, CellContent, HlodId};
use crate::placement::Member;
use crate::snapshot::Snapshot;
use crate::world::resolved;

/// It is one pixel of the reference camera, for each metre of distance.
const PIXEL: f64 = 1.0 / FOCAL_PIXELS as f64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ActorLists {
    Include,
    Omit,
}

fn written(bounds: Bounds) -> manifest::Bounds {
    manifest::Bounds { min: bounds.min.into(), max: bounds.max.into() }
}

fn artifact_info(artifact: Blob, cost: Cost) -> ArtifactInfo {
    let Cost { triangles, draw_calls, .. } = cost;
    ArtifactInfo { artifact, triangles, draw_calls, texture_bytes: cost.texture_bytes() }
}

fn naming<'a>(snapshot: &Snapshot, members: impl Iterator<Item = &'a Arc<Member>>, lists: ActorLists) -> Naming {
    let members: Vec<Arc<Member>> = members.take_while(|_| lists == ActorLists::Include).cloned().collect();
    let library = snapshot.workers.library.clone();
    Arc::new(move || Ok(names_of(&members, &library)?))
}

pub(super) fn export_plan(snapshot: &Snapshot, actor_lists: ActorLists) -> ExportPlan {
    let settings = snapshot.settings();
    let runtime_layers = settings.data_layers.iter().filter(|layer| layer.runtime);
    let data_layers = runtime_layers.map(|layer| layer.name.to_string()).collect();
    let name = settings.name.clone();
    let manifest = Manifest { format: FORMAT, world: name, data_layers, grids: vec![], cells: vec![], hlods: vec![] };
    let has_errors = snapshot.problems.has_errors_in_sources();
    let world = resolved(&snapshot.world.root);
    let mut plan = ExportPlan { world, manifest, placements: vec![], landscapes: vec![], files: vec![], has_errors };
    for cell in snapshot.hierarchy.sorted_cells() {
        let mut streamed: Vec<_> = cell.streamed.values().filter_map(|&id| snapshot.hierarchy.hlod(id)).collect();
        streamed.compact_sort_by_key(|hlod| &hlod.label);
        if let Some(bounds) = Bounds::around(streamed.iter().map(|hlod| hlod.bounds)) {
            let index = add_cell(&cell.key, bounds, settings, &mut plan.manifest);
            plan.manifest.cells[index].hlods = streamed.iter().map(|hlod| hlod.name.to_string()).collect();
        } else if let Some(content) = snapshot.hierarchy.content(cell) {
            add_actors(snapshot, cell, content, actor_lists, &mut plan);
        }
    }
    add_hlods(snapshot, actor_lists, &mut plan);
    plan
}

/// Returns its index.
fn add_cell(key: &CellKey, bounds: Bounds, settings: &Settings, manifest: &mut Manifest) -> usize {
    let sizes = key.grid(settings).filter(|grid| grid.cell_size.is_finite());
    let grid = manifest::Grid {
        name: key.grid_name(settings),
        layer: key.layer.as_deref().map(String::from),
        cell_size: sizes.map(|grid| grid.cell_size),
        loading_range: sizes.map(|grid| grid.loading_range),
        client_only: key.layer.as_deref().and_then(|name| settings.layer(name)).is_some_and(|layer| !layer.on_server),
    };
    let index = manifest.grids.iter().position(|known| *known == grid).unwrap_or(manifest.grids.len());
    manifest.grids.extend((index == manifest.grids.len()).then_some(grid));
    manifest.cells.push(manifest::Cell {
        name: key.name(settings),
        grid: index,
        level: key.square.map_or(0, |square| square.level),
        square: key.bounds(&bounds, settings).map(written),
        bounds: written(bounds),
        data_layers: key.data_layers.iter().map(|layer| layer.to_string()).collect(),
        content_bundle: key.content_bundle.as_deref().map(String::from),
        actors: Vec::new(),
        content: Vec::new(),
        collision: None,
        hlods: Vec::new(),
    });
    manifest.cells.len() - 1
}

fn add_actors(snapshot: &Snapshot, cell: &Cell, content: &Arc<CellContent>, lists: ActorLists, plan: &mut ExportPlan) {
    let key = &cell.key;
    let hlod_of = |layer: Option<&Arc<str>>| layer.filter(|_| key.square.is_some()).map(|it| hlod_name(it, key));
    let listed = if lists == ActorLists::Include { &cell.members[..] } else { &[] };
    let actors = listed.iter().map(|member| manifest::Actor {
        guid: member.actor.guid.to_string(),
        label: member.label().into(),
        hlod: hlod_of(member.layer()),
    });
    let index = add_cell(key, content.bounds, snapshot.settings(), &mut plan.manifest);
    let own_name = format!("Cell{}", hlod_name("", key));
    plan.manifest.cells[index].actors = actors.collect();
    let cell_name = &plan.manifest.cells[index].name;
    let actors = listed.iter().filter_map(|member| member.as_actor());
    plan.placements.extend(actors.filter_map(|member| ActorPose::of(&member.actor, &member.label(), cell_name)));
    for member in listed {
        let part = content.layers.iter().find(|part| part.layer.as_ref() == member.layer());
        let next_error = part.and_then(|part| part.recipe.landscape?.next_error);
        plan.landscapes.extend(landscape_tiles(member, cell_name, hlod_of(member.layer()), next_error));
    }
    for part in content.layers.iter().cloned() {
        let hlod = hlod_of(part.layer.as_ref());
        let workers = snapshot.workers.clone();
        let members =
            cell.members.iter().filter(|member| key.square.is_none() || member.layer() == part.layer.as_ref());
        let bounds = written(part.bounds);
        plan.files.push(PlannedFile {
            names: naming(snapshot, members, lists),
            landscape: landscape_digest(&part.recipe),
            name: hlod.as_ref().map_or(own_name.clone(), |hlod| format!("Cell-{hlod}")),
            place: ManifestPlace::Content { cell: index, hlod, bounds, largest_actor: part.largest_actor },
            key: part.key,
            make: Arc::new(move || {
                let baked = workers.lend(|context| wpd_bake::bake(&part.recipe, context))?;
                Ok(artifact_info(baked.artifact, baked.report.proxy))
            }),
        });
    }
    let workers = snapshot.workers.clone();
    let content = content.clone();
    plan.files.push(PlannedFile {
        place: ManifestPlace::Collision(index),
        name: own_name,
        names: Arc::new(|| Ok(NamesByGuid::new())),
        landscape: None,
        key: content.collision_key,
        make: Arc::new(move || {
            let collision = workers.lend(|context| wpd_bake::collision(&content.colliders, context))?;
            Ok(artifact_info(collision.artifact, Cost::default()))
        }),
    });
}

fn landscape_digest(recipe: &Recipe) -> Option<Digest> {
    let tiles: Vec<_> = recipe.sources.own.iter().filter(|it| matches!(it.shape, SourceKind::Landscape(..))).collect();
    (!tiles.is_empty()).then(|| Digest::of(&(tiles, recipe.landscape)))
}

fn landscape_tiles(member: &Member, cell: &str, hlod: Option<String>, next_error: Option<f32>) -> Vec<PendingTile> {
    let mut tiles = Vec::new();
    for (component, assets) in member.components().filter(|(component, _)| component.asset.is_landscape()) {
        let Some(record) = assets[0].content else { continue };
        tiles.extend(member.actor.placements(component).map(|transform| PendingTile {
            actor: member.actor.guid.to_string(),
            cell: cell.into(),
            hlod: hlod.clone(),
            transform,
            record,
            detail: component.options().detail,
            next_error,
            layer_names: component.asset.landscape().map_or(Vec::new(), |(_, extras)| extras.layer_names.clone()),
        }));
    }
    tiles
}

fn add_hlods(snapshot: &Snapshot, lists: ActorLists, plan: &mut ExportPlan) {
    let hierarchy = &snapshot.hierarchy;
    let mut errors: FxHashMap<HlodId, f64> = FxHashMap::default();
    for (index, hlod) in hierarchy.sorted_hlods(|_| true).into_iter().enumerate() {
        // How far an artist's own stand-in strays is unknown, but the artist holds it good from the takeover on.
        let has_stand_ins = hlod.members.iter().any(|member| {
            member.actor.has_custom_hlod()
                || member.actor.components.iter().any(|it| !it.options().lods.is_empty())
                || member.assets().iter().any(|it| !it.companions.lods.is_empty())
        });
        let own = hlod.last_result().map(|result| f64::from(result.report.error));
        let own = own.into_iter().chain(has_stand_ins.then_some(hlod.min_visible_distance * PIXEL));
        let geometric_error = own.chain(hlod.children.iter().map(|child| errors[child])).fold(0.0, f64::max);
        errors.insert(hlod.id, geometric_error);
        plan.manifest.hlods.push(manifest::Hlod {
            name: hlod.name.to_string(),
            label: hlod.label.clone(),
            layer: hlod.layer.to_string(),
            level: hlod.level,
            source_cell: hierarchy.cell(hlod.source).key.name(snapshot.settings()),
            cell: hlod.streams_in.name(snapshot.settings()),
            parent: hierarchy.parent(hlod).map(|parent| parent.name.to_string()),
            children: hierarchy.children(hlod).map(|child| child.name.to_string()).collect(),
            bounds: written(hlod.bounds),
            min_visible_distance: hlod.min_visible_distance,
            geometric_error,
            model: None,
        });
        let workers = snapshot.workers.clone();
        plan.files.extend(hlod.last_result().cloned().map(|result| PlannedFile {
            place: ManifestPlace::Hlod(index),
            name: hlod.name.to_string(),
            names: naming(snapshot, hierarchy.subtree(hlod).flat_map(|it| it.members.iter()), lists),
            landscape: None,
            key: result.artifact.digest,
            // This fails once the engine is stopping, so that a long export does not hold that up.
            make: Arc::new(move || Ok(workers.lease().map(|_| artifact_info(result.artifact, result.report.proxy))?)),
        }));
    }
}
