//! Every actor file's last good descriptor.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::ops::Bound;
use std::sync::Arc;

use rayon::prelude::*;
use wpd_cache::Table;
use wpd_world::{Actor, Diagnostic, Guid};

use super::claims::Claims;
use super::component_pool::ComponentPool;
use super::folder::WorldFolder;
use super::reader::ReadPass;
use super::scan::Listing;
use super::stamp::describe;
use super::world_source::{ActorFile, NamedLayers, READER_VERSION, WorldSource};
use crate::error::Result;
use crate::journal::{Journal, Query};
use crate::problems::{Owner, Problem, Severity};
use crate::world::is_within;

/// Files are read this many at a time, which bounds the memory that a first scan needs.
const BATCH: usize = 8192;

pub(super) struct ActorFiles {
    table: Table,
    /// They are boxed, since the tree's nodes are often half empty.
    files: BTreeMap<Arc<str>, Box<ActorFile>>,
    pub(super) claims: Claims,
    pub(super) unreadable: BTreeSet<String>,
    /// These actors' files have changed, come or gone.
    pub(super) changed: Vec<Guid>,
    components: ComponentPool,
    /// Pairs of a file that an actor was read with, and that actor's own.
    dependents: BTreeSet<(String, Arc<str>)>,
    pub(super) named_layers: NamedLayers,
    /// A layer has got its first actor or lost its last.
    pub(super) names_other_layers: bool,
}

fn folder_owner(path: &str) -> Owner {
    Owner::Path(format!("{path}/").into())
}

impl ActorFiles {
    /// What the index remembers, which is yet to be compared with the disk.
    pub(super) fn recall(table: Table, journal: &mut Journal) -> Result<Self> {
        let mut files: Vec<(Arc<str>, Box<ActorFile>)> = Vec::new();
        let mut components = ComponentPool::default();
        journal.index.for_each(table, |path, mut file: Box<ActorFile>| {
            components.share(&mut file);
            files.push((path.into(), file));
        })?;
        let mut recalled = Self {
            table,
            files: BTreeMap::new(),
            changed: Vec::with_capacity(files.len()),
            components,
            claims: Claims::with_capacity(files.len()),
            unreadable: BTreeSet::new(),
            dependents: BTreeSet::new(),
            named_layers: NamedLayers::default(),
            names_other_layers: false,
        };
        for (path, file) in &files {
            recalled.claims.add(path, file);
            recalled.changed.extend(file.actors().iter().map(|actor| actor.guid));
            if !file.diagnostics.is_empty() || file.provenance.is_some() {
                journal.problems.set(Owner::Path(path.clone()), file.problems(path));
                recalled.change_provenance(path, None, Some(file));
            }
        }
        Ok(Self { files: files.into_iter().collect(), ..recalled })
    }

    /// Whether any known file is, or lies under, `path`.
    pub(super) fn knows(&self, path: &str) -> bool {
        self.under(path).next().is_some()
    }

    pub(super) fn actor_in(&self, path: &str) -> Option<&Arc<Actor>> {
        self.files.get(path)?.actor.as_ref()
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
        let unwanted: Vec<Arc<str>> = self.files.keys().filter(|path| !is_wanted(path)).cloned().collect();
        unwanted.into_iter().try_for_each(|path| self.replace(path, None, journal))
    }

    pub(super) fn under<'a>(&'a self, path: &str) -> impl Iterator<Item = (&'a Arc<str>, &'a ActorFile)> + use<'a> {
        let first = format!("{path}/");
        // `0` is the character after the slash.
        let end = format!("{path}0");
        let inside = self.files.range::<str, _>((Bound::Included(&*first), Bound::Excluded(&*end)));
        self.files.get_key_value(path).into_iter().chain(inside).map(|(path, file)| (path, &**file))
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
        let mut to_read = Vec::new();
        let pass = ReadPass::new(folder);
        let context = source.context();
        for (scanned, Listing { files, unreadable }) in listings {
            for path in self.unreadable.extract_if(.., |path| is_within(path, scanned)) {
                journal.problems.clear(folder_owner(&path));
            }
            let mut known = self.under(scanned).peekable();
            let mut vanished = Vec::new();
            for (path, stamp) in files.into_files() {
                vanished.extend(std::iter::from_fn(|| known.next_if(|(known, _)| ***known < *path)));
                let last = known.next_if(|(known, _)| ***known == *path);
                // A file that was named itself has been written to, whatever its stamp says.
                if path == scanned || !last.is_some_and(|(_, file)| file.is_current(stamp, context, &pass)) {
                    to_read.push(path);
                }
            }
            let is_hidden = |path: &str| unreadable.iter().any(|(folder, _)| is_within(path, folder));
            let missing = vanished.into_iter().chain(known);
            lost.extend(missing.map(|(path, file)| (path.clone(), is_hidden(path).then(|| file.broken(None, None)))));
            for (path, cause) in unreadable {
                journal.problems.set(folder_owner(&path), vec![Problem::new(Severity::Error, &path, cause)]);
                self.unreadable.insert(path);
            }
        }
        lost.into_iter().try_for_each(|(path, kept)| self.replace(path, kept, journal))?;
        for batch in to_read.chunks(BATCH) {
            let read: Vec<_> = batch.par_iter().with_min_len(16).map(|path| self.read(path, source, &pass)).collect();
            for (path, file) in batch.iter().zip(read) {
                journal.queries.note(|| Query::Node(path.clone()));
                let known = self.files.get_key_value(path.as_str());
                self.replace(known.map_or_else(|| path.as_str().into(), |(path, _)| path.clone()), file, journal)?;
            }
        }
        Ok(())
    }

    /// None if the file has gone since it was listed.
    fn read(&self, path: &str, source: &dyn WorldSource, pass: &ReadPass) -> Option<ActorFile> {
        let blank = ActorFile::default();
        let last = self.files.get(path).map_or(&blank, Box::as_ref);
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

    fn replace(&mut self, path: Arc<str>, mut file: Option<ActorFile>, journal: &mut Journal) -> Result<()> {
        if self.files.get(&path).map(Box::as_ref) == file.as_ref() {
            return Ok(());
        }
        file.iter_mut().for_each(|file| self.components.share(file));
        let problems = file.as_ref().map_or_else(Vec::new, |file| file.problems(&path));
        journal.problems.set(Owner::Path(path.clone()), problems);
        match &file {
            Some(file) => journal.index.put(self.table, &path, file)?,
            None => journal.index.remove(self.table, &path)?,
        }
        let earlier = self.files.remove(&path).map(|earlier| *earlier);
        self.change_provenance(&path, earlier.as_ref(), file.as_ref());
        earlier.iter().for_each(|earlier| self.claims.remove(&path, earlier));
        file.iter().for_each(|file| self.claims.add(&path, file));
        self.changed.extend(earlier.iter().chain(&file).flat_map(ActorFile::actors).map(|actor| actor.guid));
        self.files.extend(file.map(|file| (path, Box::new(file))));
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
