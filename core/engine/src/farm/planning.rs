//! The steps of a farm build, each a function of a snapshot.

use rustc_hash::{FxHashMap, FxHashSet};
use wpd_base::Digest;

use super::balance::{BakeNode, balance};
use super::estimate::{Bake, DrawLoad, estimate};
use super::inputs::{digest_of_hlod, own_sources};
use super::manifest::{BuildManifest, FORMAT, Finalized, Missing, MissingCause, Planned, Workload};
use super::world_part::publish_parts;
use crate::builder::builder_of;
use crate::error::{Result, refused};
use crate::graph::{Hlod, HlodId, HlodSet, RecipeState};
use crate::snapshot::Snapshot;

fn in_microseconds(seconds: f64) -> f64 {
    (seconds * 1e6).round() / 1e6
}

/// The snapshot must have all that the shared cache does.
pub fn plan(snapshot: &Snapshot, builders: usize) -> Result<BuildManifest> {
    let hierarchy = &snapshot.hierarchy;
    let mut loads = FxHashMap::default();
    let mut due: Vec<&Hlod> = Vec::new();
    let mut bakes = Vec::new();
    let mut places = FxHashMap::<HlodId, usize>::default();
    for hlod in hierarchy.sorted_hlods(|_| true) {
        let mut load = DrawLoad::default();
        own_sources(snapshot, hlod).iter().for_each(|source| load.add_source(source, &snapshot.workers.library));
        for child in &hlod.children {
            load.add(&loads.remove(child).unwrap_or_default());
        }
        if !hlod.is_baked() || hlod.children.iter().any(|child| places.contains_key(child)) {
            places.insert(hlod.id, due.len());
            due.push(hlod);
            bakes.push(Bake { layer: &hlod.layer, builder: builder_of(hierarchy.layer(hlod)), load: load.clone() });
        }
        loads.insert(hlod.id, load);
    }
    let parent = |hlod: &Hlod| places.get(&hierarchy.parent(hlod)?.id).copied();
    let costs = estimate(&bakes, builders).into_iter().map(in_microseconds);
    let nodes: Vec<BakeNode> =
        due.iter().zip(costs).map(|(hlod, cost)| BakeNode { cost, parent: parent(hlod) }).collect();
    let stages = balance(&nodes, builders);
    let mut workloads = Vec::new();
    for (stage, shares) in stages.iter().enumerate() {
        for (builder, share) in shares.iter().enumerate().filter(|(_, share)| !share.is_empty()) {
            let planned = |hlod: &Hlod, cost| Planned { name: hlod.name.to_string(), label: hlod.label.clone(), cost };
            let hlods: Vec<Planned> = share.iter().map(|&node| planned(due[node], nodes[node].cost)).collect();
            let cost = in_microseconds(hlods.iter().map(|hlod| hlod.cost).sum());
            workloads.push(Workload { stage, builder, cost, sources: digest_of(snapshot, &hlods), part: None, hlods });
        }
    }
    let mut manifest = BuildManifest { format: FORMAT, builders, stages: stages.len(), workloads };
    publish_parts(snapshot, &mut manifest)?;
    Ok(manifest)
}

/// It fails unless the world is the one that was planned.
pub fn select_workload(snapshot: &Snapshot, workload: &Workload) -> Result<HlodSet> {
    if digest_of(snapshot, &workload.hlods) != workload.sources {
        let error = snapshot.problems.errors().next().map(|error| format!(" ({}: {})", error.path, error.message));
        let error = error.unwrap_or_default();
        return Err(refused(format!(
            "the world{error} or wpd is not the one that the manifest was planned with; run `wpd plan` again"
        )));
    }
    Ok(HlodSet::of(workload.hlods.iter().filter_map(|planned| Some(snapshot.hlod_named(&planned.name)?.id))))
}

pub fn finalize(snapshot: &Snapshot, manifest: &BuildManifest) -> Finalized {
    let mut adopted = 0;
    let mut missing = Vec::new();
    for workload in &manifest.workloads {
        let has_changed = std::cell::LazyCell::new(|| digest_of(snapshot, &workload.hlods) != workload.sources);
        let stage = Some(workload.stage);
        let builder = Some(workload.builder);
        for Planned { name, label, .. } in &workload.hlods {
            let cause = match snapshot.hlod_named(name) {
                Some(hlod) if hlod.is_baked() => {
                    adopted += 1;
                    continue;
                }
                Some(hlod) if !*has_changed && hlod.recipe == RecipeState::Waiting => MissingCause::Child,
                Some(_) if !*has_changed => MissingCause::Absent,
                _ => MissingCause::Changed,
            };
            missing.push(Missing { name: name.clone(), label: label.clone(), stage, builder, cause });
        }
    }
    let planned: FxHashSet<&str> = manifest.workloads.iter().flat_map(|it| &it.hlods).map(|it| &*it.name).collect();
    for hlod in snapshot.hierarchy.sorted_hlods(|hlod| !hlod.is_baked() && !planned.contains(&*hlod.name)) {
        let cause = MissingCause::Unplanned;
        let name = hlod.name.to_string();
        missing.push(Missing { name, label: hlod.label.clone(), stage: None, builder: None, cause });
    }
    Finalized { complete: missing.is_empty(), adopted, missing, problems: snapshot.problems() }
}

fn digest_of(snapshot: &Snapshot, hlods: &[Planned]) -> String {
    let digest = |planned: &Planned| Some(digest_of_hlod(snapshot, snapshot.hlod_named(&planned.name)?));
    Digest::of(&(wpd_bake::VERSION, hlods.iter().map(digest).collect::<Vec<_>>())).to_string()
}
