//! Splits a patch's charts into tiles.
//!
//! A tile is the unit of per-texel work, and holds all that a back end needs for it.

use glam::{Affine3A, UVec2, Vec3, Vec3A};
use wpd_base::parallel;
use wpd_render::ScreenTriangle;

use super::charts::Chart;
use super::subject::PatchSource;
use super::tile_sources::{TileSources, TileWindow};
use crate::shape::{CardCluster, Lod, LodKind, Part, Renumbering, area_vector, box_around};

pub(crate) const TILE_SIDE: u32 = 64;

pub(crate) struct TexelTile {
    /// It is in the chart.
    pub(crate) corner: UVec2,
    pub(crate) size: UVec2,
    /// The direction of u, in the LOD's space.
    pub(crate) right: Vec3,
    /// Scales the coverage.
    pub(crate) gain: f32,
    /// They are in samples, with the normals at their corners.
    pub(crate) proxy: Vec<(ScreenTriangle, [Vec3; 3])>,
    pub(crate) sources: TileSources,
}

impl PatchSource<'_> {
    pub(super) fn tiles(&self, number: usize, chart: &Chart, chart_size: UVec2) -> Vec<TexelTile> {
        let samples = self.samples() as f32;
        let to_samples =
            Affine3A::from_scale(Vec3::new(samples, samples, 1.0)) * chart.to_picture(chart_size.as_vec2());
        let normals = corner_normals(self.lod, self.parts.first().map(|first| &first.part), chart);
        let assigned = self.assigned(number, chart);
        let gain =
            if let LodKind::Clusters(all) = &self.lod.kind { CardCluster::with_card(all, number).gain } else { 1.0 };
        let starts = |side: u32| (0..side).step_by(TILE_SIDE as usize);
        let offsets = starts(chart_size.y).flat_map(|y| starts(chart_size.x).map(move |x| UVec2::new(x, y)));
        let tile = |offset: UVec2| {
            let size = (chart_size - offset).min(UVec2::splat(TILE_SIDE));
            let to_tile = Affine3A::from_translation(-offset.as_vec2().extend(0.0) * samples) * to_samples;
            let extent = (size * samples as u32).to_array().map(|side| side as usize);
            let proxy = chart.triangles.iter().map(|&triangle| project(&to_tile, self.lod.corners(triangle as usize)));
            let proxy = proxy.zip(normals.iter().copied());
            let proxy: Vec<_> =
                proxy.filter(|(screen, _)| screen.facing() != 0.0 && screen.may_cover(extent)).collect();
            if proxy.is_empty() {
                return None;
            }
            let (farthest, nearest) = box_around(proxy.iter().flat_map(|(screen, _)| screen.0));
            let min = Vec3::new(0.0, 0.0, farthest.z - self.limit());
            let max = (size.as_vec2() * samples).extend(nearest.z + self.limit());
            let sources = self.sources_in(&TileWindow { to_tile, extent, min, max }, assigned.as_ref());
            Some(TexelTile { corner: offset, size, right: chart.right(), gain, sources, proxy })
        };
        if self.is_dense() {
            return parallel::map(offsets, 1, tile).into_iter().flatten().collect();
        }
        offsets.filter_map(tile).collect()
    }
}

#[inline]
fn project(to_tile: &Affine3A, [a, b, c]: [Vec3; 3]) -> ScreenTriangle {
    ScreenTriangle([to_tile.transform_point3(a), to_tile.transform_point3(b), to_tile.transform_point3(c)])
}

/// Gives them for each of the chart's triangles. An exact LOD keeps the source's; any other is smooth within a chart.
pub(super) fn corner_normals(lod: &Lod, part: Option<&Part>, chart: &Chart) -> Vec<[Vec3; 3]> {
    if let (LodKind::Exact, Some(part)) = (&lod.kind, part) {
        let of_source = |&number: &u32| {
            let triangle = &part.triangles[number as usize];
            let normals = &part.mesh.0[triangle.primitive as usize].normals;
            let flat = area_vector(lod.corners(number as usize)).normalize_or(chart.facing());
            triangle.indices.map(|index| normals.get(index as usize).copied().unwrap_or(flat))
        };
        return chart.triangles.iter().map(of_source).collect();
    }
    let mut numbers = Renumbering::new(lod.positions.len());
    let mut normals = vec![Vec3A::ZERO; 3 * chart.triangles.len()];
    for &triangle in &chart.triangles {
        let area = Vec3A::from(area_vector(lod.corners(triangle as usize)));
        lod.triangles[triangle as usize].iter().for_each(|&vertex| normals[numbers.number_of(vertex) as usize] += area);
    }
    normals[..numbers.origins().len()].iter_mut().for_each(|sum| *sum = sum.normalize_or(chart.facing().into()));
    let mut normal_of = |vertex: u32| Vec3::from(normals[numbers.number_of(vertex) as usize]);
    let corners = chart.triangles.iter().map(|&triangle| lod.triangles[triangle as usize]);
    corners.map(|[a, b, c]| [normal_of(a), normal_of(b), normal_of(c)]).collect()
}

/// The tangent that goes with `normal` in a chart whose u runs along `right`. The bitangent is normal × tangent.
#[inline(always)]
pub(crate) fn tangent(normal: Vec3A, right: Vec3A) -> Vec3A {
    (right - normal * right.dot(normal)).try_normalize().unwrap_or_else(|| normal.any_orthonormal_vector())
}
