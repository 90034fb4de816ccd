//! Takes results in, gives them to HLODs, and takes them away again.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use wpd_bake::{BakeError, Baked};
use wpd_base::{Blob, Digest, StoreError};
use wpd_cache::{FileStore, Index, Table};

use super::db::Slot;
use super::hierarchy::{HlodId, HlodSet, State};
use super::reasons::Reasons;
use super::requests::{BakeOutcome, Download, JobRequest, RedoneMemos};
use super::rows::{BakeResult, HlodRow, RecipeResult, ResultRow};
use super::state::Graph;
use crate::error::Result;
use crate::event::{Change, Event};
use crate::journal::Journal;
use crate::placement::FindActor;

/// Call it for a result that is no HLOD's any more.
fn note_last_use(recipe: Digest, index: &Index) -> Result<()> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as u64);
    Ok(index.put(Table::LastUses, &recipe.to_string(), &now)?)
}

fn forget_hlod(name: &str, HlodRow { label, level, .. }: HlodRow, journal: &mut Journal) -> Result<()> {
    journal.index.remove(Table::Hlods, name)?;
    journal.index.remove(Table::Reasons, name)?;
    journal.events.push(Event::Deleted { name: name.into(), label, level });
    Ok(())
}

impl Graph {
    /// Wants the HLODs fresh, and tries failed bakes again. Returns them with their descendants.
    pub(crate) fn demand(&mut self, selected: &HlodSet, force: bool) -> HlodSet {
        let demanded = self.hierarchy.with_descendants(selected);
        let both = self.wanted.0.as_ref().zip(demanded.0.as_ref());
        self.wanted = both.map_or_else(HlodSet::default, |(old, new)| HlodSet::of(old.union(new).copied()));
        let redone = force.then(RedoneMemos::default);
        for id in self.ids_of(|hlod| demanded.contains(hlod.id)) {
            self.reopen(id, redone.as_ref().filter(|_| selected.contains(id)));
        }
        demanded
    }

    /// Lets a failed bake be tried again. With `redone`, it bakes the HLOD even if it is fresh.
    fn reopen(&mut self, id: HlodId, redone: Option<&RedoneMemos>) {
        let Some(state) = self.hierarchy.hlod(id).map(|hlod| hlod.state) else { return };
        if state == State::Failed || (redone.is_some() && state != State::Blocked) {
            self.hlods[id.0].redone = redone.cloned();
            let result = self.slot(id).result.clone();
            self.set_slot(id, Slot { result, forced: redone.is_some(), ..Slot::default() });
        } else if state == State::Stale || self.slot(id).result.as_ref().is_some_and(|(_, it)| !self.accepts(it)) {
            self.mark(id);
        }
    }

    /// Without them, each wanted HLOD that a GPU has baked is baked again.
    pub(crate) fn take_gpu_results(&mut self, takes_them: bool) {
        if std::mem::replace(&mut self.takes_gpu_results, takes_them) && !takes_them {
            for id in self.ids_of(|hlod| hlod.last_result().is_some_and(|result| result.report.on_gpu)) {
                self.mark(id);
            }
        }
    }

    pub(super) fn accepts(&self, result: &BakeResult) -> bool {
        self.takes_gpu_results || !result.report.on_gpu
    }

    /// While it is held, nothing is baked, restored or deleted.
    pub(crate) fn hold(&mut self, is_held: bool) {
        self.is_held = is_held;
        for id in self.ids_of(|hlod| !is_held && hlod.state == State::Stale) {
            self.mark(id);
        }
    }

    /// Asks for an upload of each wanted HLOD that has been baked.
    pub(crate) fn request_uploads(&mut self) {
        let baked = self.hierarchy.hlods().filter(|hlod| hlod.is_baked() && self.wanted.contains(hlod.id));
        self.requests.extend(baked.filter_map(|hlod| Some(JobRequest::Upload(hlod.id, hlod.result.as_ref()?.0))));
    }

    /// Makes every HLOD stale that only its rebuild policy keeps.
    pub(crate) fn revoke_waivers(&mut self) {
        for id in self.ids_of(|hlod| hlod.is_kept) {
            self.set_slot(id, Slot { waiver: None, ..self.slot(id).clone() });
        }
    }

    /// It takes milliseconds in a cell of many actors, for which a bake's event then need not wait.
    pub(crate) fn find_reasons(&mut self, baking: &[HlodId], actors: &dyn FindActor, index: &Index) -> Result<()> {
        for hlod in baking.iter().filter_map(|&id| self.hierarchy.hlod(id)) {
            if let unknown @ None = &mut self.hlods[hlod.id.0].reasons {
                *unknown = Some(Box::new(Reasons::of(hlod, &self.hierarchy, actors, index)?));
            }
        }
        Ok(())
    }

    /// A result that is no longer wanted is stored all the same, in case the edit is made again.
    pub(crate) fn finish_bake(
        &mut self,
        BakeOutcome { job, baked, policy_fault, seconds }: BakeOutcome,
        is_wanted: bool,
        actors: &dyn FindActor,
        journal: &mut Journal,
    ) -> Result<()> {
        let id = job.priority.hlod;
        let ready = job.ready;

        if is_wanted {
            self.hlods[id.0].policy_fault = policy_fault.map(|cause| Box::new((ready.waiver, cause)));
        }
        match baked {
            Ok(Some(Baked { artifact, sources, report, references, analysis, measurement, clusters, .. })) => {
                let simplified = ready.builder().simplifies();
                let needs = ready.needs;
                let settings = ready.settings();
                let result = Arc::new(BakeResult { artifact, sources, simplified, needs, settings, report, seconds });
                let row = ResultRow { result, references, analysis: Some(analysis), measurement, clusters };
                if is_wanted {
                    row.put(ready.digest, &journal.index)?;
                    self.adopt(id, (ready.digest, row.result), false, actors, journal)?;
                } else {
                    self.store_if_absent(ready.digest, &row, journal)?;
                }
            }
            _ if !is_wanted => {}
            Ok(None) => self.keep(id, ready.waiver, actors, journal)?,
            Err(BakeError::Store(StoreError::Lost(blob))) if !self.recovery.lost.contains(&(id, blob)) => {
                self.recovery.lost.insert((id, blob));
                self.recovery.awaiting_sweep.insert(id);
            }
            Err(error) => {
                self.recovery.unstored.extend(matches!(error, BakeError::Store(StoreError::Io(_))).then_some(id));
                self.hlods[id.0].redone = None;
                self.hlods[id.0].failure = Some(Box::new(error));
                let result = self.slot(id).result.clone();
                self.set_slot(id, Slot { result, failed: Some(ready.digest), ..Slot::default() });
            }
        }
        // This comes last, since it drops the reasons that were found during the bake.
        self.mark(id);
        Ok(())
    }

    pub(crate) fn finish_download(&mut self, id: HlodId, found: Option<Download>, journal: &Journal) -> Result<()> {
        if let Some((recipe, row)) = found
            && self.store_if_absent(recipe, &row, journal)?
        {
            self.hlods[id.0].downloaded = Some(Box::new(recipe));
        }
        self.mark(id);
        Ok(())
    }

    /// Of a bake and a download, the later must not replace what the HLOD has taken.
    fn store_if_absent(&mut self, recipe: Digest, row: &ResultRow, journal: &Journal) -> Result<bool> {
        let known = self.cache.find_result(recipe, journal)?.filter(|(_, known)| self.accepts(known));
        let is_new = known.is_none() && self.cache.is_whole(row, &*journal.files);
        if is_new {
            row.put(recipe, &journal.index)?;
        }
        Ok(is_new)
    }

    fn keep(&mut self, id: HlodId, waiver: Digest, actors: &dyn FindActor, journal: &mut Journal) -> Result<()> {
        let Some(hlod) = self.hierarchy.hlod(id) else { return Ok(()) };
        let Some((recipe, _)) = hlod.result else { return Ok(()) };
        let row = HlodRow { label: hlod.label.clone(), level: hlod.level, recipe, waiver: Some(waiver) };
        journal.index.put(Table::Hlods, &hlod.name, &row)?;
        let reason = Change::summary(&Reasons::of(hlod, &self.hierarchy, actors, &journal.index)?.changes);
        journal.events.push(Event::Kept { name: hlod.name.to_string(), label: row.label, level: row.level, reason });
        self.set_slot(id, Slot { result: hlod.result.clone(), waiver: Some(waiver), ..Slot::default() });
        Ok(())
    }

    pub(super) fn adopt(
        &mut self,
        id: HlodId,
        (recipe, result): RecipeResult,
        cached: bool,
        actors: &dyn FindActor,
        journal: &mut Journal,
    ) -> Result<()> {
        let Some(hlod) = self.hierarchy.hlod(id) else { return Ok(()) };
        let reasons = match self.hlods[id.0].reasons.take() {
            Some(known) => *known,
            None => Reasons::of(hlod, &self.hierarchy, actors, &journal.index)?,
        };
        let row = HlodRow { label: hlod.label.clone(), level: hlod.level, recipe, waiver: None };
        journal.index.put(Table::Hlods, &hlod.name, &row)?;
        journal.index.put(Table::Reasons, &hlod.name, &reasons)?;
        if let Some((last, _)) = hlod.result {
            note_last_use(last, &journal.index)?;
        }
        let downloaded = self.hlods[id.0].downloaded.take().map(|recipe| *recipe);
        journal.events.push(Event::Built {
            name: hlod.name.to_string(),
            label: row.label,
            level: row.level,
            cached,
            shared: cached && downloaded == Some(recipe),
            reason: Change::summary(&reasons.changes),
            changes: reasons.changes,
            artifact: FileStore::path_in_world(&self.cache.folder, result.artifact),
            triangles: result.report.proxy.triangles,
            seconds: result.seconds,
        });
        self.hlods[id.0].redone = None;
        self.recovery.lost.retain(|&(hlod, _)| hlod != id);
        self.set_slot(id, Slot { result: Some((recipe, result)), ..Slot::default() });
        if let Some(hlod) = self.edit_hlod(id) {
            // A forced bake keeps its recipe, and may still give other bytes.
            hlod.appearance = None;
        }
        self.owes_idle = true;
        Ok(())
    }

    /// Makes those of the suspects stale whose files are indeed gone, and returns their names.
    pub(crate) fn drop_lost_results(&mut self, suspects: &[HlodId], journal: &Journal) -> Result<Vec<String>> {
        let mut lost = Vec::new();
        for &id in suspects {
            if let Some(hlod) = self.hierarchy.hlod(id)
                && let Some((recipe, _)) = hlod.result
                && self.cache.find_result(recipe, journal)?.is_none()
            {
                lost.push(hlod.name.to_string());
                self.set_slot(id, Slot { result: None, ..self.slot(id).clone() });
            }
        }
        Ok(lost)
    }

    /// The HLODs whose bakes have missed a file of the cache.
    pub(crate) fn awaiting_sweep(&self) -> Vec<HlodId> {
        self.recovery.awaiting_sweep.iter().copied().collect()
    }

    pub(crate) fn resume_after_sweep(&mut self, ids: &[HlodId]) {
        for &id in ids {
            self.recovery.awaiting_sweep.remove(&id);
            self.mark(id);
        }
    }

    pub(crate) fn needs_retry(&self) -> bool {
        !self.recovery.unstored.is_empty()
    }

    pub(crate) fn retry(&mut self) {
        for id in std::mem::take(&mut self.recovery.unstored) {
            self.reopen(id, None);
            if let Some(hlod) = self.edit_hlod(id) {
                hlod.appearance.take_if(|it| matches!(it.measurement, Some(Err(_))));
                self.mark(id);
            }
        }
    }

    pub(super) fn delete_orphans(&mut self, journal: &mut Journal) -> Result<()> {
        if !self.hierarchy.orphans.is_empty() {
            for (name, row) in std::mem::take(&mut Arc::make_mut(&mut self.hierarchy).orphans) {
                note_last_use(row.recipe, &journal.index)?;
                forget_hlod(&name, row, journal)?;
            }
        }
        Ok(())
    }

    /// Takes the HLODs' results away. Returns their names, and the blobs that may now be unused.
    pub(crate) fn delete(
        &mut self,
        selected: &HlodSet,
        journal: &mut Journal,
    ) -> Result<(Vec<String>, BTreeSet<Blob>)> {
        let orphans = &mut Arc::make_mut(&mut self.hierarchy).orphans;
        let mut rows = if selected.is_everything() { std::mem::take(orphans) } else { Default::default() };
        for hlod in self.hierarchy.hlods().filter(|hlod| selected.contains(hlod.id)) {
            rows.extend(journal.index.get(Table::Hlods, &hlod.name)?.map(|row| (hlod.name.clone(), row)));
        }
        for id in self.ids_of(|hlod| selected.contains(hlod.id)) {
            self.set_slot(id, Slot::default());
        }
        let names = rows.keys().map(|name| name.to_string()).collect();
        let mut blobs = BTreeSet::new();
        for (name, row) in rows {
            // Parents' records of their sources lead to these ones, so those stay.
            let stored = ResultRow::get(row.recipe, &journal.index)?;
            blobs.extend(stored.iter().flat_map(|it| it.blobs().filter(|&blob| blob != it.result.sources)));
            journal.index.remove(Table::Results, &row.recipe.to_string())?;
            forget_hlod(&name, row, journal)?;
        }
        Ok((names, blobs))
    }
}
