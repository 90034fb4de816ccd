//! Shades eight points of a triangle at once, as [`SurfaceTriangle::surface`] does one.

use fearless_simd::f32x8;
use fearless_simd::prelude::*;
use glam::{Vec3A, Vec4};
use wpd_base::{Vec3Lanes, lesser, transform_points};

use super::SurfaceTriangle;
use crate::mips::Quads;
use crate::{AlphaMode, TextureSlot};

/// The weights of the second corner, and those of the third.
type Barycentrics<S> = [f32x8<S>; 2];

/// Each lane is a [`super::Surface`].
#[derive(Clone, Copy)]
pub struct SurfaceLanes<S: Simd> {
    pub base_color: Vec3Lanes<S>,
    pub normal: Vec3Lanes<S>,
    pub packed: [f32x8<S>; 4],
    pub emissive: Vec3Lanes<S>,
}

/// A placed triangle's normals and tangents, as [`Vec3Lanes::interpolate`] takes them.
pub struct CornerAxes {
    normals: [Vec3A; 3],
    tangents: Tangents,
}

enum Tangents {
    /// There is no normal map.
    Unused,
    /// The vertices have them. The factor leads from normal × tangent to the bitangent.
    Given([Vec3A; 3], f32),
    /// They are the tangent and the bitangent, as the normal map's UVs run.
    OfUvs([Vec3A; 2]),
}

fn steps([a, b, c]: [Vec3A; 3]) -> [Vec3A; 3] {
    [a, b - a, c - a]
}

impl<S: Simd> SurfaceLanes<S> {
    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        let zero = Vec3Lanes::splat(simd, [0.0; 3]);
        Self { base_color: zero, normal: zero, packed: [zero.x; 4], emissive: zero }
    }

    /// For sums and means of surfaces.
    #[inline(always)]
    pub fn add(&mut self, other: &Self, weights: f32x8<S>) {
        self.base_color = self.base_color + other.base_color * weights;
        self.normal = self.normal + other.normal * weights;
        for (sum, values) in self.packed.iter_mut().zip(other.packed) {
            *sum += values * weights;
        }
        self.emissive = self.emissive + other.emissive * weights;
    }
}

impl SurfaceTriangle<'_> {
    #[inline]
    pub fn corner_axes(&self) -> CornerAxes {
        let [a, b, c] = self.indices;
        let for_normals = &self.orientation.for_normals;
        let normals = &self.geometry.normals;
        let normals = match normals.is_empty() {
            true => [*for_normals * self.face_normal(); 3],
            false => [a, b, c].map(|index| *for_normals * Vec3A::from(normals[index])),
        };
        let tangents = &self.geometry.tangents;
        let tangents = if self.shader.maps[TextureSlot::Normal as usize].is_none() {
            Tangents::Unused
        } else if tangents.is_empty() {
            Tangents::OfUvs(self.uv_axes())
        } else {
            let placed = |index: usize| self.orientation.linear * Vec3A::from_vec4(tangents[index].into());
            Tangents::Given(steps([placed(a), placed(b), placed(c)]), tangents[a][3].signum() * self.orientation.flip)
        };
        CornerAxes { normals: steps(normals), tangents }
    }

    /// They are filtered, and before any cut-off.
    #[inline(always)]
    pub fn alphas<S: Simd>(&self, at: Barycentrics<S>) -> f32x8<S> {
        let mut alphas = f32x8::splat(at[0].simd, self.shader.material.base_color[3]);
        if let Some([a, b, c]) = self.corner_colors() {
            alphas *= at[0] * (b.w - a.w) + a.w + at[1] * (c.w - a.w);
        }
        if let Some(map) = &self.shader.maps[TextureSlot::BaseColor as usize] {
            let lookup = &self.lookups[TextureSlot::BaseColor as usize];
            let level = map.mips.level_for_alpha(lookup.level as usize);
            alphas *= map.mips.quads(transform_points(&lookup.to_uv(), at), level, map.sampler).value(3);
        }
        alphas
    }

    /// The share of what lies behind that each point hides.
    #[inline(always)]
    pub fn coverages<S: Simd>(&self, at: Barycentrics<S>) -> f32x8<S> {
        let whole = f32x8::splat(at[0].simd, self.shader.opacity);
        if self.shader.material.alpha == AlphaMode::Opaque {
            return whole;
        }
        let alphas = self.alphas(at);
        match self.shader.material.alpha {
            AlphaMode::Blend => lesser(alphas, 1.0) * whole,
            _ => alphas.simd_ge(self.cutoff()).select(whole, f32x8::splat(whole.simd, 0.0)),
        }
    }

    #[inline(always)]
    pub fn surfaces<S: Simd>(&self, axes: &CornerAxes, at: Barycentrics<S>) -> SurfaceLanes<S> {
        let simd = at[0].simd;
        let material = &self.shader.material;
        // One loop fetches for all slots, so that its code is there only once.
        let mut quads = [None; 6];
        for (slot, quads) in quads.iter_mut().enumerate() {
            let is_fetched = !self.shader.is_packed[slot] || slot == TextureSlot::MetallicRoughness as usize;
            if is_fetched && let Some(map) = &self.shader.maps[slot] {
                let lookup = &self.lookups[slot];
                *quads =
                    Some(map.mips.quads(transform_points(&lookup.to_uv(), at), lookup.level as usize, map.sampler));
            }
        }
        let [red, green, blue, _] = material.base_color;
        let mut base_color = Vec3Lanes::splat(simd, [red, green, blue]);
        if let Some(colors) = self.corner_colors() {
            base_color = base_color * Vec3Lanes::interpolate(&steps(colors.map(Vec3A::from_vec4)), at);
        }
        if let Some(quads) = &quads[TextureSlot::BaseColor as usize] {
            base_color = base_color * quads.light();
        }
        let normal = self.normals(axes, quads[TextureSlot::Normal as usize].as_ref(), at);
        let zero = Vec3Lanes::splat(simd, [0.0; 3]);
        let one = f32x8::splat(simd, 1.0);
        if material.unlit {
            return SurfaceLanes { base_color: zero, normal, packed: [one, one, zero.x, zero.x], emissive: base_color };
        }
        let occlusion = self.channel(&quads, TextureSlot::Occlusion, 0, one);
        let packed = [
            (occlusion - 1.0) * material.occlusion_strength + 1.0,
            self.channel(&quads, TextureSlot::MetallicRoughness, 1, one) * material.roughness,
            self.channel(&quads, TextureSlot::MetallicRoughness, 2, one) * material.metallic,
            self.channel(&quads, TextureSlot::Specular, 3, one) * material.specular,
        ];
        let mut emissive = Vec3Lanes::splat(simd, material.emissive);
        if let Some(quads) = &quads[TextureSlot::Emissive as usize] {
            emissive = emissive * quads.light();
        }
        SurfaceLanes { base_color, normal, packed, emissive }
    }

    /// It gives `one` where the slot has no texture.
    #[inline(always)]
    fn channel<S: Simd>(
        &self,
        quads: &[Option<Quads<S>>; 6],
        slot: TextureSlot,
        channel: u32,
        one: f32x8<S>,
    ) -> f32x8<S> {
        let slot = if self.shader.is_packed[slot as usize] { TextureSlot::MetallicRoughness } else { slot };
        match &quads[slot as usize] {
            Some(quads) => quads.value(channel),
            None => one,
        }
    }

    #[inline(always)]
    fn corner_colors(&self) -> Option<[Vec4; 3]> {
        let colors = &self.geometry.colors;
        let [a, b, c] = self.indices;
        if colors.is_empty() { None } else { Some([colors[a].into(), colors[b].into(), colors[c].into()]) }
    }

    #[inline(always)]
    fn normals<S: Simd>(&self, axes: &CornerAxes, bumps: Option<&Quads<S>>, at: Barycentrics<S>) -> Vec3Lanes<S> {
        let simd = at[0].simd;
        let zero = Vec3Lanes::splat(simd, [0.0; 3]);
        let normal = Vec3Lanes::interpolate(&axes.normals, at).normalize_or(Vec3Lanes::splat(simd, Vec3A::Y));
        let (bumps, tangent, bitangent) = match (bumps, &axes.tangents) {
            (None, _) | (_, Tangents::Unused) => return normal,
            (Some(bumps), Tangents::Given(steps, handedness)) => {
                let along = Vec3Lanes::interpolate(steps, at).normalize_or(zero);
                (bumps, along, normal.cross(along) * f32x8::splat(simd, *handedness))
            }
            (Some(bumps), Tangents::OfUvs([along_u, against_v])) => (
                bumps,
                Vec3Lanes::splat(simd, *along_u).reject_from(normal).normalize_or(zero),
                Vec3Lanes::splat(simd, *against_v).reject_from(normal).normalize_or(zero),
            ),
        };
        let scale = self.shader.material.normal_scale;
        let sideways =
            tangent * ((bumps.value(0) * 2.0 - 1.0) * scale) + bitangent * ((bumps.value(1) * 2.0 - 1.0) * scale);
        (sideways + normal * (bumps.value(2) * 2.0 - 1.0)).normalize_or(normal)
    }
}
