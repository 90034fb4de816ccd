//! Which cell holds each actor and each HLOD. Edits gather here, and each touched cell's input is then set once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use salsa::Setter;
use wpd_partition::CellKey;
use wpd_world::Guid;

use crate::db::{CellInput, Database, HlodId, HlodInput, Member};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CellId(u32);

pub(crate) struct Cell {
    pub(crate) input: CellInput,
    /// The HLODs that stand for this cell.
    pub(crate) stand_ins: Vec<HlodId>,
    /// The HLODs that stream in this cell, by name.
    streamed: BTreeMap<Arc<str>, HlodInput>,
    /// Actors to add, replace or (without a member) remove; later entries win.
    edits: Vec<(Guid, Option<Arc<Member>>)>,
}

/// A cell is never removed, since salsa cannot delete an input; an empty one is used again when something returns.
#[derive(Default)]
pub(crate) struct Cells {
    cells: Vec<Cell>,
    by_key: FxHashMap<CellKey, CellId>,
    /// What only the editor has is in no cell.
    actors: FxHashMap<Guid, (Arc<Member>, Option<CellId>)>,
    /// With their depth, so that children come first.
    dirty: BTreeSet<(u32, CellId)>,
}

impl Cells {
    pub(crate) fn get_mut(&mut self, id: CellId) -> &mut Cell {
        &mut self.cells[id.0 as usize]
    }

    pub(crate) fn get(&self, id: CellId) -> &Cell {
        &self.cells[id.0 as usize]
    }

    pub(crate) fn all(&self) -> &[Cell] {
        &self.cells
    }

    pub(crate) fn actor(&self, guid: Guid) -> Option<&Arc<Member>> {
        self.actors.get(&guid).map(|(member, _)| member)
    }

    pub(crate) fn cell_of(&self, guid: Guid) -> Option<&Cell> {
        Some(self.get(self.actors.get(&guid)?.1?))
    }

    pub(crate) fn actors(&self) -> impl ExactSizeIterator<Item = &Arc<Member>> {
        self.actors.values().map(|(member, _)| member)
    }

    pub(crate) fn reserve(&mut self, actors: usize) {
        self.actors.reserve(actors.saturating_sub(self.actors.len()));
    }

    /// Replaces, adds or removes an actor, which is then in no cell until it is placed. Returns what it was before.
    pub(crate) fn set_actor(&mut self, guid: Guid, member: Option<Arc<Member>>) -> Option<Arc<Member>> {
        let (old, cell) = match member {
            Some(member) => self.actors.insert(guid, (member, None)),
            None => self.actors.remove(&guid),
        }?;
        self.leave(guid, cell);
        Some(old)
    }

    pub(crate) fn place_actor(&mut self, guid: Guid, key: Option<&CellKey>, db: &Database) {
        let cell = key.map(|key| self.id_for(key, db));
        let Some((member, known)) = self.actors.get_mut(&guid).filter(|(_, known)| *known != cell) else { return };
        let (member, old) = (member.clone(), std::mem::replace(known, cell));
        self.leave(guid, old);
        if let Some(cell) = cell {
            self.dirty.insert((0, cell));
            self.get_mut(cell).edits.push((guid, Some(member)));
        }
    }

    fn leave(&mut self, guid: Guid, cell: Option<CellId>) {
        if let Some(cell) = cell {
            self.dirty.insert((0, cell));
            self.get_mut(cell).edits.push((guid, None));
        }
    }

    /// Moves an HLOD between cells. Both are asked again, even if they are the same, since its bounds may have changed.
    pub(crate) fn place_hlod(
        &mut self,
        name: &Arc<str>,
        hlod: HlodInput,
        from: Option<&CellKey>,
        to: Option<&CellKey>,
        db: &Database,
    ) {
        if let Some(from) = from {
            let cell = self.touch(from, db);
            self.get_mut(cell).streamed.remove(name);
        }
        if let Some(to) = to {
            let cell = self.touch(to, db);
            self.get_mut(cell).streamed.insert(name.clone(), hlod);
        }
    }

    pub(crate) fn find(&self, key: &CellKey) -> Option<&Cell> {
        self.by_key.get(key).map(|&id| self.get(id))
    }

    /// The dirty cells of the least depth, with their inputs brought up to date.
    pub(crate) fn take_dirty(&mut self, db: &mut Database) -> Vec<CellId> {
        let Some(&(depth, _)) = self.dirty.first() else { return Vec::new() };
        let deeper = self.dirty.split_off(&(depth + 1, CellId(0)));
        let taken: Vec<CellId> = std::mem::replace(&mut self.dirty, deeper).into_iter().map(|(_, id)| id).collect();
        taken.iter().for_each(|&id| self.get_mut(id).flush(db));
        taken
    }

    fn touch(&mut self, key: &CellKey, db: &Database) -> CellId {
        let id = self.id_for(key, db);
        self.dirty.insert((key.depth, id));
        id
    }

    fn id_for(&mut self, key: &CellKey, db: &Database) -> CellId {
        self.by_key.get(key).copied().unwrap_or_else(|| {
            let (id, input) =
                (CellId(self.cells.len() as u32), CellInput::new(db, key.clone(), Vec::new(), Vec::new()));
            self.cells.push(Cell { input, stand_ins: Vec::new(), streamed: BTreeMap::new(), edits: Vec::new() });
            self.by_key.insert(key.clone(), id);
            id
        })
    }
}

impl Cell {
    /// Setters do not compare, so this does.
    fn flush(&mut self, db: &mut Database) {
        let old = self.input.members(db);
        let kept = old.iter().map(|member| (member.actor.guid, Some(member.clone())));
        let by_guid: BTreeMap<Guid, Option<Arc<Member>>> = kept.chain(std::mem::take(&mut self.edits)).collect();
        let members: Vec<Arc<Member>> = by_guid.into_values().flatten().collect();
        if members != *old {
            self.input.set_members(db).to(members);
        }
        if !self.streamed.values().eq(self.input.hlods(db)) {
            self.input.set_hlods(db).to(self.streamed.values().copied().collect());
        }
    }
}
