//! Emission, whose range eight bits cannot hold.
//!
//! A texel keeps it with a shared exponent. In a map it is a share of the material's strength, so a dim glow would
//! vanish beside a very bright lamp. The charts of such lamps therefore get a strength, and a draw, of their own.

use glam::Vec3;
use serde::{Deserialize, Serialize};
use wpd_scene::{Material, srgb};

/// Emission up to this strength is a glow, and anything brighter is a lamp.
const MAX_GLOW: f32 = 16.0;
/// A map loses the colour of what is dimmer than its strength by more than this.
const MAX_CONTRAST: f32 = 256.0;
/// `gpu/project.wgsl` has the same limit.
const MAX_EXPONENT: u8 = 40;

pub(crate) fn emits(material: &Material) -> bool {
    material.unlit || material.emissive.iter().any(|&channel| channel > 0.0)
}

/// Three sRGB bytes, and the power of two that they are a share of.
#[inline]
pub(super) fn encode(light: Vec3) -> [u8; 4] {
    let peak = light.max_element();
    let exponent = (0..MAX_EXPONENT).find(|&exponent| peak <= power_of_two(exponent)).unwrap_or(MAX_EXPONENT);
    srgb::encode(light / power_of_two(exponent), exponent)
}

#[inline]
pub(super) fn decode(texel: [u8; 4]) -> Vec3 {
    srgb::decode(texel) * power_of_two(texel[3])
}

#[inline]
fn power_of_two(exponent: u8) -> f32 {
    f32::from_bits((127 + u32::from(exponent)) << 23)
}

/// A texel of a map with this strength. What is brighter keeps its hue.
#[inline]
pub(super) fn share_of(light: Vec3, strength: f32) -> [u8; 4] {
    srgb::encode(light / light.max_element().max(strength), u8::MAX)
}

/// What a full byte stands for in the charts of some patches.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Strengths {
    /// It is at least 1.
    pub(super) glow: f32,
    /// It is 0 where no chart is a lamp's.
    pub(super) lamp: f32,
    /// The peak of the dimmest chart that emits at all.
    faintest: f32,
}

impl Strengths {
    pub(super) const NONE: Self = Self { glow: 1.0, lamp: 0.0, faintest: f32::MAX };

    /// A chart that has both a lamp and more texels of a dim glow keeps the glow, and its lamp is clipped.
    pub(super) fn of_chart(texels: impl Iterator<Item = [u8; 4]> + Clone) -> Self {
        let levels = texels.filter(|texel| *texel != [0; 4]).map(|texel| decode(texel).max_element());
        let peak = levels.clone().fold(0.0, f32::max);
        if peak == 0.0 {
            return Self::NONE;
        }
        if peak <= MAX_GLOW {
            return Self { glow: peak.max(1.0), lamp: 0.0, faintest: peak };
        }
        let dim = levels.clone().filter(|&level| level * MAX_CONTRAST < peak);
        if dim.clone().count() > levels.filter(|&level| level > MAX_GLOW).count() {
            return Self { glow: MAX_GLOW, lamp: 0.0, faintest: dim.fold(0.0, f32::max) };
        }
        Self { lamp: peak, faintest: peak, ..Self::NONE }
    }

    pub(super) fn with(self, other: Self) -> Self {
        let faintest = self.faintest.min(other.faintest);
        Self { glow: self.glow.max(other.glow), lamp: self.lamp.max(other.lamp), faintest }
    }

    /// Settles them for one atlas. The two are equal unless the glows need a strength of their own.
    pub(super) fn settled(self) -> Self {
        let lamp = self.lamp.max(self.glow);
        let is_too_wide = self.lamp > MAX_CONTRAST * self.faintest && self.faintest <= MAX_GLOW;
        Self { glow: if is_too_wide { self.glow } else { lamp }, lamp, ..self }
    }

    /// Settled ones as a single strength, to which lamps are clipped where glows need it.
    pub(super) fn clipped(self) -> Self {
        let strength = self.lamp.min(self.glow.max(MAX_GLOW));
        Self { glow: strength, lamp: strength, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_texel_keeps_a_glow_and_a_lamp_alike() {
        for strength in [0.05, 1.0, 7.0, 1000.0, 1e6] {
            let light = Vec3::new(1.0, 0.5, 0.2) * strength;
            assert!(decode(encode(light)).abs_diff_eq(light, 0.02 * strength), "{strength}");
        }
    }
}
