//! Finds the samples that a triangle covers, a row at a time.
//!
//! Sample (x, y) lies at (x + 0.5, y + 0.5), with y down. Triangles that share an edge cover each sample on it once.

use std::ops::Range;

use glam::{Affine2, Mat2, Vec2, Vec3, Vec3A, Vec3Swizzles, Vec4};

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

/// The first sample at or after each coordinate, from 0 to its limit. Limits are below 2²³.
#[inline(always)]
fn first_samples(coordinates: Vec4, limits: Vec4) -> [usize; 4] {
    // From here on floats are whole numbers, and their low bits count them. A cast would branch.
    const WHOLE: f32 = (1 << 23) as f32;
    let start = (coordinates - 0.5).max(Vec4::ZERO).min(limits);
    let nearest = start + WHOLE;
    let [a, b, c, d] = (nearest + Vec4::select((nearest - WHOLE).cmplt(start), Vec4::ONE, Vec4::ZERO)).to_array();
    let count = |value: f32| (value.to_bits() & 0x7F_FFFF) as usize;
    [count(a), count(b), count(c), count(d)]
}

#[inline(always)]
fn samples_between(left: f32, right: f32, limit: usize) -> Range<usize> {
    let [first, end, ..] = first_samples(Vec4::new(left, right, 0.0, 0.0), Vec4::splat(limit as i32 as f32));
    first..end
}

impl ScreenTriangle {
    /// Twice the area; positive for a front face, which winds counter-clockwise as seen.
    #[inline]
    pub fn facing(&self) -> f32 {
        let [a, b, c] = self.0;
        (c - a).xy().perp_dot((b - a).xy())
    }

    #[inline]
    pub fn plane(&self) -> Plane {
        let [a, b, c] = self.0;
        let normal = (b - a).cross(c - a);
        Plane { origin: a - Vec3::new(0.5, 0.5, 0.0), slope: normal.xy() * (-1.0 / normal.z) }
    }

    /// It leads from a point of the screen to the weights of the second and third corner.
    #[inline]
    pub fn weights(&self) -> Affine2 {
        let [a, b, c] = self.0.map(Vec3::xy);
        let inverse = Mat2::from_cols(b - a, c - a).inverse();
        Affine2::from_mat2_translation(inverse, -(inverse * a))
    }

    /// Whether its box holds any sample: a quick way past most triangles of a dense mesh.
    #[inline(always)]
    pub fn may_cover(&self, [width, height]: [usize; 2]) -> bool {
        let (min, max) = self.bounds();
        let width = width as i32 as f32;
        let height = height as i32 as f32;
        let [left, top, right, bottom] =
            first_samples(Vec4::new(min.x, min.y, max.x, max.y), Vec4::new(width, height, width, height));
        (left < right) & (top < bottom)
    }

    /// The least and the greatest corner of its box.
    #[inline(always)]
    pub fn bounds(&self) -> (Vec3A, Vec3A) {
        let a = Vec3A::from(self.0[0]);
        let b = Vec3A::from(self.0[1]);
        let c = Vec3A::from(self.0[2]);
        (a.min(b).min(c), a.max(b).max(c))
    }

    /// Calls `span(y, xs)` for each row that has covered samples, whichever way the triangle faces.
    #[inline]
    pub fn spans(&self, [width, height]: [usize; 2], mut span: impl FnMut(usize, Range<usize>)) {
        self.rows(height, |y, left, right| {
            let xs = samples_between(left, right, width);
            if !xs.is_empty() {
                span(y, xs);
            }
        });
    }

    /// Calls `row(y, left, right)` with where the edges cross each row's samples.
    #[inline(always)]
    fn rows(&self, height: usize, mut row: impl FnMut(usize, f32, f32)) {
        let ordered = |a: Vec3A, b: Vec3A| {
            let swapped = Vec3A::splat(b.y).cmplt(Vec3A::splat(a.y));
            (Vec3A::select(swapped, b, a), Vec3A::select(swapped, a, b))
        };
        let (top, middle) = ordered(self.0[0].into(), self.0[1].into());
        let (middle, bottom) = ordered(middle, self.0[2].into());
        let (top, middle) = ordered(top, middle);
        let [first, bend, end, _] =
            first_samples(Vec4::new(top.y, middle.y, bottom.y, 0.0), Vec4::splat(height as i32 as f32));
        let lean = |from: Vec3A, to: Vec3A| (to.x - from.x) / (to.y - from.y);
        let long_lean = lean(top, bottom);
        let short_edges = [(top, lean(top, middle)), (middle, lean(middle, bottom))];
        for y in first..end {
            let centre = y as i32 as f32 + 0.5;
            let (from, short_lean) = short_edges[usize::from(y >= bend)];
            let long = top.x + (centre - top.y) * long_lean;
            let short = from.x + (centre - from.y) * short_lean;
            row(y, if long < short { long } else { short }, if long < short { short } else { long });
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
