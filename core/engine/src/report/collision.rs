//! The cells' collision artifacts, made on demand. A cell that has not changed finds its artifact again.

use serde::{Deserialize, Serialize};
use wpd_base::{CompactSort, matches};
use wpd_cache::FileStore;

use crate::error::{Result, refused};
use crate::graph::colliders;
use crate::snapshot::Snapshot;

#[derive(Debug, Serialize, Deserialize)]
pub struct CollisionList {
    pub cells: Vec<CollisionEntry>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CollisionEntry {
    pub name: String,
    pub artifact: String,
    pub hash: String,
    pub bodies: usize,
    /// Files that cannot be read, whose last good content it has.
    pub blocked_by: Vec<String>,
}

/// It is for the cells of actors whose names match any of `patterns`, or for all.
pub fn collision(snapshot: &Snapshot, patterns: &[String]) -> Result<CollisionList> {
    let of_actors = snapshot.hierarchy.sorted_cells().into_iter().filter(|cell| !cell.members.is_empty());
    let mut named: Vec<_> = of_actors.map(|cell| (cell.key.name(snapshot.settings()), cell)).collect();
    if let Some(pattern) = patterns.iter().find(|pattern| !named.iter().any(|(name, _)| matches(pattern, name))) {
        return Err(refused(format!("no cell of actors matches `{pattern}`; see `wpd cells`")));
    }
    named.retain(|(name, _)| patterns.is_empty() || patterns.iter().any(|pattern| matches(pattern, name)));
    let cells = named.into_iter().map(|(name, cell)| {
        let mut blocked_by = Vec::new();
        let colliders = colliders(&cell.members, snapshot.settings(), &mut blocked_by);
        blocked_by.compact_sort();
        blocked_by.dedup();
        let made = snapshot.workers.lend(|context| wpd_bake::collision(&colliders, context));
        let made = made.map_err(|error| refused(format!("cannot make the collision of {name}: {error}")))?;
        let artifact = FileStore::path_in_world(&snapshot.world.cache, made.artifact);
        Ok(CollisionEntry { name, artifact, hash: made.artifact.digest.to_string(), bodies: made.bodies, blocked_by })
    });
    Ok(CollisionList { cells: cells.collect::<Result<_>>()? })
}
