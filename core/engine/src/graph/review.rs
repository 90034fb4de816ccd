//! Finds each changed HLOD's state, appearance and problems, and asks for the jobs that it needs.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;
use serde_json::json;
use wpd_bake::{BakeError, Measurement};
use wpd_cache::Index;
use wpd_world::RebuildPolicy;

use super::db::Slot;
use super::hierarchy::{Appearance, Hlod, HlodId, Measured, ReadyRecipe, RecipeState, State};
use super::originals::digest_of_originals;
use super::queries::{Freshness, baked, recipe};
use super::reasons::Reasons;
use super::requests::{BakeJob, JobRequest, PolicyCheck, Priority};
use super::rows::{BakeResult, ResultRow};
use super::state::Graph;
use super::warnings::{own_problem, warnings_of};
use crate::builder::builder_of;
use crate::error::Result;
use crate::journal::Journal;
use crate::placement::FindActor;
use crate::problems::{Owner, Severity};

/// Where instancing drops something larger than this many pixels, the result is doubtful.
const MAX_TRUSTED_DROP_PIXELS: f64 = 3.0;

impl Graph {
    /// Children come before their parents, which they mark in turn.
    pub(crate) fn review(&mut self, actors: &dyn FindActor, journal: &mut Journal) -> Result<()> {
        let _span = tracing::info_span!("recipes").entered();
        while let Some((level, id)) = self.dirty_hlods.pop_first() {
            let recipe = recipe(&self.db, self.hlod_inputs[id.0]).clone();
            let Some(hlod) = self.edit_hlod(id) else { continue };
            hlod.recipe = recipe;
            let state = self.restore_or_request(id, actors, journal)?;
            self.dirty_hlods.remove(&(level, id));
            self.set_state(id, state);
            self.review_appearance(id, &journal.index)?;
            self.review_problems(id, journal)?;
        }
        self.cache.present = FxHashSet::default();
        if !self.wanted.is_empty() && !self.is_held {
            self.delete_orphans(journal)?;
        }
        Ok(())
    }

    fn restore_or_request(&mut self, id: HlodId, actors: &dyn FindActor, journal: &mut Journal) -> Result<State> {
        let may_start = self.wanted.contains(id) && !self.is_held && !self.recovery.awaiting_sweep.contains(&id);
        let slot = self.slot(id);
        let is_refused = slot.result.as_ref().is_some_and(|(_, result)| !self.accepts(result));
        if may_start && is_refused && !slot.forced && slot.failed.is_none() {
            self.set_slot(id, Slot { forced: true, ..slot.clone() });
        }
        let entry = &self.hlods[id.0];
        let state = match (baked(&self.db, self.hlod_inputs[id.0]), recipe(&self.db, self.hlod_inputs[id.0])) {
            (Freshness::Fresh(_), _) => State::Fresh,
            (Freshness::Outdated(_), RecipeState::Blocked(_)) => State::Blocked,
            (Freshness::Outdated(_), _) => State::Failed,
            (Freshness::Pending, RecipeState::Ready(ready)) if may_start => {
                let ready = ready.clone();
                let redone = entry.redone.clone().filter(|_| self.slot(id).forced);
                let stored = if redone.is_none() { self.cache.find_result(ready.digest, journal)? } else { None };
                let Some(stored) = stored.filter(|(_, result)| self.accepts(result)) else {
                    let hlod = self.hierarchy.hlod(id).expect("only an HLOD that stands for something has a recipe");
                    let chain = self.hierarchy.chain(hlod).filter(|_| entry.save == 0);
                    let lineage = Vec::from_iter(chain.map(|it| it.id)).into_iter().rev().collect();
                    let priority = Priority { save: Reverse(entry.save), lineage, level: hlod.level, hlod: id };
                    let policy = self.policy_check(hlod, &ready, actors, &journal.index)?;
                    let name = hlod.name.clone();
                    self.requests.push(JobRequest::Bake(BakeJob { name, priority, ready, redone, policy }));
                    return Ok(State::Stale);
                };
                self.adopt(id, stored, true, actors, journal)?;
                State::Fresh
            }
            (Freshness::Pending, _) => State::Stale,
        };
        self.requests.push(JobRequest::CancelBake(id));
        Ok(state)
    }

    /// None if the HLOD is to be baked whatever it looks like: a policy has no say over new settings, or a forced bake.
    fn policy_check(
        &self,
        hlod: &Hlod,
        ready: &ReadyRecipe,
        actors: &dyn FindActor,
        index: &Index,
    ) -> Result<Option<PolicyCheck>> {
        let has_say = |last: &BakeResult| ready.policy != RebuildPolicy::Hash && last.settings == ready.settings();
        let Some(last) = hlod.last_result().filter(|last| !hlod.is_forced && has_say(last)) else { return Ok(None) };
        Ok(match &ready.policy {
            &RebuildPolicy::ImageCompare(threshold) => {
                Some(PolicyCheck::Pictures { baked: last.sources, distance: hlod.min_visible_distance, threshold })
            }
            RebuildPolicy::Command(words) if self.allows_commands => {
                let changes = Reasons::of(hlod, &self.hierarchy, actors, index)?.changes;
                let question = json!({ "name": hlod.name, "label": hlod.label, "layer": hlod.layer, "level": hlod.level, "changes": changes });
                Some(PolicyCheck::Program { words: words.clone(), question: format!("{question}\n") })
            }
            RebuildPolicy::Hash | RebuildPolicy::Command(_) => None,
        })
    }

    fn set_state(&mut self, id: HlodId, state: State) {
        let Some(hlod) = self.edit_hlod(id) else { return };
        let before = std::mem::replace(&mut hlod.state, state);
        let baked_from = hlod.result.as_ref().map(|(recipe, _)| *recipe);
        hlod.is_kept = state == State::Fresh && hlod.ready_recipe().map(|ready| ready.digest) != baked_from;
        let upload = baked_from.filter(|_| hlod.is_baked()).map(|recipe| JobRequest::Upload(id, recipe));
        self.requests.extend(upload.filter(|_| self.wanted.contains(id)));
        self.owes_idle |= state == State::Stale || state != before;
        if state == State::Stale {
            self.stale.insert(id);
        } else {
            self.stale.remove(&id);
        }
        if let Some(parent) = self.hierarchy.hlod(id).and_then(|hlod| self.hierarchy.parent(hlod)).map(|it| it.id) {
            self.hlods[parent.0].save = self.hlods[parent.0].save.max(self.hlods[id.0].save);
            self.mark(parent);
        }
    }

    fn review_appearance(&mut self, id: HlodId, index: &Index) -> Result<()> {
        let Some(hlod) = self.hierarchy.hlod(id) else { return Ok(()) };
        let mut appearance = None;
        if let Some((recipe, result)) = hlod.result.as_ref().filter(|_| hlod.state == State::Fresh) {
            let distance = hlod.min_visible_distance;
            let originals = digest_of_originals(hlod, &self.hierarchy);
            let is_same =
                |it: &Appearance| it.recipe == *recipe && it.distance == distance && it.originals == originals;
            if hlod.appearance.as_ref().is_some_and(is_same) {
                return Ok(());
            }
            let is_exact = originals.is_none() && self.is_exact(hlod, result);
            let mut measurement = is_exact.then(|| Ok(Measurement::exact(distance)));
            let mut is_doubtful = false;
            if !is_exact && let Some(row) = ResultRow::get(*recipe, index)? {
                let pixel = distance / f64::from(wpd_bake::FOCAL_PIXELS);
                let drops_much =
                    result.report.culled > 0 && f64::from(result.report.error) > MAX_TRUSTED_DROP_PIXELS * pixel;
                is_doubtful = row.analysis.is_some_and(|it| it.is_doubtful) || (drops_much && !result.simplified);
                measurement = row.measurement.filter(|it| it.holds_for(distance, originals)).map(Ok);
            }
            appearance = Some(Appearance { recipe: *recipe, distance, originals, is_exact, is_doubtful, measurement });
        }
        self.requests.push(JobRequest::CancelMeasurement(id));
        if appearance.as_ref().is_some_and(|it| it.measurement.is_none()) {
            self.requests.push(JobRequest::Measure(id));
        }
        if let Some(hlod) = self.edit_hlod(id) {
            hlod.appearance = appearance;
        }
        Ok(())
    }

    fn is_exact(&self, hlod: &Hlod, result: &BakeResult) -> bool {
        let bakes_materials = builder_of(self.hierarchy.layer(hlod)).bakes_materials();
        let has_lods = result.needs.distance;
        let is_changed = result.simplified || bakes_materials || has_lods || result.needs.landscape_options;
        let is_exact = |child: &Hlod| child.appearance.as_ref().is_some_and(|it| it.is_exact);
        !is_changed && result.report.culled == 0 && self.hierarchy.children(hlod).all(is_exact)
    }

    pub(crate) fn finish_measurement(&mut self, id: HlodId, measured: Measured, journal: &mut Journal) -> Result<()> {
        let Some(appearance) = self.edit_hlod(id).and_then(|hlod| hlod.appearance.as_mut()) else { return Ok(()) };
        if let Ok(measurement) = &measured
            && let Some(row) = ResultRow::get(appearance.recipe, &journal.index)?
        {
            ResultRow { measurement: Some(measurement.clone()), ..row }.put(appearance.recipe, &journal.index)?;
        }
        let may_work_later = matches!(measured, Err(BakeError::Store(_)));
        appearance.measurement = Some(measured);
        self.recovery.unstored.extend(may_work_later.then_some(id));
        self.review_problems(id, journal)
    }

    fn review_problems(&self, id: HlodId, journal: &mut Journal) -> Result<()> {
        let Some(hlod) = self.hierarchy.hlod(id) else { return Ok(()) };
        let entry = &self.hlods[id.0];
        let mut problems = Vec::new();
        if let Some(error) = entry.failure.as_deref().filter(|_| hlod.state == State::Failed) {
            problems.push(own_problem(Severity::Error, hlod, &format!("the bake failed: {error}")));
        }
        if let Some((waiver, cause)) = entry.policy_fault.as_deref()
            && hlod.ready_recipe().is_some_and(|ready| ready.waiver == *waiver)
        {
            let text = format!("the rebuild policy gave no verdict: {cause}");
            problems.push(own_problem(Severity::Warning, hlod, &text));
        }
        problems.extend(warnings_of(hlod, self, &journal.index)?);
        journal.problems.set(Owner::Hlod(id.0), problems);
        Ok(())
    }
}
