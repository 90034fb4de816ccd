//! Converts between linear light and the bytes of a texel.

use std::sync::LazyLock;

use glam::Vec3;

use crate::{rounded, to_byte};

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_survives_the_way_through_linear_light() {
        assert!((0..=255).all(|byte| linear_to_srgb(srgb_to_linear(byte)) == byte));
    }
}
