//! Triangle meshes for collision, simplified as far as a tolerance allows.
//!
//! The simplifier's own error is an estimate, so each result is measured against its source.

use std::sync::Arc;

use glam::{Affine3A, Mat3, Vec3};
use wpd_scene::{Geometry, Library, Model};

use crate::context::Result;
use crate::shape::{
    Bvh, Fill, PartRef, Profile, SizeStep, adapter, area_of, box_around, corners_of, distance_to_triangle,
    may_have_holes,
};

/// Each asks the simplifier for half the error of the one before.
const ATTEMPTS: i32 = 5;
/// Cut-out surfaces that face one way more than this are a fence or a grate. Others are leaves or grass.
const MIN_FENCE_FLATNESS: f32 = 0.55;

/// None if it has no foliage. `tolerance` is in the model's units.
pub(super) fn without_foliage(model: &Arc<Model>, tolerance: SizeStep, library: &Library) -> Result<Option<Geometry>> {
    if !model.primitives.iter().any(may_have_holes) {
        return Ok(None);
    }
    let profile = Profile::of(model, tolerance, library)?;
    if profile.area(Fill::CutOut) == 0.0 || profile.flatness(&Mat3::IDENTITY) >= MIN_FENCE_FLATNESS {
        return Ok(None);
    }
    let mut rest = Geometry::default();
    for fill in [Fill::Solid, Fill::Blended] {
        let part = PartRef::of_model(model, fill, tolerance).load(library)?;
        rest.positions.extend(part.triangles.iter().flat_map(|triangle| triangle.corners));
    }
    rest.indices = (0..rest.positions.len() as u32).collect();
    Ok(Some(rest))
}

/// Its least and greatest corner, if it is a box within the tolerance.
pub(super) fn as_box(mesh: &Geometry, tolerance: f32) -> Option<(Vec3, Vec3)> {
    let (min, max) = box_around(mesh.positions.iter().copied());
    let size = max - min;
    let lies_on_a_side =
        |[a, b, c]: [Vec3; 3]| (a.max(b).max(c) - min).min(max - a.min(b).min(c)).min_element() <= tolerance;
    let box_area = 2.0 * (size.x * size.y + size.y * size.z + size.z * size.x);
    let area: f32 = corners_of(mesh).map(area_of).sum();
    (corners_of(mesh).all(lies_on_a_side) && (area - box_area).abs() <= 0.01 * box_area).then_some((min, max))
}

/// Open borders keep their vertices, so that parts and tiles still meet.
pub(super) fn simplified(mesh: Geometry, tolerance: f32) -> Geometry {
    let _span = tracing::info_span!("simplify collision").entered();
    let options = meshopt::SimplifyOptions::ErrorAbsolute | meshopt::SimplifyOptions::LockBorder;
    let source = SurfaceTree::new(&mesh);
    for attempt in 1..=ATTEMPTS {
        let error = tolerance / 2f32.powi(attempt);
        let indices = meshopt::simplify(&mesh.indices, &adapter(&mesh.positions), 0, error, options, None);
        if indices.len() == mesh.indices.len() {
            break;
        }
        let coarse = mesh.subset(&indices);
        let is_near_source = !indices.is_empty() && source.covers(&coarse, tolerance);
        if is_near_source && SurfaceTree::new(&coarse).covers(&mesh, tolerance) {
            return coarse;
        }
    }
    mesh
}

struct SurfaceTree {
    triangles: Vec<[Vec3; 3]>,
    tree: Bvh,
}

impl SurfaceTree {
    fn new(mesh: &Geometry) -> Self {
        let triangles: Vec<_> = corners_of(mesh).collect();
        Self { tree: Bvh::new(triangles.len(), &|number| triangles[number]), triangles }
    }

    /// Whether the vertices of `other`, and the middles of its edges and triangles, all lie within the tolerance.
    fn covers(&self, other: &Geometry, tolerance: f32) -> bool {
        let middles = |[a, b, c]: [Vec3; 3]| [(a + b) / 2.0, (b + c) / 2.0, (c + a) / 2.0, (a + b + c) / 3.0];
        let mut last = 0;
        other.positions.iter().copied().chain(corners_of(other).flat_map(middles)).all(|point| {
            let is_near = |&triangle: &u32| distance_to_triangle(point, self.triangles[triangle as usize]) <= tolerance;
            // Points that follow each other are mostly near the same triangle.
            if is_near(&last) {
                return true;
            }
            let near = self.tree.near(&Affine3A::IDENTITY, point - tolerance, point + tolerance);
            let found = near.into_iter().find(is_near);
            last = found.unwrap_or(last);
            found.is_some()
        })
    }
}
