//! Eight numbers, or eight vectors, that are worked on at once.
//!
//! Processors differ in what `min`, `max` and `to_int` make of a NaN, and in whether `mul_add` rounds twice. So floats are
//! bounded with the functions here, and never fused.

use std::ops::{Add, Mul, Sub};

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8, mask32x8};
use glam::{Affine2, Affine3A, Mat3A, Vec3, Vec3A};

pub const LANES: usize = 8;

/// Each lane has its own number.
#[inline(always)]
pub fn lane_numbers<S: Simd>(simd: S) -> f32x8<S> {
    f32x8::load_array(simd, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0])
}

/// It gives `other` where either is NaN.
#[inline(always)]
pub fn lesser<S: Simd>(value: f32x8<S>, other: impl SimdInto<f32x8<S>, S>) -> f32x8<S> {
    let other = other.simd_into(value.simd);
    if cfg!(target_arch = "x86_64") { value.min(other) } else { value.simd_lt(other).select(value, other) }
}

/// It gives `other` where either is NaN.
#[inline(always)]
pub fn greater<S: Simd>(value: f32x8<S>, other: impl SimdInto<f32x8<S>, S>) -> f32x8<S> {
    let other = other.simd_into(value.simd);
    if cfg!(target_arch = "x86_64") { value.max(other) } else { value.simd_gt(other).select(value, other) }
}

/// A NaN becomes `least`.
#[inline(always)]
pub fn bounded<S: Simd>(value: f32x8<S>, least: f32, most: f32) -> f32x8<S> {
    lesser(greater(value, least), most)
}

/// Sets the lanes of the mask. With floats the compiler would choose a masked store, which AMD's processors emulate slowly.
#[inline(always)]
pub fn overwrite<S: Simd>(known: &mut [f32; LANES], mask: mask32x8<S>, values: f32x8<S>) {
    let bits: i32x8<S> = f32x8::load_array(values.simd, *known).bitcast();
    *known = mask.select(values.bitcast(), bits).bitcast::<f32x8<S>>().to_array();
}

/// The numbers of the lanes that are set, from the lowest.
#[inline(always)]
pub fn set_lanes<S: Simd>(mask: mask32x8<S>) -> impl Iterator<Item = usize> {
    let mut bits = mask.to_bitmask();
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize % LANES);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}

#[inline(always)]
pub fn transform_points<S: Simd>(transform: &Affine2, [x, y]: [f32x8<S>; 2]) -> [f32x8<S>; 2] {
    let [[xx, xy], [yx, yy], [left, top]] = transform.to_cols_array_2d();
    [x * xx + y * yx + left, x * xy + y * yy + top]
}

#[derive(Clone, Copy)]
pub struct Vec3Lanes<S: Simd> {
    pub x: f32x8<S>,
    pub y: f32x8<S>,
    pub z: f32x8<S>,
}

impl<S: Simd> Vec3Lanes<S> {
    #[inline(always)]
    pub fn splat(simd: S, vector: impl Into<[f32; 3]>) -> Self {
        let [x, y, z] = vector.into();
        Self { x: f32x8::splat(simd, x), y: f32x8::splat(simd, y), z: f32x8::splat(simd, z) }
    }

    #[inline(always)]
    pub fn load(simd: S, [x, y, z]: &[[f32; LANES]; 3]) -> Self {
        Self { x: f32x8::load_array(simd, *x), y: f32x8::load_array(simd, *y), z: f32x8::load_array(simd, *z) }
    }

    #[inline(always)]
    pub fn lane(&self, lane: usize) -> Vec3 {
        Vec3::new(self.x[lane], self.y[lane], self.z[lane])
    }

    #[inline(always)]
    pub fn select(mask: mask32x8<S>, set: Self, unset: Self) -> Self {
        Self { x: mask.select(set.x, unset.x), y: mask.select(set.y, unset.y), z: mask.select(set.z, unset.z) }
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        Self { x: lesser(self.x, other.x), y: lesser(self.y, other.y), z: lesser(self.z, other.z) }
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self { x: greater(self.x, other.x), y: greater(self.y, other.y), z: greater(self.z, other.z) }
    }

    /// Whether it is no greater along any axis.
    #[inline(always)]
    pub fn is_at_most(self, other: Self) -> mask32x8<S> {
        self.x.simd_le(other.x) & self.y.simd_le(other.y) & self.z.simd_le(other.z)
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        Self { x: self.x.abs(), y: self.y.abs(), z: self.z.abs() }
    }

    #[inline(always)]
    pub fn dot(self, other: Self) -> f32x8<S> {
        self.x * other.x + self.y * other.y + self.z * other.z
    }

    #[inline(always)]
    pub fn cross(self, other: Self) -> Self {
        Self {
            x: self.y * other.z - self.z * other.y,
            y: self.z * other.x - self.x * other.z,
            z: self.x * other.y - self.y * other.x,
        }
    }

    #[inline(always)]
    pub fn normalize_or(self, fallback: Self) -> Self {
        let scale = self.dot(self).sqrt().recip();
        Self::select(scale.simd_gt(0.0) & scale.simd_lt(f32::INFINITY), self * scale, fallback)
    }

    /// What is left of it in the plane of this unit normal.
    #[inline(always)]
    pub fn reject_from(self, normal: Self) -> Self {
        self - normal * self.dot(normal)
    }

    #[inline(always)]
    pub fn times(self, matrix: &Mat3A) -> Self {
        let simd = self.x.simd;
        Self::splat(simd, matrix.x_axis) * self.x
            + Self::splat(simd, matrix.y_axis) * self.y
            + Self::splat(simd, matrix.z_axis) * self.z
    }

    /// They are points, and get the bits that glam would give them.
    #[inline(always)]
    pub fn transformed(self, transform: &Affine3A) -> Self {
        self.times(&transform.matrix3) + Self::splat(self.x.simd, transform.translation)
    }

    /// `steps` has a triangle's first value, and how its second and third differ from that. `at` has their weights.
    #[inline(always)]
    pub fn interpolate(steps: &[Vec3A; 3], at: [f32x8<S>; 2]) -> Self {
        let simd = at[0].simd;
        Self::splat(simd, steps[0]) + Self::splat(simd, steps[1]) * at[0] + Self::splat(simd, steps[2]) * at[1]
    }
}

impl<S: Simd> Add for Vec3Lanes<S> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { x: self.x + other.x, y: self.y + other.y, z: self.z + other.z }
    }
}

impl<S: Simd> Sub for Vec3Lanes<S> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { x: self.x - other.x, y: self.y - other.y, z: self.z - other.z }
    }
}

impl<S: Simd> Mul for Vec3Lanes<S> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self { x: self.x * other.x, y: self.y * other.y, z: self.z * other.z }
    }
}

impl<S: Simd> Mul<f32x8<S>> for Vec3Lanes<S> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: f32x8<S>) -> Self {
        Self { x: self.x * factor, y: self.y * factor, z: self.z * factor }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nan_is_bounded_alike_on_every_processor() {
        let values = [f32::NAN, f32::NEG_INFINITY, -1.0, 0.5, 1.0, 2.0, f32::INFINITY, -f32::NAN];
        let expected = [0.25, 0.25, 0.25, 0.5, 1.0, 1.0, 1.0, 0.25];
        assert_eq!(crate::with_simd!(simd => *bounded(values.simd_into(simd), 0.25, 1.0)), expected);
    }
}
