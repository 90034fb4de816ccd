//! Lets the many actors that are only a placed mesh share one list of components.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use wpd_world::Component;

use super::world_source::ActorFile;

/// A mesh is seldom used in more ways, such as tints, and each costs a comparison.
const MAX_VARIANTS: usize = 8;
/// The pool outlives the actors, so it takes no large lists.
const MAX_COPIES: usize = 4;

/// They are by the path of their first asset.
#[derive(Default)]
pub(super) struct ComponentPool(FxHashMap<Box<str>, Vec<Arc<[Component]>>>);

impl ComponentPool {
    /// It leaves an actor alone that is in use already.
    pub(super) fn share(&mut self, file: &mut ActorFile) {
        let Some(own) = file.actor.as_mut().and_then(Arc::get_mut).map(|actor| &mut actor.components) else { return };
        let is_small = own.iter().map(|component| component.transforms.len()).sum::<usize>() <= MAX_COPIES;
        let Some(path) = own.first().filter(|_| is_small).map(|first| first.asset.path()) else { return };
        match self.0.get_mut(path) {
            None => _ = self.0.insert(path.into(), vec![own.clone()]),
            Some(variants) => match variants.iter().find(|known| *known == own) {
                Some(known) => *own = known.clone(),
                None => variants.extend((variants.len() < MAX_VARIANTS).then(|| own.clone())),
            },
        }
    }
}
