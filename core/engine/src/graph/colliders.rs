//! What a cell's actors collide with.

use std::sync::Arc;

use glam::DAffine3;
use rustc_hash::FxHashSet;
use wpd_bake::{ActorId, Collider, ColliderShape};
use wpd_world::{Collision, Component, Role, Settings};

use crate::placement::{Member, PartOrigin};
use crate::sources::LoadedAsset;

/// Adds to `blocked_by` the broken files whose last good content they have.
pub(crate) fn colliders(members: &[Arc<Member>], settings: &Settings, blocked_by: &mut Vec<String>) -> Vec<Collider> {
    let tolerance = settings.collision_tolerance;
    let mut colliders = Vec::new();
    for member in members {
        blocked_by.extend(member.path.broken_by().map(ToString::to_string));
        let actor = ActorId(member.actor.guid.bytes());
        let mut add = |shapes: Vec<ColliderShape>, transforms: Vec<DAffine3>| {
            let collider = |shape| Collider { actor, shape, transforms: transforms.clone(), tolerance };
            colliders.extend(shapes.into_iter().map(collider));
        };
        let mut repeated = FxHashSet::default();
        for (index, (component, assets)) in member.components().enumerate() {
            let collision = collision_of(component, settings);
            if component.role == Role::CustomHlod || collision == Collision::None {
                continue;
            }
            blocked_by.extend(assets[0].broken_by.clone());
            let copies = member.actor.placements(component);
            match unclipped_shapes(member, index, collision) {
                None => add(shapes_of(member, component, collision, &assets[0]), copies.collect()),
                Some((copy, shapes, transform)) if repeated.insert(copy) => add(shapes, vec![transform]),
                Some(_) => {}
            }
        }
    }
    colliders
}

fn collision_of(component: &Component, settings: &Settings) -> Collision {
    match component.options().collision {
        Collision::Unstated => settings.default_collision.unwrap_or(Collision::Box),
        stated => stated,
    }
}

/// Only a triangle mesh can be clipped with its mesh. Any other shape is whole in each cell that has a part of that.
///
/// Gives the whole actor's component and copy, its shapes, and their place.
fn unclipped_shapes(
    member: &Member,
    index: usize,
    collision: Collision,
) -> Option<((usize, usize), Vec<ColliderShape>, DAffine3)> {
    let part = member.part()?;
    let PartOrigin { component: index, clipped_copy, .. } = part.origins[index];
    let copy = clipped_copy?;
    let (component, assets) = part.whole.components().nth(index)?;
    let shapes = shapes_of(member, component, collision, &assets[0]);
    let own_triangles = [ColliderShape::TriangleMesh, ColliderShape::Fitted].map(|shape| assets[0].content.map(shape));
    let is_clipped = matches!(shapes[..], [shape] if own_triangles.contains(&Some(shape)));
    (!is_clipped).then(|| ((index, copy), shapes, part.whole.actor.placement(component, copy)))
}

/// A model's own helpers take the place of a box and of an automatic shape. In a collider they count besides the rest.
fn shapes_of(member: &Member, component: &Component, collision: Collision, asset: &LoadedAsset) -> Vec<ColliderShape> {
    let convex = asset.companions.convex_helpers.map(ColliderShape::ConvexParts);
    let helpers = convex.into_iter().chain(asset.companions.concave_helpers.map(ColliderShape::TriangleMesh));
    let is_collider = component.role == Role::Collider;
    let shape = match collision {
        Collision::None | Collision::Unstated => return Vec::new(),
        _ if component.asset.is_landscape() => ColliderShape::Heightfield,
        Collision::Box | Collision::Automatic if !is_collider && helpers.clone().next().is_some() => {
            return helpers.collect();
        }
        Collision::Box => ColliderShape::Box,
        // Physics engines move only convex shapes.
        Collision::Automatic if member.actor.streaming().declared.movable => ColliderShape::ConvexHull,
        Collision::Automatic => ColliderShape::Fitted,
        Collision::ConvexHull if is_collider => ColliderShape::ConvexParts,
        Collision::ConvexHull => ColliderShape::ConvexHull,
        Collision::TriangleMesh => ColliderShape::TriangleMesh,
    };
    asset.content.map(shape).into_iter().chain(helpers.filter(|_| is_collider)).collect()
}
