//! Every actor file's last good descriptor, and which file speaks for each GUID.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::ops::Bound;
use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use wpd_cache::{Index, Table};
use wpd_partition::Node;
use wpd_world::{Actor, Diagnostic, Guid, read_actor};

use super::reader::Disk;
use super::scan::{Listing, is_json_actor, is_within, scan};
use super::stamp::{Stamp, describe, open_stamped, read_stamped};
use super::tree::Tree;
use super::unreal::{Facts, Unreal};
use crate::db::{Database, Db, Query};
use crate::problems::{Owner, Problems};
use crate::{Problem, Result, Severity, World};

/// Files are read this many at a time, which bounds the memory that a first scan needs.
const BATCH: usize = 8192;
const MAX_ACTOR_MIB: u64 = 128;
/// Raise it with any change to what an actor's file is read as, and every file is read again.
const READER: u8 = 1;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct ActorFile {
    stamp: Option<Stamp>,
    reader: u8,
    actor: Option<Arc<Actor>>,
    broken: bool,
    /// The error if it is broken, and otherwise its warnings.
    diagnostics: Box<[Diagnostic]>,
    unreal: Option<Box<Facts>>,
}

pub(crate) struct ActorFiles {
    table: Table,
    /// With the folder of its map's actors.
    unreal: Option<(Unreal, String)>,
    files: BTreeMap<Arc<str>, ActorFile>,
    claims: BTreeSet<(Guid, Arc<str>)>,
    unreadable: BTreeSet<String>,
    /// GUIDs whose file has changed, come or gone.
    changed: Vec<Guid>,
    /// What those files said before.
    displaced: FxHashMap<Guid, Arc<Actor>>,
}

impl ActorFiles {
    /// What the index remembers, which is yet to be compared with the disk.
    pub(crate) fn recall(table: Table, index: &Index, problems: &mut Problems) -> Result<Self> {
        let mut files: Vec<(Arc<str>, ActorFile)> = Vec::new();
        index.for_each(table, |path, file| files.push((path.into(), file)))?;
        for (path, file) in files.iter().filter(|(_, file)| !file.diagnostics.is_empty() || file.unreal.is_some()) {
            problems.set(Owner::Path(path.clone()), file.problems(path));
        }
        let claims: BTreeSet<_> =
            files.iter().filter_map(|(path, file)| Some((file.actor.as_ref()?.guid, path.clone()))).collect();
        let (changed, files) = (claims.iter().map(|(guid, _)| *guid).collect(), files.into_iter().collect());
        Ok(Self {
            table,
            unreal: None,
            files,
            claims,
            changed,
            unreadable: BTreeSet::new(),
            displaced: FxHashMap::default(),
        })
    }

    /// The world's own actors. Recalls them while the folder is walked, then reads what has changed since.
    pub(crate) fn open(
        world: &World,
        tree: &Tree,
        unreal: Option<Unreal>,
        index: &mut Index,
        db: &Database,
        problems: &mut Problems,
    ) -> Result<Self> {
        // Borrowed exclusively, since an index can move to another thread but not be shared with one.
        let (its_index, its_problems) = (&mut *index, &mut *problems);
        let recall = move || Self::recall(Table::Actors, its_index, its_problems);
        let is_actor_path = is_actor_path(unreal.as_ref().map(|_| &*world.actors));
        let (recalled, listing) = rayon::join(recall, || scan(tree, &world.actors, &world.actors, &is_actor_path));
        let mut this = recalled?;
        this.unreal = unreal.map(|mut unreal| {
            this.files.iter().for_each(|(path, file)| unreal.change(path, None, file.unreal.as_deref()));
            (unreal, world.actors.clone())
        });
        this.reconcile(tree, vec![(&world.actors, listing)], index, db, problems)?;
        Ok(this)
    }

    pub(crate) fn unreal(&self) -> Option<&Unreal> {
        self.unreal.as_ref().map(|(unreal, _)| unreal)
    }

    pub(crate) fn unreal_mut(&mut self) -> Option<&mut Unreal> {
        self.unreal.as_mut().map(|(unreal, _)| unreal)
    }

    /// The files of the HLOD actors that Unreal built.
    pub(crate) fn built_hlods(&self) -> impl Iterator<Item = &str> {
        let built = self.files.iter().filter(|(_, file)| file.unreal.as_ref().is_some_and(|facts| facts.is_built_hlod));
        built.map(|(path, _)| &**path)
    }

    pub(crate) fn labelled(&self, problem: Problem) -> Problem {
        let actor = self.files.get(&*problem.path).and_then(|file| file.actor.as_ref());
        Problem { label: actor.and_then(|actor| actor.label.as_deref()).map(String::from), ..problem }
    }

    /// Each path is a file or a folder within `folder`, there or gone. None lies under another.
    pub(crate) fn look_at(
        &mut self,
        tree: &Tree,
        folder: &str,
        paths: &[&str],
        index: &Index,
        db: &Database,
        problems: &mut Problems,
    ) -> Result<()> {
        let is_actor_path = is_actor_path(self.unreal.as_ref().map(|(_, folder)| &**folder));
        let listings = paths
            .par_iter()
            .with_min_len(64)
            .map(move |&path| (path, scan(tree, folder, path, &is_actor_path)))
            .collect();
        self.reconcile(tree, listings, index, db, problems)
    }

    /// Whether any known file is, or lies under, `path`.
    pub(crate) fn knows(&self, path: &str) -> bool {
        self.under(path).next().is_some()
    }

    /// By path, so the first is the one that counts.
    pub(crate) fn claims(&self, guid: Guid) -> impl Iterator<Item = Node> {
        let claims = self.claims.range((guid, Arc::default())..).take_while(move |(claimed, _)| *claimed == guid);
        claims.filter_map(|(_, path)| self.files.get(path)?.node(path))
    }

    /// Each file's path, its last good descriptor, and whether it is broken now.
    pub(super) fn in_folder(&self, folder: &str) -> impl Iterator<Item = (&Arc<str>, Option<Node>, bool)> {
        self.under(folder).map(|(path, file)| (path, file.node(path), file.broken))
    }

    /// Forgets the files and folders for which `is_wanted` is false, and their problems.
    pub(super) fn retain(
        &mut self,
        is_wanted: impl Fn(&str) -> bool,
        index: &Index,
        problems: &mut Problems,
    ) -> Result<()> {
        for path in self.unreadable.extract_if(.., |path| !is_wanted(path)) {
            problems.set(Owner::Path(format!("{path}/").into()), Vec::new());
        }
        let unwanted: Vec<Arc<str>> = self.files.keys().filter(|path| !is_wanted(path)).cloned().collect();
        unwanted.into_iter().try_for_each(|path| self.replace(path, None, index, problems))
    }

    pub(crate) fn take_changed(&mut self) -> (Vec<Guid>, FxHashMap<Guid, Arc<Actor>>) {
        (std::mem::take(&mut self.changed), std::mem::take(&mut self.displaced))
    }

    fn under<'a>(&'a self, path: &str) -> impl Iterator<Item = (&'a Arc<str>, &'a ActorFile)> + use<'a> {
        // `0` is the character after the slash.
        let (first, end) = (format!("{path}/"), format!("{path}0"));
        let inside = self.files.range::<str, _>((Bound::Included(&*first), Bound::Excluded(&*end)));
        self.files.get_key_value(path).into_iter().chain(inside)
    }

    pub(super) fn reconcile(
        &mut self,
        tree: &Tree,
        listings: Vec<(&str, Listing)>,
        index: &Index,
        db: &Database,
        problems: &mut Problems,
    ) -> Result<()> {
        let (mut lost, mut to_read, disk) = (Vec::new(), Vec::new(), Disk::new(tree));
        let checker = self.unreal().map(|unreal| unreal.checker(&disk));
        let holds = |file: &ActorFile| checker.as_ref().is_none_or(|holds| holds(file.unreal.as_deref()));
        for (scanned, Listing { mut files, unreadable }) in listings {
            for path in self.unreadable.extract_if(.., |path| is_within(path, scanned)) {
                problems.set(Owner::Path(format!("{path}/").into()), Vec::new());
            }
            files.par_sort_unstable_by(|a, b| a.0.cmp(&b.0));
            let mut known = self.under(scanned).peekable();
            let mut vanished = Vec::new();
            for (path, stamp) in files {
                vanished.extend(std::iter::from_fn(|| known.next_if(|(known, _)| ***known < *path)));
                // A file that was named itself has been written to, whatever its stamp says.
                let is_unchanged = |file: &ActorFile| {
                    path != scanned && (file.stamp, file.reader) == (Some(stamp), READER) && holds(file)
                };
                if !known.next_if(|(known, _)| ***known == *path).is_some_and(|(_, file)| is_unchanged(file)) {
                    to_read.push(path);
                }
            }
            let is_hidden = |path: &str| unreadable.iter().any(|(folder, _)| is_within(path, folder));
            lost.extend(vanished.into_iter().chain(known).map(|(path, file)| {
                let out_of_reach = || ActorFile { stamp: None, broken: true, diagnostics: [].into(), ..file.clone() };
                (path.clone(), is_hidden(path).then(out_of_reach))
            }));
            for (path, cause) in unreadable {
                problems.set(Owner::Path(format!("{path}/").into()), vec![Problem::new(Severity::Error, &path, cause)]);
                self.unreadable.insert(path);
            }
        }
        lost.into_iter().try_for_each(|(path, kept)| self.replace(path, kept, index, problems))?;
        for batch in to_read.chunks(BATCH) {
            let read: Vec<_> = batch.par_iter().with_min_len(16).map(|path| self.read_file(&disk, path)).collect();
            for (path, file) in batch.iter().zip(read) {
                db.log(&|| Query::ReadActor(path.clone()));
                let path = self
                    .files
                    .get_key_value(path.as_str())
                    .map_or_else(|| path.as_str().into(), |(path, _)| path.clone());
                self.replace(path, file, index, problems)?;
            }
        }
        Ok(())
    }

    /// None if the file has gone since it was listed.
    fn read_file(&self, disk: &Disk, path: &str) -> Option<ActorFile> {
        let missing =
            |outcome: &io::Result<_>| outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound);
        let mut read = self.read_from(&disk.tree.root().join(path), disk, path);
        if missing(&read) {
            // Its level's folder may be written in another case.
            read = disk.tree.locate(path).and_then(|real| self.read_from(&real, disk, path));
        }
        let unreadable = |error| self.broken(path, None, [Diagnostic::new(describe(&error))].into());
        (!missing(&read)).then(|| ActorFile { reader: READER, ..read.unwrap_or_else(unreadable) })
    }

    fn broken(&self, path: &str, stamp: Option<Stamp>, diagnostics: Box<[Diagnostic]>) -> ActorFile {
        ActorFile { stamp, broken: true, diagnostics, ..self.files.get(path).cloned().unwrap_or_default() }
    }

    fn read_from(&self, real: &Path, disk: &Disk, path: &str) -> io::Result<ActorFile> {
        let last = self.files.get(path);
        match self.unreal() {
            None => read_stamped(real, MAX_ACTOR_MIB).map(|(bytes, stamp)| match read_actor(&bytes) {
                Ok((actor, warnings)) => ActorFile {
                    stamp,
                    actor: Some(Arc::new(actor)),
                    diagnostics: warnings.into(),
                    ..ActorFile::default()
                },
                Err(error) => self.broken(path, stamp, [error].into()),
            }),
            Some(unreal) => open_stamped(real).map(|(mut file, _, stamp)| {
                let (actor, facts) =
                    unreal.read_actor(disk, path, &mut file, last.and_then(|last| last.unreal.as_deref()));
                let file = actor.map(|actor| ActorFile { stamp, actor: actor.map(Arc::new), ..ActorFile::default() });
                ActorFile {
                    unreal: Some(Box::new(facts)),
                    ..file.unwrap_or_else(|()| self.broken(path, stamp, [].into()))
                }
            }),
        }
    }

    fn replace(
        &mut self,
        path: Arc<str>,
        file: Option<ActorFile>,
        index: &Index,
        problems: &mut Problems,
    ) -> Result<()> {
        if self.files.get(&path) == file.as_ref() {
            return Ok(());
        }
        problems.set(Owner::Path(path.clone()), file.as_ref().map_or_else(Vec::new, |file| file.problems(&path)));
        match &file {
            Some(file) => index.put(self.table, &path, file)?,
            None => index.remove(self.table, &path)?,
        }
        if let Some((unreal, _)) = &mut self.unreal {
            let [old, new] = [self.files.get(&path), file.as_ref()].map(|file| file?.unreal.as_deref());
            unreal.change(&path, old, new);
        }
        let guid_of = |file: &Option<ActorFile>| Some(file.as_ref()?.actor.as_ref()?.guid);
        let new = guid_of(&file);
        let earlier = match file {
            Some(file) => self.files.insert(path.clone(), file),
            None => self.files.remove(&path),
        };
        let old = guid_of(&earlier);
        self.displaced.extend(old.zip(earlier.and_then(|file| file.actor)));
        if old != new {
            old.map(|guid| self.claims.remove(&(guid, path.clone())));
            self.claims.extend(new.map(|guid| (guid, path)));
        }
        self.changed.extend(old.into_iter().chain(new));
        Ok(())
    }
}

impl ActorFile {
    fn node(&self, path: &Arc<str>) -> Option<Node> {
        Some(Node { actor: self.actor.clone()?, path: path.clone(), broken_by: self.broken.then(|| path.clone()) })
    }

    fn problems(&self, path: &str) -> Vec<Problem> {
        let severity = if self.broken { Severity::Error } else { Severity::Warning };
        let own = self.diagnostics.iter().map(|diagnostic| Problem::from_reader(severity, path, diagnostic.clone()));
        own.chain(self.unreal.iter().flat_map(|facts| facts.problems.clone())).collect()
    }
}

/// `unreal` is the folder of a map's actors.
fn is_actor_path(unreal: Option<&str>) -> impl Fn(&str) -> bool + Sync {
    move |path| unreal.map_or_else(|| is_json_actor(path), |folder| Unreal::is_actor_path(folder, path))
}
