//! Where a world's files are.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use wpd_world::{ACTORS_FOLDER, SETTINGS_FILE};

#[derive(Clone, Debug)]
pub struct World {
    pub root: PathBuf,
    /// It names one of a project's maps, such as `/Game/Maps/Town`. A world of wpd's own format has none.
    pub map: Option<String>,
    /// These two are from the root, with forward slashes.
    pub actors: String,
    pub cache: String,
    /// The file or folder without which it is no world.
    pub(crate) marker: &'static str,
    /// Folders of the root that other tools fill, and that hold no sources.
    pub(crate) generated: &'static [&'static str],
    /// A builder of a farm reads these actor files, and no others.
    pub(crate) only_files: Option<Arc<[String]>>,
}

impl World {
    /// One of wpd's own format.
    pub fn at(root: PathBuf) -> Self {
        let actors = ACTORS_FOLDER.into();
        Self { root, map: None, actors, cache: ".wpd".into(), marker: SETTINGS_FILE, generated: &[], only_files: None }
    }

    pub fn exists(&self) -> bool {
        self.root.join(self.marker).exists()
    }

    pub fn cache_folder(&self) -> PathBuf {
        self.root.join(&self.cache)
    }

    /// Whether a folder of the root can hold sources.
    pub fn is_watched(&self, name: &str) -> bool {
        !(self.generated.contains(&name) || name == self.cache || [".git", ".hg", ".svn"].contains(&name))
    }
}

/// Absolute and without links, as far as it exists.
pub(crate) fn resolved(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for part in std::path::absolute(path).unwrap_or(path.to_owned()).components() {
        match part {
            Component::ParentDir => drop(resolved.pop()),
            part => resolved.push(part),
        }
        resolved = resolved.canonicalize().unwrap_or(resolved);
    }
    resolved
}

/// Whether `path` is `folder` or lies under it. The empty folder is the world's root.
pub(crate) fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/') || folder.is_empty())
}
