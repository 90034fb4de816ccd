//! Splits a patch's charts into tiles, and finds the source triangles that each tile may show.
//!
//! A tile is the unit of per-texel work, and holds all that a back end needs for it.

use fearless_simd::prelude::*;
use glam::{Affine3A, UVec2, Vec3, Vec3A};
use rayon::prelude::*;
use wpd_base::{LANES, set_lanes, with_simd};
use wpd_render::{ScreenTriangle, TriangleLanes, TrianglePack};

use super::charts::Chart;
use super::subject::{PatchSource, SourceCopy, SourceTriangle};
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

/// They are in samples, and sorted by their cover. Of two at one depth, the later shows.
type TileSources = Vec<(ScreenTriangle, SourceTriangle)>;

/// What a tile shows.
struct TileWindow {
    /// It leads from the LOD's space to the tile's samples.
    to_tile: Affine3A,
    extent: [usize; 2],
    /// They are the corners of its box, in samples.
    min: Vec3,
    max: Vec3,
}

/// Each entry has the number of a copy, and some of its triangles.
type TriangleLists = Vec<(u32, Vec<u32>)>;

impl PatchSource<'_> {
    /// What the chart of this number stands for, where the LOD says so.
    fn assigned(&self, number: usize, chart: &Chart) -> Option<TriangleLists> {
        match &self.lod.kind {
            LodKind::Near => None,
            LodKind::Exact => Some(vec![(0, chart.triangles.clone())]),
            LodKind::Cards(cards) => {
                let members = (0..).zip(cards).filter(|(_, card)| **card as usize == number);
                Some(vec![(0, members.map(|(triangle, _)| triangle).collect())])
            }
            LodKind::Clusters(clusters) => {
                let triangles = |&(copy, segment): &(u32, u32)| {
                    let part = &self.parts[self.copies[copy as usize].part].part;
                    (copy, part.segments()[segment as usize].triangles.clone())
                };
                Some(CardCluster::with_card(clusters, number).segments.iter().map(triangles).collect())
            }
        }
    }

    #[inline(always)]
    fn nearby<S: Simd>(&self, simd: S, window: &TileWindow, sources: &mut TileSources) {
        let TileWindow { to_tile, min, max, .. } = *window;
        let spread = to_tile.matrix3.abs();
        let mut nodes = Vec::new();
        for (number, copy) in (0..).zip(&self.copies) {
            let apart = (to_tile.transform_point3a(copy.centre) - Vec3A::from(min + max) * 0.5).abs();
            if !apart.cmple(spread * copy.half_size + Vec3A::from(max - min) * 0.5).all() {
                continue;
            }
            let to_tile = to_tile * copy.transform;
            let tree = self.parts[copy.part].part.tree();
            for &leaf in tree.leaves_near(simd, &to_tile, min, max, &mut nodes) {
                let (pack, triangles) = tree.leaf(leaf);
                self.add_shown(number, pack.load(simd).transformed(&to_tile), triangles, window, false, sources);
            }
        }
    }

    #[inline(always)]
    fn among<S: Simd>(&self, simd: S, assigned: &TriangleLists, window: &TileWindow, sources: &mut TileSources) {
        for (number, triangles) in assigned {
            let copy = &self.copies[*number as usize];
            let part = &self.parts[copy.part].part;
            let to_tile = window.to_tile * copy.transform;
            for triangles in triangles.chunks(LANES) {
                let pack = TrianglePack::of(triangles.iter().map(|&it| part.triangles[it as usize].corners));
                self.add_shown(*number, pack.load(simd).transformed(&to_tile), triangles, window, true, sources);
            }
        }
    }

    /// `triangles` has the number of each lane's triangle. Unless it `shows_backs`, only two-sided ones show theirs.
    #[inline(always)]
    fn add_shown<S: Simd>(
        &self,
        copy: u32,
        screen: TriangleLanes<S>,
        triangles: &[u32],
        window: &TileWindow,
        shows_backs: bool,
        sources: &mut TileSources,
    ) {
        let SourceCopy { part, orientation, .. } = &self.copies[copy as usize];
        let shaded = &self.parts[*part];
        let facing = screen.facing() * orientation.flip;
        let area = if shows_backs || shaded.has_two_sided { facing.abs() } else { facing };
        let (least, most) = screen.bounds();
        let is_within = most.z.simd_ge(window.min.z) & least.z.simd_le(window.max.z) & screen.may_cover(window.extent);
        for lane in set_lanes(is_within & area.simd_gt(0.0) & area.simd_lt(f32::INFINITY)) {
            let triangle = triangles[lane];
            if shows_backs || facing[lane] > 0.0 || shaded.part.triangles[triangle as usize].two_sided {
                sources.push((screen.lane(lane), SourceTriangle { copy, triangle, cover: shaded.cover(triangle) }));
            }
        }
    }

    pub(super) fn tiles(&self, number: usize, chart: &Chart, chart_size: UVec2) -> Vec<TexelTile> {
        let samples = self.samples() as f32;
        let to_samples =
            Affine3A::from_scale(Vec3::new(samples, samples, 1.0)) * chart.to_picture(chart_size.as_vec2());
        let normals = corner_normals(self.lod, self.parts.first().map(|first| &*first.part), chart);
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
            let window = TileWindow { to_tile, extent, min, max };
            let mut sources = Vec::with_capacity(4 * LANES);
            with_simd!(simd => match &assigned {
                Some(assigned) => self.among(simd, assigned, &window, &mut sources),
                None => self.nearby(simd, &window, &mut sources),
            });
            sources.sort_by_key(|(_, source)| source.cover);
            Some(TexelTile { corner: offset, size, right: chart.right(), gain, sources, proxy })
        };
        if self.is_dense() {
            return Vec::from_iter(offsets).into_par_iter().filter_map(tile).collect();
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
