//! An actor as its cell holds it.

use std::borrow::Cow;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use wpd_base::Bounds;
use wpd_partition::{CellKey, Node, Reason, Splitting};
use wpd_world::{Actor, Component, Guid};

use crate::sources::LoadedAsset;

/// Another is made only when something in it differs, so they compare by address.
#[derive(Clone, Debug, derive_more::Deref)]
pub(crate) struct Member {
    /// It is in world space, with what it takes from its parents and its level instance.
    #[deref]
    pub(crate) node: Node,
    pub(super) treatment: Arc<Treatment>,
    /// Most actors are one copy of one mesh, whose bounds are quick to find. Those have none.
    particulars: Option<Box<Particulars>>,
}

/// What an actor is drawn from, and by which HLODs. Actors that are placed together share equal ones.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Treatment {
    /// They are in the order of the components' assets.
    pub(super) assets: Box<[Arc<LoadedAsset>]>,
    /// None if no HLOD stands for it.
    pub(super) layer: Option<Arc<str>>,
    pub(super) reason: Reason,
    pub(super) splitting: Splitting,
}

#[derive(Clone, Debug)]
struct Particulars {
    bounds: Option<Bounds>,
    part: Option<Box<ActorPart>>,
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

/// Each of the actor's components, with its own of `assets`.
pub(super) fn with_assets<'a>(
    actor: &'a Actor,
    mut assets: &'a [Arc<LoadedAsset>],
) -> impl Iterator<Item = (&'a Component, &'a [Arc<LoadedAsset>])> {
    actor.components.iter().map(move |component| {
        let own = assets.split_off(..component.assets().count());
        (component, own.expect("each asset has been loaded"))
    })
}

impl Member {
    pub(super) fn new(node: Node, treatment: Arc<Treatment>, bounds: Option<Bounds>, part: Option<ActorPart>) -> Self {
        let mut member = Self { node, treatment, particulars: None };
        if part.is_some() || member.bounds() != bounds {
            member.particulars = Some(Box::new(Particulars { bounds, part: part.map(Box::new) }));
        }
        member
    }

    pub(crate) fn assets(&self) -> &[Arc<LoadedAsset>] {
        &self.treatment.assets
    }

    pub(crate) fn layer(&self) -> Option<&Arc<str>> {
        self.treatment.layer.as_ref()
    }

    pub(crate) fn reason(&self) -> Reason {
        self.treatment.reason
    }

    pub(crate) fn splitting(&self) -> Splitting {
        self.treatment.splitting
    }

    pub(crate) fn bounds(&self) -> Option<Bounds> {
        let of_first_copy = || {
            let component = self.actor.components.first().filter(|component| !component.transforms.is_empty())?;
            Some(self.assets().first()?.bounds?.placed(&self.actor.placement(component, 0)))
        };
        self.particulars.as_ref().map_or_else(of_first_copy, |particulars| particulars.bounds)
    }

    /// It has one if it is only what an actor has in one cell, or if its geometry is derived.
    pub(crate) fn part(&self) -> Option<&ActorPart> {
        self.particulars.as_ref()?.part.as_deref()
    }

    pub(crate) fn components(&self) -> impl Iterator<Item = (&Component, &[Arc<LoadedAsset>])> {
        with_assets(&self.actor, self.assets())
    }

    /// Those of its assets, and of the file that it comes from.
    pub(crate) fn paths(&self) -> impl Iterator<Item = Cow<'_, str>> {
        self.assets().iter().map(|asset| Cow::Borrowed(&*asset.path)).chain([self.path()])
    }

    /// In a part, the numbers that the copies of one of its own components have among all the actor's instances.
    pub(crate) fn numbers_of(&self, component: &Component) -> Option<&[u32]> {
        Some(&self.part()?.origins[self.actor.components.element_offset(component)?].numbers)
    }

    /// The actor that it is, or is the first part of.
    pub(crate) fn as_actor(self: &Arc<Self>) -> Option<&Arc<Self>> {
        self.part().map_or(Some(self), |part| part.is_first.then_some(&part.whole))
    }

    /// An actor with nothing to draw is placed by its position.
    pub(crate) fn placement_bounds(&self) -> Bounds {
        self.bounds().unwrap_or(Bounds::point(self.actor.transform.translation))
    }

    pub(super) fn has_same_content(&self, other: &Self) -> bool {
        self.node == other.node && self.treatment == other.treatment && self.bounds() == other.bounds()
    }
}

#[cfg(test)]
mod tests {
    /// An `Arc` adds two more, and the allocator's next size is eight.
    #[test]
    fn a_member_takes_four_words() {
        assert_eq!(size_of::<super::Member>(), 4 * size_of::<usize>());
    }
}
