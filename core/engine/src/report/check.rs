//! The verdict for CI: whether everything is fresh, readable and within its layer's budget. Bakes nothing.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use wpd_bake::Sources;
use wpd_world::Budget;

use super::listings::in_order;
use super::{Figures, State};
use crate::builder::builder_of;
use crate::db::settings;
use crate::queries::{Setup, drawn_components, source_of};
use crate::{Engine, Problem};

const MAX_CULPRITS: usize = 5;

/// Each one's name, its limit and its figure.
type Measure = (&'static str, fn(&Budget) -> Option<u64>, fn(&Figures) -> u64);

const MEASURES: [Measure; 4] = [
    ("triangles", |budget| budget.triangles, |figures| figures.triangles),
    ("draw_calls", |budget| budget.draw_calls, |figures| figures.draw_calls),
    ("texture_bytes", |budget| budget.texture_bytes, |figures| figures.texture_bytes),
    ("mesh_bytes", |budget| budget.mesh_bytes, |figures| figures.mesh_bytes),
];

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Check {
    pub passed: bool,
    /// Labels. With those that a rebuild would delete.
    pub stale: Vec<String>,
    pub blocked: Vec<String>,
    pub failed: Vec<String>,
    pub over_budget: Vec<Excess>,
    pub problems: Vec<Problem>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Excess {
    pub name: String,
    pub label: String,
    pub measure: String,
    pub value: u64,
    pub limit: u64,
    /// The actors beneath it whose sources have most of that measure.
    pub worst: Vec<Culprit>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Culprit {
    pub guid: String,
    pub label: String,
    pub path: String,
    pub value: u64,
}

impl Engine {
    pub fn check(&self) -> Check {
        let mut check = Check { problems: self.problems(), ..Check::default() };
        for (id, setup) in in_order(self.hlods.live().map(|(id, _, setup)| (id, &**setup))) {
            let hlod = self.hlods.get(id);
            match (hlod.state, &hlod.input.slot(&self.db).result) {
                (State::Fresh, Some((_, product))) => {
                    check.over_budget.extend(self.excesses(setup, product.report.proxy.into()))
                }
                (State::Blocked, _) => check.blocked.push(setup.label.clone()),
                (State::Failed, _) => check.failed.push(setup.label.clone()),
                _ => check.stale.push(setup.label.clone()),
            }
        }
        check.stale.extend(self.hlods.left_over.values().map(|taken| taken.label.clone()));
        let is_fresh = [&check.stale, &check.blocked, &check.failed].iter().all(|labels| labels.is_empty());
        Check { passed: is_fresh && check.over_budget.is_empty() && !self.has_errors(), ..check }
    }

    fn excesses(&self, setup: &Setup, figures: Figures) -> Vec<Excess> {
        let budget = settings(&self.db).layer(&setup.layer).map(|layer| layer.budget).unwrap_or_default();
        let excess = |(measure, limit, value): Measure| {
            let limit = limit(&budget).filter(|&limit| value(&figures) > limit)?;
            let mut worst = self.culprits(setup, setup.min_visible_distance, value);
            worst.sort_by_key(|culprit| Reverse(culprit.value));
            worst.truncate(MAX_CULPRITS);
            let (name, label) = (setup.name.to_string(), setup.label.clone());
            Some(Excess { name, label, measure: measure.into(), value: value(&figures), limit, worst })
        };
        MEASURES.into_iter().filter_map(excess).collect()
    }

    fn culprits(&self, setup: &Setup, distance: f64, value: fn(&Figures) -> u64) -> Vec<Culprit> {
        let Some(layer) = settings(&self.db).layer(&setup.layer) else { return Vec::new() };
        let drawn: Vec<_> = drawn_components(setup, layer.kind).collect();
        let own = drawn.chunk_by(|a, b| a.0.actor.guid == b.0.actor.guid).filter_map(|components| {
            let own = components.iter().filter_map(|&(member, component, assets)| {
                source_of(&self.db, member, component, assets, &builder_of(layer))
            });
            let cost =
                wpd_bake::cost_of(&Sources { own: own.collect(), inherited: Vec::new() }, distance, &self.library)
                    .ok()?;
            let member = components[0].0;
            Some(Culprit {
                guid: member.actor.guid.to_string(),
                label: member.label().into(),
                path: member.path.to_string(),
                value: value(&cost.into()),
            })
        });
        let children = setup.children.iter().filter_map(|child| self.hlods.get(child.id(&self.db)).setup.as_deref());
        own.filter(|culprit| culprit.value > 0)
            .chain(children.flat_map(|child| self.culprits(child, distance, value)))
            .collect()
    }
}
