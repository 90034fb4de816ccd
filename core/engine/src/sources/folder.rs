//! Finds the file that a path of the world means, and refuses one that lies outside it.
//!
//! Worlds move between systems that do and do not heed letter case, so here no system does.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex};

use icu_normalizer::ComposingNormalizerBorrowed;
use rustc_hash::FxHashMap;
use wpd_base::{CompactSort, locked};
use wpd_exchange::SHARING_VIOLATION;

use crate::world::{is_within, resolved};

/// Linux follows as many.
const MAX_LINKS: usize = 40;

/// A folder's names, by their folded form.
type FoldedNames = FxHashMap<String, Vec<OsString>>;

#[derive(Default)]
pub(crate) struct WorldFolder {
    /// On Windows it has the prefix that lifts the limit on a path's length, as every real path does.
    root: PathBuf,
    /// The world's links and exports may lead to these folders outside it.
    allowed: Vec<PathBuf>,
    /// Where a file really is or would be, folded, and the other path by which it was asked for.
    aliases: Mutex<BTreeSet<(String, String)>>,
    listings: Mutex<FxHashMap<PathBuf, Arc<FoldedNames>>>,
    /// Another program kept these from being read. No event will tell when it lets go.
    in_use: Mutex<BTreeSet<String>>,
}

/// Drops letter case, and the difference between macOS's accents and everyone else's.
fn folded(path: &str) -> String {
    ComposingNormalizerBorrowed::new_nfc().normalize(path).to_lowercase()
}

pub(super) fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

impl WorldFolder {
    pub(crate) fn new(root: &Path, allowed: &[PathBuf]) -> Self {
        let allowed = allowed.iter().map(|folder| resolved(folder)).collect();
        Self { root: resolved(root), allowed, ..Self::default() }
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    /// Whether a path without links lies in the world, or in a folder that the user has allowed.
    pub(crate) fn may_reach(&self, real: &Path) -> bool {
        real.starts_with(&self.root) || self.allowed.iter().any(|folder| real.starts_with(folder))
    }

    /// Call it whenever files may have come or gone.
    pub(crate) fn forget_listings(&self) {
        *locked(&self.listings) = FxHashMap::default();
    }

    /// Call it after each read of the file at `path`.
    pub(super) fn note_if_in_use<T>(&self, path: &str, read: &io::Result<T>) {
        const LOCK_VIOLATION: i32 = 33;
        let code = read.as_ref().err().and_then(io::Error::raw_os_error);
        if cfg!(windows) && matches!(code, Some(SHARING_VIOLATION | LOCK_VIOLATION)) {
            locked(&self.in_use).insert(path.into());
        }
    }

    pub(crate) fn has_files_in_use(&self) -> bool {
        !locked(&self.in_use).is_empty()
    }

    pub(crate) fn take_files_in_use(&self) -> BTreeSet<String> {
        std::mem::take(&mut locked(&self.in_use))
    }

    /// The real path of what `path` names in any letter case.
    pub(crate) fn locate(&self, path: &str) -> io::Result<PathBuf> {
        match self.admit(&self.root.join(path)) {
            Ok(real) if real == self.root.join(path) => Ok(real),
            Err(error) if is_missing(&error) => self.search(path),
            found => {
                self.note_links(self.root.join(path), path);
                let real = found?;
                self.note_alias(&real, path);
                Ok(real)
            }
        }
    }

    /// `exact` without its links.
    pub(super) fn admit(&self, exact: &Path) -> io::Result<PathBuf> {
        let real = exact.canonicalize()?;
        if self.may_reach(&real) {
            return Ok(real);
        }
        let folder = if real.is_dir() { &real } else { real.parent().unwrap_or(&real) };
        let remedy = format!("to allow that, start wpd with --allow-folder {}", dunce::simplified(folder).display());
        Err(io::Error::other(format!("a link leads out of the world; {remedy}")))
    }

    /// The other paths by which what lies at or under `path` was asked for.
    pub(crate) fn aliases_of(&self, path: &str) -> Vec<String> {
        let aliases = locked(&self.aliases);
        if aliases.is_empty() {
            return Vec::new();
        }
        let starting_with = |key: String| {
            aliases.range((key.clone(), String::new())..).take_while(move |(real, _)| real.starts_with(&key))
        };
        let key = folded(path);
        let inside =
            starting_with(key.clone()).filter(|(real, _)| is_within(real, &key)).map(|(_, asked)| asked.clone());
        let around = path.match_indices('/').flat_map(|(slash, _)| {
            let folder = folded(&path[..slash]);
            let same = starting_with(folder.clone()).take_while(move |(real, _)| *real == folder);
            same.map(move |(_, asked)| format!("{asked}{}", &path[slash..]))
        });
        inside.chain(around).filter(|asked| asked != path).collect()
    }

    fn search(&self, path: &str) -> io::Result<PathBuf> {
        let mut real = self.root.clone();
        let mut rest = Some(path);
        while let Some(left) = rest {
            // The file is then noticed when it comes, goes or gains a namesake.
            self.note_links(real.join(left), path);
            let name;
            (name, rest) = left.split_once('/').map_or((left, None), |(name, rest)| (name, Some(rest)));
            let exact = real.join(name);
            let spelled = if exact.symlink_metadata().is_ok() { exact } else { real.join(self.namesake(&real, name)?) };
            let admitted = self.admit(&spelled);
            real = admitted.map_err(|error| if is_missing(&error) { ErrorKind::NotFound.into() } else { error })?;
        }
        self.note_alias(&real, path);
        Ok(real)
    }

    fn namesake(&self, folder: &Path, name: &str) -> io::Result<OsString> {
        let list = || {
            let mut names = FoldedNames::default();
            for name in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name()) {
                names.entry(folded(&name.to_string_lossy())).or_default().push(name);
            }
            names.values_mut().for_each(|alike| alike.compact_sort());
            Arc::new(names)
        };
        let names = locked(&self.listings).entry(folder.into()).or_insert_with(list).clone();
        match names.get(&folded(name)).map_or(&[][..], Vec::as_slice) {
            [] => Err(ErrorKind::NotFound.into()),
            [only] => Ok(only.clone()),
            [first, second, ..] => Err(io::Error::other(format!(
                "`{name}` could be `{}` or `{}`, which differ only in letter case",
                first.display(),
                second.display()
            ))),
        }
    }

    /// Notes each path on the way through the links, since any of them may be changed, or may lead nowhere yet.
    fn note_links(&self, mut place: PathBuf, asked: &str) {
        for _ in 0..MAX_LINKS {
            self.note_alias(&place, asked);
            let links = place.ancestors().filter_map(|link| Some((link, link.read_link().ok()?)));
            let Some((link, target)) = links.last() else { return };
            let mut next = link.parent().unwrap_or(link).to_owned();
            for part in target.components().chain(place.components().skip(link.components().count())) {
                match part {
                    Component::ParentDir => drop(next.pop()),
                    Component::CurDir => {}
                    part => next.push(part),
                }
            }
            place = next;
        }
    }

    fn note_alias(&self, real: &Path, asked: &str) {
        if let Ok(inside) = real.strip_prefix(&self.root) {
            let parts: Vec<_> = inside.iter().map(|part| part.to_string_lossy()).collect();
            locked(&self.aliases).insert((folded(&parts.join("/")), asked.into()));
        }
    }
}
