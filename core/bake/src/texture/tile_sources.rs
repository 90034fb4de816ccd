//! Finds the source triangles that a tile may show.

use fearless_simd::prelude::*;
use glam::{Affine3A, Vec3, Vec3A};
use rayon::iter::Either;
use wpd_base::{LANES, set_lanes, with_simd};
use wpd_render::{ScreenTriangle, TriangleLanes, TrianglePack};

use super::charts::Chart;
use super::subject::{PatchSource, SourceCopy, SourceTriangle};
use crate::shape::{CardCluster, LodKind};

/// They are in samples, and sorted by their cover. Of two at one depth, the later shows.
pub(super) type TileSources = Vec<(ScreenTriangle, SourceTriangle)>;

/// What a tile shows.
pub(super) struct TileWindow {
    /// It leads from the LOD's space to the tile's samples.
    pub(super) to_tile: Affine3A,
    pub(super) extent: [usize; 2],
    /// They are the corners of its box, in samples.
    pub(super) min: Vec3,
    pub(super) max: Vec3,
}

impl TileWindow {
    /// It has a margin for rounding.
    fn box_in_lod(&self) -> [Vec3A; 2] {
        let to_lod = self.to_tile.inverse();
        let centre = to_lod.transform_point3a(self.min.midpoint(self.max).into());
        let half_size = to_lod.matrix3.abs() * Vec3A::from(self.max - self.min) * 0.51 + centre.abs() * 1e-5;
        [centre - half_size, centre + half_size]
    }
}

/// Each entry has the number of a copy, and some of its triangles.
pub(super) type TriangleLists = Vec<(u32, Vec<u32>)>;

impl PatchSource<'_> {
    /// What the chart of this number stands for, where the LOD says so.
    pub(super) fn assigned(&self, number: usize, chart: &Chart) -> Option<TriangleLists> {
        match &self.lod.kind {
            LodKind::Near => None,
            LodKind::Exact => Some(vec![(0, chart.triangles.clone())]),
            LodKind::Cards(cards) => Some(vec![(0, cards[number].clone())]),
            LodKind::Clusters(clusters) => {
                let triangles = |&(copy, segment): &(u32, u32)| {
                    let part = &self.parts[self.copies[copy as usize].part].part;
                    (copy, part.segments()[segment as usize].triangles.clone())
                };
                Some(CardCluster::with_card(clusters, number).segments.iter().map(triangles).collect())
            }
        }
    }

    /// They are those of the `assigned` triangles, or of all if there is no such list, that may show in the window.
    pub(super) fn sources_in(&self, window: &TileWindow, assigned: Option<&TriangleLists>) -> TileSources {
        let mut sources = Vec::with_capacity(4 * LANES);
        with_simd!(simd => match assigned {
            Some(assigned) => self.add_assigned(simd, assigned, window, &mut sources),
            None => self.add_nearby(simd, window, &mut sources),
        });
        sources.sort_by_key(|(_, source)| source.cover);
        sources
    }

    #[inline(always)]
    fn add_nearby<S: Simd>(&self, simd: S, window: &TileWindow, sources: &mut TileSources) {
        let TileWindow { to_tile, min, max, .. } = *window;
        let spread = to_tile.matrix3.abs();
        let mut nodes = Vec::new();
        let near = match &self.copy_boxes {
            Some(boxes) => Either::Left(boxes.near(window.box_in_lod()).into_iter()),
            None => Either::Right(0..self.copies.len()),
        };
        for number in near {
            let copy = &self.copies[number];
            let apart = (to_tile.transform_point3a(copy.centre) - Vec3A::from(min + max) * 0.5).abs();
            if !apart.cmple(spread * copy.half_size + Vec3A::from(max - min) * 0.5).all() {
                continue;
            }
            let to_tile = to_tile * copy.transform;
            let tree = self.parts[copy.part].part.tree();
            for &leaf in tree.leaves_near(simd, &to_tile, min, max, &mut nodes) {
                let (pack, triangles) = tree.leaf(leaf);
                self.add_shown(number as u32, pack.load(simd).transformed(&to_tile), triangles, window, false, sources);
            }
        }
    }

    #[inline(always)]
    fn add_assigned<S: Simd>(&self, simd: S, assigned: &TriangleLists, window: &TileWindow, sources: &mut TileSources) {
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
        let shows_all = shows_backs || !(shaded.has_two_sided && shaded.has_one_sided);
        for lane in set_lanes(is_within & area.simd_gt(0.0) & area.simd_lt(f32::INFINITY)) {
            let triangle = triangles[lane];
            if shows_all || facing[lane] > 0.0 || shaded.part.triangles[triangle as usize].two_sided {
                sources.push((screen.lane(lane), SourceTriangle { copy, triangle, cover: shaded.cover(triangle) }));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use glam::{BVec3, Quat};

    use super::*;

    #[test]
    fn a_slanted_windows_box_holds_all_its_corners_and_little_more() {
        let turn = Quat::from_rotation_y(0.6) * Quat::from_rotation_x(0.2);
        let to_tile = Affine3A::from_scale(Vec3::new(9.0, -7.0, 1.0))
            * Affine3A::from_rotation_translation(turn, Vec3::splat(-300.0));
        let window =
            TileWindow { to_tile, extent: [128, 64], min: Vec3::new(0.0, 0.0, -2.0), max: Vec3::new(128.0, 64.0, 3.0) };
        let corner =
            |bits: u8| Vec3::select(BVec3::new(bits & 1 > 0, bits & 2 > 0, bits & 4 > 0), window.min, window.max);
        let (least, most) =
            crate::shape::box_around((0..8).map(|bits| to_tile.inverse().transform_point3(corner(bits))));
        let [min, max] = window.box_in_lod().map(Vec3::from);
        assert!(
            [least - min, max - most].iter().all(|margin| margin.min_element() > 0.0 && margin.max_element() < 0.3)
        );
    }
}
