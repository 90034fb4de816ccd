//! Finds how far a point lies in front of a placed mesh.

use fearless_simd::f32x8;
use fearless_simd::prelude::*;
use glam::{Affine3A, Vec3};
use wpd_base::{Vec3Lanes, set_lanes, with_simd};

use crate::shape::Bvh;

/// A point may lie this share of the reach beside a triangle, so that none slips through a joint.
const MAX_BESIDE_SHARE: f32 = 0.1;

/// Gives the height over the nearest triangle that the point lies over or under, and its normal. None beyond `reach`.
pub(super) fn clearance(tree: &Bvh, transform: &Affine3A, point: Vec3, reach: f32) -> Option<(f32, Vec3)> {
    let flip = transform.matrix3.determinant().signum();
    // It also has the triangle's number, so that of two at one height the first counts.
    let mut nearest: Option<(f32, Vec3, u32)> = None;
    with_simd!(simd => {
        let at = Vec3Lanes::splat(simd, point);
        for &leaf in tree.leaves_near(simd, transform, point - reach, point + reach, &mut Vec::new()) {
            let (pack, triangles) = tree.leaf(leaf);
            let placed = pack.load(simd).transformed(transform);
            let is_near = placed.touch(point - reach, point + reach);
            if is_near.all_false() {
                continue;
            }
            let [a, b, c] = placed.0;
            // A NaN fails every test.
            let normals = (b - a).cross(c - a).normalize_or(Vec3Lanes::splat(simd, Vec3::NAN));
            let heights = (at - a).dot(normals) * flip;
            let mut is_over = is_near & heights.abs().simd_le(nearest.map_or(reach, |(height, ..)| height.abs()));
            if is_over.all_false() {
                continue;
            }
            for (from, to) in [(a, b), (b, c), (c, a)] {
                let edge = to - from;
                let beside: f32x8<_> = edge.cross(normals).dot(at - from);
                is_over &= beside.simd_le(edge.dot(edge).sqrt() * (MAX_BESIDE_SHARE * reach));
            }
            for lane in set_lanes(is_over) {
                if nearest.is_none_or(|(height, _, number)| (heights[lane].abs(), triangles[lane]) < (height.abs(), number)) {
                    nearest = Some((heights[lane], normals.lane(lane) * flip, triangles[lane]));
                }
            }
        }
    });
    nearest.map(|(height, normal, _)| (height, normal))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_point_has_its_height_over_the_nearest_floor_even_if_mirrored_and_none_beside_it_or_out_of_reach() {
        let floor = |number: usize| [Vec3::ZERO, Vec3::Z * 4.0, Vec3::X * 4.0].map(|at| at.with_y(number as f32));
        let tree = Bvh::new(20, &floor);
        for side in [1.0, -1.0] {
            let transform = Affine3A::from_scale(Vec3::new(side, 1.0, 1.0));
            let at = |x: f32, y: f32| clearance(&tree, &transform, Vec3::new(side * x, y, 1.0), 2.0);
            assert_eq!([at(1.0, 7.25), at(1.0, 7.75)], [Some((0.25, Vec3::Y)), Some((-0.25, Vec3::Y))]);
            assert_eq!([at(-0.1, 20.5), at(-0.3, 20.5), at(1.0, 21.5)], [Some((1.5, Vec3::Y)), None, None]);
        }
    }
}
