//! The actor files that have been read, by path. A world may have millions, so an ordinary one takes three words.

use std::borrow::Cow;
use std::sync::Arc;

use wpd_world::{Actor, ActorPath};

use super::reader::ReadPass;
use super::stamp::StampHash;
use super::world_source::{ActorFile, READER_VERSION};

/// An insertion moves at most so many files.
const MAX_RUN: usize = 256;

#[derive(PartialEq)]
pub(super) enum KnownFile {
    /// It has an actor and a stamp, and nothing else.
    Ordinary {
        path: ActorPath,
        actor: Arc<Actor>,
        stamp: StampHash,
    },
    Other(Box<(ActorPath, ActorFile)>),
}

/// Runs of files in the order of their paths, each after a path that lies between it and the run before.
pub(super) struct KnownFiles(Vec<(Box<str>, Vec<KnownFile>)>);

impl KnownFile {
    /// `neighbour` is the file before it, or what it was before.
    pub(super) fn new(path: &str, file: &ActorFile, neighbour: Option<&Self>) -> Self {
        let Some(actor) = &file.actor else { return Self::Other(Box::new((path.into(), file.clone()))) };
        let path = ActorPath::abbreviated(path, actor, neighbour.map(Self::actor_path));
        match file.stamp.filter(|_| file.is_ordinary() && file.reader_version == READER_VERSION) {
            Some(stamp) => Self::Ordinary { path, actor: actor.clone(), stamp: stamp.hashed() },
            None => Self::Other(Box::new((path, file.clone()))),
        }
    }

    pub(super) fn actor_path(&self) -> &ActorPath {
        match self {
            Self::Ordinary { path, .. } => path,
            Self::Other(other) => &other.0,
        }
    }

    pub(super) fn path(&self) -> Cow<'_, str> {
        match self {
            Self::Ordinary { path, actor, .. } => path.of(actor),
            Self::Other(other) => other.1.actor.as_ref().map_or(other.0.start().into(), |actor| other.0.of(actor)),
        }
    }

    /// It may lack its stamp.
    pub(super) fn file(&self) -> Cow<'_, ActorFile> {
        match self {
            Self::Ordinary { actor, .. } => {
                let actor = Some(actor.clone());
                Cow::Owned(ActorFile { actor, reader_version: READER_VERSION, ..ActorFile::default() })
            }
            Self::Other(other) => Cow::Borrowed(&other.1),
        }
    }

    /// Whether a file with this stamp would be read the same again.
    pub(super) fn is_current(&self, listed: StampHash, context: Option<u32>, pass: &ReadPass) -> bool {
        match self {
            Self::Ordinary { stamp, .. } => *stamp == listed && context.is_none(),
            Self::Other(other) => other.1.is_current(listed, context, pass),
        }
    }
}

impl Default for KnownFiles {
    fn default() -> Self {
        Self(vec![Default::default()])
    }
}

impl KnownFiles {
    /// The run and the place in it of the first file that is not before `path`.
    fn find(&self, path: &str) -> (usize, usize) {
        let run = self.0.partition_point(|(start, _)| **start <= *path) - 1;
        let files = &self.0[run].1;
        let is_before = |file: &KnownFile| *file.path() < *path;
        // A first scan brings them in order, and each comparison spells out a path.
        (run, if files.last().is_some_and(is_before) { files.len() } else { files.partition_point(is_before) })
    }

    /// Those that are not before `path`.
    pub(super) fn from(&self, path: &str) -> impl Iterator<Item = &KnownFile> + use<'_> {
        let (run, place) = self.find(path);
        self.0[run].1[place..].iter().chain(self.0[run + 1..].iter().flat_map(|(_, files)| files))
    }

    pub(super) fn get(&self, path: &str) -> Option<&KnownFile> {
        self.from(path).next().filter(|file| file.path() == path)
    }

    /// The file at `path`, or else one near it.
    pub(super) fn near(&self, path: &str) -> Option<&KnownFile> {
        let (run, place) = self.find(path);
        let files = &self.0[run].1;
        files.get(place).filter(|file| file.path() == path).or(files.get(place.saturating_sub(1)))
    }

    /// `path` comes after every other.
    pub(super) fn push(&mut self, path: &str, file: ActorFile) {
        let run = self.0.len() - 1;
        let files = &self.0[run].1;
        self.insert_at(run, files.len(), KnownFile::new(path, &file, files.last()));
    }

    /// Gives what was there.
    pub(super) fn replace(&mut self, path: &str, file: Option<KnownFile>) -> Option<KnownFile> {
        let (run, place) = self.find(path);
        let files = &mut self.0[run].1;
        let earlier = files.get(place).is_some_and(|known| known.path() == path).then(|| files.remove(place));
        match file {
            Some(file) => self.insert_at(run, place, file),
            None if files.is_empty() && run > 0 => drop(self.0.remove(run)),
            None => {}
        }
        earlier
    }

    fn insert_at(&mut self, run: usize, place: usize, file: KnownFile) {
        let files = &mut self.0[run].1;
        if files.len() < MAX_RUN {
            return files.insert(place, file);
        }
        // Files that come in order leave full runs behind.
        let mut rest = files.split_off(place.max(MAX_RUN / 2));
        if place < MAX_RUN / 2 {
            files.insert(place, file)
        } else {
            rest.insert(0, file)
        }
        self.0.insert(run + 1, (rest[0].path().into(), rest));
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use glam::DAffine3;

    use super::*;

    #[test]
    fn files_stay_in_the_order_of_their_paths_however_they_come_and_go() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut files = KnownFiles::default();
        let mut expected = BTreeSet::new();
        for share_kept in [0.9, 0.0, 0.5] {
            for _ in 0..6000 {
                let label = rng.u32(..400).to_string();
                let path = format!("{}/{label}{}.json", rng.char('a'..='b'), ["", " copy"][rng.usize(..2)]);
                let actor = Actor::new(rng.u128(..).into(), &label, DAffine3::IDENTITY, Vec::new());
                let file = ActorFile { actor: rng.bool().then(|| Arc::new(actor)), ..ActorFile::default() };
                let file = (rng.f32() < share_kept).then(|| KnownFile::new(&path, &file, files.near(&path)));
                let was_there = expected.remove(&path);
                expected.extend(file.is_some().then(|| path.clone()));
                assert_eq!(files.replace(&path, file).is_some(), was_there);
                assert_eq!(files.get(&path).is_some(), expected.contains(&path));
            }
            assert_eq!(Vec::from_iter(files.from("").map(KnownFile::path)), Vec::from_iter(expected.iter().cloned()));
        }
        assert_eq!(size_of::<KnownFile>(), 3 * size_of::<u64>());
    }
}
