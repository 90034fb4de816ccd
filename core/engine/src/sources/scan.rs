//! Lists the actor files under a path, with their stamps.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use rayon::prelude::*;

use super::stamp::{Stamp, describe};
use super::tree::{Tree, is_missing};

/// Each can multiply the paths to one folder.
const MAX_NESTED_LINKS: usize = 3;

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

/// Where version control, editors and file servers keep their own JSON, or copies of ours.
fn is_tool_folder(name: &str) -> bool {
    const NAMES: [&str; 12] = [
        ".git",
        ".hg",
        ".svn",
        ".plastic",
        ".history",
        ".idea",
        ".vs",
        ".vscode",
        ".AppleDouble",
        ".snapshot",
        "__MACOSX",
        "@eaDir",
    ];
    NAMES.contains(&name)
}

impl Listing {
    fn join(mut self, mut other: Self) -> Self {
        self.files.append(&mut other.files);
        self.unreadable.append(&mut other.unreadable);
        self
    }
}

/// `path` is `folder`, which may be in any letter case, or lies under it and is spelled as on disk.
pub(super) fn scan(tree: &Tree, folder: &str, path: &str, is_actor_path: &IsActorPath) -> Listing {
    let (mut listing, rest) = (Listing::default(), path[folder.len()..].trim_start_matches('/'));
    if rest.split('/').any(is_tool_folder) {
        return listing;
    }
    let found = tree.locate(folder).and_then(|top| {
        let place = if rest.is_empty() { top } else { top.join(rest) };
        let is_link = place.is_symlink();
        let real = if is_link { tree.locate(path) } else { tree.admit(&place) }?;
        // Where the system ignores case, a file's name from before a renaming still finds it.
        if !is_link && real.file_name() != place.file_name() {
            return Err(ErrorKind::NotFound.into());
        }
        Ok((fs::metadata(&real)?, is_link && leads_back(&place), place))
    });
    match found {
        Ok((_, true, _)) => {}
        Ok((metadata, _, place)) if metadata.is_dir() => return Walk { tree, is_actor_path }.folder(&place, path, 0),
        Ok((metadata, ..)) if is_actor_path(path) => listing.files.push((path.into(), Stamp::of(&metadata))),
        Err(error) if !is_missing(&error) && (rest.is_empty() || may_hold_actors(tree, path, is_actor_path)) => {
            listing.unreadable.push((path.into(), describe(&error)));
        }
        _ => {}
    }
    listing
}

/// A link that cannot be followed is no problem unless it stands for actors.
fn may_hold_actors(tree: &Tree, path: &str, is_actor_path: &IsActorPath) -> bool {
    let place = tree.root().join(path);
    is_actor_path(path) || place.is_dir() || !place.is_symlink()
}

struct Walk<'a> {
    tree: &'a Tree,
    is_actor_path: &'a IsActorPath<'a>,
}

impl Walk<'_> {
    /// `links` is how many the walk has followed to get here.
    fn folder(&self, place: &Path, folder: &str, links: usize) -> Listing {
        let (mut listing, mut folders) = (Listing::default(), Vec::new());
        let entries = match fs::read_dir(place).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
            Ok(entries) => entries,
            Err(error) => {
                listing.unreadable.extend((!is_missing(&error)).then(|| (folder.into(), describe(&error))));
                return listing;
            }
        };
        for entry in entries {
            let name = entry.file_name();
            let path = [folder, "/", &name.to_string_lossy()].concat();
            let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
            if name.to_str().is_some_and(is_tool_folder) || (is_link && leads_back(&entry.path())) {
                continue;
            }
            match if is_link { self.tree.locate(&path).and_then(fs::metadata) } else { entry.metadata() } {
                Ok(metadata) if name.to_str().is_none() && (metadata.is_dir() || (self.is_actor_path)(&path)) => {
                    listing.unreadable.push((path, "its name is not valid Unicode; rename it".into()));
                }
                Ok(metadata) if metadata.is_dir() && is_link && links == MAX_NESTED_LINKS => {
                    listing.unreadable.push((path, format!("links to folders nest past the limit of {links}")));
                }
                Ok(metadata) if metadata.is_dir() => folders.push((entry.path(), path, links + usize::from(is_link))),
                Ok(metadata) if metadata.is_file() && (self.is_actor_path)(&path) => {
                    listing.files.push((path, Stamp::of(&metadata)))
                }
                Err(error) if !is_missing(&error) && may_hold_actors(self.tree, &path, self.is_actor_path) => {
                    listing.unreadable.push((path, describe(&error)))
                }
                _ => {}
            }
        }
        let inside = folders.par_iter().map(|(place, folder, links)| self.folder(place, folder, *links));
        listing.join(inside.reduce(Listing::default, Listing::join))
    }
}

/// Whether a link leads to a folder that the walk is already inside.
fn leads_back(link: &Path) -> bool {
    let Ok(target) = link.canonicalize() else { return false };
    link.ancestors().skip(1).any(|above| above.canonicalize().is_ok_and(|above| above.starts_with(&target)))
}
