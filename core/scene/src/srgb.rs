//! Converts between linear light and the bytes of a texel.

use std::sync::LazyLock;

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8};
use glam::Vec3;

use crate::{rounded, rounded_lanes, to_byte};

pub(crate) const LINEAR_STEPS: usize = 8192;

pub(crate) static FROM_SRGB: LazyLock<[f32; 256]> = LazyLock::new(|| {
    std::array::from_fn(|byte| match byte as f32 / 255.0 {
        dark @ ..=0.04045 => dark / 12.92,
        light => libm::powf((light + 0.055) / 1.055, 2.4),
    })
});

pub(crate) static TO_SRGB: LazyLock<[u8; LINEAR_STEPS]> = LazyLock::new(|| {
    std::array::from_fn(|step| match step as f32 / (LINEAR_STEPS - 1) as f32 {
        dark @ ..=0.003_130_8 => to_byte(dark * 12.92),
        light => to_byte(1.055 * libm::powf(light, 1.0 / 2.4) - 0.055),
    })
});

/// It has the light of each byte, for a loop that would otherwise check at each use that the table has been made.
pub fn linear_values() -> &'static [f32; 256] {
    &FROM_SRGB
}

#[inline]
pub fn srgb_to_linear(byte: u8) -> f32 {
    FROM_SRGB[usize::from(byte)]
}

#[inline]
pub fn linear_to_srgb(value: f32) -> u8 {
    TO_SRGB[rounded(value, LINEAR_STEPS as u32 - 1) as usize % LINEAR_STEPS]
}

#[inline(always)]
pub fn encode(light: Vec3, fourth: u8) -> [u8; 4] {
    [linear_to_srgb(light.x), linear_to_srgb(light.y), linear_to_srgb(light.z), fourth]
}

#[inline(always)]
pub fn decode([r, g, b, _]: [u8; 4]) -> Vec3 {
    Vec3::new(srgb_to_linear(r), srgb_to_linear(g), srgb_to_linear(b))
}

/// A table would take a load for each lane. This polynomial is a minimax fit, and is within 0.06 of a byte's step.
#[inline(always)]
pub(crate) fn decode_lanes<S: Simd>(bytes: f32x8<S>) -> f32x8<S> {
    let x = bytes * (1.0 / 255.0);
    let curve = (((x * -0.109_859_86 + 0.515_755_5) * x + 0.565_404_83) * x + 0.027_620_113) * x + 0.001_079_432_5;
    bytes.simd_lt(10.5).select(x * (1.0 / 12.92), curve)
}

#[inline(always)]
pub fn encode_lanes<S: Simd>(light: f32x8<S>) -> i32x8<S> {
    let table = &*TO_SRGB;
    let mut bytes = rounded_lanes(light, LINEAR_STEPS as u32 - 1).to_array();
    for byte in &mut bytes {
        *byte = table[*byte as usize % LINEAR_STEPS].into();
    }
    i32x8::load_array(light.simd, bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_survives_the_way_through_linear_light() {
        assert!((0..=255).all(|byte| linear_to_srgb(srgb_to_linear(byte)) == byte));
        for byte in 0..=255 {
            let again = wpd_base::with_simd!(simd => *encode_lanes(decode_lanes(f32x8::splat(simd, byte as f32))));
            assert_eq!(again, [byte; 8]);
        }
    }
}
