//! Folds the actors of a packed level instance into its owner. They come in the owner's space.

use std::collections::BTreeSet;
use std::sync::Arc;

use glam::DAffine3;
use wpd_world::{Actor, Collision, Component, Guid, MeshOptions, Role, Streaming};

use crate::Node;

/// It can only if it would stream and be represented as its owner is. It has all the owner's fields already.
pub(crate) fn can_pack(part: &Actor, owner: &Actor) -> bool {
    let own = part.streaming();
    let theirs = owner.streaming();
    own.data_layers.iter().all(|layer| theirs.data_layers.contains(layer))
        && (&own.grid, &own.content_bundle, own.declared) == (&theirs.grid, &theirs.content_bundle, theirs.declared)
        && (own.hlod_relevant, own.spatially_loaded) == (theirs.hlod_relevant, theirs.spatially_loaded)
}

/// A part that stays an actor of its own. Its links to `packed` parts lead to the owner.
pub(crate) fn set_free(mut part: Node, owner: &Actor, packed: &BTreeSet<Guid>) -> Node {
    let actor = Arc::make_mut(&mut part.actor);
    let target = |guid: Guid| if packed.contains(&guid) { owner.guid } else { guid };
    let own = actor.streaming().clone();
    actor.transform = owner.transform * actor.transform;
    let references = own.references.iter().copied().map(target).collect();
    actor.set_streaming(Streaming { references, parent: own.parent.map(target), ..own });
    part
}

/// Each of `parts` comes with whether it collides; `guids` are theirs.
pub(crate) fn pack(owner: &Actor, parts: &[(Node, bool)], guids: &BTreeSet<Guid>) -> Actor {
    let outward =
        parts.iter().flat_map(|(part, _)| &part.actor.streaming().references).filter(|guid| !guids.contains(guid));
    let references = owner.streaming().references.iter().chain(outward).copied().collect();
    // An actor's proxies replace all its content, so once one part has some, the others must be their own.
    let has_own = owner.has_custom_hlod();
    let parts_have_some = parts.iter().any(|(part, _)| part.actor.has_custom_hlod());
    let parts = parts.iter().map(|(part, collides)| (&*part.actor, part.actor.transform, *collides));
    let mut components = Vec::new();
    for (number, (part, at, collides)) in [(owner, DAffine3::IDENTITY, true)].into_iter().chain(parts).enumerate() {
        let is_kept = |component: &&Component| number == 0 || !has_own || component.role != Role::CustomHlod;
        for component in part.components.iter().filter(is_kept) {
            let mut placed: Component = component.clone();
            placed.transforms.iter_mut().for_each(|local| *local = at * *local);
            if !collides {
                placed.set_options(MeshOptions { collision: Collision::None, ..component.options().clone() });
            }
            if parts_have_some && !has_own && !part.has_custom_hlod() && placed.role == Role::Content {
                components.push(placed.clone());
                placed.role = Role::CustomHlod;
            }
            components.push(placed);
        }
    }
    let mut packed = owner.clone();
    packed.components = components.into();
    packed.set_streaming(Streaming { references, ..owner.streaming().clone() });
    packed
}
