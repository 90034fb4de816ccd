//! The one place that knows which formats there are.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use wpd_world::SETTINGS_FILE;

use super::json_actors::JsonActors;
use super::models::Models;
use super::unreal;
use crate::error::{Result, refused};
use crate::options::Options;
use crate::sources::Formats;
use crate::world::World;

pub(crate) fn all(world: &World, options: &Options) -> Result<Formats> {
    let oodle = unreal::find_oodle(world, options.oodle.as_deref())?;
    Ok(Formats {
        open_source: Box::new(move |request| unreal::open_source(request, &oodle).unwrap_or(Arc::new(JsonActors))),
        // This comes last, since it takes a file of any name.
        mesh_loaders: vec![Arc::new(Models)],
    })
}

/// None if `root` is no world. `map` may be left out where there is one, or be just the end of its path.
pub fn find_world(root: &Path, map: Option<&str>) -> Result<Option<World>> {
    match (unreal::is_project(root), root.join(SETTINGS_FILE).exists(), map) {
        (true, ..) => unreal::world_of(root, map).map(Some),
        (false, true, Some(_)) => Err(refused(format!("--map is for Unreal projects, and {} is none", root.display()))),
        (false, is_world, _) => Ok(is_world.then(|| World::at(root.into()))),
    }
}

/// The folder that `path` lies in, if that belongs to another tool and wpd must never write there.
pub(crate) fn read_only_folder(path: &Path) -> Option<PathBuf> {
    unreal::content_folder(path)
}
