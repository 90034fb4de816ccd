//! Finds where the lines through the voxels' centres, along one axis, cross a triangle.
//!
//! The result for a line does not depend on the window, so neighbouring bricks agree on the voxels that they share.

use glam::{IVec3, Vec2, Vec3};

use crate::shape::box_around;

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

/// It stops at 2²² voxels, which is beyond any grid. `floor` is a library call on baseline x86-64, and a cast is slow.
#[inline(always)]
pub(super) fn voxel_at(coordinate: f32) -> i32 {
    const LIMIT: f32 = (1 << 22) as f32;
    // Around here floats are whole numbers, and their bits count them.
    const WHOLE: f32 = 3.0 * LIMIT;
    let coordinate = if coordinate > -LIMIT { coordinate } else { -LIMIT };
    let coordinate = if coordinate < LIMIT { coordinate } else { LIMIT };
    let nearest = coordinate + WHOLE;
    nearest.to_bits() as i32 - WHOLE.to_bits() as i32 - i32::from(nearest - WHOLE > coordinate)
}

/// Unlike a loop, it makes each axis a constant, and so keeps the vectors that it indexes in registers.
#[inline(always)]
pub(super) fn for_each_axis(mut visit: impl FnMut(usize)) {
    visit(0);
    visit(1);
    visit(2);
}

impl GridTriangle {
    /// None if it has no area, or lies beyond the window's margin.
    #[inline(always)]
    pub(super) fn near(corners: [Vec3; 3], flip: f32, VoxelBox { first, last, margin }: VoxelBox) -> Option<Self> {
        let (min, max) = box_around(corners);
        if (max + margin).cmplt(first.as_vec3()).any() || (min - margin).cmpgt((last + 1).as_vec3()).any() {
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
        let edges = [(a, b), (b, c), (c, a)].map(|(from, to)| {
            let inward = (to - from).perp() * winding;
            (from, inward / (inward.x.abs() + inward.y.abs()).max(1e-20))
        });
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
                if miss <= margin + 1e-4 {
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
            }
        }
        assert_eq!([f32::MIN, f32::INFINITY].map(voxel_at), [-1 << 22, 1 << 22]);
    }
}
