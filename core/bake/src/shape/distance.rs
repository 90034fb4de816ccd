//! The distance from a point to a triangle.

use glam::{Mat3A, Vec3, Vec3A, Vec3Swizzles};

#[inline]
pub fn distance_to_triangle(point: Vec3, [a, b, c]: [Vec3; 3]) -> f32 {
    let [a, b, c] = [a - point, b - point, c - point].map(Vec3A::from);
    let normal = (b - a).cross(c - a);
    // Each vector holds one coordinate of all three edges, which are then measured at once.
    let Mat3A { x_axis: x, y_axis: y, z_axis: z } = Mat3A::from_cols(a, b, c).transpose();
    let [dx, dy, dz] = [x.yzx() - x, y.yzx() - y, z.yzx() - z];
    let inward = (y * dz - z * dy) * normal.x + (z * dx - x * dz) * normal.y + (x * dy - y * dx) * normal.z;
    if inward.cmpgt(Vec3A::ZERO).all() {
        return a.dot(normal).abs() / normal.length();
    }
    let lengths = (dx * dx + dy * dy + dz * dz).max(Vec3A::splat(f32::MIN_POSITIVE));
    let shares = (-(x * dx + y * dy + z * dz) / lengths).clamp(Vec3A::ZERO, Vec3A::ONE);
    let [x, y, z] = [x + dx * shares, y + dy * shares, z + dz * shares];
    (x * x + y * y + z * z).min_element().sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_measures_to_the_face_an_edge_or_a_corner_even_without_area() {
        let triangle = [Vec3::ZERO, Vec3::X * 4.0, Vec3::Y * 4.0];
        let places = [[1.0, 1.0, -2.0], [2.0, -3.0, 4.0], [7.0, -4.0, 0.0], [2.0, 0.0, 1.0]];
        assert_eq!(places.map(|place| distance_to_triangle(place.into(), triangle)), [2.0, 5.0, 5.0, 1.0]);
        assert_eq!(distance_to_triangle(Vec3::new(1.0, 2.0, 0.0), [Vec3::ZERO, Vec3::X, Vec3::X * 3.0]), 2.0);
        assert_eq!(distance_to_triangle(Vec3::Z, [Vec3::ZERO; 3]), 1.0);
    }
}
