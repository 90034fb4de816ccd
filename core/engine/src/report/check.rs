//! The verdict for CI: whether everything is fresh, readable and within its layer's budget. Bakes nothing.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use serde_json::Number;
use wpd_bake::BakeSources;
use wpd_base::CompactSort;

use super::meshes::{MeshStats, mesh_stats};
use super::stats::Figures;
use crate::advice::{self, Advice, Measure};
use crate::error::Result;
use crate::graph::{BakeResult, Hlod, State, sources_of};
use crate::problems::Problem;
use crate::snapshot::Snapshot;

const MAX_CULPRITS: usize = 5;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Check {
    pub passed: bool,
    /// These are labels. They include those that a rebuild would delete.
    pub stale: Vec<String>,
    pub blocked: Vec<String>,
    pub failed: Vec<String>,
    /// Those of layers with a budget for error, whose error is not known.
    pub unmeasured: Vec<String>,
    pub over_budget: Vec<Excess>,
    pub problems: Vec<Problem>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Excess {
    pub name: String,
    pub label: String,
    pub layer: String,
    pub measure: Limit,
    /// Whole numbers, but for the error.
    pub value: Number,
    pub limit: Number,
    /// The settings to change, all together.
    pub advice: Vec<Advice>,
    /// The meshes that take most of that measure in the proxy, or that lost most copies.
    pub meshes: Vec<MeshStats>,
    /// The actors beneath it whose sources have most of that measure.
    pub worst: Vec<Culprit>,
}

/// What a budget can limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    DrawCalls,
    Error,
    MeshBytes,
    TextureBytes,
    Triangles,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Culprit {
    pub guid: String,
    pub label: String,
    pub path: String,
    pub value: u64,
}

/// The few with the greatest values above 0.
fn largest<T>(mut items: Vec<T>, value: fn(&T) -> u64) -> Vec<T> {
    items.retain(|item| value(item) > 0);
    items.compact_sort_by_key(|item| Reverse(value(item)));
    items.truncate(MAX_CULPRITS);
    items
}

pub fn check(snapshot: &Snapshot) -> Result<Check> {
    let mut check = Check { problems: snapshot.problems(), ..Check::default() };
    for hlod in snapshot.hierarchy.sorted_hlods(|_| true) {
        match (hlod.state, hlod.last_result()) {
            (State::Fresh, Some(result)) => check_budget(snapshot, hlod, result, &mut check)?,
            (State::Blocked, _) => check.blocked.push(hlod.label.clone()),
            (State::Failed, _) => check.failed.push(hlod.label.clone()),
            _ => check.stale.push(hlod.label.clone()),
        }
    }
    check.stale.extend(snapshot.hierarchy.orphans.values().map(|row| row.label.clone()));
    let is_known = [&check.stale, &check.blocked, &check.failed, &check.unmeasured].iter().all(|it| it.is_empty());
    Ok(Check { passed: is_known && check.over_budget.is_empty() && !snapshot.has_errors(), ..check })
}

fn check_budget(snapshot: &Snapshot, hlod: &Hlod, result: &BakeResult, check: &mut Check) -> Result<()> {
    let layer = snapshot.hierarchy.layer(hlod);
    let cost = result.report.proxy;
    let figures = Figures::from(cost);
    let limits = [
        (Limit::Triangles, Measure::Triangles, layer.budget.triangles),
        (Limit::DrawCalls, Measure::DrawCalls, layer.budget.draw_calls),
        (Limit::TextureBytes, Measure::TextureBytes, layer.budget.texture_bytes),
        (Limit::MeshBytes, Measure::MeshBytes, layer.budget.mesh_bytes),
    ];
    let mut sizes: Vec<_> = limits.iter().filter_map(|&(kind, measure, limit)| Some((kind, measure, limit?))).collect();
    sizes.retain(|&(_, measure, limit)| figures.get(measure) > limit);
    let error = hlod.measurement().map(|measurement| measurement.error);
    check.unmeasured.extend((layer.budget.error.is_some() && error.is_none()).then(|| hlod.label.clone()));
    let error = error.zip(layer.budget.error).filter(|(error, limit)| error > limit);
    if sizes.is_empty() && error.is_none() {
        return Ok(());
    }

    let analysis = snapshot.result_row(hlod)?.and_then(|row| row.analysis).unwrap_or_default();
    let meshes = mesh_stats(hlod, &snapshot.hierarchy, &analysis);
    let excess = |measure, [value, limit]: [Number; 2], advice: Vec<Advice>, of_mesh: fn(&MeshStats) -> u64| Excess {
        name: hlod.name.to_string(),
        label: hlod.label.clone(),
        layer: hlod.layer.to_string(),
        measure,
        value,
        limit,
        advice,
        meshes: largest(meshes.clone(), of_mesh),
        worst: Vec::new(),
    };
    for (kind, measure, limit) in sizes {
        let advice = advice::for_size(measure, cost, limit, layer, result.needs.landscape_options);
        let of_mesh: fn(&MeshStats) -> u64 = match measure {
            Measure::Triangles | Measure::MeshBytes => |mesh| mesh.triangles,
            Measure::TextureBytes => |mesh| mesh.texels,
            Measure::DrawCalls => |_| 0,
        };
        let worst = largest(culprits(snapshot, hlod, measure), |culprit| culprit.value);
        let numbers = [figures.get(measure), limit].map(Number::from);
        check.over_budget.push(Excess { worst, ..excess(kind, numbers, advice, of_mesh) });
    }
    if let Some((error, limit)) = error {
        let mut advice = advice::for_error(error, limit, cost, &analysis, layer);
        advice.extend(advice.is_empty().then(|| advice::accepting(error)));
        let number = |value: f32| value.to_string().parse().unwrap_or(Number::from(1));
        check.over_budget.push(excess(Limit::Error, [error, limit].map(number), advice, |mesh| mesh.lost_parts));
    }
    Ok(())
}

fn culprits(snapshot: &Snapshot, top: &Hlod, measure: Measure) -> Vec<Culprit> {
    let hierarchy = &snapshot.hierarchy;
    let mut sources: Vec<_> =
        hierarchy.subtree(top).flat_map(|hlod| sources_of(&hlod.members, hierarchy.layer(hlod))).collect();
    sources.compact_sort_by_key(|(member, _)| member.actor.guid);
    let culprits = sources.chunk_by(|a, b| a.0.actor.guid == b.0.actor.guid).filter_map(|of_one| {
        let sources =
            BakeSources { own: of_one.iter().map(|(_, source)| source.clone()).collect(), inherited: Vec::new() };
        let cost = wpd_bake::cost_of(&sources, top.min_visible_distance, &snapshot.workers.library).ok()?;
        let member = of_one[0].0;
        let guid = member.actor.guid.to_string();
        let value = Figures::from(cost).get(measure);
        Some(Culprit { guid, label: member.label().into(), path: member.path().to_string(), value })
    });
    culprits.collect()
}
