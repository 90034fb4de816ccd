//! The ledger of HLODs: reuses, creates and retires them as setup says, and sees each to a fresh result.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use salsa::Setter;
use serde::{Deserialize, Serialize};
use wpd_bake::BakeError;
use wpd_base::{Blob, Digest};
use wpd_cache::{Files, Table};
use wpd_world::{RebuildPolicy, SETTINGS_FILE};

use crate::cells::CellId;
use crate::db::{HlodId, HlodInput, Product, Slot, settings};
use crate::problems::Owner;
use crate::queries::{Outcome, RecipeState, Setup, baked, cell_setup, recipe};
use crate::reasons::{Fields, Reasons};
use crate::report::State;
use crate::scheduler::{FinishedBake, Forcing, Job, Rank};
use crate::sharing::Shared;
use crate::{Change, Engine, Event, Problem, Result, Severity};

pub(crate) struct Hlod {
    pub(crate) input: HlodInput,
    /// None while it stands for nothing. It is kept, since salsa cannot delete an input.
    pub(crate) setup: Option<Arc<Setup>>,
    /// Never `Building`; the scheduler knows that.
    pub(crate) state: State,
    /// The number of the last save that reached it.
    pub(crate) save: u64,
    pub(crate) shared: Shared,
    forcing: Option<Forcing>,
    failure: Option<String>,
    /// The failure was the cache's, so it may pass.
    pub(crate) could_not_store: bool,
    /// With the waiver of the order that it was about.
    policy_fault: Option<(Digest, String)>,
    /// It is fresh only by its rebuild policy.
    pub(crate) is_kept: bool,
}

/// A row of the index: the recipe that an HLOD last took.
#[derive(Serialize, Deserialize)]
pub(crate) struct Taken {
    pub(crate) label: String,
    pub(crate) level: u32,
    pub(crate) recipe: Digest,
    waiver: Option<Digest>,
}

/// A row of the index: what a recipe baked into.
#[derive(Serialize, Deserialize)]
pub(crate) struct Stored {
    pub(crate) product: Arc<Product>,
    references: Vec<Blob>,
}

impl Stored {
    pub(crate) fn blobs(&self) -> impl Iterator<Item = Blob> {
        self.references.iter().copied().chain([self.product.artifact, self.product.sources])
    }
}

#[derive(Default)]
pub(crate) struct Hlods {
    all: Vec<Hlod>,
    by_name: FxHashMap<Arc<str>, HlodId>,
    /// HLODs of the index that setup has not, or no longer, asked for.
    pub(crate) left_over: BTreeMap<Arc<str>, Taken>,
    /// With their level, so that children come first.
    dirty: BTreeSet<(u32, HlodId)>,
    pub(crate) stale: FxHashSet<HlodId>,
    /// Files that were found in this pass; many artifacts share theirs.
    present: FxHashSet<Blob>,
}

impl Hlods {
    pub(crate) fn get(&self, id: HlodId) -> &Hlod {
        &self.all[id.0]
    }

    pub(crate) fn get_mut(&mut self, id: HlodId) -> &mut Hlod {
        &mut self.all[id.0]
    }

    pub(crate) fn named(&self, name: &str) -> Option<HlodId> {
        self.by_name.get(name).copied().filter(|&id| self.get(id).setup.is_some())
    }

    pub(crate) fn live(&self) -> impl Iterator<Item = (HlodId, &Hlod, &Arc<Setup>)> {
        self.all.iter().enumerate().filter_map(|(id, hlod)| Some((HlodId(id), hlod, hlod.setup.as_ref()?)))
    }

    pub(crate) fn mark(&mut self, id: HlodId) {
        self.dirty.extend(self.all[id.0].setup.as_ref().map(|setup| (setup.level, id)));
    }
}

impl Engine {
    /// Asks each dirty cell, level by level, which HLODs stand for it.
    pub(crate) fn run_setup(&mut self) -> Result<()> {
        let _span = tracing::info_span!("setup").entered();
        loop {
            let cells = self.cells.take_dirty(&mut self.db);
            if cells.is_empty() {
                return Ok(());
            }
            self.exports.is_due = true;
            cells.into_iter().try_for_each(|cell| self.set_up_cell(cell))?;
        }
    }

    fn set_up_cell(&mut self, cell: CellId) -> Result<()> {
        let source = self.cells.get(cell).input;
        let mut stand_ins = Vec::new();
        for setup in cell_setup(&self.db, source).clone() {
            let known = self.hlods.by_name.get(&setup.name).copied();
            let id = known.unwrap_or(HlodId(self.hlods.all.len()));
            if known.is_none_or(|id| self.hlods.get(id).setup.is_none()) {
                let taken = self.hlods.left_over.remove(&setup.name);
                let result = taken.as_ref().map(|taken| self.find_result(taken.recipe)).transpose()?.flatten();
                let slot = Slot { result, waiver: taken.and_then(|taken| taken.waiver), ..Slot::default() };
                if known.is_some() {
                    self.set_slot(id, slot);
                } else {
                    let input = HlodInput::new(&self.db, id, source, setup.layer.clone(), slot);
                    self.hlods.all.push(Hlod {
                        input,
                        setup: None,
                        state: State::Stale,
                        save: 0,
                        shared: Shared::default(),
                        forcing: None,
                        failure: None,
                        could_not_store: false,
                        policy_fault: None,
                        is_kept: false,
                    });
                    self.hlods.by_name.insert(setup.name.clone(), id);
                }
            }
            let hlod = &mut self.hlods.all[id.0];
            let old = hlod.setup.replace(setup.clone());
            hlod.save = self.saves;
            let from = old.as_ref().map(|old| &old.streams_in);
            self.cells.place_hlod(&setup.name, hlod.input, from, Some(&setup.streams_in), &self.db);
            self.hlods.mark(id);
            stand_ins.push(id);
        }
        let before = std::mem::replace(&mut self.cells.get_mut(cell).stand_ins, stand_ins.clone());
        before.into_iter().filter(|id| !stand_ins.contains(id)).try_for_each(|id| self.retire(id))
    }

    fn retire(&mut self, id: HlodId) -> Result<()> {
        let hlod = &mut self.hlods.all[id.0];
        let Some(setup) = hlod.setup.take() else { return Ok(()) };
        (hlod.forcing, hlod.failure, hlod.policy_fault) = (None, None, None);
        self.cells.place_hlod(&setup.name, hlod.input, Some(&setup.streams_in), None, &self.db);
        self.hlods
            .left_over
            .extend(self.index.get(Table::Hlods, &setup.name)?.map(|taken| (setup.name.clone(), taken)));
        self.hlods.stale.remove(&id);
        self.scheduler.cancel(id);
        self.problems.set(Owner::Hlod(id), Vec::new());
        self.owes_idle = true;
        Ok(())
    }

    /// Finds each dirty HLOD's state, and restores or queues those that are stale and wanted.
    pub(crate) fn review_hlods(&mut self) -> Result<()> {
        let _span = tracing::info_span!("recipes").entered();
        while let Some((_, id)) = self.hlods.dirty.pop_first() {
            let Some(setup) = self.hlods.get(id).setup.clone() else { continue };
            let state = self.review(id, &setup)?;
            let hlod = &mut self.hlods.all[id.0];
            self.owes_idle |= state == State::Stale || state != hlod.state;
            hlod.state = state;
            let baked_from = hlod.input.slot(&self.db).result.as_ref().map(|(digest, _)| *digest);
            hlod.is_kept = state == State::Fresh
                && matches!(recipe(&self.db, hlod.input), RecipeState::Ready(order) if Some(order.digest) != baked_from);
            let problems = self.problems_of(self.hlods.get(id), &setup);
            self.problems.set(Owner::Hlod(id), problems);
            if state == State::Stale {
                self.hlods.stale.insert(id);
            } else {
                self.hlods.stale.remove(&id);
                self.scheduler.cancel(id);
            }
            if state == State::Fresh && !self.hlods.get(id).is_kept {
                self.publish(id)?;
            }
            if let Some(parent) = self.parent_of(&setup) {
                self.hlods.all[parent.0].save = self.hlods.get(parent).save.max(self.hlods.get(id).save);
                self.hlods.mark(parent);
            }
        }
        self.hlods.present = FxHashSet::default();
        Ok(())
    }

    /// Those about a whole layer are the same for each of its HLODs, and so are shown once.
    fn problems_of(&self, hlod: &Hlod, setup: &Setup) -> Vec<Problem> {
        let own = |severity, text: &String| Problem::new(severity, SETTINGS_FILE, format!("{}: {text}", setup.label));
        let product = hlod.input.slot(&self.db).result.as_ref().filter(|_| hlod.state == State::Fresh);
        let is_current = |waiver: Digest| matches!(recipe(&self.db, hlod.input), RecipeState::Ready(order) if order.waiver == waiver);
        let policy_fault = hlod.policy_fault.iter().filter(|(waiver, _)| is_current(*waiver)).map(|(_, fault)| fault);
        let warnings = product.iter().flat_map(|(_, product)| &product.report.warnings).chain(policy_fault);
        let failure =
            hlod.failure.iter().filter(|_| hlod.state == State::Failed).map(|text| own(Severity::Error, text));
        let mut problems: Vec<Problem> = failure.chain(warnings.map(|text| own(Severity::Warning, text))).collect();
        let (name, settings) = (&setup.layer, settings(&self.db));
        let Some(layer) = settings.layer(name) else { return problems };
        let mut warn = |message: String| problems.push(Problem::new(Severity::Warning, SETTINGS_FILE, message));
        let source = hlod.input.source(&self.db).key(&self.db).grid(settings);
        if let Some(source) = source.filter(|source| layer.grid.loading_range <= source.loading_range) {
            let (range, theirs) = (layer.grid.loading_range, source.loading_range);
            warn(format!(
                "the HLODs of `{name}` are never seen: its loading range, {range} m, is no longer than the {theirs} m of `{}`",
                source.name
            ));
        }
        if layer.spatially_loaded && setup.streams_in.square.is_none() {
            warn(format!(
                "{} lies across an axis of its layer's grid, so it never unloads and has no parent",
                setup.label
            ));
        }
        if matches!(layer.rebuild_policy, RebuildPolicy::Command(_)) && !self.allow_commands {
            warn(format!(
                "the `rebuild_command` of `{name}` is not run, and every change bakes; if you trust it, start wpd (its daemon, if one runs) with --allow-commands"
            ));
        }
        problems
    }

    fn review(&mut self, id: HlodId, setup: &Setup) -> Result<State> {
        let input = self.hlods.get(id).input;
        let order = match (baked(&self.db, input), recipe(&self.db, input)) {
            (Outcome::Fresh(_), _) => return Ok(State::Fresh),
            (Outcome::Kept(_), RecipeState::Blocked(_)) => return Ok(State::Blocked),
            (Outcome::Kept(_), _) => return Ok(State::Failed),
            (Outcome::Pending, RecipeState::Ready(order)) if self.wanted.includes(id) && !self.is_held => order.clone(),
            (Outcome::Pending, _) => {
                self.scheduler.cancel(id);
                return Ok(State::Stale);
            }
        };
        let Hlod { save, forcing, .. } = self.hlods.get(id);
        let (rank, forcing) = (Rank { save: Reverse(*save), level: setup.level, hlod: id }, forcing.clone());
        if let Some((digest, product)) =
            forcing.is_none().then(|| self.find_result(order.digest)).transpose()?.flatten()
        {
            self.adopt(id, digest, product, true)?;
            return Ok(State::Fresh);
        }
        if forcing.is_none() && self.awaits_lookup(id, order.digest) {
            return Ok(State::Stale);
        }
        let gate = if forcing.is_none() { self.gate(id, setup, &order)? } else { None };
        self.scheduler.submit(rank, Job { order, forcing, gate });
        Ok(State::Stale)
    }

    pub(crate) fn parent_of(&self, setup: &Setup) -> Option<HlodId> {
        self.cells.find(&setup.streams_in)?.stand_ins.first().copied()
    }

    /// A late result is stored all the same, in case the edit is made again.
    pub(crate) fn take_in(&mut self, finished: FinishedBake) -> Result<()> {
        let is_wanted = self.scheduler.retire(&finished);
        let FinishedBake { hlod: id, job: Job { order, .. }, result, policy_fault, seconds, backend, .. } = finished;
        if is_wanted {
            self.hlods.all[id.0].policy_fault =
                policy_fault.map(|cause| (order.waiver, format!("the rebuild policy gave no verdict: {cause}")));
        }
        if let Some(backend) = backend.filter(|backend| self.backend_in_use.as_ref() != Some(backend)) {
            self.events.push(Event::Backend(backend.clone()));
            self.backend_in_use = Some(backend);
        }
        match result {
            Ok(None) if is_wanted => self.keep(id, order.waiver)?,
            Ok(Some(baked)) => {
                let product = Arc::new(Product {
                    artifact: baked.artifact,
                    sources: baked.sources,
                    simplified: order.recipe.builder.simplifies(),
                    needs: order.needs,
                    settings: order.settings(),
                    report: baked.report,
                    seconds,
                });
                let stored = Stored { product: product.clone(), references: baked.references };
                // One that a download has beaten must not replace what the HLOD has taken.
                if is_wanted || self.find_result(order.digest)?.is_none() {
                    self.index.put(Table::Results, &order.digest.to_string(), &stored)?;
                }
                if is_wanted {
                    self.adopt(id, order.digest, product, false)?;
                }
            }
            Ok(None) => {}
            Err(_) if !is_wanted => {}
            Err(BakeError::Store(wpd_base::StoreError::Lost(blob))) if self.missed.insert((id, blob)) => {
                drop(self.recover()?)
            }
            Err(error) => {
                let hlod = &mut self.hlods.all[id.0];
                hlod.could_not_store = matches!(error, BakeError::Store(wpd_base::StoreError::Io(_)));
                self.could_not_store |= hlod.could_not_store;
                (hlod.forcing, hlod.failure) = (None, Some(format!("the bake failed: {error}")));
                let result = hlod.input.slot(&self.db).result.clone();
                self.set_slot(id, Slot { result, failed: Some(order.digest), ..Slot::default() });
            }
        }
        self.hlods.mark(id);
        Ok(())
    }

    fn keep(&mut self, id: HlodId, waiver: Digest) -> Result<()> {
        let (hlod, waiver) = (self.hlods.get(id), Some(waiver));
        let (Some(setup), Some(result)) = (hlod.setup.clone(), hlod.input.slot(&self.db).result.clone()) else {
            return Ok(());
        };
        let (name, label, level) = (setup.name.to_string(), setup.label.clone(), setup.level);
        self.index.put(Table::Hlods, &name, &Taken { label: label.clone(), level, recipe: result.0, waiver })?;
        self.events.push(Event::Kept {
            name,
            label,
            level,
            reason: Change::summary(&self.reasons(id, &setup)?.changes),
        });
        self.set_slot(id, Slot { result: Some(result), waiver, ..Slot::default() });
        Ok(())
    }

    fn adopt(&mut self, id: HlodId, recipe: Digest, product: Arc<Product>, cached: bool) -> Result<()> {
        let Some(setup) = self.hlods.get(id).setup.clone() else { return Ok(()) };
        let reasons = self.reasons(id, &setup)?;
        let (name, label, level) = (setup.name.to_string(), setup.label.clone(), setup.level);
        self.index.put(Table::Hlods, &name, &Taken { label: label.clone(), level, recipe, waiver: None })?;
        self.index.put(Table::Reasons, &name, &reasons)?;
        if let Some((last, _)) = self.hlods.get(id).input.slot(&self.db).result {
            self.note_last_use(last)?;
        }
        self.events.push(Event::Built {
            name,
            label,
            level,
            cached,
            shared: cached && self.hlods.all[id.0].shared.downloaded.take() == Some(recipe),
            reason: Change::summary(&reasons.changes),
            changes: reasons.changes,
            artifact: Files::path_in_world(&self.world.cache, product.artifact),
            triangles: product.report.proxy.triangles,
            seconds: product.seconds,
        });
        self.hlods.all[id.0].forcing = None;
        self.missed.retain(|&(hlod, _)| hlod != id);
        self.hlods.all[id.0].shared.end_lookup();
        self.set_slot(id, Slot { result: Some((recipe, product)), ..Slot::default() });
        self.owes_idle = true;
        Ok(())
    }

    /// Today's fields, and how they differ from those of the HLOD's last result.
    pub(crate) fn reasons(&self, id: HlodId, setup: &Setup) -> Result<Reasons> {
        let old: Option<Reasons> = self.index.get(Table::Reasons, &setup.name)?;
        let fields = Fields::of(&self.db, self.hlods.get(id).input, setup, &self.assets);
        let mut changes = fields.changes_since(old.as_ref().map(|old| &old.fields), setup, &self.assets, &self.cells);
        if self.hlods.get(id).forcing.is_some() {
            changes.retain(|change| change.field != "artifact");
            changes.insert(0, Change::new("forced", ""));
        }
        Ok(Reasons { fields, changes })
    }

    /// Lets a failed bake be tried again; with `forcing`, bakes the HLOD even if it is fresh.
    pub(crate) fn reopen(&mut self, id: HlodId, forcing: Option<&Forcing>) {
        let hlod = &mut self.hlods.all[id.0];
        if hlod.state == State::Failed || (forcing.is_some() && hlod.state != State::Blocked) {
            hlod.forcing = forcing.cloned();
            let result = hlod.input.slot(&self.db).result.clone();
            self.set_slot(id, Slot { result, forced: forcing.is_some(), ..Slot::default() });
            self.hlods.mark(id);
        }
    }

    /// Makes every HLOD whose files are gone stale, and returns their names.
    pub(crate) fn drop_lost_results(&mut self) -> Result<Vec<String>> {
        self.hlods.present.clear();
        let with_results =
            self.hlods.live().map(|(id, hlod, setup)| (id, setup.name.to_string(), hlod.input.slot(&self.db).clone()));
        let mut lost = Vec::new();
        for (id, name, slot) in with_results.collect::<Vec<_>>() {
            if let Some((digest, _)) = slot.result
                && self.find_result(digest)?.is_none()
            {
                self.set_slot(id, Slot { result: None, ..slot });
                self.hlods.mark(id);
                lost.push(name);
            }
        }
        Ok(lost)
    }

    pub(crate) fn delete_left_over(&mut self) -> Result<()> {
        for (name, Taken { label, level, recipe, .. }) in std::mem::take(&mut self.hlods.left_over) {
            self.note_last_use(recipe)?;
            self.index.remove(Table::Hlods, &name)?;
            self.index.remove(Table::Reasons, &name)?;
            self.events.push(Event::Deleted { name: name.to_string(), label, level });
        }
        Ok(())
    }

    /// Only if all its files are still there.
    pub(crate) fn find_result(&mut self, recipe: Digest) -> Result<Option<(Digest, Arc<Product>)>> {
        let Some(stored) = self.index.get::<Stored>(Table::Results, &recipe.to_string())? else { return Ok(None) };
        let (present, store) = (&mut self.hlods.present, &self.library.store);
        let is_whole =
            stored.blobs().all(|blob| present.contains(&blob) || (store.contains(blob) && present.insert(blob)));
        Ok(is_whole.then_some((recipe, stored.product)))
    }

    pub(crate) fn set_slot(&mut self, id: HlodId, slot: Slot) {
        self.hlods.get(id).input.set_slot(&mut self.db).to(slot);
        self.exports.is_due = true;
    }
}
