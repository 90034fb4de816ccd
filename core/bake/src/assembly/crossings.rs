//! Finds where the lines through the voxels' centres, along one axis, cross a triangle.
//!
//! The result for a line does not depend on the window, so neighbouring bricks agree on the voxels that they share.

use fearless_simd::prelude::*;
use fearless_simd::{f32x4, f32x8, i32x8, mask32x8};
use glam::{IVec3, UVec3, Vec2, Vec3A};
use wpd_base::{LANES, QUICK_FLOOR_LIMIT, Vec3Lanes, bounded, greater, lane_numbers, quick_floor};

/// A line through an edge hits both its triangles, whatever the rounding.
pub(super) const MISS_SLACK: f32 = 1e-4;
/// A shorter row of lines is quicker to test than to trim to the triangle.
const MIN_TRIMMED_ROW: f32 = 16.0;

/// Its corners are in voxels.
pub(super) struct GridTriangle {
    corners: [Vec3A; 3],
    /// It is of unit length.
    pub(super) normal: Vec3A,
    pub(super) min: Vec3A,
    pub(super) max: Vec3A,
}

/// The voxels from `first` to `last`, and how far from them, or from their lines, a triangle still counts.
#[derive(Clone, Copy)]
pub(super) struct VoxelBox {
    pub(super) first: IVec3,
    pub(super) last: IVec3,
    pub(super) margin: f32,
}

/// Eight lines that lie side by side.
pub(super) struct Crossings<S: Simd> {
    /// The first line's voxel along the next axis. It is a multiple of eight from the window's first.
    pub(super) first_u: i32,
    /// The lines' voxel along the axis after that.
    pub(super) v: i32,
    pub(super) is_crossed: mask32x8<S>,
    pub(super) depths: f32x8<S>,
    /// How far each line passes outside the triangle; 0 where it hits.
    pub(super) misses: f32x8<S>,
}

/// It stops at 2²² voxels, which is beyond any grid.
#[inline(always)]
fn voxel_at(coordinate: f32) -> i32 {
    let coordinate = if coordinate > -QUICK_FLOOR_LIMIT { coordinate } else { -QUICK_FLOOR_LIMIT };
    quick_floor(if coordinate < QUICK_FLOOR_LIMIT { coordinate } else { QUICK_FLOOR_LIMIT })
}

/// It is -1 along any axis on which the point lies before the grid. It works as [`voxel_at`] does, in one vector.
#[inline(always)]
pub(super) fn voxel_of(point: Vec3A) -> IVec3 {
    const WHOLE: f32 = (1 << 23) as f32;
    let shifted = (point + 1.0).max(Vec3A::ZERO).min(Vec3A::splat(WHOLE / 2.0));
    let nearest = shifted + WHOLE;
    let [x, y, z] = (nearest - Vec3A::select((nearest - WHOLE).cmpgt(shifted), Vec3A::ONE, Vec3A::ZERO)).to_array();
    let count = |value: f32| (value.to_bits() - WHOLE.to_bits()) as i32 - 1;
    IVec3::new(count(x), count(y), count(z))
}

/// The voxels of eight points, as [`voxel_of`] gives them.
#[derive(Clone, Copy)]
pub(super) struct VoxelLanes<S: Simd> {
    pub(super) x: i32x8<S>,
    pub(super) y: i32x8<S>,
    pub(super) z: i32x8<S>,
}

impl<S: Simd> VoxelLanes<S> {
    #[inline(always)]
    pub(super) fn of(points: Vec3Lanes<S>) -> Self {
        Self { x: Self::along(points.x), y: Self::along(points.y), z: Self::along(points.z) }
    }

    #[inline(always)]
    fn along(coordinates: f32x8<S>) -> i32x8<S> {
        bounded(coordinates, -1.0, QUICK_FLOOR_LIMIT).floor().to_int()
    }

    /// Whether they lie over, in or under a grid of this size, which is measured as that of `Bits` is.
    #[inline(always)]
    pub(super) fn are_in_columns(self, size: UVec3) -> mask32x8<S> {
        (self.x | self.z).simd_ge(0) & (self.x >> 6).simd_lt(size.x as i32) & self.z.simd_lt(size.z as i32)
    }
}

/// Unlike a loop, it makes each axis a constant, and so keeps the vectors that it indexes in registers.
#[inline(always)]
pub(super) fn for_each_axis(mut visit: impl FnMut(usize)) {
    visit(0);
    visit(1);
    visit(2);
}

/// It is scaled so that it measures distances to the edge in a square around a point.
#[inline(always)]
fn inward_normal(from: Vec2, to: Vec2, winding: f32) -> Vec2 {
    let inward = (to - from).perp() * winding;
    inward / (inward.x.abs() + inward.y.abs()).max(1e-20)
}

impl VoxelBox {
    #[inline(always)]
    pub(super) fn is_far_from(&self, min: Vec3A, max: Vec3A) -> bool {
        let is_before = (max + self.margin).cmplt(self.first.as_vec3a());
        (is_before | (min - self.margin).cmpgt((self.last + 1).as_vec3a())).any()
    }
}

impl GridTriangle {
    /// None if it has no area.
    #[inline(always)]
    pub(super) fn of(corners @ [a, b, c]: [Vec3A; 3], flip: f32) -> Option<Self> {
        let normal = (b - a).cross(c - a).try_normalize()? * flip;
        Some(Self { corners, normal, min: a.min(b).min(c), max: a.max(b).max(c) })
    }

    /// None if it has no area, or lies beyond the window's margin.
    #[inline(always)]
    pub(super) fn near(corners @ [a, b, c]: [Vec3A; 3], flip: f32, window: VoxelBox) -> Option<Self> {
        if window.is_far_from(a.min(b).min(c), a.max(b).max(c)) { None } else { Self::of(corners, flip) }
    }

    /// It is measured across its longest side.
    pub(super) fn width(&self) -> f32 {
        let [a, b, c] = self.corners;
        (b - a).cross(c - a).length() / a.distance(b).max(b.distance(c)).max(c.distance(a))
    }

    /// Visits the window's lines that pass within the margin of it, in a square around each line.
    #[inline(always)]
    pub(super) fn crossings<S: Simd>(
        &self,
        simd: S,
        axis: usize,
        window: VoxelBox,
        mut visit: impl FnMut(Crossings<S>),
    ) {
        let VoxelBox { first, last, margin } = window;
        let across = (axis + 1) % 3;
        let down = (axis + 2) % 3;
        let flat = |point: Vec3A| Vec2::new(point[across], point[down]);
        let lowest = (self.min - margin - 0.5).max(first.as_vec3a());
        let highest = (self.max + margin - 0.5).min(last.as_vec3a());
        let lines = f32x4::load_array(simd, [-lowest[across], -lowest[down], highest[across], highest[down]]).floor();
        let [left, top, right, bottom] = (lines * f32x4::load_array(simd, [-1.0, -1.0, 1.0, 1.0])).to_array();
        if !((left <= right) & (top <= bottom)) {
            return;
        }
        let [a, b, c] = self.corners.map(flat);
        let winding = 1f32.copysign((b - a).perp_dot(c - a));
        let edges =
            [(a, inward_normal(a, b, winding)), (b, inward_normal(b, c, winding)), (c, inward_normal(c, a, winding))];
        let slope = flat(self.normal) / -self.normal[axis];
        let min = flat(self.min);
        let max = flat(self.max);
        let of_box = [left as i32, right as i32];
        for v in top as i32..bottom as i32 + 1 {
            let y = v as f32 + 0.5;
            let [start, end] = if right - left < MIN_TRIMMED_ROW { of_box } else { trimmed(of_box, &edges, y, margin) };
            let mut first_u = start - (start - first[across]) % LANES as i32;
            while first_u <= end {
                let us = lane_numbers(simd) + first_u as f32;
                let xs = us + 0.5;
                let outside =
                    greater(greater(beyond(edges[0], xs, y), beyond(edges[1], xs, y)), beyond(edges[2], xs, y));
                let outside_box = greater(greater(min.x - xs, xs - max.x), (min.y - y).max(y - max.y).max(0.0));
                let is_crossed = outside.simd_le(margin + MISS_SLACK) & us.simd_ge(left) & us.simd_le(right);
                let depths = (xs - a.x) * slope.x + slope.y * (y - a.y) + self.corners[0][axis];
                visit(Crossings { first_u, v, is_crossed, depths, misses: greater(outside, outside_box) });
                first_u += LANES as i32;
            }
        }
    }
}

/// An edge's start, and its [`inward_normal`].
type Edge = (Vec2, Vec2);

/// How far the points lie outside the edge.
#[inline(always)]
fn beyond<S: Simd>((from, inward): Edge, xs: f32x8<S>, y: f32) -> f32x8<S> {
    (from.x - xs) * inward.x + inward.y * (from.y - y)
}

/// Narrows the first and the last line of the row at `y` to those that may pass within the margin.
#[inline(always)]
fn trimmed([mut start, mut end]: [i32; 2], edges: &[Edge; 3], y: f32, margin: f32) -> [i32; 2] {
    for (from, inward) in edges.iter().filter(|(_, inward)| inward.x.abs() > 1e-3) {
        let limit = voxel_at(from.x - (margin + inward.y * (y - from.y)) / inward.x);
        start = if inward.x > 0.0 { start.max(limit - 1) } else { start };
        end = if inward.x < 0.0 { end.min(limit + 1) } else { end };
    }
    [start, end]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_coordinate_is_rounded_down_and_stops_beyond_any_grid() {
        for whole in [-4_000_000.0, -2.0, -1.0, 0.0, 1.0, 63.0, 4_000_000.0f32] {
            for coordinate in [whole.next_down(), whole, whole.next_up(), whole + 0.5] {
                assert_eq!(voxel_at(coordinate), coordinate.floor() as i32, "{coordinate}");
                let expected = ((coordinate + 1.0).floor() as i32 - 1).max(-1);
                assert_eq!(voxel_of(Vec3A::new(coordinate, -5.0, 2.5)), IVec3::new(expected, -1, 2), "{coordinate}");
            }
        }
        assert_eq!([f32::MIN, f32::INFINITY].map(voxel_at), [-1 << 22, 1 << 22]);
    }
}
