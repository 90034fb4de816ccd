//! Lists the actor files under a path, with their stamps.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use wpd_base::parallel;

use super::folder::{WorldFolder, is_missing};
use super::listed_files::ListedFiles;
use super::stamp::{Stamp, describe};
use super::world_source::WorldSource;
use crate::world::is_within;

/// Each can multiply the paths to one folder.
const MAX_NESTED_LINKS: usize = 3;

#[derive(Default)]
pub(super) struct Listing {
    /// They are sorted by path.
    pub(super) files: ListedFiles,
    /// Each has its cause. What they held before is not known to be gone.
    pub(super) unreadable: Vec<(String, String)>,
}

/// Version control, editors and file servers keep their own JSON there, or copies of ours.
fn is_tool_folder(name: &str) -> bool {
    let of_version_control = [".git", ".hg", ".svn", ".plastic"];
    let of_editors = [".history", ".idea", ".vs", ".vscode"];
    let of_file_servers = [".AppleDouble", ".snapshot", "__MACOSX", "@eaDir"];
    of_version_control.contains(&name) || of_editors.contains(&name) || of_file_servers.contains(&name)
}

impl Listing {
    fn append(&mut self, mut other: Self) {
        self.files.append(other.files);
        self.unreadable.append(&mut other.unreadable);
    }
}

/// Lists all under `root` or, if `only` is given, those of these files that lie there.
pub(super) fn scan_root(world: &WorldFolder, root: &str, only: Option<&[String]>, source: &dyn WorldSource) -> Listing {
    let Some(paths) = only else { return scan(world, root, root, source) };
    let mut paths: Vec<&String> = paths.iter().filter(|path| is_within(path, root)).collect();
    paths.sort_unstable();
    let listings: Vec<Listing> = parallel::map(paths.iter(), 1, |path| scan(world, root, path, source));
    let mut whole = Listing::default();
    listings.into_iter().for_each(|listing| whole.append(listing));
    whole
}

/// `path` is `folder`, which may be in any letter case, or lies under it and is spelled as on disk.
pub(super) fn scan(world: &WorldFolder, folder: &str, path: &str, source: &dyn WorldSource) -> Listing {
    let mut listing = Listing::default();
    let rest = path[folder.len()..].trim_start_matches('/');
    if rest.split('/').any(is_tool_folder) {
        return listing;
    }
    let found = world.locate(folder).and_then(|top| {
        let place = if rest.is_empty() { top } else { top.join(rest) };
        let is_link = place.is_symlink();
        let real = if is_link { world.locate(path) } else { world.admit(&place) }?;
        // Where the system ignores case, a file's name from before a renaming still finds it.
        if !is_link && real.file_name() != place.file_name() {
            return Err(ErrorKind::NotFound.into());
        }
        Ok((fs::metadata(&real)?, is_link && leads_back(&place), place))
    });
    match found {
        Ok((_, true, _)) => {}
        Ok((metadata, _, place)) if metadata.is_dir() => return FolderWalk { world, source }.folder(&place, path, 0),
        Ok((metadata, ..)) if source.is_actor_path(path) => listing.files.push(path, Stamp::of(&metadata).hashed()),
        Err(error) if !is_missing(&error) && (rest.is_empty() || may_hold_actors(world, path, source)) => {
            listing.unreadable.push((path.into(), describe(&error)));
        }
        _ => {}
    }
    listing
}

/// A link that cannot be followed is no problem unless it stands for actors.
fn may_hold_actors(world: &WorldFolder, path: &str, source: &dyn WorldSource) -> bool {
    let place = world.root().join(path);
    source.is_actor_path(path) || place.is_dir() || !place.is_symlink()
}

struct FolderWalk<'a> {
    world: &'a WorldFolder,
    source: &'a dyn WorldSource,
}

struct Subfolder {
    place: PathBuf,
    /// It ends in a slash, so that it sorts among files as its own files do.
    prefix: String,
    links: usize,
}

impl FolderWalk<'_> {
    /// `links` is how many the walk has followed to get here.
    fn folder(&self, place: &Path, folder: &str, links: usize) -> Listing {
        let mut listing = Listing::default();
        let mut files = Vec::new();
        let mut folders = Vec::new();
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
            match if is_link { self.world.locate(&path).and_then(fs::metadata) } else { entry.metadata() } {
                Ok(metadata) if name.to_str().is_none() && (metadata.is_dir() || self.source.is_actor_path(&path)) => {
                    listing.unreadable.push((path, "its name is not valid Unicode; rename it".into()));
                }
                Ok(metadata) if metadata.is_dir() && is_link && links == MAX_NESTED_LINKS => {
                    listing.unreadable.push((path, format!("links to folders nest past the limit of {links}")));
                }
                Ok(metadata) if metadata.is_dir() => folders.push(Subfolder {
                    place: entry.path(),
                    prefix: path + "/",
                    links: links + usize::from(is_link),
                }),
                Ok(metadata) if metadata.is_file() && self.source.is_actor_path(&path) => {
                    files.push((path, Stamp::of(&metadata).hashed()))
                }
                Err(error) if !is_missing(&error) && may_hold_actors(self.world, &path, self.source) => {
                    listing.unreadable.push((path, describe(&error)))
                }
                _ => {}
            }
        }
        files.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        folders.sort_unstable_by(|a, b| a.prefix.cmp(&b.prefix));
        let list = |it: &Subfolder| self.folder(&it.place, it.prefix.trim_end_matches('/'), it.links);
        let insides: Vec<Listing> = parallel::map(&folders, 1, list);
        let mut files = files.into_iter().peekable();
        for (folder, inside) in folders.iter().zip(insides) {
            listing.files.append(files.peeking_take_while(|(path, _)| *path < folder.prefix).collect());
            listing.append(inside);
        }
        listing.files.append(files.collect());
        listing
    }
}

/// Whether a link leads to a folder that the walk is already inside.
fn leads_back(link: &Path) -> bool {
    let Ok(target) = link.canonicalize() else { return false };
    link.ancestors().skip(1).any(|above| above.canonicalize().is_ok_and(|above| above.starts_with(&target)))
}
