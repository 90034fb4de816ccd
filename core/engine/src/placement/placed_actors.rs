//! Every actor that has been placed, by its GUID.

use std::sync::Arc;

use wpd_world::Guid;

use super::member::{Destination, FindActor, Member};
use crate::guid_table::{GuidTable, HasGuid};
use crate::sources::{AssetId, AssetUser, Assets};

pub(super) struct PlacedActor {
    pub(super) member: Arc<Member>,
    /// It has none until its cluster has been found, nor while its cells hold it as parts.
    pub(super) destination: Option<Destination>,
}

/// The assets know their users by number, so actors come and go only through [`Self::add`] and [`Self::take`].
#[derive(Default, derive_more::Deref)]
pub(super) struct PlacedActors(GuidTable<PlacedActor>);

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

impl PlacedActor {
    fn asset_ids(&self) -> impl Iterator<Item = AssetId> {
        self.member.assets().iter().map(|asset| asset.id)
    }
}

impl PlacedActors {
    pub(super) fn make_room_for(&mut self, total: usize) {
        self.0.make_room_for(total);
    }

    /// The actor must keep its GUID and its assets.
    pub(super) fn get_mut(&mut self, guid: Guid) -> Option<&mut PlacedActor> {
        self.0.get_mut(guid)
    }

    /// None may have its GUID yet.
    pub(super) fn add(&mut self, member: Member, assets: &mut Assets) {
        let placed = PlacedActor { member: Arc::new(member), destination: None };
        assets.add_user(AssetUser::Placed(self.values().len() as u32), placed.asset_ids());
        self.0.insert(placed);
    }

    pub(super) fn take(&mut self, guid: Guid, assets: &mut Assets) -> Option<PlacedActor> {
        let number = self.number_of(guid)?;
        let removed = self.0.remove(guid)?;
        assets.remove_user(AssetUser::Placed(number as u32), removed.asset_ids());
        if let Some(moved) = self.values().get(number) {
            assets.remove_user(AssetUser::Placed(self.values().len() as u32), moved.asset_ids());
            assets.add_user(AssetUser::Placed(number as u32), moved.asset_ids());
        }
        Some(removed)
    }

    /// None may have come or gone since the assets named the user.
    pub(super) fn guid_of(&self, user: AssetUser) -> Guid {
        match user {
            AssetUser::Placed(number) => self.values()[number as usize].guid(),
            AssetUser::Other(guid) => guid,
        }
    }
}
