//! The area, centre and spread of a surface, from which follows the plane or the line that it lies nearest to.

use glam::{Affine3A, Mat3, Vec3};

use super::{area_of, outer};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Moments {
    pub(crate) area: f32,
    pub(crate) centre: Vec3,
    covariance: Mat3,
}

impl Moments {
    /// `weight` scales the area.
    pub(super) fn of_triangle(corners: [Vec3; 3], weight: f32) -> Self {
        let centre = (corners[0] + corners[1] + corners[2]) / 3.0;
        let [a, b, c] = corners.map(|corner| outer(corner - centre));
        Self { area: (area_of(corners) * weight).max(1e-20), centre, covariance: (a + b + c) * (1.0 / 12.0) }
    }

    pub(crate) fn merged(&self, other: &Self) -> Self {
        let area = self.area + other.area;
        let share = other.area / area;
        let apart = other.centre - self.centre;
        let within = self.covariance * (1.0 - share) + other.covariance * share;
        Self { area, centre: self.centre + apart * share, covariance: within + outer(apart) * (share * (1.0 - share)) }
    }

    /// The area is an estimate where the transform scales unevenly.
    pub(crate) fn placed(&self, transform: &Affine3A) -> Self {
        let linear = Mat3::from(transform.matrix3);
        let covariance = linear * self.covariance * linear.transpose();
        let placed = Self { area: self.area, centre: transform.transform_point3(self.centre), covariance };
        let face = |moments: &Self| moments.spreads()[1] * moments.spreads()[2];
        Self { area: (self.area * face(&placed) / face(self).max(1e-20)).max(1e-20), ..placed }
    }

    /// The standard deviations along its principal axes, from the least to the greatest (Smith 1961).
    pub(crate) fn spreads(&self) -> [f32; 3] {
        // Single precision would lose the thickness of a long cable.
        let matrix = self.covariance.as_dmat3();
        let mean = (matrix.x_axis.x + matrix.y_axis.y + matrix.z_axis.z) / 3.0;
        let shifted = matrix - glam::DMat3::IDENTITY * mean;
        let squares = |column: usize| shifted.col(column).length_squared();
        let scale = ((squares(0) + squares(1) + squares(2)) / 6.0).sqrt();
        if scale < 1e-30 {
            return [mean.max(0.0).sqrt() as f32; 3];
        }
        let angle = libm::acos((shifted.determinant() / (2.0 * scale * scale * scale)).clamp(-1.0, 1.0)) / 3.0;
        let (sin, cos) = libm::sincos(angle);
        let sine_term = 3f64.sqrt() * sin;
        [-cos - sine_term, -cos + sine_term, 2.0 * cos].map(|root| (mean + scale * root).max(0.0).sqrt() as f32)
    }

    /// They are of unit length and right-handed, in the order of the spreads.
    pub(crate) fn axes(&self) -> [Vec3; 3] {
        let [least, middle, most] = self.spreads().map(|spread| spread * spread);
        // The axis whose spread stands apart is well defined, and the other two are then found in its plane.
        let is_elongated = most - middle > middle - least;
        let shifted = self.covariance - Mat3::IDENTITY * if is_elongated { most } else { least };
        let [x, y, z] = [shifted.x_axis, shifted.y_axis, shifted.z_axis].map(|column| column / most.max(1e-20));
        let crosses = [x.cross(y), y.cross(z), z.cross(x)].into_iter();
        let longest = crosses.max_by(|a, b| a.length_squared().total_cmp(&b.length_squared()));
        let distinct = longest.and_then(Vec3::try_normalize).unwrap_or(Vec3::Y);
        let (u, v) = distinct.any_orthonormal_pair();
        let along = |first: Vec3, second: Vec3| first.dot(self.covariance * second);
        let (sin, cos) = libm::sincosf(0.5 * libm::atan2f(2.0 * along(u, v), along(u, u) - along(v, v)));
        let wider = u * cos + v * sin;
        if is_elongated { [wider.cross(distinct), wider, distinct] } else { [distinct, wider.cross(distinct), wider] }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_turned_rectangle_gives_its_sides_and_its_normal() {
        let turn = Mat3::from_rotation_y(0.7) * Mat3::from_rotation_x(0.3);
        let [a, b, c, d] = [(0.0, 0.0), (6.0, 0.0), (6.0, 2.0), (0.0, 2.0)].map(|(x, y)| turn * Vec3::new(x, y, 0.0));
        let moments = Moments::of_triangle([a, b, c], 1.0).merged(&Moments::of_triangle([a, c, d], 1.0));
        let sides = Vec3::from(moments.spreads()) * 12f32.sqrt();
        assert!(sides.abs_diff_eq(Vec3::new(0.0, 2.0, 6.0), 0.01), "{sides}");
        for (axis, expected) in moments.axes().into_iter().zip([turn.z_axis, turn.y_axis, turn.x_axis]) {
            assert!(axis.dot(expected).abs() > 0.9999);
        }
    }
}
