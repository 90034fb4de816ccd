//! Replaces a heap of overlapping parts by one skin around them, through a voxel grid.
//!
//! The skin has no inside, and can be simplified much further than separate parts can. Sheets thinner than a voxel
//! come out with two sides rather than vanishing.

use glam::Vec3;
use meshopt::RemeshOptions;

use super::{Lod, adapter};

/// The remesher aborts outside this range.
pub(super) const RESOLUTIONS: (f32, f32) = (4.0, 256.0);

/// `resolution` counts voxels along the longest side.
pub(super) fn remesh(lod: &Lod, resolution: f32) -> Lod {
    let _span = tracing::info_span!("remesh").entered();
    let resolution = resolution.max(RESOLUTIONS.0).min(RESOLUTIONS.1);
    let voxel = longest_side(lod) / resolution;
    let options = RemeshOptions::Solve;
    let corners = meshopt::remesh(lod.triangles.as_flattened(), &adapter(&lod.positions), resolution as u32, options);
    let triangles = corners.as_chunks::<3>().0.iter().map(|corners| (corners.map(Vec3::from), false));
    let error = (lod.error * lod.error + voxel * voxel * 0.0625).sqrt();
    Lod { error, ..Lod::welded(triangles, voxel * 1e-3).compacted() }
}

pub(super) fn longest_side(lod: &Lod) -> f32 {
    meshopt::simplify_scale(&adapter(&lod.positions))
}
