//! The cells' collision artifacts, made on demand. A cell that has not changed finds its artifact again.

use serde::{Deserialize, Serialize};
use wpd_bake::{ActorId, Collider, ColliderShape};
use wpd_cache::Files;
use wpd_world::{Asset, Collision, Role};

use crate::db::{Db, Member, settings};
use crate::{Engine, EngineError, Result};
use wpd_base::matches;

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

impl Engine {
    /// Of the cells of actors whose names match any of `patterns`, or of all. Returns the slow part, for any thread.
    pub fn collision(&self, patterns: &[String]) -> Result<impl FnOnce() -> Result<CollisionList> + Send + use<>> {
        let (db, shop) = (&self.db, self.scheduler.shop());
        let inputs = self.cells.all().iter().map(|cell| cell.input).filter(|cell| !cell.members(db).is_empty());
        let mut named: Vec<_> = inputs.map(|cell| (cell.key(db).name(settings(db)), cell)).collect();
        if let Some(pattern) = patterns.iter().find(|pattern| !named.iter().any(|(name, _)| matches(pattern, name))) {
            return Err(EngineError::Refused(format!("no cell of actors matches `{pattern}`; see `wpd cells`")));
        }
        named.retain(|(name, _)| patterns.is_empty() || patterns.iter().any(|pattern| matches(pattern, name)));
        named.sort_by_key(|(_, cell)| cell.key(db));
        let orders = named.into_iter().map(|(name, cell)| {
            let mut blocked_by = Vec::new();
            let colliders: Vec<Collider> =
                cell.members(db).iter().flat_map(|member| colliders(db, member, &mut blocked_by)).collect();
            blocked_by.sort();
            blocked_by.dedup();
            (name, colliders, blocked_by)
        });
        let orders: Vec<_> = orders.collect();
        let cache = self.world.cache.clone();
        Ok(move || {
            let cells = orders.into_iter().map(|(name, colliders, blocked_by)| {
                let made = shop.lend(|workshop| wpd_bake::collision(&colliders, workshop));
                let made = made
                    .map_err(|error| EngineError::Refused(format!("cannot make the collision of {name}: {error}")))?;
                let (artifact, hash) = (Files::path_in_world(&cache, made.artifact), made.artifact.digest.to_string());
                Ok(CollisionEntry { name, artifact, hash, bodies: made.bodies, blocked_by })
            });
            Ok(CollisionList { cells: cells.collect::<Result<_>>()? })
        })
    }
}

pub(crate) fn colliders(db: &dyn Db, member: &Member, blocked_by: &mut Vec<String>) -> Vec<Collider> {
    blocked_by.extend(member.broken_by.as_deref().map(String::from));
    let content = member.components().filter(|(component, _)| component.role == Role::Content);
    let colliders = content.filter_map(|(component, assets)| {
        let shape = match (component.options().collision, &component.asset) {
            (Collision::None, _) => return None,
            (_, Asset::Landscape(_)) => ColliderShape::Heightfield,
            (Collision::Box, _) => ColliderShape::Box,
            (Collision::ConvexHull, _) => ColliderShape::ConvexHull,
        };
        blocked_by.extend(assets[0].broken_by(db).clone());
        let (actor, transforms) = (ActorId(member.actor.guid.bytes()), member.actor.placements(component).collect());
        Some(Collider { actor, shape: shape(assets[0].content(db)?), transforms })
    });
    colliders.collect()
}
