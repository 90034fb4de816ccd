//! Finds the actors without which some others would be placed or shaped otherwise.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use wpd_world::Guid;

use super::expansion::Instances;
use super::ground_map::GroundMap;
use super::member::{FindActor, Member};

pub(crate) struct Dependencies<'a> {
    actors: &'a dyn FindActor,
    /// Each actor inside a level instance has the actor of the world that it comes from.
    roots: FxHashMap<Guid, Guid>,
    ground_map: GroundMap,
}

impl<'a> Dependencies<'a> {
    pub(crate) fn new(
        actors: &'a dyn FindActor,
        all: impl Iterator<Item = &'a Arc<Member>>,
        instances: &Instances,
    ) -> Self {
        let mut ground_map = GroundMap::default();
        all.for_each(|member| ground_map.add(member));
        Self { actors, roots: instances.roots().collect(), ground_map }
    }

    /// The files of the world's own that it takes to place these actors. They must be all that their cells hold.
    pub(crate) fn files_of(&self, guids: &BTreeSet<Guid>) -> BTreeSet<String> {
        let members = guids.iter().filter_map(|&guid| self.actors.actor(guid));
        let mut pending: Vec<Guid> = members.flat_map(|member| self.ground_map.inputs_of(member)).collect();
        pending.extend(guids);
        let mut seen = FxHashSet::default();
        let mut files = BTreeSet::new();
        while let Some(guid) = pending.pop() {
            let Some(member) = self.actors.actor(guid).filter(|_| seen.insert(guid)) else { continue };
            pending.extend(member.actor.links());
            match self.roots.get(&guid) {
                Some(&root) => pending.push(root),
                None => _ = files.insert(member.path().to_string()),
            }
        }
        files
    }
}
