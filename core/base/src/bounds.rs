//! Axis-aligned boxes in double precision.

use glam::{DAffine3, DVec3};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bounds {
    pub min: DVec3,
    pub max: DVec3,
}

impl Bounds {
    pub fn point(point: DVec3) -> Self {
        Self { min: point, max: point }
    }

    /// The box around all of `boxes`, if there are any.
    pub fn around(boxes: impl IntoIterator<Item = Self>) -> Option<Self> {
        boxes.into_iter().reduce(|a, b| Self { min: a.min.min(b.min), max: a.max.max(b.max) })
    }

    /// It is 0 for a point inside.
    pub fn distance_to(&self, point: DVec3) -> f64 {
        point.max(self.min).min(self.max).distance(point)
    }

    pub fn centre(&self) -> DVec3 {
        (self.min + self.max) * 0.5
    }

    pub fn size(&self) -> DVec3 {
        self.max - self.min
    }

    /// The box around this box, once placed.
    #[inline]
    pub fn placed(&self, transform: &DAffine3) -> Self {
        let centre = transform.transform_point3(self.centre());
        let half = transform.matrix3.abs() * (self.size() * 0.5);
        Self { min: centre - half, max: centre + half }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_turned_box_grows_to_hold_its_corners() {
        let unit = Bounds { min: DVec3::splat(-1.0), max: DVec3::ONE };
        let placed = unit.placed(&DAffine3::from_rotation_y(std::f64::consts::FRAC_PI_4));
        assert!(placed.max.abs_diff_eq(DVec3::new(2f64.sqrt(), 1.0, 2f64.sqrt()), 1e-12));
    }
}
