//! The world at one moment. It is immutable, costs the engine's thread next to nothing, and may be read on any other.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::FxHashMap;
use wpd_base::{CompactSort, locked};
use wpd_cache::Index;
use wpd_partition::Splitting;
use wpd_world::{Guid, Settings};

use crate::error::Result;
use crate::graph::{Cell, CellId, Hierarchy, Hlod, HlodId, Reasons, ResultRow, State, sort_by_level};
use crate::jobs::{Lease, Workers};
use crate::placement::{FindActor, Instances, Member};
use crate::problems::{Problem, ProblemSet};
use crate::sources::WorldFolder;
use crate::world::World;

/// Eviction and the engine's end wait until it has been dropped, so its holder must not wait for either.
pub struct Snapshot {
    pub(crate) world: Arc<World>,
    pub(crate) folder: Arc<WorldFolder>,
    pub(crate) hierarchy: Arc<Hierarchy>,
    pub(crate) problems: Arc<ProblemSet>,
    pub(crate) building: Vec<HlodId>,
    /// The paths of the assets that are being loaded. The hierarchy has what they were before.
    pub(crate) loading: BTreeSet<String>,
    /// The folders of the levels that are instanced.
    pub(crate) levels: Vec<String>,
    pub(crate) instances: Instances,
    pub(crate) workers: Arc<Workers>,
    pub(crate) lookups: Lookups,
    pub(crate) _lease: Lease,
}

type ActorsByGuid = FxHashMap<Guid, (Arc<Member>, Option<CellId>)>;

/// Each is made on its first use.
#[derive(Default)]
pub(crate) struct Lookups {
    actors: OnceLock<ActorsByGuid>,
    /// Each actor's are in the order of their keys.
    cells_of_parts: OnceLock<FxHashMap<Guid, Vec<CellId>>>,
    hlods: OnceLock<FxHashMap<Arc<str>, HlodId>>,
    index: Mutex<Option<Index>>,
}

impl FindActor for Snapshot {
    fn actor(&self, guid: Guid) -> Option<&Arc<Member>> {
        self.actors().get(&guid).map(|(member, _)| member)
    }
}

impl Snapshot {
    pub fn settings(&self) -> &Settings {
        &self.hierarchy.settings
    }

    pub fn problems(&self) -> Vec<Problem> {
        self.problems.all()
    }

    pub fn has_errors(&self) -> bool {
        self.problems.errors().next().is_some()
    }

    fn actors(&self) -> &ActorsByGuid {
        let entries = self.hierarchy.members().map(|(member, cell)| (member.actor.guid, (member.clone(), cell)));
        self.lookups.actors.get_or_init(|| entries.collect())
    }

    pub(crate) fn cell_id_of(&self, guid: Guid) -> Option<CellId> {
        self.actors().get(&guid)?.1
    }

    pub(crate) fn cell_of(&self, guid: Guid) -> Option<&Cell> {
        Some(self.hierarchy.cell(self.cell_id_of(guid)?))
    }

    /// `first` is the actor's own cell, which is the only one unless it is split.
    pub(crate) fn cells_of<'a>(&'a self, member: &Member, first: Option<&'a Cell>) -> Vec<&'a Cell> {
        let of_parts = || {
            let mut cells: FxHashMap<Guid, Vec<CellId>> = FxHashMap::default();
            self.hierarchy.parts().for_each(|(part, cell)| cells.entry(part.actor.guid).or_default().push(cell));
            cells.values_mut().for_each(|cells| cells.compact_sort_by_key(|&cell| &self.hierarchy.cell(cell).key));
            cells
        };
        let is_split = member.splitting() == Splitting::Split;
        let cells =
            is_split.then(|| self.lookups.cells_of_parts.get_or_init(of_parts).get(&member.actor.guid)).flatten();
        cells.map_or(Vec::from_iter(first), |cells| cells.iter().map(|&cell| self.hierarchy.cell(cell)).collect())
    }

    /// The HLODs that take the actor directly, and then their ancestors.
    pub(crate) fn chain_of<'a>(&'a self, member: &Member) -> impl Iterator<Item = &'a Hlod> + use<'a> {
        let guid = member.actor.guid;
        let stand_ins = self.cells_of(member, self.cell_of(guid)).into_iter().flat_map(|cell| &cell.stand_ins);
        let takes_it = |hlod: &&Hlod| hlod.members.binary_search_by_key(&guid, |member| member.actor.guid).is_ok();
        let own = stand_ins.filter_map(|&id| self.hierarchy.hlod(id)).filter(takes_it);
        let mut chains: Vec<&Hlod> = own.flat_map(|own| self.hierarchy.chain(own)).collect();
        sort_by_level(&mut chains);
        chains.dedup_by_key(|hlod| hlod.id);
        chains.into_iter()
    }

    pub(crate) fn hlod_named(&self, name: &str) -> Option<&Hlod> {
        let by_name =
            self.lookups.hlods.get_or_init(|| self.hierarchy.hlods().map(|it| (it.name.clone(), it.id)).collect());
        self.hierarchy.hlod(*by_name.get(name)?)
    }

    pub(crate) fn state_of(&self, hlod: &Hlod) -> State {
        if self.building.contains(&hlod.id) { State::Building } else { hlod.state }
    }

    /// Reads through a connection of its own, which may see later commits too.
    pub(crate) fn read_index<T>(&self, read: impl FnOnce(&Index) -> Result<T>) -> Result<T> {
        match &mut *locked(&self.lookups.index) {
            Some(index) => read(index),
            none => read(none.insert(Index::open_for_reading(&self.world.cache_folder())?)),
        }
    }

    pub(crate) fn result_row(&self, hlod: &Hlod) -> Result<Option<ResultRow>> {
        hlod.result.as_ref().map_or(Ok(None), |(recipe, _)| self.read_index(|index| ResultRow::get(*recipe, index)))
    }

    pub(crate) fn reasons(&self, hlod: &Hlod) -> Result<Reasons> {
        self.read_index(|index| Reasons::of(hlod, &self.hierarchy, self, index))
    }
}
