//! Takes edited cells and new settings in, and creates, moves and retires HLODs to match.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxBuildHasher;
use salsa::Setter;
use wpd_cache::Table;
use wpd_partition::CellKey;
use wpd_world::{Guid, Layer, LayerType, Settings};

use super::db::{CellInput, HlodInput, LayerInput, Slot, WorldInput};
use super::hierarchy::{Cell, CellId, Hlod, HlodId, Members, RecipeState, Setup, State};
use super::queries::cell_setup;
use super::requests::JobRequest;
use super::state::{Graph, HlodTracking};
use crate::builder::next_landscape_error;
use crate::error::Result;
use crate::journal::Journal;
use crate::placement::{CellEdits, Member};
use crate::problems::Owner;
use crate::sources::WorldSettings;

/// The settings without all that only builders and exports heed.
fn structure_of(settings: &Settings) -> Settings {
    let bare = |layer: &Layer| Layer {
        spatially_loaded: layer.spatially_loaded,
        parent: layer.parent.clone(),
        ..Layer::new(layer.grid.clone(), LayerType::Instancing)
    };
    let layers = settings.layers.iter().map(bare).collect();
    Settings { name: String::new(), layers, scenes: Vec::new(), exports: Vec::new(), ..settings.clone() }
}

fn edited(members: &Members, edits: Vec<(Guid, Option<Arc<Member>>)>) -> Members {
    let kept = members.iter().map(|member| (member.actor.guid, Some(member.clone())));
    kept.chain(edits).collect::<BTreeMap<_, _>>().into_values().flatten().collect()
}

impl Graph {
    /// Asks each changed cell, level by level, which HLODs stand for it.
    pub(crate) fn update(&mut self, settings: &WorldSettings, edits: CellEdits, journal: &mut Journal) -> Result<()> {
        let has_same_settings = Arc::ptr_eq(&settings.settings, &self.hierarchy.settings);
        if has_same_settings && edits.is_empty() {
            return Ok(());
        }
        let _span = tracing::info_span!("setup").entered();
        let is_first = self.saves == 0;
        if is_first {
            self.recall_results(journal)?;
        }
        if !has_same_settings {
            self.change_settings(settings);
        }
        // They are sorted so that the order of the first bakes does not depend on a hash.
        for (key, edits) in BTreeMap::from_iter(edits) {
            let Some(key) = &*key else {
                let editor_only = &mut Arc::make_mut(&mut self.hierarchy).editor_only;
                *editor_only = edited(editor_only, edits);
                continue;
            };
            let id = self.touch_cell(key);
            let members = edited(&self.hierarchy.cell(id).members, edits);
            self.cells[id.0].set_members(&mut self.db).to(members.clone());
            self.edit_cell(id).actor_count = members.iter().filter_map(|member| member.as_actor()).count();
            self.edit_cell(id).members = members;
            self.edit_cell(id).content = OnceLock::new();
            self.edit_cell(id).path_hashes = OnceLock::new();
        }
        while let Some(&(depth, _)) = self.dirty_cells.first() {
            let level: Vec<_> = self.dirty_cells.extract_if(..(depth + 1, CellId(0)), |_| true).collect();
            // All inputs of a level are set before any is asked, since each write makes salsa check its memos again.
            for &(_, cell) in &level {
                self.set_streamed(cell);
            }
            self.prepare_setups(&level);
            for (_, cell) in level {
                self.set_up_cell(cell, journal)?;
            }
        }
        if is_first {
            self.cache.recalled = Default::default();
            self.prepare_recipes();
        }
        self.saves += 1;
        self.content_revision += 1;
        Ok(())
    }

    /// Setters do not compare, so this does.
    fn change_settings(&mut self, WorldSettings { settings, broken_by }: &WorldSettings) {
        let world = WorldInput::get(&self.db);
        let structure = structure_of(settings);
        let has_new_structure = structure != *world.structure(&self.db);
        if has_new_structure {
            world.set_structure(&mut self.db).to(structure);
            self.dirty_cells
                .extend((0..self.cells.len()).map(CellId).map(|id| (self.hierarchy.cell(id).key.depth, id)));
        }
        // A cell's own landscape morphs toward its HLOD's.
        let errors = |settings: &Settings| settings.layers.iter().map(|it| it.error_pixels).collect::<Vec<_>>();
        if has_new_structure || errors(settings) != errors(&self.hierarchy.settings) {
            (0..self.cells.len()).for_each(|id| self.edit_cell(CellId(id)).content = OnceLock::new());
        }
        let mut affected = Vec::new();
        if broken_by != world.broken_by(&self.db) {
            world.set_broken_by(&mut self.db).to(broken_by.clone());
            affected = self.ids_of(|_| true);
        }
        for layer in &settings.layers {
            let next_error = next_landscape_error(layer, settings);
            let new = || LayerInput::new(&self.db, layer.clone(), next_error);
            let input = *self.layers.entry(layer.name().clone()).or_insert_with(new);
            if input.layer(&self.db) != layer || input.next_landscape_error(&self.db) != next_error {
                input.set_layer(&mut self.db).to(layer.clone());
                input.set_next_landscape_error(&mut self.db).to(next_error);
                affected.extend(self.ids_of(|hlod| hlod.layer == *layer.name()));
            }
        }
        for id in affected {
            self.hlods[id.0].save = self.saves;
            self.mark(id);
        }
        Arc::make_mut(&mut self.hierarchy).settings = settings.clone();
    }

    /// Creates the cell if it is new, and has it asked again.
    fn touch_cell(&mut self, key: &CellKey) -> CellId {
        let key_of = |id: &CellId| &self.hierarchy.cell(*id).key;
        let hash = |key: &CellKey| FxBuildHasher.hash_one(key);
        let entry = self.cells_by_key.entry(hash(key), |id| key_of(id) == key, |id| hash(key_of(id)));
        let id = *entry.or_insert(CellId(self.cells.len())).get();
        if id.0 == self.cells.len() {
            self.cells.push(CellInput::new(&self.db, key.clone(), Members::default(), Vec::new()));
            Arc::make_mut(&mut self.hierarchy).cells.push(Arc::new(Cell {
                key: key.clone(),
                members: Members::default(),
                actor_count: 0,
                stand_ins: Vec::new(),
                streamed: BTreeMap::new(),
                content: OnceLock::new(),
                path_hashes: OnceLock::new(),
            }));
        }
        self.dirty_cells.insert((key.depth, id));
        id
    }

    fn set_streamed(&mut self, cell: CellId) {
        let streamed: Vec<_> = self.hierarchy.cell(cell).streamed.values().map(|id| self.hlod_inputs[id.0]).collect();
        if streamed != *self.cells[cell.0].hlods(&self.db) {
            self.cells[cell.0].set_hlods(&mut self.db).to(streamed);
        }
    }

    fn set_up_cell(&mut self, source: CellId, journal: &mut Journal) -> Result<()> {
        let mut stand_ins = Vec::new();
        for setup in cell_setup(&self.db, self.cells[source.0]).clone() {
            stand_ins.push(self.set_up_hlod(setup, source, journal)?);
        }
        let before = std::mem::replace(&mut self.edit_cell(source).stand_ins, stand_ins.clone());
        before.into_iter().filter(|id| !stand_ins.contains(id)).try_for_each(|id| self.retire(id, journal))
    }

    fn set_up_hlod(&mut self, setup: Arc<Setup>, source: CellId, journal: &Journal) -> Result<HlodId> {
        let id = *self.hlods_by_name.entry(setup.name.clone()).or_insert(HlodId(self.hlods.len()));
        let known = self.hierarchy.hlods.get(id.0).cloned().flatten();
        if known.as_ref().is_some_and(|known| known.setup == setup) {
            return Ok(id);
        }
        let cell = self.touch_cell(&setup.streams_in);
        let hlod = match known {
            Some(known) => {
                self.leave_cell(&known);
                Hlod { setup: setup.clone(), cell, ..Arc::unwrap_or_clone(known) }
            }
            None => Hlod {
                id,
                result: self.revive(id, &setup, source, journal)?.result,
                setup: setup.clone(),
                source,
                cell,
                recipe: RecipeState::Waiting,
                state: State::Stale,
                is_kept: false,
                is_forced: false,
                appearance: None,
            },
        };
        self.edit_cell(cell).streamed.insert(setup.name.clone(), id);
        Arc::make_mut(&mut self.hierarchy).hlods[id.0] = Some(Arc::new(hlod));
        self.hlods[id.0].save = self.saves;
        self.mark(id);
        Ok(id)
    }

    /// Gives an HLOD that is new or has returned whatever the index has for its name.
    fn revive(&mut self, id: HlodId, setup: &Setup, source: CellId, journal: &Journal) -> Result<Slot> {
        let mut slot = Slot::default();
        if let Some(row) = Arc::make_mut(&mut self.hierarchy).orphans.remove(&setup.name) {
            slot = Slot { result: self.cache.find_result(row.recipe, journal)?, waiver: row.waiver, ..slot };
        }
        if let Some(known) = self.hlods.get_mut(id.0) {
            *known = HlodTracking::default();
            self.set_slot(id, slot.clone());
        } else {
            let layer = self.layers[&setup.layer];
            let Setup { name, label, .. } = setup;
            let input =
                HlodInput::new(&self.db, id, label.clone(), name.clone(), self.cells[source.0], layer, slot.clone());
            self.hlod_inputs.push(input);
            self.hlods.push(HlodTracking::default());
            Arc::make_mut(&mut self.hierarchy).hlods.push(None);
        }
        Ok(slot)
    }

    fn leave_cell(&mut self, hlod: &Hlod) {
        self.touch_cell(&hlod.streams_in);
        self.edit_cell(hlod.cell).streamed.remove(&hlod.name);
    }

    fn retire(&mut self, id: HlodId, journal: &mut Journal) -> Result<()> {
        let Some(hlod) = Arc::make_mut(&mut self.hierarchy).hlods[id.0].take() else { return Ok(()) };
        self.leave_cell(&hlod);
        let row = journal.index.get(Table::Hlods, &hlod.name)?;
        Arc::make_mut(&mut self.hierarchy).orphans.extend(row.map(|row| (hlod.name.clone(), row)));
        self.stale.remove(&id);
        self.requests.extend([JobRequest::CancelBake(id), JobRequest::CancelMeasurement(id)]);
        journal.problems.clear(Owner::Hlod(id.0));
        self.owes_idle = true;
        Ok(())
    }
}
