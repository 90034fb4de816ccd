//! Which files speak for each GUID. All but the first by path are duplicates.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use rustc_hash::{FxBuildHasher, FxHashSet};
use wpd_partition::Node;
use wpd_world::{Actor, Guid};

use super::world_source::ActorFile;

struct GuidClaim {
    actor: Arc<Actor>,
    path: Arc<str>,
}

#[derive(Default)]
pub(super) struct Claims {
    /// A map would hold each GUID a second time.
    firsts: HashTable<GuidClaim>,
    duplicates: BTreeMap<(Guid, Arc<str>), Arc<Actor>>,
    broken_files: FxHashSet<Arc<str>>,
}

fn hash_of(guid: Guid) -> u64 {
    FxBuildHasher.hash_one(guid)
}

impl Claims {
    pub(super) fn with_capacity(actors: usize) -> Self {
        Self { firsts: HashTable::with_capacity(actors), ..Self::default() }
    }

    /// They come by path, so the first is the one that counts.
    pub(super) fn of(&self, guid: Guid) -> impl Iterator<Item = Node> {
        let first = self.firsts.find(hash_of(guid), |claim| claim.actor.guid == guid);
        let claims = first.map(|claim| (&claim.path, &claim.actor)).into_iter().chain(self.duplicates_of(guid));
        claims.map(|(path, actor)| Node {
            actor: actor.clone(),
            path: path.clone(),
            broken_by: self.broken_files.get(path).cloned(),
        })
    }

    fn duplicates_of(&self, guid: Guid) -> impl Iterator<Item = (&Arc<str>, &Arc<Actor>)> {
        let from = (!self.duplicates.is_empty()).then(|| self.duplicates.range((guid, Arc::default())..));
        let own = from.into_iter().flatten().take_while(move |((claimed, _), _)| *claimed == guid);
        own.map(|((_, path), actor)| (path, actor))
    }

    pub(super) fn add(&mut self, path: &Arc<str>, file: &ActorFile) {
        self.broken_files.extend(file.is_broken.then(|| path.clone()));
        for actor in file.actors() {
            let mut claim = GuidClaim { actor: actor.clone(), path: path.clone() };
            let is_same = |known: &GuidClaim| known.actor.guid == actor.guid;
            match self.firsts.entry(hash_of(actor.guid), is_same, |known| hash_of(known.actor.guid)) {
                Entry::Vacant(place) => _ = place.insert(claim),
                Entry::Occupied(mut first) => {
                    if claim.path <= first.get().path {
                        std::mem::swap(first.get_mut(), &mut claim);
                    }
                    if claim.path != first.get().path {
                        self.duplicates.insert((actor.guid, claim.path), claim.actor);
                    }
                }
            }
        }
    }

    pub(super) fn remove(&mut self, path: &Arc<str>, file: &ActorFile) {
        self.broken_files.remove(path);
        for guid in file.actors().iter().map(|actor| actor.guid) {
            self.duplicates.remove(&(guid, path.clone()));
            let next = self.duplicates_of(guid).next().map(|(path, _)| (guid, path.clone()));
            let is_own = |claim: &GuidClaim| claim.actor.guid == guid && claim.path == *path;
            let Ok(mut first) = self.firsts.find_entry(hash_of(guid), is_own) else { continue };
            match next.and_then(|key| self.duplicates.remove_entry(&key)) {
                Some(((_, path), actor)) => *first.get_mut() = GuidClaim { actor, path },
                None => _ = first.remove(),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use glam::DAffine3;

    use super::*;

    #[test]
    fn the_files_of_a_guid_come_by_path_however_they_came_and_went() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut claims = Claims::default();
        let mut files: BTreeMap<Arc<str>, ActorFile> = BTreeMap::new();
        for _ in 0..500 {
            let path: Arc<str> = rng.char('a'..='h').to_string().into();
            if let Some(earlier) = files.remove(&path) {
                claims.remove(&path, &earlier);
            }
            if rng.bool() {
                let actor = Actor::new(rng.u128(..3).into(), "", DAffine3::IDENTITY, Vec::new());
                let file = ActorFile { actor: Some(Arc::new(actor)), is_broken: rng.bool(), ..ActorFile::default() };
                claims.add(&path, &file);
                files.insert(path, file);
            }
            for guid in (0..3).map(Guid::from) {
                let all = files.iter().map(|(path, file)| file.node(&file.actors()[0], path));
                assert_eq!(Vec::from_iter(claims.of(guid)), Vec::from_iter(all.filter(|it| it.actor.guid == guid)));
            }
        }
    }
}
