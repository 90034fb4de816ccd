//! Refuses an export that would replace what its folder holds with something less, or with another world.

use std::path::Path;

use anyhow::{Result, bail};
use rustc_hash::FxHashSet;
use wpd_base::Digest;
use wpd_streaming::Manifest;

use super::{MANIFEST, PlannedFile};

/// It is equal for one world and one folder, wherever the two are checked out together.
pub(super) fn origin(world: &Path, export: &Path) -> String {
    let way = pathdiff::diff_paths(world, export).unwrap_or(world.into());
    Digest::of(&way.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>()).to_string()
}

fn actors(manifest: &Manifest) -> impl Iterator<Item = &str> {
    manifest.cells.iter().flat_map(|cell| &cell.actors).map(|actor| actor.guid.as_str())
}

/// The last export into a folder.
pub(super) struct Predecessor<'a> {
    path: &'a Path,
    manifest: Manifest,
}

impl<'a> Predecessor<'a> {
    pub(super) fn at(path: &'a Path) -> Option<Self> {
        Some(Self { path, manifest: serde_json::from_slice(&std::fs::read(path.join(MANIFEST)).ok()?).ok()? })
    }

    /// A world in another place is the same if it has the name and any of the actors. `has_same_origin` is None for an
    /// export that does not say, and either of those is then enough.
    pub(super) fn check_same_world(&self, manifest: &Manifest, has_same_origin: Option<bool>) -> Result<()> {
        let known: FxHashSet<&str> = actors(&self.manifest).collect();
        let has_actor = known.is_empty() || actors(manifest).any(|guid| known.contains(guid));
        let has_name = self.manifest.world == manifest.world;
        if has_same_origin.map_or(has_name || has_actor, |is_same| is_same || (has_name && has_actor)) {
            return Ok(());
        }
        let path = self.path.display();
        let remedy = "choose another folder, or replace it with `wpd export --overwrite`";
        bail!("{path} holds another world, {:?}; {remedy}", self.manifest.world)
    }

    /// Fails if it has an actor, or an HLOD's model, that the new one lacks.
    pub(super) fn check_nothing_is_lost(&self, manifest: &Manifest, files: &[PlannedFile]) -> Result<()> {
        let kept: FxHashSet<&str> = files.iter().map(|planned| planned.name.as_str()).chain(actors(manifest)).collect();
        let models = self.manifest.hlods.iter().filter(|hlod| hlod.model.is_some()).map(|hlod| hlod.name.as_str());
        if models.chain(actors(&self.manifest)).any(|held| !kept.contains(held)) {
            let path = self.path.display();
            bail!("the world has errors, and lacks things that {path} holds, so that is left as it was");
        }
        Ok(())
    }
}
