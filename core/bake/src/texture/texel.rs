//! The bytes of one texel in all four maps, and how shaded surfaces become those.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x4, i32x8};
use glam::Vec3;
use wpd_base::{LANES, Vec3Lanes, greater, set_lanes};
use wpd_scene::{Surface, SurfaceLanes, rounded_lanes, srgb, to_byte};

use super::emission;

/// A texel whose sources cover less of one sample is bare.
const MIN_HITS: f32 = 1e-3;

/// The normal's fourth byte is a [`Coverage`], and the emission has a shared exponent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Texel {
    pub(crate) base_color: [u8; 4],
    pub(crate) normal: [u8; 4],
    pub(crate) packed: [u8; 4],
    pub(crate) emissive: [u8; 4],
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Coverage {
    /// It lies on the proxy, but with no source behind it.
    Bare = 1,
    Painted = 2,
}

impl Texel {
    pub(crate) fn is_at_least(&self, coverage: Coverage) -> bool {
        self.normal[3] >= coverage as u8
    }

    /// It is opaque, and leaves the surface's normal out.
    #[inline(always)]
    pub(crate) fn flat(surface: &Surface) -> Self {
        let light = Vec3::from(surface.emissive);
        Self {
            base_color: srgb::encode(surface.base_color.into(), u8::MAX),
            normal: [128, 128, 255, Coverage::Painted as u8],
            packed: surface.packed.to_array().map(to_byte),
            emissive: if light == Vec3::ZERO { [0; 4] } else { emission::encode(light) },
        }
    }
}

/// What the samples of eight texels see.
pub(super) struct TexelSums<S: Simd> {
    /// It is of `hits` samples, out of those `inside` the proxy.
    pub(super) surface: SurfaceLanes<S>,
    pub(super) hits: f32x8<S>,
    pub(super) inside: f32x8<S>,
    /// They are the proxy's, and need not have unit length.
    pub(super) normals: Vec3Lanes<S>,
}

#[inline(always)]
fn word<S: Simd>([first, second, third, fourth]: [i32x8<S>; 4]) -> i32x8<S> {
    first | (second << 8) | (third << 16) | (fourth << 24)
}

#[inline(always)]
fn bytes<S: Simd>(values: f32x8<S>) -> i32x8<S> {
    rounded_lanes(values, 255)
}

impl<S: Simd> TexelSums<S> {
    /// `right` is the direction of u. `gain` scales the coverage.
    #[inline(always)]
    pub(super) fn encode(&self, right: Vec3, gain: f32) -> [Texel; LANES] {
        let Self { surface, hits, inside, .. } = self;
        let simd = hits.simd;
        let none = i32x8::splat(simd, 0);
        let mean = hits.recip();
        let color = surface.base_color * mean;
        let alpha = bytes(*hits * gain / *inside);
        let base_color =
            word([srgb::encode_lanes(color.x), srgb::encode_lanes(color.y), srgb::encode_lanes(color.z), alpha]);
        let [occlusion, roughness, metallic, specular] = surface.packed;
        let packed =
            word([bytes(occlusion * mean), bytes(roughness * mean), bytes(metallic * mean), bytes(specular * mean)]);

        let is_painted = hits.simd_ge(MIN_HITS);
        let unpainted = inside.simd_gt(0.0).select(i32x8::splat(simd, (Coverage::Bare as i32) << 24), none);
        let maps = [
            is_painted.select(base_color, none).split(),
            is_painted.select(self.normal_bytes(right), unpainted).split(),
            is_painted.select(packed, none).split(),
            none.split(),
        ];
        let mut words = [0; 4 * LANES];
        i32x4::store_four_interleaved([maps[0].0, maps[1].0, maps[2].0, maps[3].0], &mut words[..2 * LANES]);
        i32x4::store_four_interleaved([maps[0].1, maps[1].1, maps[2].1, maps[3].1], &mut words[2 * LANES..]);
        let mut texels: [Texel; LANES] = bytemuck::cast(words);
        let light = surface.emissive;
        for lane in set_lanes(is_painted & (light.x + light.y + light.z).simd_ne(0.0)) {
            texels[lane].emissive = emission::encode(light.lane(lane) * mean[lane]);
        }
        texels
    }

    /// They are in the tangent space that [`super::tiles::tangent`] gives.
    #[inline(always)]
    fn normal_bytes(&self, right: Vec3) -> i32x8<S> {
        let simd = self.hits.simd;
        let seen = self.surface.normal;
        let right = Vec3Lanes::splat(simd, right);
        let normal = self.normals.normalize_or(self.normals);
        let tangent = right.reject_from(normal).normalize_or(right);
        let bump =
            Vec3Lanes { x: seen.dot(tangent), y: seen.dot(normal.cross(tangent)), z: greater(seen.dot(normal), 0.0) };
        let Vec3Lanes { x, y, z } = bump.normalize_or(Vec3Lanes::splat(simd, Vec3::Z));
        let painted = i32x8::splat(simd, Coverage::Painted as i32);
        word([bytes(x * 0.5 + 0.501), bytes(y * 0.5 + 0.501), bytes(z * 0.5 + 0.501), painted])
    }
}
