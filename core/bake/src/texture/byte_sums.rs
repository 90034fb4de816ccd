//! The mean and the spread of each of the sixteen bytes of some texels.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, u8x16};
use wpd_base::with_simd;

use super::texel::Texel;

const BYTES: usize = size_of::<Texel>();

/// Each texel weighs as much as its presence, which is its normal's fourth byte.
pub(super) struct ByteSums {
    /// The sums are of the differences from this, so that an even colour loses nothing to rounding.
    origin: [f32; BYTES],
    pub(super) presence: f32,
    sums: [f32; BYTES],
    squares: [f32; BYTES],
}

impl ByteSums {
    pub(super) fn about(origin: Texel) -> Self {
        let origin = bytemuck::cast::<_, [u8; BYTES]>(origin).map(f32::from);
        Self { origin, presence: f32::MIN_POSITIVE, sums: [0.0; BYTES], squares: [0.0; BYTES] }
    }

    pub(super) fn add(&mut self, texels: &[Texel]) {
        with_simd!(simd => {
            let mut sums = f32x16::load_array(simd, self.sums);
            let mut squares = f32x16::load_array(simd, self.squares);
            let mut whole = 0;
            for texel in texels {
                let (low, high) = u8x16::load_array(simd, bytemuck::cast(*texel)).widen();
                let (low, high) = low.combine(high).widen();
                let bytes: f32x16<_> = low.combine(high).bitcast::<i32x16<_>>().to_float();
                let apart = bytes - f32x16::load_array(simd, self.origin);
                let weighted = apart * f32::from(texel.normal[3]);
                sums += weighted;
                squares += apart * weighted;
                whole += u64::from(texel.normal[3]);
            }
            self.presence += whole as f32;
            self.sums = sums.to_array();
            self.squares = squares.to_array();
        })
    }

    pub(super) fn mean(&self) -> [f32; BYTES] {
        std::array::from_fn(|byte| self.origin[byte] + self.sums[byte] / self.presence)
    }

    pub(super) fn squares_about_mean(&self) -> [f32; BYTES] {
        std::array::from_fn(|byte| self.squares[byte] - self.sums[byte] * self.sums[byte] / self.presence)
    }
}
