//! Splits what is stale into workloads, bakes one, and checks that all have reached the shared cache.

mod balance;
mod estimate;
mod manifest;

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use wpd_bake::Source;
use wpd_base::Digest;

use crate::builder::{builder_of, heeded_settings};
use crate::db::{HlodId, Needs, Slot, settings};
use crate::queries::{RecipeState, Setup, drawn_components, recipe, source_of};
use crate::report::{State, in_order};
use crate::sharing::Direction;
use crate::{Demand, Engine, EngineError, Result, Selection};
use balance::{Node, balance};
use estimate::{Bake, Load, estimate};
pub use manifest::{Cause, FORMAT, Finalized, Manifest, Missing, Planned, Workload};

fn in_microseconds(seconds: f64) -> f64 {
    (seconds * 1e6).round() / 1e6
}

impl Engine {
    /// Starts to take what the shared cache has, and to give it what it lacks. It ends with the pending transfers.
    ///
    /// Unless the engine `goes_on` to other work, it bakes nothing. No rebuild policy has a say, as none has on a builder.
    pub fn exchange_with_shared(&mut self, goes_on: bool) -> Result<Demand> {
        self.only_restores = !goes_on;
        self.forget_transfers();
        for id in self.hlods.live().filter(|(_, hlod, _)| hlod.is_kept).map(|(id, ..)| id).collect::<Vec<_>>() {
            self.set_slot(id, Slot { waiver: None, ..self.hlods.get(id).input.slot(&self.db).clone() });
            self.hlods.mark(id);
        }
        self.demand(&Selection::default(), false)
    }

    pub fn plan_workloads(&self, builders: usize) -> Result<Manifest> {
        self.require_both_ways()?;
        let (all, mut loads) = (in_order(self.hlods.live().map(|(id, _, setup)| (id, &**setup))), FxHashMap::default());
        let (mut due, mut bakes, mut places) = (Vec::new(), Vec::new(), FxHashMap::<HlodId, usize>::default());
        for (id, setup) in all {
            let Some(layer) = settings(&self.db).layer(&setup.layer) else { continue };
            let (children, mut load) = (setup.children.iter().map(|child| child.id(&self.db)), Load::default());
            self.own_sources(setup).iter().for_each(|source| load.add_source(source, &self.library));
            children.clone().filter_map(|child| loads.remove(&child)).for_each(|child| load.add(&child));
            if !self.is_baked(id) || children.into_iter().any(|child| places.contains_key(&child)) {
                places.insert(id, due.len());
                due.push(setup);
                bakes.push(Bake { layer: &setup.layer, builder: builder_of(layer), load: load.clone() });
            }
            loads.insert(id, load);
        }
        let parent = |setup: &Setup| places.get(&self.parent_of(setup)?).copied();
        let costs = estimate(&bakes, builders).into_iter().map(in_microseconds);
        let nodes: Vec<Node> =
            due.iter().zip(costs).map(|(setup, cost)| Node { cost, parent: parent(setup) }).collect();
        let (stages, mut workloads) = (balance(&nodes, builders), Vec::new());
        for (stage, shares) in stages.iter().enumerate() {
            for (builder, share) in shares.iter().enumerate().filter(|(_, share)| !share.is_empty()) {
                let planned = |&node: &usize| Planned {
                    name: due[node].name.to_string(),
                    label: due[node].label.clone(),
                    cost: nodes[node].cost,
                };
                let hlods: Vec<Planned> = share.iter().map(planned).collect();
                let cost = in_microseconds(hlods.iter().map(|hlod| hlod.cost).sum());
                workloads.push(Workload { stage, builder, cost, sources: self.digest_of(&hlods), hlods });
            }
        }
        Ok(Manifest { format: FORMAT, builders, stages: stages.len(), workloads })
    }

    /// A descendant that the shared cache turns out to lack is baked too.
    pub fn demand_workload(&mut self, workload: &Workload) -> Result<Demand> {
        if self.digest_of(&workload.hlods) != workload.sources {
            let error = self.problems.errors().next().map(|error| format!(" ({}: {})", error.path, error.message));
            return Err(EngineError::Refused(format!(
                "the world{} or wpd is not the one that the manifest was planned with; run `wpd plan` again",
                error.unwrap_or_default()
            )));
        }
        let ids: BTreeSet<HlodId> = workload.hlods.iter().filter_map(|hlod| self.hlods.named(&hlod.name)).collect();
        self.demand_selected(Demand(Some(ids)), false)
    }

    pub fn require_uploads(&self) -> Result<()> {
        self.require_shared(Direction::Up)
    }

    pub fn finalize(&self, manifest: &Manifest) -> Result<Finalized> {
        self.require_both_ways()?;
        let (mut adopted, mut missing) = (0, Vec::new());
        for workload in &manifest.workloads {
            let has_changed = std::cell::LazyCell::new(|| self.digest_of(&workload.hlods) != workload.sources);
            for Planned { name, label, .. } in &workload.hlods {
                let cause = match self.hlods.named(name) {
                    Some(id) if self.is_baked(id) => None,
                    Some(id) if !*has_changed => Some(match recipe(&self.db, self.hlods.get(id).input) {
                        RecipeState::Waiting => Cause::Child,
                        _ => Cause::Absent,
                    }),
                    _ => Some(Cause::Changed),
                };
                adopted += usize::from(cause.is_none());
                let (stage, builder) = (Some(workload.stage), Some(workload.builder));
                missing.extend(cause.map(|cause| Missing {
                    name: name.clone(),
                    label: label.clone(),
                    stage,
                    builder,
                    cause,
                }));
            }
        }
        let planned: BTreeSet<&str> = manifest.workloads.iter().flat_map(|it| &it.hlods).map(|it| &*it.name).collect();
        let others = self.hlods.live().filter(|(id, _, setup)| !self.is_baked(*id) && !planned.contains(&*setup.name));
        for (_, setup) in in_order(others.map(|(id, _, setup)| (id, &**setup))) {
            let (name, label) = (setup.name.to_string(), setup.label.clone());
            missing.push(Missing { name, label, stage: None, builder: None, cause: Cause::Unplanned });
        }
        Ok(Finalized { complete: missing.is_empty(), adopted, missing, problems: self.problems() })
    }

    fn require_both_ways(&self) -> Result<()> {
        self.require_shared(Direction::Down).and_then(|()| self.require_uploads())
    }

    fn is_baked(&self, id: HlodId) -> bool {
        self.hlods.get(id).state == State::Fresh && !self.hlods.get(id).is_kept
    }

    fn own_sources(&self, setup: &Setup) -> Vec<Source> {
        let Some(layer) = settings(&self.db).layer(&setup.layer) else { return Vec::new() };
        let (drawn, builder) = (drawn_components(setup, layer.kind), builder_of(layer));
        drawn
            .filter_map(|(member, component, assets)| source_of(&self.db, member, component, assets, &builder))
            .collect()
    }

    fn digest_of(&self, hlods: &[Planned]) -> String {
        let digest = |hlod: &Planned| {
            let setup = self.hlods.get(self.hlods.named(&hlod.name)?).setup.as_ref()?;
            let needs = Needs { distance: true, landscape_options: true, batch_size: true };
            let heeded = heeded_settings(settings(&self.db).layer(&setup.layer)?, needs);
            Some(Digest::of(&(heeded, setup.min_visible_distance, self.own_sources(setup), setup.children.len())))
        };
        Digest::of(&(wpd_bake::VERSION, hlods.iter().map(digest).collect::<Vec<_>>())).to_string()
    }
}
