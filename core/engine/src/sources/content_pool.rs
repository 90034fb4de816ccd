//! Lets the many actors that are only a placed mesh share all that they have in common.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use wpd_world::{ActorContent, Component};

use super::world_source::ActorFile;

/// A mesh is seldom used in more ways, such as tints or data layers, and each costs a comparison.
const MAX_VARIANTS: usize = 8;
/// The pool outlives the actors, so it takes no large lists.
const MAX_COPIES: usize = 4;

/// They are by the path of their first asset.
#[derive(Default)]
pub(super) struct ContentPool(FxHashMap<Box<str>, Variants>);

#[derive(Default)]
struct Variants {
    contents: Vec<Arc<ActorContent>>,
    /// An actor with references or bounds of its own can still share these.
    components: Vec<Arc<[Component]>>,
}

impl ContentPool {
    /// It leaves an actor alone that is in use already. Returns whether the pool had the actor's whole content.
    pub(super) fn share(&mut self, file: &mut ActorFile) -> bool {
        let Some(actor) = file.actor.as_mut().and_then(Arc::get_mut) else { return false };
        let is_small = actor.components.iter().map(|component| component.transforms.len()).sum::<usize>() <= MAX_COPIES;
        let Some(path) = actor.components.first().filter(|_| is_small).map(|first| first.asset.path()) else {
            return false;
        };
        let variants = match self.0.get_mut(path) {
            Some(variants) => variants,
            None => self.0.entry(path.into()).or_default(),
        };
        let is_known = take_known(&variants.contents, &mut actor.content);
        if !is_known {
            if !take_known(&variants.components, &mut actor.components) {
                remember(&mut variants.components, &actor.components);
            }
            remember(&mut variants.contents, &actor.content);
        }
        is_known
    }
}

fn take_known<T: PartialEq + ?Sized>(variants: &[Arc<T>], own: &mut Arc<T>) -> bool {
    variants.iter().find(|known| *known == own).map(|known| *own = known.clone()).is_some()
}

fn remember<T: ?Sized>(variants: &mut Vec<Arc<T>>, own: &Arc<T>) {
    variants.extend((variants.len() < MAX_VARIANTS).then(|| own.clone()));
}
