//! Marks the voxels of small triangles, eight at a time. Each crosses so few lines that its branches would cost most.
//!
//! It gives the very bits that `occupancy.rs` does for one triangle.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8};
use glam::Vec3A;
use wpd_base::{LANES, Vec3Lanes, greater, lesser, set_lanes, with_simd};

use super::bits::BRICK;
use super::crossings::{MISS_SLACK, VoxelBox, for_each_axis};
use super::occupancy::{BrickWords, Growth, MIN_CROSSED_NORMAL, VOXEL_SHIFTS};

/// It is in voxels, along any axis.
pub(super) const MAX_SIZE: f32 = 4.0;

/// A lane that is not in use has no area, or has been marked already.
#[derive(Default)]
pub(super) struct SmallTriangles {
    /// They are by corner, and then by axis.
    corners: [[[f32; LANES]; 3]; 3],
    count: usize,
}

/// Eight triangles as they are seen along one axis. Each vector has its part along the next axis, the one after that, and this one.
struct Flattened<S: Simd> {
    corners: [[f32x8<S>; 3]; 3],
    normal: [f32x8<S>; 3],
    min: [f32x8<S>; 3],
    max: [f32x8<S>; 3],
}

#[inline(always)]
fn seen_along<S: Simd>(axis: usize, Vec3Lanes { x, y, z }: Vec3Lanes<S>) -> [f32x8<S>; 3] {
    [[y, z, x], [z, x, y], [x, y, z]][axis]
}

impl SmallTriangles {
    /// Returns whether it is now full, and must be marked.
    #[inline(always)]
    pub(super) fn push(&mut self, corners: [Vec3A; 3]) -> bool {
        for (own, corner) in self.corners.iter_mut().zip(corners) {
            for_each_axis(|axis| own[axis][self.count % LANES] = corner[axis]);
        }
        self.count += 1;
        self.count.is_multiple_of(LANES)
    }

    /// There are words for the lines along each axis, or the same for all.
    pub(super) fn mark(&self, words: &mut [BrickWords], window: VoxelBox, growth: Growth) {
        with_simd!(simd => {
            let a = Vec3Lanes::load(simd, &self.corners[0]);
            let b = Vec3Lanes::load(simd, &self.corners[1]);
            let c = Vec3Lanes::load(simd, &self.corners[2]);
            let area = (b - a).cross(c - a);
            let longest = greater(greater((b - a).dot(b - a), (c - b).dot(c - b)), (a - c).dot(a - c));
            let widths = area.dot(area).sqrt() / longest.sqrt();
            // Without area it is NaN, which fails every test.
            let normal = area * (1.0 / area.dot(area).sqrt());
            let min = a.min(b).min(c);
            let max = a.max(b).max(c);
            for_each_axis(
                #[inline(always)]
                |axis| {
                    let flat = Flattened {
                        corners: [seen_along(axis, a), seen_along(axis, b), seen_along(axis, c)],
                        normal: seen_along(axis, normal),
                        min: seen_along(axis, min),
                        max: seen_along(axis, max),
                    };
                    let margins = growth.margins(flat.normal[2], widths);
                    flat.mark(&mut words[axis.min(words.len() - 1)], axis, window, margins);
                },
            );
        })
    }
}

impl<S: Simd> Flattened<S> {
    /// It is as its namesake in `crossings.rs`, for the edge from the corner of this number.
    #[inline(always)]
    fn inward_normal(&self, corner: usize) -> [f32x8<S>; 2] {
        let [a, b, c] = self.corners;
        let winding = (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0]);
        let winding = f32x8::splat(winding.simd, 1.0).copysign(winding);
        let from = self.corners[corner];
        let to = self.corners[(corner + 1) % 3];
        let across = (from[1] - to[1]) * winding;
        let down = (to[0] - from[0]) * winding;
        let length = greater(across.abs() + down.abs(), 1e-20);
        [across / length, down / length]
    }

    #[inline(always)]
    fn mark(&self, words: &mut BrickWords, axis: usize, window: VoxelBox, margins: f32x8<S>) {
        let Self { corners: [a, b, c], normal, min, max } = *self;
        let across = (axis + 1) % 3;
        let down = (axis + 2) % 3;
        let lefts = greater(min[0] - margins - 0.5, window.first[across] as f32).ceil();
        let tops = greater(min[1] - margins - 0.5, window.first[down] as f32).ceil();
        let rights = lesser(max[0] + margins - 0.5, window.last[across] as f32).floor();
        let bottoms = lesser(max[1] + margins - 0.5, window.last[down] as f32).floor();
        let is_faced = normal[2].abs().simd_ge(MIN_CROSSED_NORMAL) & normal[2].abs().simd_lt(2.0);
        let has_lines = is_faced & lefts.simd_le(rights) & tops.simd_le(bottoms);
        if has_lines.all_false() {
            return;
        }
        let edges = [(a, self.inward_normal(0)), (b, self.inward_normal(1)), (c, self.inward_normal(2))];
        let slope = [normal[0] / -normal[2], normal[1] / -normal[2]];
        let mut vs = tops;
        while (has_lines & vs.simd_le(bottoms)).any_true() {
            let is_in_row = has_lines & vs.simd_le(bottoms);
            let mut us = lefts;
            while (is_in_row & us.simd_le(rights)).any_true() {
                let xs = us + 0.5;
                let ys = vs + 0.5;
                let mut is_hit = is_in_row & us.simd_le(rights);
                for (from, inward) in edges {
                    is_hit &= ((from[0] - xs) * inward[0] + inward[1] * (from[1] - ys)).simd_le(margins + MISS_SLACK);
                }
                let depths = (xs - a[0]) * slope[0] + slope[1] * (ys - a[1]) + a[2];
                let voxels = lesser(greater(depths, min[2]), max[2]).floor() - window.first[axis] as f32;
                let numbers = (voxels.to_int::<i32x8<S>>() << VOXEL_SHIFTS[axis])
                    | ((us.to_int::<i32x8<S>>() - window.first[across]) << VOXEL_SHIFTS[across])
                    | ((vs.to_int::<i32x8<S>>() - window.first[down]) << VOXEL_SHIFTS[down]);
                for lane in set_lanes(is_hit & voxels.simd_ge(0.0) & voxels.simd_lt(BRICK as f32)) {
                    words[(numbers[lane] >> 6) as usize % words.len()] |= 1 << (numbers[lane] & 63);
                }
                us += 1.0;
            }
            vs += 1.0;
        }
    }
}
