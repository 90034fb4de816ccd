//! Tells which triangles may be seen at all, from the seen air and the ground around them.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, mask32x8};
use glam::{Affine3A, Vec3, Vec3A};
use wpd_base::{Digest, LANES, Vec3Lanes, bounded, greater, lane_numbers, lesser, set_lanes, with_simd};
use wpd_render::TriangleLanes;

use super::bits::Bits;
use super::crossings::{VoxelBox, VoxelLanes};
use super::ground::GroundLevel;
use crate::shape::PackedTriangles;

/// A triangle is tested at points so many voxels apart, and a smaller one only at its middle.
const PROBE_SPACING: f32 = 2.0;
/// Those points lie so many voxels in front of it.
const PROBE_HEIGHT: f32 = 0.8;

/// How far from seen air a surface still counts as seen.
#[derive(Clone, Copy)]
pub(crate) enum VisibilityMargin {
    /// It is for rocks, where a crevice that is too narrow for the voxels ends on another rock.
    OneVoxel = 0,
    /// For what is built, where such a gap may be a long alley.
    TwoVoxels = 1,
}

pub(crate) struct Visibility {
    /// The air that is seen, grown by each [`VisibilityMargin`].
    near_air: [Bits; 2],
    pub(super) ground: GroundLevel,
}

/// It says of each of a mesh's triangles whether it may be seen.
pub(crate) struct ShownTriangles {
    /// Each pack has a bit for each of its triangles that is hidden.
    hidden: Vec<u8>,
    triangles: usize,
}

impl ShownTriangles {
    pub(super) fn all(triangles: usize) -> Self {
        Self { hidden: vec![0; triangles.div_ceil(LANES)], triangles }
    }

    pub(crate) fn contains(&self, triangle: usize) -> bool {
        self.hidden[triangle / LANES] >> (triangle % LANES) & 1 == 0
    }

    pub(crate) fn hidden_count(&self) -> usize {
        self.hidden.iter().map(|bits| bits.count_ones() as usize).sum()
    }

    pub(crate) fn count(&self) -> usize {
        self.triangles - self.hidden_count()
    }
}

impl Visibility {
    pub(super) fn new(seen: &Bits, ground: GroundLevel) -> Self {
        let near = seen.dilated();
        let farther = near.dilated();
        Self { near_air: [near, farther], ground }
    }

    /// It covers all that decides what is seen of the points in the window.
    pub(super) fn digest(&self, window: VoxelBox, margin: VisibilityMargin) -> Digest {
        Digest::of(&(self.near_air[margin as usize].digest_of_unset(window), self.ground.digest(window)))
    }

    /// The point is in voxels. All that lies outside the grid may be seen.
    #[inline(always)]
    pub(super) fn shows_point(&self, point: Vec3A, margin: VisibilityMargin) -> bool {
        self.near_air[margin as usize].get(point).unwrap_or(true) && !self.ground.hides(point)
    }

    /// A triangle shows if any of its front may be seen, or of its back if it has two sides.
    pub(super) fn shown(
        &self,
        mesh: &PackedTriangles,
        to_voxels: &Affine3A,
        margin: VisibilityMargin,
    ) -> ShownTriangles {
        let height = PROBE_HEIGHT * to_voxels.matrix3.determinant().signum();
        let mut shown = ShownTriangles::all(mesh.count);
        with_simd!(simd => {
            for (number, ((pack, two_sided), hidden)) in mesh.packs.iter().zip(&mut shown.hidden).enumerate() {
                let is_triangle = lane_numbers(simd).simd_lt((mesh.count - number * LANES).min(LANES) as f32);
                let placed = pack.load(simd).transformed(to_voxels);
                *hidden = self.hidden_lanes(placed, is_triangle, *two_sided, height, margin) as u8;
            }
        });
        shown
    }

    /// `two_sided` has a bit for each lane, as the result has. `height` is negative for a mirrored copy.
    #[inline(always)]
    fn hidden_lanes<S: Simd>(
        &self,
        triangles: TriangleLanes<S>,
        is_triangle: mask32x8<S>,
        two_sided: u64,
        height: f32,
        margin: VisibilityMargin,
    ) -> u64 {
        let [a, b, c] = triangles.0;
        let simd = a.x.simd;
        let ahead = (b - a).cross(c - a).normalize_or(Vec3Lanes::splat(simd, Vec3::ZERO)) * f32x8::splat(simd, height);
        let middles = (a + b + c) * f32x8::splat(simd, 1.0 / 3.0);
        let is_hidden = is_triangle & !self.shows_surfaces(middles, ahead, two_sided, margin);
        let longest = greater(greater((b - a).dot(b - a), (c - b).dot(c - b)), (a - c).dot(a - c));
        let mut hidden = is_hidden.to_bitmask();
        for lane in set_lanes(is_hidden & longest.simd_ge(PROBE_SPACING * PROBE_SPACING)) {
            let ahead = Vec3Lanes::splat(simd, ahead.lane(lane));
            let two_sided = if two_sided >> lane & 1 == 1 { u64::MAX } else { 0 };
            hidden ^= u64::from(self.shows_any_probe(triangles.lane(lane).0, ahead, two_sided, margin)) << lane;
        }
        hidden
    }

    /// Rows run parallel to the shortest side, so that a sliver needs few points.
    #[inline(always)]
    fn shows_any_probe<S: Simd>(
        &self,
        mut corners: [Vec3; 3],
        ahead: Vec3Lanes<S>,
        two_sided: u64,
        margin: VisibilityMargin,
    ) -> bool {
        let simd = ahead.x.simd;
        let opposite = |corner: usize| corners[(corner + 1) % 3].distance_squared(corners[(corner + 2) % 3]);
        let shortest = Vec3::new(opposite(0), opposite(1), opposite(2)).min_position();
        corners.rotate_left(shortest);
        let [apex, left, right] = corners;
        let steps = |length: f32x8<S>| bounded(length * (1.0 / PROBE_SPACING), 0.0, 512.0).floor() + 1.0;
        // The root of glam's `distance` is an SSE instruction, which would stall this loop.
        let length = |squared: f32| f32x8::splat(simd, squared).sqrt();
        let rows = steps(length(apex.distance_squared(left).max(apex.distance_squared(right))))[0];
        // Each lane has a row. One that has run out of points, or lies beyond the last row, repeats a probe.
        for first in (0..rows as usize).step_by(LANES) {
            let shares = (lesser(lane_numbers(simd) + first as f32, rows - 1.0) + 0.67) / rows;
            let starts = Vec3Lanes::splat(simd, apex) + Vec3Lanes::splat(simd, left - apex) * shares;
            let counts = steps(shares * length(left.distance_squared(right)));
            let step = Vec3Lanes::splat(simd, right - left) * (shares / counts);
            for number in 0..counts[LANES - 1] as u32 {
                let points = starts + step * (lesser(counts - 1.0, number as f32) + 0.5);
                if self.shows_surfaces(points, ahead, two_sided, margin).any_true() {
                    return true;
                }
            }
        }
        false
    }

    /// `ahead` leads from each point of a surface to its probe.
    #[inline(always)]
    fn shows_surfaces<S: Simd>(
        &self,
        points: Vec3Lanes<S>,
        ahead: Vec3Lanes<S>,
        two_sided: u64,
        margin: VisibilityMargin,
    ) -> mask32x8<S> {
        let of_fronts = self.shows_probes(points + ahead, ahead.y, margin);
        if two_sided == 0 {
            return of_fronts;
        }
        of_fronts
            | mask32x8::from_bitmask(points.x.simd, two_sided) & self.shows_probes(points - ahead, -ahead.y, margin)
    }

    /// Each probe lies `rises` above its surface.
    #[inline(always)]
    fn shows_probes<S: Simd>(&self, probes: Vec3Lanes<S>, rises: f32x8<S>, margin: VisibilityMargin) -> mask32x8<S> {
        let voxels = VoxelLanes::of(probes);
        // Under the ground's rim, only viewers above it look in.
        let is_out_of_view = self.ground.are_within_rim(probes) | rises.simd_lt(-0.74);
        !(self.near_air[margin as usize].are_unset(voxels)
            | is_out_of_view & self.ground.buries_lanes(voxels, probes.y))
    }
}

#[cfg(test)]
mod tests {
    use glam::UVec3;

    use super::*;

    /// Only one small pocket of air is seen, at (40, 8, 20).
    fn shown_by_a_pocket(triangles: &[[Vec3; 3]], two_sided: bool, to_voxels: Affine3A) -> Vec<bool> {
        let mut seen = Bits::empty(UVec3::new(1, 16, 40));
        let index = seen.index(0, 8, 20);
        seen.words[index] = 1 << 40;
        let visibility = Visibility::new(&seen, GroundLevel::none(seen.size));
        let mesh = PackedTriangles::new(triangles.len(), |it| triangles[it], |_| two_sided);
        let shown = visibility.shown(&mesh, &to_voxels, VisibilityMargin::TwoVoxels);
        let each = Vec::from_iter((0..triangles.len()).map(|it| shown.contains(it)));
        assert_eq!(shown.count(), each.iter().filter(|it| **it).count());
        each
    }

    #[test]
    fn a_triangle_shows_if_any_of_it_faces_seen_air_or_lies_outside_the_grid_even_if_mirrored() {
        let floor =
            |x: f32, y: f32, z: f32, side: f32| [Vec3::ZERO, Vec3::Z, Vec3::X].map(|it| it * side + Vec3::new(x, y, z));
        let small = [floor(40.0, 5.5, 20.0, 1.0), floor(40.0, 10.5, 20.0, 1.0), floor(29.0, 7.5, 9.0, 1.0)];
        let large = [floor(12.0, 7.5, 17.0, 22.0), floor(37.0, 7.5, 1.0, 25.0), floor(9.0, 20.0, 9.0, 5.0)];
        let triangles = [small, large].concat().repeat(3);
        assert_eq!(
            shown_by_a_pocket(&triangles, false, Affine3A::IDENTITY),
            [true, false, false, false, true, true].repeat(3)
        );
        assert_eq!(shown_by_a_pocket(&small, true, Affine3A::IDENTITY), [true, true, false]);
        let mirror = Affine3A::from_translation(Vec3::X * 81.0) * Affine3A::from_scale(Vec3::new(-1.0, 1.0, 1.0));
        assert_eq!(shown_by_a_pocket(&small, false, mirror), [true, false, false]);
    }
}
