//! Convex hulls, as the points that span them.

use std::collections::BTreeMap;

use glam::Vec3;
use wpd_base::{Bounds, CompactSort};
use wpd_scene::Geometry;

use crate::shape::{DisjointSets, bits};

/// It is also the most points that a hull has. Physics engines take up to 255.
pub(super) const HULL_DIRECTIONS: usize = 128;

/// The points of each. Its equal vertices must have been welded.
pub(super) fn connected_parts(geometry: &Geometry) -> Vec<Vec<Vec3>> {
    let sets = DisjointSets::of_triangles(geometry.positions.len(), geometry.triangles().iter().copied());
    let mut parts: BTreeMap<u32, Vec<Vec3>> = BTreeMap::new();
    for (index, &point) in geometry.positions.iter().enumerate() {
        parts.entry(sets.root(index as u32)).or_default().push(point);
    }
    parts.into_values().collect()
}

pub(super) fn hull(points: &[Vec3]) -> Vec<Vec3> {
    let bounds = Bounds::around(points.iter().map(|point| Bounds::point(point.as_dvec3())));
    bounds.map_or(Vec::new(), |bounds| outermost(points, bounds.centre().as_vec3(), bounds.size().as_vec3()))
}

/// The farthest point in each of evenly spread directions, as if the box of `size` were a cube so that thin things
/// keep their ends. All are corners of the true hull.
fn outermost(points: &[Vec3], centre: Vec3, size: Vec3) -> Vec<Vec3> {
    const GOLDEN_ANGLE: f32 = 2.399_963;
    let farthest = |number: usize| {
        let y = 1.0 - (2 * number + 1) as f32 / HULL_DIRECTIONS as f32;
        let angle = (number as f32 + 0.5) * GOLDEN_ANGLE;
        let radius = (1.0 - y * y).sqrt();
        let direction = Vec3::new(radius * libm::cosf(angle), y, radius * libm::sinf(angle))
            / size.max(Vec3::splat(size.max_element() * 1e-3 + 1e-9));
        let reach = |point: &Vec3| (*point - centre).dot(direction);
        points.iter().copied().max_by(|a, b| reach(a).total_cmp(&reach(b)))
    };
    let mut corners: Vec<Vec3> = (0..HULL_DIRECTIONS).filter_map(farthest).collect();
    corners.compact_sort_by_key(|corner| bits(*corner));
    corners.dedup();
    corners
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flat_shape_keeps_its_corners_however_far_from_its_origin() {
        let corner = |number: i32| glam::Vec2::from_angle(number as f32 * std::f32::consts::TAU / 16.0);
        let disc: Vec<Vec3> = (0..16).map(corner).map(|at| Vec3::new(at.x, 500.0, at.y)).collect();
        assert_eq!(outermost(&disc, Vec3::Y * 500.0, Vec3::new(2.0, 0.0, 2.0)).len(), 16);
    }
}
