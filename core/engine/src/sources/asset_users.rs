//! Who uses an asset.

use rustc_hash::FxHashSet;
use wpd_world::Guid;

#[derive(Clone, Copy)]
pub(crate) enum AssetUser {
    /// It is an actor's number among those that are placed. Every actor is such a user, and a GUID is four times as large.
    Placed(u32),
    Other(Guid),
}

#[derive(Default)]
pub(super) struct AssetUsers {
    placed: FxHashSet<u32>,
    others: FxHashSet<Guid>,
}

impl AssetUsers {
    pub(super) fn insert(&mut self, user: AssetUser) {
        match user {
            AssetUser::Placed(number) => self.placed.insert(number),
            AssetUser::Other(guid) => self.others.insert(guid),
        };
    }

    pub(super) fn remove(&mut self, user: AssetUser) {
        match user {
            AssetUser::Placed(number) => self.placed.remove(&number),
            AssetUser::Other(guid) => self.others.remove(&guid),
        };
    }

    pub(super) fn is_empty(&self) -> bool {
        self.placed.is_empty() && self.others.is_empty()
    }

    pub(super) fn all(&self) -> impl Iterator<Item = AssetUser> {
        self.placed.iter().copied().map(AssetUser::Placed).chain(self.others.iter().copied().map(AssetUser::Other))
    }
}
