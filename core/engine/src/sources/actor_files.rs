//! Every actor file's last good descriptor.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;
use wpd_cache::Table;
use wpd_world::{Actor, Diagnostic, Guid};

use super::actor_rows::ActorRows;
use super::claims::Claims;
use super::content_pool::ContentPool;
use super::folder::WorldFolder;
use super::known_files::{KnownFile, KnownFiles};
use super::listed_files::ListedFiles;
use super::reader::ReadPass;
use super::scan::Listing;
use super::stamp::describe;
use super::world_source::{ActorFile, NamedLayers, READER_VERSION, WorldSource};
use crate::error::Result;
use crate::journal::{Journal, Query};
use crate::problems::{Owner, Problem, Severity};
use crate::world::is_within;

/// Files are read this many at a time, which bounds the memory that a first scan needs.
const BATCH: usize = 1024;

pub(super) struct ActorFiles {
    table: Table,
    files: KnownFiles,
    pub(super) claims: Claims,
    pub(super) unreadable: BTreeSet<String>,
    /// These actors' files have changed, come or gone.
    pub(super) changed: Vec<Guid>,
    contents: ContentPool,
    /// Pairs of a file that an actor was read with, and that actor's own.
    dependents: BTreeSet<(String, Arc<str>)>,
    pub(super) named_layers: NamedLayers,
    /// A layer has got its first actor or lost its last.
    pub(super) names_other_layers: bool,
}

fn folder_owner(path: &str) -> Owner {
    Owner::Path(format!("{path}/").into())
}

/// Each path comes with what was last read there, and goes with what is there now.
fn read_all(
    files: &[(String, ActorFile)],
    source: &dyn WorldSource,
    pass: &ReadPass,
) -> Vec<(String, Option<ActorFile>)> {
    files.par_iter().with_min_len(16).map(|(path, last)| (path.clone(), read(path, last, source, pass))).collect()
}

/// None if the file has gone since it was listed.
fn read(path: &str, last: &ActorFile, source: &dyn WorldSource, pass: &ReadPass) -> Option<ActorFile> {
    let is_missing = |read: &io::Result<_>| read.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound);
    let mut read = source.read_actor(&pass.folder.root().join(path), path, last, pass);
    if is_missing(&read) {
        // Its level's folder may be written in another case.
        read = pass.folder.locate(path).and_then(|real| source.read_actor(&real, path, last, pass));
    }
    pass.folder.note_if_in_use(path, &read);
    let unreadable = |error| last.broken(None, Some(Diagnostic::new(describe(&error))));
    (!is_missing(&read)).then(|| ActorFile { reader_version: READER_VERSION, ..read.unwrap_or_else(unreadable) })
}

impl ActorFiles {
    /// What the index remembers, which is yet to be compared with the disk.
    pub(super) fn recall(table: Table, journal: &mut Journal) -> Result<Self> {
        let mut files = KnownFiles::default();
        let mut contents = ContentPool::default();
        let mut count = 0;
        let mut rows = ActorRows::default();
        journal.index.for_each_encoded(table, &mut |path, row| {
            let Some(file) = rows.decode(row, &mut contents) else { return };
            count += file.actors().len();
            files.push(path, file);
        })?;
        let mut recalled = Self {
            table,
            files: KnownFiles::default(),
            changed: Vec::with_capacity(count),
            contents,
            claims: Claims::with_capacity(count),
            unreadable: BTreeSet::new(),
            dependents: BTreeSet::new(),
            named_layers: NamedLayers::default(),
            names_other_layers: false,
        };
        for known in files.from("") {
            let file = &*known.file();
            recalled.claims.add(known.actor_path(), file);
            recalled.changed.extend(file.actors().iter().map(|actor| actor.guid));
            if !file.diagnostics.is_empty() || file.provenance.is_some() {
                let path: Arc<str> = known.path().into();
                journal.problems.set(Owner::Path(path.clone()), file.problems(&path));
                recalled.change_provenance(&path, None, Some(file));
            }
        }
        Ok(Self { files, ..recalled })
    }

    /// Whether any known file is, or lies under, `path`.
    pub(super) fn knows(&self, path: &str) -> bool {
        self.under(path).next().is_some()
    }

    pub(super) fn actor_in(&self, path: &str) -> Option<Arc<Actor>> {
        self.files.get(path)?.file().actor.clone()
    }

    /// The actor files that were read with the file at `path`, or one under it.
    pub(super) fn dependents<'a>(&'a self, path: &'a str) -> impl Iterator<Item = &'a str> {
        let alike = self.dependents.range((path.to_owned(), Arc::default())..);
        let alike = alike.take_while(move |(file, _)| file.starts_with(path));
        alike.filter(move |(file, _)| is_within(file, path)).map(|(_, actor)| &**actor)
    }

    /// Forgets the files and folders for which `is_wanted` is false, and their problems.
    pub(super) fn retain(&mut self, is_wanted: impl Fn(&str) -> bool, journal: &mut Journal) -> Result<()> {
        for path in self.unreadable.extract_if(.., |path| !is_wanted(path)) {
            journal.problems.clear(folder_owner(&path));
        }
        let unwanted: Vec<Arc<str>> =
            self.files.from("").map(KnownFile::path).filter(|path| !is_wanted(path)).map(Arc::from).collect();
        unwanted.into_iter().try_for_each(|path| self.replace(path, None, journal))
    }

    pub(super) fn under<'a>(&'a self, path: &str) -> impl Iterator<Item = (Cow<'a, str>, &'a KnownFile)> + use<'a> {
        let folder = format!("{path}/");
        let files = self.files.from(&folder).map(|file| (file.path(), file));
        let inside = files.take_while(move |(path, _)| path.starts_with(&folder));
        self.files.get(path).map(|file| (file.path(), file)).into_iter().chain(inside)
    }

    /// Each listing is of a file or a folder, there or gone. None lies under another.
    pub(super) fn reconcile(
        &mut self,
        listings: Vec<(&str, Listing)>,
        source: &dyn WorldSource,
        folder: &WorldFolder,
        journal: &mut Journal,
    ) -> Result<()> {
        let mut lost = Vec::new();
        let mut to_read = ListedFiles::default();
        let pass = ReadPass::new(folder);
        let context = source.context();
        for (scanned, Listing { files, unreadable }) in listings {
            for path in self.unreadable.extract_if(.., |path| is_within(path, scanned)) {
                journal.problems.clear(folder_owner(&path));
            }
            let mut known = self.under(scanned).peekable();
            let mut vanished = Vec::new();
            for (path, stamp) in files.into_files() {
                vanished.extend(std::iter::from_fn(|| known.next_if(|(known, _)| **known < *path)));
                let last = known.next_if(|(known, _)| **known == *path);
                // A file that was named itself has been written to, whatever its stamp says.
                if path == scanned || !last.is_some_and(|(_, file)| file.is_current(stamp, context, &pass)) {
                    to_read.push(&path, stamp);
                }
            }
            let is_hidden = |path: &str| unreadable.iter().any(|(folder, _)| is_within(path, folder));
            let missing = vanished.into_iter().chain(known);
            let kept = |path: &str, known: &KnownFile| is_hidden(path).then(|| known.file().broken(None, None));
            lost.extend(missing.map(|(path, known)| (Arc::from(&*path), kept(&path, known))));
            for (path, cause) in unreadable {
                journal.problems.set(folder_owner(&path), vec![Problem::new(Severity::Error, &path, cause)]);
                self.unreadable.insert(path);
            }
        }
        lost.into_iter().try_for_each(|(path, kept)| self.replace(path, kept, journal))?;
        let mut unrecorded = Vec::new();
        for batch in &to_read.into_files().chunks(BATCH) {
            let with_last = |(path, _): (String, _)| {
                let last = self.files.get(&path).map(|known| known.file().into_owned());
                (path, last.unwrap_or_default())
            };
            let batch: Vec<(String, ActorFile)> = batch.map(with_last).collect();
            let earlier = std::mem::take(&mut unrecorded);
            let mut read_batch = || unrecorded = read_all(&batch, source, &pass);
            if earlier.is_empty() {
                read_batch();
            } else {
                // This thread records one batch while the pool reads the next.
                rayon::in_place_scope(|scope| {
                    scope.spawn(|_| read_batch());
                    self.replace_all(earlier, journal)
                })?;
            }
        }
        self.replace_all(unrecorded, journal)
    }

    fn replace_all(&mut self, files: Vec<(String, Option<ActorFile>)>, journal: &mut Journal) -> Result<()> {
        files.into_iter().try_for_each(|(path, file)| {
            journal.queries.note(|| Query::Node(path.clone()));
            self.replace(path.into(), file, journal)
        })
    }

    fn replace(&mut self, path: Arc<str>, mut file: Option<ActorFile>, journal: &mut Journal) -> Result<()> {
        if let Some(file) = &mut file {
            self.contents.share(file);
        }
        let near = self.files.near(&path);
        let known = file.as_ref().map(|file| KnownFile::new(&path, file, near));
        if near.filter(|near| *near.path() == *path) == known.as_ref() {
            return Ok(());
        }
        let problems = file.as_ref().map_or_else(Vec::new, |file| file.problems(&path));
        journal.problems.set(Owner::Path(path.clone()), problems);
        match &file {
            Some(file) => journal.index.put(self.table, &path, file)?,
            None => journal.index.remove(self.table, &path)?,
        }
        let actor_path = known.as_ref().map(|known| known.actor_path().clone());
        let earlier = self.files.replace(&path, known).map(|earlier| earlier.file().into_owned());
        self.change_provenance(&path, earlier.as_ref(), file.as_ref());
        earlier.iter().for_each(|earlier| self.claims.remove(&path, earlier));
        actor_path.iter().zip(&file).for_each(|(path, file)| self.claims.add(path, file));
        self.changed.extend(earlier.iter().chain(&file).flat_map(ActorFile::actors).map(|actor| actor.guid));
        Ok(())
    }

    fn change_provenance(&mut self, path: &Arc<str>, old: Option<&ActorFile>, new: Option<&ActorFile>) {
        let [old, new] = [old, new].map(|file| file?.provenance.as_deref());
        for file in old.iter().flat_map(|old| &old.files) {
            self.dependents.remove(&(file.path.clone(), path.clone()));
        }
        self.dependents.extend(new.iter().flat_map(|new| &new.files).map(|file| (file.path.clone(), path.clone())));
        // The new one comes first, so that a layer which both name never counts as gone.
        for (provenance, step) in new.map(|new| (new, 1)).into_iter().chain(old.map(|old| (old, -1))) {
            self.names_other_layers |= self.named_layers.count(provenance, step);
        }
    }
}
