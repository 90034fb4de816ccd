//! Lists the actor files under a path, with their stamps.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use rayon::prelude::*;

use super::stamp::{Stamp, describe};

type IsActorPath<'a> = dyn Fn(&str) -> bool + Sync + 'a;

#[derive(Default)]
pub(super) struct Listing {
    pub(super) files: Vec<(String, Stamp)>,
    /// With the cause. What they held before is not known to be gone.
    pub(super) unreadable: Vec<(String, String)>,
}

/// Whether `path` is `folder` or lies under it. The empty folder is the world's root.
pub(crate) fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/') || folder.is_empty())
}

/// Editors' lock files and macOS's resource forks end in `.json` too.
pub(super) fn is_json_actor(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let is_json = name.rsplit_once('.').is_some_and(|(_, extension)| extension.eq_ignore_ascii_case("json"));
    is_json && ![".#", "._", "~$"].iter().any(|start| name.starts_with(start))
}

impl Listing {
    fn join(mut self, mut other: Self) -> Self {
        self.files.append(&mut other.files);
        self.unreadable.append(&mut other.unreadable);
        self
    }
}

pub(super) fn scan(root: &Path, path: &str, is_actor_path: &IsActorPath) -> Listing {
    let mut listing = Listing::default();
    match fs::metadata(root.join(path)) {
        Ok(metadata) if metadata.is_dir() => return scan_folder(root, path, is_actor_path),
        Ok(metadata) if is_actor_path(path) => listing.files.push((path.into(), Stamp::of(&metadata))),
        Err(error) if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            listing.unreadable.push((path.into(), describe(&error)));
        }
        _ => {}
    }
    listing
}

fn scan_folder(root: &Path, folder: &str, is_actor_path: &IsActorPath) -> Listing {
    let (mut listing, mut folders) = (Listing::default(), Vec::new());
    let entries = match fs::read_dir(root.join(folder)).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(entries) => entries,
        Err(error) => {
            listing.unreadable.extend((error.kind() != ErrorKind::NotFound).then(|| (folder.into(), describe(&error))));
            return listing;
        }
    };
    for entry in entries {
        let path = [folder, "/", &entry.file_name().to_string_lossy()].concat();
        let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
        match if is_link { fs::metadata(entry.path()) } else { entry.metadata() } {
            Ok(metadata) if metadata.is_dir() && !(is_link && leads_back(&entry.path())) => folders.push(path),
            Ok(_) if entry.file_name().to_str().is_none() && is_actor_path(&path) => {
                listing.unreadable.push((path, "its name is not valid Unicode; rename it".into()));
            }
            Ok(metadata) if metadata.is_file() && is_actor_path(&path) => {
                listing.files.push((path, Stamp::of(&metadata)))
            }
            Err(error) if error.kind() != ErrorKind::NotFound => listing.unreadable.push((path, describe(&error))),
            _ => {}
        }
    }
    listing.join(
        folders
            .par_iter()
            .map(|folder| scan_folder(root, folder, is_actor_path))
            .reduce(Listing::default, Listing::join),
    )
}

/// Whether a link leads to a folder that the walk is already inside.
fn leads_back(link: &Path) -> bool {
    let Ok(target) = link.canonicalize() else { return true };
    link.ancestors().skip(1).any(|above| above.canonicalize().is_ok_and(|above| above.starts_with(&target)))
}
