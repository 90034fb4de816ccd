//! Converts between linear light and the bytes of a texel.

use glam::Vec3;
use wpd_scene::{linear_to_srgb, srgb_to_linear};

#[inline(always)]
pub(super) fn encode(light: Vec3, fourth: u8) -> [u8; 4] {
    [linear_to_srgb(light.x), linear_to_srgb(light.y), linear_to_srgb(light.z), fourth]
}

#[inline(always)]
pub(super) fn decode([r, g, b, _]: [u8; 4]) -> Vec3 {
    Vec3::new(srgb_to_linear(r), srgb_to_linear(g), srgb_to_linear(b))
}
