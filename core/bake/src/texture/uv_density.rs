//! Tells the few small triangles of a model that have far less of its texture than the others.
//!
//! Most models have some, such as caps whose UVs are one point. They alone would have a photograph's finest mips decoded.

use std::sync::OnceLock;

use wpd_base::CompactSort;

use crate::shape::{Part, PartTriangle, area_of};

const SAMPLED_TRIANGLES: usize = 64;
/// That is two mip levels finer than the others take.
const MAX_STRAY_DENSITY_SHARE: f32 = 1.0 / 16.0;
/// That is a few pixels on screen.
const MAX_STRAY_TEXELS: f32 = 16.0;

/// It has the median of a part for each set of UVs, from when that is first needed.
#[derive(Default)]
pub(super) struct UvDensity([OnceLock<f32>; 2]);

/// The area of its UVs for each unit of its own. It is 0 where it has none.
fn density_of(triangle: &PartTriangle, part: &Part, uv_set: usize) -> f32 {
    let uvs = &part.mesh.0[triangle.primitive as usize].uvs[uv_set];
    let [a, b, c] = triangle.indices.map(|index| uvs.get(index as usize).copied().unwrap_or_default());
    0.5 * (b - a).perp_dot(c - a).abs() / area_of(triangle.corners).max(f32::MIN_POSITIVE)
}

impl UvDensity {
    /// The part's triangle of this number covers so many `texels` of the patch.
    pub(super) fn is_stray(&self, part: &Part, triangle: u32, uv_set: usize, texels: f32) -> bool {
        let median = || {
            let sampled = part.triangles.iter().step_by(part.triangles.len().div_ceil(SAMPLED_TRIANGLES));
            let mut densities = Vec::from_iter(sampled.map(|it| density_of(it, part, uv_set)));
            densities.compact_sort_by(f32::total_cmp);
            densities[densities.len() / 2]
        };
        texels <= MAX_STRAY_TEXELS
            && density_of(&part.triangles[triangle as usize], part, uv_set)
                < MAX_STRAY_DENSITY_SHARE * self.0[uv_set].get_or_init(median)
    }
}
