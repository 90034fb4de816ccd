//! The graph's state, and the smallest steps that change it.

use std::collections::BTreeSet;
use std::sync::Arc;

use hashbrown::HashTable;
use rustc_hash::{FxHashMap, FxHashSet};
use salsa::{DatabaseImpl, Setter};
use wpd_base::{Blob, Digest, Store};
use wpd_cache::{Index, Table};
use wpd_world::Settings;

use super::db::{CellInput, HlodInput, LayerInput, Slot, WorldInput};
use super::hierarchy::{Cell, CellId, Hierarchy, Hlod, HlodId, HlodSet};
use super::reasons::Reasons;
use super::requests::{JobRequest, RedoneMemos};
use super::rows::{BakeResult, RecipeResult, ResultRow};
use crate::error::Result;
use crate::journal::Journal;

/// What only the graph needs to know of an HLOD. What few have is boxed.
#[derive(Default)]
pub(super) struct HlodTracking {
    /// The number of the last save that reached it.
    pub(super) save: u64,
    pub(super) redone: Option<RedoneMemos>,
    pub(super) failure: Option<Box<wpd_bake::BakeError>>,
    /// It comes with the waiver of the recipe that it was about.
    pub(super) policy_fault: Option<Box<(Digest, String)>>,
    /// The result of this recipe has just come from the shared cache.
    pub(super) downloaded: Option<Box<Digest>>,
    /// They are found while it bakes, and hold until it is next marked.
    pub(super) reasons: Option<Box<Reasons>>,
}

/// No cell, layer or HLOD is ever removed, since salsa cannot delete an input. Each is used again if it returns.
#[derive(Default)]
pub(crate) struct Graph {
    pub(super) db: DatabaseImpl,
    pub(super) hierarchy: Arc<Hierarchy>,
    pub(super) layers: FxHashMap<Arc<str>, LayerInput>,
    pub(super) cells: Vec<CellInput>,
    /// It goes by their keys, which a map would hold a second time.
    pub(super) cells_by_key: HashTable<CellId>,
    /// These two are by [`HlodId`].
    pub(super) hlod_inputs: Vec<HlodInput>,
    pub(super) hlods: Vec<HlodTracking>,
    pub(super) hlods_by_name: FxHashMap<Arc<str>, HlodId>,
    /// These two are by depth, so that children come first.
    pub(super) dirty_cells: BTreeSet<(u32, CellId)>,
    pub(super) dirty_hlods: BTreeSet<(u32, HlodId)>,
    pub(super) stale: FxHashSet<HlodId>,
    /// Until some are wanted, nothing is baked, restored or deleted.
    pub(super) wanted: HlodSet,
    pub(super) is_held: bool,
    pub(super) requests: Vec<JobRequest>,
    pub(super) recovery: Recovery,
    pub(super) cache: CacheView,
    pub(super) allows_commands: bool,
    /// Whoever asks for the CPU may rely on its exact bytes.
    pub(super) takes_gpu_results: bool,
    /// It counts the changes of the world, so that later saves outrank earlier ones.
    pub(super) saves: u64,
    /// It rises with every change that an export could show.
    pub(super) content_revision: u64,
    pub(super) owes_idle: bool,
}

/// The bakes that failed for a fault of the cache.
#[derive(Default)]
pub(super) struct Recovery {
    /// These wait until the cache has been swept.
    pub(super) awaiting_sweep: BTreeSet<HlodId>,
    /// Each lost blob earns one sweep, so that one which cannot be made again ends in a failure.
    pub(super) lost: FxHashSet<(HlodId, Blob)>,
    /// These could not be written, which may pass.
    pub(super) unstored: BTreeSet<HlodId>,
}

#[derive(Default)]
pub(super) struct CacheView {
    /// It is from the world's root.
    pub(super) folder: String,
    /// These were found since the last review ended. Many artifacts share their files.
    pub(super) present: FxHashSet<Blob>,
    /// It has the results that were whole as the first update began, until that ends.
    pub(super) recalled: FxHashMap<Digest, Arc<BakeResult>>,
}

impl CacheView {
    pub(super) fn is_whole(&mut self, row: &ResultRow, files: &dyn Store) -> bool {
        for blob in row.blobs() {
            if !self.present.contains(&blob) && !files.contains(blob) {
                return false;
            }
            self.present.insert(blob);
        }
        true
    }

    /// None unless all its files are still there.
    pub(super) fn find_result(&mut self, recipe: Digest, journal: &Journal) -> Result<Option<RecipeResult>> {
        match self.recalled.get(&recipe) {
            Some(result) => Ok(Some((recipe, result.clone()))),
            None => self.read_result(recipe, &journal.index, &*journal.files),
        }
    }

    pub(super) fn read_result(
        &mut self,
        recipe: Digest,
        index: &Index,
        files: &dyn Store,
    ) -> Result<Option<RecipeResult>> {
        let row = ResultRow::get(recipe, index)?;
        Ok(row.filter(|row| self.is_whole(row, files)).map(|row| (recipe, row.result)))
    }
}

impl Graph {
    pub(crate) fn open(cache: &str, allows_commands: bool, journal: &Journal) -> Result<Self> {
        let mut hierarchy = Hierarchy::default();
        journal.index.for_each(Table::Hlods, |name, row| _ = hierarchy.orphans.insert(name.into(), row))?;
        let hierarchy = Arc::new(hierarchy);
        let cache = CacheView { folder: cache.into(), ..CacheView::default() };
        let graph = Self { hierarchy, wanted: HlodSet::of([]), cache, allows_commands, ..Self::default() };
        WorldInput::new(&graph.db, Settings::default(), None, journal.queries.clone());
        Ok(graph)
    }

    pub(crate) fn hierarchy(&self) -> &Arc<Hierarchy> {
        &self.hierarchy
    }

    pub(crate) fn take_requests(&mut self) -> Vec<JobRequest> {
        std::mem::take(&mut self.requests)
    }

    pub(crate) fn saves(&self) -> u64 {
        self.saves
    }

    /// What has changed so far counts as found when the world was opened.
    pub(crate) fn forget_saves(&mut self) {
        self.hlods.iter_mut().for_each(|hlod| hlod.save = 0);
    }

    pub(crate) fn wanted(&self) -> &HlodSet {
        &self.wanted
    }

    pub(crate) fn is_held(&self) -> bool {
        self.is_held
    }

    pub(crate) fn count_stale(&self, set: &HlodSet) -> usize {
        set.0.as_ref().map_or(self.stale.len(), |ids| ids.iter().filter(|id| self.stale.contains(id)).count())
    }

    /// None while nothing may be exported, since not all is wanted or the settings are broken.
    pub(crate) fn content_revision(&self) -> Option<u64> {
        let has_settings = WorldInput::get(&self.db).broken_by(&self.db).is_none();
        (has_settings && self.wanted.is_everything() && !self.is_held).then_some(self.content_revision)
    }

    /// Whether any HLOD has been stale, or has changed its state, since the last call.
    pub(crate) fn take_activity(&mut self) -> bool {
        std::mem::take(&mut self.owes_idle)
    }

    pub(super) fn edit_cell(&mut self, id: CellId) -> &mut Cell {
        Arc::make_mut(&mut Arc::make_mut(&mut self.hierarchy).cells[id.0])
    }

    /// None while it stands for nothing.
    pub(super) fn edit_hlod(&mut self, id: HlodId) -> Option<&mut Hlod> {
        Arc::make_mut(&mut self.hierarchy).hlods[id.0].as_mut().map(Arc::make_mut)
    }

    pub(super) fn ids_of(&self, is_wanted: impl Fn(&Hlod) -> bool) -> Vec<HlodId> {
        self.hierarchy.hlods().filter(|hlod| is_wanted(hlod)).map(|hlod| hlod.id).collect()
    }

    /// The next review looks at it again.
    pub(super) fn mark(&mut self, id: HlodId) {
        self.hlods[id.0].reasons = None;
        self.dirty_hlods.extend(self.hierarchy.hlod(id).map(|hlod| (hlod.level, id)));
    }

    pub(super) fn slot(&self, id: HlodId) -> &Slot {
        self.hlod_inputs[id.0].slot(&self.db)
    }

    pub(super) fn set_slot(&mut self, id: HlodId, slot: Slot) {
        if let Some(hlod) = self.edit_hlod(id) {
            hlod.result = slot.result.clone();
            hlod.is_forced = slot.forced;
        }
        self.hlod_inputs[id.0].set_slot(&mut self.db).to(slot);
        self.content_revision += 1;
        self.mark(id);
    }
}
