//! Where a world's files are: in a folder with a `world.toml`, or in an Unreal project, where each map is a world.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use wpd_unreal::Catalogue;
use wpd_world::{ACTORS_FOLDER, SETTINGS_FILE};

const CONTENT: &str = "Content";
const CACHES: &str = "Saved/wpd";
const MAX_FOLDER_DEPTH: usize = 16;

#[derive(Clone, Debug)]
pub struct World {
    pub root: PathBuf,
    /// Of an Unreal project, such as `/Game/Maps/Town`.
    pub map: Option<String>,
    /// These two are from the root, with forward slashes.
    pub actors: String,
    pub cache: String,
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

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

/// The name of the first file in `folder` that has this extension, without it.
fn stem_with(extension: &str, folder: &Path) -> Option<String> {
    names_in(folder).iter().find_map(|name| Some(name.strip_suffix(extension)?.to_owned()))
}

fn is_project(folder: &Path) -> bool {
    let content = folder.join(CONTENT);
    content.join(ACTORS_FOLDER).is_dir()
        || folder.join(CACHES).is_dir()
        || (content.is_dir() && stem_with(".uproject", folder).is_some())
}

/// The `Content` folder of a project or a plugin that `path` lies in. wpd never writes there.
pub fn unreal_content(path: &Path) -> Option<PathBuf> {
    let is_owner = |owner: &Path| is_project(owner) || stem_with(".uplugin", owner).is_some();
    let is_content = |folder: &&Path| folder.ends_with(CONTENT) && folder.parent().is_some_and(is_owner);
    // As it is written too, since the folder may be a link to one of another name.
    let real = resolved(path);
    let holds_it = |content: &&Path| real.starts_with(resolved(content));
    let written = std::path::absolute(path).unwrap_or_default();
    [&real, &written].into_iter().flat_map(|path| path.ancestors()).filter(is_content).find(holds_it).map(PathBuf::from)
}

/// The project's own content, and each plugin's.
pub(crate) fn mounts(root: &Path) -> BTreeMap<String, String> {
    let (mut mounts, mut pending) = (BTreeMap::from([("Game".into(), CONTENT.into())]), vec!["Plugins".to_owned()]);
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
    let (mut maps, mut pending) = (Vec::new(), catalogue.mounts.iter().map(start).collect::<Vec<_>>());
    while let Some((name, folder)) = pending.pop() {
        let has_actors = |inner: &String| {
            let folders = names_in(&folder.join(inner)).into_iter().filter(|name| name.len() == 2);
            folders.into_iter().any(|deepest| stem_with(".uasset", &folder.join(inner).join(deepest)).is_some())
        };
        let (own, others): (Vec<_>, Vec<_>) =
            names_in(&folder).into_iter().partition(|it| it.len() == 1 && has_actors(it));
        if name.matches('/').count() < MAX_FOLDER_DEPTH {
            pending.extend(others.iter().map(|inner| (format!("{name}/{inner}"), folder.join(inner))));
        }
        maps.extend((!own.is_empty()).then_some(name));
    }
    // A daemon must stay within reach while a checkout has taken its map's actors away.
    let cached = names_in(&root.join(CACHES)).into_iter().map(|name| format!("/{}", name.replace('.', "/")));
    maps.extend(cached.filter(|name| maps.is_empty() && catalogue.stem(name).is_some()).collect::<Vec<_>>());
    maps.sort();
    maps
}

impl World {
    /// One of wpd's own format.
    pub fn at(root: PathBuf) -> Self {
        Self { root, map: None, actors: ACTORS_FOLDER.into(), cache: ".wpd".into() }
    }

    pub fn is_unreal_project(folder: &Path) -> bool {
        is_project(folder) && !folder.join(ACTORS_FOLDER).exists()
    }

    /// None if `root` is no world. `map` may be left out where there is one, or be just the end of its path.
    pub fn open(root: &Path, map: Option<&str>) -> Result<Option<Self>, String> {
        match (Self::is_unreal_project(root), root.join(SETTINGS_FILE).exists(), map) {
            (true, ..) => Self::of_project(root, map).map(Some),
            (false, true, Some(_)) => Err(format!("--map is for Unreal projects, and {} is none", root.display())),
            (false, is_world, _) => Ok(is_world.then(|| Self::at(root.into()))),
        }
    }

    fn of_project(root: &Path, wanted: Option<&str>) -> Result<Self, String> {
        let catalogue = Catalogue { mounts: mounts(root), ..Catalogue::default() };
        let (known, wanted) = (maps(root, &catalogue), wanted.map(|name| name.replace('\\', "/")));
        let name = wanted.as_deref().map(|name| name.split('.').next().unwrap_or(name).trim_end_matches('/'));
        let is_meant = |map: &&String| {
            let spellings =
                [map.to_string(), catalogue.stem(map).unwrap_or_default()].map(|it| format!("/{it}").to_lowercase());
            name.is_none_or(|name| spellings.iter().any(|it| it.ends_with(&format!("/{name}").to_lowercase())))
        };
        let has_file = |name: &&str| catalogue.stem(name).is_some_and(|stem| root.join(stem + ".umap").is_file());
        let map = match (&known.iter().filter(is_meant).collect::<Vec<_>>()[..], name.filter(has_file)) {
            ([only], _) => only.to_string(),
            (_, Some(still_empty)) => still_empty.into(),
            _ if known.is_empty() => return Err(format!("no map of {} has one file for each actor", root.display())),
            ([], _) => {
                return Err(format!("no map is called {}; there are {}", name.unwrap_or_default(), known.join(", ")));
            }
            (many, _) => {
                let names: Vec<&str> = many.iter().map(|name| name.as_str()).collect();
                return Err(format!("choose a map with --map: {}", names.join(", ")));
            }
        };
        let (mount, rest) = map[1..].split_once('/').unwrap_or((&map[1..], ""));
        Ok(Self {
            root: root.into(),
            actors: format!("{}/{ACTORS_FOLDER}/{rest}", catalogue.mounts[mount]),
            cache: format!("{CACHES}/{}", map[1..].replace('/', ".")),
            map: Some(map),
        })
    }

    pub fn exists(&self) -> bool {
        self.root.join(if self.map.is_some() { CONTENT } else { SETTINGS_FILE }).exists()
    }

    pub fn cache_folder(&self) -> PathBuf {
        self.root.join(&self.cache)
    }

    /// Whether a folder of the root can hold sources.
    pub fn is_watched(&self, name: &str) -> bool {
        let is_generated =
            self.map.is_some() && ["Saved", "Intermediate", "DerivedDataCache", "Binaries"].contains(&name);
        !(is_generated || name == self.cache || [".git", ".hg", ".svn"].contains(&name))
    }
}
