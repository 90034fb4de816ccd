//! Finds where the lines through the voxels' centres, along one axis, cross a triangle.
//!
//! The result for a line does not depend on the window, so neighbouring bricks agree on the voxels that they share.

use glam::{IVec3, Vec2, Vec3, Vec3A};
use wpd_base::{QUICK_FLOOR_LIMIT, quick_floor};

use crate::shape::box_around;

/// A line through an edge hits both its triangles, whatever the rounding.
pub(super) const MISS_SLACK: f32 = 1e-4;

/// Its corners are in voxels.
pub(super) struct GridTriangle {
    corners: [Vec3; 3],
    /// It is of unit length.
    pub(super) normal: Vec3,
    pub(super) min: Vec3,
    pub(super) max: Vec3,
}

/// The voxels from `first` to `last`, and how far from them, or from their lines, a triangle still counts.
#[derive(Clone, Copy)]
pub(super) struct VoxelBox {
    pub(super) first: IVec3,
    pub(super) last: IVec3,
    pub(super) margin: f32,
}

pub(super) struct Crossing {
    /// The line's voxel along the next axis, and along the one after that.
    pub(super) u: i32,
    pub(super) v: i32,
    pub(super) depth: f32,
    /// How far the line passes outside the triangle; 0 where it hits.
    pub(super) miss: f32,
}

/// It stops at 2²² voxels, which is beyond any grid.
#[inline(always)]
pub(super) fn voxel_at(coordinate: f32) -> i32 {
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

/// Unlike a loop, it makes each axis a constant, and so keeps the vectors that it indexes in registers.
#[inline(always)]
pub(super) fn for_each_axis(mut visit: impl FnMut(usize)) {
    visit(0);
    visit(1);
    visit(2);
}

/// It is scaled so that it measures distances to the edge in a square around a point.
#[inline(always)]
pub(super) fn inward_normal(from: Vec2, to: Vec2, winding: f32) -> Vec2 {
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
    /// None if it has no area, or lies beyond the window's margin.
    #[inline(always)]
    pub(super) fn near(corners: [Vec3; 3], flip: f32, window: VoxelBox) -> Option<Self> {
        let (min, max) = box_around(corners);
        if window.is_far_from(min.into(), max.into()) {
            return None;
        }
        let [a, b, c] = corners;
        Some(Self { corners, normal: (b - a).cross(c - a).try_normalize()? * flip, min, max })
    }

    /// It is measured across its longest side.
    pub(super) fn width(&self) -> f32 {
        let [a, b, c] = self.corners;
        (b - a).cross(c - a).length() / a.distance(b).max(b.distance(c)).max(c.distance(a))
    }

    /// Visits the window's lines that pass within the margin of it, in a square around each line.
    #[inline(always)]
    pub(super) fn crossings(&self, axis: usize, window: VoxelBox, mut visit: impl FnMut(Crossing)) {
        let VoxelBox { first, last, margin } = window;
        let across = (axis + 1) % 3;
        let down = (axis + 2) % 3;
        let flat = |point: Vec3| Vec2::new(point[across], point[down]);
        let min = flat(self.min);
        let max = flat(self.max);
        let lines = |axis: usize, low: f32, high: f32| {
            (-voxel_at(0.5 - low)).max(first[axis])..=voxel_at(high - 0.5).min(last[axis])
        };
        let rows = lines(down, min.y - margin, max.y + margin);
        if rows.is_empty() || lines(across, min.x - margin, max.x + margin).is_empty() {
            return;
        }
        let [a, b, c] = self.corners.map(flat);
        let winding = (b - a).perp_dot(c - a).signum();
        let edges = [(a, b), (b, c), (c, a)].map(|(from, to)| (from, inward_normal(from, to, winding)));
        let slope = flat(self.normal) / -self.normal[axis];
        for v in rows {
            let y = v as f32 + 0.5;
            let mut left = min.x - margin;
            let mut right = max.x + margin;
            if right - left > 6.0 {
                for (from, inward) in edges.iter().filter(|(_, inward)| inward.x.abs() > 1e-3) {
                    let limit = from.x - (margin + inward.y * (y - from.y)) / inward.x;
                    left = if inward.x > 0.0 { left.max(limit - 0.5) } else { left };
                    right = if inward.x < 0.0 { right.min(limit + 0.5) } else { right };
                }
            }
            for u in lines(across, left, right) {
                let point = Vec2::new(u as f32 + 0.5, y);
                let outside = |(from, inward): (Vec2, Vec2)| inward.dot(from - point);
                let miss = outside(edges[0]).max(outside(edges[1])).max(outside(edges[2]));
                if miss <= margin + MISS_SLACK {
                    let miss = miss.max((min - point).max(point - max).max_element()).max(0.0);
                    visit(Crossing { u, v, depth: self.corners[0][axis] + slope.dot(point - a), miss });
                }
            }
        }
    }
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
