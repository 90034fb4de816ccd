//! Which files speak for each GUID. All but the first by path are duplicates.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use wpd_partition::Node;
use wpd_world::{Actor, ActorPath, Guid};

use super::world_source::ActorFile;
use crate::guid_table::{GuidTable, HasGuid};

struct GuidClaim {
    actor: Arc<Actor>,
    path: ActorPath,
}

#[derive(Default)]
pub(super) struct Claims {
    firsts: GuidTable<GuidClaim>,
    duplicates: BTreeMap<(Guid, String), GuidClaim>,
    /// They are by GUID, so that no sound actor's path need be spelled out.
    broken_files: FxHashMap<Guid, Vec<Arc<str>>>,
}

impl HasGuid for GuidClaim {
    fn guid(&self) -> Guid {
        self.actor.guid
    }
}

impl GuidClaim {
    fn path(&self) -> Cow<'_, str> {
        self.path.of(&self.actor)
    }
}

impl Claims {
    pub(super) fn with_capacity(actors: usize) -> Self {
        let mut claims = Self::default();
        claims.firsts.make_room_for(actors);
        claims
    }

    /// As [`Self::of`] is about to be asked for each, this has their misses of the processor's cache overlap.
    pub(super) fn prefetch(&self, guids: &[Guid]) {
        self.firsts.prefetch(guids);
    }

    /// They come by path, so the first is the one that counts.
    pub(super) fn of(&self, guid: Guid) -> impl Iterator<Item = Node> {
        let broken = self.broken_files.get(&guid).map_or(&[][..], Vec::as_slice);
        self.firsts.get(guid).into_iter().chain(self.duplicates_of(guid)).map(|claim| {
            let broken_by = broken.iter().find(|path| ***path == *claim.path());
            Node { actor: claim.actor.clone(), path: claim.path.or_broken_by(broken_by) }
        })
    }

    fn duplicates_of(&self, guid: Guid) -> impl Iterator<Item = &GuidClaim> {
        let from = self.duplicates.range((guid, String::new())..);
        from.take_while(move |((claimed, _), _)| *claimed == guid).map(|(_, claim)| claim)
    }

    pub(super) fn add(&mut self, path: &ActorPath, file: &ActorFile) {
        for actor in file.actors() {
            let mut claim = GuidClaim { actor: actor.clone(), path: path.clone() };
            if file.is_broken {
                self.broken_files.entry(actor.guid).or_default().push(claim.path().into());
            }
            match self.firsts.get_mut(actor.guid) {
                None => self.firsts.insert(claim),
                Some(first) => {
                    if claim.path() <= first.path() {
                        std::mem::swap(first, &mut claim);
                    }
                    if claim.path() != first.path() {
                        self.duplicates.insert((actor.guid, claim.path().into()), claim);
                    }
                }
            }
        }
    }

    pub(super) fn remove(&mut self, path: &str, file: &ActorFile) {
        for guid in file.actors().iter().map(|actor| actor.guid) {
            if let Some(mut broken) = self.broken_files.remove(&guid) {
                broken.retain(|known| **known != *path);
                self.broken_files.extend((!broken.is_empty()).then_some((guid, broken)));
            }
            self.duplicates.remove(&(guid, path.into()));
            let next = self.duplicates_of(guid).next().map(|claim| (guid, claim.path().into()));
            let Some(first) = self.firsts.get_mut(guid).filter(|claim| claim.path() == path) else { continue };
            match next.and_then(|key| self.duplicates.remove(&key)) {
                Some(next) => *first = next,
                None => _ = self.firsts.remove(guid),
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
                claims.add(&(*path).into(), &file);
                files.insert(path, file);
            }
            for guid in (0..3).map(Guid::from) {
                let all = files.iter().map(|(path, file)| Node {
                    actor: file.actors()[0].clone(),
                    path: ActorPath::from(&**path).or_broken_by(file.is_broken.then_some(path)),
                });
                assert_eq!(Vec::from_iter(claims.of(guid)), Vec::from_iter(all.filter(|it| it.actor.guid == guid)));
            }
        }
    }
}
