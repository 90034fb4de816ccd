//! The levels that actors instance: folders of actor files or single files, read once however many places use them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashSet;
use wpd_cache::Table;
use wpd_partition::{Level, Node};
use wpd_world::{Actor, ActorPath, Guid};

use super::actor_files::ActorFiles;
use super::folder::WorldFolder;
use super::scan::scan;
use super::world_source::WorldSource;
use crate::error::Result;
use crate::journal::Journal;
use crate::problems::{Owner, Problem, Problems, Severity};
use crate::world::is_within;

#[derive(Default)]
struct LevelEntry {
    level: Arc<Level>,
    /// Actors of the world whose instances hold it, at any depth.
    users: FxHashSet<Guid>,
}

pub(crate) struct Levels {
    source: Arc<dyn WorldSource>,
    folder: Arc<WorldFolder>,
    files: ActorFiles,
    entries: BTreeMap<String, LevelEntry>,
    to_read: BTreeSet<String>,
    /// Whether any level may have lost its last user.
    may_have_unused: bool,
}

impl Levels {
    pub(super) fn open(source: Arc<dyn WorldSource>, folder: Arc<WorldFolder>, journal: &mut Journal) -> Result<Self> {
        let files = ActorFiles::recall(Table::LevelActors, journal)?;
        Ok(Self { source, folder, files, entries: BTreeMap::new(), to_read: BTreeSet::new(), may_have_unused: true })
    }

    pub(super) fn source(&self) -> &Arc<dyn WorldSource> {
        &self.source
    }

    /// All levels are looked at again by the next `refresh`.
    pub(super) fn change_source(&mut self, source: Arc<dyn WorldSource>) {
        self.source = source;
        self.to_read.extend(self.entries.keys().cloned());
    }

    pub(super) fn files(&self) -> &ActorFiles {
        &self.files
    }

    /// Whether a layer has got its first actor or lost its last, since this was last asked.
    pub(super) fn take_names_other_layers(&mut self) -> bool {
        std::mem::take(&mut self.files.names_other_layers)
    }

    /// Whether a change at `path` may change a level.
    pub(super) fn knows(&self, path: &str) -> bool {
        let may_hold_actors = || self.source.is_actor_path(path) || self.folder.root().join(path).is_dir();
        let matters = |level: &String| is_within(level, path) || may_hold_actors();
        self.files.knows(path) || self.files.dependents(path).next().is_some() || self.touched_by(path).any(matters)
    }

    pub(crate) fn look_at(&mut self, path: &str) {
        let paths = self.files.dependents(path).chain([path]);
        let touched: Vec<String> = paths.flat_map(|path| self.touched_by(path)).cloned().collect();
        self.to_read.extend(touched);
    }

    /// Its levels, and those inside them, are read by the next `refresh` if they are not yet.
    pub(crate) fn ask_for(&mut self, actor: &Actor) {
        let mut pending = vec![actor];
        let mut seen = FxHashSet::default();
        while let Some(actor) = pending.pop() {
            for path in actor.levels.iter().map(|instance| &instance.level).filter(|&path| seen.insert(path)) {
                match self.entries.get(path) {
                    Some(known) => pending.extend(known.level.nodes.iter().map(|node| &*node.actor)),
                    None => drop(self.to_read.insert(path.clone())),
                }
            }
        }
    }

    /// Reads the levels that were asked for or looked at, and those inside them. Returns the users of those that changed.
    pub(crate) fn refresh(&mut self, journal: &mut Journal) -> Result<Vec<Guid>> {
        let mut affected = Vec::new();
        while let Some(path) = self.to_read.pop_first() {
            let mut listing = scan(&self.folder, &path, &path, &*self.source);
            let is_known = |level: &&str| *level == path || self.entries.contains_key(*level);
            let is_used = |file: &str| enclosing(file).filter(is_known).any(|it| self.source.is_in_level(it, file));
            listing.files = listing.files.into_files().filter(|(file, _)| is_used(file)).collect();
            if self.source.keeps_empty_levels()
                && listing.files.is_empty()
                && listing.unreadable.is_empty()
                && !self.folder.locate(&path).is_ok_and(|real| real.is_dir())
            {
                listing.unreadable.push((path.clone(), "the level's folder is missing".into()));
            }
            let unreadable = listing.unreadable.first().map(|(path, _)| path.as_str().into());
            self.files.reconcile(vec![(&path, listing)], &*self.source, &self.folder, journal)?;
            let level = Arc::new(self.assemble(&path, unreadable, &mut journal.problems));
            // Reading a folder clears the problems of the levels inside it.
            self.to_read
                .extend(self.entries.range(format!("{path}/")..format!("{path}0")).map(|(inner, _)| inner.clone()));
            let entry = self.entries.entry(path).or_default();
            if (&level.nodes, &level.broken_by) != (&entry.level.nodes, &entry.level.broken_by) {
                affected.extend(&entry.users);
                entry.level = level.clone();
            }
            level.nodes.iter().for_each(|node| self.ask_for(&node.actor));
            self.may_have_unused = true;
        }
        self.files.changed = Vec::new();
        Ok(affected)
    }

    pub(crate) fn paths(&self) -> Vec<String> {
        self.entries.keys().cloned().collect()
    }

    pub(crate) fn get(&self, path: &str) -> Arc<Level> {
        self.entries.get(path).map(|entry| entry.level.clone()).unwrap_or_default()
    }

    /// The actor in the file at `path`, without what an instance gives it.
    pub(crate) fn as_written(&self, path: &str) -> Option<Arc<Actor>> {
        self.files.actor_in(path)
    }

    pub(crate) fn change_user(&mut self, user: Guid, old: &BTreeSet<String>, new: &BTreeSet<String>) {
        for path in old.symmetric_difference(new) {
            let users = &mut self.entries.entry(path.clone()).or_default().users;
            if new.contains(path) {
                users.insert(user);
            } else {
                users.remove(&user);
                self.may_have_unused = true;
            }
        }
    }

    /// Forgets the levels that nobody uses any more, and their problems with them.
    pub(crate) fn release(&mut self, journal: &mut Journal) -> Result<()> {
        if std::mem::take(&mut self.may_have_unused) {
            for (path, _) in self.entries.extract_if(.., |_, entry| entry.users.is_empty()) {
                journal.problems.clear(Owner::Level(path));
            }
            let is_used = |path: &str| enclosing(path).any(|folder| self.entries.contains_key(folder));
            self.files.retain(is_used, journal)?;
        }
        Ok(())
    }

    fn touched_by<'a>(&'a self, path: &'a str) -> impl Iterator<Item = &'a String> {
        let alike = self.entries.range(path.to_owned()..).take_while(move |(level, _)| level.starts_with(path));
        let around = enclosing(path).filter_map(|folder| self.entries.get_key_value(folder));
        alike.filter(move |(level, _)| is_within(level, path)).chain(around).map(|(level, _)| level)
    }

    fn assemble(&self, path: &str, unreadable: Option<Arc<str>>, problems: &mut Problems) -> Level {
        let mut nodes = BTreeMap::<Guid, Node>::new();
        let mut broken_by = unreadable.clone();
        let mut duplicates = Vec::new();
        for (path, known) in self.files.under(path).filter(|(file, _)| self.source.is_in_level(path, file)) {
            let file = known.file();
            let own_fault = file.is_broken.then(|| Arc::from(&*path));
            broken_by = broken_by.or(own_fault.clone());
            let path = ActorPath::from(path);
            for actor in file.actors() {
                let broken_by = own_fault.clone().map(|own| unreadable.clone().unwrap_or(own));
                let node = Node { actor: actor.clone(), path: path.or_broken_by(broken_by.as_ref()) };
                match nodes.get(&node.actor.guid) {
                    Some(first) => duplicates.push(duplicate(&node, first)),
                    None => drop(nodes.insert(node.actor.guid, node)),
                }
            }
        }
        problems.set(Owner::Level(path.into()), duplicates);
        Level { nodes: nodes.into_values().collect(), broken_by }
    }
}

pub(crate) fn duplicate(ignored: &Node, first: &Node) -> Problem {
    let message = format!("{} has the GUID {} of {}, and is ignored", ignored.path(), first.actor.guid, first.path());
    Problem::new(Severity::Error, &ignored.path(), message)
}

/// `path`, and each folder above it.
fn enclosing(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(slash, _)| &path[..slash]).chain([path])
}
