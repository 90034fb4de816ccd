//! What a start does for every HLOD at once, and so on all cores.

use salsa::DatabaseImpl;
use wpd_base::{Digest, parallel};
use wpd_cache::Index;

use super::hierarchy::CellId;
use super::queries::{cell_setup, recipe};
use super::rows::RecipeResult;
use super::state::{CacheView, Graph};
use crate::error::Result;
use crate::journal::Journal;

/// Fewer HLODs are not worth another thread.
const MIN_TASK: usize = 512;

impl Graph {
    /// Finds the results that the index's HLODs last had. They go by key, so that each page of the index is read once.
    pub(super) fn recall_results(&mut self, journal: &Journal) -> Result<()> {
        let mut recipes: Vec<Digest> = self.hierarchy.orphans.values().map(|row| row.recipe).collect();
        if recipes.len() < MIN_TASK {
            return Ok(());
        }
        recipes.sort_unstable();
        let tasks = recipes.chunks(recipes.len().div_ceil(rayon::current_num_threads()).max(MIN_TASK));
        let tasks = tasks.map(|recipes| Ok((recipes, journal.index.reader()?))).collect::<Result<Vec<_>>>()?;
        let files = &*journal.files;
        let find = |(recipes, index): (&[Digest], Index)| -> Result<Vec<RecipeResult>> {
            let mut cache = CacheView::default();
            recipes.iter().filter_map(|&recipe| cache.read_result(recipe, &index, files).transpose()).collect()
        };
        let found = parallel::map(tasks, 1, find).into_iter().collect::<Result<Vec<_>>>()?;
        self.cache.recalled = found.into_iter().flatten().collect();
        Ok(())
    }

    /// Setting the cells up then finds their HLODs in the database.
    pub(super) fn prepare_setups(&self, cells: &[(u32, CellId)]) {
        if cells.len() >= 2 * MIN_TASK {
            let inputs: Vec<_> = cells.iter().map(|(_, id)| self.cells[id.0]).collect();
            self.query_all(&inputs, |db, cell| _ = cell_setup(db, cell));
        }
    }

    /// The review then finds the recipes of the first level in the database.
    pub(super) fn prepare_recipes(&self) {
        let first_level = self.dirty_hlods.iter().take_while(|(level, _)| *level == 0);
        let inputs: Vec<_> = first_level.map(|(_, id)| self.hlod_inputs[id.0]).collect();
        self.query_all(&inputs, |db, hlod| _ = recipe(db, hlod));
    }

    fn query_all<I: Copy + Sync>(&self, inputs: &[I], query: fn(&DatabaseImpl, I)) {
        let tasks = inputs.chunks(MIN_TASK).map(|inputs| (inputs, self.db.clone()));
        parallel::map(tasks, 1, |(inputs, db)| inputs.iter().for_each(|&input| query(&db, input)));
    }
}
