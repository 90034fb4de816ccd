//! An actor as its cell holds it.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use wpd_base::Bounds;
use wpd_partition::{CellKey, Node, Reason, Splitting};
use wpd_world::{Component, Guid, Role};

use crate::sources::LoadedAsset;

/// Another is made only when something in it differs, so they compare by address.
#[derive(Clone, Debug, derive_more::Deref)]
pub(crate) struct Member {
    /// It is in world space, with what it takes from its parents and its level instance.
    #[deref]
    pub(crate) node: Node,
    /// They are in the order of the components' assets.
    pub(crate) assets: Box<[Arc<LoadedAsset>]>,
    pub(crate) bounds: Option<Bounds>,
    /// None if no HLOD stands for it.
    pub(crate) layer: Option<Arc<str>>,
    pub(crate) reason: Reason,
    pub(crate) splitting: Splitting,
    /// It has one if it is only what an actor has in one cell, or if its geometry is derived.
    pub(crate) part: Option<Box<ActorPart>>,
}

#[derive(Clone, Debug)]
pub(crate) struct ActorPart {
    /// It is in no cell itself.
    pub(crate) whole: Arc<Member>,
    /// The first part speaks for the actor wherever that is listed once.
    pub(crate) is_first: bool,
    /// Each of its components has one.
    pub(crate) origins: Box<[PartOrigin]>,
}

/// It says what a part's component was made from.
#[derive(Clone, Debug)]
pub(crate) struct PartOrigin {
    /// It is an index into the whole actor's components.
    pub(crate) component: usize,
    /// Each copy has its number among all the actor's instances.
    pub(crate) numbers: Vec<u32>,
    /// The index of the copy of a mesh that it was clipped from.
    pub(crate) clipped_copy: Option<usize>,
}

/// None stands for the actors that only the editor has, which are in no cell.
pub(super) type Destination = Arc<Option<CellKey>>;

/// Each cell has the actors to add, to replace or (without a member) to remove. Later entries win.
pub(crate) type CellEdits = FxHashMap<Destination, Vec<(Guid, Option<Arc<Member>>)>>;

pub(crate) trait FindActor {
    fn actor(&self, guid: Guid) -> Option<&Arc<Member>>;
}

impl PartialEq for Member {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Member {
    pub(crate) fn components(&self) -> impl Iterator<Item = (&Component, &[Arc<LoadedAsset>])> {
        let mut rest = &self.assets[..];
        self.actor.components.iter().map(move |component| {
            let own = rest.split_off(..component.assets().count());
            (component, own.expect("each asset has been loaded"))
        })
    }

    /// Those of its assets, and of the file that it comes from.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &str> {
        self.assets.iter().map(|asset| &*asset.path).chain([&*self.path])
    }

    /// In a part, the numbers that the copies of one of its own components have among all the actor's instances.
    pub(crate) fn numbers_of(&self, component: &Component) -> Option<&[u32]> {
        Some(&self.part.as_ref()?.origins[self.actor.components.element_offset(component)?].numbers)
    }

    /// The actor that it is, or is the first part of.
    pub(crate) fn as_actor(self: &Arc<Self>) -> Option<&Arc<Self>> {
        self.part.as_ref().map_or(Some(self), |part| part.is_first.then_some(&part.whole))
    }

    /// They hold its colliders too, which must also be in the cells that they reach.
    pub(super) fn extent(&self) -> Option<Bounds> {
        let colliders = self.components().filter(|(component, _)| component.role == Role::Collider);
        let placed = colliders.flat_map(|(component, assets)| {
            self.actor.placements(component).filter_map(|transform| Some(assets[0].bounds?.placed(&transform)))
        });
        Bounds::around(placed.chain(self.bounds))
    }

    /// An actor with nothing to draw is placed by its position.
    pub(crate) fn placement_bounds(&self) -> Bounds {
        self.bounds.unwrap_or(Bounds::point(self.actor.transform.translation))
    }

    pub(super) fn has_same_content(&self, other: &Self) -> bool {
        let Self { node, assets, bounds, layer, reason, splitting, part: _ } = other;
        (&self.node, &self.assets, &self.bounds, &self.layer, &self.reason) == (node, assets, bounds, layer, reason)
            && self.splitting == *splitting
    }
}
