//! Finds a project's maps, and the folders that hold its content.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use wpd_base::CompactSort;
use wpd_unreal::Catalogue;
use wpd_world::ACTORS_FOLDER;

use crate::error::{Result, refused};
use crate::world::{World, resolved};

const CONTENT: &str = "Content";
const CACHES: &str = "Saved/wpd";
const MAX_FOLDER_DEPTH: usize = 16;
/// These folders of external actors are for content bundles and external data layers, and are no maps.
pub(super) const BUNDLE_FOLDERS: [&str; 2] = ["ContentBundle", "EDL"];

pub(super) fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.compact_sort();
    names
}

/// The name of the first file in `folder` that has this extension, without it.
pub(super) fn stem_with(extension: &str, folder: &Path) -> Option<String> {
    names_in(folder).iter().find_map(|name| Some(name.strip_suffix(extension)?.to_owned()))
}

fn has_project_files(folder: &Path) -> bool {
    let content = folder.join(CONTENT);
    content.join(ACTORS_FOLDER).is_dir()
        || folder.join(CACHES).is_dir()
        || (content.is_dir() && stem_with(".uproject", folder).is_some())
        || (content.is_dir() && stem_with(".uplugin", folder).is_some() && !is_in_project(folder))
}

fn is_in_project(folder: &Path) -> bool {
    folder.ancestors().skip(1).any(|above| above.ends_with("Plugins") && above.parent().is_some_and(has_project_files))
}

/// None unless `root` is a plugin's own folder.
fn plugin_name(root: &Path) -> Option<String> {
    stem_with(".uplugin", root).filter(|_| stem_with(".uproject", root).is_none())
}

/// The `Content` folder of a project or a plugin that `path` lies in. wpd never writes there.
pub fn content_folder(path: &Path) -> Option<PathBuf> {
    let is_owner = |owner: &Path| has_project_files(owner) || stem_with(".uplugin", owner).is_some();
    let is_content = |folder: &&Path| folder.ends_with(CONTENT) && folder.parent().is_some_and(is_owner);
    // It also goes by the path as it is written, since the folder may be a link to one of another name.
    let real = resolved(path);
    let holds_it = |content: &&Path| real.starts_with(resolved(content));
    let written = std::path::absolute(path).unwrap_or_default();
    [&real, &written].into_iter().flat_map(|path| path.ancestors()).filter(is_content).find(holds_it).map(PathBuf::from)
}

/// The project's own content, and each plugin's.
pub(super) fn mounts(root: &Path) -> BTreeMap<String, String> {
    let mut mounts = BTreeMap::from([(plugin_name(root).unwrap_or("Game".into()), CONTENT.into())]);
    let mut pending = vec!["Plugins".to_owned()];
    while let Some(folder) = pending.pop() {
        match stem_with(".uplugin", &root.join(&folder)) {
            Some(name) => drop(mounts.entry(name).or_insert(format!("{folder}/{CONTENT}"))),
            None if folder.matches('/').count() < 4 => {
                pending.extend(names_in(&root.join(&folder)).iter().map(|name| format!("{folder}/{name}")))
            }
            None => {}
        }
    }
    mounts
}

/// Those that have actors, which lie two folders down with names of one and two letters.
fn maps(root: &Path, catalogue: &Catalogue) -> Vec<String> {
    let start = |(mount, content)| (format!("/{mount}"), root.join(content).join(ACTORS_FOLDER));
    let mut maps = Vec::new();
    let mut pending = catalogue.mounts.iter().map(start).collect::<Vec<_>>();
    while let Some((name, folder)) = pending.pop() {
        let has_actors = |inner: &String| {
            let folders = names_in(&folder.join(inner)).into_iter().filter(|name| name.len() == 2);
            folders.into_iter().any(|deepest| stem_with(".uasset", &folder.join(inner).join(deepest)).is_some())
        };
        let (own, others): (Vec<_>, Vec<_>) =
            names_in(&folder).into_iter().partition(|it| it.len() == 1 && has_actors(it));
        let depth = name.matches('/').count();
        if depth < MAX_FOLDER_DEPTH {
            let others = others.iter().filter(|inner| depth > 1 || !BUNDLE_FOLDERS.contains(&inner.as_str()));
            pending.extend(others.map(|inner| (format!("{name}/{inner}"), folder.join(inner))));
        }
        maps.extend((!own.is_empty()).then_some(name));
    }
    // A daemon must stay within reach while a checkout has taken its map's actors away.
    let cached = names_in(&root.join(CACHES)).into_iter().map(|name| format!("/{}", name.replace('.', "/")));
    maps.extend(cached.filter(|name| maps.is_empty() && catalogue.stem(name).is_some()).collect::<Vec<_>>());
    maps.compact_sort();
    maps
}

/// A folder that also has actors of wpd's own format is such a world instead.
pub fn is_project(folder: &Path) -> bool {
    has_project_files(folder) && !folder.join(ACTORS_FOLDER).exists()
}

pub(crate) fn world_of(root: &Path, wanted: Option<&str>) -> Result<World> {
    let catalogue = Catalogue { mounts: mounts(root), ..Catalogue::default() };
    let known = maps(root, &catalogue);
    let wanted = wanted.map(|name| name.replace('\\', "/"));
    // A plugin's own folder has no other `/Game`.
    let in_plugin = |name: &String| Some(format!("/{}/{}", plugin_name(root)?, name.strip_prefix("/Game/")?));
    let wanted = wanted.as_ref().and_then(in_plugin).or(wanted);
    let name = wanted.as_deref().map(|name| name.split('.').next().unwrap_or(name).trim_end_matches('/'));
    let is_meant = |map: &&String| {
        let spellings =
            [map.to_string(), catalogue.stem(map).unwrap_or_default()].map(|it| format!("/{it}").to_lowercase());
        name.is_none_or(|name| spellings.iter().any(|it| it.ends_with(&format!("/{name}").to_lowercase())))
    };
    let has_file = |name: &&str| catalogue.stem(name).is_some_and(|stem| root.join(stem + ".umap").is_file());
    let meant: Vec<&str> = known.iter().filter(is_meant).map(String::as_str).collect();
    let map = match (&meant[..], name.filter(has_file)) {
        ([only], _) => *only,
        (_, Some(still_empty)) => still_empty,
        _ if known.is_empty() => Err(refused(format!("no map of {} has one file for each actor", root.display())))?,
        ([], _) => Err(refused(format!("no map is called {}; there are {}", name.unwrap_or(""), known.join(", "))))?,
        (many, _) => Err(refused(format!("choose a map with --map: {}", many.join(", "))))?,
    };
    let (mount, rest) = map[1..].split_once('/').unwrap_or((&map[1..], ""));
    let actors = format!("{}/{ACTORS_FOLDER}/{rest}", catalogue.mounts[mount]);
    let cache = format!("{CACHES}/{}", map[1..].replace('/', "."));
    let generated = &["Saved", "Intermediate", "DerivedDataCache", "Binaries"];
    Ok(World { root: root.into(), actors, cache, map: Some(map.into()), marker: CONTENT, generated, only_files: None })
}
