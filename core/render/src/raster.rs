//! Finds the samples that a triangle covers, a row at a time.
//!
//! Sample (x, y) lies at (x + 0.5, y + 0.5), with y down. Triangles that share an edge cover each sample on it once.

use std::ops::Range;

use glam::{Affine2, Mat2, Vec2, Vec3, Vec3Swizzles};

/// Corners in samples; z is any value that is linear across the triangle.
#[derive(Clone, Copy, Debug)]
pub struct ScreenTriangle(pub [Vec3; 3]);

/// A triangle's z as a function of the sample.
#[derive(Clone, Copy, Debug)]
pub struct Plane {
    pub origin: Vec3,
    pub slope: Vec2,
}

impl Plane {
    #[inline]
    pub fn at(&self, x: usize, y: usize) -> f32 {
        let offset = Vec2::new(x as i32 as f32, y as i32 as f32) - self.origin.xy();
        self.origin.z + offset.x * self.slope.x + offset.y * self.slope.y
    }
}

/// The first sample at or after `coordinate`, within `0..=limit`.
#[inline]
fn first_sample(coordinate: f32, limit: f32) -> usize {
    let start = coordinate - 0.5;
    let start = if start > 0.0 { if start < limit { start } else { limit } } else { 0.0 };
    let whole = start as i32;
    (whole + i32::from((whole as f32) < start)) as usize
}

impl ScreenTriangle {
    /// Twice the area; positive for a front face, which winds counter-clockwise as seen.
    #[inline]
    pub fn facing(&self) -> f32 {
        let [a, b, c] = self.0.map(Vec3::xy);
        (c - a).perp_dot(b - a)
    }

    #[inline]
    pub fn plane(&self) -> Plane {
        let [a, b, c] = self.0;
        let normal = (b - a).cross(c - a);
        Plane { origin: a - Vec3::new(0.5, 0.5, 0.0), slope: normal.xy() * (-1.0 / normal.z) }
    }

    /// From a point of the screen to the weights of the second and third corner.
    #[inline]
    pub fn weights(&self) -> Affine2 {
        let [a, b, c] = self.0.map(Vec3::xy);
        let inverse = Mat2::from_cols(b - a, c - a).inverse();
        Affine2::from_mat2_translation(inverse, -(inverse * a))
    }

    /// Whether its box holds any sample: a quick way past most triangles of a dense mesh.
    #[inline]
    pub fn may_cover(&self, [width, height]: [usize; 2]) -> bool {
        let [a, b, c] = self.0;
        let (min, max, width, height) = (a.min(b).min(c), a.max(b).max(c), width as f32, height as f32);
        first_sample(min.y, height) < first_sample(max.y, height)
            && first_sample(min.x, width) < first_sample(max.x, width)
    }

    /// Calls `span(y, xs)` for each row that has covered samples, whichever way the triangle faces.
    #[inline]
    pub fn spans(&self, [width, height]: [usize; 2], mut span: impl FnMut(usize, Range<usize>)) {
        let [mut top, mut middle, mut bottom] = self.0.map(Vec3::xy);
        if middle.y < top.y {
            (top, middle) = (middle, top);
        }
        if bottom.y < middle.y {
            (middle, bottom) = (bottom, middle);
        }
        if middle.y < top.y {
            (top, middle) = (middle, top);
        }
        let (width, height) = (width as f32, height as f32);
        let [first, bend, end] = [top, middle, bottom].map(|corner| first_sample(corner.y, height));
        let lean = |from: Vec2, to: Vec2| (to.x - from.x) / (to.y - from.y);
        let long_lean = lean(top, bottom);
        for (rows, from, to) in [(first..bend, top, middle), (bend..end, middle, bottom)] {
            let short_lean = lean(from, to);
            for y in rows {
                let centre = y as i32 as f32 + 0.5;
                let long = first_sample(top.x + (centre - top.y) * long_lean, width);
                let short = first_sample(from.x + (centre - from.y) * short_lean, width);
                if long != short {
                    span(y, long.min(short)..long.max(short));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fan_around_a_sample_covers_each_sample_once() {
        let centre = Vec3::new(3.5, 4.5, 0.0);
        let rim = [(-1.0, -1.0), (3.5, -2.0), (9.0, -1.0), (9.5, 4.5), (9.0, 10.0), (-2.0, 10.0)];
        let rim = rim.map(|(x, y)| Vec3::new(x, y, 0.0));
        let mut hits = [[0; 8]; 8];
        for i in 0..rim.len() {
            let triangle = ScreenTriangle([centre, rim[i], rim[(i + 1) % rim.len()]]);
            triangle.spans([8, 8], |y, xs| xs.for_each(|x| hits[y][x] += 1));
        }
        assert_eq!(hits, [[1; 8]; 8]);
    }

    #[test]
    fn the_plane_and_the_weights_agree_with_the_corners() {
        let triangle = ScreenTriangle([Vec3::new(0.5, 0.5, 1.0), Vec3::new(0.5, 4.5, 3.0), Vec3::new(4.5, 0.5, 9.0)]);
        assert!(triangle.facing() > 0.0);
        assert_eq!([triangle.plane().at(0, 4), triangle.plane().at(4, 0)], [3.0, 9.0]);
        assert_eq!(triangle.weights().transform_point2(Vec2::new(0.5, 4.5)), Vec2::X);
    }
}
