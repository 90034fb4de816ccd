//! A cell's collision: a JSON file of simple shapes, which a server reads without any mesh or texture.
//!
//! It holds the shapes' own numbers and nothing of where they came from, so its hash changes only when they do.

mod hulls;
mod surface;

use std::collections::BTreeMap;

use glam::{DAffine3, DMat4, UVec2, Vec3};
use serde::{Deserialize, Serialize};
use serde_json::json;
use wpd_base::{Blob, BlobKind, Digest, Store, Weigh};
use wpd_scene::{Geometry, Library};

use crate::context::{BakeContext, Memo, Result, key};
use crate::copies::scale_of;
use crate::shape::SizeStep;
use crate::{ActorId, Terrain};
use hulls::{HULL_DIRECTIONS, connected_parts, hull};

const FORMAT: u32 = 1;

#[derive(PartialEq, Serialize)]
pub struct Collider {
    pub actor: ActorId,
    pub shape: ColliderShape,
    /// They lead to world space.
    pub transforms: Vec<DAffine3>,
    /// Metres that a triangle mesh may stray from its source.
    pub tolerance: f32,
}

/// Each has the record of a model, or of a [`Terrain`].
#[derive(Clone, Copy, PartialEq, Serialize)]
pub enum ColliderShape {
    Box(Blob),
    ConvexHull(Blob),
    Heightfield(Blob),
    /// A hull for each connected part of each primitive.
    ConvexParts(Blob),
    TriangleMesh(Blob),
    /// A box for a box, and otherwise a triangle mesh without the model's foliage.
    Fitted(Blob),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CollisionArtifact {
    pub artifact: Blob,
    pub bodies: usize,
    pub references: Vec<Blob>,
}

#[derive(Serialize, Deserialize)]
enum BodyShape {
    Box { min: Vec3, max: Vec3 },
    ConvexHull(Vec<Vec3>),
    Heightfield { samples: UVec2, spacing: f32, heights: Blob, holes: Option<Blob> },
    TriangleMesh { hull: Vec<Vec3>, points: Vec<Vec3>, indices: Vec<u32> },
}

/// What one collider is made of.
#[derive(Serialize, Deserialize)]
struct BodyShapes(Vec<BodyShape>);

impl Weigh for CollisionArtifact {
    fn weight(&self) -> usize {
        (1 + self.references.len()) * size_of::<Blob>()
    }
}

impl Memo for CollisionArtifact {
    fn is_whole(&self, store: &dyn Store) -> bool {
        self.references.iter().chain([&self.artifact]).all(|&blob| store.contains(blob))
    }
}

impl Weigh for BodyShapes {
    fn weight(&self) -> usize {
        let of_mesh = |shape: &BodyShape| match shape {
            BodyShape::TriangleMesh { points, indices, .. } => size_of_val(&points[..]) + size_of_val(&indices[..]),
            _ => 0,
        };
        self.0.iter().map(|shape| HULL_DIRECTIONS * size_of::<Vec3>() + of_mesh(shape)).sum()
    }
}

impl Memo for BodyShapes {
    fn is_whole(&self, store: &dyn Store) -> bool {
        self.0.iter().flat_map(BodyShape::references).all(|blob| store.contains(blob))
    }
}

pub fn collision(colliders: &[Collider], context: &BakeContext) -> Result<CollisionArtifact> {
    let made = context.memo(key("collision", &colliders), || {
        let mut known = BTreeMap::new();
        let mut shapes = Vec::new();
        let mut bodies = Vec::new();
        let mut references = Vec::new();
        for Collider { actor, shape, transforms, tolerance } in
            colliders.iter().filter(|collider| !collider.transforms.is_empty())
        {
            // It is rounded down, so that copies of about one size share a shape.
            let tolerance = SizeStep::below(tolerance / transforms.iter().map(scale_of).fold(1e-6, f32::max));
            let heeded =
                matches!(shape, ColliderShape::TriangleMesh(_) | ColliderShape::Fitted(_)).then_some(tolerance);
            let made = || BodyShape::of(*shape, tolerance, context.library).map(BodyShapes);
            for part in &context.memo(key("collision shapes", &(shape, heeded)), made)?.0 {
                let number = *known.entry(Digest::of(part)).or_insert(shapes.len());
                if number == shapes.len() {
                    shapes.push(part.to_json());
                    references.extend(part.references());
                }
                let body =
                    |at: &DAffine3| json!({ "actor": actor.to_string(), "shape": number, "matrix": DMat4::from(*at) });
                bodies.extend(transforms.iter().map(body));
            }
        }
        let file = json!({ "format": FORMAT, "shapes": shapes, "bodies": bodies }).to_string();
        let artifact = context.library.store.write(BlobKind::Json, file.as_bytes())?;
        Ok(CollisionArtifact { artifact, bodies: bodies.len(), references })
    })?;
    Ok((*made).clone())
}

/// What [`collision`] has made of them, with the key of its memo.
pub fn stored_collision(colliders: &[Collider], store: &dyn Store) -> Option<(Digest, CollisionArtifact)> {
    let key = key("collision", &colliders);
    Some((key, crate::context::load(key, store)?))
}

impl BodyShape {
    /// `tolerance` is in the model's units.
    fn of(shape: ColliderShape, tolerance: SizeStep, library: &Library) -> Result<Vec<Self>> {
        let mesh_of = |record: Blob| library.mesh(&*library.model(record)?);
        let bare = |it: &Geometry| Geometry {
            positions: it.positions.clone(),
            indices: it.indices.clone(),
            ..Geometry::default()
        };
        let whole = |record: Blob| -> Result<Option<Geometry>> {
            let mut whole = Geometry::default();
            mesh_of(record)?.0.iter().for_each(|geometry| whole.append(&bare(geometry), &DAffine3::IDENTITY));
            Ok((!whole.indices.is_empty()).then_some(whole))
        };
        Ok(match shape {
            ColliderShape::Heightfield(record) => {
                let terrain: Terrain = library.record(record)?;
                let bytes: Vec<u8> = terrain.all_heights(library)?.into_iter().flat_map(f32::to_le_bytes).collect();
                let heights = library.store.write(BlobKind::Buffer, &bytes)?;
                let holes = terrain.hole_bytes(library)?;
                let holes = holes.map(|bytes| library.store.write(BlobKind::Buffer, &bytes)).transpose()?;
                vec![Self::Heightfield { samples: terrain.quads + 1, spacing: terrain.spacing, heights, holes }]
            }
            ColliderShape::Box(record) => {
                let bounds = library.model(record)?.bounds();
                Vec::from_iter(bounds.map(|it| Self::Box { min: it.min.as_vec3(), max: it.max.as_vec3() }))
            }
            ColliderShape::ConvexHull(record) => {
                Vec::from_iter(whole(record)?.map(|it| Self::ConvexHull(hull(&it.positions))))
            }
            ColliderShape::ConvexParts(record) => {
                let mesh = mesh_of(record)?;
                let parts = mesh.0.iter().flat_map(|geometry| connected_parts(&bare(geometry).optimised()));
                parts.map(|points| Self::ConvexHull(hull(&points))).collect()
            }
            ColliderShape::TriangleMesh(record) => {
                Vec::from_iter(whole(record)?.map(|whole| Self::triangle_mesh(&whole, tolerance)))
            }
            ColliderShape::Fitted(record) => {
                let rest = surface::without_foliage(&library.model(record)?, tolerance, library)?;
                let mesh =
                    rest.map_or_else(|| whole(record), |rest| Ok(Some(rest).filter(|it| !it.indices.is_empty())))?;
                Vec::from_iter(mesh.map(|mesh| match surface::as_box(&mesh, tolerance.length()) {
                    Some((min, max)) => Self::Box { min, max },
                    None => Self::triangle_mesh(&mesh, tolerance),
                }))
            }
        })
    }

    fn triangle_mesh(mesh: &Geometry, tolerance: SizeStep) -> Self {
        let Geometry { positions, indices, .. } = surface::simplified(mesh.optimised(), tolerance.length());
        Self::TriangleMesh { hull: hull(&positions), points: positions, indices }
    }

    fn references(&self) -> Vec<Blob> {
        let Self::Heightfield { heights, holes, .. } = self else { return Vec::new() };
        holes.iter().chain([heights]).copied().collect()
    }

    fn to_json(&self) -> serde_json::Value {
        match self {
            Self::Box { min, max } => json!({ "type": "box", "min": min, "max": max }),
            Self::ConvexHull(points) => json!({ "type": "convex_hull", "points": points }),
            Self::Heightfield { samples, spacing, heights, holes } => {
                let mut shape =
                    json!({ "type": "heightfield", "samples": samples, "spacing": spacing, "heights": heights.uri() });
                holes.iter().for_each(|holes| shape["holes"] = json!(holes.uri()));
                shape
            }
            // A reader that knows only the three types takes it for its hull.
            Self::TriangleMesh { hull, points, indices } => {
                json!({ "type": "convex_hull", "points": hull, "triangle_mesh": { "points": points, "indices": indices } })
            }
        }
    }
}
