//! Every actor that has been placed, by its GUID.

use std::hash::BuildHasher;
use std::sync::Arc;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use wpd_world::Guid;

use super::member::{Destination, FindActor, Member};

pub(super) struct PlacedActor {
    pub(super) member: Arc<Member>,
    /// It has none until its cluster has been found, nor while its cells hold it as parts.
    pub(super) destination: Option<Destination>,
}

/// A map would hold each GUID a second time.
#[derive(Default)]
pub(super) struct PlacedActors(HashTable<PlacedActor>);

fn hash_of(placed: &PlacedActor) -> u64 {
    FxBuildHasher.hash_one(placed.member.actor.guid)
}

fn has_guid(guid: Guid) -> impl Fn(&PlacedActor) -> bool {
    move |placed| placed.member.actor.guid == guid
}

impl PlacedActors {
    /// They are in no order.
    pub(super) fn members(&self) -> impl Iterator<Item = &Member> {
        self.0.iter().map(|placed| &*placed.member)
    }

    pub(super) fn make_room_for(&mut self, total: usize) {
        self.0.reserve(total.saturating_sub(self.0.len()), hash_of);
    }

    /// Looks these up in one tight loop, whose misses of the processor's cache overlap. Later lookups then hit it.
    pub(super) fn prefetch(&self, guids: &[Guid]) {
        std::hint::black_box(guids.iter().filter(|&&guid| self.actor(guid).is_some()).count());
    }

    pub(super) fn get_mut(&mut self, guid: Guid) -> Option<&mut PlacedActor> {
        self.0.find_mut(FxBuildHasher.hash_one(guid), has_guid(guid))
    }

    /// None may have its GUID yet.
    pub(super) fn insert(&mut self, member: Member) {
        let placed = PlacedActor { member: Arc::new(member), destination: None };
        self.0.insert_unique(hash_of(&placed), placed, hash_of);
    }

    pub(super) fn remove(&mut self, guid: Guid) -> Option<PlacedActor> {
        Some(self.0.find_entry(FxBuildHasher.hash_one(guid), has_guid(guid)).ok()?.remove().0)
    }
}

impl FindActor for PlacedActors {
    fn actor(&self, guid: Guid) -> Option<&Arc<Member>> {
        self.0.find(FxBuildHasher.hash_one(guid), has_guid(guid)).map(|placed| &placed.member)
    }
}
