//! The derived facts: who stands for whom, what each HLOD is to be baked from, and whether that has been done.
//!
//! All are cheap. Baking happens outside the database, and its outcome comes back through an HLOD's slot.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use salsa::Database;
use wpd_bake::{BakeSource, BakeSources, Builder, Recipe, SourceKind};
use wpd_base::{Bounds, Digest};

use super::content::{drawn_components, source_of};
use super::db::{CellInput, HlodInput, WorldInput};
use super::hierarchy::{Members, ReadyRecipe, RecipeState, Setup};
use super::rows::BakeResult;
use crate::builder::{Needs, builder_of, has_clusters, landscape_options_of, target_of};
use crate::journal::Query;
use crate::placement::Member;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Freshness {
    Pending,
    Fresh(Arc<BakeResult>),
    /// It is blocked or has failed, so the last good result stands, if there is one.
    Outdated(Option<Arc<BakeResult>>),
}

/// A cell's actors by layer, with their bounds. It reads no settings, so a change of those visits no actor.
#[salsa::tracked]
fn layer_groups(db: &dyn Database, cell: CellInput) -> Vec<(Arc<str>, Members, Bounds)> {
    let mut groups: BTreeMap<&Arc<str>, Vec<Arc<Member>>> = BTreeMap::new();
    for (layer, member) in cell.members(db).iter().filter_map(|member| Some((member.layer()?, member))) {
        groups.entry(layer).or_default().push(member.clone());
    }
    let with_bounds = |(layer, members): (&Arc<str>, Vec<Arc<Member>>)| {
        let bounds = Bounds::around(members.iter().map(|member| member.placement_bounds()))?;
        let all = cell.members(db);
        Some((layer.clone(), if members.len() == all.len() { all.clone() } else { members.into() }, bounds))
    };
    groups.into_iter().filter_map(with_bounds).collect()
}

/// An HLOD for each layer that the cell's actors belong to, or for the parent of its HLODs. None if it never unloads.
#[salsa::tracked]
pub(super) fn cell_setup(db: &dyn Database, cell: CellInput) -> Vec<Arc<Setup>> {
    let settings = WorldInput::get(db).structure(db);
    let key = cell.key(db);
    WorldInput::get(db).log(db).note(|| Query::CellSetup(key.name(settings)));
    if key.square.is_none() {
        return Vec::new();
    }
    let children = cell.hlods(db);
    let parent_layer = key.layer.as_ref().and_then(|layer| settings.layer(layer)?.parent.clone());
    let of_children = Bounds::around(children.iter().filter_map(|&child| Some(setup(db, child).as_ref()?.bounds)));
    let parent = parent_layer.zip(of_children).map(|(layer, bounds)| (layer, Members::default(), bounds));
    let hlod = |(layer, members, bounds): (Arc<str>, Members, Bounds)| {
        Some(Arc::new(Setup {
            name: wpd_partition::hlod_name(&layer, key).into(),
            label: wpd_partition::hlod_label(&layer, key, settings),
            level: key.depth,
            min_visible_distance: key.grid(settings)?.loading_range,
            streams_in: wpd_partition::parent_cell(settings.layer(&layer)?, key, &bounds, settings),
            children: children.iter().map(|child| child.id(db)).collect(),
            layer,
            members,
            bounds,
        }))
    };
    layer_groups(db, cell).iter().cloned().chain(parent).filter_map(hlod).collect()
}

/// None once the HLOD stands for nothing.
#[salsa::tracked]
fn setup(db: &dyn Database, hlod: HlodInput) -> Option<Arc<Setup>> {
    WorldInput::get(db).log(db).note(|| Query::Setup(hlod.label(db).clone()));
    cell_setup(db, hlod.source(db)).iter().find(|setup| setup.name == *hlod.name(db)).cloned()
}

#[salsa::tracked]
pub(super) fn recipe(db: &dyn Database, hlod: HlodInput) -> RecipeState {
    WorldInput::get(db).log(db).note(|| Query::Recipe(hlod.label(db).clone()));
    let Some(setup) = setup(db, hlod) else { return RecipeState::Waiting };
    let layer = hlod.layer(db).layer(db);
    let builder = builder_of(layer);
    let mut blockers: BTreeSet<String> = WorldInput::get(db).broken_by(db).iter().cloned().collect();
    blockers.extend(setup.members.iter().filter_map(|member| member.path.broken_by()).map(ToString::to_string));

    let mut sources = BakeSources { own: Vec::with_capacity(setup.members.len()), inherited: Vec::new() };
    let mut needs = Needs::default();
    for (member, component, assets) in drawn_components(&setup.members, layer.kind) {
        blockers.extend(assets.iter().filter_map(|asset| asset.broken_by.clone()));
        let Some(source) = source_of(member, component, assets, &builder) else { continue };
        needs.landscape_options |= matches!(source.shape, SourceKind::Landscape(..));
        needs.distance |= matches!(&source.shape, SourceKind::Mesh(mesh) if !mesh.lods.is_empty());
        needs.batch_size |= component.options().force_instancing;
        sources.own.push(source);
    }
    if !blockers.is_empty() {
        return RecipeState::Blocked(blockers);
    }

    let of_actors = sources.own.len();
    for &child in hlod.source(db).hlods(db) {
        match baked(db, child) {
            Freshness::Pending => return RecipeState::Waiting,
            Freshness::Outdated(None) => {
                if let RecipeState::Blocked(paths) = recipe(db, child) {
                    blockers.extend(paths.iter().cloned());
                }
            }
            Freshness::Fresh(result) | Freshness::Outdated(Some(result))
                if result.simplified && !builder.simplifies() =>
            {
                sources.own.push(BakeSource::anonymous(SourceKind::Artifact(result.artifact), Vec::new()));
            }
            Freshness::Fresh(result) | Freshness::Outdated(Some(result)) => {
                sources.inherited.push(result.sources);
                needs.distance |= result.needs.distance;
                needs.batch_size |= result.needs.batch_size;
                needs.landscape_options |= result.needs.landscape_options;
            }
        }
    }
    if sources == BakeSources::default() && !blockers.is_empty() {
        return RecipeState::Blocked(blockers);
    }
    let heeds_distance = needs.distance || needs.landscape_options || builder.heeds_distance() || has_clusters(layer);
    let has_batches = needs.batch_size || matches!(builder, Builder::Instancing(_));
    let landscape_options = || landscape_options_of(layer, hlod.layer(db).next_landscape_error(db));
    let mut recipe = Recipe {
        builder,
        distance: if heeds_distance { setup.min_visible_distance } else { 0.0 },
        landscape: needs.landscape_options.then(landscape_options),
        max_batch_instances: if has_batches { layer.max_batch_instances } else { 0 },
        target: target_of(layer),
        clusters: has_clusters(layer),
        sources,
    };
    let digest = recipe.digest();
    let policy = layer.rebuild_policy.clone();
    let waiver = Digest::of(&(digest, &policy, setup.min_visible_distance));
    recipe.sources.own = recipe.sources.own.split_off(of_actors);
    recipe.sources.own.shrink_to_fit();
    let members = setup.members.clone();
    let ready = ReadyRecipe { without_actors: recipe, members, layer_type: layer.kind, digest, needs, policy, waiver };
    RecipeState::Ready(Arc::new(ready))
}

#[salsa::tracked]
pub(super) fn baked(db: &dyn Database, hlod: HlodInput) -> Freshness {
    WorldInput::get(db).log(db).note(|| Query::Baked(hlod.label(db).clone()));
    let slot = hlod.slot(db);
    let outdated = || Freshness::Outdated(slot.result.as_ref().map(|(_, result)| result.clone()));
    match (recipe(db, hlod), &slot.result) {
        (RecipeState::Blocked(_), _) => outdated(),
        (RecipeState::Ready(ready), _) if slot.failed == Some(ready.digest) => outdated(),
        (RecipeState::Ready(ready), Some((digest, result)))
            if !slot.forced && (*digest == ready.digest || slot.waiver == Some(ready.waiver)) =>
        {
            Freshness::Fresh(result.clone())
        }
        _ => Freshness::Pending,
    }
}
