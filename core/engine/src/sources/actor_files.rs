//! Every actor file's last good descriptor, and which file speaks for each GUID.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::ops::Bound;
use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use wpd_cache::{Index, Table};
use wpd_partition::Node;
use wpd_world::{ACTORS_FOLDER, Actor, Diagnostic, Guid, Reading, read_actor};

use super::scan::{Listing, is_within, scan};
use super::stamp::{Stamp, describe, read_stamped};
use crate::db::{Database, Db, Query};
use crate::problems::{Owner, Problems};
use crate::{Problem, Result, Severity};

/// Files are read this many at a time, which bounds the memory that a first scan needs.
const BATCH: usize = 8192;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct ActorFile {
    stamp: Option<Stamp>,
    actor: Option<Arc<Actor>>,
    broken: bool,
    /// The error if it is broken, and otherwise its warnings.
    diagnostics: Box<[Diagnostic]>,
}

pub(crate) struct ActorFiles {
    table: Table,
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
        for (path, file) in files.iter().filter(|(_, file)| !file.diagnostics.is_empty()) {
            problems.set(Owner::Path(path.clone()), file.problems(path));
        }
        let claims: BTreeSet<_> =
            files.iter().filter_map(|(path, file)| Some((file.actor.as_ref()?.guid, path.clone()))).collect();
        let (changed, files) = (claims.iter().map(|(guid, _)| *guid).collect(), files.into_iter().collect());
        Ok(Self { table, files, claims, changed, unreadable: BTreeSet::new(), displaced: FxHashMap::default() })
    }

    /// The world's own actors. Recalls them while the folder is walked, then reads what has changed since.
    pub(crate) fn open(root: &Path, index: &mut Index, db: &Database, problems: &mut Problems) -> Result<Self> {
        // Borrowed exclusively, since an index can move to another thread but not be shared with one.
        let (its_index, its_problems) = (&mut *index, &mut *problems);
        let recall = move || Self::recall(Table::Actors, its_index, its_problems);
        let (recalled, listing) = rayon::join(recall, || scan(root, ACTORS_FOLDER));
        let mut this = recalled?;
        this.reconcile(root, vec![(ACTORS_FOLDER, listing)], index, db, problems)?;
        Ok(this)
    }

    /// Each path is a file or a folder, there or gone. None lies under another.
    pub(crate) fn look_at(
        &mut self,
        root: &Path,
        paths: &[&str],
        index: &Index,
        db: &Database,
        problems: &mut Problems,
    ) -> Result<()> {
        let listings = paths.par_iter().with_min_len(64).map(|&path| (path, scan(root, path))).collect();
        self.reconcile(root, listings, index, db, problems)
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
        root: &Path,
        listings: Vec<(&str, Listing)>,
        index: &Index,
        db: &Database,
        problems: &mut Problems,
    ) -> Result<()> {
        let (mut lost, mut to_read) = (Vec::new(), Vec::new());
        for (scanned, Listing { mut files, unreadable }) in listings {
            for path in self.unreadable.extract_if(.., |path| is_within(path, scanned)) {
                problems.set(Owner::Path(format!("{path}/").into()), Vec::new());
            }
            files.par_sort_unstable_by(|a, b| a.0.cmp(&b.0));
            let mut known = self.under(scanned).peekable();
            let mut vanished = Vec::new();
            for (path, stamp) in files {
                vanished.extend(std::iter::from_fn(|| known.next_if(|(known, _)| ***known < *path)));
                if known.next_if(|(known, _)| ***known == *path).is_none_or(|(_, file)| file.stamp != Some(stamp)) {
                    to_read.push(path);
                }
            }
            let is_hidden = |path: &str| unreadable.iter().any(|(folder, _)| is_within(path, folder));
            lost.extend(vanished.into_iter().chain(known).map(|(path, file)| {
                let out_of_reach = || ActorFile { actor: file.actor.clone(), broken: true, ..ActorFile::default() };
                (path.clone(), is_hidden(path).then(out_of_reach))
            }));
            for (path, cause) in unreadable {
                problems.set(Owner::Path(format!("{path}/").into()), vec![Problem::new(Severity::Error, &path, cause)]);
                self.unreadable.insert(path);
            }
        }
        lost.into_iter().try_for_each(|(path, kept)| self.replace(path, kept, index, problems))?;
        for batch in to_read.chunks(BATCH) {
            let read: Vec<_> = batch.par_iter().with_min_len(16).map(|path| read_file(&root.join(path))).collect();
            for (path, read) in batch.iter().zip(read) {
                db.log(&|| Query::ReadActor(path.clone()));
                let (path, last_good) = match self.files.get_key_value(path.as_str()) {
                    Some((path, old)) => (path.clone(), old.actor.clone()),
                    None => (path.as_str().into(), None),
                };
                let file = read.map(|(stamp, reading)| match reading {
                    Ok((actor, warnings)) => {
                        ActorFile { stamp, actor: Some(Arc::new(actor)), broken: false, diagnostics: warnings.into() }
                    }
                    Err(error) => ActorFile { stamp, actor: last_good, broken: true, diagnostics: [error].into() },
                });
                self.replace(path, file, index, problems)?;
            }
        }
        Ok(())
    }

    fn replace(
        &mut self,
        path: Arc<str>,
        file: Option<ActorFile>,
        index: &Index,
        problems: &mut Problems,
    ) -> Result<()> {
        problems.set(Owner::Path(path.clone()), file.as_ref().map_or_else(Vec::new, |file| file.problems(&path)));
        match &file {
            Some(file) => index.put(self.table, &path, file)?,
            None => index.remove(self.table, &path)?,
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
        self.diagnostics.iter().map(|diagnostic| Problem::from_reader(severity, path, diagnostic.clone())).collect()
    }
}

/// None if the file has gone since it was listed.
fn read_file(path: &Path) -> Option<(Option<Stamp>, Reading<Actor>)> {
    match read_stamped(path) {
        Ok((bytes, stamp)) => Some((stamp, read_actor(&bytes))),
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => Some((None, Err(Diagnostic::new(describe(&error))))),
    }
}
