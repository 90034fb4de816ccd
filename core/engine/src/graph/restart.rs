//! What a start does for every HLOD at once, and so on all cores.

use rayon::prelude::*;
use wpd_base::Digest;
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
        let found = tasks.into_par_iter().map(find).collect::<Result<Vec<_>>>()?;
        self.cache.recalled = found.into_iter().flatten().collect();
        Ok(())
    }

    /// Setting the cells up then finds their HLODs in the database.
    pub(super) fn prepare_setups(&self, cells: &[(u32, CellId)]) {
        if cells.len() >= 2 * MIN_TASK {
            let inputs: Vec<_> = cells.iter().map(|(_, id)| self.cells[id.0]).collect();
            inputs
                .into_par_iter()
                .with_min_len(MIN_TASK)
                .for_each_with(self.db.clone(), |db, cell| _ = cell_setup(db, cell));
        }
    }

    /// The review then finds the recipes of the first level in the database.
    pub(super) fn prepare_recipes(&self) {
        let first_level = self.dirty_hlods.iter().take_while(|(level, _)| *level == 0);
        let inputs: Vec<_> = first_level.map(|(_, id)| self.hlod_inputs[id.0]).collect();
        inputs.into_par_iter().with_min_len(MIN_TASK).for_each_with(self.db.clone(), |db, hlod| _ = recipe(db, hlod));
    }
}
