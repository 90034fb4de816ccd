//! Every actor that has been placed, by its GUID.

use std::sync::Arc;

use wpd_world::Guid;

use super::member::{Destination, FindActor, Member};
use crate::guid_table::{GuidTable, HasGuid};

pub(super) struct PlacedActor {
    pub(super) member: Arc<Member>,
    /// It has none until its cluster has been found, nor while its cells hold it as parts.
    pub(super) destination: Option<Destination>,
}

pub(super) type PlacedActors = GuidTable<PlacedActor>;

impl HasGuid for PlacedActor {
    fn guid(&self) -> Guid {
        self.member.actor.guid
    }
}

impl FindActor for PlacedActors {
    fn actor(&self, guid: Guid) -> Option<&Arc<Member>> {
        self.get(guid).map(|placed| &placed.member)
    }
}
