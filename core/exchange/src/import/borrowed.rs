//! Finds the files that an import would drop, but that someone else's actors still draw.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use wpd_world::ACTORS_FOLDER;

use super::Hashes;
use crate::actor_files;

/// Each comes with one of its users.
pub(super) fn still_in_use(world: &Path, old: &Hashes, new: &Hashes) -> BTreeMap<String, String> {
    let dropped: Vec<&String> =
        old.keys().filter(|path| !new.contains_key(*path) && !path.starts_with(ACTORS_FOLDER)).collect();
    let mut used = BTreeMap::new();
    let others = actor_files::read_all(world).take_while(|_| !dropped.is_empty());
    for (path, actor) in others.filter(|(path, _)| !old.contains_key(path)) {
        let assets = || actor.iter().flat_map(|actor| actor.components.iter()).flat_map(|component| component.assets());
        let drawn = dropped.iter().filter(|file| assets().any(|asset| asset.path() == ***file));
        used.extend(drawn.map(|file| (file.to_string(), path.clone())));
    }
    // Textures are named by a hash, which their meshes spell out.
    for (mesh, user) in used.clone() {
        let text = String::from_utf8_lossy(&fs::read(world.join(mesh)).unwrap_or_default()).into_owned();
        let named = dropped.iter().filter(|file| file.rsplit('/').next().is_some_and(|name| text.contains(name)));
        used.extend(named.map(|file| (file.to_string(), user.clone())));
    }
    used
}
